//! `lower-stack-arguments`: replaces the arguments that a callee reads from the stack by stores before the call, as
//! LLVM's `LowerCall` does.

use crate::ir::{Access, ArgumentLocation, Function, Op, Preserved, Ty};
use crate::statistics::Statistics;

pub fn lower_stack_arguments(function: &mut Function, statistics: &mut Statistics) -> Preserved {
    let is_on_stack = |location: &ArgumentLocation| matches!(location, ArgumentLocation::Stack(_));
    if !function.call_sites.values().flatten().any(is_on_stack) {
        return Preserved::All;
    }
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function.blocks[block].body) {
            if let Op::Call(site) = function[value].op
                && function.call_sites[site].iter().any(is_on_stack)
            {
                let stack_pointer = function.append_node(block, Op::StackPointer, Ty::B32, &[]);
                let args = function.nodes[value].args.split_off(1);
                for (arg, location) in args.into_iter().zip(function.call_sites[site].clone()) {
                    match location {
                        ArgumentLocation::Register(_) => function.nodes[value].args.push(arg),
                        ArgumentLocation::Stack(_) if function[arg].op == Op::Undef => {}
                        ArgumentLocation::Stack(offset) => {
                            let access = Access::for_stack_argument(offset);
                            function.append_node(block, Op::Store(access), Ty::Void, &[stack_pointer, arg]);
                            statistics.increment("dwords stored");
                        }
                    }
                }
            }
            function.blocks[block].body.push(value);
        }
    }
    function.call_sites.values_mut().for_each(|locations| locations.retain(|location| !is_on_stack(location)));
    Preserved::CanonicalCfg
}
