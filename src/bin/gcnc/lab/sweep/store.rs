//! The files in a sweep's output directory. Rows are only ever appended; the CSV and the page are derived from them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use gcnc::SweepResults;
use gcnc::internal::{Shard, SweepPlan, find_damaged_tail};

use crate::{files, output};

const RESULTS_NAME: &str = "results.jsonl";
const PLAN_PREFIX: &str = "shard-plan-";

/// A directory of sweep results.
#[derive(Clone, Copy)]
pub struct Store<'a>(pub &'a Path);

impl Store<'_> {
    /// Returns the path of the file to which `shard`, or an unsharded sweep, appends its rows.
    pub fn get_log_path(self, shard: Option<Shard>) -> PathBuf {
        match shard {
            Some(Shard { number, count }) => self.0.join(format!("shard-{number}-of-{count}.jsonl")),
            None => self.0.join(RESULTS_NAME),
        }
    }

    /// Returns the paths of the CSV and of the page.
    pub fn get_report_paths(self) -> [PathBuf; 2] {
        ["results.csv", "report.html"].map(|name| self.0.join(name))
    }

    /// Returns the existing files of rows, from the least to the most recently modified.
    pub fn list_logs(self) -> Result<Vec<PathBuf>> {
        self.list_files(|name| name == RESULTS_NAME || name.starts_with("shard-") && name.ends_with(".jsonl"))
    }

    pub fn list_plans(self) -> Result<Vec<PathBuf>> {
        self.list_files(|name| name.starts_with(PLAN_PREFIX) && name.ends_with(".json"))
    }

    fn list_files(self, is_included: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
        let mut matches = Vec::new();
        for entry in fs::read_dir(self.0).with_context(|| format!("cannot read {}", self.0.display()))? {
            let entry = entry?;
            if is_included(&entry.file_name().to_string_lossy()) {
                matches.push((entry.metadata()?.modified()?, entry.path()));
            }
        }
        matches.sort();
        Ok(matches.into_iter().map(|(_, path)| path).collect())
    }

    pub fn read_rows(self) -> Result<SweepResults> {
        self.list_logs()?
            .iter()
            .try_fold(SweepResults::default(), |older_rows, path| Ok(older_rows.merge(read_log(path)?)))
    }

    pub fn write_plan(self, plan: &SweepPlan) -> Result<()> {
        output::write_file(&self.0.join(format!("{PLAN_PREFIX}{}.json", plan.compute_id())), plan.to_json()?.as_bytes())
    }

    /// Appends to `results.jsonl` the rows of the shards and of `imported` that it lacks, and regenerates the reports.
    /// Returns all the rows.
    pub fn publish_rows(self, imported: SweepResults) -> Result<SweepResults> {
        let log = RowLog::open(self.get_log_path(None))?;
        log.run_locked(|mut file| {
            let published = read_log(&log.path)?;
            let unpublished = self.read_rows()?.merge(imported).exclude_rows(&published);
            file.write_all(unpublished.to_json_lines()?.as_bytes()).with_context(|| log.describe_write_error())?;
            let all_rows = published.merge(unpublished);
            let (paths, texts) = (self.get_report_paths(), [all_rows.to_csv()?, all_rows.to_html()?]);
            output::write_files(paths.iter().map(PathBuf::as_path).zip(texts.iter().map(String::as_bytes)))?;
            Ok(all_rows)
        })
    }
}

/// The inverse of [`Store::get_log_path`].
pub fn parse_shard_path(path: &Path) -> Option<Shard> {
    path.file_name()?.to_str()?.strip_prefix("shard-")?.strip_suffix(".jsonl")?.replace("-of-", "/").parse().ok()
}

pub fn read_log(path: &Path) -> Result<SweepResults> {
    let contents = files::read_large_file(path)?;
    SweepResults::from_json_lines(files::strip_bom(&contents)).with_context(|| path.display().to_string())
}

/// A file of rows that threads and processes may append to concurrently.
pub struct RowLog {
    path: PathBuf,
    file: Mutex<File>,
}

impl RowLog {
    /// Creates the file if it does not exist, and repairs its last line.
    pub fn open(path: PathBuf) -> Result<RowLog> {
        let file = File::options().create(true).read(true).append(true).open(&path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        let log = RowLog { path, file: Mutex::new(file) };
        log.run_locked(|file| log.repair_last_line(file))?;
        Ok(log)
    }

    pub fn append_rows(&self, rows: &SweepResults) -> Result<()> {
        let lines = rows.to_json_lines()?;
        self.run_locked(|mut file| {
            // Another process may have been killed during a write since this one opened the file.
            if lacks_final_newline(file)? {
                self.repair_last_line(file)?;
            }
            file.write_all(lines.as_bytes()).with_context(|| self.describe_write_error())
        })
    }

    fn run_locked<T>(&self, action: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        let file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        // Some network file systems have no locks. Shards remain safe there, since each has its own file.
        let is_locked = file.lock().is_ok();
        let result = action(&file);
        if is_locked {
            file.unlock()?;
        }
        result
    }

    /// Moves a damaged last line to `PATH.damaged`, or terminates an intact one.
    fn repair_last_line(&self, mut file: &File) -> Result<()> {
        let contents = files::read_large_file(&self.path)?;
        if let Some(damaged) = find_damaged_tail(files::strip_bom(&contents)) {
            let backup_path = get_backup_path(&self.path);
            (File::options().create(true).append(true).open(&backup_path))
                .and_then(|mut backup| backup.write_all(&[damaged.trim_ascii_end(), b"\n"].concat()))
                .with_context(|| format!("cannot write {}", backup_path.display()))?;
            file.set_len((contents.len() - damaged.len()) as u64).with_context(|| self.describe_write_error())?;
            let [path, backup_path] = [&self.path, &backup_path].map(|path| path.display());
            output::print_warning(format_args!("the last line of {path} is damaged; moved it to {backup_path}"));
        } else if lacks_final_newline(file)? {
            file.write_all(b"\n").with_context(|| self.describe_write_error())?;
        }
        Ok(())
    }

    fn describe_write_error(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

/// Returns the path of the file that receives the damaged lines of the log at `log_path`.
pub fn get_backup_path(log_path: &Path) -> PathBuf {
    log_path.with_added_extension("damaged")
}

fn lacks_final_newline(file: &File) -> io::Result<bool> {
    let Some(offset) = file.metadata()?.len().checked_sub(1) else { return Ok(false) };
    let mut last_byte = [0];
    file.read_exact_at(&mut last_byte, offset)?;
    Ok(last_byte != *b"\n")
}
