//! `annotate-noclobber`: marks the global loads that no write can precede, which may therefore use the scalar cache.
//!
//! It is a forward data-flow analysis over alias classes. Compare LLVM's AMDGPUAnnotateUniformValues.

use cranelift_entity::SecondaryMap;

use crate::ir::{Access, AddressSpace, Block, FlowGraph, Function, Op, Ordering, Preserved, Scope};
use crate::statistics::Statistics;
use crate::target::Opcode;

/// One bit for each alias class. Classes that share a bit are conservatively treated as aliasing.
type ClassSet = u64;

/// Any memory may have been written before a device function starts.
pub fn annotate_noclobber(function: &mut Function, is_device_function: bool, statistics: &mut Statistics) -> Preserved {
    let dominators = function.require_dominators();
    let order = dominators.preorder();
    let collect_clobbers = |block: Block, function_clobbers: ClassSet| {
        let ops = function.blocks[block].body.iter().map(|&value| &function[value].op);
        ops.fold(0, |classes, op| classes | get_clobbered_classes(op, function_clobbers))
    };
    let function_clobbers = order.iter().fold(0, |classes, &block| classes | collect_clobbers(block, 0));
    let mut block_clobbers = SecondaryMap::<Block, ClassSet>::with_capacity(order.len());
    for &block in order {
        block_clobbers[block] = collect_clobbers(block, function_clobbers);
    }

    let mut clobbered_on_entry = SecondaryMap::<Block, ClassSet>::with_capacity(order.len());
    clobbered_on_entry[function.get_entry_block()] = if is_device_function { ClassSet::MAX } else { 0 };
    let mut worklist: Vec<Block> = order.iter().rev().copied().collect();
    while let Some(block) = worklist.pop() {
        let clobbered_on_exit = clobbered_on_entry[block] | block_clobbers[block];
        for succ in function.iter_successors(block) {
            if clobbered_on_exit & !clobbered_on_entry[succ] != 0 {
                clobbered_on_entry[succ] |= clobbered_on_exit;
                worklist.push(succ);
            }
        }
    }

    let mut marked_count = 0;
    for (block, data) in &function.blocks {
        let mut clobbered = clobbered_on_entry[block];
        for &value in &data.body {
            let op = &mut function.nodes[value].op;
            clobbered |= get_clobbered_classes(op, function_clobbers);
            if let Op::Load(access) = op
                && access.space == AddressSpace::Global
                && !access.is_ordered()
                && !access.unclobbered
                && (access.invariant || clobbered & get_accessed_classes(access) == 0)
            {
                access.unclobbered = true;
                marked_count += 1;
            }
        }
    }
    statistics.add("loads marked", marked_count);
    Preserved::CanonicalCfg.with_change_count(marked_count)
}

fn get_accessed_classes(access: &Access) -> ClassSet {
    match access.alias_class {
        0 => ClassSet::MAX,
        class => 1 << (u32::from(class) % ClassSet::BITS),
    }
}

fn get_written_classes(op: &Op) -> ClassSet {
    match op {
        Op::Store(access) | Op::Atomic(_, access)
            if !matches!(access.space, AddressSpace::Local | AddressSpace::Private) =>
        {
            get_accessed_classes(access)
        }
        _ => 0,
    }
}

/// The classes whose memory may have changed after `op`. Synchronization within the work-group makes the writes of its
/// other waves visible, which are at most `function_clobbers`: the classes that the kernel writes or acquires anywhere.
/// Synchronization at a wider scope may make any write visible.
fn get_clobbered_classes(op: &Op, function_clobbers: ClassSet) -> ClassSet {
    let get_acquired_classes = |ordering, scope| match ordering {
        Ordering::NotAtomic | Ordering::Relaxed | Ordering::Release => 0,
        _ if scope <= Scope::WorkGroup => function_clobbers,
        _ => ClassSet::MAX,
    };
    match op {
        Op::Fence { ordering, scope, .. } => get_acquired_classes(*ordering, *scope),
        Op::Call(_) | Op::InlineAsm { writes_memory: true, .. } => ClassSet::MAX,
        Op::ScalarIntrinsic(Opcode::s_barrier, _) => function_clobbers,
        _ => {
            get_written_classes(op)
                | op.get_access().map_or(0, |access| get_acquired_classes(access.ordering, access.scope))
        }
    }
}
