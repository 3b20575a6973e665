//! The `__oclc_*` control constants, from which AMD's device libraries read the target and the required accuracy.

use inkwell::module::Module;
use inkwell::types::AnyTypeEnum;
use inkwell::values::BasicValueEnum;

use crate::error::{Error, Result};
use crate::metadata::CodeObjectVersion;
use crate::target::Subtarget;

/// The controls that the user may define, with defaults that preserve accuracy.
const DEFAULT_MATH_CONTROLS: [(&str, u64); 4] = [
    ("__oclc_finite_only_opt", 0),
    ("__oclc_unsafe_math_opt", 0),
    ("__oclc_daz_opt", 0),
    ("__oclc_correctly_rounded_sqrt32", 1),
];

/// Defines each control that `module` only declares. Fails if a definition contradicts `target` or `version`.
pub fn define_control_constants(module: &Module, target: &Subtarget, version: CodeObjectVersion) -> Result<()> {
    let target_controls = [
        ("__oclc_ISA_version", compute_isa_version(target)),
        ("__oclc_ABI_version", u64::from(u32::from(version)) * 100),
        ("__oclc_wavefrontsize64", u64::from(target.wave_size() == 64)),
        ("__oclc_wavefrontsize_log2", target.wave_size().ilog2().into()),
    ];
    for (name, expected) in target_controls.into_iter().chain(DEFAULT_MATH_CONTROLS) {
        let Some(constant) = module.get_global(name) else { continue };
        match (constant.get_initializer(), constant.get_value_type()) {
            (None, AnyTypeEnum::IntType(ty)) => {
                constant.set_initializer(&ty.const_int(expected, false));
                constant.set_constant(true);
            }
            (Some(BasicValueEnum::IntValue(actual)), _) if target_controls.contains(&(name, expected)) => {
                if let Some(actual) = actual.get_zero_extended_constant().filter(|&actual| actual != expected) {
                    let (gpu, version) = (target.name(), u32::from(version));
                    return Err(Error::invalid(format!(
                        "{name} is {actual}, but {gpu} with code object version {version} needs {expected}; \
                         omit its definition, and gcnc will supply one"
                    )));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Returns `1000 * major + 100 * minor + stepping`: 9010 for gfx90a.
fn compute_isa_version(target: &Subtarget) -> u64 {
    // The last two characters are the minor version and the stepping, in hexadecimal.
    let digits = target.name().chars().rev().map_while(|digit| digit.to_digit(16));
    digits.zip([1, 100, 1000, 10_000]).map(|(digit, weight)| u64::from(digit) * weight).sum()
}
