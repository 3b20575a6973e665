//! Cross-lane operations: DPP, the permutes and swizzles of the LDS crossbar, and access to a single lane.

use super::Semantics;
use super::alu::Alu;
use crate::emulator::wave::{self, MAX_WAVE_SIZE, Row, Wave, iter_set_bits};
use crate::target::{Dpp, Inst, Opcode, Operand};

pub fn get_semantics(op: Opcode) -> Option<Semantics> {
    use Opcode::*;
    Some(match op {
        v_readlane_b32 => |alu| read_lane(alu, get_selected_lane(alu)),
        v_readfirstlane_b32 => |alu| read_lane(alu, alu.wave.get_exec().trailing_zeros() as usize % alu.wave.size),
        v_writelane_b32 => |alu| {
            let (lane, value) = (get_selected_lane(alu), alu.wave.get_uniform(alu.inst.src[0], 1));
            if let Operand::Reg(reg) = alu.inst.dst[0] {
                alu.wave.get_row_mut(reg)[lane] = value as u32;
            }
        },
        v_swap_b32 => |alu| {
            let [first, second] = alu.inst.dst.map(|operand| alu.wave.get_operand_row(operand));
            alu.wave.write_row(alu.inst.dst[0], &second);
            alu.wave.write_row(alu.inst.dst[1], &first);
        },
        v_mbcnt_lo_u32_b32 => |alu| count_lower_lanes(alu, 0),
        v_mbcnt_hi_u32_b32 => |alu| count_lower_lanes(alu, 32),
        _ => return None,
    })
}

fn get_selected_lane(alu: &Alu) -> usize {
    alu.wave.get_uniform(alu.inst.src[1], 1) as usize % alu.wave.size
}

fn read_lane(alu: &mut Alu, lane: usize) {
    let value = alu.wave.get_operand_row(alu.inst.src[0])[lane];
    alu.wave.set_uniform(alu.inst.dst[0], 1, value.into());
}

fn count_lower_lanes(alu: &mut Alu, first_lane: u32) {
    let next_lane = std::cell::Cell::new(0);
    alu.map(|mask: u32, addend: u32| {
        let lower_lanes = (1u64 << next_lane.replace(next_lane.get() + 1)) - 1;
        (mask & (lower_lanes >> first_lane) as u32).count_ones().wrapping_add(addend)
    });
}

/// Whether a DPP control is one that the hardware defines.
pub fn is_dpp_control(control: u16) -> bool {
    (0..MAX_WAVE_SIZE).any(|lane| get_dpp_source_lane(control, lane).is_some())
}

/// The controls that shift or rotate a whole wave exist only on GPUs whose waves have `MAX_WAVE_SIZE` lanes.
fn get_dpp_source_lane(control: u16, lane: usize) -> Option<usize> {
    let (row, column, count) = (lane & !15, lane & 15, usize::from(control & 15));
    match control {
        0..=0xff => Some(get_quad_source_lane(control, lane)),
        0x101..=0x10f => (column + count < 16).then_some(lane + count),
        0x111..=0x11f => column.checked_sub(count).map(|column| row + column),
        0x121..=0x12f => Some(row + (column + 16 - count) % 16),
        0x130 => (lane + 1 < MAX_WAVE_SIZE).then_some(lane + 1),
        0x134 => Some((lane + 1) % MAX_WAVE_SIZE),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + MAX_WAVE_SIZE - 1) % MAX_WAVE_SIZE),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row + count),
        _ => None,
    }
}

fn get_quad_source_lane(pattern: u16, lane: usize) -> usize {
    lane & !3 | usize::from(pattern >> (2 * (lane & 3)) & 3)
}

/// Permutes the source `rows` in place, and returns the mask of the lanes that may write a result.
pub fn apply_dpp(dpp: Dpp, exec: u64, rows: &mut [Row]) -> u64 {
    let sources: [_; MAX_WAVE_SIZE] =
        std::array::from_fn(|lane| get_dpp_source_lane(dpp.control, lane).filter(|source| exec >> source & 1 != 0));
    for row in rows {
        *row = sources.map(|source| source.map_or(0, |source| row[source]));
    }
    wave::pack_mask(&std::array::from_fn(|lane| {
        let is_enabled = dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1 != 0;
        u32::from(is_enabled && (dpp.bound_control || sources[lane].is_some()))
    }))
}

/// Runs `ds_permute`, `ds_bpermute` or `ds_swizzle`. An inactive lane supplies zero.
pub fn execute_crossbar(wave: &mut Wave, inst: &Inst) {
    let (exec, offset) = (wave.get_exec(), inst.mods.offset);
    let [first, second] = [0, 1].map(|index| wave.get_operand_row(inst.src[index]));
    let get_addressed_lane = |lane: usize| first[lane].wrapping_add_signed(offset) as usize / 4 % wave.size;
    let read_active_lane = |row: &Row, lane: usize| if exec >> lane & 1 != 0 { row[lane] } else { 0 };
    let mut result = [0; MAX_WAVE_SIZE];
    for lane in iter_set_bits(exec) {
        match inst.op {
            Opcode::ds_permute_b32 => result[get_addressed_lane(lane)] = second[lane],
            Opcode::ds_bpermute_b32 => result[lane] = read_active_lane(&second, get_addressed_lane(lane)),
            _ => result[lane] = read_active_lane(&first, get_swizzle_source_lane(offset as u16, lane)),
        }
    }
    wave.write_row(inst.dst[0], &result);
}

fn get_swizzle_source_lane(pattern: u16, lane: usize) -> usize {
    let extract_field = |position: u16| usize::from(pattern >> position & 31);
    let (half, index_in_half, mask) = (lane & 32, lane & 31, extract_field(0));
    match pattern {
        0..0x8000 => half | (index_in_half & mask | extract_field(5)) ^ extract_field(10),
        0x8000..0xc000 => get_quad_source_lane(pattern, lane),
        0xc000..0xe000 => {
            let rotated = if pattern & 1 << 10 != 0 {
                index_in_half + 32 - extract_field(5)
            } else {
                index_in_half + extract_field(5)
            };
            half | index_in_half & mask | rotated & !mask & 31
        }
        // The butterfly of an FFT.
        _ => half | index_in_half & mask | usize::from((index_in_half as u8).reverse_bits() >> 3) >> mask.count_ones(),
    }
}
