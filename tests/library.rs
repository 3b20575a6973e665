//! Tests the public API as an embedder uses it. The examples in docs/library.md are further tests.

#![cfg(feature = "llvm")]

use std::process::Command;
use std::sync::Barrier;
use std::{env, fs, thread};

use gcnc::emulator::{Argument, Executable, FaultKind, Launch, RunError};
use gcnc::inkwell::context::Context;
use gcnc::inkwell::memory_buffer::MemoryBuffer;
use gcnc::inkwell::module::Module;
use gcnc::{Error, ErrorKind, FileType, OptLevel, Options, Output, compile, compile_module, read_metadata};

const EXAMPLES: [&str; 5] = ["chacha", "histogram", "matmul", "reduce", "saxpy"];

fn read_example(name: &str) -> Vec<u8> {
    fs::read(format!("examples/{name}.ll")).unwrap()
}

fn create_options(gpu: &str) -> Options {
    let mut options = Options::default();
    options.gpu = Some(gpu.into());
    options.max_vgprs = Some(12);
    options
}

fn parse_module<'a>(context: &'a Context, text: &[u8]) -> Module<'a> {
    context.create_module_from_ir(MemoryBuffer::create_from_memory_range_copy(text, "module")).unwrap()
}

fn run_chacha(code: &Executable, output_size: usize) -> Result<Argument, RunError> {
    let mut arguments = [Argument::Buffer(vec![0; output_size]), Argument::Value(1u32.to_le_bytes().into())];
    code.run(&Launch::new("chacha", [1, 1, 1], [64, 1, 1]), &mut arguments)?;
    Ok(arguments[0].clone())
}

#[test]
fn all_input_forms_give_same_code_without_modifying_module() {
    let options = create_options("gfx900");
    for text in EXAMPLES.map(read_example) {
        let context = Context::create();
        let module = parse_module(&context, &text);
        let original_text = module.to_string();
        let expected = compile(&text, &options).unwrap().bytes;
        assert_eq!(compile(module.write_bitcode_to_memory().as_slice(), &options).unwrap().bytes, expected);
        assert_eq!(compile_module(&module, &options).unwrap().bytes, expected);
        assert_eq!(module.to_string(), original_text);
    }
}

#[test]
fn module_with_generic_allocas_compiles() {
    let text = br#"target triple = "amdgcn-amd-amdhsa"
        define amdgpu_kernel void @k() {
          %slot = alloca i32
          store volatile i32 1, ptr %slot
          ret void
        }"#;
    let (context, options) = (Context::create(), create_options("gfx900"));
    let module = parse_module(&context, text);
    assert!(module.verify().is_err());
    assert_eq!(compile_module(&module, &options).unwrap().bytes, compile(text, &options).unwrap().bytes);
}

#[test]
fn module_without_terminator_is_an_error() {
    let context = Context::create();
    let module = context.create_module("unfinished");
    let function = module.add_function("k", context.void_type().fn_type(&[], false), None);
    context.append_basic_block(function, "entry");
    let error = compile_module(&module, &create_options("gfx900")).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Syntax(_) | ErrorKind::Invalid(_)), "{error}");
}

#[test]
fn resource_usage_matches_metadata() {
    for (name, gpu) in EXAMPLES.into_iter().zip(["gfx908", "gfx700", "gfx942", "gfx803", "gfx900"]) {
        let mut options = create_options(gpu);
        let output = compile(&read_example(name), &options).unwrap();
        let ([usage], note) = (&output.kernels[..], read_metadata(&output.bytes).unwrap()) else { panic!("{name}") };
        let metadata = &note.kernels[0];
        assert_eq!((&*usage.name, note.target_id()), (name, Some(gpu)));
        assert_eq!([usage.sgprs, usage.vgprs], [metadata.sgpr_count, metadata.vgpr_count]);
        assert_eq!(usage.agprs, metadata.agpr_count.unwrap_or(0));
        assert_eq!(Some(usage.sgpr_spills), metadata.sgpr_spill_count);
        assert_eq!(Some(usage.vgpr_spills), metadata.vgpr_spill_count);
        assert_eq!(usage.scratch_bytes, metadata.private_segment_fixed_size);
        assert_eq!(usage.lds_bytes, metadata.group_segment_fixed_size);

        options.file_type = FileType::Null;
        assert_eq!(compile(&read_example(name), &options).unwrap().kernels, output.kernels);
    }
}

