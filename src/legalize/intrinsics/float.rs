//! LLVM's floating-point intrinsics, and reductions of float vectors.

use super::{Expansion, ExpansionOptions, make_expansion};
use crate::error::{Error, Result};
use crate::ir::{Op, Value};
use crate::legalize::elementary::{self, Base};
use crate::legalize::instructions::{FloatOp, expand_conversion, expand_float_arithmetic, expand_sign_change};
use crate::legalize::{
    ElementType, FastMathFlags, Float, FloatFormat, Int, Legalized, Legalizer, MinMax, Operation, Rounding, convert,
    float, float_divide, integer, packed, trigonometric, vector,
};
use crate::target::{Mods, Opcode};

const HALF: ElementType = ElementType::Float(FloatFormat::Half);

pub fn find_expansion(name: &str, options: ExpansionOptions) -> Option<Expansion> {
    Some(match name {
        "fmuladd" | "fma" => {
            let op = match name {
                "fma" => FloatOp::Fma,
                _ if options.split_fmuladd => FloatOp::UnfusedMultiplyAdd,
                _ => FloatOp::MultiplyAdd,
            };
            make_expansion(move |call| expand_float_arithmetic(call, op, &[false; 3]))
        }
        "fabs" => make_expansion(|call| expand_sign_change(call, true)),
        "copysign" => make_elementwise_expansion(|legalizer, args, _| float::copy_sign(legalizer, args[0], args[1])),
        "canonicalize" => make_elementwise_expansion(|legalizer, args, _| float::canonicalize(legalizer, args[0])),
        "sqrt" => make_elementwise_expansion(|legalizer, args, flags| float_divide::sqrt(legalizer, args[0], flags)),
        "ldexp" => make_expansion(|call| expand_with_exponent(call, float::ldexp)),
        "powi" => make_expansion(|call| expand_with_exponent(call, elementary::powi)),
        "is.fpclass" => make_expansion(expand_class_test),
        "convert.to.fp16" => make_expansion(|call| {
            let from = call.get_operand_type(0)?.element;
            expand_conversion(call, from, HALF, false)
        }),
        "convert.from.fp16" => make_expansion(|call| {
            let to = call.get_result_type()?.element;
            expand_conversion(call, HALF, to, false)
        }),
        "fptosi.sat" => make_expansion(|call| expand_saturating_conversion(call, true)),
        "fptoui.sat" => make_expansion(|call| expand_saturating_conversion(call, false)),
        "lrint" | "llrint" => make_expansion(|call| expand_round_to_int(call, Rounding::NearestEven)),
        "lround" | "llround" => make_expansion(|call| expand_round_to_int(call, Rounding::NearestAway)),
        "frexp" => make_expansion(|call| {
            map_float_to_pair(call, &mut |legalizer, x| {
                let (fraction, exponent) = float::frexp(legalizer, x);
                let fraction = float::to_bits(legalizer, fraction);
                [fraction, integer::extend_or_truncate(legalizer, &Int::from_dword(exponent), 128, true)]
            })
        }),
        "modf" => make_expansion(|call| {
            map_float_to_pair(call, &mut |legalizer, x| {
                convert::modf(legalizer, x).map(|part| float::to_bits(legalizer, part))
            })
        }),
        "sincos" => make_expansion(|call| {
            reject_double(call)?;
            let flags = call.get_fast_math_flags();
            map_float_to_pair(call, &mut |legalizer, x| {
                trigonometric::sin_cos(legalizer, x, flags).map(|result| float::to_bits(legalizer, result))
            })
        }),
        "sin" | "cos" => {
            let index = usize::from(name == "cos");
            make_elementary_expansion(move |legalizer, args, flags| {
                trigonometric::sin_cos(legalizer, args[0], flags)[index]
            })
        }
        "pow" => {
            make_elementary_expansion(|legalizer, args, flags| elementary::pow(legalizer, args[0], args[1], flags))
        }
        _ if let Some(base) = name.strip_prefix("exp").and_then(parse_base) => {
            make_elementary_expansion(move |legalizer, args, flags| elementary::exp(legalizer, base, args[0], flags))
        }
        _ if let Some(base) = name.strip_prefix("log").and_then(parse_base) => {
            make_elementary_expansion(move |legalizer, args, flags| elementary::log(legalizer, base, args[0], flags))
        }
        _ if let Some(kind) = parse_min_max(name) => make_expansion(move |call| expand_min_max(call, kind)),
        _ if let Some(rounding) = parse_rounding(name) => make_elementwise_expansion(move |legalizer, args, _| {
            convert::round_to_integral(legalizer, rounding, args[0])
        }),
        "vector.reduce.fadd" => make_reduction_expansion(|legalizer, a, b, _| float::fadd(legalizer, a, b)),
        "vector.reduce.fmul" => make_reduction_expansion(|legalizer, a, b, _| float::fmul(legalizer, a, b)),
        _ => {
            let kind = parse_min_max(name.strip_prefix("vector.reduce.")?)?;
            make_reduction_expansion(move |legalizer, a, b, flags| float::build_min_max(legalizer, kind, a, b, flags))
        }
    })
}

