//! Vector instructions on integers and bits.

use super::Semantics;
use super::alu::Alu;
use super::lane::Lane;
use crate::emulator::bits::{
    count_leading_signs, count_leading_zeros, find_lowest_set_bit, make_low_mask, sign_extend,
};
use crate::emulator::wave::MAX_WAVE_SIZE;
use crate::target::Opcode::{self, *};

pub fn get_semantics(op: Opcode) -> Option<Semantics> {
    get_bitwise_semantics(op)
        .or_else(|| get_add_semantics(op))
        .or_else(|| get_multiply_semantics(op))
        .or_else(|| get_min_max_semantics(op))
        .or_else(|| get_media_semantics(op))
}

fn get_bitwise_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        v_nop | v_clrexcp => |_| {},
        v_mov_b32 | v_accvgpr_mov_b32 | v_accvgpr_read_b32 | v_accvgpr_write_b32 | v_movreld_b32 | v_movrels_b32
        | v_movrelsd_b32 => |alu| alu.map(|a: u32| a),
        v_mov_b64 => |alu| alu.map(|a: u64| a),
        v_pk_mov_b32 => |alu| {
            // Unlike the other packed instructions, it takes each element from one source, by `op_sel`.
            let (inst, exec) = (alu.inst, alu.wave.get_exec());
            let mut rows = [[0; MAX_WAVE_SIZE]; 2];
            for (index, row) in rows.iter_mut().enumerate() {
                alu.wave.read_row(inst.src[index], u16::from(inst.mods.op_sel >> index & 1), row);
            }
            alu.wave.write_rows(inst.dst[0], &rows, exec);
        },
        v_cndmask_b32 => |alu| alu.map(|a: u32, b: u32, second: bool| if second { b } else { a }),
        v_not_b32 => |alu| alu.map(|a: u32| !a),
        v_and_b32 => |alu| alu.map(|a: u32, b: u32| a & b),
        v_or_b32 => |alu| alu.map(|a: u32, b: u32| a | b),
        v_xor_b32 => |alu| alu.map(|a: u32, b: u32| a ^ b),
        v_xnor_b32 => |alu| alu.map(|a: u32, b: u32| !(a ^ b)),
        v_or3_b32 => |alu| alu.map(|a: u32, b: u32, c: u32| a | b | c),
        v_and_or_b32 => |alu| alu.map(|a: u32, b: u32, c: u32| a & b | c),
        v_bfi_b32 => |alu| alu.map(|mask: u32, b: u32, c: u32| mask & b | !mask & c),
        v_bfrev_b32 => |alu| alu.map(u32::reverse_bits),
        v_ffbh_u32 => |alu| alu.map(|a: u32| count_leading_zeros(a.into(), 32)),
        v_ffbh_i32 => |alu| alu.map(|a: i32| count_leading_signs(a.into(), 32)),
        v_ffbl_b32 => |alu| alu.map(|a: u32| find_lowest_set_bit(a.into())),
        v_bcnt_u32_b32 => |alu| alu.map(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        v_bfm_b32 => |alu| alu.map(|width: u32, offset: u32| (make_low_mask(width & 31) as u32).wrapping_shl(offset)),
        v_bfe_u32 => {
            |alu| alu.map(|a: u32, offset: u32, width: u32| a.wrapping_shr(offset) & make_low_mask(width & 31) as u32)
        }
        v_bfe_i32 => |alu| {
            alu.map(|a: i32, offset: u32, width: u32| sign_extend(a.wrapping_shr(offset) as u64, width & 31) as i32)
        },
        v_alignbit_b32 => {
            |alu| alu.map(|high: u32, low: u32, shift: u32| (concatenate_dwords(high, low) >> (shift & 31)) as u32)
        }
        v_alignbyte_b32 => {
            |alu| alu.map(|high: u32, low: u32, shift: u32| (concatenate_dwords(high, low) >> (8 * (shift & 3))) as u32)
        }
        v_perm_b32 => |alu| alu.map(permute_bytes),
        v_lshl_b32 => |alu| alu.map(u32::wrapping_shl),
        v_lshr_b32 => |alu| alu.map(u32::wrapping_shr),
        v_ashr_i32 => |alu| alu.map(i32::wrapping_shr),
        v_lshl_b64 => |alu| alu.map(u64::wrapping_shl),
        v_lshr_b64 => |alu| alu.map(u64::wrapping_shr),
        v_ashr_i64 => |alu| alu.map(i64::wrapping_shr),
        v_lshlrev_b16 | v_pk_lshlrev_b16 => |alu| alu.map(|shift: u16, a: u16| a.wrapping_shl(shift.into())),
        v_lshrrev_b16 | v_pk_lshrrev_b16 => |alu| alu.map(|shift: u16, a: u16| a.wrapping_shr(shift.into())),
        v_ashrrev_i16 | v_pk_ashrrev_i16 => |alu| alu.map(|shift: u16, a: i16| a.wrapping_shr(shift.into())),
        v_lshlrev_b32 => |alu| alu.map(|shift: u32, a: u32| a.wrapping_shl(shift)),
        v_lshrrev_b32 => |alu| alu.map(|shift: u32, a: u32| a.wrapping_shr(shift)),
        v_ashrrev_i32 => |alu| alu.map(|shift: u32, a: i32| a.wrapping_shr(shift)),
        v_lshlrev_b64 => |alu| alu.map(|shift: u32, a: u64| a.wrapping_shl(shift)),
        v_lshrrev_b64 => |alu| alu.map(|shift: u32, a: u64| a.wrapping_shr(shift)),
        v_ashrrev_i64 => |alu| alu.map(|shift: u32, a: i64| a.wrapping_shr(shift)),
        v_lshl_or_b32 => |alu| alu.map(|a: u32, shift: u32, c: u32| a.wrapping_shl(shift) | c),
        _ => return None,
    })
}

