//! Runs the commands of RUN lines in `bash`, with lit's built-in substitutions.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, os};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// Each substitution, and the environment variable that holds its value. A path reaches the shell only
/// through a variable, so that it is never parsed as shell syntax.
const PATH_SUBSTITUTIONS: [(&str, &str); 5] = [
    ("%s", "LIT_SOURCE"),
    ("%S", "LIT_SOURCE_DIR"),
    ("%p", "LIT_SOURCE_DIR"),
    ("%t", "LIT_TEMP"),
    ("%T", "LIT_TEMP_DIR"),
];

pub struct Shell {
    test_path: PathBuf,
    /// Holds `%t`, and a `bin/gcnc` that links to the running executable.
    temporary_directory: TempDir,
    /// As in lit, a `cd` also applies to the following commands.
    working_directory: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Unquoted,
    Single,
    Double,
    Escaped,
}

/// Returns the byte index, the character and its quoting, for each character of `command`.
pub fn scan_quoting(command: &str) -> impl Iterator<Item = (usize, char, Quoting)> {
    command.char_indices().scan((Quoting::Unquoted, false), |(state, is_escaped), (index, character)| {
        if std::mem::take(is_escaped) {
            return Some((index, character, Quoting::Escaped));
        }
        match (*state, character) {
            (Quoting::Unquoted | Quoting::Double, '\\') => *is_escaped = true,
            (Quoting::Unquoted, '\'') => *state = Quoting::Single,
            (Quoting::Unquoted, '"') => *state = Quoting::Double,
            (Quoting::Single, '\'') | (Quoting::Double, '"') => *state = Quoting::Unquoted,
            _ => {}
        }
        Some((index, character, *state))
    })
}

impl Shell {
    pub fn new(test_path: &Path) -> Result<Shell> {
        let temporary_directory = TempDir::new()?;
        let bin_directory = temporary_directory.path().join("bin");
        fs::create_dir(&bin_directory)?;
        os::unix::fs::symlink(env::current_exe()?, bin_directory.join("gcnc"))?;
        let working_directory = temporary_directory.path().into();
        Ok(Shell { test_path: path::absolute(test_path)?, temporary_directory, working_directory })
    }

    /// Returns the standard output of `command`, or an error with its standard error if it fails.
    pub fn run_command(&mut self, command: &str) -> Result<String> {
        let directory = self.temporary_directory.path();
        let search_path = env::var_os("PATH").unwrap_or_default();
        let search_path = env::join_paths([directory.join("bin")].into_iter().chain(env::split_paths(&search_path)))?;
        let directory_record = directory.join("working-directory");
        let script = format!("trap 'printf %s \"$PWD\" > \"$LIT_DIR_RECORD\"' EXIT; {}", substitute_paths(command)?);
        let output = Command::new("bash")
            .args(["-o", "pipefail", "-c", &script])
            .current_dir(&self.working_directory)
            .env("LIT_DIR_RECORD", &directory_record)
            .env("PATH", search_path)
            .env("LIT_SOURCE", &self.test_path)
            .env("LIT_SOURCE_DIR", self.test_path.parent().unwrap_or(&self.test_path))
            .env("LIT_TEMP", directory.join("test.tmp"))
            .env("LIT_TEMP_DIR", directory)
            .stdin(Stdio::null())
            .output()
            .context("cannot start bash")?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{}` failed ({})\n{}", command.trim(), output.status, stderr.trim_end());
        if let Ok(path) = fs::read(directory_record) {
            self.working_directory = OsString::from_vec(path).into();
        }
        Ok(String::from_utf8_lossy_owned(output.stdout))
    }
}

fn substitute_paths(command: &str) -> Result<String> {
    let mut script = String::new();
    let mut characters = scan_quoting(command);
    while let Some((index, character, quoting)) = characters.next() {
        let rest = &command[index..];
        if let Some((_, variable)) = PATH_SUBSTITUTIONS.iter().find(|(pattern, _)| rest.starts_with(pattern)) {
            script += &match quoting {
                Quoting::Double => format!("${{{variable}}}"),
                Quoting::Single => format!("'\"${variable}\"'"),
                Quoting::Unquoted | Quoting::Escaped => format!("\"${variable}\""),
            };
            characters.next();
        } else if rest.starts_with("%{") {
            let pattern = rest.split_inclusive('}').next().unwrap_or(rest);
            bail!("the substitution {pattern} is unknown; define it with --substitute or a DEFINE line");
        } else {
            script.push(character);
            if rest.starts_with("%%") {
                characters.next();
            }
        }
    }
    Ok(script)
}
