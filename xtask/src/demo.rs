//! Compiles an example under a register limit, prints its resource usage and runs it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::toolchain::Hex;
use crate::workspace;

pub const SOURCE_PATH: &str = "examples/chacha.ll";
pub const FLAGS: [&str; 3] = ["-mcpu=gfx900", "--max-vgpr", "12"];

const WORK_ITEM_COUNT: u32 = 64;
const DOUBLE_ROUND_COUNT: u32 = 10;

pub fn run_demo(gcnc: &Path) -> Result<()> {
    let shell = workspace::create_shell()?;
    let directory = workspace::create_output_directory("demo")?;
    let directory = directory.strip_prefix(workspace::get_root()).unwrap_or(&directory);
    let gcnc = gcnc.strip_prefix(workspace::get_root()).unwrap_or(gcnc);
    compile_and_run(&shell, gcnc, SOURCE_PATH, directory).map(drop)
}

/// Compiles `source` into `directory` and runs it. Returns the code object's path, or an error if the output differs
/// from the host's.
pub fn compile_and_run(shell: &Shell, gcnc: &Path, source: &str, directory: &Path) -> Result<PathBuf> {
    let (object_path, output_path) = (directory.join("chacha.hsaco"), directory.join("blocks.bin"));

    println!("\nChaCha keeps sixteen words live in each work-item. Here it has twelve vector registers:");
    cmd!(shell, "{gcnc} {source} {FLAGS...} -filetype=hsaco -o {object_path}").run()?;
    cmd!(shell, "{gcnc} report {object_path}").run()?;

    println!("\nThe emulator runs the code object:");
    let (group_size, output_size, round_count) =
        (WORK_ITEM_COUNT.to_string(), (64 * WORK_ITEM_COUNT).to_string(), DOUBLE_ROUND_COUNT.to_string());
    cmd!(shell, "{gcnc} run {object_path} --kernel chacha --groups 1 --group-size {group_size}")
        .args([
            "--arg",
            &format!("out:{output_size}:{}", output_path.display()),
            "--arg",
            &format!("i32:{round_count}"),
        ])
        .run()?;

    let blocks = shell.read_binary_file(&output_path)?;
    let expected: Vec<u8> = (0..WORK_ITEM_COUNT).flat_map(compute_chacha_block).flat_map(u32::to_le_bytes).collect();
    ensure!(blocks == expected, "the kernel's key stream differs from the host's");
    let prefix = Hex(&blocks[..16]);
    println!("The key stream starts {prefix}, and all {output_size} bytes match the host's.");
    Ok(object_path)
}

/// Returns block `counter` of ChaCha20's key stream, for an all-zero key and nonce.
fn compute_chacha_block(counter: u32) -> [u32; 16] {
    let initial_state = [0x61707865, 0x3320646e, 0x79622d32, 0x6b206574, 0, 0, 0, 0, 0, 0, 0, 0, counter, 0, 0, 0];
    let mut state = initial_state;
    for diagonal in (0..2 * DOUBLE_ROUND_COUNT as usize).map(|round| round % 2) {
        for column in 0..4 {
            let [a, b, c, d] = [0, 1, 2, 3].map(|row| 4 * row + (column + diagonal * row) % 4);
            for (sum, addend, mixed, rotation) in [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)] {
                state[sum] = state[sum].wrapping_add(state[addend]);
                state[mixed] = (state[mixed] ^ state[sum]).rotate_left(rotation);
            }
        }
    }
    std::array::from_fn(|word| state[word].wrapping_add(initial_state[word]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_host_block_matches_the_published_test_vector() {
        assert_eq!(super::compute_chacha_block(0)[..2], [0xade0b876, 0x903df1a0]);
    }
}