fn get_add_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        v_add_u32 => |alu| alu.map_or_saturate(u32::wrapping_add, u32::saturating_add),
        v_sub_u32 => |alu| alu.map_or_saturate(u32::wrapping_sub, u32::saturating_sub),
        v_subrev_u32 => |alu| alu.map_or_saturate(swap_operands(u32::wrapping_sub), swap_operands(u32::saturating_sub)),
        v_add_i32 => |alu| alu.map_or_saturate(i32::wrapping_add, i32::saturating_add),
        v_sub_i32 => |alu| alu.map_or_saturate(i32::wrapping_sub, i32::saturating_sub),
        v_add_u16 | v_pk_add_u16 => |alu| alu.map_or_saturate(u16::wrapping_add, u16::saturating_add),
        v_sub_u16 | v_pk_sub_u16 => |alu| alu.map_or_saturate(u16::wrapping_sub, u16::saturating_sub),
        v_subrev_u16 => |alu| alu.map_or_saturate(swap_operands(u16::wrapping_sub), swap_operands(u16::saturating_sub)),
        v_add_i16 | v_pk_add_i16 => |alu| alu.map_or_saturate(i16::wrapping_add, i16::saturating_add),
        v_sub_i16 | v_pk_sub_i16 => |alu| alu.map_or_saturate(i16::wrapping_sub, i16::saturating_sub),
        // Where the opcode has no carry in, that source is absent and reads as zero.
        v_add_co_u32 | v_addc_co_u32 => |alu| {
            let limit = if alu.inst.mods.clamp { u32::MAX } else { 0 };
            alu.map(|a: u32, b: u32, carry: bool| {
                let sum = a.wrapping_add(b).wrapping_add(carry.into());
                let carry = (sum < a) | (sum == a) & carry;
                (if carry { sum | limit } else { sum }, carry)
            })
        },
        v_sub_co_u32 | v_subb_co_u32 => |alu| alu.map(subtract_with_borrow(alu.inst.mods.clamp)),
        v_subrev_co_u32 | v_subbrev_co_u32 => |alu| {
            let subtract = subtract_with_borrow(alu.inst.mods.clamp);
            alu.map(|a: u32, b: u32, borrow: bool| subtract(b, a, borrow))
        },
        v_add3_u32 => |alu| alu.map(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        v_xad_u32 => |alu| alu.map(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        v_add_lshl_u32 => |alu| alu.map(|a: u32, b: u32, shift: u32| a.wrapping_add(b).wrapping_shl(shift)),
        v_lshl_add_u32 => |alu| alu.map(|a: u32, shift: u32, c: u32| a.wrapping_shl(shift).wrapping_add(c)),
        // The hardware shifts by at most 4, and takes any other count as 0.
        v_lshl_add_u64 => {
            |alu| alu.map(|a: u64, shift: u32, c: u64| c.wrapping_add(a << if shift & 7 > 4 { 0 } else { shift & 7 }))
        }
        _ => return None,
    })
}

