//! A table that can be rendered as text or by `html/table.html`.

use serde::Serialize;

use crate::report::table::{is_number, render_rows};

#[derive(Serialize)]
pub struct Table {
    headings: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

#[derive(Serialize)]
pub struct Cell {
    text: String,
    /// The CSS class.
    pub class: &'static str,
}

impl Table {
    pub fn new(headings: impl IntoIterator<Item = impl ToString>) -> Table {
        Table { headings: headings.into_iter().map(|heading| heading.to_string()).collect(), rows: Vec::new() }
    }

    pub fn push_row(&mut self, cells: impl IntoIterator<Item = String>) -> &mut [Cell] {
        let create_cell = |text: String| Cell { class: if is_number(&text) { "number" } else { "" }, text };
        self.rows.push_mut(cells.into_iter().map(create_cell).collect())
    }

    /// Renders the headings and at most `max_rows` rows.
    pub fn to_text(&self, max_rows: usize) -> String {
        let rows = self.rows.iter().take(max_rows).map(|row| row.iter().map(|cell| cell.text.clone()).collect());
        let text = render_rows(&[self.headings.clone()].into_iter().chain(rows).collect::<Vec<_>>());
        match self.rows.len().saturating_sub(max_rows) {
            0 => text,
            omitted_count => format!("{text}and {omitted_count} more\n"),
        }
    }
}
