//! The implicit inputs that a function receives besides its arguments. A call passes only those that its callee may
//! read, which are inferred bottom-up over the call graph (as in LLVM's AMDGPUAttributor).

use crate::error::{Error, Result};
use crate::ir::{self, ArgumentLocation, CallGraph, Input, Op};
use crate::legalize::Legalizer;
use crate::target::{Reg, Subtarget, convention};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImplicitInput {
    DispatchPtr,
    QueuePtr,
    HiddenArguments,
    DispatchId,
    /// Holds the dimension.
    WorkGroupId(u8),
    LdsKernelId,
    /// Holds the dimension.
    WorkItemId(u8),
}

/// Each input, with the attributes that declare it unused when all of them are present.
const IMPLICIT_INPUTS: [(ImplicitInput, &[&str]); 11] = [
    (ImplicitInput::DispatchPtr, &["amdgpu-no-dispatch-ptr"]),
    (ImplicitInput::QueuePtr, &["amdgpu-no-queue-ptr"]),
    (ImplicitInput::HiddenArguments, &["amdgpu-no-implicitarg-ptr"]),
    (ImplicitInput::DispatchId, &["amdgpu-no-dispatch-id"]),
    (ImplicitInput::WorkGroupId(0), &["amdgpu-no-workgroup-id-x", "amdgpu-no-cluster-id-x"]),
    (ImplicitInput::WorkGroupId(1), &["amdgpu-no-workgroup-id-y", "amdgpu-no-cluster-id-y"]),
    (ImplicitInput::WorkGroupId(2), &["amdgpu-no-workgroup-id-z", "amdgpu-no-cluster-id-z"]),
    (ImplicitInput::LdsKernelId, &["amdgpu-no-lds-kernel-id"]),
    (ImplicitInput::WorkItemId(0), &["amdgpu-no-workitem-id-x"]),
    (ImplicitInput::WorkItemId(1), &["amdgpu-no-workitem-id-y"]),
    (ImplicitInput::WorkItemId(2), &["amdgpu-no-workitem-id-z"]),
];

/// The constants from which a kernel computes the implicit inputs that the hardware does not initialize.
#[derive(Clone, Copy)]
pub struct KernelSources {
    /// The offset of the hidden arguments in the kernarg segment.
    pub hidden_offset: u32,
    pub lds_kernel_id: u32,
}

impl ImplicitInput {
    /// Returns the registers in which a call passes this input.
    pub fn get_registers(self) -> impl Iterator<Item = Reg> {
        let (first, count) = match self {
            ImplicitInput::DispatchPtr => (convention::DISPATCH_PTR, 2),
            ImplicitInput::QueuePtr => (convention::QUEUE_PTR, 2),
            ImplicitInput::HiddenArguments => (convention::IMPLICIT_ARG_PTR, 2),
            ImplicitInput::DispatchId => (convention::DISPATCH_ID, 2),
            ImplicitInput::WorkGroupId(axis) => (convention::WORKGROUP_ID.offset_by(axis.into()), 1),
            ImplicitInput::LdsKernelId => (convention::LDS_KERNEL_ID, 1),
            ImplicitInput::WorkItemId(_) => (convention::WORKITEM_IDS, 1),
        };
        (0..count).map(move |dword| first.offset_by(dword))
    }

    /// Emits the value of this input. `kernel` is `None` in a device function.
    pub fn emit_value(self, legalizer: &mut Legalizer, kernel: Option<KernelSources>) -> ir::Value {
        let Some(kernel) = kernel else {
            let dwords: Vec<_> = self.get_registers().map(|reg| legalizer.get_input(Input::Register(reg))).collect();
            return match self {
                ImplicitInput::WorkItemId(axis) => {
                    let width = Subtarget::PACKED_ID_BITS;
                    legalizer.bit_field(dwords[0], width * u32::from(axis), width, false)
                }
                _ => legalizer.reg_sequence(&dwords),
            };
        };
        match self {
            ImplicitInput::DispatchPtr => legalizer.get_input(Input::DispatchPtr),
            ImplicitInput::QueuePtr => legalizer.get_input(Input::QueuePtr),
            ImplicitInput::HiddenArguments => {
                let segment = legalizer.get_input(Input::KernargPtr);
                legalizer.add(segment, kernel.hidden_offset)
            }
            ImplicitInput::DispatchId => legalizer.get_input(Input::DispatchId),
            ImplicitInput::WorkGroupId(axis) => legalizer.get_input(Input::WorkGroupId(axis)),
            ImplicitInput::LdsKernelId => legalizer.const_dword(kernel.lds_kernel_id),
            ImplicitInput::WorkItemId(axis) => legalizer.get_input(Input::WorkItemId(axis)),
        }
    }
}

/// A set of implicit inputs. Bit `i` represents `IMPLICIT_INPUTS[i]`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ImplicitSet(u16);

impl ImplicitSet {
    pub const ALL: ImplicitSet = ImplicitSet((1 << IMPLICIT_INPUTS.len()) - 1);

    fn from_predicate(predicate: impl Fn(ImplicitInput, &[&str]) -> bool) -> ImplicitSet {
        let inputs = IMPLICIT_INPUTS.iter().rev();
        ImplicitSet(inputs.fold(0, |bits, &(input, attributes)| bits << 1 | u16::from(predicate(input, attributes))))
    }

    /// Returns the inputs that the attributes of a function or a call do not declare unused.
    pub fn from_attributes(has_attribute: impl Fn(&str) -> bool) -> ImplicitSet {
        ImplicitSet::from_predicate(|_, attributes| !attributes.iter().all(|name| has_attribute(name)))
    }

