//! Runs grids with LDS, barriers, atomics and floats on every GPU, and compares with results computed on the host.

#![cfg(all(feature = "cli", feature = "llvm"))]

use std::fs;
use std::path::Path;
use std::process::Command;

const GPUS: [&str; 7] = ["gfx700", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942"];
const LIMITS: [&[&str]; 2] = [&[], &["--max-sgpr=20", "--max-vgpr=12"]];

/// One launch of the kernel of the same name in `examples/`. Its arguments are the outputs, the inputs, and `n`.
struct GridTest {
    example: &'static str,
    groups: String,
    group_size: &'static str,
    expected: Vec<Vec<u8>>,
    inputs: Vec<Vec<u8>>,
    n: usize,
}

impl GridTest {
    fn check_outputs(&self) {
        let directory = tempfile::tempdir().unwrap();
        let directory = directory.path();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("examples/{}.ll", self.example));
        let mut arguments = Vec::new();
        for (index, output) in self.expected.iter().enumerate() {
            arguments.push(format!("--arg=out:{}:output{index}", output.len()));
        }
        for (index, input) in self.inputs.iter().enumerate() {
            fs::write(directory.join(format!("input{index}")), input).unwrap();
            arguments.push(format!("--arg=in:input{index}"));
        }
        arguments.push(format!("--arg=i32:{}", self.n));

        for gpu in GPUS {
            for limits in LIMITS {
                assert_success(
                    create_command(directory)
                        .arg(&source)
                        .args(["-mcpu", gpu, "-filetype=hsaco", "-o", "code"])
                        .args(limits),
                );
                let launch = [
                    "run",
                    "code",
                    "--kernel",
                    self.example,
                    "--groups",
                    &self.groups,
                    "--group-size",
                    self.group_size,
                ];
                assert_success(create_command(directory).args(launch).args(&arguments));
                for (index, expected) in self.expected.iter().enumerate() {
                    let actual = fs::read(directory.join(format!("output{index}"))).unwrap();
                    let first_mismatch = (0..expected.len()).find(|&byte| actual.get(byte) != expected.get(byte));
                    assert_eq!(first_mismatch, None, "first wrong byte of output {index}, on {gpu} with {limits:?}");
                }
            }
        }
    }
}

fn create_command(directory: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gcnc"));
    command.current_dir(directory);
    command
}

fn assert_success(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

fn generate_random_words(count: usize, seed: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(seed), |state| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223)))
        .skip(1)
        .take(count)
}

/// Floats from -1 to 1 with full mantissas, so that the result depends on the order of operations.
fn generate_floats(count: usize, seed: u32) -> Vec<f32> {
    generate_random_words(count, seed).map(|bits| bits as i32 as f32 / i32::MAX as f32).collect()
}

fn encode_floats(floats: &[f32]) -> Vec<u8> {
    floats.iter().flat_map(|float| float.to_le_bytes()).collect()
}

#[test]
fn tiled_matrix_product_matches_host() {
    let n = 48;
    let (a, b) = (generate_floats(n * n, 1), generate_floats(n * n, 2));
    let compute_element =
        |index: usize| (0..n).fold(0.0, |sum, k| a[index / n * n + k].mul_add(b[k * n + index % n], sum));
    let c: Vec<f32> = (0..n * n).map(compute_element).collect();
    let groups = format!("{0},{0}", n / 16);
    GridTest {
        example: "matmul",
        groups,
        group_size: "16,16",
        expected: vec![encode_floats(&c)],
        inputs: vec![encode_floats(&a), encode_floats(&b)],
        n,
    }
    .check_outputs();
}

#[test]
fn tree_reduction_matches_host() {
    let n = 1100;
    let values = generate_floats(n, 3);
    let compute_tree_sum = |chunk: &[f32]| {
        let mut tree = [0.0; 256];
        tree[..chunk.len()].copy_from_slice(chunk);
        for width in (0..8).rev().map(|level| 1 << level) {
            (0..width).for_each(|item| tree[item] += tree[item + width]);
        }
        tree[0]
    };
    let sums: Vec<f32> = values.chunks(256).map(compute_tree_sum).collect();
    let groups = sums.len().to_string();
    GridTest {
        example: "reduce",
        groups,
        group_size: "256",
        expected: vec![encode_floats(&sums)],
        inputs: vec![encode_floats(&values)],
        n,
    }
    .check_outputs();
}

#[test]
fn histogram_with_integer_and_float_atomics_matches_host() {
    let n = 2500;
    // Most keys are small, so that the lanes of a wave collide.
    let keys: Vec<u8> = generate_random_words(n, 4).map(|bits| (bits >> 24) as u8 >> (bits >> 16 & 7)).collect();
    // Sums of quarters are exact in any order.
    let weights: Vec<f32> = generate_random_words(n, 5).map(|bits| (bits >> 27) as f32 / 4.0).collect();
    let (mut counts, mut totals) = ([0u32; 256], [0.0; 256]);
    for (&key, weight) in keys.iter().zip(&weights) {
        counts[usize::from(key)] += 1;
        totals[usize::from(key)] += weight;
    }
    let expected = vec![counts.iter().flat_map(|count| count.to_le_bytes()).collect(), encode_floats(&totals)];
    let groups = n.div_ceil(1024).to_string();
    GridTest {
        example: "histogram",
        groups,
        group_size: "256",
        expected,
        inputs: vec![keys, encode_floats(&weights)],
        n,
    }
    .check_outputs();
}
