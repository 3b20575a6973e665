//! Reads a kernel's arguments and launch constraints, for its argument layout and its entry in the metadata note.

use super::attributes::{self, read_dimensions, read_integers, read_u32};
use super::llvm::{DataLayout, Type, TypeKind, Value};
use crate::error::{Error, Result};
use crate::legalize::arguments::{ArgumentLayout, KernelSignature};
use crate::metadata::{self, Access, AddressSpace, Argument, CodeObjectVersion, KernelKind, ValueKind};
use crate::target::Subtarget;

/// The module-level information that reading a kernel's signature needs.
pub struct SignatureReader<'a> {
    pub target: &'a Subtarget,
    pub layout: DataLayout<'a>,
    pub version: CodeObjectVersion,
    pub uses_printf: bool,
    pub opencl_version: Option<[u32; 2]>,
}

/// Each attribute, and the hidden argument that it declares unused.
const HIDDEN_ARGUMENT_ATTRIBUTES: [(&str, ValueKind); 6] = [
    ("amdgpu-no-hostcall-ptr", ValueKind::HiddenHostcallBuffer),
    ("amdgpu-no-multigrid-sync-arg", ValueKind::HiddenMultigridSyncArg),
    ("amdgpu-no-heap-ptr", ValueKind::HiddenHeapV1),
    ("amdgpu-no-default-queue", ValueKind::HiddenDefaultQueue),
    ("amdgpu-no-completion-action", ValueKind::HiddenCompletionAction),
    ("amdgpu-no-queue-ptr", ValueKind::HiddenQueuePtr),
];

/// OpenCL's metadata nodes that have one string for each parameter.
const ARGUMENT_METADATA_NAMES: [&str; 5] =
    ["kernel_arg_name", "kernel_arg_type", "kernel_arg_base_type", "kernel_arg_access_qual", "kernel_arg_type_qual"];

const IMAGE_TYPES: [&str; 12] = [
    "image1d_t",
    "image1d_array_t",
    "image1d_buffer_t",
    "image2d_t",
    "image2d_array_t",
    "image2d_array_depth_t",
    "image2d_array_msaa_t",
    "image2d_array_msaa_depth_t",
    "image2d_depth_t",
    "image2d_msaa_t",
    "image2d_msaa_depth_t",
    "image3d_t",
];

