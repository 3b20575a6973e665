//! Expands the pseudo-instructions that represent a fixed sequence, as LLVM's `ExpandPostRAPseudos` does.

use crate::mir::PhysicalFunction;
use crate::statistics::Statistics;
use crate::target::{Inst, Opcode};

/// Expands `p_trap`. It must follow dead code elimination, which would remove the expansion's write of `s[0:1]` because
/// no instruction reads it.
pub fn expand_traps(function: &mut PhysicalFunction, statistics: &mut Statistics) {
    statistics.add("traps expanded", expand_pseudo(function, Opcode::p_trap, |inst| inst.expand_trap()));
}

/// Expands `p_address`. It must follow every pass that inserts instructions, because the expansion is PC-relative.
pub fn expand_addresses(function: &mut PhysicalFunction, statistics: &mut Statistics) {
    statistics.add("addresses expanded", expand_pseudo(function, Opcode::p_address, |inst| inst.expand_address()));
}

/// Replaces each instruction with the opcode `op` by the result of `expand`. Returns the number of replaced
/// instructions.
fn expand_pseudo<I: IntoIterator<Item = Inst>>(
    function: &mut PhysicalFunction,
    op: Opcode,
    expand: impl Fn(Inst) -> I,
) -> usize {
    let mut expanded_count = 0;
    for block in function.blocks.iter_mut().filter(|block| block.insts.iter().any(|inst| inst.op == op)) {
        for inst in std::mem::take(&mut block.insts) {
            if inst.op == op {
                block.insts.extend(expand(inst));
                expanded_count += 1;
            } else {
                block.insts.push(inst);
            }
        }
    }
    expanded_count
}
