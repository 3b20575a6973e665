//! Input at a limit compiles, even on a small stack. Input that exceeds one, or is corrupt, gets an error.

#![cfg(feature = "llvm")]

use gcnc::Options;
use gcnc::inkwell::context::Context;
use gcnc::inkwell::memory_buffer::MemoryBuffer;

/// An eighth of Rust's default thread stack size.
const STACK_BYTES: usize = 256 << 10;
const MAX_NESTING: usize = 256;

fn create_options() -> Options {
    let mut options = Options::default();
    options.gpu = Some("gfx900".into());
    options
}

fn compile_on_small_stack(source: impl AsRef<[u8]> + Send) -> Result<Vec<u8>, String> {
    let compile_source = move || gcnc::compile(source.as_ref(), &create_options()).map(|output| output.bytes);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, compile_source).unwrap();
        thread.join().unwrap().map_err(|error| error.to_string())
    })
}

#[track_caller]
fn assert_rejected(source: impl AsRef<[u8]> + Send, expected_message: &str) {
    let message = compile_on_small_stack(source).map(drop).unwrap_err();
    assert!(message.contains(expected_message) && message.len() < 1000, "{message}");
}

fn assemble_bitcode(text: &str) -> Vec<u8> {
    let terminated = format!("{text}\0");
    let convert_to_bitcode = move || {
        let buffer = MemoryBuffer::create_from_memory_range(&terminated.as_bytes()[..terminated.len() - 1], "test");
        let context = Context::create();
        context.create_module_from_ir(buffer).unwrap().write_bitcode_to_memory().as_slice().to_vec()
    };
    std::thread::Builder::new().stack_size(64 << 20).spawn(convert_to_bitcode).unwrap().join().unwrap()
}

fn format_kernel(body: &str) -> String {
    format!("define amdgpu_kernel void @k(ptr addrspace(1) %p, ptr addrspace(1) %q) {{\n{body}\nret void\n}}\n")
}

fn format_copy_kernel(ty: &str) -> String {
    format_kernel(&format!("%x = load {ty}, ptr addrspace(1) %p, align 4\nstore {ty} %x, ptr addrspace(1) %q, align 4"))
}

fn format_nested(opening: &str, innermost: &str, closing: &str, depth: usize) -> String {
    opening.repeat(depth) + innermost + &closing.repeat(depth)
}

#[test]
fn types_nest_up_to_the_limit() {
    // The function's braces are one level.
    let format_nested_arrays = |depth| format_copy_kernel(&format_nested("[1 x ", "i32", "]", depth));
    let expected = compile_on_small_stack(format_copy_kernel("i32")).unwrap();
    assert_eq!(compile_on_small_stack(format_nested_arrays(MAX_NESTING - 1)).unwrap(), expected);
    for depth in [MAX_NESTING, 1_000_000] {
        assert_rejected(format_nested_arrays(depth), "brackets nest beyond the limit of 256");
    }

    let format_named_types = |depth: usize| {
        let types: String = (2..=depth).map(|level| format!("%t{level} = type {{ %t{} }}\n", level - 1)).collect();
        format!("%t1 = type {{ i32 }}\n{types}{}", format_copy_kernel(&format!("%t{depth}")))
    };
    assert_eq!(compile_on_small_stack(format_named_types(MAX_NESTING)).unwrap(), expected);
    assert_rejected(format_named_types(100_000), ":257: types nest beyond the limit of 256");
    assert_rejected(assemble_bitcode(&format_named_types(MAX_NESTING + 1)), "nests up to 256 deep");
}

#[test]
fn a_type_that_doubles_at_each_level_is_measured_once() {
    let types: String = (1..=40).map(|level| format!("%t{level} = type {{ %t{0}, %t{0} }}\n", level - 1)).collect();
    let format_gep = |ty| {
        format_kernel(&format!("%r = getelementptr {ty}, ptr addrspace(1) %p, i64 1\nstore i8 1, ptr addrspace(1) %r"))
    };
    let doubled = compile_on_small_stack(format!("%t0 = type {{ i8 }}\n{types}{}", format_gep("%t40")));
    assert_eq!(doubled.unwrap(), compile_on_small_stack(format_gep("[1099511627776 x i8]")).unwrap());
}

