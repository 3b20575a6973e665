//! Runs the lit tests, and checks that their generated CHECK lines are current.

mod sensitivity;

use std::io;
use std::path::{self, Path, PathBuf};

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

pub use self::sensitivity::SensitivityTask;
use crate::workspace;

const SUITE_DIRECTORY: &str = "tests/lit";

/// Runs the tests under `test_paths`, or the whole suite if that is empty.
pub fn run_tests(gcnc: &Path, test_paths: &[PathBuf]) -> Result<()> {
    let mut test_paths = test_paths.iter().map(path::absolute).collect::<io::Result<Vec<_>>>()?;
    if test_paths.is_empty() {
        test_paths.push(SUITE_DIRECTORY.into());
    }
    let shell = workspace::create_shell()?;
    Ok(create_lit_command(&shell, gcnc, "lit")?.args(["--succinct", "--verbose"]).args(test_paths).run()?)
}

/// Returns an error if `gcnc update-checks` would change any test.
pub fn verify_generated_checks(gcnc: &Path) -> Result<()> {
    let shell = workspace::create_shell()?;
    shell.set_var("PATH", workspace::build_search_path(&[gcnc, &workspace::find_llvm_tool("FileCheck")?])?);
    Ok(cmd!(shell, "{gcnc} update-checks --check {SUITE_DIRECTORY}").run()?)
}

/// Returns a lit command whose tests write their temporary files under the output directory of `task_name`.
fn create_lit_command<'a>(shell: &'a Shell, gcnc: &Path, task_name: &str) -> Result<Cmd<'a>> {
    let (lit, output_directory) = (workspace::find_llvm_tool("lit")?, workspace::create_output_directory(task_name)?);
    let command = cmd!(shell, "{lit} --param=output={output_directory}");
    Ok(command.env("GCNC", gcnc).env("DEVICE_LIBS", workspace::find_device_libraries()?))
}