    /// Returns the inputs that are passed in `reg`.
    pub fn from_register(reg: Reg) -> ImplicitSet {
        ImplicitSet::from_predicate(|input, _| input.get_registers().any(|input_reg| input_reg == reg))
    }

    pub fn contains(self, input: ImplicitInput) -> bool {
        self.with_input(input) == self
    }

    pub fn with_input(self, added: ImplicitInput) -> ImplicitSet {
        self.union(ImplicitSet::from_predicate(|input, _| input == added))
    }

    pub fn union(self, other: ImplicitSet) -> ImplicitSet {
        ImplicitSet(self.0 | other.0)
    }

    pub fn intersection(self, other: ImplicitSet) -> ImplicitSet {
        ImplicitSet(self.0 & other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = ImplicitInput> {
        IMPLICIT_INPUTS.iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, &(input, _))| input)
    }
}

/// A call that has its explicit arguments, but not yet its implicit inputs.
pub struct PendingCall {
    pub node: ir::Value,
    /// The callee's function index, if the module defines it.
    pub callee: Option<usize>,
    /// The inputs that the callee may read if its body is unknown or replaceable.
    pub assumed_inputs: ImplicitSet,
}

/// How one function uses implicit inputs.
#[derive(Default)]
pub struct ImplicitUses {
    pub read_inputs: ImplicitSet,
    /// The inputs whose registers hold `inreg` parameters instead.
    pub displaced_inputs: ImplicitSet,
    pub calls: Vec<PendingCall>,
}

impl ImplicitUses {
    /// Fails if an `inreg` parameter occupies the register of an input in `required`.
    pub fn check_register_conflicts(&self, required: ImplicitSet) -> Result<()> {
        let conflicts = required.intersection(self.displaced_inputs);
        let Some((_, attributes)) = IMPLICIT_INPUTS.iter().find(|&&(input, _)| conflicts.contains(input)) else {
            return Ok(());
        };
        Err(Error::unsupported(format!(
            "an inreg parameter in the register of an implicit input that is needed despite \"{}\"",
            attributes[0]
        )))
    }
}

/// Returns, for each of `functions`, the inputs that it or a transitive callee may read.
pub fn compute_required_inputs(functions: &[ImplicitUses]) -> Vec<ImplicitSet> {
    let calls = functions
        .iter()
        .enumerate()
        .flat_map(|(caller, uses)| uses.calls.iter().filter_map(move |call| Some((caller, call.callee?))));
    let call_graph = CallGraph::from_calls(functions.len(), calls);
    let get_direct_inputs = |node: usize| match functions.get(node) {
        Some(uses) => uses.calls.iter().map(|call| call.assumed_inputs).fold(uses.read_inputs, ImplicitSet::union),
        None => ImplicitSet::default(),
    };
    call_graph.propagate_to_callers(&call_graph.compute_sccs(), get_direct_inputs, ImplicitSet::union)
}

/// Appends to each of `calls` the implicit inputs of its callee, which are computed at the start of the entry block.
///
/// `required_inputs` is the result of [`compute_required_inputs`], and `kernel` is `None` in a device function.
pub fn append_implicit_arguments(
    legalizer: &mut Legalizer,
    calls: &[PendingCall],
    required_inputs: &[ImplicitSet],
    kernel: Option<KernelSources>,
) {
    let entry = legalizer.function.get_entry_block();
    let body = std::mem::take(&mut legalizer.function.blocks[entry].body);
    let (input_nodes, other_nodes): (Vec<_>, _) =
        body.iter().partition(|&&value| matches!(legalizer.function[value].op, Op::Input(_)));
    legalizer.function.blocks[entry].body = input_nodes;
    for call in calls {
        let Op::Call(site) = legalizer.function[call.node].op else { continue };
        let inputs = call.assumed_inputs.union(call.callee.map(|callee| required_inputs[callee]).unwrap_or_default());
        for (reg, dword) in emit_register_values(legalizer, inputs, kernel) {
            let location = ArgumentLocation::Register(reg);
            // An `inreg` argument occupies the register if the attributes declare the input unused.
            if !legalizer.function.call_sites[site].contains(&location) {
                legalizer.function.call_sites[site].push(location);
                legalizer.function.nodes[call.node].args.push(dword);
            }
        }
    }
    legalizer.function.blocks[entry].body.extend(other_nodes);
}

/// Emits the value of each register in which `inputs` are passed.
fn emit_register_values(
    legalizer: &mut Legalizer,
    inputs: ImplicitSet,
    kernel: Option<KernelSources>,
) -> Vec<(Reg, ir::Value)> {
    let (mut values, mut packed_ids) = (Vec::new(), None);
    for input in inputs.iter() {
        match input {
            ImplicitInput::WorkItemId(_) if kernel.is_none() => {
                packed_ids = Some(legalizer.get_input(Input::Register(convention::WORKITEM_IDS)));
            }
            ImplicitInput::WorkItemId(axis) => {
                let id = input.emit_value(legalizer, kernel);
                let shifted = legalizer.shl(id, Subtarget::PACKED_ID_BITS * u32::from(axis));
                packed_ids = Some(packed_ids.map_or(shifted, |lower_ids| legalizer.or(lower_ids, shifted)));
            }
            _ => {
                let value = input.emit_value(legalizer, kernel);
                values.extend(input.get_registers().zip(legalizer.split_dwords(value)));
            }
        }
    }
    values.extend(packed_ids.map(|ids| (convention::WORKITEM_IDS, ids)));
    values
}
