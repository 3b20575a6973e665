//! Code emission: encodes the final machine code, and writes a code object or assembly text.
//!
//! It corresponds to LLVM's `AMDGPUAsmPrinter` and its MC layer.

mod assembly;
mod dwarf;
mod machine_code;
mod object;
mod program_info;
mod resource_report;
mod sections;
mod usage;

pub use resource_report::{KernelFigures, format_remarks};

use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use self::machine_code::MachineCode;
use self::program_info::ProgramInfo;
use self::usage::FunctionUsage;
use crate::error::{Error, Result};
use crate::ir::{CallGraph, Definition, ModuleInfo};
use crate::metadata::{self, CodeObjectVersion, Metadata};
use crate::mir::{FunctionInfo, PhysicalFunction};
use crate::options::{FileType, Options};
use crate::target::{Features, Subtarget};

const KERNEL_ALIGN: usize = 256;
const DEVICE_FUNCTION_ALIGN: usize = 4;
/// `s_nop 0`, which fills the gaps in the code section.
const PADDING_WORD: u32 = 0xbf80_0000;
const CACHE_LINE_SIZE: usize = 64;
/// If the hardware prefetches past the last instruction, the code is padded to a cache line and then by this size.
const PREFETCH_BYTES: usize = 1024;

/// An encoded kernel or device function, with its resource usage.
pub struct EncodedFunction {
    name: String,
    body: PhysicalFunction,
    machine_code: MachineCode,
    info: FunctionInfo,
    /// Excludes its callees.
    usage: FunctionUsage,
    /// The occupancy that its LDS size and its work-group size allow.
    max_waves: u32,
}

impl AsRef<FunctionInfo> for EncodedFunction {
    fn as_ref(&self) -> &FunctionInfo {
        &self.info
    }
}

impl EncodedFunction {
    pub fn new(
        name: String,
        body: PhysicalFunction,
        info: FunctionInfo,
        max_waves: u32,
        target: &Subtarget,
    ) -> Result<EncodedFunction> {
        let machine_code = MachineCode::encode_function(&body, info.line, target)?;
        let usage = FunctionUsage::from_function(&body, &info);
        Ok(EncodedFunction { name, body, machine_code, info, usage, max_waves })
    }

    pub fn get_code_size(&self) -> u64 {
        self.machine_code.get_size() as u64
    }

    fn get_alignment(&self) -> usize {
        if self.info.is_device_function { DEVICE_FUNCTION_ALIGN } else { KERNEL_ALIGN }
    }
}

/// The contents of the output. The kernels in `functions` have the same order as in the metadata note.
pub struct EncodedModule {
    target: Subtarget,
    module_info: ModuleInfo,
    functions: Vec<EncodedFunction>,
    /// Parallel to `functions`.
    program_infos: Vec<ProgramInfo>,
}

impl EncodedModule {
    /// Computes the total resource usage of each of `functions`, and completes the metadata and the descriptors.
    pub fn new(
        target: Subtarget,
        mut module_info: ModuleInfo,
        functions: Vec<EncodedFunction>,
        call_graph: &CallGraph,
        options: &Options,
    ) -> Result<EncodedModule> {
        let version = module_info.code_object_version;
        let create_program_info = |(index, total): (usize, FunctionUsage)| {
            let function = &functions[index];
            ProgramInfo::new(
                function,
                total,
                usage::count_spills(&functions, index, call_graph),
                &target,
                version,
                options.force_dynamic_stack,
            )
            .map_err(|error| error.with_function(&function.name))
        };
        let totals = usage::compute_total_usage(&functions, call_graph, &target);
        let mut program_infos = totals.into_iter().enumerate().map(create_program_info).collect::<Result<Vec<_>>>()?;
        let kernel_infos = program_infos.iter_mut().filter(|program_info| program_info.descriptor.is_some());
        for (entry, program_info) in module_info.note.kernels.iter_mut().zip(kernel_infos) {
            set_resource_fields(entry, program_info, &target);
            if let Some(descriptor) = &mut program_info.descriptor {
                descriptor.kernarg_size = entry.kernarg_segment_size;
                entry.group_segment_fixed_size = descriptor.group_segment_fixed_size;
                entry.uses_dynamic_stack = (version >= CodeObjectVersion::V5).then_some(descriptor.uses_dynamic_stack);
            }
        }
        Ok(EncodedModule { target, module_info, functions, program_infos })
    }

