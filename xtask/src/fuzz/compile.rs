//! Builds a trial's code object with one or two compilers, and retries with the limit that gcnc suggests when it
//! rejects one.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::split;
use super::trial::{Failure, Stage, Trial};
use crate::toolchain::{Compiler, ToolResult, Toolchain};

/// The lowest SGPR and VGPR limits that gcnc guarantees to accept.
const GUARANTEED_LIMITS: (u32, u32) = (20, 12);
/// The same for kernels with calls, where the calling convention reserves registers.
const GUARANTEED_LIMITS_WITH_CALLS: (u32, u32) = (42, 41);

pub fn get_guaranteed_limits(has_calls: bool) -> (u32, u32) {
    if has_calls { GUARANTEED_LIMITS_WITH_CALLS } else { GUARANTEED_LIMITS }
}

impl Trial {
    /// Compiles `kernel` into `directory`. A limit below the guaranteed minimum is raised to the lowest that gcnc
    /// accepts.
    pub fn compile_kernel(&mut self, toolchain: &Toolchain, kernel: &str, directory: &Path) -> Result<Option<Failure>> {
        let (object_path, kernel) = (directory.join("kernel.o"), &self.remove_unsupported_inreg(kernel));
        let result = if self.llc_functions.is_empty() {
            self.compile_with_retries(toolchain, kernel, &object_path)?
        } else {
            self.compile_and_link(toolchain, kernel, &object_path)?
        };
        Ok(result.err().map(|message| Failure { stage: Stage::Compile, message }))
    }

    /// Before gfx942, llc's callers pass `inreg` arguments in the scratch descriptor's registers, where no callee reads
    /// them.
    fn remove_unsupported_inreg(&self, kernel: &str) -> String {
        let [llc_module, _] = split::split_module(kernel, &self.llc_functions);
        let llc_module = if self.compiler == Compiler::Llc { kernel } else { &llc_module };
        let passes_in_sgprs = llc_module.lines().any(|line| line.contains(" call ") && line.contains(" inreg"));
        if passes_in_sgprs && self.gpu != "gfx942" { kernel.replace(" inreg", "") } else { kernel.to_owned() }
    }

    fn compile_and_link(&mut self, toolchain: &Toolchain, kernel: &str, object_path: &Path) -> Result<ToolResult<()>> {
        let ([llc_module, mut tested_module], clobber_function) =
            (split::split_module(kernel, &self.llc_functions), split::format_clobber_function(&self.gpu));
        if self.compiler == Compiler::Llc {
            tested_module += &clobber_function;
        }
        let objects = ["llc.o", "tested.o"].map(|name| object_path.with_file_name(name));
        let source = object_path.with_file_name("llc.ll");
        fs::write(&source, llc_module + &clobber_function)?;
        let features: Vec<_> = self.flags.iter().filter(|flag| flag.starts_with("-mattr")).cloned().collect();
        if let Err(message) = toolchain.compile_object(Compiler::Llc, &source, &self.gpu, &features, &objects[0])? {
            return Ok(Err(format!("llc: {message}")));
        }
        match self.compile_with_retries(toolchain, &tested_module, &objects[1])? {
            Ok(()) => toolchain.link_objects(&objects, object_path),
            error => Ok(error),
        }
    }

    fn compile_with_retries(
        &mut self,
        toolchain: &Toolchain,
        kernel: &str,
        object_path: &Path,
    ) -> Result<ToolResult<()>> {
        let (source, (guaranteed_sgprs, guaranteed_vgprs)) =
            (object_path.with_extension("ll"), get_guaranteed_limits(self.has_calls));
        let uses_limit_flags = self.compiler == Compiler::Gcnc;
        fs::write(&source, if uses_limit_flags { kernel.to_owned() } else { self.limits.inject_attributes(kernel) })?;
        let mut last_suggestion_key = None;
        loop {
            let mut flags = self.flags.clone();
            if uses_limit_flags {
                flags.extend(self.limits.iter().map(|(bank, limit)| format!("--max-{bank}={limit}")));
            }
            let Err(message) = toolchain.compile_object(self.compiler, &source, &self.gpu, &flags, object_path)? else {
                return Ok(Ok(()));
            };
            let suggestion = regex!(r"([SV])GPRs cannot be kept; the smallest that works is (\d+)").captures(&message);
            let suggestion = suggestion.and_then(|captures| Some((&captures[1] == "S", captures[2].parse().ok()?)));
            let function_name = message.split('\'').nth(1).unwrap_or_default();
            match suggestion.map(|(is_sgpr, min_limit)| (Some((is_sgpr, function_name.to_owned())), is_sgpr, min_limit))
            {
                // A second suggestion for the same bank and function shows that the first was wrong.
                Some((key, is_sgpr, min_limit))
                    if last_suggestion_key != key && self.raise_limit(is_sgpr, min_limit) =>
                {
                    last_suggestion_key =
                        key.filter(|_| min_limit <= if is_sgpr { guaranteed_sgprs } else { guaranteed_vgprs });
                }
                _ => return Ok(Err(message)),
            }
        }
    }

    /// Raises a rejected limit to `min_limit`, but not above the guaranteed minimum. Returns whether any limit changed.
    fn raise_limit(&mut self, is_sgpr: bool, min_limit: u32) -> bool {
        let (previous_limits, (guaranteed_sgprs, guaranteed_vgprs)) =
            (self.limits, get_guaranteed_limits(self.has_calls));
        let raise_to_minimum = |limit: &mut Option<u32>, minimum: u32| *limit = limit.map(|limit| limit.max(minimum));
        match is_sgpr {
            true if min_limit <= guaranteed_sgprs => raise_to_minimum(&mut self.limits.sgpr, min_limit),
            false if min_limit <= guaranteed_vgprs => raise_to_minimum(&mut self.limits.vgpr, min_limit),
            _ => {
                raise_to_minimum(&mut self.limits.sgpr, guaranteed_sgprs);
                raise_to_minimum(&mut self.limits.vgpr, guaranteed_vgprs);
            }
        }
        self.limits != previous_limits
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::RegisterLimits;

    #[test]
    fn a_rejected_limit_is_raised_only_up_to_the_guaranteed_minimum() {
        let mut trial = Trial::generate_random(0, "gfx900", Compiler::Gcnc, false);
        trial.limits = RegisterLimits { sgpr: Some(3), vgpr: Some(2) };
        assert!(trial.raise_limit(true, 14));
        assert_eq!(trial.limits, RegisterLimits { sgpr: Some(14), vgpr: Some(2) });
        assert!(trial.raise_limit(false, 13));
        assert_eq!(trial.limits, RegisterLimits { sgpr: Some(GUARANTEED_LIMITS.0), vgpr: Some(GUARANTEED_LIMITS.1) });
        assert!(!trial.raise_limit(false, 13));
    }
}
