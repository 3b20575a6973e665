//! The constraints that a function's precolored instructions put on one register bank.

use crate::mir::{FixedOperands, Position, SlotIndexes, VReg, VirtualFunction, VirtualInst};
use crate::target::{Bank, BankSet, Operand, Reg, RegRange, RegSet};

/// Iterates over the precolored instructions in layout order.
pub fn iter_precolored_insts<'a>(
    function: &'a VirtualFunction,
    indexes: &'a SlotIndexes,
) -> impl Iterator<Item = (Position, &'a VirtualInst, &'a FixedOperands)> {
    let blocks = function.blocks.iter().filter(|_| !function.fixed_operands.is_empty());
    blocks.flat_map(move |(block, data)| {
        let find_precolored =
            move |(index, inst)| Some((indexes.get_position(block, index), inst, function.get_fixed_operands(inst)?));
        data.insts.iter().enumerate().filter_map(find_precolored)
    })
}

/// Returns the registers of `bank` that must be allocatable: those of operands, and the clobbers of inline assembly.
pub fn get_required_registers(fixed: &FixedOperands, bank: Bank) -> BankSet {
    let mut numbers = if fixed.inline_asm.is_some() { fixed.clobbers.get_bank(bank) } else { BankSet::default() };
    let regs = fixed.sources.iter().chain(&fixed.results).filter(|reg| reg.bank() == bank);
    regs.for_each(|reg| numbers.insert(reg.number().into()));
    numbers
}

/// Returns the registers of `bank` that cannot hold a value across the instruction.
pub fn get_blocked_registers(fixed: &FixedOperands, bank: Bank) -> BankSet {
    get_required_registers(fixed, bank) | fixed.clobbers.get_bank(bank)
}

/// Returns the union of `get_registers` over all precolored instructions.
pub fn collect_registers(
    function: &VirtualFunction,
    bank: Bank,
    get_registers: fn(&FixedOperands, Bank) -> BankSet,
) -> BankSet {
    function.fixed_operands.iter().fold(BankSet::default(), |registers, fixed| registers | get_registers(fixed, bank))
}

/// Moves a kernel's scratch descriptor from `input_reg` to SGPRs above the `input_count` preloaded ones, if an operand
/// is precolored to one of its registers. Returns its first register.
pub fn relocate_descriptor(function: &mut VirtualFunction, input_reg: Reg, input_count: u16) -> Reg {
    let fixed_regs = function.fixed_operands.iter().flat_map(|fixed| fixed.sources.iter().chain(&fixed.results));
    let fixed_quads: Vec<usize> = fixed_regs.map(|reg| reg.index() / 4).collect();
    if !fixed_quads.contains(&(input_reg.index() / 4)) {
        return input_reg;
    }
    let free_quad = (input_count.div_ceil(4)..).find(|&quad| !fixed_quads.contains(&quad.into()));
    let new_reg = free_quad.map_or(input_reg, |quad| Reg::sgpr(4 * quad));
    let sources = function.blocks.values_mut().flat_map(|data| &mut data.insts).flat_map(|inst| &mut inst.src);
    sources
        .filter(|source| source.as_reg() == Some(VReg::Fixed(input_reg)))
        .for_each(|source| *source = Operand::Reg(VReg::Fixed(new_reg)));
    new_reg
}

/// Removes `reserved`, which spill code needs, from the clobbers of inline assembly, whose text does not write them.
/// Each affected instruction clobbers `replacement` instead, so that the register count still includes `reserved`.
pub fn exclude_from_clobbers(function: &mut VirtualFunction, reserved: RegRange, replacement: Option<Reg>) {
    let mut excluded = RegSet::default();
    excluded.extend([reserved]);
    for fixed in function
        .fixed_operands
        .iter_mut()
        .filter(|fixed| fixed.inline_asm.is_some() && fixed.clobbers.overlaps(reserved))
    {
        fixed.clobbers -= &excluded;
        fixed.clobbers.extend(replacement.map(RegRange::from_reg));
    }
}
