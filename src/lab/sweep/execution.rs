//! Runs a sweep's code on the emulator, to count the executed spill code and to check the output.

use rayon::prelude::*;

use super::row::{RowStatus, SweepRow};
use super::{LoadedModule, SweepCase};
use crate::driver::staged::{CachedFunction, TraceLevel};
use crate::emulator::{Argument, Executable, Launch, Stats};
use crate::error::{Error, Result};
use crate::options::{FileType, Options};
use crate::spelling::format_suggestion;

/// A launch of one of the sweep's kernels.
#[derive(Debug)]
pub struct TestLaunch {
    /// The name under which the kernel's module was added.
    pub input_name: String,
    /// The kernel and its grid.
    pub launch: Launch,
    /// The initial arguments of each run.
    pub arguments: Vec<Argument>,
}

/// The arguments after `test` has run on code that was compiled without the sweep's limits.
pub struct ReferenceOutput<'a> {
    test: &'a TestLaunch,
    expected: Vec<Argument>,
}

impl TestLaunch {
    /// Returns the statistics and the final arguments.
    fn run_kernel(&self, code_object: &[u8]) -> Result<(Stats, Vec<Argument>)> {
        let mut arguments = self.arguments.clone();
        let stats = Executable::load(code_object)?.run(&self.launch, &mut arguments).map_err(Error::invalid)?;
        Ok((stats, arguments))
    }

    fn matches_kernel(&self, function: &CachedFunction) -> bool {
        function.is_kernel() && self.launch.kernel == function.name()
    }

    fn compute_expected_output(&self, modules: &[LoadedModule], options: &Options) -> Result<Vec<Argument>> {
        let module = modules.iter().find(|module| module.input.name == self.input_name);
        let functions = module.map_or(&[][..], |module| &module.functions);
        let Some(kernel) = functions.iter().find(|function| self.matches_kernel(function)) else {
            let suggestion = format_suggestion(&self.launch.kernel, functions.iter().map(CachedFunction::name));
            return Err(Error::invalid(format!("there is no such kernel{suggestion}")));
        };
        let result = kernel.compile_function(kernel.limits(), options, TraceLevel::Off);
        let module = result.map_err(|error| kernel.complete_error(error))?.module;
        Ok(self.run_kernel(&module.write_output(FileType::Object, false)?)?.1)
    }
}

pub fn compute_reference_outputs<'a>(
    tests: &'a [TestLaunch],
    modules: &[LoadedModule],
    options: &Options,
) -> Result<Vec<ReferenceOutput<'a>>> {
    let compute_output = |test: &'a TestLaunch| match test.compute_expected_output(modules, options) {
        Ok(expected) => Ok(ReferenceOutput { test, expected }),
        Err(error) => {
            let kernel_name = test.launch.kernel.escape_debug();
            Err(Error::invalid(format!("the launch of '{kernel_name}' in {}: {error}", test.input_name)))
        }
    };
    tests.par_iter().map(compute_output).collect()
}

impl SweepCase<'_> {
    /// Runs the kernel's launches, if it has any, and adds their counts or their failure to `row`.
    pub(super) fn run_launches(
        &self,
        mut row: SweepRow,
        write_object: impl Fn() -> Result<Vec<u8>>,
    ) -> Result<SweepRow> {
        for ReferenceOutput { test, expected } in self.reference_outputs {
            if test.input_name != self.input.name || !test.matches_kernel(self.kernel) {
                continue;
            }
            let (stats, actual) = match test.run_kernel(&write_object()?) {
                Ok(result) => result,
                Err(error) => return Ok(row.with_status(RowStatus::WrongOutput, error)),
            };
            *row.executed_scratch_dwords.get_or_insert(0) += stats.scratch_dwords;
            *row.executed_lane_moves.get_or_insert(0) += stats.lane_moves;
            if let Some(index) = actual.iter().zip(expected).position(|(actual, expected)| actual != expected) {
                return Ok(row.with_status(RowStatus::WrongOutput, format_args!("argument {} differs", index + 1)));
            }
        }
        Ok(row)
    }
}