#[test]
fn concurrent_results_match_sequential_results() {
    fn assert_send_sync<T: Send + Sync>() {}
    assert_send_sync::<(Options, Output, Error, Executable, Launch, RunError)>();

    let options = create_options("gfx900");
    let mut sources = EXAMPLES.map(read_example).to_vec();
    sources.push(parse_module(&Context::create(), &sources[0]).write_bitcode_to_memory().as_slice().to_vec());
    sources.push(b"define nonsense".to_vec());
    let mut optimizing_options = options.clone();
    optimizing_options.optimize = Some(OptLevel::O2);
    let compile_all = || {
        let jobs = sources.iter().map(|source| (source, &options)).chain([(&sources[2], &optimizing_options)]);
        jobs.map(|(source, options)| compile(source, options).map(|output| output.bytes)).collect::<Vec<_>>()
    };
    let code = Executable::load(&compile(&sources[0], &options).unwrap().bytes).unwrap();
    let expected = (compile_all(), run_chacha(&code, 4096).unwrap());

    const THREAD_COUNT: usize = 8;
    let barrier = Barrier::new(THREAD_COUNT);
    thread::scope(|scope| {
        for _ in 0..THREAD_COUNT {
            scope.spawn(|| {
                barrier.wait();
                assert_eq!((compile_all(), run_chacha(&code, 4096).unwrap()), expected);
            });
        }
    });
}

#[test]
fn errors_have_expected_kinds() {
    let get_error_kind =
        |source: &str, gpu| compile(source.as_bytes(), &create_options(gpu)).unwrap_err().kind().clone();
    let format_kernel = |body| format!("define amdgpu_kernel void @k() {{\n{body}\nret void\n}}\n");
    // With debug information, LLVM's parser would verify the module itself, print and abort.
    let debug_version = "!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"Debug Info Version\", i32 3}";
    assert!(matches!(get_error_kind(&format_kernel("nonsense"), "gfx900"), ErrorKind::Syntax(_)));
    assert!(matches!(
        get_error_kind(&(format_kernel("%a = add i32 %a, 1") + debug_version), "gfx900"),
        ErrorKind::Invalid(_)
    ));
    assert!(matches!(get_error_kind(&format_kernel(""), "no-such-gpu"), ErrorKind::Invalid(_)));
    assert!(matches!(get_error_kind("define amdgpu_ps void @k() { ret void }", "gfx900"), ErrorKind::Unsupported(_)));
    assert!(compile(b"BC\xc0\xde\x35\x14\0\0", &create_options("gfx900")).is_err());
    assert!(matches!(read_metadata(b"\x7fELF").unwrap_err().kind(), ErrorKind::Invalid(_)));

    let code = Executable::load(&compile(&read_example("chacha"), &create_options("gfx900")).unwrap().bytes).unwrap();
    assert!(matches!(run_chacha(&code, 64), Err(RunError::Fault(fault)) if fault.kind == FaultKind::OutOfBounds));
    assert!(matches!(code.run(&Launch::new("other", [1; 3], [1; 3]), &mut []), Err(RunError::Launch(_))));
}

/// LLVM would write directly to the process's standard error, which only a parent process can capture.
#[test]
fn errors_print_nothing() {
    let child_output =
        Command::new(env::current_exe().unwrap()).args(["errors_have_expected_kinds", "--nocapture"]).output().unwrap();
    assert!(String::from_utf8_lossy(&child_output.stdout).contains("errors_have_expected_kinds ... ok\n"));
    assert_eq!(String::from_utf8_lossy(&child_output.stderr), "");
}

