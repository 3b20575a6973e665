//! Operand legalization for ALU instructions: register banks, inline constants, literals and the constant bus limit.
//!
//! It corresponds to LLVM's `SIInstrInfo::legalizeOperands` and `SIFoldOperands`.

use smallvec::SmallVec;

use super::dwords::{Dword, Dwords};
use super::emitter::Emitter;
use crate::mir::VReg;
use crate::target::{AllowedOperands, Bank, Form, Mods, Opcode, Operand, OperandKind, OperandType, Subtarget};

type Sources = SmallVec<Operand<VReg>, 4>;

/// Returns the bits of `dwords` as an operand of type `ty`, if one constant can represent them.
fn get_constant_bits(dwords: &[Dword], ty: OperandType) -> Option<u64> {
    let Dword::Const(low) = *dwords.first()? else { return None };
    match (ty.bits(), &dwords[1..]) {
        (16, []) => Some((low & 0xffff).into()),
        (32, []) => Some(low.into()),
        (64, &[Dword::Const(high)]) => Some(u64::from(high) << 32 | u64::from(low)),
        // The hardware broadcasts a constant to all elements of an accumulator, but not to both of a packed pair.
        (_, other_dwords) => {
            let is_broadcast = ty.kind == OperandKind::Int32 || low == 0;
            (is_broadcast && other_dwords.iter().all(|&dword| dword == dwords[0])).then_some(low.into())
        }
    }
}

/// Returns the bits of `dwords`, if they are an inline constant as source `index` of `op`.
fn get_inline_constant(target: &Subtarget, op: Opcode, index: usize, dwords: &[Dword]) -> Option<u64> {
    let ty = op.info().src[index];
    get_constant_bits(dwords, ty).filter(|&bits| target.is_inline_constant(bits, ty))
}

/// Returns the bits of `dwords`, if they are a constant but not an inline constant as source `index` of `op`.
fn get_non_inline_constant(target: &Subtarget, op: Opcode, index: usize, dwords: &[Dword]) -> Option<u64> {
    let ty = op.info().src[index];
    get_constant_bits(dwords, ty).filter(|&bits| !target.is_inline_constant(bits, ty))
}

/// Swaps a literal in source 1 of a VALU instruction into source 0, which can encode it. Returns the opcode to use.
pub fn commute_literal(target: &Subtarget, op: Opcode, sources: &mut [Dwords], mods: &Mods) -> Opcode {
    if op.format().is_valu()
        && *mods == Mods::default()
        && sources.len() > 1
        && get_non_inline_constant(target, op, 1, &sources[1]).is_some()
        && let Some(commuted) = op.commute_sources().filter(|&commuted| target.has_opcode(commuted))
    {
        sources.swap(0, 1);
        return commuted;
    }
    op
}

/// Returns whether the VALU instruction `op` can read `sources` without a copy to a VGPR.
pub fn fits_constant_bus(emitter: &Emitter, op: Opcode, sources: &[Dwords]) -> bool {
    let mut scalars: SmallVec<&Dwords, 4> = SmallVec::new();
    for (index, dwords) in sources.iter().enumerate() {
        let uses_bus = emitter.is_scalar(dwords) && get_inline_constant(emitter.target(), op, index, dwords).is_none();
        if uses_bus && !scalars.contains(&dwords) {
            scalars.push(dwords);
        }
    }
    scalars.len() <= emitter.target().constant_bus_slots()
}

/// Returns legal operands for `sources` of `op`, emitting copies as needed. A literal sets `mods.form` to `E32`.
pub fn legalize_sources(emitter: &mut Emitter, op: Opcode, sources: &[Dwords], mods: &mut Mods) -> Sources {
    if op.format().is_salu() {
        legalize_salu_sources(emitter, op, sources)
    } else {
        legalize_valu_sources(emitter, op, sources, mods)
    }
}

fn legalize_salu_sources(emitter: &mut Emitter, op: Opcode, sources: &[Dwords]) -> Sources {
    let mut literal = None;
    let legalize_source = |(index, dwords): (usize, &Dwords)| {
        let ty = op.info().src[index];
        let try_reserve_literal =
            || get_constant_bits(dwords, ty).filter(|&bits| ty.bits() == 32 && *literal.get_or_insert(bits) == bits);
        match get_inline_constant(emitter.target(), op, index, dwords).or_else(try_reserve_literal) {
            Some(bits) => Operand::Imm(bits),
            None => emitter.create_register_operand(dwords, Bank::Sgpr),
        }
    };
    sources.iter().enumerate().map(legalize_source).collect()
}

