//! Compiles the C++ shim, and links the command for a fast start: most of a small kernel's compile time is start-up.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "llvm")]
    compile_llvm_shim()?;
    let has_variable = |key: &str, expected: &str| env::var(key).is_ok_and(|actual| actual == expected);
    if !(has_variable("CARGO_FEATURE_LLVM", "1")
        && has_variable("CARGO_CFG_TARGET_OS", "linux")
        && has_variable("CARGO_CFG_TARGET_ENV", "gnu"))
    {
        return Ok(());
    }
    // LLVM's tables hold tens of thousands of pointers, which at a fixed address need no relocation.
    println!("cargo::rustc-link-arg-bins=-no-pie");

    // The shared libstdc++ has thousands of symbols to bind. The linker takes the archive from a directory that
    // has no shared library.
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let linker_output = Command::new(linker).arg("-print-file-name=libstdc++.a").output()?.stdout;
    let archive = PathBuf::from(String::from_utf8_lossy(&linker_output).trim_end());
    if archive.is_file() {
        let output_directory = env::var("OUT_DIR").map_err(io::Error::other)?;
        fs::copy(archive, Path::new(&output_directory).join("libstdc++.a"))?;
        println!("cargo::rustc-link-arg-bins=-L{output_directory}");
    }
    Ok(())
}

/// Compiles the front end's C++ file against the LLVM that `llvm-sys` links.
#[cfg(feature = "llvm")]
fn compile_llvm_shim() -> io::Result<()> {
    const SOURCE_PATH: &str = "src/frontend/llvm/shim.cpp";
    println!("cargo::rerun-if-changed={SOURCE_PATH}");
    let llvm_config = env::var_os("DEP_LLVM_22_CONFIG_PATH").ok_or(io::Error::other("llvm-sys found no LLVM 22"))?;
    let flags = Command::new(llvm_config).arg("--cxxflags").output()?.stdout;
    cc::Build::new()
        .cpp(true)
        // `llvm-sys` links the C++ library.
        .cpp_link_stdlib(None)
        .flags(String::from_utf8_lossy(&flags).split_whitespace())
        .define("NDEBUG", None)
        .warnings(false)
        .file(SOURCE_PATH)
        .try_compile("gcnc_llvm_shim")
        .map_err(io::Error::other)
}
