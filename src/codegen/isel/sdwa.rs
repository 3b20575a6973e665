//! Folds the extraction of a byte or a word into the SDWA form of its user, as LLVM's `SIPeepholeSDWA` does.

use smallvec::SmallVec;

use super::context::SelectionContext;
use super::dwords::{Dword, Dwords};
use crate::ir::{Op, Ty, Value};
use crate::target::{Bank, Features, Flags, Form, Format, Mods, Opcode, Sdwa, SdwaSelect};

const BYTE_SELECTS: [SdwaSelect; 4] = [SdwaSelect::Byte0, SdwaSelect::Byte1, SdwaSelect::Byte2, SdwaSelect::Byte3];
const WORD_SELECTS: [SdwaSelect; 2] = [SdwaSelect::Word0, SdwaSelect::Word1];

/// If `value` extracts an aligned byte or word, returns its source dword, the select, and whether it sign-extends.
fn match_sub_dword(context: &SelectionContext, value: Value) -> Option<(Value, SdwaSelect, bool)> {
    let node = &context.function[value];
    let get_constant = || context.function.get_constant(node.args[1]).filter(|_| node.ty == Ty::B32);
    let (offset, width, signed) = match node.op {
        Op::BitField { offset, width, signed } => (offset.into(), width.into(), signed),
        Op::Shr { signed } => {
            get_constant().filter(|&amount| amount < 32).map(|amount| (amount, 32 - amount, signed))?
        }
        Op::And => get_constant()
            .filter(|&mask| mask == 0xff || mask == 0xffff)
            .map(|mask| (0, mask.count_ones().into(), false))?,
        _ => return None,
    };
    let select = match (width, offset % 8, offset % 16) {
        (8, 0, _) => BYTE_SELECTS.get(offset as usize / 8),
        (16, _, 0) => WORD_SELECTS.get(offset as usize / 16),
        _ => None,
    };
    context.is_vector(value).then_some((node.args[0], *select?, signed))
}

/// Selects `v_cvt_f32_fp8` or `v_cvt_f32_bf8`, which convert the low byte of `argument`.
///
/// They take only BYTE selects without `sext`; any other select converts byte 0. They always use SDWA, because their
/// VOP1 encoding is unreliable on gfx942 (LLVM's feature `cvt-fp8-vop1-bug`).
pub fn select_fp8_conversion(context: &mut SelectionContext, op: Opcode, argument: Value) -> Dwords {
    let (function, node) = (context.function, &context.function[argument]);
    let bit_offset = match node.op {
        Op::BitField { offset, width: 8.., .. } => Some(offset.into()),
        Op::Shr { .. } if node.ty == Ty::B32 => function.get_constant(node.args[1]),
        Op::And if function.get_constant(node.args[1]).is_some_and(|mask| mask & 0xff == 0xff) => Some(0),
        _ => None,
    };
    let (source, select) = match bit_offset {
        Some(offset @ (0 | 8 | 16 | 24)) => (node.args[0], BYTE_SELECTS[offset as usize / 8]),
        _ => (argument, SdwaSelect::Byte0),
    };
    let form = Form::Sdwa(Sdwa { src: [select, SdwaSelect::Dword], ..Sdwa::default() });
    let mut sources = [context.get_dwords(source)];
    context.emitter.emit_op_with_mods(op, &mut sources, Mods { form, ..Mods::default() })
}

/// Emits `op` in its SDWA form, if it has one and that form absorbs the extraction of one of `arguments`.
pub fn try_select_sdwa(context: &mut SelectionContext, op: Opcode, arguments: &[Value], mods: Mods) -> Option<Dwords> {
    let (info, target) = (op.info(), context.target);
    let allows_scalar_sources = target.has_features(Features::SDWA_SCALAR);
    let is_candidate = target.has_features(Features::SDWA)
        && arguments.iter().any(|&argument| match_sub_dword(context, argument).is_some())
        && target.has_e32_form(op)
        && (mods.form, mods.op_sel, mods.omod) == (Form::E64, 0, 0)
        && !info.has_flag(Flags::TIED | Flags::PRESERVES_DST)
        && !(info.dst[1].exists() || info.src[2].exists())
        && info.src.iter().all(|ty| ty.dwords <= 1)
        && if info.format == Format::Vopc { allows_scalar_sources } else { info.dst[0].dwords == 1 };
    if !is_candidate {
        return None;
    }
    let mut sdwa = Sdwa::default();
    let mut sources: SmallVec<Dwords, 2> = SmallVec::new();
    for (index, &argument) in arguments.iter().enumerate() {
        let ty = info.src[index];
        // Every user of a 16-bit value can fold its extraction, but other users of a 32-bit value may keep it live.
        let is_profitable = ty.bits() == 16 || context.users.count_uses(argument) == 1;
        let sub_dword = match_sub_dword(context, argument).filter(|&(_, select, _)| {
            is_profitable && (!ty.is_float() || ty.bits() == 16 && select == SdwaSelect::Word1)
        });
        if let Some((_, select, signed)) = sub_dword {
            sdwa.src[index] = select;
            sdwa.sext |= u8::from(signed && !ty.is_float()) << index;
        }
        sources.push(context.get_dwords(sub_dword.map_or(argument, |(source, ..)| source)));
    }
    let needs_no_copy = |(index, dwords): (usize, &Dwords)| match dwords[0] {
        Dword::Const(bits) => allows_scalar_sources && target.is_inline_constant(bits.into(), info.src[index]),
        dword => allows_scalar_sources || context.emitter.get_bank(dword) == Some(Bank::Vgpr),
    };
    let is_profitable = sdwa != Sdwa::default() && sources.iter().enumerate().all(needs_no_copy);
    is_profitable.then(|| context.emitter.emit_op_with_mods(op, &mut sources, Mods { form: Form::Sdwa(sdwa), ..mods }))
}