    /// Returns the metadata of the kernel `function_index`, or the resource usage of a device function in that form.
    pub fn get_metadata_entry(&self, function_index: usize) -> metadata::Kernel {
        let name = &self.functions[function_index].name;
        self.get_metadata().kernels.iter().find(|entry| entry.name == *name).cloned().unwrap_or_else(|| {
            let mut entry = metadata::Kernel::new(name, Subtarget::MAX_GROUP_SIZE, self.target.wave_size());
            set_resource_fields(&mut entry, &self.program_infos[function_index], &self.target);
            entry
        })
    }

    pub fn get_code_size(&self) -> u64 {
        self.functions.iter().map(EncodedFunction::get_code_size).sum()
    }

    pub fn get_metadata(&self) -> &Metadata {
        &self.module_info.note
    }

    /// `allow_undefined` lets an hsaco leave undefined symbols to the loader.
    pub fn write_output(&self, file_type: FileType, allow_undefined: bool) -> Result<Vec<u8>> {
        match file_type {
            FileType::Assembly => assembly::print_assembly(self).map(String::into_bytes),
            FileType::Object => object::build_contents(self)?.into_relocatable(),
            FileType::Hsaco => object::build_contents(self)?.into_shared_object(allow_undefined),
            FileType::Null => Ok(Vec::new()),
        }
    }

    /// Returns, for each symbol, whether it is a declaration that no relocation refers to. The output omits those,
    /// because a linker would keep them and the loader would then require their definitions.
    fn find_unused_declarations(&self) -> Vec<bool> {
        let symbols = self.module_info.symbols.iter();
        let mut is_unused: Vec<_> = symbols.map(|symbol| matches!(symbol.definition, Definition::External)).collect();
        let relocations = self.functions.iter().flat_map(|function| &function.machine_code.relocations);
        let pointers = self.module_info.variables().flat_map(|variable| &variable.pointers);
        for index in relocations.map(|entry| entry.symbol).chain(pointers.map(|pointer| pointer.symbol.index())) {
            is_unused[index] = false;
        }
        is_unused
    }

    fn needs_prefetch_padding(&self) -> bool {
        self.target.has_features(Features::DEEP_PREFETCH) && !self.functions.is_empty()
    }

    /// Returns the byte range of each function in the code section.
    fn compute_code_ranges(&self) -> Vec<Range<usize>> {
        let assign_range = |end: &mut usize, function: &EncodedFunction| {
            let start = end.next_multiple_of(function.get_alignment());
            *end = start + function.machine_code.get_size();
            Some(start..*end)
        };
        self.functions.iter().scan(0, assign_range).collect()
    }

    /// Returns the index of each function's symbol.
    fn find_function_symbols(&self) -> Result<Vec<usize>> {
        let symbols = self.module_info.symbols.iter().enumerate();
        let code_symbols =
            symbols.filter(|(_, symbol)| matches!(symbol.definition, Definition::Kernel | Definition::Function));
        let indices_by_name: FxHashMap<_, _> = code_symbols.map(|(index, symbol)| (&symbol.name, index)).collect();
        let find_symbol = |EncodedFunction { name, .. }: &EncodedFunction| {
            indices_by_name
                .get(name)
                .copied()
                .ok_or_else(|| Error::internal(format!("the function '{name}' has no symbol")))
        };
        self.functions.iter().map(find_symbol).collect()
    }
}

fn set_resource_fields(entry: &mut metadata::Kernel, program_info: &ProgramInfo, target: &Subtarget) {
    entry.private_segment_fixed_size = program_info.scratch_size;
    entry.sgpr_count = program_info.sgpr_count;
    entry.vgpr_count = program_info.vgpr_count;
    entry.agpr_count = target.has_features(Features::MFMA).then_some(program_info.usage.agprs);
    entry.sgpr_spill_count = Some(program_info.spills.sgprs);
    entry.vgpr_spill_count = Some(program_info.spills.vgprs);
}
