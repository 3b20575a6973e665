//! The IR verifier: checks edges, types and the dominance of definitions.

use cranelift_entity::SecondaryMap;

use super::{Access, AddressSpace, AtomicOp, Block, Dominators, Function, Op, Ordering, Terminator, Ty, Value};
use super::{get_bit_width, make_low_mask};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct VerifyError {
    pub location: ErrorLocation,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorLocation {
    Block(Block),
    Node(Value),
    Terminator(Block),
}

/// Returns an error with the formatted message at `$location`, unless `$condition` is true.
macro_rules! ensure {
    ($condition:expr, $location:expr, $($message:tt)+) => {
        let is_valid: bool = $condition;
        if !is_valid {
            return Err(VerifyError { location: $location, message: format!($($message)+) });
        }
    };
}

/// Returns the error for the first invalid block or node.
pub fn verify_function(function: &Function) -> Result<(), VerifyError> {
    function.blocks.keys().try_for_each(|block| verify_edges(function, block))?;
    let positions = verify_positions(function)?;
    let dominators = Dominators::new(function);
    let is_available = |value: Value, use_block: Block, use_index: usize| match positions[value] {
        Some((block, index)) if block == use_block => index < use_index,
        Some((block, _)) => dominators.dominates(block, use_block) || !dominators.is_reachable(use_block),
        None => function[value].op.is_constant() && is_well_typed(function, value),
    };
    for (block, data) in &function.blocks {
        for (index, value) in data.iter_nodes().enumerate() {
            let (node, location) = (&function[value], ErrorLocation::Node(value));
            let (is_phi, arg_count, pred_count) = (node.op == Op::Phi, node.args.len(), data.preds.len());
            ensure!(
                !is_phi || arg_count == pred_count && pred_count > 0,
                location,
                "the phi {value} has {arg_count} arguments, and {block} has {pred_count} predecessors"
            );
            ensure!(
                is_well_typed(function, value),
                location,
                "'{}' cannot take ({}) and return {}",
                node.op,
                node.args.iter().map(|&arg| function[arg].ty.to_string()).collect::<Vec<_>>().join(", "),
                node.ty
            );
            for (arg_index, &arg) in node.args.iter().enumerate() {
                let (block, index) = if is_phi { (data.preds[arg_index], usize::MAX) } else { (block, index) };
                ensure!(
                    is_available(arg, block, index),
                    location,
                    "the definition of {arg} does not dominate its use in {block}"
                );
            }
        }
        if let Some(condition) = data.terminator.get_condition() {
            let (ty, location) = (function[condition].ty, ErrorLocation::Terminator(block));
            ensure!(ty == Ty::Bool, location, "the branch condition {condition} has the type {ty}; expected bool");
            ensure!(
                is_available(condition, block, usize::MAX),
                location,
                "the definition of {condition} does not dominate its use in {block}"
            );
        }
    }
    Ok(())
}

/// Returns the block of each node, and its index among the nodes of that block.
fn verify_positions(function: &Function) -> Result<SecondaryMap<Value, Option<(Block, usize)>>, VerifyError> {
    let mut positions: SecondaryMap<Value, Option<(Block, usize)>> = SecondaryMap::new();
    let mut has_return_values = false;
    for (block, data) in &function.blocks {
        for (index, value) in data.iter_nodes().enumerate() {
            let (op, location) = (function[value].op, ErrorLocation::Node(value));
            ensure!(positions[value].replace((block, index)).is_none(), location, "{value} is listed twice");
            let is_in_phi_list = index < data.phis.len();
            ensure!((op == Op::Phi) == is_in_phi_list, location, "the phis of {block} must precede its other nodes");
            ensure!(!op.is_constant(), location, "the constant {value} must be outside all blocks");
            let is_entry = block == function.get_entry_block();
            ensure!(is_entry || !matches!(op, Op::Input(_)), location, "the input {value} must be in the entry block");
            if op == Op::ReturnValues {
                let is_first = !std::mem::replace(&mut has_return_values, true);
                ensure!(
                    is_first && data.terminator == Terminator::Return,
                    location,
                    "'{op}' must occur only once, in a block that returns"
                );
            }
        }
    }
    Ok(positions)
}

fn verify_edges(function: &Function, block: Block) -> Result<(), VerifyError> {
    let (successors, location) = (function.blocks[block].terminator.get_successors(), ErrorLocation::Terminator(block));
    ensure!(
        successors.len() < 2 || successors[0] != successors[1],
        location,
        "{block} has two edges to {}",
        successors[0]
    );
    for successor in successors {
        ensure!(successor != function.get_entry_block(), location, "{block} has an edge to the entry block");
        let count = function.blocks[successor].preds.iter().filter(|&&pred| pred == block).count();
        ensure!(
            count == 1,
            ErrorLocation::Block(successor),
            "{successor} lists its predecessor {block} {count} times; expected 1"
        );
    }
    for &pred in &function.blocks[block].preds {
        let has_edge = function.blocks[pred].terminator.get_successors().contains(&block);
        ensure!(
            has_edge,
            ErrorLocation::Block(block),
            "{block} lists {pred} as a predecessor, but there is no such edge"
        );
    }
    Ok(())
}

fn is_valid_access(op: &Op, access: Access) -> bool {
    let is_valid_size = match op {
        Op::Atomic(..) => matches!(access.bytes, 4 | 8),
        Op::Load(_) if access.bytes > 16 => {
            matches!(access.space, AddressSpace::Global | AddressSpace::Buffer)
                && access.bytes <= 64
                && access.bytes.is_multiple_of(4)
        }
        _ => matches!(access.bytes, 1 | 2 | 4 | 8 | 12 | 16),
    };
    let is_pair =
        access.space == AddressSpace::Local && matches!(access.bytes, 8 | 16) && access.ordering == Ordering::NotAtomic;
    let is_valid_stride = access.stride == 0
        || is_pair
            && !matches!(op, Op::Atomic(..))
            && Access::is_pair_encodable(0, access.stride.into(), i32::from(access.bytes / 2));
    is_valid_size && is_valid_stride && access.align.is_power_of_two()
}

fn is_well_typed(function: &Function, value: Value) -> bool {
    use Ty::{Bool, Dwords, Void};
    const B32: Ty = Ty::B32;
    const B64: Ty = Ty::B64;
    let (op, ty) = (function[value].op, function[value].ty);
    let args: Vec<Ty> = function[value].args.iter().map(|&arg| function[arg].ty).collect();
    let (is_arithmetic, is_logical) = (matches!(ty, B32 | B64), matches!(ty, B32 | Bool));
    let get_data_type = |access: Access| Dwords(access.bytes.div_ceil(4));
    let has_access_args = |access: Access, data_types: &[Ty]| {
        let address_types: &[Ty] = match access.space {
            AddressSpace::Flat | AddressSpace::Global => &[B64],
            AddressSpace::Local | AddressSpace::Private => &[B32],
            AddressSpace::Buffer => &[Dwords(4), B32, B32],
        };
        is_valid_access(&op, access) && args.strip_prefix(address_types) == Some(data_types)
    };
    match op {
        Op::Const(bits) => (is_arithmetic || is_logical) && bits <= make_low_mask(get_bit_width(ty)) && args.is_empty(),
        Op::Undef => is_logical && args.is_empty(),
        Op::Input(input) => ty == input.get_type() && args.is_empty(),
        Op::StackPointer => ty == B32 && args.is_empty(),
        Op::Fence { .. } => ty == Void && args.is_empty(),
        Op::ScalarIntrinsic(..) => matches!(args[..], [] | [B32 | B64]),
        Op::Call(site) => {
            let arg_count = function.call_sites.get(site).map(Vec::len);
            ty != Bool && arg_count.is_some_and(|count| args.strip_prefix(&[B64]) == Some(&vec![B32; count]))
        }
        Op::InlineAsm { index, .. } => function.inline_asm.get(index as usize).is_some_and(|inline_asm| {
            let count_dwords =
                |is_output| inline_asm.iter_operands(is_output).map(|(_, operand)| usize::from(operand.width)).sum();
            ty != Bool && ty.count_dwords() == count_dwords(true) && args == vec![B32; count_dwords(false)]
        }),
        Op::ReturnValues => {
            let has_registers = function.exit_registers.is_empty() || function.exit_registers.len() == args.len();
            ty == Void && has_registers && args.iter().all(|&arg| arg == B32)
        }
        Op::SetStackPointer => ty == Void && args == [B32],
        Op::Address { .. } => ty == B64 && args.is_empty(),
        Op::StackAddress(slot) => ty == B32 && args.is_empty() && function.stack_slots.is_valid(slot),
        Op::Extract(index) => ty == B32 && args.len() == 1 && usize::from(index) < args[0].count_dwords(),
        Op::RegSequence => !args.is_empty() && args.len() == ty.count_dwords() && args.iter().all(|&arg| arg == B32),
        Op::Phi => is_logical && args.iter().all(|&arg| arg == ty),
        Op::Add | Op::Sub => is_arithmetic && args == [ty, ty],
        Op::And | Op::Or | Op::Xor => is_logical && args == [ty, ty],
        Op::Shl | Op::Shr { .. } => is_arithmetic && args == [ty, B32],
        Op::Mul
        | Op::Mul24 { .. }
        | Op::MulHigh { .. }
        | Op::Pack16
        | Op::Min { .. }
        | Op::Max { .. }
        | Op::ReadLane => ty == B32 && args == [B32, B32],
        Op::MulWide { .. } => ty == B64 && args == [B32, B32],
        Op::FunnelShr => ty == B32 && args == [B32; 3],
        Op::BitField { offset, width, .. } => {
            ty == B32 && args == [B32] && width > 0 && offset.saturating_add(width) <= 32
        }
        Op::PopCount | Op::LeadingZeros | Op::TrailingZeros | Op::BitReverse | Op::ReadFirstLane => {
            ty == B32 && args == [B32]
        }
        Op::Compare(_) => ty == Bool && (args == [B32, B32] || args == [B64, B64]),
        Op::Select => is_logical && args == [Bool, ty, ty],
        Op::FloatNeg(width) | Op::FloatAbs(width) => {
            args == [ty] && ty.count_dwords() == 1 + (width.get_sign_mask() >> 63) as usize
        }
        Op::Valu(..) | Op::CrossLane(..) => ty != Void && !args.contains(&Void),
        Op::ValuFlag => {
            let writes_flag =
                |&arg: &Value| matches!(function[arg].op, Op::Valu(opcode, _) if opcode.info().dst[1].exists());
            ty == Bool && args.len() == 1 && function[value].args.iter().all(writes_flag)
        }
        Op::Ballot => ty == B64 && args == [Bool],
        Op::PreferScalar | Op::Freeze => ty != Void && args == [ty],
        Op::TemporalDivergenceCopy => ty.count_dwords() > 0 && args == [ty],
        Op::Load(access) => ty == get_data_type(access) && has_access_args(access, &[]),
        Op::Store(access) => ty == Void && has_access_args(access, &[get_data_type(access)]),
        Op::Atomic(AtomicOp::CompareSwap, access) => ty == get_data_type(access) && has_access_args(access, &[ty, ty]),
        Op::Atomic(_, access) => ty == get_data_type(access) && has_access_args(access, &[ty]),
    }
}
