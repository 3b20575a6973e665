//! Groups the loads of kernel arguments and of the dispatch packet, across all blocks. That memory is always
//! dereferenceable, so a group may have gaps.

use super::{AccessGroup, is_extractable};
use crate::ir::{Access, AddressSpace, Function, Input, Op, Value};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct InputLoad {
    base: Value,
    start: i32,
    size: i32,
    value: Value,
}

impl InputLoad {
    /// The end offset, rounded up to a dword.
    fn get_end(&self) -> i32 {
        (self.start + self.size + 3) & !3
    }
}

/// Whether `value` loads from the kernarg segment or the dispatch packet at a constant offset.
pub fn is_input_load(function: &Function, value: Value) -> bool {
    let node = &function[value];
    matches!(&node.op, Op::Load(access) if access.invariant && !access.is_ordered()
        && (0..Input::LAUNCH_DATA_OFFSET_LIMIT as i32).contains(&access.offset) && is_extractable(access, access.offset.into()))
        && function[node.args[0]].op.is_launch_data_pointer()
}

/// Also moves the loads to the entry block, from which `gcm` can sink the merged loads.
pub fn group_input_loads(function: &mut Function, max_size: u8, kernarg_size: u32) -> Vec<AccessGroup> {
    let entry = function.get_entry_block();
    let mut loads: Vec<InputLoad> = Vec::new();
    let mut moved_loads = Vec::new();
    for block in function.blocks.keys() {
        let first_index = loads.len();
        for &value in function.blocks[block].body.iter().filter(|&&value| is_input_load(function, value)) {
            let (base, access) = (function[value].args[0], function[value].op.get_access());
            loads.extend(access.map(|access| InputLoad {
                base,
                start: access.offset,
                size: access.bytes.into(),
                value,
            }));
        }
        if block != entry && loads.len() > first_index {
            moved_loads.extend(loads[first_index..].iter().map(|load| load.value));
            let mut body = std::mem::take(&mut function.blocks[block].body);
            body.retain(|&value| !is_input_load(function, value));
            function.blocks[block].body = body;
        }
    }
    function.blocks[entry].body.append(&mut moved_loads);

    loads.sort_unstable();
    let mut groups = Vec::new();
    for mut loads in loads.chunk_by(|a, b| a.base == b.base) {
        let is_kernarg = function[loads[0].base].op == Op::Input(Input::KernargPtr);
        let declared_size = if is_kernarg { kernarg_size.min(Input::LAUNCH_DATA_OFFSET_LIMIT) as i32 } else { 0 };
        let dereferenceable_size = loads.iter().map(InputLoad::get_end).fold(declared_size, i32::max);
        while !loads.is_empty() {
            let (start, size, load_count) = find_widest_cover(loads, max_size.into(), dereferenceable_size);
            let members = loads[..load_count].iter().map(|load| (load.value, (load.start - start) as u8)).collect();
            // The kernarg segment and the dispatch packet are aligned to at least 16 bytes.
            let access = Access::new(AddressSpace::Global, size as u8, 1 << (start | 16).trailing_zeros());
            groups.push(AccessGroup {
                access: Access { offset: start, invariant: true, unclobbered: true, ..access },
                members,
            });
            loads = &loads[load_count..];
        }
    }
    groups
}

/// Returns the start and size of the widest load that covers a prefix of `loads` and is more than half used, and the
/// length of that prefix.
fn find_widest_cover(loads: &[InputLoad], max_size: i32, dereferenceable_size: i32) -> (i32, i32, usize) {
    let first_offset = loads[0].start & !3;
    for size in [64, 32, 16, 8].into_iter().filter(|&size| size <= max_size) {
        // Pointers must be loaded into even registers.
        let start = first_offset & !7;
        let covered = &loads[..loads.iter().take_while(|load| load.get_end() <= start + size).count()];
        let dword_indices = covered.iter().flat_map(|load| (load.start - start) / 4..(load.get_end() - start) / 4);
        let used_dword_count = dword_indices.fold(0u32, |mask, index| mask | 1 << index).count_ones() as i32;
        if 8 * used_dword_count > size && start + size <= dereferenceable_size {
            return (start, size, covered.len());
        }
    }
    let end = loads[0].get_end();
    (first_offset, end - first_offset, loads.iter().take_while(|load| load.get_end() <= end).count())
}
