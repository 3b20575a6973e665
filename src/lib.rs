//! A compiler back end for AMD GCN GPUs: LLVM IR in, a code object out.
//!

// The page's examples are tests, which need both features.
#![cfg_attr(any(all(feature = "llvm", feature = "lab"), not(doctest)), doc = include_str!("../docs/library.md"))]
#![cfg_attr(
    not(all(feature = "llvm", feature = "lab")),
    allow(dead_code, unused_imports, reason = "parts of the core have callers only in `frontend` or `lab`")
)]
#![warn(missing_docs)]
#![deny(unsafe_code, clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod codegen;
mod driver;
mod elf;
pub mod emulator;
mod error;
#[cfg(feature = "llvm")]
#[allow(unsafe_code, reason = "it calls LLVM")]
mod frontend;
mod ir;
#[cfg(feature = "lab")]
pub mod lab;
mod legalize;
pub mod metadata;
mod mir;
mod options;
mod regalloc;
pub mod report;
mod source;
mod spelling;
mod statistics;
mod target;
mod transforms;

/// The version of inkwell whose modules [`compile_module`] takes.
#[cfg(feature = "llvm")]
pub use inkwell;

pub use codegen::emit::KernelFigures;
#[cfg(feature = "llvm")]
pub use driver::compile_module;
pub use driver::{Output, compile, compile_with_log};
pub use elf::read_metadata;
pub use error::{Error, ErrorKind};
#[cfg(feature = "llvm")]
pub use frontend::llvm_version;
#[cfg(feature = "lab")]
pub use lab::{Sweep, SweepResults};
pub use metadata::CodeObjectVersion;
pub use options::{Diagnostics, FileType, Library, OptLevel, Options, PassSelection};
pub use regalloc::heuristics::{Candidate, Heuristic, SpillHeuristic};
pub use report::{Diff, Report, ReportFormat};
pub use source::MAX_INPUT_BYTES;
pub use target::Bank;

/// Items for the `gcnc` command only. They are not part of the public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::codegen::list_passes;
    #[cfg(feature = "lab")]
    pub use crate::lab::{
        decision_log::generate_decision_log,
        sweep::{Shard, SweepEvent, SweepOptions, SweepPlan, TestLaunch, find_damaged_tail, run_sweep},
    };
    pub use crate::options::BitcodeGuard;
    pub use crate::source::strip_bom;
    pub use crate::spelling::find_closest_match;
}