#[test]
fn constants_nest_up_to_the_limit() {
    let format_module = |depth: usize| {
        let sum = format_nested(
            "i64 xor (i64 add (",
            "i64 ptrtoint (ptr addrspace(1) @g to i64)",
            ", i64 1), i64 2)",
            depth / 2,
        );
        format!(
            "@g = addrspace(1) global i8 0\n{}",
            format_kernel(&format!("store {sum}, ptr addrspace(1) %p, align 8"))
        )
    };
    // The function, the innermost cast and its type have brackets too.
    let deepest = format_module(MAX_NESTING - 4);
    assert_eq!(compile_on_small_stack(&deepest).unwrap(), compile_on_small_stack(assemble_bitcode(&deepest)).unwrap());
    assert_rejected(format_module(100_000), "brackets nest beyond the limit of 256");
    assert_rejected(assemble_bitcode(&format_module(MAX_NESTING)), "constants that nest beyond the limit of 256");
}

#[test]
fn brackets_in_comments_and_strings_do_not_count() {
    let brackets = "[<(".repeat(MAX_NESTING);
    let source =
        format!("; \" {brackets}\n/* {brackets} */\nsource_filename = \"{brackets};\"\n{}", format_copy_kernel("i32"));
    assert_eq!(compile_on_small_stack(source).unwrap(), compile_on_small_stack(format_copy_kernel("i32")).unwrap());
}

#[test]
fn long_metadata_chain_compiles() {
    let chain: String = (0..100_000).map(|node| format!("!{node} = !{{!{}}}\n", node + 1)).collect();
    let module = format!("{}!chain = !{{!0}}\n{chain}!100000 = !{{}}\n", format_copy_kernel("i32"));
    assert_eq!(compile_on_small_stack(module).unwrap(), compile_on_small_stack(format_copy_kernel("i32")).unwrap());
}

#[test]
fn value_widths_are_limited() {
    for (max_type, oversized_type, limit) in [
        ("i4096", "i4097", "4096 bits"),
        ("<4096 x i8>", "<4097 x i8>", "4096 elements of i8"),
        ("<4 x i4096>", "<5 x i4096>", "4 elements of i4096"),
    ] {
        compile_on_small_stack(format_copy_kernel(max_type)).unwrap();
        assert_rejected(
            format_copy_kernel(oversized_type),
            &format!("values of type {oversized_type}; the limit is {limit}"),
        );
    }
    assert_rejected(format_copy_kernel("[65537 x i8]"), "up to 65536 bytes as a value");
    assert_rejected(
        format_kernel("store <2000000000 x i32> splat (i32 1), ptr addrspace(1) %p"),
        "limit of 65536 elements",
    );
}

#[test]
fn private_memory_is_limited_to_hardware_maximum() {
    let format_allocas = |count: usize, bytes: usize| {
        let format_alloca =
            |n| format!("%a{n} = alloca [{bytes} x i8], addrspace(5)\nstore volatile i8 1, ptr addrspace(5) %a{n}\n");
        format_kernel(&(0..count).map(format_alloca).collect::<String>())
    };
    compile_on_small_stack(format_allocas(1, 131_056)).unwrap();
    assert_rejected(format_allocas(1, 131_057), "gfx900 has 131056");
    assert_rejected(format_allocas(4300, 1_000_000), "gfx900 has 131056");
    assert_rejected(format_allocas(1, 1 << 40), "a private variable of 1099511627776 bytes");
}

#[test]
fn an_oversized_input_is_not_read() {
    assert_rejected(vec![0; gcnc::MAX_INPUT_BYTES + 1], "larger than the limit of 256 MiB");
}

#[test]
fn truncated_bitcode_is_an_error() {
    let bitcode = assemble_bitcode(include_str!("../examples/matmul.ll"));
    for length in (4..bitcode.len() / 2).step_by(101) {
        assert_rejected(&bitcode[..length], "<input>");
    }
}