fn get_multiply_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        v_mul_lo_u16 | v_pk_mul_lo_u16 => |alu| alu.map(u16::wrapping_mul),
        v_mul_lo_u32 => |alu| alu.map(u32::wrapping_mul),
        v_mul_hi_u32 => |alu| alu.map(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        v_mul_hi_i32 => |alu| alu.map(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        v_mul_hi_u32_u24 => |alu| alu.map(|a: u32, b: u32| ((zero_extend_24(a) * zero_extend_24(b)) >> 32) as u32),
        v_mul_hi_i32_i24 => |alu| alu.map(|a: u32, b: u32| ((sign_extend_24(a) * sign_extend_24(b)) >> 32) as u32),
        v_mul_u32_u24 | v_mad_u32_u24 => {
            |alu| accumulate_term::<u32, u32>(alu, |a, b| zero_extend_24(a) * zero_extend_24(b))
        }
        v_mul_i32_i24 | v_mad_i32_i24 => {
            |alu| accumulate_term::<u32, i32>(alu, |a, b| sign_extend_24(a) * sign_extend_24(b))
        }
        v_mad_u16 | v_mad_legacy_u16 | v_pk_mad_u16 => |alu| accumulate_term::<u16, u16>(alu, multiply_wide),
        v_mad_i16 | v_mad_legacy_i16 | v_pk_mad_i16 => |alu| accumulate_term::<i16, i16>(alu, multiply_wide),
        v_mad_u32_u16 => |alu| accumulate_term::<u16, u32>(alu, multiply_wide),
        v_mad_i32_i16 => |alu| accumulate_term::<i16, i32>(alu, multiply_wide),
        v_mad_u64_u32 => |alu| {
            let clamp = alu.inst.mods.clamp;
            alu.map(|a: u32, b: u32, c: u64| {
                let (sum, carry) = (u64::from(a) * u64::from(b)).overflowing_add(c);
                (if clamp && carry { u64::MAX } else { sum }, carry)
            })
        },
        v_mad_i64_i32 => |alu| {
            let clamp = alu.inst.mods.clamp;
            alu.map(|a: i32, b: i32, c: i64| {
                let (sum, saturated) = (multiply_wide(a, b).wrapping_add(c), multiply_wide(a, b).saturating_add(c));
                // The carry is bit 64 of the exact sum, and so its sign.
                (if clamp { saturated } else { sum }, saturated < 0)
            })
        },
        v_dot2_i32_i16 | v_dot2c_i32_i16 => |alu| accumulate_term::<u32, i32>(alu, compute_dot::<16, true>),
        v_dot4_i32_i8 | v_dot4c_i32_i8 => |alu| accumulate_term::<u32, i32>(alu, compute_dot::<8, true>),
        v_dot8_i32_i4 | v_dot8c_i32_i4 => |alu| accumulate_term::<u32, i32>(alu, compute_dot::<4, true>),
        v_dot2_u32_u16 => |alu| accumulate_term::<u32, u32>(alu, compute_dot::<16, false>),
        v_dot4_u32_u8 => |alu| accumulate_term::<u32, u32>(alu, compute_dot::<8, false>),
        v_dot8_u32_u4 => |alu| accumulate_term::<u32, u32>(alu, compute_dot::<4, false>),
        _ => return None,
    })
}

fn get_min_max_semantics(op: Opcode) -> Option<Semantics> {
    macro_rules! match_by_type {
        ($($ty:ty: [$min:pat, $max:pat, $min3:pat, $max3:pat, $med3:pat])*) => {
            Some(match op {
                $(
                    $min => |alu| alu.map(<$ty>::min),
                    $max => |alu| alu.map(<$ty>::max),
                    $min3 => |alu| alu.map(|a: $ty, b: $ty, c: $ty| a.min(b).min(c)),
                    $max3 => |alu| alu.map(|a: $ty, b: $ty, c: $ty| a.max(b).max(c)),
                    $med3 => |alu| alu.map(|a: $ty, b: $ty, c: $ty| a.min(b).max(a.max(b).min(c))),
                )*
                _ => return None,
            })
        };
    }
    match_by_type! {
        u16: [v_min_u16 | v_pk_min_u16, v_max_u16 | v_pk_max_u16, v_min3_u16, v_max3_u16, v_med3_u16]
        i16: [v_min_i16 | v_pk_min_i16, v_max_i16 | v_pk_max_i16, v_min3_i16, v_max3_i16, v_med3_i16]
        u32: [v_min_u32, v_max_u32, v_min3_u32, v_max3_u32, v_med3_u32]
        i32: [v_min_i32, v_max_i32, v_min3_i32, v_max3_i32, v_med3_i32]
    }
}

