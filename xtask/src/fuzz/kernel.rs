//! The signature, buffers and launch that all random kernels share.
//!
//! A kernel never writes `in`. Each work-item accesses only its own slice of `out`, and adds atomically to one shared
//! word after the slices. The output is therefore independent of the order in which work-items run.

use crate::random::Rng;
use crate::toolchain::{Argument, Launch};

pub const INPUT_BYTES: u32 = 8192;
pub const MAX_GROUP_SIZE: u32 = 128;
/// A slice has this many bytes of results, followed by as many of working memory.
pub const HALF_SLICE_BYTES: u32 = 64;
pub const SLICE_BYTES: u32 = 2 * HALF_SLICE_BYTES;
/// The slice of a work-item is `group * MAX_GROUP_SIZE + item`.
pub const SHARED_WORD_OFFSET: u32 = 2 * MAX_GROUP_SIZE * SLICE_BYTES;
pub const OUTPUT_BYTES: u32 = SHARED_WORD_OFFSET + 4;

/// The sizes of the arguments after `out` and `in`: i32, i64, i8, i16, float and double. Argument `n` is a copy of the
/// bytes at `8 * n` in the input.
const SCALAR_BYTES: [usize; 6] = [4, 8, 1, 2, 4, 8];

pub fn format_name(seed: u64) -> String {
    format!("k{seed}")
}

/// The grid and the input of a seed.
pub struct Workload {
    pub seed: u64,
    pub group_count: u32,
    pub group_size: u32,
    pub input: Vec<u8>,
}

impl Workload {
    pub fn new(seed: u64) -> Workload {
        let mut rng = Rng::new(seed, "workload");
        let (group_count, group_size) = match rng.sample_below(8) {
            0 => (2, rng.sample_range(1..=8)),
            1 => (1, MAX_GROUP_SIZE),
            2 | 3 => (1, rng.sample_range(65..=MAX_GROUP_SIZE)),
            4 => (2, 64),
            5 => (2, rng.sample_range(9..=63)),
            _ => (1, 64),
        };
        let input = (0..INPUT_BYTES / 4).flat_map(|_| generate_input_word(&mut rng).to_le_bytes()).collect();
        Workload { seed, group_count, group_size, input }
    }

    pub fn create_launch(&self, flags: Vec<String>) -> Launch {
        let buffers = [vec![0; OUTPUT_BYTES as usize], self.input.clone()].map(Argument::Buffer);
        let scalars = self.input.chunks(8).zip(SCALAR_BYTES).map(|(bytes, size)| Argument::Value(bytes[..size].into()));
        Launch {
            kernel_name: format_name(self.seed),
            group_counts: [self.group_count, 1, 1],
            group_size: [self.group_size, 1, 1],
            arguments: buffers.into_iter().chain(scalars).collect(),
            flags,
        }
    }
}

fn generate_input_word(rng: &mut Rng) -> u32 {
    match rng.sample_below(10) {
        0 => rng.choose(&[0, 0, 1, u32::MAX, 1 << 31, (1 << 31) - 1, 0xffff, 0x8000, 0xff_ffff, 0x7f80_0000]),
        1 => rng.sample_bits() as u32 >> rng.sample_below(32),
        2 | 3 => ((rng.sample_fraction() * 100.0) as f32).to_bits(),
        _ => rng.sample_bits() as u32,
    }
}
