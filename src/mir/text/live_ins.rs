//! Infers `argumentInfo` from the live-in registers of a function that omits it.

use super::function_info::InfoText;
use crate::mir::{FunctionInfo, KernelInputs, Value};
use crate::target::{Bank, Features, Reg, Subtarget};

/// Enables the kernel inputs that fill the registers of `live_ins`, with the kernel argument pointer in the lowest
/// live-in SGPR pair. If no kernel receives those registers, and `text` does not say that it is a kernel, the function
/// is a device function.
pub fn infer_inputs(info: &mut FunctionInfo, text: Option<&InfoText>, live_ins: &[(Value, Reg)], target: &Subtarget) {
    if info.is_device_function || info.inputs != KernelInputs::default() {
        return;
    }
    let list_numbers =
        |bank: Bank| live_ins.iter().filter(move |(_, reg)| reg.bank() == bank).map(|(_, reg)| reg.number());
    let mut inputs = KernelInputs::default();
    if let (Some(min_sgpr), Some(max_sgpr)) = (list_numbers(Bank::Sgpr).min(), list_numbers(Bank::Sgpr).max()) {
        // `assign_sgprs` replaces the placeholder register.
        let enabled = Some(Reg::sgpr(0));
        inputs.dispatch_ptr = enabled.filter(|_| min_sgpr >= 2);
        inputs.queue_ptr = enabled.filter(|_| min_sgpr >= 4);
        inputs.kernarg_segment_ptr = enabled;
        let axis_count = inputs.workgroup_id.len();
        inputs.dispatch_id = enabled.filter(|_| max_sgpr >= inputs.assign_sgprs() + axis_count as u16);
        for axis in 0..axis_count {
            inputs.workgroup_id[axis] = enabled.filter(|_| max_sgpr >= inputs.assign_sgprs());
        }
        inputs.assign_sgprs();
    }
    let workitem_id_count =
        if target.has_features(Features::PACKED_WORKITEM_IDS) { 1 } else { inputs.workitem_id.len() };
    for (number, input) in (0..).zip(&mut inputs.workitem_id[..workitem_id_count]) {
        *input = list_numbers(Bank::Vgpr).any(|live_in| live_in >= number).then_some(Reg::vgpr(number));
    }
    let is_kernel = live_ins.iter().all(|&(_, reg)| inputs.iter_enabled().any(|(_, range)| range.contains(reg)));
    if is_kernel || text.is_some_and(|text| text.is_entry_function.is_some()) {
        info.inputs = inputs;
    } else {
        info.is_device_function = true;
    }
}
