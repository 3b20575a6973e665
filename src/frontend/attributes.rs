//! Reads a function's attributes and metadata. A malformed value is an error, whereas LLVM often ignores it.

use super::llvm::Value;
use crate::error::{Error, Result};
use crate::ir::Attributes;
use crate::legalize::arguments::ImplicitSet;
use crate::metadata::FloatMode;
use crate::target::Subtarget;

pub fn read_attributes(function: Value) -> Result<Attributes> {
    let read_first_integer = |name, max_count| {
        Ok::<_, Error>(
            read_integers(function, name, 1, max_count)?.map(|integers| integers[0]).filter(|&count| count > 0),
        )
    };
    Ok(Attributes {
        num_sgpr: read_first_integer("amdgpu-num-sgpr", 1)?,
        num_vgpr: read_first_integer("amdgpu-num-vgpr", 1)?,
        min_waves: read_first_integer("amdgpu-waves-per-eu", 2)?,
        group_size: read_group_size_range(function)?,
        mode: read_float_mode(function)?,
        has_no_agpr_attribute: function.get_string_attribute("amdgpu-agpr-alloc").is_some_and(|count| count == "0"),
    })
}

/// Returns the implicit inputs that the attributes of `function_or_call` do not declare unused.
pub fn read_allowed_inputs(function_or_call: Value) -> ImplicitSet {
    ImplicitSet::from_attributes(|name| function_or_call.get_string_attribute(name).is_some())
}

fn build_attribute_error(name: &str, value: &str, expected: &str) -> Error {
    Error::invalid(format!("the attribute \"{name}\"=\"{}\" must be {expected}", value.escape_debug()))
}

/// Reads the attribute `name` as a comma-separated list of `min_count` to `max_count` integers.
pub fn read_integers(function: Value, name: &str, min_count: usize, max_count: usize) -> Result<Option<Vec<u32>>> {
    let Some(value) = function.get_string_attribute(name) else { return Ok(None) };
    match value.split(',').map(|part| part.trim().parse()).collect::<Result<Vec<u32>, _>>() {
        Ok(integers) if (min_count..=max_count).contains(&integers.len()) => Ok(Some(integers)),
        _ if max_count == 1 => Err(build_attribute_error(name, &value, "an unsigned integer")),
        _ if min_count == max_count => {
            Err(build_attribute_error(name, &value, &format!("{max_count} unsigned integers")))
        }
        _ => Err(build_attribute_error(name, &value, &format!("{min_count} or {max_count} unsigned integers"))),
    }
}

pub fn read_boolean(function: Value, name: &str, default: bool) -> Result<bool> {
    match function.get_string_attribute(name).as_deref() {
        None | Some("") => Ok(default),
        Some(value) => value.parse().map_err(|_| build_attribute_error(name, value, "true or false")),
    }
}

fn read_group_size_range(function: Value) -> Result<(u32, u32)> {
    const NAME: &str = "amdgpu-flat-work-group-size";
    const MAX_SIZE: u32 = Subtarget::MAX_GROUP_SIZE;
    match read_integers(function, NAME, 2, 2)?.as_deref() {
        Some(&[min, max]) if 1 <= min && min <= max && max <= MAX_SIZE => Ok((min, max)),
        Some(&[min, max]) => {
            Err(build_attribute_error(NAME, &format!("{min},{max}"), &format!("a range within 1 to {MAX_SIZE}")))
        }
        _ => Ok((1, MAX_SIZE)),
    }
}

fn read_float_mode(function: Value) -> Result<FloatMode> {
    let default_mode = read_denormal_mode(function, "denormal-fp-math")?.unwrap_or((true, true));
    let f32_mode = read_denormal_mode(function, "denormal-fp-math-f32")?.unwrap_or(default_mode);
    Ok(FloatMode {
        ieee: read_boolean(function, "amdgpu-ieee", true)?,
        dx10_clamp: read_boolean(function, "amdgpu-dx10-clamp", true)?,
        f32_output_denormals: f32_mode.0,
        f32_input_denormals: f32_mode.1,
        f64_f16_output_denormals: default_mode.0,
        f64_f16_input_denormals: default_mode.1,
    })
}

/// Returns whether the attribute `name` preserves denormal outputs and inputs. The hardware's only flush mode is
/// `preserve-sign`.
fn read_denormal_mode(function: Value, name: &str) -> Result<Option<(bool, bool)>> {
    let Some(value) = function.get_string_attribute(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let preserves_denormals = |mode: &str| match mode.trim() {
        "preserve-sign" => Ok(false),
        "ieee" | "positive-zero" | "dynamic" => Ok(true),
        _ => Err(build_attribute_error(name, &value, "one or two of ieee, preserve-sign, positive-zero and dynamic")),
    };
    let (output, input) = value.split_once(',').unwrap_or((&value, &value));
    Ok(Some((preserves_denormals(output)?, preserves_denormals(input)?)))
}

/// Reads the metadata `name`, which has one size for each dimension.
pub fn read_dimensions(function: Value, name: &str) -> Result<Option<[u32; 3]>> {
    let Some(node) = function.get_attached_metadata(name) else { return Ok(None) };
    let sizes: Option<Vec<u32>> = node.into_iter().map(read_u32).collect();
    let sizes = sizes.and_then(|sizes| sizes.try_into().ok());
    sizes.map(Some).ok_or_else(|| Error::invalid(format!("the metadata !{name} must be three unsigned integers")))
}

/// Returns the value of the metadata `operand`, if it is an integer that fits in 32 bits.
pub fn read_u32(operand: Option<Value>) -> Option<u32> {
    operand?.as_u64()?.try_into().ok()
}

/// Whether the f32 denormal mode of `function` is `dynamic`, that is, inherited from its caller.
pub fn has_dynamic_denormals(function: Value) -> bool {
    let mode = function
        .get_string_attribute("denormal-fp-math-f32")
        .or_else(|| function.get_string_attribute("denormal-fp-math"));
    mode.is_some_and(|mode| mode.contains("dynamic"))
}
