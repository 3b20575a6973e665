//! LDS layout: allocates for each kernel the variables that it can reach. Compare LLVM's AMDGPULowerModuleLDS.
//!
//! A device function uses a constant for a variable's address if that address is the same in all kernels that reach the
//! variable. Otherwise it loads the address from a table, indexed by the kernel id. So no kernel allocates a variable
//! that it cannot reach.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::elf::{Binding, Visibility};
use crate::error::{Error, Result};
use crate::ir::{CallGraph, Definition, Symbol, Variable};
use crate::target::{Subtarget, SymbolId};

const TABLE_NAME: &str = "gcnc.lds.addresses";
/// The size in bytes of the widest LDS access.
const MAX_PREFERRED_ALIGN: u64 = 16;

/// An LDS variable, as the input declares it.
#[derive(Default)]
pub struct LdsVariable {
    pub name: String,
    /// `None` if its type has no valid fixed size. 0 is dynamic LDS.
    pub size: Option<u64>,
    pub align: u32,
    pub has_initializer: bool,
    pub absolute_symbol: AbsoluteSymbol,
    /// Whether this is a placeholder of size 0, whose address is the size of the static LDS.
    pub is_static_size_marker: bool,
}

/// A variable's `!absolute_symbol` metadata.
#[derive(Clone, Copy, Default)]
pub enum AbsoluteSymbol {
    #[default]
    Absent,
    Address(u32),
    /// It allows several addresses, or is malformed.
    Range,
}

pub struct LdsKernel {
    pub name: String,
    /// The bytes from address 0 that an earlier lowering has allocated (`"amdgpu-lds-size"`).
    pub reserved_bytes: u32,
}

/// The calls and the linkage of one function.
pub struct CallSummary {
    /// The indices of the module's functions that it calls directly.
    pub callees: Vec<usize>,
    pub has_indirect_call: bool,
    /// Whether it calls a function that is declared or interposable.
    pub calls_external_code: bool,
    pub is_address_taken: bool,
    pub is_exported: bool,
}

/// The input of the layout. Kernel `i` is function `i`; the device functions follow.
pub struct LdsModule {
    pub variables: Vec<LdsVariable>,
    pub kernels: Vec<LdsKernel>,
    /// For each function, the indices of the variables that it references, in ascending order.
    pub references: Vec<Vec<usize>>,
    /// One for each function. May be empty if no device function references a variable.
    pub calls: Vec<CallSummary>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LdsAddress {
    Fixed(u32),
    /// `table` holds one dword for each kernel, starting at the byte offset `row`.
    InTable {
        table: SymbolId,
        row: u32,
    },
    /// No kernel of the module reaches the variable through a device function.
    Unallocated,
}

pub struct ModuleLdsLayout {
    pub kernels: Vec<KernelLdsLayout>,
    /// Keyed by variable index.
    pub device_function_addresses: FxHashMap<usize, LdsAddress>,
    pub has_table: bool,
}

pub struct KernelLdsLayout {
    /// Keyed by variable index.
    pub addresses: FxHashMap<usize, u32>,
    /// The size of the static LDS, which is also the address of the dynamic LDS.
    pub size: u32,
    pub has_dynamic_lds: bool,
}

/// The constraints on one variable's address.
#[derive(Clone, Copy, Debug)]
struct Allocation {
    size: u64,
    align: u64,
    fixed_address: Option<u64>,
}

impl LdsModule {
    /// Lays out every kernel's LDS. Appends the address table to `symbols` if a device function needs it.
    pub fn lay_out_variables(&self, target: &Subtarget, symbols: &mut Vec<Symbol>) -> Result<ModuleLdsLayout> {
        let call_graph = (!self.calls.is_empty()).then(|| self.build_call_graph());
        let (mut kernels, mut callee_variables) = (Vec::new(), Vec::new());
        for (index, kernel) in self.kernels.iter().enumerate() {
            let functions = call_graph.iter().flat_map(|graph| graph.find_reachable_functions(index));
            let shared = self.collect_device_function_variables(functions);
            let layout = self.lay_out_kernel(index, &shared, target);
            kernels.push(layout.map_err(|error| error.with_function(&kernel.name))?);
            callee_variables.push(shared);
        }

        let (table, mut table_bytes) = (SymbolId::new(symbols.len()), Vec::new());
        let mut device_function_addresses = FxHashMap::default();
        for variable in self.collect_device_function_variables(0..self.references.len()) {
            let row = kernels.iter().zip(&callee_variables);
            let row = row.map(|(kernel, shared)| shared.contains(&variable).then(|| kernel.addresses[&variable]));
            let mut addresses = row.clone().flatten();
            let address = match addresses.next() {
                None => {
                    self.variables[variable].get_fixed_address()?.map_or(LdsAddress::Unallocated, LdsAddress::Fixed)
                }
                Some(first) if addresses.all(|address| address == first) => LdsAddress::Fixed(first),
                Some(_) => {
                    let row_offset = table_bytes.len() as u32;
                    table_bytes.extend(row.flat_map(|address| address.unwrap_or(0).to_le_bytes()));
                    LdsAddress::InTable { table, row: row_offset }
                }
            };
            device_function_addresses.insert(variable, address);
        }
        let has_table = !table_bytes.is_empty();
        symbols.extend(has_table.then(|| build_table_symbol(table_bytes)));
        Ok(ModuleLdsLayout { kernels, device_function_addresses, has_table })
    }

