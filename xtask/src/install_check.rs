//! Installs gcnc by each supported method, and runs the demo with it outside the checkout.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::workspace::{self, Profile};
use crate::{demo, dist, setup};

/// The limit of crates.io, in bytes.
const MAX_PACKAGE_SIZE: u64 = 10 << 20;

pub fn check_installations(profile: Profile) -> Result<()> {
    setup::install_system_packages()?;
    let (shell, temporary_directory) = (workspace::create_shell()?, tempfile::tempdir()?);
    let (root, target_directory, profile_name) =
        (workspace::get_root(), workspace::get_target_directory()?, profile.as_str());

    cmd!(shell, "cargo package --quiet --no-verify --allow-dirty").run()?;
    let package = format!("gcnc-{}", workspace::read_package_version()?);
    let file = target_directory.join(format!("package/{package}.crate"));
    let size = fs::metadata(&file)?.len();
    ensure!(size < MAX_PACKAGE_SIZE, "the package has {size} bytes; crates.io allows {MAX_PACKAGE_SIZE}");

    shell.change_dir(temporary_directory.path());
    cmd!(shell, "tar --extract --file {file}").run()?;
    let bin_directory = shell.create_dir("programs")?;
    link_non_llvm_executables(&bin_directory)?;
    shell.set_var("PATH", &bin_directory);
    let create_install_command = || {
        cmd!(shell, "cargo install --profile {profile_name} --target-dir {target_directory}")
            .env_remove("LLVM_SYS_221_PREFIX")
    };

    println!("\n== With no LLVM");
    setup::reset_llvm_detection()?;
    let error_output =
        create_install_command().args(["--root", "none", "--path", &package]).ignore_status().read_stderr();
    setup::reset_llvm_detection()?;
    let error_output = error_output?;
    let line = error_output.lines().find(|line| line.contains("No suitable version of LLVM"));
    println!("{}", line.with_context(|| format!("cargo does not report that LLVM is missing:\n{error_output}"))?);
    symlink(workspace::find_llvm_tool("llvm-config")?, bin_directory.join("llvm-config-22"))?;

    println!("\n== From the package, of {size} bytes");
    create_install_command().args(["--root", "package", "--path", &package]).run()?;
    test_installation(&temporary_directory.path().join("package"))?;

    println!("\n== From the last commit");
    create_install_command()
        .args(["--root", "git", "--locked", "--git", &format!("file://{}", root.display()), "gcnc"])
        .run()?;
    test_installation(&temporary_directory.path().join("git"))?;

    println!("\n== From the archive");
    let (archive, prefix) = (dist::create_archive(profile)?, shell.create_dir("archive")?);
    cmd!(shell, "tar --extract --file {archive} --directory {prefix} --strip-components=1").run()?;
    test_installation(&prefix)?;
    for file in [
        "bash-completion/completions/gcnc",
        "man/man1/gcnc.1",
        "doc/gcnc/LICENSE",
        "doc/gcnc/third-party/llvm-22/copyright",
        "doc/gcnc/third-party/crates/INDEX.tsv",
    ] {
        ensure!(!shell.read_file(prefix.join("share").join(file))?.trim().is_empty(), "the archive's {file} is empty");
    }
    println!("\nAll three installations work.");
    Ok(())
}

/// Creates a link in `directory` to each executable on `PATH`, except LLVM's.
fn link_non_llvm_executables(directory: &Path) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    for executable in env::split_paths(&path).flat_map(fs::read_dir).flatten() {
        let executable = executable?;
        let link = directory.join(executable.file_name());
        let is_llvm_tool =
            regex!(r"llvm|clang|lld|^(llc|lli|opt)\b").is_match(&executable.file_name().to_string_lossy());
        if !is_llvm_tool && !link.is_symlink() {
            symlink(executable.path(), link)?;
        }
    }
    Ok(())
}

/// Runs the demo with the gcnc under `prefix` and an empty `PATH`.
fn test_installation(prefix: &Path) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(prefix);
    shell.set_var("PATH", "");
    shell.copy_file(workspace::get_root().join(demo::SOURCE_PATH), prefix)?;
    let gcnc = prefix.join("bin/gcnc");
    let version = cmd!(shell, "{gcnc} --version").read()?;
    ensure!(version.contains("LLVM 22"), "unexpected output of --version: {version}");
    demo::compile_and_run(&shell, &gcnc, "chacha.ll", "".as_ref()).map(drop)
}
