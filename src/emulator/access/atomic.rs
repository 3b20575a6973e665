//! Read-modify-write operations, which are the same in LDS and in memory though their mnemonics differ.

use half::{bf16, f16};

use crate::emulator::bits::sign_extend;
use crate::emulator::float::{self, Float, from_bfloat};
use crate::target::Opcode;

/// Zero-extended values of `bits` bits.
#[derive(Clone, Copy)]
pub struct Operands {
    pub old: u64,
    pub data: u64,
    /// The second data operand of an LDS instruction, or the second half of the data of any other.
    pub second: u64,
    pub bits: u32,
}

pub type Semantics = fn(Operands) -> u64;

pub fn get_semantics(op: Opcode) -> Option<Semantics> {
    let name = op.name().strip_prefix("ds_").or_else(|| Some(op.name().split_once("_atomic_")?.1))?;
    let mut tokens = name.split('_').filter(|word| !matches!(*word, "rtn" | "x2" | "pk"));
    let is_double = op.info().src[1].dwords == 2;
    Some(match (tokens.next()?, tokens.next()) {
        ("add", Some("f16")) => |x| {
            x.apply_to_halves(|a, b| {
                f16::round_from_f64(f16::from_bits(a).as_f64() + f16::from_bits(b).as_f64()).to_bits()
            })
        },
        ("add", Some("bf16")) => {
            |x| x.apply_to_halves(|a, b| bf16::from_f32(from_bfloat(a) + from_bfloat(b)).to_bits())
        }
        ("add", Some("f32")) => |x| x.apply_to_floats(|a: f32, b| a + b),
        ("add", Some("f64")) => |x| x.apply_to_floats(|a: f64, b| a + b),
        ("fmin", _) | ("min", Some("f32" | "f64")) if is_double => |x| x.apply_to_floats(float::min::<f64>),
        ("fmax", _) | ("max", Some("f32" | "f64")) if is_double => |x| x.apply_to_floats(float::max::<f64>),
        ("fmin", _) | ("min", Some("f32")) => |x| x.apply_to_floats(float::min::<f32>),
        ("fmax", _) | ("max", Some("f32")) => |x| x.apply_to_floats(float::max::<f32>),
        ("smin", _) | ("min", Some("i32" | "i64")) => |x| if x.is_data_less() { x.data } else { x.old },
        ("smax", _) | ("max", Some("i32" | "i64")) => |x| if x.is_data_less() { x.old } else { x.data },
        ("umin" | "min", _) => |x| x.old.min(x.data),
        ("umax" | "max", _) => |x| x.old.max(x.data),
        ("add", _) => |x| x.old.wrapping_add(x.data),
        ("sub", _) => |x| x.old.wrapping_sub(x.data),
        ("rsub", _) => |x| x.data.wrapping_sub(x.old),
        ("inc", _) => |x| if x.old >= x.data { 0 } else { x.old + 1 },
        ("dec", _) => |x| if x.old == 0 || x.old > x.data { x.data } else { x.old - 1 },
        ("and", _) => |x| x.old & x.data,
        ("or", _) => |x| x.old | x.data,
        ("xor", _) => |x| x.old ^ x.data,
        ("mskor", _) => |x| x.old & !x.data | x.second,
        ("swap" | "wrxchg", _) => |x| x.data,
        ("cmpswap", _) => |x| if x.old == x.second { x.data } else { x.old },
        ("cmpst", Some("f32")) => |x| x.select_stored_value(f32::with_bits(x.old) == f32::with_bits(x.data)),
        ("cmpst", Some("f64")) => |x| x.select_stored_value(f64::with_bits(x.old) == f64::with_bits(x.data)),
        ("cmpst", _) => |x| x.select_stored_value(x.old == x.data),
        _ => return None,
    })
}

impl Operands {
    fn is_data_less(self) -> bool {
        sign_extend(self.data, self.bits) < sign_extend(self.old, self.bits)
    }

    fn select_stored_value(self, is_equal: bool) -> u64 {
        if is_equal { self.second } else { self.old }
    }

    fn apply_to_floats<F: Float>(self, operation: fn(F, F) -> F) -> u64 {
        operation(F::with_bits(self.old), F::with_bits(self.data)).bits()
    }

    fn apply_to_halves(self, operation: fn(u16, u16) -> u16) -> u64 {
        let compute_half =
            |shift: u32| u64::from(operation((self.old >> shift) as u16, (self.data >> shift) as u16)) << shift;
        compute_half(0) | compute_half(16)
    }
}
