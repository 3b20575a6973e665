//! The `llvm.amdgcn` intrinsics that correspond to an arithmetic instruction.

use super::float::expand_class_test;
use super::wave::expand_cross_lane;
use super::{Expansion, make_expansion};
use crate::error::Result;
use crate::ir::{Op, Ty};
use crate::legalize::{
    FastMathFlags, FloatFormat, Int, Legalized, MinMax, Operation, ValueType, float, float_divide, integer,
};
use crate::target::Opcode::{self, *};
use crate::target::{Form, Format, Mods};

pub fn find_expansion(name: &str) -> Option<Expansion> {
    Some(match name {
        _ if let Some(opcode) = find_opcode(name) => make_expansion(move |call| expand_instruction(call, opcode)),
        _ if let Some(opcodes) = find_overloaded_opcodes(name) => make_expansion(move |call| {
            let opcode = select_overload(call, call.get_result_type()?, opcodes)?;
            let source_count = call.count_arguments();
            expand_valu(call, opcode, source_count, Mods::default())
        }),
        "class" => make_expansion(expand_class_test),
        "frexp.exp" => make_expansion(|call| {
            call.map_float_and_ints(1, &mut |legalizer, x, _| {
                let exponent = float::frexp(legalizer, x).1;
                integer::extend_or_truncate(legalizer, &Int::from_dword(exponent), 64, true)
            })
        }),
        "fdiv.fast" => make_expansion(|call| {
            let flags = FastMathFlags { max_ulp_error: 2.5, ..FastMathFlags::default() };
            call.map_floats(2, &mut |legalizer, args| float_divide::fdiv(legalizer, args[0], args[1], flags))
        }),
        "rsq.clamp" => make_expansion(expand_rsq_clamp),
        "div.scale" => make_expansion(expand_div_scale),
        "mul.u24" => make_expansion(|call| expand_mul24(call, false)),
        "mul.i24" => make_expansion(|call| expand_mul24(call, true)),
        "cvt.f32.fp8" => make_expansion(|call| expand_float8_extension(call, v_cvt_f32_fp8, 8)),
        "cvt.f32.bf8" => make_expansion(|call| expand_float8_extension(call, v_cvt_f32_bf8, 8)),
        "cvt.pk.f32.fp8" => make_expansion(|call| expand_float8_extension(call, v_cvt_pk_f32_fp8, 16)),
        "cvt.pk.f32.bf8" => make_expansion(|call| expand_float8_extension(call, v_cvt_pk_f32_bf8, 16)),
        "cvt.pk.fp8.f32" => make_expansion(|call| expand_float8_truncation(call, v_cvt_pk_fp8_f32)),
        "cvt.pk.bf8.f32" => make_expansion(|call| expand_float8_truncation(call, v_cvt_pk_bf8_f32)),
        _ => return None,
    })
}

/// Returns the instruction whose sources are the operands of the intrinsic `name`, in the same order.
fn find_opcode(name: &str) -> Option<Opcode> {
    Some(match name {
        "alignbyte" => v_alignbyte_b32,
        "perm" => v_perm_b32,
        "lerp" => v_lerp_u8,
        "ubfe" => v_bfe_u32,
        "sbfe" => v_bfe_i32,
        "sffbh" => v_ffbh_i32,
        "mulhi.u24" => v_mul_hi_u32_u24,
        "mulhi.i24" => v_mul_hi_i32_i24,
        "sad.u8" => v_sad_u8,
        "sad.hi.u8" => v_sad_hi_u8,
        "sad.u16" => v_sad_u16,
        "msad.u8" => v_msad_u8,
        "qsad.pk.u16.u8" => v_qsad_pk_u16_u8,
        "mqsad.pk.u16.u8" => v_mqsad_pk_u16_u8,
        "mqsad.u32.u8" => v_mqsad_u32_u8,
        "fmul.legacy" => v_mul_legacy_f32,
        "rcp.legacy" => v_rcp_legacy_f32,
        "rsq.legacy" => v_rsq_legacy_f32,
        "trig.preop" => v_trig_preop_f64,
        "cubeid" => v_cubeid_f32,
        "cubesc" => v_cubesc_f32,
        "cubetc" => v_cubetc_f32,
        "cubema" => v_cubema_f32,
        "cvt.off.f32.i4" => v_cvt_off_f32_i4,
        "cvt.pkrtz" => v_cvt_pkrtz_f16_f32,
        "cvt.pknorm.i16" => v_cvt_pknorm_i16_f32,
        "cvt.pknorm.u16" => v_cvt_pknorm_u16_f32,
        "cvt.pk.i16" => v_cvt_pk_i16_i32,
        "cvt.pk.u16" => v_cvt_pk_u16_u32,
        "cvt.pk.u8.f32" => v_cvt_pk_u8_f32,
        "fdot2" => v_dot2_f32_f16,
        "sdot2" => v_dot2_i32_i16,
        "udot2" => v_dot2_u32_u16,
        "sdot4" => v_dot4_i32_i8,
        "udot4" => v_dot4_u32_u8,
        "sdot8" => v_dot8_i32_i4,
        "udot8" => v_dot8_u32_u4,
        _ => return find_mfma_opcode(name.strip_prefix("mfma.")?),
    })
}

