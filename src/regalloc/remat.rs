//! Rematerialization: finds the values that are cheaper to recompute than to spill, which are constants and kernel
//! arguments.

use cranelift_entity::SecondaryMap;

use crate::mir::{FunctionInfo, Value, VirtualFunction, VirtualInst};
use crate::target::{Opcode, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RematSource {
    Constant(u32),
    /// The dword at this offset from the kernel argument pointer.
    Argument(i32),
}

/// The two values that hold the kernel argument pointer, if the function has one.
pub type ArgumentPointer = Option<[Value; 2]>;

pub fn find_argument_pointer(function: &VirtualFunction, info: &FunctionInfo) -> ArgumentPointer {
    let low = info.inputs.kernarg_segment_ptr?;
    let find_input = |expected| function.inputs.iter().find(|(_, reg)| *reg == expected).map(|(value, _)| *value);
    Some([find_input(low)?, find_input(low.offset_by(1))?])
}

/// Returns the source of the first result dword of `inst` and, for a constant, all its bits.
fn get_first_remat_source(
    function: &VirtualFunction,
    inst: &VirtualInst,
    pointer: ArgumentPointer,
) -> Option<(RematSource, u64)> {
    use Opcode::*;
    let remat_source = match (inst.op, inst.src[0]) {
        (s_mov_b32 | s_mov_b64 | v_mov_b32 | v_accvgpr_write_b32, Operand::Imm(bits)) => {
            (RematSource::Constant(bits as u32), bits)
        }
        (s_load_dword | s_load_dwordx2 | s_load_dwordx4 | s_load_dwordx8 | s_load_dwordx16, base)
            if inst.src[1] == Operand::None && function.get_values(base) == pointer? =>
        {
            (RematSource::Argument(inst.mods.offset), 0)
        }
        _ => return None,
    };
    (!function.get_values(inst.dst[0]).is_empty()).then_some(remat_source)
}

/// Returns whether every result of `inst` can be recomputed at any position.
pub fn is_rematerializable(function: &VirtualFunction, inst: &VirtualInst, pointer: ArgumentPointer) -> bool {
    get_first_remat_source(function, inst, pointer).is_some()
}

pub fn find_remat_sources(
    function: &VirtualFunction,
    pointer: ArgumentPointer,
) -> SecondaryMap<Value, Option<RematSource>> {
    let mut remat_sources = SecondaryMap::with_capacity(function.values.len());
    for inst in function.blocks.values().flat_map(|data| &data.insts) {
        let Some((first_source, bits)) = get_first_remat_source(function, inst, pointer) else { continue };
        for (dword, &value) in function.get_values(inst.dst[0]).iter().enumerate() {
            remat_sources[value] = Some(match first_source {
                RematSource::Constant(_) => RematSource::Constant((bits >> (32 * dword)) as u32),
                RematSource::Argument(offset) => RematSource::Argument(offset + 4 * dword as i32),
            });
        }
    }
    // A phi that is assigned to a slot needs its arguments in slots too.
    for &argument in function.blocks.values().flat_map(|data| &data.phis).flat_map(|phi| &phi.args).flatten() {
        remat_sources[argument] = None;
    }
    remat_sources
}
