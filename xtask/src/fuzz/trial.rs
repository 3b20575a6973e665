//! A trial: one kernel, compiled with one set of flags, run, and compared with the host.

use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::compile::get_guaranteed_limits;
use super::kernel::{self, SLICE_BYTES, Workload};
use super::split;
use crate::limits::RegisterLimits;
use crate::random::Rng;
use crate::toolchain::{Compiler, Toolchain, find_dword_mismatch};

/// The stack size per lane, which covers the largest frames of all functions.
const STACK_BYTES: u32 = 64 << 10;

/// The instruction limit of a launch. Only an infinite loop reaches it.
const MAX_STEPS: u32 = 20_000_000;

/// A saved kernel's first line is this prefix, followed by its trial as JSON.
const HEADER: &str = "; trial v1: ";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub seed: u64,
    pub compiler: Compiler,
    pub gpu: String,
    pub limits: RegisterLimits,
    pub flags: Vec<String>,
    /// The value of `gcnc run --approximation`.
    pub approximation: Option<String>,
    /// The kernel calls functions, or may have a dynamic stack.
    #[serde(default)]
    pub has_calls: bool,
    /// The functions that llc compiles into a separate object, which lld links with the rest.
    #[serde(default, rename = "by_llc")]
    pub llc_functions: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Host,
    Compile,
    Run,
    Compare,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub stage: Stage,
    pub message: String,
}

impl Failure {
    /// Returns a key that failures with the same cause probably share: the message without its quotations, GPU and
    /// numbers.
    pub fn compute_signature(&self) -> String {
        let normalized = regex!(r"`[^`]*`|gfx\S*|\b0x[0-9a-f]+\b|\d+").replace_all(&self.message, "");
        let words: Vec<_> =
            normalized.split(|c: char| !c.is_alphabetic() && c != '_').filter(|word| word.len() > 2).collect();
        format!("{:?}: {}", self.stage, words.join(" "))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.stage, self.message)
    }
}

impl Trial {
    pub fn generate_random(seed: u64, gpu: &str, compiler: Compiler, has_calls: bool) -> Trial {
        let mut rng = Rng::new(seed, gpu);
        let (sgprs, vgprs) = get_guaranteed_limits(has_calls);
        let mut sample_limit = |guaranteed, max_limit| match rng.sample_below(20) {
            0..4 => None,
            // llc aborts under tight limits, and does not apply a kernel's to its callees.
            _ if compiler == Compiler::Llc && has_calls => None,
            _ if compiler == Compiler::Llc => Some(rng.sample_range(2 * guaranteed..=max_limit)),
            4..8 => Some(rng.sample_range(1..=guaranteed)),
            8..16 => Some(rng.sample_skewed(guaranteed..=2 * guaranteed)),
            _ => Some(rng.sample_range(guaranteed..=max_limit)),
        };
        let limits = RegisterLimits { sgpr: sample_limit(sgprs, 102), vgpr: sample_limit(vgprs, 96) };
        let mut flag_percentages = vec![(if gpu.starts_with("gfx9") { 25 } else { 0 }, "-mattr=-xnack")];
        if compiler == Compiler::Gcnc {
            flag_percentages.extend([
                (25, "-verify-machineinstrs"),
                (75, "--spill-heuristic=random"),
                (10, "--no-remat"),
                (10, "-O0"),
            ]);
            // `--opt` adds tail calls, and attributes that specify which implicit inputs a function needs.
            flag_percentages.extend(has_calls.then_some((15, "--opt")));
        }
        let flags = flag_percentages
            .into_iter()
            .filter(|&(percent, _)| rng.sample_bool(percent))
            .map(|(_, flag)| flag.into())
            .collect();
        let approximation = rng.choose(&[None, Some("low"), Some("high")]).map(String::from);
        Trial { seed, compiler, gpu: gpu.into(), limits, flags, approximation, has_calls, llc_functions: Vec::new() }
    }

    /// Returns a trial in which llc compiles `llc_functions`, and `compiler` the other functions.
    pub fn with_llc_functions(seed: u64, gpu: &str, compiler: Compiler, llc_functions: Vec<String>) -> Trial {
        let (limits, flags) = (RegisterLimits::NONE, Vec::new());
        Trial { seed, compiler, gpu: gpu.into(), limits, flags, approximation: None, has_calls: true, llc_functions }
    }

    /// Assigns a random, non-empty, proper subset of the functions of `module` to llc.
    pub fn assign_functions_to_llc(&mut self, module: &str) {
        let (mut rng, functions) =
            (Rng::new(self.seed, &format!("{} halves", self.gpu)), split::list_functions(module));
        while [0, functions.len()].contains(&self.llc_functions.len()) {
            self.llc_functions = functions.iter().filter(|_| rng.sample_bool(50)).cloned().collect();
        }
        // A kernel's limits would also apply to llc's functions, which are compiled without them.
        if self.is_kernel_compiled_by_gcnc() {
            self.limits = RegisterLimits::NONE;
        }
    }

