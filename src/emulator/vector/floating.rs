//! Vector instructions on floating-point values.

use half::f16;

use super::Semantics;
use super::alu::{Alu, BitField};
use crate::emulator::approximate::{compute_cosine, compute_sine};
use crate::emulator::float::{self, Float, Half, division};
use crate::target::Features;
use crate::target::Opcode::{self, *};

pub fn get_semantics(op: Opcode) -> Option<Semantics> {
    get_arithmetic_semantics(op)
        .or_else(|| get_generic_semantics(op))
        .or_else(|| get_approximate_semantics(op))
        .or_else(|| get_graphics_semantics(op))
}

fn get_arithmetic_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        v_add_f16 | v_pk_add_f16 => |alu| alu.map(|Half(a), Half(b)| Half(a + b)),
        v_sub_f16 => |alu| alu.map(|Half(a), Half(b)| Half(a - b)),
        v_subrev_f16 => |alu| alu.map(|Half(a), Half(b)| Half(b - a)),
        v_mul_f16 | v_pk_mul_f16 => |alu| alu.map(|Half(a), Half(b)| Half(a * b)),
        v_fma_f16 | v_fma_legacy_f16 | v_pk_fma_f16 => |alu| alu.map(|Half(a), Half(b), Half(c)| Half(a * b + c)),
        v_mad_f16 | v_mad_legacy_f16 => |alu| alu.with_denormals_flushed().map(multiply_add_unfused::<f16>),
        v_mac_f16 | v_madmk_f16 | v_madak_f16 => |alu| {
            if alu.target.has_features(Features::OP_SEL) {
                alu.with_result_field(BitField::from_half(false));
            }
            alu.with_denormals_flushed().map(multiply_add_unfused::<f16>)
        },
        v_add_f32 | v_pk_add_f32 => |alu| alu.map(|a: f32, b: f32| a + b),
        v_sub_f32 => |alu| alu.map(|a: f32, b: f32| a - b),
        v_subrev_f32 => |alu| alu.map(|a: f32, b: f32| b - a),
        v_mul_f32 | v_pk_mul_f32 => |alu| alu.map(|a: f32, b: f32| a * b),
        v_fma_f32 | v_fmac_f32 | v_fmamk_f32 | v_fmaak_f32 | v_pk_fma_f32 | v_fma_mix_f32 => {
            |alu| alu.map(f32::mul_add)
        }
        v_mad_f32 | v_mac_f32 | v_madmk_f32 | v_madak_f32 | v_mad_mix_f32 => {
            |alu| alu.with_denormals_flushed().map(multiply_add_unfused::<f32>)
        }
        v_fma_mixlo_f16 | v_fma_mixhi_f16 => |alu| mix_to_half(alu, v_fma_mixhi_f16, f32::mul_add),
        v_mad_mixlo_f16 | v_mad_mixhi_f16 => |alu| mix_to_half(alu, v_mad_mixhi_f16, multiply_add_unfused),
        v_add_f64 => |alu| alu.map(|a: f64, b: f64| a + b),
        v_mul_f64 => |alu| alu.map(|a: f64, b: f64| a * b),
        v_fma_f64 | v_fmac_f64 => |alu| alu.map(f64::mul_add),
        v_dot2_f32_f16 | v_dot2c_f32_f16 => |alu| {
            alu.with_denormals_flushed().map(|a: u32, b: u32, c: f32| {
                let compute_product =
                    |shift: u32| Half::from_bits((a >> shift) as u16).0 * Half::from_bits((b >> shift) as u16).0;
                (compute_product(0) + compute_product(16) + c.as_f64()) as f32
            })
        },
        v_ldexp_f16 => |alu| alu.map(|a: f16, exponent: i16| float::ldexp(a, exponent.into())),
        v_ldexp_f32 => |alu| alu.map(float::ldexp::<f32>),
        v_ldexp_f64 => |alu| alu.map(float::ldexp::<f64>),
        v_frexp_exp_i16_f16 => |alu| alu.map(|a: f16| float::frexp(a).1 as i16),
        v_frexp_exp_i32_f32 => |alu| alu.map(|a: f32| float::frexp(a).1),
        v_frexp_exp_i32_f64 => |alu| alu.map(|a: f64| float::frexp(a).1),
        v_min3_f16 => |alu| alu.with_min_max_denormals().map(|a: f16, b, c| float::min(float::min(a, b), c)),
        v_min3_f32 => |alu| alu.with_min_max_denormals().map(|a: f32, b, c| float::min(float::min(a, b), c)),
        v_max3_f16 => |alu| alu.with_min_max_denormals().map(|a: f16, b, c| float::max(float::max(a, b), c)),
        v_max3_f32 => |alu| alu.with_min_max_denormals().map(|a: f32, b, c| float::max(float::max(a, b), c)),
        v_med3_f16 => |alu| alu.with_min_max_denormals().map(float::compute_median::<f16>),
        v_med3_f32 => |alu| alu.with_min_max_denormals().map(float::compute_median::<f32>),
        v_div_scale_f32 => |alu| alu.map(division::scale_operand::<f32>),
        v_div_scale_f64 => |alu| alu.map(division::scale_operand::<f64>),
        // It takes denormals in any mode; `v_div_fixup` then flushes the quotient.
        v_div_fmas_f32 => |alu| alu.with_denormals_preserved().map(division::compute_fmas::<f32>),
        v_div_fmas_f64 => |alu| alu.with_denormals_preserved().map(division::compute_fmas::<f64>),
        v_trig_preop_f64 => |alu| alu.map(float::compute_trig_preop),
        _ => return None,
    })
}

