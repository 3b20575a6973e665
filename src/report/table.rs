//! Formats rows of text in aligned columns.

/// The first of `rows` holds the headings. Numeric columns are right-aligned and the others left-aligned. A cell may
/// come from a file, so its control characters are escaped.
pub fn render_rows(rows: &[Vec<String>]) -> String {
    let column_count = rows.first().map_or(0, Vec::len);
    let iter_column = |index: usize| rows.iter().map(move |row| row[index].as_str());
    let measure_column = |index: usize| {
        (iter_column(index).map(|cell| cell.chars().count()).max(), iter_column(index).skip(1).all(is_number))
    };
    let column_formats: Vec<_> = (0..column_count).map(measure_column).collect();
    let mut text = String::new();
    for row in rows {
        let cells = row.iter().zip(&column_formats).enumerate().map(|(index, (cell, &(width, is_numeric)))| {
            let (cell, width) =
                (escape_control_characters(cell), width.filter(|_| index + 1 < column_count).unwrap_or(0));
            if is_numeric { format!("{cell:>width$}") } else { format!("{cell:width$}") }
        });
        text += cells.collect::<Vec<_>>().join("  ").trim_end();
        text.push('\n');
    }
    text
}

/// Formats `None` as a dash.
pub fn format_optional(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// The dash of an unknown value counts as a number.
pub fn is_number(cell: &str) -> bool {
    cell == "-" || cell.parse::<f64>().is_ok_and(f64::is_finite)
}

pub fn escape_control_characters(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).collect()
}