fn parse_base(suffix: &str) -> Option<Base> {
    match suffix {
        "" => Some(Base::E),
        "2" => Some(Base::Two),
        "10" => Some(Base::Ten),
        _ => None,
    }
}

fn parse_min_max(name: &str) -> Option<MinMax> {
    let (is_max, propagates_nan) = match name {
        "minnum" | "minimumnum" | "fmin" => (false, false),
        "maxnum" | "maximumnum" | "fmax" => (true, false),
        "minimum" | "fminimum" => (false, true),
        "maximum" | "fmaximum" => (true, true),
        _ => return None,
    };
    Some(MinMax { is_max, propagates_nan })
}

fn parse_rounding(name: &str) -> Option<Rounding> {
    Some(match name {
        "floor" => Rounding::Down,
        "ceil" => Rounding::Up,
        "trunc" => Rounding::TowardZero,
        "rint" | "nearbyint" | "roundeven" => Rounding::NearestEven,
        "round" => Rounding::NearestAway,
        _ => return None,
    })
}

/// Returns the expansion of an intrinsic whose arguments and result have one float type.
fn make_elementwise_expansion(
    compute: impl Fn(&mut Legalizer, &[Float], FastMathFlags) -> Float + 'static,
) -> Expansion {
    make_expansion(move |call| {
        let (argument_count, flags) = (call.count_arguments(), call.get_fast_math_flags());
        call.map_floats(argument_count, &mut |legalizer, args| compute(legalizer, args, flags))
    })
}

/// [`make_elementwise_expansion`] for a transcendental function.
fn make_elementary_expansion(
    compute: impl Fn(&mut Legalizer, &[Float], FastMathFlags) -> Float + 'static,
) -> Expansion {
    let expand = make_elementwise_expansion(compute);
    make_expansion(move |call| {
        reject_double(call)?;
        expand(call)
    })
}

/// The hardware has no transcendental functions of doubles; a math library must supply them.
fn reject_double(call: &dyn Operation) -> Result<()> {
    match call.get_operand_format(0)? {
        FloatFormat::Double => Err(Error::unsupported(format!("the intrinsic {}", call.get_callee_name()))),
        _ => Ok(()),
    }
}

/// Returns an expansion that folds the elements in order with `combine`, after the start value of a sum or a product.
fn make_reduction_expansion(
    combine: impl Fn(&mut Legalizer, Float, Float, FastMathFlags) -> Float + 'static,
) -> Expansion {
    make_expansion(move |call| {
        let (format, flags, mut terms) = (call.get_result_format()?, call.get_fast_math_flags(), Vec::new());
        for index in 0..call.count_arguments() {
            let (elements, legalizer) = (call.get_int_elements(index)?, call.legalizer());
            terms.extend(elements.iter().map(|element| float::from_bits(legalizer, element, format)));
        }
        let legalizer = call.legalizer();
        let result =
            terms[1..].iter().fold(terms[0], |accumulator, &term| combine(legalizer, accumulator, term, flags));
        Ok(Legalized::from_value(legalizer, result.value))
    })
}