/// The operations that are the same in all three formats.
fn get_generic_semantics(op: Opcode) -> Option<Semantics> {
    macro_rules! match_by_type {
        ($($ty:ty: [$min:pat, $max:pat, $trunc:pat, $ceil:pat, $floor:pat, $rndne:pat,
            $fract:pat, $mantissa:pat, $fix_up:pat])*) => {
            Some(match op {
                $(
                    $min => |alu| alu.with_min_max_denormals().map(float::min::<$ty>),
                    $max => |alu| alu.with_min_max_denormals().map(float::max::<$ty>),
                    $trunc => |alu| alu.map(evaluate_in_f64::<$ty>(f64::trunc)),
                    $ceil => |alu| alu.map(evaluate_in_f64::<$ty>(f64::ceil)),
                    $floor => |alu| alu.map(evaluate_in_f64::<$ty>(f64::floor)),
                    $rndne => |alu| alu.map(evaluate_in_f64::<$ty>(f64::round_ties_even)),
                    $fract => |alu| alu.map(float::fract::<$ty>),
                    $mantissa => |alu| alu.map(|a: $ty| float::frexp(a).0),
                    $fix_up => |alu| alu.map(division::fix_up_quotient::<$ty>),
                )*
                _ => return None,
            })
        };
    }
    match_by_type! {
        f16: [v_min_f16 | v_pk_min_f16, v_max_f16 | v_pk_max_f16, v_trunc_f16, v_ceil_f16, v_floor_f16, v_rndne_f16,
            v_fract_f16, v_frexp_mant_f16, v_div_fixup_f16 | v_div_fixup_legacy_f16]
        f32: [v_min_f32, v_max_f32, v_trunc_f32, v_ceil_f32, v_floor_f32, v_rndne_f32,
            v_fract_f32, v_frexp_mant_f32, v_div_fixup_f32]
        f64: [v_min_f64, v_max_f64, v_trunc_f64, v_ceil_f64, v_floor_f64, v_rndne_f64,
            v_fract_f64, v_frexp_mant_f64, v_div_fixup_f64]
    }
}

/// Half-precision results are documented to within 0.51 ULP, so they are correctly rounded.
fn get_approximate_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        v_rcp_f16 => |alu| approximate_f16(alu, f64::recip),
        v_rsq_f16 => |alu| approximate_f16(alu, compute_rsq),
        v_sqrt_f16 => |alu| approximate_f16(alu, f64::sqrt),
        v_exp_f16 => |alu| approximate_f16(alu, libm::exp2),
        v_log_f16 => |alu| approximate_f16(alu, libm::log2),
        v_sin_f16 => |alu| approximate_f16(alu, compute_sine),
        v_cos_f16 => |alu| approximate_f16(alu, compute_cosine),
        v_rcp_f32 | v_rcp_iflag_f32 => |alu| approximate_f32(alu, f64::recip),
        v_rsq_f32 => |alu| approximate_f32(alu, compute_rsq),
        v_sqrt_f32 => |alu| approximate_f32(alu, f64::sqrt),
        v_exp_f32 | v_exp_legacy_f32 => |alu| approximate_f32(alu, libm::exp2),
        v_log_f32 | v_log_legacy_f32 => |alu| approximate_f32(alu, libm::log2),
        v_sin_f32 => |alu| approximate_f32(alu, compute_sine),
        v_cos_f32 => |alu| approximate_f32(alu, compute_cosine),
        v_rcp_f64 => |alu| approximate_f64(alu, f64::recip),
        v_rsq_f64 => |alu| approximate_f64(alu, compute_rsq),
        v_sqrt_f64 => |alu| approximate_f64(alu, f64::sqrt),
        v_rcp_clamp_f32 => |alu| approximate_f32(alu, |a| replace_infinity(a.recip(), f32::MAX.into())),
        v_rsq_clamp_f32 => |alu| approximate_f32(alu, |a| replace_infinity(compute_rsq(a), f32::MAX.into())),
        v_log_clamp_f32 => |alu| approximate_f32(alu, |a| replace_infinity(libm::log2(a), f32::MAX.into())),
        v_rcp_clamp_f64 => |alu| approximate_f64(alu, |a| replace_infinity(a.recip(), f64::MAX)),
        v_rsq_clamp_f64 => |alu| approximate_f64(alu, |a| replace_infinity(compute_rsq(a), f64::MAX)),
        v_rcp_legacy_f32 => |alu| approximate_f32(alu, |a| replace_infinity(a.recip(), 0.0)),
        v_rsq_legacy_f32 => |alu| approximate_f32(alu, |a| replace_infinity(compute_rsq(a), 0.0)),
        _ => return None,
    })
}

