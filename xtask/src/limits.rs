//! Register limits: injecting them into a module as attributes, and checking a kernel against them.

use serde::{Deserialize, Serialize};

use crate::code_object::{KernelMetadata, has_unified_register_file};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
pub struct RegisterLimits {
    /// Set amdgpu-num-sgpr on every kernel
    #[arg(long)]
    pub sgpr: Option<u32>,
    /// Set amdgpu-num-vgpr on every kernel
    #[arg(long)]
    pub vgpr: Option<u32>,
}

impl RegisterLimits {
    pub const NONE: RegisterLimits = RegisterLimits { sgpr: None, vgpr: None };

    /// Returns the lowest limit of each bank among the attributes in `module`.
    pub fn from_attributes(module: &str) -> RegisterLimits {
        let parse_limit = |bank| {
            let prefix = format!("\"amdgpu-num-{bank}\"=\"");
            module.split(&prefix).skip(1).filter_map(|rest| rest.split('"').next()?.parse().ok()).min()
        };
        RegisterLimits { sgpr: parse_limit("sgpr"), vgpr: parse_limit("vgpr") }
    }

    /// Iterates over the limits that are set, each with its bank's name.
    pub fn iter(self) -> impl Iterator<Item = (&'static str, u32)> {
        [("sgpr", self.sgpr), ("vgpr", self.vgpr)].into_iter().filter_map(|(bank, limit)| Some((bank, limit?)))
    }

    /// Returns `module` with the limits as attributes of every kernel, replacing existing limits of the same banks.
    pub fn inject_attributes(self, module: &str) -> String {
        let attributes: String =
            self.iter().map(|(bank, limit)| format!(" \"amdgpu-num-{bank}\"=\"{limit}\"")).collect();
        let remove_overridden =
            |attribute: &regex_lite::Captures| match self.iter().any(|(bank, _)| bank == &attribute[1]) {
                true => String::new(),
                false => attribute[0].to_owned(),
            };
        // A definition's attributes end where its metadata or its body starts.
        let kernel_header = regex!(r"^(define .*amdgpu_kernel .*?)((?: ![\w.]+ !\d+)*(?: \{)?)$");
        let rewrite_line = |line: &str| {
            if !line.starts_with("define") && !line.starts_with("attributes") {
                return format!("{line}\n");
            }
            let line = regex!(r#" ?"amdgpu-num-([sv]gpr)"="\d+""#).replace_all(line, remove_overridden);
            format!("{}\n", kernel_header.replace(&line, format!("${{1}}{attributes}$2")))
        };
        module.lines().map(rewrite_line).collect()
    }

    /// Describes the first limit that `kernel` exceeds, if any.
    pub fn find_violation(self, kernel: &KernelMetadata, gpu: &str) -> Option<String> {
        // In a unified register file, the attribute bounds half of the VGPRs and AGPRs.
        let vgpr_factor = if has_unified_register_file(gpu) { 2 } else { 1 };
        self.iter().find_map(|(bank, limit)| {
            let (count, factor) =
                if bank == "sgpr" { (kernel.sgpr_count, 1) } else { (kernel.vgpr_count, vgpr_factor) };
            (count > factor * limit).then(|| format!("{bank}_count is {count} under a limit of {limit}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VGPR_LIMIT: RegisterLimits = RegisterLimits { sgpr: None, vgpr: Some(16) };

    #[test]
    fn limits_are_injected_before_metadata_and_only_into_kernels() {
        let module = "define amdgpu_kernel void @k(i32 %a) #0 !a.b !1 !c !2 {\n}\ndefine void @f() {\n}\n";
        assert_eq!(
            VGPR_LIMIT.inject_attributes(module),
            "define amdgpu_kernel void @k(i32 %a) #0 \"amdgpu-num-vgpr\"=\"16\" !a.b !1 !c !2 {\n}\n\
             define void @f() {\n}\n"
        );
    }

    #[test]
    fn injection_replaces_only_the_limits_that_are_set() {
        let module = "define amdgpu_kernel void @k() #0 {\n}\n\
            attributes #0 = { \"amdgpu-num-vgpr\"=\"12\" \"amdgpu-num-sgpr\"=\"24\" }\n";
        let limits = RegisterLimits::from_attributes(&VGPR_LIMIT.inject_attributes(module));
        assert_eq!(limits, RegisterLimits { sgpr: Some(24), vgpr: Some(16) });
    }

    #[test]
    fn the_vgpr_limit_is_doubled_only_in_a_unified_register_file() {
        let is_violated = |vgpr_count, gpu| {
            VGPR_LIMIT.find_violation(&KernelMetadata { vgpr_count, ..Default::default() }, gpu).is_some()
        };
        assert!(!is_violated(16, "gfx900") && is_violated(17, "gfx900"));
        assert!(!is_violated(32, "gfx942") && is_violated(33, "gfx942"));
    }
}
