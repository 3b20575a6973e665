//! Checks that a build without the `llvm` feature supports everything that needs no LLVM.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::demo::FLAGS;
use crate::workspace::{self, Profile};
use crate::{demo, setup};

const TASK_NAME: &str = "without-llvm";
const FEATURE_FLAGS: [&str; 2] = ["--no-default-features", "--features=cli,lab"];

/// Builds gcnc without LLVM and copies it to the task's output directory. This overwrites the dev profile's binary.
pub fn build_gcnc() -> Result<()> {
    setup::install_system_packages()?;
    let shell = workspace::create_shell()?;
    let library_dependencies = cmd!(shell, "cargo tree --edges normal,build --no-default-features").read()?;
    for name in ["clap", "csv", "indicatif", "minijinja"] {
        ensure!(!library_dependencies.contains(name), "the library without default features depends on {name}");
    }
    let dependencies = cmd!(shell, "cargo tree {FEATURE_FLAGS...}").read()?;
    ensure!(!dependencies.contains("llvm-sys"), "the build without the `llvm` feature depends on llvm-sys");

    // The binary runs only briefly, so optimization would cost more time than it saves.
    cmd!(shell, "cargo build --bin gcnc {FEATURE_FLAGS...} --config profile.dev.package.gcnc.opt-level=0").run()?;
    Ok(shell.copy_file(workspace::get_gcnc_path(Profile::Dev)?, workspace::create_output_directory(TASK_NAME)?)?)
}

/// Checks that the binary from [`build_gcnc`] compiles MIR to the same bytes as `full_gcnc`, and rejects LLVM IR.
pub fn compare_builds(full_gcnc: &Path) -> Result<()> {
    let (shell, directory) = (workspace::create_shell()?, workspace::create_output_directory(TASK_NAME)?);
    let minimal_gcnc = directory.join("gcnc");

    shell.copy_file(demo::SOURCE_PATH, &directory)?;
    shell.change_dir(directory);
    cmd!(shell, "{full_gcnc} chacha.ll {FLAGS...} -stop-after=finalize-isel -o chacha.mir").run()?;
    cmd!(shell, "{full_gcnc} chacha.ll {FLAGS...} -filetype=hsaco -o full.hsaco").run()?;
    let object_path = demo::compile_and_run(&shell, &minimal_gcnc, "chacha.mir", "".as_ref())?;
    ensure!(
        shell.read_binary_file(&object_path)? == shell.read_binary_file("full.hsaco")?,
        "{} differs from full.hsaco, which the build with LLVM wrote",
        object_path.display()
    );
    cmd!(shell, "{minimal_gcnc} diff full.hsaco {object_path}").run()?;

    let message = cmd!(shell, "{minimal_gcnc} chacha.ll {FLAGS...}").ignore_status().read_stderr()?;
    ensure!(message.contains("without the `llvm` feature"), "unexpected message for LLVM IR: {message}");
    Ok(())
}