/// Direct3D 9 arithmetic and cube maps.
fn get_graphics_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        v_mul_legacy_f32 => |alu| alu.map(float::multiply_legacy),
        v_mad_legacy_f32 => {
            |alu| alu.with_denormals_flushed().map(|a, b, c: f32| float::multiply_legacy(a, b).flush_denormal() + c)
        }
        v_min_legacy_f32 => |alu| alu.with_min_max_denormals().map(|a: f32, b: f32| if a < b { a } else { b }),
        v_max_legacy_f32 => |alu| alu.with_min_max_denormals().map(|a: f32, b: f32| if a > b { a } else { b }),
        v_cubeid_f32 => |alu| alu.map(|x, y, z| compute_cube_coordinates(x, y, z)[0]),
        v_cubesc_f32 => |alu| alu.map(|x, y, z| compute_cube_coordinates(x, y, z)[1]),
        v_cubetc_f32 => |alu| alu.map(|x, y, z| compute_cube_coordinates(x, y, z)[2]),
        v_cubema_f32 => |alu| alu.map(|x, y, z| 2.0 * compute_cube_coordinates(x, y, z)[3]),
        _ => return None,
    })
}

/// Returns the cube face that the direction intersects, the two coordinates on that face, and the major axis.
fn compute_cube_coordinates(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, z] } else { [4.0, x, -y, z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, y] } else { [2.0, x, z, y] }
    } else if x < 0.0 {
        [1.0, z, -y, x]
    } else {
        [0.0, -z, -y, x]
    }
}

/// A double holds the product of two floats exactly, and double rounding does not change the sum.
fn multiply_add_unfused<F: Float>(a: F, b: F, c: F) -> F {
    F::round_from_f64(F::round_from_f64(a.as_f64() * b.as_f64()).flush_denormal().as_f64() + c.as_f64())
}

fn mix_to_half(alu: &mut Alu, high_opcode: Opcode, operation: fn(f32, f32, f32) -> f32) {
    let field = BitField::from_half(alu.inst.op == high_opcode);
    alu.with_result_field(field).map(|a, b, c| f16::from_f32(operation(a, b, c)));
}

fn evaluate_in_f64<F: Float>(function: fn(f64) -> f64) -> impl Fn(F) -> F {
    move |value| F::round_from_f64(function(value.as_f64()))
}

fn compute_rsq(value: f64) -> f64 {
    value.sqrt().recip()
}

/// Replaces an infinity, keeping its sign.
fn replace_infinity(value: f64, replacement: f64) -> f64 {
    if value.is_infinite() { replacement.copysign(value) } else { value }
}

fn approximate_f16(alu: &mut Alu, function: fn(f64) -> f64) {
    alu.map(evaluate_in_f64::<f16>(function));
}

/// These instructions flush denormal sources and results in every mode.
fn approximate_f32(alu: &mut Alu, function: fn(f64) -> f64) {
    let approximation = alu.approximation;
    alu.with_denormals_flushed().map(|value: f32| approximation.approximate_f32(function(value.as_f64())));
}

fn approximate_f64(alu: &mut Alu, function: fn(f64) -> f64) {
    let approximation = alu.approximation;
    alu.map(|value: f64| approximation.approximate_f64(function(value)));
}
