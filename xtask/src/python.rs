//! Python virtual environments under the target directory.

use std::path::PathBuf;

use anyhow::Result;
use xshell::cmd;

use crate::workspace;

/// Runs `pip install {pip_arguments}` in the environment `name`, creating it if needed. Returns its `bin` directory.
pub fn prepare_environment(name: &str, pip_arguments: &[&str]) -> Result<PathBuf> {
    let (shell, directory) = (workspace::create_shell()?, workspace::create_output_directory(&format!("venv-{name}"))?);
    let bin_directory = directory.join("bin");
    if !bin_directory.join("pip").exists() {
        cmd!(shell, "python3 -m venv {directory}").run()?;
    }
    cmd!(shell, "{bin_directory}/pip install --quiet --disable-pip-version-check {pip_arguments...}").run()?;
    Ok(bin_directory)
}