/// A mnemonic differs from the intrinsic's `name` only in its separators and in its block count.
fn find_mfma_opcode(name: &str) -> Option<Opcode> {
    // The first bfloat instructions have the same sizes as the later `1k` ones, and no separator before the type.
    let (name, is_1k) = name.strip_suffix(".1k").map_or((name, false), |name| (name, true));
    let is_block_count = |word: &&str| word.strip_suffix('b').is_some_and(|count| count.parse::<u8>().is_ok());
    Opcode::ALL.iter().copied().filter(|opcode| opcode.format() == Format::Mfma).find(|opcode| {
        let words = opcode.name().split('_').skip(2).filter(|word| !is_block_count(word));
        words.flat_map(str::bytes).eq(name.bytes().filter(|&byte| byte != b'.'))
            && opcode.name().ends_with("_bf16") == is_1k
    })
}

/// The half, single and double forms of an instruction.
type Overloads = [Option<Opcode>; 3];

/// [`find_opcode`] for an intrinsic whose instruction depends on its type.
fn find_overloaded_opcodes(name: &str) -> Option<Overloads> {
    Some(match name {
        "rcp" => [v_rcp_f16, v_rcp_f32, v_rcp_f64].map(Some),
        "rsq" => [v_rsq_f16, v_rsq_f32, v_rsq_f64].map(Some),
        "sqrt" => [v_sqrt_f16, v_sqrt_f32, v_sqrt_f64].map(Some),
        "fract" => [v_fract_f16, v_fract_f32, v_fract_f64].map(Some),
        "frexp.mant" => [v_frexp_mant_f16, v_frexp_mant_f32, v_frexp_mant_f64].map(Some),
        "div.fixup" => [v_div_fixup_f16, v_div_fixup_f32, v_div_fixup_f64].map(Some),
        "div.fmas" => [None, Some(v_div_fmas_f32), Some(v_div_fmas_f64)],
        "exp2" => [Some(v_exp_f16), Some(v_exp_f32), None],
        "log" => [Some(v_log_f16), Some(v_log_f32), None],
        "sin" => [Some(v_sin_f16), Some(v_sin_f32), None],
        "cos" => [Some(v_cos_f16), Some(v_cos_f32), None],
        "fmed3" => [Some(v_med3_f16), Some(v_med3_f32), None],
        "fmad.ftz" => [Some(v_mad_f16), Some(v_mad_f32), None],
        _ => return None,
    })
}

/// Returns the opcode for `ty`, or an error if `ty` is a vector or has none.
fn select_overload(call: &dyn Operation, ty: ValueType, [half, single, double]: Overloads) -> Result<Opcode> {
    let opcode = match call.require_float(ty)? {
        FloatFormat::Half => half,
        FloatFormat::Single => single,
        FloatFormat::Double => double,
        FloatFormat::Bfloat => None,
    };
    opcode.filter(|_| ty.element_count == 1).ok_or_else(|| call.make_unsupported_error())
}

fn expand_instruction(call: &mut dyn Operation, opcode: Opcode) -> Result<Legalized> {
    call.require_opcode(opcode)?;
    let info = opcode.info();
    let source_count = info.src.iter().filter(|source| source.exists()).count();
    // These intrinsics are overloaded, but have no instruction for vectors or narrower types.
    let requires_scalar = matches!(opcode, v_bfe_u32 | v_bfe_i32 | v_ffbh_i32 | v_trig_preop_f64);
    let is_legal = |ty: Result<ValueType>, dwords: u8| {
        ty.is_ok_and(|ty| ty.count_bits() == 32 * u32::from(dwords) && (ty.element_count == 1 || !requires_scalar))
    };
    if !is_legal(call.get_result_type(), info.dst[0].dwords)
        || !(0..source_count).all(|index| is_legal(call.get_operand_type(index), info.src[index].dwords))
    {
        return Err(call.make_unsupported_error());
    }
    let mut mods = Mods::default();
    if info.format == Format::Mfma {
        let cbsz = call.get_bounded_immediate(3, "cbsz", 7)?;
        let abid = call.get_bounded_immediate(4, "abid", 15)?;
        let blgp = call.get_bounded_immediate(5, "blgp", 7)?;
        if cbsz | abid | blgp != 0 {
            mods.form = Form::Matrix { cbsz: cbsz as u8, abid: abid as u8, blgp: blgp as u8 };
        }
        return expand_cross_lane(call, opcode, source_count, mods);
    }
    if info.format == Format::Vop3p {
        (mods.op_sel_hi, mods.clamp) = (0b111, call.get_immediate(source_count)? == 1);
    }
    expand_valu(call, opcode, source_count, mods)
}

