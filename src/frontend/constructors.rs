//! Lowers global constructors and destructors for the HSA runtime (LLVM's AMDGPUCtorDtorLowering).
//!
//! Each object lists its entries in `.init_array` and `.fini_array`, and defines a weak kernel of one work-item that
//! calls every entry of the linked array.

use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;

use super::llvm::{self, Value};
use crate::elf::StructorArray;
use crate::error::{Error, Result};

/// Returns the array that `variable` describes, if it is `llvm.global_ctors` or `llvm.global_dtors`.
pub fn classify_array(variable: Value) -> Option<StructorArray> {
    match &*variable.name() {
        "llvm.global_ctors" => Some(StructorArray::Init),
        "llvm.global_dtors" => Some(StructorArray::Fini),
        _ => None,
    }
}

/// Returns the priority and the function of each entry of `list`. An entry whose key is a declaration is omitted: the
/// module that defines the key runs it.
pub fn list_entries(list: Value) -> impl Iterator<Item = (u64, Value)> {
    let entries = (0..).map_while(move |index| list.get_initializer()?.get_element(index));
    entries.filter_map(|entry| {
        let (priority, function) = (entry.get_element(0)?.as_u64()?, entry.get_element(1)?);
        let is_key_external = entry.get_element(2).is_some_and(|key| key.strip_pointer_casts().is_declaration());
        (!function.is_zero() && !is_key_external).then_some((priority, function))
    })
}

/// Adds `amdgcn.device.init` and `amdgcn.device.fini` if `module` needs them and does not define them.
pub fn add_kernels(module: &Module) -> Result<()> {
    let lists =
        llvm::Module::new(module).variables().filter_map(|variable| Some((classify_array(variable)?, variable)));
    let nonempty_lists: Vec<_> = lists.filter(|&(_, list)| list_entries(list).next().is_some()).collect();
    for (array, _) in nonempty_lists {
        let kind = if array == StructorArray::Init { "init" } else { "fini" };
        if module.get_function(&format!("amdgcn.device.{kind}")).is_none() {
            let text = MemoryBuffer::create_from_memory_range_copy(format_kernel(array, kind).as_bytes(), kind);
            let kernel = module.get_context().create_module_from_ir(text).map_err(Error::internal)?;
            kernel.set_data_layout(&module.get_data_layout());
            module.link_in_module(kernel).map_err(|_| {
                Error::invalid(format!("the module defines a symbol that conflicts with amdgcn.device.{kind}"))
            })?;
        }
    }
    Ok(())
}

/// Returns the IR of the kernel that calls the entries of `array`. Destructors run in reverse order.
fn format_kernel(array: StructorArray, kind: &str) -> String {
    let [start, end] = ["start", "end"].map(|boundary| format!("@__{}_{boundary}", array.name()));
    let (first_cursor, last_cursor, step, entry) = match array {
        StructorArray::Init => (&start, &end, 8, "%cursor"),
        StructorArray::Fini => (&end, &start, -8, "%next"),
    };
    format!(
        r#"{start} = external addrspace(1) constant [0 x ptr]
           {end} = external addrspace(1) constant [0 x ptr]
           define weak_odr amdgpu_kernel void @amdgcn.device.{kind}()
               "amdgpu-flat-work-group-size"="1,1" "device-{kind}" {{
             br label %test
           test:
             %cursor = phi ptr addrspace(1) [ {first_cursor}, %0 ], [ %next, %call ]
             %is_done = icmp eq ptr addrspace(1) %cursor, {last_cursor}
             br i1 %is_done, label %done, label %call
           call:
             %next = getelementptr i8, ptr addrspace(1) %cursor, i64 {step}
             %function = load ptr, ptr addrspace(1) {entry}, align 8
             call void %function()
             br label %test
           done:
             ret void
           }}"#
    )
}
