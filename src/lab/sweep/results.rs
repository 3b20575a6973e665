//! A sweep's rows, and their JSON Lines and CSV formats.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::comparison::Comparison;
use super::grouping::group_rows;
use super::row::{CaseKey, FORMAT_VERSION, SweepRow};
use super::{Ranking, format_limit_pair, page};
use crate::error::{Error, Result};
use crate::report::table::escape_control_characters;

/// The measurements of a [`Sweep`](crate::Sweep): a row for each kernel, pair of limits and heuristic.
#[derive(Clone, Debug, Default)]
pub struct SweepResults {
    pub(super) rows: Vec<SweepRow>,
}

#[derive(Deserialize)]
struct VersionField {
    version: u32,
}

/// Why a line is not a row.
enum LineError {
    Malformed(serde_json::Error),
    UnsupportedVersion(u32),
}

fn parse_row(line: &[u8]) -> Result<SweepRow, LineError> {
    let VersionField { version } = serde_json::from_slice(line).map_err(LineError::Malformed)?;
    if version != FORMAT_VERSION {
        return Err(LineError::UnsupportedVersion(version));
    }
    let row = serde_json::from_slice(line).map_err(LineError::Malformed)?;
    Ok(SweepRow { original_json: str::from_utf8(line.trim_ascii()).ok().map(Into::into), ..row })
}

/// Returns the suffix of the JSON Lines `text` from its last non-blank line on, if that line is malformed.
pub fn find_damaged_tail(text: &[u8]) -> Option<&[u8]> {
    let start = text.trim_ascii_end().iter().rposition(|&byte| byte == b'\n').map_or(0, |index| index + 1);
    let tail = &text[start..];
    (!tail.trim_ascii().is_empty() && matches!(parse_row(tail), Err(LineError::Malformed(_)))).then_some(tail)
}

impl SweepResults {
    /// Parses the output of [`to_json_lines`](Self::to_json_lines). Truncated lines and a damaged last line, which an
    /// interrupted write leaves, are ignored. Any other line that is not a row is an error.
    pub fn from_json_lines(text: &[u8]) -> Result<SweepResults> {
        let intact_text = &text[..text.len() - find_damaged_tail(text).map_or(0, <[u8]>::len)];
        let mut rows = Vec::new();
        for (line, line_number) in intact_text.split(|&byte| byte == b'\n').zip(1..) {
            match parse_row(line) {
                Ok(row) => rows.push(row),
                Err(LineError::Malformed(error)) if error.is_eof() => {}
                Err(LineError::Malformed(error)) => {
                    return Err(Error::invalid(escape_control_characters(&format!("line {line_number}: {error}"))));
                }
                Err(LineError::UnsupportedVersion(version)) => {
                    let message = format!("results of version {version}; gcnc reads version {FORMAT_VERSION}");
                    return Err(Error::unsupported(message));
                }
            }
        }
        Ok(SweepResults { rows })
    }

    /// The rows. After a sweep or a merge, they are sorted by input, kernel, GPU and limits.
    pub fn rows(&self) -> &[SweepRow] {
        &self.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Returns the rows of both. `newer` replaces only a row with the same key: the input, kernel, GPU, limits,
    /// heuristic and fingerprint.
    #[must_use]
    pub fn merge(self, newer: SweepResults) -> SweepResults {
        let latest_rows: IndexMap<_, _> = self.rows.iter().chain(&newer.rows).map(|row| (row.get_key(), row)).collect();
        let mut rows: Vec<&SweepRow> = latest_rows.into_values().collect();
        // The sort is stable, so the revisions of a case stay in the order in which they were measured.
        rows.sort_by_key(|&row| CaseKey { fingerprint: "", ..row.get_case_key() });
        SweepResults { rows: rows.into_iter().cloned().collect() }
    }

    /// Returns the rows whose keys are not in `other`.
    #[must_use]
    pub fn exclude_rows(&self, other: &SweepResults) -> SweepResults {
        let excluded_keys: FxHashSet<_> = other.rows.iter().map(SweepRow::get_key).collect();
        self.filter_rows(|row| !excluded_keys.contains(&row.get_key()))
    }

    /// Returns the rows that `predicate` accepts.
    #[must_use]
    pub fn filter_rows(&self, predicate: impl Fn(&SweepRow) -> bool) -> SweepResults {
        SweepResults { rows: self.rows.iter().filter(|row| predicate(row)).cloned().collect() }
    }

    /// Returns a ranking for each GPU, configuration and set of heuristics, or one empty ranking if there are no rows.
    pub fn compute_rankings(&self) -> Vec<Ranking> {
        group_rows(&self.rows).iter().map(|group| Ranking::new(&Comparison::new(group))).collect()
    }

    /// Renders [`compute_rankings`](Self::compute_rankings) for a terminal, with a title for each if there are several.
    pub fn ranking(&self) -> String {
        let rankings = self.compute_rankings();
        let format_ranking = |ranking: &Ranking| match rankings.len() {
            1 => ranking.to_string(),
            _ => format!("{}\n{ranking}", ranking.format_title()),
        };
        rankings.iter().map(format_ranking).collect::<Vec<_>>().join("\n")
    }

    /// Returns a message for each row in which gcnc failed or changed a kernel's output.
    pub fn faults(&self) -> Vec<String> {
        let format_message = |row: &SweepRow| {
            let SweepRow { input, kernel, heuristic, message, .. } = row;
            let limits = format_limit_pair(row.get_case_key().limits);
            escape_control_characters(&format!("{input}: {kernel} with {heuristic} at {limits}: {message}"))
        };
        self.rows.iter().filter(|row| row.is_error() && !row.is_baseline()).map(format_message).collect()
    }

    /// Renders each row as a JSON object on one line.
    pub fn to_json_lines(&self) -> Result<String> {
        let format_line = |row: &SweepRow| match &row.original_json {
            Some(line) => Ok(format!("{line}\n")),
            None => Ok(serde_json::to_string(row).map_err(Error::internal)? + "\n"),
        };
        self.rows.iter().map(format_line).collect()
    }

    /// Renders the same columns as CSV. Text that a spreadsheet would evaluate as a formula is prefixed with `'`.
    pub fn to_csv(&self) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for mut row in self.rows.iter().cloned() {
            let SweepRow { input, kernel, gpu, heuristic, message, fingerprint, configuration, flags, .. } = &mut row;
            for text in [input, kernel, gpu, heuristic, message, fingerprint, configuration, flags] {
                if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
                    text.insert(0, '\'');
                }
            }
            writer.serialize(row).map_err(Error::internal)?;
        }
        String::from_utf8(writer.into_inner().map_err(Error::internal)?).map_err(Error::internal)
    }

    /// Renders a self-contained page of charts and sortable tables.
    pub fn to_html(&self) -> Result<String> {
        page::render_results(&self.rows)
    }
}
