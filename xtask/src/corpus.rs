//! The benchmark corpus: real programs as LLVM IR, built on demand and stored outside the repository.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::cmd;

use crate::{setup, workspace};

/// A directory of modules from one producer, for one GPU.
pub struct CorpusSet {
    pub name: String,
    pub directory: PathBuf,
}

impl CorpusSet {
    /// Opens the set `name` under `$CORPUS`, by default `~/.cache/gcnc-corpus`, and builds it if it does not exist.
    pub fn open(name: &str) -> Result<CorpusSet> {
        let get_default_root = || Some(env::home_dir()?.join(".cache/gcnc-corpus"));
        let root =
            env::var_os("CORPUS").map(PathBuf::from).or_else(get_default_root).context("set CORPUS to a directory")?;
        let root = std::path::absolute(root)?;
        let directory = root.join(name);
        if !directory.exists() {
            setup::install_system_packages()?;
            let shell = workspace::create_shell()?;
            cmd!(shell, "python3 tools/corpus/build {root} {name}").run()?;
        }
        Ok(CorpusSet { name: name.to_owned(), directory })
    }

    pub fn get_gpu(&self) -> &str {
        self.name.rsplit('-').next().unwrap_or_default()
    }

    pub fn list_modules(&self) -> Result<Vec<PathBuf>> {
        workspace::list_files(&self.directory, "ll")
    }
}
