//! Register bank selection, as in LLVM's `RegBankSelect`: assigns each value to the scalar or the vector unit.
//!
//! A uniform value is scalar if the scalar unit can compute it from scalar operands. A copy from a VGPR to an SGPR
//! costs as much as most operations, so it is emitted only where the IR requests one.

use cranelift_entity::EntitySet;

use crate::ir::{Access, AddressSpace, Function, Node, Op, Ordering, Predicate, Ty, Uniformity, UseLists, Value};
use crate::target::{Opcode, Subtarget};

/// Returns the values that the vector unit computes.
pub fn find_vector_values(
    function: &Function,
    uniformity: &Uniformity,
    users: &UseLists,
    target: &Subtarget,
) -> EntitySet<Value> {
    let mut vector_values = EntitySet::with_capacity(function.nodes.len());
    let values = function.blocks.values().flat_map(|data| data.phis.iter().chain(&data.body)).copied();
    let mut worklist: Vec<Value> = values
        .filter(|&value| uniformity.divergent.contains(value) || !has_scalar_form(function, &function[value], target))
        .collect();
    worklist.iter().for_each(|&value| _ = vector_values.insert(value));
    while let Some(value) = worklist.pop() {
        // A lane mask is in SGPRs regardless of the unit that computed it, so it does not affect its users.
        for &user in users.get_users(value).iter().filter(|_| function[value].ty != Ty::Bool) {
            let has_sgpr_result = matches!(function[user].op, Op::ReadFirstLane | Op::ReadLane | Op::PreferScalar)
                || function[user].op.get_access().is_some_and(Access::is_scalar_buffer_load);
            if !has_sgpr_result && vector_values.insert(user) {
                worklist.push(user);
            }
        }
    }
    vector_values
}

fn has_scalar_form(function: &Function, node: &Node, target: &Subtarget) -> bool {
    match node.op {
        Op::Valu(..) | Op::ValuFlag => false,
        Op::MulHigh { .. } | Op::MulWide { .. } => target.has_opcode(Opcode::s_mul_hi_u32),
        Op::Compare(predicate) if function[node.args[0]].ty == Ty::B64 => {
            matches!(predicate, Predicate::Eq | Predicate::Ne) && target.has_opcode(Opcode::s_cmp_eq_u64)
        }
        Op::Load(access) => can_use_scalar_cache(access) || access.is_scalar_buffer_load(),
        _ => true,
    }
}

fn can_use_scalar_cache(access: Access) -> bool {
    access.space == AddressSpace::Global
        && (access.unclobbered || access.invariant)
        && access.align >= 4
        && !access.volatile
        && access.ordering == Ordering::NotAtomic
}