    /// An indirect call may reach every device function whose address is taken. External code, which has a node after
    /// those of the functions, may also call every exported device function by name.
    fn build_call_graph(&self) -> CallGraph {
        let (external_node, unknown_node) = (self.calls.len(), self.calls.len() + 1);
        let mut edges = vec![(external_node, unknown_node)];
        for (function, summary) in self.calls.iter().enumerate() {
            edges.extend(summary.callees.iter().map(|&callee| (function, callee)));
            edges.extend(summary.has_indirect_call.then_some((function, unknown_node)));
            edges.extend(summary.calls_external_code.then_some((function, external_node)));
            if function >= self.kernels.len() {
                edges.extend(summary.is_address_taken.then_some((unknown_node, function)));
                edges.extend(summary.is_exported.then_some((external_node, function)));
            }
        }
        CallGraph::from_calls(unknown_node, edges)
    }

    /// Returns the variables that the device functions among `functions` reference.
    fn collect_device_function_variables(&self, functions: impl Iterator<Item = usize>) -> BTreeSet<usize> {
        let device_functions = functions.filter(|&function| function >= self.kernels.len());
        device_functions.filter_map(|function| self.references.get(function)).flatten().copied().collect()
    }

    /// Allocates first the `shared` variables, which device functions reference, so that their addresses are likely to
    /// be the same in all kernels.
    fn lay_out_kernel(&self, kernel: usize, shared: &BTreeSet<usize>, target: &Subtarget) -> Result<KernelLdsLayout> {
        let kernel_only = self.references[kernel].iter().filter(|variable| !shared.contains(variable));
        let indices: Vec<usize> = shared.iter().chain(kernel_only).copied().collect();
        let variables = indices.iter().map(|&index| &self.variables[index]);
        let required = variables.clone().map(LdsVariable::to_allocation).collect::<Result<Vec<_>>>()?;
        let (reserved_bytes, capacity) = (self.kernels[kernel].reserved_bytes.into(), u64::from(target.lds_size()));

        // Aligning a variable to its size allows wider accesses. That alignment and the order are dropped only if the
        // padding exceeds the capacity.
        let raise_align = |&allocation: &Allocation| Allocation {
            align: allocation.align.max(allocation.size.next_power_of_two().min(MAX_PREFERRED_ALIGN)),
            ..allocation
        };
        let mut preferred: Vec<Allocation> = required.iter().map(raise_align).collect();
        if required.iter().all(|allocation| allocation.fixed_address.is_none()) {
            let (shared_addresses, _) = assign_addresses(&preferred[..shared.len()], reserved_bytes);
            for (allocation, address) in preferred.iter_mut().zip(shared_addresses) {
                allocation.fixed_address = (allocation.size > 0).then_some(address);
            }
        }
        let (mut addresses, mut size) = assign_addresses(&preferred, reserved_bytes);
        if size > capacity {
            (addresses, size) = assign_addresses(&required, reserved_bytes);
        }
        if size > capacity {
            return Err(Error::invalid(format!("its variables take {size} bytes of LDS; the GPU has {capacity}")));
        }
        let mut dynamic_addresses =
            required.iter().filter(|allocation| allocation.size == 0).filter_map(|allocation| allocation.fixed_address);
        if let Some(address) = dynamic_addresses.find(|&address| address != size) {
            return Err(Error::unsupported(format!(
                "dynamic LDS whose !absolute_symbol is not the end of the static LDS ({address}; expected {size})"
            )));
        }
        let is_dynamic = |variable: &LdsVariable| variable.size == Some(0) && !variable.is_static_size_marker;
        Ok(KernelLdsLayout {
            has_dynamic_lds: variables.clone().any(is_dynamic),
            addresses: indices.iter().zip(addresses).map(|(&index, address)| (index, address as u32)).collect(),
            size: size as u32,
        })
    }
}

impl LdsVariable {
    fn to_allocation(&self) -> Result<Allocation> {
        if self.has_initializer {
            return Err(self.build_error("has an initial value"));
        }
        let size = self.size.ok_or_else(|| self.build_error("has a type without a valid fixed size"))?;
        Ok(Allocation { size, align: self.align.into(), fixed_address: self.get_fixed_address()?.map(u64::from) })
    }

