//! Installs the system packages that building and testing need.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::workspace::{self, Profile};

const DEBIAN_PACKAGES: &[&str] = &[
    // To link LLVM into gcnc.
    "g++",
    "llvm-22",
    "llvm-22-dev",
    "libpolly-22-dev",
    "libzstd-dev",
    "zlib1g-dev",
    // The tests' runners and oracles.
    "clang-22",
    "clang-tools-22",
    "time",
    "lld-22",
    "llvm-22-runtime",
    "llvm-22-tools",
    "libamd-comgr-dev",
    "rocm-device-libs",
    "python3",
    "python3-venv",
    // The builds that `gcnc wrap` is tested on. libomp-22-dev lacks OpenMP's device runtime.
    "cmake",
    "make",
    "libamdhip64-dev",
    "libomp-19-dev",
];

const LLVM_TOOLS: &[&str] = &[
    "FileCheck",
    "clang",
    "clang-offload-bundler",
    "ld.lld",
    "lit",
    "llc",
    "lli",
    "llvm-mc",
    "llvm-reduce",
    "llvm-stress",
];

pub fn install_system_packages() -> Result<()> {
    let shell = Shell::new()?;
    let format = "${Package} ${db:Status-Status}\n";
    match cmd!(shell, "dpkg-query --show --showformat {format}").read() {
        Ok(statuses) => install_with_apt(&shell, &find_missing_packages(&statuses)),
        Err(_) => check_non_debian_system(),
    }
}

fn find_missing_packages(statuses: &str) -> Vec<&'static str> {
    let installed: Vec<_> = statuses.lines().filter_map(|line| line.strip_suffix(" installed")).collect();
    DEBIAN_PACKAGES.iter().copied().filter(|package| !installed.contains(package)).collect()
}

fn install_with_apt(shell: &Shell, packages: &[&str]) -> Result<()> {
    if packages.is_empty() {
        return Ok(());
    }
    let names = packages.join(" ");
    eprintln!("Installing the missing Debian packages: {names}");
    let launcher = if cmd!(shell, "id -u").read()? == "0" { "env" } else { "sudo" };
    let create_apt_command = || cmd!(shell, "{launcher} DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes");
    // The update fails if any unrelated source is unreachable. If a required one is, the installation reports it.
    create_apt_command().arg("update").ignore_status().run().context("installing packages needs root or sudo")?;
    create_apt_command()
        .args(["install", "--no-install-recommends", "--no-remove"])
        .args(packages)
        .run()
        .with_context(|| {
            format!("could not install {names}; if this release lacks LLVM 22, add apt.llvm.org as a source")
        })?;
    reset_llvm_detection()
}

/// Makes the next build search for LLVM again, because llvm-sys caches even a failed search.
pub fn reset_llvm_detection() -> Result<()> {
    let shell = workspace::create_shell()?;
    for name in [Profile::Dev, Profile::Release].map(Profile::as_str) {
        cmd!(shell, "cargo clean --quiet --package llvm-sys --profile {name}").quiet().run()?;
    }
    Ok(())
}

fn check_non_debian_system() -> Result<()> {
    ensure!(
        LLVM_TOOLS.iter().all(|tool| workspace::find_llvm_tool(tool).is_ok_and(|path| path.exists())),
        "this system has no apt, so install these manually: LLVM 22 with its static libraries and Polly, zlib, zstd, \
         a C++ compiler, AMD's comgr and device libraries, HIP, libomp 19, CMake, make and Python 3. \
         `llvm-config-22` must be on PATH, and its --bindir must contain {}",
        LLVM_TOOLS.join(", ")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removed_and_unknown_packages_are_missing() {
        let missing = find_missing_packages("llvm-22 installed\nclang-22 config-files\nlld-22 not-installed\n");
        assert!(!missing.contains(&"llvm-22"));
        assert!(["clang-22", "lld-22", "llvm-22-dev"].iter().all(|package| missing.contains(package)));
    }
}
