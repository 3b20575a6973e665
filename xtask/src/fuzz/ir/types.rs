//! The types and constants of random kernels.

use std::fmt::{self, Display};

use half::{bf16, f16};

use crate::random::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    Pointer(AddressSpace),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressSpace {
    Flat = 0,
    Global = 1,
    Lds = 3,
    Constant = 4,
    Private = 5,
}

/// A scalar type, or a vector if `element_count` exceeds 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    pub element_count: u32,
}

pub const I1: Type = Type::from_int_width(1);
pub const I32: Type = Type::from_int_width(32);
pub const I64: Type = Type::from_int_width(64);

impl Type {
    pub const fn from_scalar(scalar: Scalar) -> Type {
        Type { scalar, element_count: 1 }
    }

    pub const fn from_int_width(bits: u32) -> Type {
        Type::from_scalar(Scalar::Int(bits))
    }

    pub const fn from_address_space(space: AddressSpace) -> Type {
        Type::from_scalar(Scalar::Pointer(space))
    }

    pub fn generate_random(rng: &mut Rng) -> Type {
        use Scalar::{BFloat, Double, Float, Half, Int};
        let (common_width, random_width) = (rng.choose(&[7, 24, 33, 48, 65, 96, 128]), rng.sample_range(2..=128));
        let integers = [
            (3, Int(1)),
            (4, Int(8)),
            (4, Int(16)),
            (4, Int(32)),
            (7, Int(64)),
            (2, Int(common_width)),
            (1, Int(random_width)),
        ];
        let scalar = rng.choose_weighted(&[&integers[..], &[(3, Half), (1, BFloat), (6, Float), (4, Double)]].concat());
        let element_count = rng.choose_weighted(&[(30, 1), (5, 2), (2, 3), (4, 4), (1, 8), (1, 16)]);
        Type { scalar, element_count: element_count.min(512 / Type::from_scalar(scalar).get_element_bits()) }
    }

    /// Returns the width of one element.
    pub fn get_element_bits(self) -> u32 {
        match self.scalar {
            Scalar::Int(bits) => bits,
            Scalar::Half | Scalar::BFloat => 16,
            Scalar::Float => 32,
            Scalar::Double | Scalar::Pointer(_) => 64,
        }
    }

    pub fn get_byte_size(self) -> u32 {
        self.element_count * self.get_element_bits() / 8
    }

    pub fn is_int(self) -> bool {
        matches!(self.scalar, Scalar::Int(_))
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.scalar, Scalar::Pointer(_))
    }

    pub fn is_float(self) -> bool {
        !self.is_int() && !self.is_pointer()
    }

    /// Whether its bytes in memory are fully defined, and the same on the host.
    pub fn is_storable(self) -> bool {
        !self.is_pointer()
            && self.get_element_bits().is_multiple_of(8)
            && (self.element_count == 1 || self.get_element_bits().is_power_of_two())
    }

    pub fn get_element_type(self) -> Type {
        Type::from_scalar(self.scalar)
    }

    /// Returns the type with the same element count and the element type `scalar`.
    pub fn with_scalar(self, scalar: Scalar) -> Type {
        Type { scalar, ..self }
    }

    pub fn as_int(self) -> Type {
        self.with_scalar(Scalar::Int(self.get_element_bits()))
    }

    /// Returns the literal with the low bits of `bits` in every element.
    pub fn format_literal(self, bits: u128) -> String {
        self.format_splat(self.format_element_literal(bits))
    }

    /// Returns the literal of a float type with `number` in every element.
    pub fn format_float_literal(self, number: f64) -> String {
        self.format_literal(self.encode_float(number))
    }

    /// Returns a literal that favours the edge values of the type and of the inline constants.
    pub fn generate_literal(self, rng: &mut Rng) -> String {
        let mut generate_element = || self.format_element_literal(self.generate_element_bits(rng));
        if self.element_count == 1 {
            return generate_element();
        }
        let elements: Vec<_> = (0..self.element_count).map(|_| generate_element()).collect();
        if rng.sample_bool(50) {
            return self.format_splat(elements[0].clone());
        }
        format!(
            "<{}>",
            elements
                .iter()
                .map(|element| format!("{} {element}", self.get_element_type()))
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    fn generate_element_bits(self, rng: &mut Rng) -> u128 {
        if self.is_float() {
            let inline_constants = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.159_154_943_091_895_32];
            return match rng.sample_below(20) {
                0 => self.encode_float(rng.choose(&[f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -0.0])),
                1 => rng.sample_below(70).into(),
                2 | 3 => 0,
                4..12 => self.encode_float(rng.choose(&inline_constants)),
                _ => self.encode_float(rng.sample_fraction() * 50.0),
            };
        }
        let power = 1u128 << rng.sample_below(self.get_element_bits());
        match rng.sample_below(10) {
            0..3 => (i128::from(rng.sample_below(84)) - 18) as u128,
            3 => power,
            4 => power - 1,
            5 => power.wrapping_neg(),
            6 => rng.choose(&[0, 1, u128::MAX, 0xff, 0xff00, 0xffff, 0xffff_0000, 0x3f80_0000, 0x3c00, 0xffff_ffff]),
            _ => rng.sample_bits(),
        }
    }

    fn encode_float(self, number: f64) -> u128 {
        match self.scalar {
            Scalar::Half => f16::from_f64(number).to_bits().into(),
            Scalar::BFloat => bf16::from_f64(number).to_bits().into(),
            Scalar::Float => (number as f32).to_bits().into(),
            _ => number.to_bits().into(),
        }
    }

    fn format_element_literal(self, bits: u128) -> String {
        match self.scalar {
            Scalar::Int(1) => (bits & 1 == 1).to_string(),
            Scalar::Half => format!("0xH{:04X}", bits as u16),
            Scalar::BFloat => format!("0xR{:04X}", bits as u16),
            Scalar::Float => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
            Scalar::Double => format!("0x{:016X}", bits as u64),
            Scalar::Int(_) | Scalar::Pointer(_) => {
                let unused_bits = 128 - self.get_element_bits();
                ((bits as i128) << unused_bits >> unused_bits).to_string()
            }
        }
    }

    fn format_splat(self, element: String) -> String {
        if self.element_count == 1 { element } else { format!("splat ({} {element})", self.get_element_type()) }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if self.element_count > 1 => write!(f, "<{} x {}>", self.element_count, self.get_element_type()),
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::Half => f.write_str("half"),
            Scalar::BFloat => f.write_str("bfloat"),
            Scalar::Float => f.write_str("float"),
            Scalar::Double => f.write_str("double"),
            Scalar::Pointer(AddressSpace::Flat) => f.write_str("ptr"),
            Scalar::Pointer(space) => write!(f, "ptr addrspace({})", space as u32),
        }
    }
}
