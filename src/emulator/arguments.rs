//! Builds the kernel argument segment from the argument list in the metadata note.

use super::launch::{Argument, Launch};
use super::memory::{MAX_BUFFERS, PRIVATE_APERTURE, QUEUE_ADDRESS, SHARED_APERTURE, get_buffer_address};
use super::uninitialized::UninitializedFill;
use crate::error::{Error, Result};
use crate::metadata::{self, AddressSpace, Kernel, ValueKind};
use crate::target::Subtarget;

/// Exceeds the limit of every runtime. It only bounds the allocation that a corrupt note can cause.
const MAX_SEGMENT_BYTES: u32 = 1 << 20;

pub struct KernargSegment {
    pub bytes: Vec<u8>,
    /// The LDS size of a work-group: the kernel's static LDS, then the dynamic LDS, then that of the arguments.
    pub lds_bytes: u32,
}

pub fn iter_explicit_arguments(kernel: &Kernel) -> impl Iterator<Item = &metadata::Argument> {
    kernel.args.iter().filter(|parameter| !parameter.value_kind.is_hidden())
}

pub fn build_kernarg_segment(
    target: &Subtarget,
    kernel: &Kernel,
    fixed_lds: u32,
    launch: &Launch,
    arguments: &[Argument],
    initial_fill: &mut UninitializedFill,
) -> Result<KernargSegment> {
    check_argument_limits(kernel, arguments)?;
    // The segment is aligned to 16 bytes, and compilers widen its loads accordingly.
    let mut bytes = initial_fill.generate_bytes(kernel.kernarg_segment_size.next_multiple_of(16) as usize);
    let mut lds_end = u64::from(fixed_lds) + u64::from(launch.dynamic_lds);
    for (index, (parameter, argument)) in iter_explicit_arguments(kernel).zip(arguments).enumerate() {
        let takes_lds = parameter.value_kind == ValueKind::DynamicSharedPointer;
        let create_mismatch_error = |actual: &str| {
            let expected = match parameter.value_kind {
                ValueKind::GlobalBuffer if parameter.size == 8 => "a buffer".to_owned(),
                ValueKind::GlobalBuffer => describe_narrow_pointer(parameter),
                ValueKind::DynamicSharedPointer => "LDS".to_owned(),
                _ => format!("a value of {} bytes", parameter.size),
            };
            Error::invalid(format!("argument {} must be {expected}, not {actual}", index + 1))
        };
        let value = match argument {
            Argument::Value(value) if value.len() == parameter.size as usize && !takes_lds => value,
            Argument::Buffer(buffer) if parameter.size == 8 => {
                &get_buffer_address(index, buffer.len()).to_le_bytes()[..]
            }
            Argument::Lds(size) if takes_lds => {
                let start = lds_end.next_multiple_of(parameter.pointee_align.unwrap_or(1).max(16).into());
                lds_end = start + u64::from(*size);
                &start.to_le_bytes()
            }
            Argument::Value(value) => return Err(create_mismatch_error(&format!("a value of {} bytes", value.len()))),
            Argument::Buffer(_) => return Err(create_mismatch_error("a buffer")),
            Argument::Lds(_) => return Err(create_mismatch_error("LDS")),
        };
        write_argument(&mut bytes, parameter, value)?;
    }
    if lds_end > target.lds_size().into() {
        return Err(Error::invalid(format!("a group needs {lds_end} bytes of LDS; the GPU has {}", target.lds_size())));
    }
    for parameter in kernel.args.iter().filter(|parameter| parameter.value_kind.is_hidden()) {
        write_argument(
            &mut bytes,
            parameter,
            &get_hidden_argument(parameter.value_kind, launch, lds_end - u64::from(fixed_lds)).to_le_bytes(),
        )?;
    }
    Ok(KernargSegment { bytes, lds_bytes: lds_end as u32 })
}

/// Describes a pointer argument that is too narrow for a buffer's address.
fn describe_narrow_pointer(parameter: &metadata::Argument) -> String {
    let address_space = match parameter.address_space {
        Some(AddressSpace::Private) => "private ",
        Some(AddressSpace::Region) => "region ",
        _ => "",
    };
    format!("the value of a {}-byte {address_space}pointer", parameter.size)
}

fn check_argument_limits(kernel: &Kernel, arguments: &[Argument]) -> Result<()> {
    let get_buffer_size =
        |argument: &Argument| if let Argument::Buffer(bytes) = argument { bytes.len() as u64 } else { 0 };
    let (expected, actual) = (iter_explicit_arguments(kernel).count(), arguments.len());
    let message = if actual != expected {
        format!("the kernel takes {expected} arguments, not {actual}")
    } else if actual > MAX_BUFFERS {
        format!("{actual} arguments are beyond the limit of {MAX_BUFFERS}")
    } else if kernel.kernarg_segment_size > MAX_SEGMENT_BYTES {
        format!("the arguments take more than the limit of {MAX_SEGMENT_BYTES} bytes")
    } else if arguments.iter().map(get_buffer_size).sum::<u64>() > Launch::MAX_BUFFER_BYTES {
        format!("the buffers take more than the limit of {} bytes", Launch::MAX_BUFFER_BYTES)
    } else {
        return Ok(());
    };
    Err(Error::invalid(message))
}

/// Writes the little-endian `value`, truncated or zero-extended to the size of `parameter`.
fn write_argument(segment: &mut [u8], parameter: &metadata::Argument, value: &[u8]) -> Result<()> {
    let destination =
        segment.get_mut(parameter.offset as usize..).and_then(|rest| rest.get_mut(..parameter.size as usize));
    let destination = destination.ok_or_else(|| {
        let metadata::Argument { offset, size, .. } = parameter;
        Error::invalid(format!("the {size}-byte argument at offset {offset} ends beyond .kernarg_segment_size"))
    })?;
    destination.iter_mut().zip(value.iter().chain(std::iter::repeat(&0))).for_each(|(byte, value)| *byte = *value);
    Ok(())
}

fn get_hidden_argument(kind: ValueKind, launch: &Launch, dynamic_lds: u64) -> u64 {
    use ValueKind::*;
    match kind {
        HiddenBlockCountX => launch.groups[0].into(),
        HiddenBlockCountY => launch.groups[1].into(),
        HiddenBlockCountZ => launch.groups[2].into(),
        HiddenGroupSizeX => launch.group_size[0].into(),
        HiddenGroupSizeY => launch.group_size[1].into(),
        HiddenGroupSizeZ => launch.group_size[2].into(),
        HiddenGridDims => launch.dimensions.into(),
        HiddenDynamicLdsSize => dynamic_lds,
        HiddenPrivateBase => PRIVATE_APERTURE.into(),
        HiddenSharedBase => SHARED_APERTURE.into(),
        HiddenQueuePtr => QUEUE_ADDRESS,
        // The grid has no offset and no partial group, and printf, hostcalls and the heap are not modelled.
        _ => 0,
    }
}