/// By default, LLVM's parser strips debug information that lacks a "Debug Info Version" flag.
#[test]
fn compiling_keeps_the_default_llvm_options() {
    let mut options = Options::default();
    (options.gpu, options.optimize) = (Some("gfx900".into()), Some(OptLevel::O2));
    compile(b"define amdgpu_kernel void @k() { ret void }", &options).unwrap();

    let context = Context::create();
    let buffer = MemoryBuffer::create_from_memory_range_copy(b"!llvm.dbg.cu = !{!0}\n!0 = !{}", "input");
    assert_eq!(context.create_module_from_ir(buffer).unwrap().get_global_metadata_size("llvm.dbg.cu"), 0);
}

#[test]
fn diff_classifies_changed_added_and_removed_kernels() {
    use gcnc::report::{Diff, DiffStatus, Metric, Report};

    let create_report = |inputs: [(&str, u32); 2]| {
        let mut report = Report::default();
        for (name, max_vgprs) in inputs {
            let mut options = create_options("gfx900");
            options.max_vgprs = Some(max_vgprs);
            report.add(name, &compile(&read_example(name), &options).unwrap().bytes).unwrap();
        }
        report
    };
    let (old, new) = (create_report([("chacha", 24), ("saxpy", 24)]), create_report([("chacha", 12), ("reduce", 24)]));
    let diff = Diff::new(&old, &new).unwrap();
    let actual: Vec<_> =
        diff.kernels.iter().map(|diff| (&*diff.kernel.file, diff.status, diff.is_regression())).collect();
    let expected = [
        ("chacha", DiffStatus::Changed, true),
        ("saxpy", DiffStatus::Removed, false),
        ("reduce", DiffStatus::Added, false),
    ];
    assert_eq!((diff.compared_count, &actual[..]), (1, &expected[..]));
    let change = diff.kernels[0].changes.iter().find(|change| change.metric == Metric::VgprSpills).unwrap();
    assert_eq!((change.old_value, Some(change.new_value)), (0, new.kernels[0].metadata.vgpr_spill_count));
}

/// With 12 VGPRs the calls must be inlined, and with 48 the callee is allocated first.
#[cfg(feature = "lab")]
#[test]
fn staged_compilation_matches_direct_compilation() {
    use gcnc::lab::{Explanation, RowStatus, Sweep};

    let chacha = String::from_utf8(read_example("chacha")).unwrap();
    let source = chacha.replace("amdgpu_kernel void @chacha", "internal void @chacha")
        + "define amdgpu_kernel void @caller(ptr addrspace(1) %out, i32 %rounds) {
             call void @chacha(ptr addrspace(1) %out, i32 %rounds)
             ret void
           }";
    let mut sweep = Sweep::default();
    sweep.options.gpu = Some("gfx900".into());
    sweep.vgprs = vec![12, 48];
    sweep.add("calls.ll", source.clone());
    let results = sweep.run().unwrap();
    assert_eq!(results.rows().len(), 2 * sweep.heuristics.len());
    for row in results.rows() {
        let mut options = sweep.options.clone();
        (options.max_vgprs, options.spill_heuristic) = (row.vgpr_limit, row.heuristic.parse().unwrap());
        let expected = &compile(source.as_bytes(), &options).unwrap().kernels[0];
        assert_eq!((row.status, row.sgprs, row.vgprs), (RowStatus::Ok, Some(expected.sgprs), Some(expected.vgprs)));
        assert_eq!(
            (row.scratch_bytes, row.vgpr_stores),
            (Some(expected.scratch_bytes), Some(expected.vgpr_spills.into()))
        );
        if row.heuristic == "cost" {
            let actual = &Explanation::new(source.as_bytes(), &options).unwrap().functions[0];
            assert_eq!(actual.has_calls, row.vgpr_limit == Some(48));
            assert_eq!((actual.vgprs, actual.scratch.total_bytes), (expected.vgprs, expected.scratch_bytes));
        }
    }
}