/// Returns whether source 0 should be a literal, which only the E32 form can encode.
fn should_encode_literal(emitter: &Emitter, op: Opcode, sources: &[Dwords], mods: &Mods) -> bool {
    let target = emitter.target();
    let writes_mask = || op.info().dst.iter().any(|ty| ty.is_mask());
    *mods == Mods::default()
        && get_non_inline_constant(target, op, 0, &sources[0])
            .is_some_and(|bits| target.is_literal(bits, op.info().src[0]))
        && target.has_e32_form(op)
        && sources[1..].iter().flatten().all(|&dword| emitter.get_bank(dword) == Some(Bank::Vgpr))
        // The E32 form writes its mask to VCC. That constraint is not profitable if an SGPR already has the constant.
        && !(writes_mask() && emitter.find_cached_copy(sources[0][0], Bank::Sgpr).is_some())
}

/// Returns the indices of the sources that are assigned to the constant bus: first those that cannot be VGPRs, then
/// those whose copy to VGPRs would cost most. `allowed` holds the allowed operands of each source.
fn assign_constant_bus(
    emitter: &Emitter,
    op: Opcode,
    sources: &[Dwords],
    allowed: &[AllowedOperands],
) -> SmallVec<usize, 4> {
    let needs_bus = |&index: &usize| {
        allowed[index].contains(AllowedOperands::SGPR)
            && !sources[index].is_empty()
            && emitter.is_scalar(&sources[index])
            && (op.info().src[index].is_mask()
                || get_inline_constant(emitter.target(), op, index, &sources[index]).is_none())
    };
    let compute_priority = |&index: &usize| {
        let source = &sources[index];
        let copy_count = source.iter().filter(|&&dword| emitter.find_cached_copy(dword, Bank::Vgpr).is_none()).count();
        let use_count = sources.iter().filter(|other| *other == source).count();
        (!allowed[index].contains(AllowedOperands::VGPR), copy_count, use_count, emitter.get_bank(source[0]).is_some())
    };
    let mut candidates: SmallVec<usize, 4> = (0..sources.len()).filter(needs_bus).collect();
    let slot_count = emitter.target().constant_bus_slots();
    if candidates.len() <= slot_count {
        return candidates;
    }
    let mut assigned = SmallVec::new();
    while assigned.len() < slot_count
        && let Some(best) = candidates.iter().copied().max_by_key(compute_priority)
    {
        assigned.push(best);
        candidates.retain(|index| sources[*index] != sources[best]);
    }
    assigned
}

fn legalize_valu_sources(emitter: &mut Emitter, op: Opcode, sources: &[Dwords], mods: &mut Mods) -> Sources {
    let target = emitter.target();
    if !sources.is_empty() && should_encode_literal(emitter, op, sources, mods) {
        mods.form = Form::E32;
    }
    let allowed: SmallVec<AllowedOperands, 4> =
        (0..sources.len()).map(|index| target.get_allowed_src(op, mods.form, index)).collect();
    let bus_sources = assign_constant_bus(emitter, op, sources, &allowed);
    let legalize_source = |(index, dwords): (usize, &Dwords)| {
        let (allowed, bits) = (allowed[index], get_constant_bits(dwords, op.info().src[index]));
        let inline_bits =
            get_inline_constant(target, op, index, dwords).filter(|_| allowed.contains(AllowedOperands::INLINE));
        let takes_literal = allowed.contains(AllowedOperands::LITERAL)
            && (index == 0 && mods.form == Form::E32 || allowed == AllowedOperands::LITERAL);
        if dwords.is_empty() {
            Operand::None
        } else if let Some(bits) = inline_bits.or(bits.filter(|_| takes_literal)) {
            Operand::Imm(bits)
        } else if allowed.contains(AllowedOperands::SGPR) && bus_sources.iter().any(|&other| sources[other] == *dwords)
        {
            // Reading a constant from its cached VGPR copy saves a new SGPR copy.
            let is_cached = |bank| dwords.iter().all(|&dword| emitter.find_cached_copy(dword, bank).is_some());
            let prefers_vgpr = bits.is_some()
                && allowed.contains(AllowedOperands::VGPR)
                && !is_cached(Bank::Sgpr)
                && is_cached(Bank::Vgpr);
            emitter.create_register_operand(dwords, if prefers_vgpr { Bank::Vgpr } else { Bank::Sgpr })
        } else {
            emitter.create_register_operand(dwords, Bank::Vgpr)
        }
    };
    sources.iter().enumerate().map(legalize_source).collect()
}
