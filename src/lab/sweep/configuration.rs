//! Identifies the settings under which rows were measured, so that only equal settings are reused or compared.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::{SweepInput, SweepOptions};
use crate::options::Options;
use crate::regalloc::heuristics::Heuristic;

/// The settings that all inputs of a sweep share.
pub struct Configuration {
    /// Covers every option that can change a row, the gcnc binary and the baseline compiler.
    pub hash: String,
    /// The main non-default settings, as command-line flags. It is only a label.
    pub flags: String,
}

pub fn compute_hash(value: impl Hash) -> String {
    format!("{:016x}", FxBuildHasher.hash_one(value))
}

impl Configuration {
    pub fn new(options: &Options, sweep_options: &SweepOptions) -> Configuration {
        let options =
            Options { threads: 0, source_name: None, spill_heuristic: Heuristic::default(), ..options.clone() };
        let compilers = (env!("CARGO_PKG_VERSION"), &sweep_options.gcnc_identity, &sweep_options.llc_identity);
        Configuration {
            hash: compute_hash((
                format!("{options:?}"),
                sweep_options.region_size,
                sweep_options.launches.is_empty(),
                compilers,
            )),
            flags: format_flags(&options, sweep_options),
        }
    }

    /// Returns a hash of the configuration, and of the contents and launches of `input`.
    pub fn compute_fingerprint(&self, input: &SweepInput, sweep_options: &SweepOptions) -> String {
        let launches: Vec<_> = sweep_options.launches.iter().filter(|launch| launch.input_name == input.name).collect();
        compute_hash((&self.hash, &input.source, format!("{launches:?}")))
    }
}

fn format_flags(options: &Options, sweep_options: &SweepOptions) -> String {
    let version = u32::from(options.code_object_version);
    let flags = [
        options.gpu.as_ref().filter(|gpu| gpu.contains(':')).map(|gpu| format!("mcpu={gpu}")),
        (!options.features.is_empty()).then(|| format!("mattr={}", options.features)),
        options.require_code_object_version.then(|| format!("amdhsa-code-object-version={version}")),
        options.optimize.map(|level| format!("opt={level:?}")),
        options.contract_floats.then(|| "fp-contract=fast".into()),
        options.split_fmuladd.then(|| "fp-contract=off".into()),
        options.max_sgprs.map(|limit| format!("max-sgpr={limit}")),
        options.max_vgprs.map(|limit| format!("max-vgpr={limit}")),
        options.skip_rematerialisation.then(|| "no-remat".into()),
        options.force_dynamic_stack.then(|| "force-dynamic-stack".into()),
        (!options.passes.skip.is_empty()).then(|| format!("skip-pass={}", options.passes.skip.join(","))),
        options.skip_check.then(|| "no-check".into()),
        (!sweep_options.launches.is_empty()).then(|| "manifest".into()),
        sweep_options.region_size.map(|size| format!("optimum={size}")),
        sweep_options.llc_path.as_ref().map(|path| format!("baseline={}", path.display())),
    ];
    let libraries = options.libraries.iter().map(|library| format!("link={}", library.name));
    flags.into_iter().flatten().chain(libraries).collect::<Vec<_>>().join(" ")
}
