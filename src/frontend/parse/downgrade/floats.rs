//! Converts the float literals of LLVM 23 to constants that LLVM 22 parses, with the same bits.

use inkwell::context::Context;
use inkwell::values::AnyValue;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatType {
    name: &'static str,
    bit_count: usize,
}

impl FloatType {
    pub fn from_keyword(keyword: &[u8]) -> Option<FloatType> {
        let (name, bit_count) = match keyword {
            b"half" => ("half", 16),
            b"bfloat" => ("bfloat", 16),
            b"float" => ("float", 32),
            b"double" => ("double", 64),
            b"x86_fp80" => ("x86_fp80", 80),
            b"fp128" => ("fp128", 128),
            b"ppc_fp128" => ("ppc_fp128", 128),
            _ => return None,
        };
        Some(FloatType { name, bit_count })
    }

    fn to_llvm_type(self, context: &Context) -> inkwell::types::FloatType<'_> {
        match self.name {
            "half" => context.f16_type(),
            "bfloat" => context.bf16_type(),
            "float" => context.f32_type(),
            "double" => context.f64_type(),
            "x86_fp80" => context.x86_f80_type(),
            "fp128" => context.f128_type(),
            _ => context.ppc_f128_type(),
        }
    }
}

/// Whether `token` may start a literal that [`convert_literal`] converts.
pub fn is_literal_candidate(token: &[u8]) -> bool {
    match token {
        [.., b':'] => false,
        [b'f', b'0', b'x', ..] | [b'+' | b'-', b'a'..=b'z', ..] => true,
        [b'+' | b'-' | b'0'..=b'9', rest @ ..] => rest.contains(&b'.'),
        _ => false,
    }
}

/// Returns the replacement of `literal`, or `None` if it needs none or is no float literal. The error is a message.
pub fn convert_literal(context: &Context, ty: FloatType, literal: &str) -> Result<Option<String>, String> {
    if let Some(digits) = literal.strip_prefix("f0x") {
        return convert_bit_pattern(ty, digits).map(Some);
    }
    let magnitude = literal.strip_prefix(['+', '-']).unwrap_or(literal);
    let create_constant = |magnitude: &str| {
        let sign = if literal.starts_with('-') { "-" } else { "" };
        // SAFETY: each caller passes a fixed or validated string in the syntax of `APFloat::convertFromString`, which
        // rounds to nearest even and is also what the parser of LLVM 23 calls.
        unsafe { ty.to_llvm_type(context).const_float_from_string(&format!("{sign}{magnitude}")) }
    };
    let constant = if magnitude == "inf" {
        create_constant("inf")
    } else if magnitude == "qnan" {
        create_constant("nan")
    } else if let Some(payload) = magnitude.strip_prefix("nan").or_else(|| magnitude.strip_prefix("snan")) {
        if !payload.strip_prefix("(0x").and_then(|rest| rest.strip_suffix(')')).is_some_and(|text| is_number(text, 16))
        {
            return Err(format!("the NaN '{literal}' needs a hexadecimal payload, as in '+nan(0x1)'"));
        }
        create_constant(magnitude)
    } else {
        let Some(significand) = parse_significand(magnitude) else { return Ok(None) };
        let constant = create_constant(magnitude);
        // Constants are uniqued, so this compares bit patterns.
        if constant == create_constant("inf") {
            return Err(format!("the constant {literal} overflows the type {}", ty.name));
        }
        if constant == create_constant("0.0") && significand.contains(|digit| !matches!(digit, '0' | '.')) {
            return Err(format!("the constant {literal} underflows the type {}", ty.name));
        }
        // LLVM 22 reads a decimal as a double, and accepts it if the conversion to `ty` is exact.
        let double_bits = constant.get_constant().map(|(value, _)| value.to_bits());
        if ty.bit_count <= 64 && literal.parse().ok().map(f64::to_bits) == double_bits {
            return Ok(None);
        }
        constant
    };
    Ok(constant.print_to_string().to_string_lossy().split_once(' ').map(|(_, value)| value.to_owned()))
}

/// Converts the literal `f0x` followed by `digits`.
fn convert_bit_pattern(ty: FloatType, digits: &str) -> Result<String, String> {
    let FloatType { name, bit_count } = ty;
    if digits.len() != bit_count / 4 || !is_number(digits, 16) {
        return Err(format!("the constant f0x{digits} must have {} hexadecimal digits for {name}", bit_count / 4));
    }
    // The parser folds a bitcast to every other type. `0xM` has the low 64 bits first.
    Ok(match name {
        "ppc_fp128" => format!("0xM{}{}", &digits[16..], &digits[..16]),
        _ => format!("bitcast (i{bit_count} u0x{digits} to {name})"),
    })
}

/// Returns the digits and the point of `magnitude`, if it has the form `1.5`, `1.5e-3` or `0x1.8p3`.
fn parse_significand(magnitude: &str) -> Option<&str> {
    let (radix, (significand, exponent)) = match magnitude.strip_prefix("0x") {
        Some(digits) => (16, digits.split_once(['p', 'P'])?),
        None => (10, magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"))),
    };
    let (integer, fraction) = significand.split_once('.')?;
    let is_valid = is_number(integer, radix)
        && (fraction.is_empty() || is_number(fraction, radix))
        && is_number(exponent.strip_prefix(['+', '-']).unwrap_or(exponent), 10);
    is_valid.then_some(significand)
}

fn is_number(text: &str, radix: u32) -> bool {
    !text.is_empty() && text.chars().all(|digit| digit.is_digit(radix))
}
