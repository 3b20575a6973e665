//! Compares every MFMA with a product computed on the host, using the lane layouts of AMD's manual.

use half::{bf16, f16};

use super::{assemble_kernel, create_launch, run_kernel};
use crate::target::tests::get_subtarget;
use crate::target::{Format, Opcode};

/// Elements are integers from -4 to 4, which every format holds exactly.
fn encode_element(type_name: &str, value: i32) -> (u64, usize) {
    let sign = u64::from(value < 0) << 7;
    let magnitude = value.unsigned_abs() as usize;
    match type_name {
        "f64" => (f64::from(value).to_bits(), 64),
        "f32" | "xf32" => ((value as f32).to_bits().into(), 32),
        "f16" => (f16::from_f32(value as f32).to_bits().into(), 16),
        "bf16" => (bf16::from_f32(value as f32).to_bits().into(), 16),
        "fp8" => (sign | [0, 0x40, 0x48, 0x4c, 0x50][magnitude], 8),
        "bf8" => (sign | [0, 0x40, 0x44, 0x46, 0x48][magnitude], 8),
        "i8" => (u64::from(value as u8), 8),
        _ => (u64::from(value as u32), 32),
    }
}

/// Registers are stored one after another, 64 dwords each.
fn store_element(registers: &mut [u32], lane: usize, element_index: usize, (bits, width): (u64, usize)) {
    for part in 0..width.div_ceil(32) {
        registers[(element_index * width / 32 + part) * 64 + lane] |=
            (bits >> (32 * part) << (element_index * width % 32)) as u32;
    }
}

/// Returns the lane and the element index in it that hold element `(i, j)` of a block of the result.
fn get_result_position(is_double: bool, size: usize, block: usize, i: usize, j: usize) -> (usize, usize) {
    match (is_double, size) {
        (true, 4) => (16 * i + 4 * block + j, 0),
        (true, _) => (16 * (i % 4) + j, i / 4),
        (false, 4) => (4 * block + j, i),
        (false, 16) => (16 * (i / 4) + j, 4 * block + i % 4),
        (false, _) => (32 * (i / 4 % 2) + j, 16 * block + 4 * (i / 8) + i % 4),
    }
}

fn assert_mfma_matches_host(gpu: &str, op: Opcode, rng: &mut fastrand::Rng) {
    let tokens: Vec<_> = op.name().split('_').collect();
    let shape: Vec<_> = tokens[3].splitn(3, 'x').collect();
    let (depth, suffix_type) = shape[2].split_at(shape[2].find(['i', 'b']).unwrap_or(shape[2].len()));
    let (size, depth): (usize, usize) = (shape[0].parse().unwrap(), depth.parse().unwrap());
    let mut types = tokens[4..].iter().copied().filter(|word| !word.ends_with('b'));
    let a_type = types.next().unwrap_or(suffix_type);
    let (b_type, sum_type) = (types.next().unwrap_or(a_type), tokens[2]);
    let [factor_dwords, sum_dwords] = [op.info().src[0].dwords, op.info().dst[0].dwords].map(usize::from);
    let block_count = 64 * 32 * sum_dwords / encode_element(sum_type, 0).1 / (size * size);
    let k_per_lane = depth * size * block_count / 64;

    let (mut input, mut expected) = (vec![0; 64 * (4 + sum_dwords)], vec![0; 64 * sum_dwords]);
    for block in 0..block_count {
        let mut generate_matrix =
            || Vec::from_iter((0..size).map(|_| Vec::from_iter((0..depth).map(|_| rng.i32(-4..=4)))));
        let (a, b_transposed) = (generate_matrix(), generate_matrix());
        for (i, k) in (0..size).flat_map(|i| (0..depth).map(move |k| (i, k))) {
            let (lane, element_index) = (i + size * (block + block_count * (k / k_per_lane)), k % k_per_lane);
            store_element(&mut input, lane, element_index, encode_element(a_type, a[i][k]));
            store_element(&mut input[128..], lane, element_index, encode_element(b_type, b_transposed[i][k]));
        }
        for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))) {
            let (lane, element_index) = get_result_position(sum_type == "f64", size, block, i, j);
            let addend = rng.i32(1..1000);
            let product: i32 = a[i].iter().zip(&b_transposed[j]).map(|(a, b)| a * b).sum();
            store_element(&mut input[256..], lane, element_index, encode_element(sum_type, addend));
            store_element(&mut expected, lane, element_index, encode_element(sum_type, product + addend));
        }
    }

    let repeat_for_registers = |count, text: &str| {
        let format_instruction = |register| text.replace('#', &format!("v[{register}]")) + "| v_add_u32 v1, 256, v1 |";
        String::from_iter((count..8 + sum_dwords).map(format_instruction))
    };
    let [a, b, sum] = [(4, factor_dwords), (6, factor_dwords), (8, sum_dwords)]
        .map(|(first, dwords)| format!("v[{first}:{}]", first + dwords - 1));
    let body = format!(
        "{} s_waitcnt 0 | {} {sum}, {a}, {b}, {sum} | s_nop 15 | s_nop 2 | v_lshlrev_b32 v1, 2, v0 | {}",
        repeat_for_registers(4, "global_load_dword #, v1, s[6:7]"),
        get_subtarget(gpu).get_mnemonic(op),
        repeat_for_registers(8, "global_store_dword v1, #, s[4:5]"),
    );
    assert_eq!(
        run_kernel(&assemble_kernel(gpu, &body), &create_launch(64), expected.len(), &input).unwrap(),
        expected,
        "{op:?}"
    );
}

#[test]
fn every_mfma_matches_the_host() {
    let mut rng = fastrand::Rng::with_seed(1);
    for &op in Opcode::ALL.iter().filter(|op| op.format() == Format::Mfma) {
        assert_mfma_matches_host(
            if get_subtarget("gfx942").has_opcode(op) { "gfx942" } else { "gfx90a" },
            op,
            &mut rng,
        );
    }
}
