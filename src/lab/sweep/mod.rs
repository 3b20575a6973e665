//! Compiles kernels with several spill heuristics under several register limits.
//!
//! A *case* is a kernel under a pair of limits. A *variant* is a heuristic or the `llc` baseline. The result has a row
//! for each case and variant.

mod baseline;
mod comparison;
mod configuration;
mod execution;
mod grouping;
mod measure;
mod page;
mod plan;
mod ranking;
mod results;
mod row;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::baseline::BaselineOutput;
use self::configuration::Configuration;
use self::execution::ReferenceOutput;
pub use self::execution::TestLaunch;
pub use self::plan::SweepPlan;
use self::plan::{PlannedKernel, get_shard_number};
pub use self::ranking::{Ranking, RankingEntry};
pub use self::results::{SweepResults, find_damaged_tail};
pub use self::row::{RowStatus, SweepRow};
use super::run_in_thread_pool;
use crate::driver::staged::{self, CachedFunction};
use crate::error::{Error, ErrorKind, Result};
use crate::options::Options;
use crate::regalloc::heuristics::Heuristic;
use crate::report::table::format_optional;

/// An experiment: each kernel is compiled with each heuristic, under each pair of limits.
///
/// Start from [`Sweep::default`], set fields, [`add`](Sweep::add) inputs and [`run`](Sweep::run).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sweep {
    /// How to compile. A sweep ignores their heuristic, and 0 threads means one for each processor.
    pub options: Options,
    /// The heuristics to compare, which must have distinct names. By default, the built-in ones.
    pub heuristics: Vec<Heuristic>,
    /// The SGPR limits. If it is empty, each kernel has only its own.
    pub sgprs: Vec<u32>,
    /// The VGPR limits. If it is empty, each kernel has only its own.
    pub vgprs: Vec<u32>,
    inputs: Vec<SweepInput>,
}

#[derive(Clone, Debug)]
pub(super) struct SweepInput {
    pub name: String,
    source: Vec<u8>,
}

pub(super) struct LoadedModule<'a> {
    pub input: &'a SweepInput,
    pub functions: Vec<CachedFunction>,
}

/// The settings that `gcnc sweep` adds to a [`Sweep`].
#[derive(Default)]
pub struct SweepOptions {
    /// The launches to run for each row of their kernels.
    pub launches: Vec<TestLaunch>,
    /// The `llc` to measure as a variant.
    pub llc_path: Option<PathBuf>,
    /// Distinguishes one build of `llc` from another.
    pub llc_identity: String,
    /// Distinguishes one build of gcnc from another.
    pub gcnc_identity: String,
    /// Compare with the optimum, in regions of at most this many instructions.
    pub region_size: Option<usize>,
    /// The only shard to measure.
    pub shard: Option<Shard>,
    /// Rows that are reused if their input, options and build are the same.
    pub cached_rows: SweepResults,
}

/// The progress of [`run_sweep`].
pub enum SweepEvent<'a> {
    /// The inputs are valid, and nothing has been measured yet.
    Started {
        /// The rows of all shards.
        plan: &'a SweepPlan,
        /// The number of cases in this shard.
        case_count: usize,
    },
    /// A case is complete. These are its rows that were not cached.
    CaseMeasured(&'a SweepResults),
}

/// One of several equal parts of a sweep.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// From 1 to `count`.
    pub number: usize,
    /// The number of shards.
    pub count: usize,
}

/// An SGPR limit and a VGPR limit.
pub(super) type LimitPair = (Option<u32>, Option<u32>);

/// A kernel under a pair of limits.
struct SweepCase<'a> {
    input: &'a SweepInput,
    kernel: &'a CachedFunction,
    limits: LimitPair,
    configuration: &'a Configuration,
    fingerprint: &'a str,
    reference_outputs: &'a [ReferenceOutput<'a>],
    /// Shared by the kernels of one input.
    baseline_output: &'a OnceLock<Result<BaselineOutput>>,
}

impl Default for Sweep {
    fn default() -> Sweep {
        let (options, heuristics) = (Options::default(), Heuristic::built_in());
        Sweep { options, heuristics, sgprs: Vec::new(), vgprs: Vec::new(), inputs: Vec::new() }
    }
}

impl Sweep {
    /// Adds the kernels of a module of LLVM IR, or of MIR before allocation. A repeated `name` is ignored.
    pub fn add(&mut self, name: &str, source: impl Into<Vec<u8>>) {
        if self.inputs.iter().all(|input| input.name != name) {
            self.inputs.push(SweepInput { name: name.to_owned(), source: source.into() });
        }
    }

    /// Fails if an input cannot be imported. A kernel that does not compile, or an impossible limit, is a row.
    pub fn run(&self) -> Result<SweepResults> {
        run_sweep(self, &SweepOptions::default(), &|_| Ok(())).map(|(_, results)| results)
    }

    fn list_variants(&self, sweep_options: &SweepOptions) -> Result<Vec<&str>> {
        let baseline_name = sweep_options.llc_path.as_ref().map(|_| SweepRow::BASELINE_NAME);
        let names: Vec<&str> = self.heuristics.iter().map(Heuristic::name).chain(baseline_name).collect();
        match (0..names.len()).find(|&index| names[..index].contains(&names[index])) {
            Some(index) => Err(Error::invalid(format!("two heuristics are called '{}'", names[index].escape_debug()))),
            None => Ok(names),
        }
    }

