//! Compiles an intercepted module, with the flags of `wrap` and the target of the compiler command.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result};
use gcnc::{CodeObjectVersion, FileType, OptLevel};

use super::Args;
use super::plan::Job;
use super::session::Session;
use crate::output;

/// Earlier versions of clang omit the module flag for their default code object version, which is 4.
const MIN_CLANG_WITH_VERSION_FLAG: u32 = 18;

/// The GPU and the target id features of a job. A module without functions names neither.
pub struct TargetFlags {
    gpu: Option<String>,
    features: Vec<String>,
}

impl TargetFlags {
    /// `job` is a `-cc1` job or a link.
    pub fn from_job(job: &Job) -> Self {
        let gpus = job.iter_separate_values("-target-cpu").chain(job.iter_joined_values("-plugin-opt=mcpu="));
        let lists = job.iter_separate_values("-target-feature").chain(job.iter_joined_values("-plugin-opt=-mattr="));
        let features = lists.filter_map(OsStr::to_str).flat_map(|list| list.split(','));
        let is_in_target_id = |feature: &&str| matches!(feature.get(1..), Some("xnack" | "sramecc"));
        Self {
            gpu: gpus.last().map(|gpu| gpu.to_string_lossy().into_owned()),
            features: features.filter(is_in_target_id).map(str::to_owned).collect(),
        }
    }
}

pub struct Backend<'a> {
    args: Args,
    session: &'a Session,
}

impl<'a> Backend<'a> {
    pub fn new(args: Args, session: &'a Session) -> Self {
        Self { args, session }
    }

    /// With `optimization_level`, LLVM's middle end runs first even without `--opt`.
    pub fn compile_module(
        &self,
        bitcode: &[u8],
        source_name: &str,
        target: &TargetFlags,
        file_type: FileType,
        optimization_level: Option<OptLevel>,
    ) -> Result<Vec<u8>> {
        let mut options = self.args.code_flags.to_options(Path::new(source_name))?;
        self.args.debug_flags.clone().update_options(&mut options);
        options.file_type = file_type;
        options.gpu = target.gpu.clone();
        let features = target.features.iter().chain([&options.features]).filter(|list| !list.is_empty());
        options.features = features.map(String::as_str).collect::<Vec<_>>().join(",");
        options.optimize = options.optimize.or(optimization_level);
        options.diagnostics.resource_remarks |= self.session.requests_resource_remarks;
        if self.session.clang_version < MIN_CLANG_WITH_VERSION_FLAG && !options.require_code_object_version {
            options.code_object_version = CodeObjectVersion::V4;
        }
        let mut log = String::new();
        let result = gcnc::compile_with_log(bitcode, &options, &mut log);
        output::print_stderr(&log);
        let gpu = target.gpu.as_deref().unwrap_or("AMDGPU");
        Ok(result.with_context(|| format!("cannot compile {source_name} for {gpu}"))?.bytes)
    }
}