fn map_float_to_pair(
    call: &mut dyn Operation,
    compute: &mut dyn FnMut(&mut Legalizer, Float) -> [Int; 2],
) -> Result<Legalized> {
    let format = call.get_operand_format(0)?;
    call.map_ints_to_pair(1, &mut |legalizer, args| {
        let x = float::from_bits(legalizer, args[0], format);
        compute(legalizer, x)
    })
}

/// Expands `llvm.is.fpclass` or `llvm.amdgcn.class`.
pub fn expand_class_test(call: &mut dyn Operation) -> Result<Legalized> {
    call.map_float_and_ints(2, &mut |legalizer, x, ints| {
        Int::from_limb(float::build_class_test(legalizer, x, ints[0].get_low_limb()), 1)
    })
}

/// Applies `compute` to a float operand and a signed exponent of any width.
fn expand_with_exponent(
    call: &mut dyn Operation,
    compute: fn(&mut Legalizer, Float, Value) -> Float,
) -> Result<Legalized> {
    call.map_float_and_ints(2, &mut |legalizer, x, ints| {
        let exponent = saturate_to_dword(legalizer, ints[0]);
        let result = compute(legalizer, x, exponent);
        float::to_bits(legalizer, result)
    })
}

/// Clamps the signed `number` to the range of `i32`.
fn saturate_to_dword(legalizer: &mut Legalizer, number: &Int) -> Value {
    if number.bits <= 32 {
        return integer::extend_to_limbs(legalizer, number, true).get_low_limb();
    }
    let [min, max] = [i32::MIN, i32::MAX].map(|bound| integer::build_constant(legalizer, number.bits, bound.into()));
    let clamped_below = integer::build_min_max(legalizer, Op::Max { signed: true }, number, &min);
    integer::build_min_max(legalizer, Op::Min { signed: true }, &clamped_below, &max).get_low_limb()
}

fn expand_saturating_conversion(call: &mut dyn Operation, signed: bool) -> Result<Legalized> {
    let bits = call.get_result_type()?.element.count_bits();
    call.map_float_and_ints(1, &mut |legalizer, x, _| {
        convert::convert_float_to_int_saturating(legalizer, x, bits, signed)
    })
}

fn expand_round_to_int(call: &mut dyn Operation, rounding: Rounding) -> Result<Legalized> {
    let bits = call.get_result_type()?.element.count_bits();
    call.map_float_and_ints(1, &mut |legalizer, x, _| {
        let rounded = convert::round_to_integral(legalizer, rounding, x);
        convert::convert_float_to_int(legalizer, rounded, bits, true)
    })
}

fn expand_min_max(call: &mut dyn Operation, kind: MinMax) -> Result<Legalized> {
    let (flags, ty) = (call.get_fast_math_flags(), call.get_result_type()?);
    let opcode = if kind.is_max { Opcode::v_pk_max_f16 } else { Opcode::v_pk_min_f16 };
    let is_packed = ty.element_count > 1 && ty.element == HALF && call.legalizer().target.has_opcode(opcode);
    if !is_packed || kind.propagates_nan && !flags.no_nans {
        return call
            .map_floats(2, &mut |legalizer, args| float::build_min_max(legalizer, kind, args[0], args[1], flags));
    }
    let (mut operands, legalizer) = ([call.get_elements(0)?, call.get_elements(1)?], call.legalizer());
    for elements in operands.iter_mut().filter(|_| !flags.no_nans) {
        if elements
            .iter()
            .any(|&value| float::may_be_signalling_nan(legalizer, Float { format: FloatFormat::Half, value }))
        {
            let quieted =
                packed::build_packed_op(legalizer, opcode, Mods::default(), &[elements.clone(), elements.clone()]);
            *elements = vector::unpack_elements(legalizer, ty, &quieted);
        }
    }
    Ok(Legalized::Registers(packed::build_packed_op(legalizer, opcode, Mods::default(), &operands)))
}
