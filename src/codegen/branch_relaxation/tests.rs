//! Tests that relaxation brings every branch into range and preserves its destination.

use super::*;
use crate::target::tests::get_subtarget;

/// Returns a block with an `s_sleep` whose operand is `id`, `padding_count` one-dword instructions, and a branch.
fn create_block(id: usize, padding_count: usize, destination: usize) -> PhysicalBlock {
    let mut insts = vec![Inst::new(Opcode::s_sleep, &[], &[Operand::Imm(id as u64)])];
    insts.resize(padding_count + 1, Inst::new(Opcode::s_icache_inv, &[], &[]));
    insts.push(Inst::new(Opcode::s_cbranch_scc1, &[], &[make_label(destination)]));
    PhysicalBlock { insts }
}

/// Executes from `block_index`. Returns the ID of the first original block, and the padding instruction count before
/// it.
fn follow_branches(function: &PhysicalFunction, mut block_index: usize) -> (Option<Operand>, usize) {
    let mut padding_count = 0;
    while let Some(PhysicalBlock { insts }) = function.blocks.get(block_index) {
        block_index += 1;
        for inst in insts {
            match inst.op {
                Opcode::s_sleep => return (Some(inst.src[0]), padding_count),
                Opcode::s_branch => block_index = get_branch_target(inst).unwrap(),
                _ => padding_count += 1,
            }
        }
    }
    (None, padding_count)
}

/// Relaxes and verifies a function with one block for each `(padding_count, destination)` of `layout`. Returns the
/// number of inserted jumps.
fn verify_relaxation(layout: &[(usize, usize)]) -> usize {
    let blocks = layout.iter().enumerate().map(|(id, &(count, destination))| create_block(id, count, destination));
    let mut function = PhysicalFunction { blocks: blocks.collect(), ..PhysicalFunction::default() };
    relax_branches(&mut function, &get_subtarget("gfx900"), &mut Statistics::default());
    let mut starts = vec![0];
    starts.extend(function.blocks.iter().scan(0, |end, block| {
        *end += block.insts.len() as i64;
        Some(*end)
    }));
    let (mut originals, mut jump_count) = (layout.iter().enumerate(), 0);
    for (index, block) in function.blocks.iter().enumerate() {
        let Some(destination) = block.insts.last().and_then(get_branch_target) else { continue };
        assert!(i16::try_from(starts[destination] - starts[index + 1]).is_ok());
        if block.insts.last().unwrap().op == Opcode::s_branch {
            jump_count += 1;
            continue;
        }
        let (id, &(_, expected_destination)) = originals.next().unwrap();
        let expected_fallthrough = layout.get(id + 1).map(|_| Operand::Imm(id as u64 + 1));
        assert_eq!(follow_branches(&function, destination), (Some(Operand::Imm(expected_destination as u64)), 0));
        assert_eq!(follow_branches(&function, index + 1), (expected_fallthrough, 0));
    }
    assert_eq!(originals.next(), None);
    assert_eq!(function.count_insts() - jump_count, layout.iter().map(|(count, _)| count + 2).sum::<usize>());
    jump_count
}

#[test]
fn keeps_branches_that_are_in_range() {
    assert_eq!(verify_relaxation(&[(30_000, 0), (0, 3), (30_000, 2), (0, 1)]), 0);
}

#[test]
fn handles_distances_around_the_maximum() {
    for padding_count in 32_760..32_770 {
        verify_relaxation(&[(0, 2), (padding_count, 1), (0, 0)]);
    }
}

#[test]
fn shares_trampolines_between_branches_to_one_destination() {
    let expected_count = verify_relaxation(&[(0, 1), (0, 3), (70_000, 3), (0, 3)]);
    assert_eq!(verify_relaxation(&[(0, 3), (0, 3), (70_000, 3), (0, 3)]), expected_count);
}

#[test]
fn relaxes_many_branches_in_both_directions() {
    let layout: Vec<_> = (0..2000).map(|id| (id * 7 % 120, id * 769 % 2000)).collect();
    assert!(verify_relaxation(&layout) > 1000);
}

#[test]
fn expands_an_address_relative_to_the_program_counter() {
    use crate::target::{Reg, SymbolId, SymbolPart};

    let target = get_subtarget("gfx900");
    let symbol = Operand::Symbol { symbol: SymbolId::from_u32(0), part: SymbolPart::Low, addend: 8 };
    let insts = vec![Inst::new(Opcode::p_address, &[Reg::sgpr(4).into()], &[symbol])];
    let mut function = PhysicalFunction { blocks: vec![PhysicalBlock { insts }], ..PhysicalFunction::default() };
    relax_branches(&mut function, &target, &mut Statistics::default());
    let lines: Vec<_> = function.iter_insts().map(|inst| inst.display(&target).to_string()).collect();
    assert_eq!(
        lines,
        ["s_getpc_b64 s[4:5]", "s_add_u32 s4, s4, symbol0@rel32@lo+12", "s_addc_u32 s5, s5, symbol0@rel32@hi+20"]
    );
}