    /// Imports the inputs in parallel.
    pub(super) fn load_modules<'a>(&'a self) -> Result<Vec<LoadedModule<'a>>> {
        let load_module = |input: &'a SweepInput| {
            let options = Options { source_name: Some(input.name.clone()), ..self.options.clone() };
            match staged::load_functions(&input.source, &options) {
                Ok(functions) => Ok(LoadedModule { input, functions }),
                Err(error) if matches!(error.kind(), ErrorKind::Syntax(_)) => Err(error),
                Err(error) => Err(Error::invalid(format!("{}: {error}", input.name))),
            }
        };
        // Collecting in two steps makes the reported error independent of the thread schedule.
        self.inputs.par_iter().with_max_len(1).map(load_module).collect::<Vec<_>>().into_iter().collect()
    }

    pub(super) fn list_limit_pairs(&self) -> Vec<LimitPair> {
        let [sgpr_limits, vgpr_limits] = [&self.sgprs, &self.vgprs].map(|limits| -> BTreeSet<Option<u32>> {
            limits.iter().copied().map(Some).chain(limits.is_empty().then_some(None)).collect()
        });
        sgpr_limits.iter().flat_map(|&sgprs| vgpr_limits.iter().map(move |&vgprs| (sgprs, vgprs))).collect()
    }
}

/// Returns the plan of the whole sweep, and the rows of the shard. An error from `on_event` stops the sweep.
pub fn run_sweep<E: From<Error> + Send>(
    sweep: &Sweep,
    sweep_options: &SweepOptions,
    on_event: &(dyn Fn(SweepEvent) -> Result<(), E> + Sync),
) -> Result<(SweepPlan, SweepResults), E> {
    let variants = sweep.list_variants(sweep_options)?;
    run_in_thread_pool(sweep.options.threads, || {
        let (modules, limit_pairs) = (sweep.load_modules()?, sweep.list_limit_pairs());
        let reference_outputs =
            &execution::compute_reference_outputs(&sweep_options.launches, &modules, &sweep.options)?;
        let configuration = &Configuration::new(&sweep.options, sweep_options);
        let fingerprints: Vec<_> =
            sweep.inputs.iter().map(|input| configuration.compute_fingerprint(input, sweep_options)).collect();
        let baseline_outputs = vec![vec![OnceLock::new(); limit_pairs.len()]; modules.len()];
        let (mut cases, mut planned_kernels) = (Vec::new(), Vec::new());
        for (module_index, LoadedModule { input, functions }) in modules.iter().enumerate() {
            let fingerprint = &fingerprints[module_index];
            for kernel in functions.iter().filter(|function| function.is_kernel()) {
                planned_kernels.push(PlannedKernel {
                    input: input.name.clone(),
                    kernel: kernel.name().to_owned(),
                    gpu: kernel.target().name().to_owned(),
                    fingerprint: fingerprint.clone(),
                });
                cases.extend(limit_pairs.iter().zip(&baseline_outputs[module_index]).map(
                    |(&limits, baseline_output)| SweepCase {
                        input,
                        kernel,
                        limits,
                        configuration,
                        fingerprint,
                        reference_outputs,
                        baseline_output,
                    },
                ));
            }
        }
        let shard = sweep_options.shard.unwrap_or(Shard { number: 1, count: 1 });
        let plan = SweepPlan::new(shard.count, &variants, limit_pairs, planned_kernels);
        let is_in_shard = |(index, _): &(usize, _)| get_shard_number(*index, shard.count) == shard.number;
        let cases: Vec<_> = cases.iter().enumerate().filter(is_in_shard).map(|(_, case)| case).collect();
        on_event(SweepEvent::Started { plan: &plan, case_count: cases.len() })?;

        let cached_rows: FxHashMap<_, _> =
            sweep_options.cached_rows.rows.iter().map(|row| (row.get_key(), row)).collect();
        let complete_case = |case: &SweepCase| {
            let empty_row = case.create_empty_row();
            let find_row = |name: &str| cached_rows.get(&(empty_row.get_case_key(), name)).map(|&row| row.clone());
            let mut rows: Vec<SweepRow> = variants.iter().filter_map(|name| find_row(name)).collect();
            let is_missing = |name: &str| rows.iter().all(|row| row.heuristic != name);
            let measured = SweepResults { rows: case.measure_variants(sweep, sweep_options, is_missing)? };
            on_event(SweepEvent::CaseMeasured(&measured))?;
            rows.extend(measured.rows);
            Ok(rows)
        };
        let rows: Vec<_> = cases.into_par_iter().with_max_len(1).map(complete_case).collect::<Result<_, E>>()?;
        Ok((plan, SweepResults::default().merge(SweepResults { rows: rows.into_iter().flatten().collect() })))
    })
}

fn format_limit_pair((sgprs, vgprs): LimitPair) -> String {
    format!("{}/{}", format_optional(sgprs), format_optional(vgprs))
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Shard> {
        let parse_numbers =
            |(number, count): (&str, &str)| Some(Shard { number: number.parse().ok()?, count: count.parse().ok()? });
        let shard =
            text.split_once('/').and_then(parse_numbers).filter(|shard| (1..=shard.count).contains(&shard.number));
        shard.ok_or_else(|| Error::invalid("expected I/N, with I from 1 to N"))
    }
}