    fn is_kernel_compiled_by_gcnc(&self) -> bool {
        self.compiler == Compiler::Gcnc && !self.llc_functions.contains(&format!("@{}", kernel::format_name(self.seed)))
    }

    /// Returns the same trial with llc as the compiler, and without limits.
    pub fn with_llc(&self) -> Trial {
        Trial {
            compiler: Compiler::Llc,
            limits: RegisterLimits::NONE,
            flags: Vec::new(),
            approximation: None,
            ..self.clone()
        }
    }

    pub fn save_file(&self, kernel: &str, path: &Path) -> Result<()> {
        Ok(fs::write(path, format!("{HEADER}{}\n{kernel}", serde_json::to_string(self)?))?)
    }

    /// Returns a saved trial and its kernel.
    pub fn load_file(path: &Path) -> Result<(Trial, String)> {
        let read_trial = || {
            let text = fs::read_to_string(path)?;
            let parts = text.strip_prefix(HEADER).and_then(|rest| rest.split_once('\n'));
            let (json, kernel) = parts.with_context(|| format!("the first line must start with '{HEADER}'"))?;
            anyhow::Ok((serde_json::from_str(json)?, kernel.to_owned()))
        };
        read_trial().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Runs the object that [`Trial::compile_kernel`] wrote to `directory`.
    pub fn execute_kernel(
        &self,
        toolchain: &Toolchain,
        workload: &Workload,
        expected: &[u8],
        directory: &Path,
    ) -> Result<Option<Failure>> {
        let flags = ["--trace".into(), format!("--seed={}", self.seed), format!("--max-steps={MAX_STEPS}")]
            .into_iter()
            .chain(self.has_calls.then(|| format!("--stack={STACK_BYTES}")))
            .chain(self.approximation.iter().map(|edge| format!("--approximation={edge}")));
        let output = match toolchain.launch_kernel(
            &directory.join("kernel.o"),
            &workload.create_launch(flags.collect()),
            directory,
        )? {
            Ok(output) => output,
            Err(message) => {
                let message = regex!(r"DEVID:.* n:\S+ ").replace(&message, "").into_owned();
                return Ok(Some(Failure { stage: Stage::Run, message }));
            }
        };
        let message =
            self.find_limit_violation(&output.log)?.or_else(|| describe_mismatch(&output.buffers[0], expected));
        let message = message.or_else(|| (output.buffers[1] != workload.input).then(|| "the input changed".into()));
        Ok(message.map(|message| Failure { stage: Stage::Compare, message }))
    }

    pub fn check_kernel(
        &mut self,
        toolchain: &Toolchain,
        kernel: &str,
        workload: &Workload,
        expected: &[u8],
        directory: &Path,
    ) -> Result<Option<Failure>> {
        match self.compile_kernel(toolchain, kernel, directory)? {
            None => self.execute_kernel(toolchain, workload, expected, directory),
            failure => Ok(failure),
        }
    }

    /// Compares the limits with the note's counts, which the launch trace shows.
    fn find_limit_violation(&self, trace: &str) -> Result<Option<String>> {
        for (bank, limit) in self.limits.iter().filter(|_| self.is_kernel_compiled_by_gcnc()) {
            let field = trace.split_whitespace().find_map(|word| word.strip_prefix(bank)?.strip_prefix("_count:"));
            let count: u32 = field.with_context(|| format!("the launch trace lacks {bank}_count"))?.parse()?;
            if count > limit {
                return Ok(Some(format!("{bank}_count is {count} under a limit of {limit}")));
            }
        }
        Ok(None)
    }
}

fn describe_mismatch(actual: &[u8], expected: &[u8]) -> Option<String> {
    let (index, actual, expected) = find_dword_mismatch(actual, expected)?;
    let words_per_slice = SLICE_BYTES as usize / 4;
    Some(format!(
        "word {} of slice {} is {actual:#x}; expected {expected:#x}",
        index % words_per_slice,
        index / words_per_slice
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_ignores_names_and_numbers_but_not_causes() {
        let compute_signature =
            |message: &str| Failure { stage: Stage::Run, message: message.into() }.compute_signature();
        assert_eq!(
            compute_signature("k12 at 0x1f0: v3 is pending"),
            compute_signature("k7 at 0xabc: v[10:11] is pending")
        );
        assert_ne!(
            compute_signature("k12 at 0x1f0: v3 is pending"),
            compute_signature("k12 at 0x1f0: v3 is out of range")
        );
    }
}