    fn get_fixed_address(&self) -> Result<Option<u32>> {
        match self.absolute_symbol {
            AbsoluteSymbol::Absent => Ok(None),
            AbsoluteSymbol::Address(address) => Ok(Some(address)),
            AbsoluteSymbol::Range => Err(self.build_error("has an !absolute_symbol that is not one address")),
        }
    }

    fn build_error(&self, reason: &str) -> Error {
        Error::unsupported(format!("the LDS variable '{}', which {reason}", self.name.escape_debug()))
    }
}

/// Returns the address of each of `allocations`, and the total size.
///
/// Allocations without a fixed address follow `reserved_bytes` and all fixed ones. The next is always the one that
/// needs the least padding, and ties are broken by the greatest alignment and size. Those of size 0 are assigned the
/// end address.
fn assign_addresses(allocations: &[Allocation], reserved_bytes: u64) -> (Vec<u64>, u64) {
    let is_movable = |&index: &usize| allocations[index].size > 0 && allocations[index].fixed_address.is_none();
    let mut movable: Vec<usize> = (0..allocations.len()).filter(is_movable).collect();
    movable.sort_by_key(|&index| Reverse((allocations[index].align, allocations[index].size)));
    let mut queues: Vec<&[usize]> = movable.chunk_by(|&a, &b| allocations[a].align == allocations[b].align).collect();

    let mut addresses: Vec<_> = allocations.iter().map(|allocation| allocation.fixed_address).collect();
    let fixed_ends = allocations.iter().filter_map(|allocation| Some(allocation.fixed_address? + allocation.size));
    let mut end = fixed_ends.fold(reserved_bytes, u64::max);
    let align_start = |index: usize, end: u64| end.next_multiple_of(allocations[index].align);
    while let Some(queue) =
        queues.iter_mut().filter(|queue| !queue.is_empty()).min_by_key(|queue| align_start(queue[0], end))
    {
        let index = queue[0];
        *queue = &queue[1..];
        addresses[index] = Some(align_start(index, end));
        end = align_start(index, end) + allocations[index].size;
    }
    let dynamic = allocations.iter().filter(|allocation| allocation.size == 0);
    end = end.next_multiple_of(dynamic.map(|allocation| allocation.align).max().unwrap_or(1));
    (addresses.into_iter().map(|address| address.unwrap_or(end)).collect(), end)
}

fn build_table_symbol(bytes: Vec<u8>) -> Symbol {
    let size = bytes.len() as u64;
    let variable = Variable { size, align: 4, writable: false, section: None, bytes, pointers: Vec::new() };
    Symbol {
        name: TABLE_NAME.to_owned(),
        binding: Binding::Local,
        visibility: Visibility::Default,
        definition: Definition::Variable(variable),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_variables_fill_padding_and_dynamic_lds_comes_last() {
        let allocations = [(2, 2), (0, 8), (20, 16), (18, 16), (4, 4)];
        let allocations = allocations.map(|(size, align)| Allocation { size, align, fixed_address: None });
        assert_eq!(assign_addresses(&allocations, 0), (vec![24, 56, 0, 32, 20], 56));
    }
}
