//! Vector conversions. Rust's casts saturate and turn NaN into 0, as the hardware's do.

use half::f16;

use super::Semantics;
use super::alu::{Alu, BitField, clamp_to_unit};
use crate::emulator::float::{Float, Half};
use crate::target::Opcode::{self, *};

pub fn get_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        v_cvt_f16_i16 => |alu| alu.map(|a: i16| Half(a.into())),
        v_cvt_f16_u16 => |alu| alu.map(|a: u16| Half(a.into())),
        v_cvt_f16_f32 => |alu| alu.map(f16::from_f32),
        v_cvt_f32_i32 => |alu| alu.map(|a: i32| a as f32),
        v_cvt_f32_u32 => |alu| alu.map(|a: u32| a as f32),
        v_cvt_f32_f16 => |alu| alu.map(f16::to_f32),
        v_cvt_f32_f64 => |alu| alu.map(f32::round_from_f64),
        v_cvt_f32_ubyte0 => |alu| convert_byte(alu, 0),
        v_cvt_f32_ubyte1 => |alu| convert_byte(alu, 1),
        v_cvt_f32_ubyte2 => |alu| convert_byte(alu, 2),
        v_cvt_f32_ubyte3 => |alu| convert_byte(alu, 3),
        v_cvt_off_f32_i4 => |alu| alu.map(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        v_cvt_f64_i32 => |alu| alu.map(|a: i32| f64::from(a)),
        v_cvt_f64_u32 => |alu| alu.map(|a: u32| f64::from(a)),
        v_cvt_f64_f32 => |alu| alu.map(f32::as_f64),
        v_cvt_i16_f16 => |alu| alu.map(|Half(a)| a as i16),
        v_cvt_u16_f16 => |alu| alu.map(|Half(a)| a as u16),
        v_cvt_i32_f32 => |alu| alu.map(|a: f32| a as i32),
        v_cvt_u32_f32 => |alu| alu.map(|a: f32| a as u32),
        v_cvt_i32_f64 => |alu| alu.map(|a: f64| a as i32),
        v_cvt_u32_f64 => |alu| alu.map(|a: f64| a as u32),
        v_cvt_flr_i32_f32 => |alu| alu.map(|a: f32| a.floor() as i32),
        v_cvt_rpi_i32_f32 => |alu| alu.map(|a: f32| (a.as_f64() + 0.5).floor() as i32),
        v_cvt_norm_i16_f16 => |alu| alu.map(to_snorm16::<f16>),
        v_cvt_norm_u16_f16 => |alu| alu.map(to_unorm16::<f16>),

        v_pack_b32_f16 => |alu| alu.map(pack_pair(f16::to_bits)),
        v_cvt_pkrtz_f16_f32 => |alu| {
            let (is_clamped, mode) = (alu.inst.mods.clamp, alu.wave.mode);
            alu.map(pack_pair(|a: f32| {
                Half::round_toward_zero(if is_clamped { clamp_to_unit(a.as_f64(), mode) as f32 } else { a })
            }))
        },
        v_cvt_pk_u16_u32 => |alu| alu.map(pack_pair(|a: u32| a.min(0xffff) as u16)),
        v_cvt_pk_i16_i32 => |alu| alu.map(pack_pair(|a: i32| a.clamp(-0x8000, 0x7fff) as u16)),
        v_cvt_pknorm_i16_f16 => |alu| alu.map(pack_pair(to_snorm16::<f16>)),
        v_cvt_pknorm_u16_f16 => |alu| alu.map(pack_pair(to_unorm16::<f16>)),
        v_cvt_pknorm_i16_f32 => |alu| alu.map(pack_pair(to_snorm16::<f32>)),
        v_cvt_pknorm_u16_f32 => |alu| alu.map(pack_pair(to_unorm16::<f32>)),
        v_sat_pk_u8_i16 => |alu| alu.map(|a: i32| (a << 16 >> 16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8),
        v_cvt_pk_u8_f32 => |alu| {
            alu.map(|a: f32, byte: u32, old: u32| {
                let shift = 8 * (byte & 3);
                old & !(255 << shift) | u32::from(a.round_ties_even() as u8) << shift
            })
        },

        v_cvt_f32_fp8 => |alu| alu.map(|a: u32| Float8::FP8.decode(a as u8)),
        v_cvt_f32_bf8 => |alu| alu.map(|a: u32| Float8::BF8.decode(a as u8)),
        v_cvt_pk_f32_fp8 => |alu| Float8::FP8.decode_pairs(alu),
        v_cvt_pk_f32_bf8 => |alu| Float8::BF8.decode_pairs(alu),
        v_cvt_pk_fp8_f32 => |alu| Float8::FP8.encode_pairs(alu),
        v_cvt_pk_bf8_f32 => |alu| Float8::BF8.encode_pairs(alu),
        v_cvt_sr_fp8_f32 => |alu| Float8::FP8.encode_stochastically(alu),
        v_cvt_sr_bf8_f32 => |alu| Float8::BF8.encode_stochastically(alu),
        _ => return None,
    })
}

