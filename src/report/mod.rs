//! The resource usage and occupancy of the kernels in any compiler's code objects, and the changes between two builds.

mod diff;
pub(crate) mod occupancy;
mod render;
pub(crate) mod table;

pub use self::diff::{Diff, DiffStatus, KernelDiff, Metric, MetricChange};
pub use self::occupancy::{NextWave, OccupancyAnalysis};
pub use self::render::ReportFormat;
use crate::elf;
use crate::error::Result;
use crate::metadata::Kernel;
pub use crate::target::OccupancyLimiter;
use crate::target::Subtarget;

/// The kernels of some code objects, with their registers, spills, memory and occupancy.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// In the order in which they were added.
    pub kernels: Vec<KernelReport>,
}

/// One kernel of a [`Report`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelReport {
    /// The name under which its file was added.
    pub file: String,
    /// A target id without its triple, such as `gfx90a:xnack-`.
    pub gpu: String,
    /// Its entry in the note, with the register and spill counts and the memory sizes.
    pub metadata: Kernel,
    /// Waves per SIMD. Known on the GPUs that gcnc targets, and where a saved report has it.
    pub occupancy: Option<u32>,
    /// The resource that limits the occupancy. Known on the GPUs that gcnc targets.
    pub occupancy_limit: Option<OccupancyLimiter>,
    /// The bounds under which one more wave fits, if there are any.
    pub next_wave: Option<NextWave>,
}

impl Report {
    /// Adds the kernels of a code object, or of all those in an offload bundle, a HIP library or an archive.
    /// Returns the number of code objects, which is 0 for a file of any other kind.
    pub fn add(&mut self, file_name: &str, contents: &[u8]) -> Result<usize> {
        let (mut kernels, mut object_count) = (Vec::new(), 0);
        elf::for_each_code_object(contents, &mut |object| {
            let note = object.read_metadata()?;
            let gpu = object.format_target_id(&note);
            let create_report = |metadata| KernelReport::new(file_name.to_owned(), gpu.clone(), metadata);
            kernels.extend(note.kernels.into_iter().map(create_report));
            object_count += 1;
            Ok(())
        })?;
        self.kernels.append(&mut kernels);
        Ok(object_count)
    }
}

impl KernelReport {
    fn new(file: String, gpu: String, metadata: Kernel) -> KernelReport {
        let mut kernel = KernelReport { file, gpu, metadata, occupancy: None, occupancy_limit: None, next_wave: None };
        if let Ok(target) = Subtarget::new(kernel.get_processor(), "") {
            let analysis = occupancy::analyze_occupancy(&target, &kernel.metadata);
            kernel.occupancy = Some(analysis.waves);
            kernel.occupancy_limit = Some(analysis.limiter);
            kernel.next_wave = analysis.next_wave;
        }
        kernel
    }

    /// Returns [`gpu`](Self::gpu) without its features, such as `gfx90a`.
    pub fn get_processor(&self) -> &str {
        self.gpu.split(':').next().unwrap_or_default()
    }

    /// Returns the kernel's name, demangled if it is a C++ symbol.
    pub fn demangle_name(&self) -> String {
        demangle_symbol(&self.metadata.name)
    }
}

pub(crate) fn demangle_symbol(name: &str) -> String {
    // Without the prefix test, a kernel named `f` would demangle as the type `float`.
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}