/// Averages and sums of absolute differences.
fn get_media_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        v_sad_u8 => |alu| accumulate_term::<u32, u32>(alu, compute_sad::<8, false>),
        v_sad_hi_u8 => |alu| accumulate_term::<u32, u32>(alu, |a, b| compute_sad::<8, false>(a, b) << 16),
        v_sad_u16 => |alu| accumulate_term::<u32, u32>(alu, compute_sad::<16, false>),
        v_sad_u32 => |alu| accumulate_term::<u32, u32>(alu, compute_sad::<32, false>),
        v_msad_u8 => |alu| accumulate_term::<u32, u32>(alu, compute_sad::<8, true>),
        v_qsad_pk_u16_u8 => |alu| execute_quad_sad(alu, compute_sad::<8, false>),
        v_mqsad_pk_u16_u8 => |alu| execute_quad_sad(alu, compute_sad::<8, true>),
        v_mqsad_u32_u8 => |alu| {
            let clamp = alu.inst.mods.clamp;
            alu.map(|window: u64, pattern: u32, sums: [u32; 4]| {
                let get_sad = |step: usize| compute_sad::<8, true>((window >> (8 * step)) as u32, pattern);
                [0, 1, 2, 3].map(|step| u32::from_exact(get_sad(step) + i64::from(sums[step]), clamp))
            })
        },
        v_lerp_u8 => |alu| {
            alu.map(|a: u32, b: u32, round: u32| {
                let average_bytes =
                    |offset: u32| ((a >> offset & 255) + (b >> offset & 255) + (round >> offset & 1)) >> 1 << offset;
                average_bytes(0) | average_bytes(8) | average_bytes(16) | average_bytes(24)
            })
        },
        _ => return None,
    })
}

trait Integer: Lane + Into<i64> {
    /// Converts `exact` with saturation if `saturate` is set, and with wrapping otherwise.
    fn from_exact(exact: i64, saturate: bool) -> Self;
}

macro_rules! implement_integer {
    ($($ty:ty)*) => {$(
        impl Integer for $ty {
            fn from_exact(exact: i64, saturate: bool) -> Self {
                (if saturate { exact.clamp(Self::MIN.into(), Self::MAX.into()) } else { exact }) as Self
            }
        }
    )*};
}

implement_integer!(u16 i16 u32 i32);

/// Adds `compute_term` of the first two sources to the third, which is zero if the opcode has none.
fn accumulate_term<T: Lane, Sum: Integer>(alu: &mut Alu, compute_term: impl Fn(T, T) -> i64) {
    let clamp = alu.inst.mods.clamp;
    alu.map(|a: T, b: T, sum: Sum| Sum::from_exact(compute_term(a, b) + sum.into(), clamp));
}

fn swap_operands<T>(operation: impl Fn(T, T) -> T) -> impl Fn(T, T) -> T {
    move |a, b| operation(b, a)
}

fn subtract_with_borrow(clamp: bool) -> impl Fn(u32, u32, bool) -> (u32, bool) {
    move |a, b, borrow| {
        let difference = a.wrapping_sub(b).wrapping_sub(borrow.into());
        let borrow = (a < b) | (a == b) & borrow;
        (if clamp & borrow { 0 } else { difference }, borrow)
    }
}

fn concatenate_dwords(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn zero_extend_24(value: u32) -> i64 {
    (value & 0xff_ffff).into()
}

fn sign_extend_24(value: u32) -> i64 {
    ((value as i32) << 8 >> 8).into()
}

fn multiply_wide<T: Into<i64>>(a: T, b: T) -> i64 {
    a.into() * b.into()
}

fn iter_elements<const BITS: u32, const SIGNED: bool>(packed: u32) -> impl Iterator<Item = i64> {
    (0..32 / BITS).map(move |index| {
        let element = u64::from(packed) >> (index * BITS) & make_low_mask(BITS);
        if SIGNED { sign_extend(element, BITS) } else { element as i64 }
    })
}

fn compute_dot<const BITS: u32, const SIGNED: bool>(a: u32, b: u32) -> i64 {
    iter_elements::<BITS, SIGNED>(a).zip(iter_elements::<BITS, SIGNED>(b)).map(|(a, b)| a * b).sum()
}

/// Returns the sum of absolute differences. `MASKED` skips the elements that are zero in `pattern`.
fn compute_sad<const BITS: u32, const MASKED: bool>(a: u32, pattern: u32) -> i64 {
    let pairs = iter_elements::<BITS, false>(a).zip(iter_elements::<BITS, false>(pattern));
    pairs.filter(|&(_, pattern)| !MASKED || pattern != 0).map(|(a, pattern)| (a - pattern).abs()).sum()
}

fn execute_quad_sad(alu: &mut Alu, compute_differences: fn(u32, u32) -> i64) {
    let clamp = alu.inst.mods.clamp;
    alu.map(|window: u64, pattern: u32, sums: u64| {
        (0..4).fold(0, |result: u64, step| {
            let sum =
                compute_differences((window >> (8 * step)) as u32, pattern) + i64::from((sums >> (16 * step)) as u16);
            result | u64::from(u16::from_exact(sum, clamp)) << (16 * step)
        })
    });
}

fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = concatenate_dwords(high, low).to_le_bytes();
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match usize::from(selector) {
        index @ 0..8 => bytes[index],
        half @ 8..12 => (bytes[2 * (half - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }))
}