fn expand_valu(call: &mut dyn Operation, opcode: Opcode, source_count: usize, mods: Mods) -> Result<Legalized> {
    call.require_opcode(opcode)?;
    let (args, legalizer) = (call.get_values(source_count)?, call.legalizer());
    let result = legalizer.valu_with_mods(opcode, mods, &args);
    Ok(Legalized::from_value(legalizer, result))
}

fn expand_rsq_clamp(call: &mut dyn Operation) -> Result<Legalized> {
    let opcode = select_overload(call, call.get_result_type()?, [None, Some(v_rsq_clamp_f32), Some(v_rsq_clamp_f64)])?;
    if call.legalizer().target.has_opcode(opcode) {
        return expand_valu(call, opcode, 1, Mods::default());
    }
    call.map_floats(1, &mut |legalizer, args| {
        let (format, root) =
            (args[0].format, float::apply_opcode(legalizer, [v_rsq_f16, v_rsq_f32, v_rsq_f64], [args[0]]));
        let max_finite = if format == FloatFormat::Double { f64::MAX } else { f32::MAX.into() };
        [(false, max_finite), (true, -max_finite)].into_iter().fold(root, |root, (is_max, bound)| {
            let (kind, bound) =
                (MinMax { is_max, propagates_nan: false }, float::build_constant(legalizer, format, bound));
            float::build_min_max(legalizer, kind, root, bound, FastMathFlags::default())
        })
    })
}

fn expand_div_scale(call: &mut dyn Operation) -> Result<Legalized> {
    let opcode =
        select_overload(call, call.get_operand_type(0)?, [None, Some(v_div_scale_f32), Some(v_div_scale_f64)])?;
    let (numerator, denominator) = (call.get_value(0)?, call.get_value(1)?);
    let scaled = if call.get_immediate(2)? == 1 { numerator } else { denominator };
    let legalizer = call.legalizer();
    let result = legalizer.valu(opcode, &[scaled, denominator, numerator]);
    let mut registers = legalizer.split_dwords(result);
    registers.push(legalizer.build_node(Op::ValuFlag, Ty::Bool, &[result]));
    Ok(Legalized::Registers(registers))
}

fn expand_mul24(call: &mut dyn Operation, signed: bool) -> Result<Legalized> {
    call.map_ints(2, &mut |legalizer, args| {
        let [a, b] =
            [0, 1].map(|index| integer::extend_or_truncate(legalizer, &args[index].truncate_to(24), 64, signed));
        integer::mul(legalizer, &a, &b)
    })
}

/// Converts the field of `field_bits` bits that the second operand selects from the first.
fn expand_float8_extension(call: &mut dyn Operation, opcode: Opcode, field_bits: u64) -> Result<Legalized> {
    call.require_opcode(opcode)?;
    let (dword, field_index) = (call.get_value(0)?, call.get_bounded_immediate(1, "byte_sel", 3)?);
    let legalizer = call.legalizer();
    let source = legalizer.lshr(dword, field_index * field_bits);
    let result = legalizer.valu(opcode, &[source]);
    Ok(Legalized::from_value(legalizer, result))
}

/// Converts two singles, and inserts the pair into the half of the third operand that the fourth selects.
fn expand_float8_truncation(call: &mut dyn Operation, opcode: Opcode) -> Result<Legalized> {
    call.require_opcode(opcode)?;
    let (sources, old, legalizer) = (call.get_values(2)?, call.get_value(2)?, call.legalizer());
    let (pair, old_high) = (legalizer.valu(opcode, &sources), legalizer.lshr(old, 16));
    let [low, high] = if call.get_immediate(3)? == 1 { [old, pair] } else { [pair, old_high] };
    let result = call.legalizer().pack16(low, high);
    Ok(Legalized::from_value(call.legalizer(), result))
}
