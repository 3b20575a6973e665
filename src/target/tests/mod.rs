//! Tests of the instruction tables and the register budgets, most of them differential tests against LLVM's tools.

mod encodings;
mod occupancy;
mod parsing;
mod rewrites;
pub mod samples;

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::Subtarget;

/// Runs the LLVM program `tool` for `target` on `input`, and returns its standard output and standard error.
pub fn run_llvm(tool: &str, target: &Subtarget, args: &[&str], input: &str) -> (String, String) {
    static TOOL_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        let output = Command::new("llvm-config-22").arg("--bindir").output().expect("LLVM 22: run `cargo xtask setup`");
        String::from_utf8_lossy(&output.stdout).trim().into()
    });
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    file.rewind().unwrap();
    let triple = format!("-{}triple={}", if tool == "llvm-mc" { "" } else { "m" }, Subtarget::TRIPLE);
    let gpu = format!("-mcpu={}", target.name());
    let output = Command::new(TOOL_DIRECTORY.join(tool)).args([triple, gpu]).args(args).stdin(file).output().unwrap();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// Parses the mnemonic and the dwords of each instruction in the output of `llvm-mc -show-encoding`.
pub fn parse_encodings(text: &str) -> impl Iterator<Item = (String, Vec<u32>)> {
    text.lines().filter_map(|line| line.split_once("; encoding: [")).map(|(text, bytes)| {
        let bytes: Vec<u8> = bytes.split(',').map(|byte| u8::from_str_radix(&byte[2..4], 16).unwrap()).collect();
        let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        (text.split_whitespace().next().unwrap().to_owned(), words)
    })
}

pub fn get_subtarget(name: &str) -> Subtarget {
    Subtarget::new(name, "").unwrap()
}

/// Returns subtargets that together cover every encoding and every opcode.
pub fn get_representative_subtargets() -> [Subtarget; 7] {
    ["gfx700", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942"].map(get_subtarget)
}