fn convert_byte(alu: &mut Alu, index: u32) {
    alu.map(|a: u32| f32::from((a >> (8 * index)) as u8));
}

fn pack_pair<T>(convert: impl Fn(T) -> u16) -> impl Fn(T, T) -> u32 {
    move |low, high| u32::from(convert(low)) | u32::from(convert(high)) << 16
}

fn to_snorm16<F: Float>(value: F) -> u16 {
    (value.as_f64().clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

fn to_unorm16<F: Float>(value: F) -> u16 {
    (value.as_f64() * 65535.0).round_ties_even() as u16
}

/// An eight-bit float of gfx942. It has no infinity, and the pattern of -0 is its only NaN.
#[derive(Clone, Copy)]
pub struct Float8 {
    fraction_bits: i32,
}

impl Float8 {
    pub const FP8: Float8 = Float8 { fraction_bits: 3 };
    pub const BF8: Float8 = Float8 { fraction_bits: 2 };
    const NAN: u8 = 0x80;

    /// Returns the exponent of the ULP of the denormals.
    fn get_min_exponent(self) -> i32 {
        1 - (64 >> self.fraction_bits) - self.fraction_bits
    }

    pub fn decode(self, bits: u8) -> f32 {
        let binade = (i32::from(bits & 0x7f) >> self.fraction_bits).max(1) - 1;
        let units = i32::from(bits & 0x7f) - (binade << self.fraction_bits);
        let magnitude = libm::ldexpf(units as f32, self.get_min_exponent() + binade);
        match bits {
            Float8::NAN => f32::NAN,
            0..Float8::NAN => magnitude,
            _ => -magnitude,
        }
    }

    /// `round` rounds a magnitude in ULPs to an integer. A value that overflows becomes NaN.
    fn encode(self, value: f32, round: impl Fn(f64) -> f64) -> u8 {
        let exponent = (value.exponent() - f32::BIAS - self.fraction_bits).max(self.get_min_exponent());
        let units = round(libm::ldexp(value.as_f64().abs(), -exponent));
        match units + f64::from((exponent - self.get_min_exponent()) << self.fraction_bits) {
            0.0 => 0,
            bits @ ..128.0 => bits as u8 | u8::from(value < 0.0) << 7,
            _ => Float8::NAN,
        }
    }

    fn decode_pairs(self, alu: &mut Alu) {
        alu.map(|a: u32| [a as u8, (a >> 8) as u8].map(|bits| self.decode(bits).to_bits()));
    }

    fn encode_pairs(self, alu: &mut Alu) {
        let field = BitField::from_half(alu.inst.mods.op_sel & 8 != 0);
        alu.with_result_field(field)
            .map(|a: f32, b: f32| u16::from_le_bytes([a, b].map(|value| self.encode(value, f64::round_ties_even))));
    }

    /// Adds the high bits of the second source below the ULP, and truncates the sum.
    fn encode_stochastically(self, alu: &mut Alu) {
        let field = BitField { shift: 8 * u32::from(alu.inst.mods.op_sel >> 2 & 3), bits: 8 };
        alu.with_result_field(field).map(|a: f32, random: u32| {
            let fraction = libm::ldexp((random >> (9 + self.fraction_bits)).into(), self.fraction_bits - 23);
            u32::from(self.encode(a, |units| (units + fraction).floor()))
        });
    }
}
