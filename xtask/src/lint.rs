//! Runs rustfmt, clippy, ruff and mypy.

use anyhow::Result;
use xshell::cmd;

use crate::{python, setup, workspace};

/// The versions are pinned, because new releases add rules.
const PYTHON_LINTERS: [&str; 2] = ["ruff==0.17.8", "mypy==2.5.0"];

pub fn run_linters() -> Result<()> {
    setup::install_system_packages()?;
    let shell = workspace::create_shell()?;
    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "cargo clippy --workspace --all-targets -- --deny warnings").run()?;
    for features in ["", "cli", "lab", "llvm", "cli,lab", "cli,llvm", "lab,llvm"] {
        cmd!(shell, "cargo clippy --no-default-features --features={features} -- --deny warnings").run()?;
    }

    let bin_directory = python::prepare_environment("lint", &PYTHON_LINTERS)?;
    cmd!(shell, "{bin_directory}/ruff check").run()?;
    cmd!(shell, "{bin_directory}/ruff format --check").run()?;
    cmd!(shell, "{bin_directory}/mypy").run()?;
    Ok(())
}
