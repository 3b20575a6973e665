//! The readers of code objects and reports return a one-line error for a corrupt file, and never panic.
//!
//! `GCNC_READER_ROUNDS` sets the number of corrupt copies of each file.

use gcnc::emulator::Executable;
use gcnc::{Diff, FileType, Options, Report, ReportFormat};

const KERNEL: &str = "---\nname: _Z1kPi\nbody: |\n  bb.0:\n    $vgpr9 = V_MOV_B32_e32 1\n    S_ENDPGM 0\n...\n";
const VERSION_2_NOTE: &str = "---\nVersion: [ 1, 0 ]\nKernels:\n  - Name: k\n    SymbolName: 'k@kd'\n    Args:\n      \
    - { Size: 8, Align: 8, ValueKind: GlobalBuffer, AddrSpaceQual: Global }\n    CodeProps:\n      \
    KernargSegmentSize: 8\n      GroupSegmentFixedSize: 0\n      PrivateSegmentFixedSize: 0\n      \
    KernargSegmentAlign: 8\n      WavefrontSize: 64\n...\n";

fn compile_code_object(file_type: FileType, kernel_count: usize) -> Vec<u8> {
    let mut options = Options::default();
    options.gpu = Some("gfx90a".into());
    options.file_type = file_type;
    let source: String = (0..kernel_count).map(|index| KERNEL.replace("1k", &format!("2k{index}"))).collect();
    gcnc::compile(source.as_bytes(), &options).unwrap().bytes
}

/// Overwrites the note of `object`, which must be large enough, with a version 2 note.
fn replace_note_with_version_2(mut object: Vec<u8>) -> Vec<u8> {
    let start = object.windows(7).position(|window| window == b"AMDGPU\0").unwrap() - 12;
    let note_size = u32::from_le_bytes(object[start + 4..][..4].try_into().unwrap()) + 4;
    let mut note = [4, note_size, 10].map(u32::to_le_bytes).concat();
    note.extend(format!("AMD\0{VERSION_2_NOTE:\0<0$}", note_size as usize).bytes());
    object[start..][..note.len()].copy_from_slice(&note);
    object
}

fn create_bundle(object: &[u8]) -> Vec<u8> {
    let header = [1, 64, object.len() as u64, 8].map(u64::to_le_bytes).concat();
    [b"__CLANG_OFFLOAD_BUNDLE__", &header[..], b"hip-gpu0", object].concat()
}

fn compress_bundle(bundle: &[u8], method: u8) -> Vec<u8> {
    let payload = match method {
        0 => miniz_oxide::deflate::compress_to_vec_zlib(bundle, 1),
        _ => ruzstd::encoding::compress_to_vec(bundle, ruzstd::encoding::CompressionLevel::Fastest),
    };
    let sizes = [32 + payload.len() as u64, bundle.len() as u64, 0].map(u64::to_le_bytes).concat();
    [b"CCOB", &[3, 0, method, 0][..], &sizes, &payload].concat()
}

fn corrupt_file(file: &[u8], rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut copy = file.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..copy.len());
        match rng.u8(..8) {
            0 => copy.truncate(start + 1),
            1 | 2 => copy.iter_mut().skip(start & !3).take(rng.usize(1..=8)).for_each(|byte| *byte = 0xff),
            3 => copy.iter_mut().skip(start & !3).take(8).for_each(|byte| *byte = 0),
            4 => copy[start] ^= 1 << rng.u8(..8),
            _ => copy[start] = rng.u8(..),
        }
    }
    copy
}

fn fuzz_reader(file: &[u8], read_file: impl Fn(&[u8]) -> Result<Report, gcnc::Error>) {
    let original = read_file(file).unwrap();
    assert!(original.render(ReportFormat::Table).unwrap().contains("gfx90a"));
    let round_count = std::env::var("GCNC_READER_ROUNDS").map_or(1000, |round_count| round_count.parse().unwrap());
    let mut error_count = 0;
    for seed in 0..round_count {
        match read_file(&corrupt_file(file, &mut fastrand::Rng::with_seed(seed))) {
            Ok(report) => {
                for format in [ReportFormat::Table, ReportFormat::Yaml, ReportFormat::CodeProps] {
                    report.render(format).unwrap();
                }
                let saved = Report::from_json(report.render(ReportFormat::Json).unwrap().as_bytes()).unwrap();
                assert_eq!(Diff::new(&saved, &report).unwrap().regressions(), 0, "seed {seed}");
            }
            Err(error) => {
                assert!(!error.to_string().contains('\n'), "seed {seed}: {error}");
                error_count += 1;
            }
        }
    }
    assert!(error_count > 0);
}

fn read_report(file: &[u8]) -> Result<Report, gcnc::Error> {
    let mut report = Report::default();
    report.add("file", file).map(|_| report)
}

#[test]
fn corrupt_code_objects_do_not_panic() {
    for file_type in [FileType::Object, FileType::Hsaco] {
        fuzz_reader(&compile_code_object(file_type, 1), |file| {
            let load_error = Executable::load(file).err();
            assert!(load_error.is_none_or(|error| !error.to_string().contains('\n')));
            read_report(file)
        });
    }
}

#[test]
fn corrupt_version_2_notes_do_not_panic() {
    fuzz_reader(&replace_note_with_version_2(compile_code_object(FileType::Object, 2)), read_report);
}

#[test]
fn corrupt_bundles_do_not_panic() {
    let bundle = create_bundle(&compile_code_object(FileType::Hsaco, 1));
    for file in [compress_bundle(&bundle, 0), compress_bundle(&bundle, 1), bundle] {
        fuzz_reader(&file, read_report);
    }
}

#[test]
fn corrupt_saved_reports_do_not_panic() {
    let saved = read_report(&compile_code_object(FileType::Object, 1)).unwrap().render(ReportFormat::Json).unwrap();
    fuzz_reader(saved.as_bytes(), Report::from_json);
}
