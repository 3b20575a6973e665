//! Tests the adapters in `integrations/` against the JIT versions that the corpus pins.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::cmd;

use crate::{python, workspace};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Jit {
    Tinygrad,
    Triton,
}

impl Jit {
    fn as_str(self) -> &'static str {
        match self {
            Jit::Tinygrad => "tinygrad",
            Jit::Triton => "triton",
        }
    }
}

/// Installs `jit` in a virtual environment, and returns that environment's `bin` directory.
pub fn install_jit(jit: Jit) -> Result<PathBuf> {
    let name = jit.as_str();
    python::prepare_environment(name, &["--requirement", &format!("tools/corpus/requirements-{name}.txt")])
}

pub fn test_adapter(gcnc: &Path, jit: Jit) -> Result<()> {
    let (shell, bin_directory, name) = (workspace::create_shell()?, install_jit(jit)?, jit.as_str());
    shell.set_var("PATH", workspace::build_search_path(&[gcnc])?);
    shell.set_var("PYTHONPATH", "integrations:tests/integrations:tools/corpus");
    Ok(cmd!(shell, "{bin_directory}/python -m unittest test_{name}").run()?)
}
