//! `dce`: mark-and-sweep dead code elimination, as in LLVM's ADCE but with every branch live.
//!
//! Removes the nodes that neither a side effect nor a branch depends on, including cycles of phis.

use cranelift_entity::EntityRef;

use crate::ir::{Function, Preserved, Value};
use crate::statistics::Statistics;

pub fn eliminate_dead_code(function: &mut Function, statistics: &mut Statistics) -> Preserved {
    let mut is_live = vec![false; function.nodes.len()];
    let mut worklist: Vec<Value> = Vec::new();
    for data in function.blocks.values() {
        let roots = data.body.iter().copied().filter(|&value| function[value].op.has_side_effects());
        worklist.extend(roots.chain(data.terminator.get_condition()));
    }
    worklist.retain(|value| !std::mem::replace(&mut is_live[value.index()], true));
    while let Some(value) = worklist.pop() {
        worklist.extend(function[value].args.iter().filter(|arg| !std::mem::replace(&mut is_live[arg.index()], true)));
    }
    let mut removed_count = 0;
    for data in function.blocks.values_mut() {
        for values in [&mut data.phis, &mut data.body] {
            let old_count = values.len();
            values.retain(|value| is_live[value.index()]);
            removed_count += old_count - values.len();
        }
    }
    statistics.add("nodes removed", removed_count);
    Preserved::CanonicalCfg.with_change_count(removed_count)
}
