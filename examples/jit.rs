//! Builds a kernel in memory, compiles it, reads its metadata and runs it on the emulator.
//!
//! `cargo run --example jit`

use std::error::Error;

use gcnc::emulator::{Argument, Executable, Launch};
use gcnc::inkwell::AddressSpace;
use gcnc::inkwell::context::Context;
use gcnc::inkwell::llvm_sys::LLVMCallConv;
use gcnc::inkwell::module::Module;

const WORK_ITEM_COUNT: u32 = 8;

/// Builds a kernel that sets `out[i]` to the polynomial's value at `i`. `coefficients` starts with the highest power.
fn build_polynomial_kernel<'a>(context: &'a Context, coefficients: &[u32]) -> Result<Module<'a>, Box<dyn Error>> {
    let (module, builder, i32_type) =
        (context.create_module("polynomial"), context.create_builder(), context.i32_type());
    let global_pointer = context.ptr_type(AddressSpace::from(1));
    let item_id = module.add_function("llvm.amdgcn.workitem.id.x", i32_type.fn_type(&[], false), None);
    let kernel = module.add_function("polynomial", context.void_type().fn_type(&[global_pointer.into()], false), None);
    kernel.set_call_conventions(LLVMCallConv::LLVMAMDGPUKERNELCallConv as u32);

    builder.position_at_end(context.append_basic_block(kernel, "entry"));
    let item = builder.build_call(item_id, &[], "item")?.try_as_basic_value().unwrap_basic().into_int_value();
    let mut sum = i32_type.const_zero();
    for &coefficient in coefficients {
        let product = builder.build_int_mul(sum, item, "product")?;
        sum = builder.build_int_add(product, i32_type.const_int(coefficient.into(), false), "sum")?;
    }
    let out = kernel.get_params()[0].into_pointer_value();
    // SAFETY: a single index suits any element type.
    let address = unsafe { builder.build_gep(i32_type, out, &[item], "address")? };
    builder.build_store(address, sum)?;
    builder.build_return(None)?;
    Ok(module)
}

fn main() -> Result<(), Box<dyn Error>> {
    let context = Context::create();
    let module = build_polynomial_kernel(&context, &[3, 0, 1])?;

    let mut options = gcnc::Options::default();
    options.gpu = Some("gfx900".into());
    let output = gcnc::compile_module(&module, &options)?;
    println!("{:#?}", output.kernels[0]);
    let out = &gcnc::read_metadata(&output.bytes)?.kernels[0].args[0];
    println!("Its argument is a {:?} of {} bytes at offset {}.", out.value_kind, out.size, out.offset);

    let mut arguments = [Argument::Buffer(vec![0; 4 * WORK_ITEM_COUNT as usize])];
    let launch = Launch::new("polynomial", [1, 1, 1], [WORK_ITEM_COUNT, 1, 1]);
    let stats = Executable::load(&output.bytes)?.run(&launch, &mut arguments)?;
    let expected: Vec<u32> = (0..WORK_ITEM_COUNT).map(|i| 3 * i * i + 1).collect();
    assert_eq!(arguments[0], Argument::Buffer(expected.iter().flat_map(|value| value.to_le_bytes()).collect()));
    println!("{} instructions gave {expected:?}.", stats.instructions);
    Ok(())
}
