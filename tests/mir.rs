//! MIR as input: it resumes a compilation exactly, and corrupt text never causes a panic.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use gcnc::{ErrorKind, FileType, Options, compile};

fn list_files(directory: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|actual| actual == extension));
    paths.sort();
    assert!(!paths.is_empty(), "no .{extension} file in {directory}");
    paths
}

fn create_options(gpu: &str) -> Options {
    let mut options = Options::default();
    options.gpu = Some(gpu.to_owned());
    options.file_type = FileType::Object;
    options.diagnostics.verify_passes = true;
    options
}

/// The names of all passes, from the list in the message about an unknown one.
#[cfg(feature = "llvm")]
fn list_pass_names() -> Vec<String> {
    let mut options = create_options("gfx900");
    options.passes.stop_after = Some("?".to_owned());
    let message = compile(b"", &options).unwrap_err().to_string();
    let names = message.rsplit("the passes are ").next().unwrap().split(", ");
    names.map(str::to_owned).collect()
}

#[cfg(feature = "llvm")]
#[test]
fn stopping_and_resuming_gives_the_same_object() {
    let passes = list_pass_names();
    assert!(passes.len() > 5, "{passes:?}");
    let mut paths = [
        list_files("examples", "ll"),
        list_files("tests/cases/metadata", "ll"),
        list_files("tests/cases/execute", "ll"),
    ]
    .concat();
    paths.retain(|path| fs::metadata(path).unwrap().len() < 64 * 1024);
    // The files cycle through the GPUs, and alternate between limits and none.
    let gpus = ["gfx900", "gfx700", "gfx942", "gfx803", "gfx90a"];
    for (index, (path, gpu)) in paths.iter().zip(gpus.iter().cycle()).enumerate() {
        let mut full_options = create_options(gpu);
        (full_options.max_sgprs, full_options.max_vgprs) =
            if index % 2 == 0 { (Some(24), Some(16)) } else { (None, None) };
        let source = fs::read(path).unwrap();
        let compile_bytes = |input: &[u8], options: &Options| {
            compile(input, options).unwrap_or_else(|error| panic!("{path:?} on {gpu}: {error}")).bytes
        };
        let expected = compile_bytes(&source, &full_options);
        for (pass_index, pass) in passes.iter().enumerate() {
            let mut stop_options = full_options.clone();
            stop_options.passes.stop_after = Some(pass.clone());
            stop_options.passes.simplify_mir = (index + pass_index) % 2 == 0;
            // The file must carry the target, the limits and the pass to resume after.
            let mut resume_options = Options::default();
            resume_options.file_type = FileType::Object;
            resume_options.passes.start_after = (pass_index % 3 == 0).then(|| pass.clone());
            assert!(
                compile_bytes(&compile_bytes(&source, &stop_options), &resume_options) == expected,
                "{path:?} on {gpu}, after {pass}"
            );
        }
    }
}

/// Replaces a token, or removes, repeats or moves a line. Tokens come from the same text, so much of it stays valid.
fn corrupt_text(text: &str, rng: &mut Rng) -> String {
    const UNUSUAL_TOKENS: [&str; 12] =
        ["0", "-1", "255", "4294967295", "99999999999", "$exec", "$m0", "$vcc", "$noreg", "[]", "@0.lo(0)", "é\t\"{"];
    let mut lines: Vec<String> = text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect();
    for _ in 0..rng.usize(1..4) {
        let (target_index, source_index) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        let mut choose_token = |line: usize| {
            let tokens = lines[line].split([' ', ',', ':', '[', ']']).filter(|token| !token.is_empty());
            rng.choice(tokens.map(str::to_owned).collect::<Vec<_>>()).unwrap_or_default()
        };
        let (old, new) = (choose_token(target_index), choose_token(source_index));
        match rng.u8(..8) {
            0 => lines[target_index].clear(),
            1 => lines.insert(target_index, lines[source_index].clone()),
            2 => lines.swap(target_index, source_index),
            3 => lines[target_index] = lines[target_index].replacen(&old, rng.choice(UNUSUAL_TOKENS).unwrap(), 1),
            4 => lines[target_index] = lines[target_index].replacen(&old, &new, 1),
            _ => {
                let digit = rng.digit(10).to_string();
                lines[target_index] = lines[target_index].replacen(
                    &old,
                    &(old.trim_end_matches(char::is_numeric).to_owned() + &digit),
                    1,
                );
            }
        }
    }
    lines.join("\n")
}

/// `MIR_SEEDS` sets the number of corrupt texts.
#[test]
fn corrupt_text_is_rejected_or_compiled() {
    let lit_directories = ["mir", "machine-scheduler", "frame", "branch-folder", "insert-waits", "hazards"];
    let mut samples: Vec<String> = lit_directories
        .iter()
        .flat_map(|directory| list_files(&format!("tests/lit/{directory}"), "mir"))
        .chain(list_files("src/mir/text/samples", "mir"))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    for directory in ["ir-text", "canonicalize-cfg", "insert-waterfall-loops", "lower-tail-calls", "promote-alloca"] {
        for path in list_files(&format!("tests/lit/{directory}"), "mir") {
            let text = fs::read_to_string(path).unwrap();
            samples.push(text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with(';')).collect());
        }
    }
    let allocations = list_files("src/regalloc/checker/samples", "mir");
    samples.extend(allocations.iter().map(|path| fs::read_to_string(path).unwrap()));
    let seed_count = std::env::var("MIR_SEEDS").map_or(3000, |count| count.parse().unwrap());
    let mut success_count = 0;
    for seed in 0..seed_count {
        let rng = &mut Rng::with_seed(seed);
        let text = corrupt_text(rng.choice(&samples).unwrap(), rng);
        let mut full_options = create_options(rng.choice(["gfx700", "gfx803", "gfx900", "gfx900", "gfx942"]).unwrap());
        full_options.source_name = Some("corrupt.mir".to_owned());
        let mut print_options = full_options.clone();
        print_options.passes.only = vec!["none".to_owned()];
        print_options.passes.simplify_mir = rng.bool();

        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let printed = compile(text.as_bytes(), &print_options)?.bytes;
            assert!(
                compile(&printed, &print_options).unwrap().bytes == printed,
                "the text changes when it is read again"
            );
            compile(text.as_bytes(), &full_options)
        }));
        match result.unwrap_or_else(|_| panic!("seed {seed} on {:?}:\n{text}", full_options.gpu)) {
            Ok(_) => success_count += 1,
            Err(error) => {
                let max_line_count = if matches!(error.kind(), ErrorKind::Syntax(_)) { 3 } else { 1 };
                let is_user_error = !matches!(error.kind(), ErrorKind::Internal(_))
                    && error.to_string().lines().count() <= max_line_count;
                assert!(is_user_error, "seed {seed} on {:?}: {error}\n{text}", full_options.gpu);
            }
        }
    }
    assert!(success_count > seed_count / 20, "only {success_count} of {seed_count} texts were valid");
}