impl SignatureReader<'_> {
    /// Describes the arguments of `kernel`. `has_dynamic_lds_variable` is whether it reaches an LDS variable of size 0.
    pub fn read_signature(&self, kernel: Value, has_dynamic_lds_variable: bool) -> Result<KernelSignature> {
        let metadata_lists = ARGUMENT_METADATA_NAMES.map(|name| kernel.get_attached_metadata(name).unwrap_or_default());
        let explicit_arguments = (0..).zip(kernel.parameters()).map(|(index, parameter)| {
            let strings = metadata_lists
                .each_ref()
                .map(|list| list.get(index as usize).copied().flatten()?.get_metadata_string());
            self.read_argument(kernel, index, parameter, strings)
        });
        let explicit_arguments = explicit_arguments.collect::<Result<Vec<_>>>()?;

        let has_attribute = |name: &str| kernel.get_string_attribute(name).is_some();
        let has_lds_parameter =
            kernel.parameters().any(|parameter| get_address_space(parameter.ty()) == Some(AddressSpace::Local));
        let hidden_bytes = read_integers(kernel, "amdgpu-implicitarg-num-bytes", 1, 1)?.map(|list| list[0]);
        let disabled_arguments = HIDDEN_ARGUMENT_ATTRIBUTES.into_iter().filter(|(name, _)| has_attribute(name));
        Ok(KernelSignature {
            explicit_arguments,
            hidden_bytes: if has_attribute("amdgpu-no-implicitarg-ptr") { Some(0) } else { hidden_bytes },
            disabled_hidden_arguments: disabled_arguments.map(|(_, kind)| kind).collect(),
            uses_printf: self.uses_printf,
            uses_dynamic_lds: has_dynamic_lds_variable || has_lds_parameter,
        })
    }

    /// Returns the explicit argument for `parameter`, which has `index` in `kernel`, and its alignment.
    fn read_argument(
        &self,
        kernel: Value,
        index: u32,
        parameter: Value,
        [name, type_name, base_type, access, qualifiers]: [Option<String>; 5],
    ) -> Result<(Argument, u32)> {
        if kernel.has_parameter_string_attribute(index, "amdgpu-hidden-argument") {
            return Err(Error::unsupported("a parameter with the attribute \"amdgpu-hidden-argument\""));
        }
        let get_attribute = |name| kernel.get_parameter_attribute(index, name);
        let byref_type = kernel.get_parameter_type_attribute(index, "byref");
        let ty = byref_type.unwrap_or(parameter.ty());
        let size = self.layout.try_get_alloc_size(ty).and_then(|size| u32::try_from(size).ok());
        let size = size.ok_or_else(|| Error::unsupported(format!("an argument of type {ty}")))?;
        let declared_align = get_attribute("align").map(|align| align.min(1 << 31) as u32);
        let align = byref_type.and(declared_align).unwrap_or_else(|| self.layout.get_abi_align(ty));

        let qualifiers = qualifiers.unwrap_or_default();
        let has_qualifier = |word| qualifiers.split(' ').any(|qualifier| qualifier == word);
        let space = get_address_space(ty);
        let value_kind = match base_type.as_deref() {
            _ if has_qualifier("pipe") => ValueKind::Pipe,
            Some(name) if IMAGE_TYPES.contains(&name) => ValueKind::Image,
            Some("sampler_t") => ValueKind::Sampler,
            Some("queue_t") => ValueKind::Queue,
            _ if space == Some(AddressSpace::Local) => ValueKind::DynamicSharedPointer,
            _ if ty.get_address_space().is_some() => ValueKind::GlobalBuffer,
            _ => ValueKind::ByValue,
        };
        let access = match access.as_deref() {
            Some("read_only") => Some(Access::ReadOnly),
            Some("write_only") => Some(Access::WriteOnly),
            Some("read_write") => Some(Access::ReadWrite),
            _ => None,
        };
        let actual_access = get_attribute("noalias").and_then(|_| {
            let read_only = get_attribute("readonly").or(get_attribute("readnone")).map(|_| Access::ReadOnly);
            read_only.or(get_attribute("writeonly").map(|_| Access::WriteOnly))
        });
        let is_buffer = matches!(value_kind, ValueKind::GlobalBuffer | ValueKind::DynamicSharedPointer);
        let argument = Argument {
            access,
            actual_access,
            address_space: space.filter(|_| is_buffer),
            is_const: has_qualifier("const"),
            is_pipe: has_qualifier("pipe"),
            is_restrict: has_qualifier("restrict"),
            is_volatile: has_qualifier("volatile"),
            name: name.or_else(|| Some(parameter.name().into_owned())).filter(|name| !name.is_empty()),
            offset: 0,
            pointee_align: (space == Some(AddressSpace::Local)).then(|| declared_align.unwrap_or(1)),
            size,
            type_name: type_name.filter(|name| !name.is_empty()),
            value_kind,
        };
        Ok((argument, align))
    }

    /// Returns the note's entry for `kernel`. The emitter fills in the resource usage.
    pub fn read_kernel_metadata(
        &self,
        kernel: Value,
        name: &str,
        arguments: ArgumentLayout,
        max_group_size: u32,
    ) -> Result<metadata::Kernel> {
        let max_groups = read_integers(kernel, "amdgpu-max-num-workgroups", 3, 3)?;
        let get_max_groups =
            |axis: usize| Some(max_groups.as_ref()?[axis]).filter(|&count| count != 0 && count != u32::MAX);
        // 0,0,0 means no clusters, and 1024,1024,1024 means clusters of variable size.
        let cluster_dims =
            read_integers(kernel, "amdgpu-cluster-dims", 3, 3)?.filter(|dims| dims != &[0; 3] && dims != &[1024; 3]);
        let kinds = [("device-init", KernelKind::Init), ("device-fini", KernelKind::Fini)];
        let is_uniform = attributes::read_boolean(kernel, "uniform-work-group-size", false)?;
        Ok(metadata::Kernel {
            args: arguments.arguments,
            cluster_dims: cluster_dims.filter(|_| self.version >= CodeObjectVersion::V6),
            device_enqueue_symbol: read_enqueue_symbol(kernel),
            kernarg_segment_align: arguments.align,
            kernarg_segment_size: arguments.size,
            kind: kinds.into_iter().find_map(|(name, kind)| kernel.get_string_attribute(name).map(|_| kind)),
            language: self.opencl_version.map(|_| "OpenCL C".to_owned()),
            language_version: self.opencl_version,
            max_num_workgroups_x: get_max_groups(0),
            max_num_workgroups_y: get_max_groups(1),
            max_num_workgroups_z: get_max_groups(2),
            reqd_workgroup_size: read_dimensions(kernel, "reqd_work_group_size")?.map(Vec::from),
            uniform_work_group_size: (is_uniform && self.version >= CodeObjectVersion::V5).then_some(1),
            vec_type_hint: read_vector_type_hint(kernel)?,
            workgroup_size_hint: read_dimensions(kernel, "work_group_size_hint")?.map(Vec::from),
            ..metadata::Kernel::new(name, max_group_size, self.target.wave_size())
        })
    }
}

fn get_address_space(ty: Type) -> Option<AddressSpace> {
    use AddressSpace::*;
    [Generic, Global, Region, Local, Constant, Private].get(ty.get_address_space()? as usize).copied()
}

/// The section of the variables through which the runtime finds enqueued kernels.
pub const RUNTIME_HANDLE_SECTION: &str = ".amdgpu.kernel.runtime.handle";

/// Returns the variable through which the runtime finds the enqueued `kernel`.
fn find_runtime_handle(kernel: Value) -> Option<Value> {
    let handle = (*kernel.get_attached_metadata("associated")?.first()?)?.strip_pointer_casts();
    (handle.is_variable() && handle.get_section()? == RUNTIME_HANDLE_SECTION).then_some(handle)
}

fn read_enqueue_symbol(kernel: Value) -> Option<String> {
    Some(find_runtime_handle(kernel)?.name().into_owned())
}

fn read_vector_type_hint(kernel: Value) -> Result<Option<String>> {
    let Some(node) = kernel.get_attached_metadata("vec_type_hint") else { return Ok(None) };
    if let [Some(type_sample), signedness] = node[..]
        && let Some(signedness) = read_u32(signedness)
    {
        return Ok(Some(format_opencl_type(type_sample.ty(), signedness != 0)));
    }
    Err(Error::invalid("the metadata !vec_type_hint must be a value and an integer"))
}

fn format_opencl_type(ty: Type, signed: bool) -> String {
    match ty.kind() {
        TypeKind::Int(_) if !signed => format!("u{}", format_opencl_type(ty, true)),
        TypeKind::Int(8) => "char".to_owned(),
        TypeKind::Int(16) => "short".to_owned(),
        TypeKind::Int(32) => "int".to_owned(),
        TypeKind::Int(64) => "long".to_owned(),
        TypeKind::Int(_) | TypeKind::Half | TypeKind::Float | TypeKind::Double => ty.to_string(),
        TypeKind::Vector(element, count) => format!("{}{count}", format_opencl_type(element, signed)),
        _ => "unknown".to_owned(),
    }
}
