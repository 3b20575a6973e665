//! Parses the properties of each kernel that a launch needs from a module's text.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::scalar_type::ScalarType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Value { element: ScalarType, element_count: usize },
    Buffer(ScalarType),
    Lds,
}

#[derive(Debug)]
pub struct Kernel {
    /// The file name without its extension.
    pub module: String,
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub group_size: [u32; 3],
    pub is_empty: bool,
    /// The IR allows contraction or approximation.
    pub is_inexact: bool,
    pub has_dynamic_lds: bool,
}

impl Kernel {
    pub fn format_full_name(&self) -> String {
        format!("{}:{}", self.module, self.name)
    }
}

pub fn parse_kernels(module: &str, text: &str) -> Result<Vec<Kernel>> {
    let definitions = text.split("define ").skip(1).filter_map(|rest| rest.split_once('\n'));
    let kernels = definitions.filter(|(header, _)| header.contains("amdgpu_kernel ")).map(|(header, rest)| {
        let body = rest.split("\n}").next().unwrap_or_default();
        Definition { module, text, header, body }
            .parse_kernel()
            .with_context(|| format!("cannot read a signature in {module}: {header}"))
    });
    kernels.collect()
}

struct Definition<'a> {
    module: &'a str,
    text: &'a str,
    header: &'a str,
    body: &'a str,
}

impl Definition<'_> {
    fn parse_kernel(&self) -> Option<Kernel> {
        let captures = regex!(r"@(\w+)\((.*)\)[^()]* (#\d+)").captures(self.header)?;
        let declarations = captures[2].split(", ").filter(|declaration| !declaration.is_empty());
        let parameters = declarations.enumerate().map(|(index, declaration)| self.parse_parameter(index, declaration));
        let inexact_markers = [
            "fmuladd",
            " contract ",
            " afn ",
            " arcp ",
            " fast ",
            " reassoc ",
            " nsz ",
            "!fpmath",
            "llvm.exp",
            "llvm.log",
        ];
        Some(Kernel {
            module: self.module.to_owned(),
            name: captures[1].to_owned(),
            parameters: parameters.collect::<Option<_>>()?,
            group_size: self.infer_group_size(&captures[1], &captures[3])?,
            is_empty: self.body.trim() == "ret void",
            is_inexact: self
                .collect_reachable_bodies()
                .iter()
                .any(|body| inexact_markers.iter().any(|marker| body.contains(marker))),
            has_dynamic_lds: regex!(r"= external (\w+ )*addrspace\(3\)").is_match(self.text.split("define ").next()?),
        })
    }

    /// Returns the bodies of the kernel and of the functions that it can reach.
    fn collect_reachable_bodies(&self) -> Vec<&str> {
        let definitions = self.text.split("\ndefine ").skip(1).filter_map(|rest| {
            let name = rest.split_once('@')?.1.split('(').next()?;
            Some((name, rest.split("\n}").next()?))
        });
        let mut unvisited: HashMap<_, _> = definitions.collect();
        let (mut bodies, mut next_index) = (vec![self.body], 0);
        while let Some(&body) = bodies.get(next_index) {
            let names = body.split('@').skip(1).filter_map(|rest| rest.split('(').next());
            bodies.extend(names.filter_map(|name| unvisited.remove(name)));
            next_index += 1;
        }
        bodies
    }

    fn parse_parameter(&self, index: usize, declaration: &str) -> Option<Parameter> {
        let first_token = declaration.split(' ').next()?;
        if declaration.starts_with("ptr addrspace(3)") {
            return Some(Parameter::Lds);
        }
        if let Some(pointee) = first_token.strip_suffix('*') {
            return ScalarType::from_name(pointee).map(Parameter::Buffer);
        }
        if first_token == "ptr" {
            let pointee = match self.find_metadata("kernel_arg_base_type") {
                Some(types) => {
                    types.split("!\"").nth(index + 1)?.split([' ', '*']).next().and_then(ScalarType::from_name)
                }
                None if self.header.contains(" inreg ") => self.infer_triton_pointee(index),
                None => self.infer_accessed_type(declaration.rsplit(' ').next()?),
            };
            return Some(Parameter::Buffer(pointee.unwrap_or(ScalarType::Int(4))));
        }
        let element_count =
            first_token.strip_prefix('<').map_or(Some(1), |element_count| element_count.parse().ok())?;
        let element = declaration.split([' ', '>']).find_map(ScalarType::from_name)?;
        Some(Parameter::Value { element, element_count })
    }

    /// Returns the text of the kernel's metadata node of `kind`.
    fn find_metadata(&self, kind: &str) -> Option<&str> {
        let node = self.header.split_once(&format!("!{kind} "))?.1.split(' ').next()?;
        self.find_line_after(&format!("\n{node} = "))
    }

    fn find_line_after(&self, prefix: &str) -> Option<&str> {
        self.text.split_once(prefix)?.1.lines().next()
    }

    /// Triton accesses memory as untyped words, so the type is taken from the variant's name.
    fn infer_triton_pointee(&self, index: usize) -> Option<ScalarType> {
        let variant_type = self.module.split('_').find_map(ScalarType::from_name).unwrap_or(ScalarType::Half);
        let is_key = self.module.starts_with("histogram") && index == 0;
        let is_wide_sum = variant_type == ScalarType::Int(1) && index == 2;
        (!is_key && !is_wide_sum).then_some(variant_type)
    }

    /// Returns the type with which the body indexes, loads or stores through `pointer` or a cast of it.
    fn infer_accessed_type(&self, pointer: &str) -> Option<ScalarType> {
        let cast = self.body.lines().find(|line| line.contains(&format!("= addrspacecast ptr {pointer} ")));
        let pointer = cast.and_then(|line| line.split_whitespace().next()).unwrap_or(pointer);
        let accesses = self.body.lines().filter(|line| line.contains(&format!(" {pointer},")));
        // Constant offsets use `i8` regardless of the element type, so any other type is preferred.
        accesses
            .filter_map(|line| line.split([' ', ',', '>']).find_map(ScalarType::from_name))
            .min_by_key(|&element| element == ScalarType::Int(1))
    }

    fn infer_group_size(&self, name: &str, attributes: &str) -> Option<[u32; 3]> {
        let parse_numbers =
            |text: &str| text.split([' ', ',', '}', '_']).filter_map(|word| word.parse().ok()).collect::<Vec<u32>>();
        if let Some(required) = self.find_metadata("reqd_work_group_size") {
            return parse_numbers(required).try_into().ok();
        }
        let attributes = self.find_line_after(&format!("\nattributes {attributes} = "))?;
        let max_size: u32 = regex!(r#"flat-work-group-size"="\d+,(\d+)"#).captures(attributes)?[1].parse().ok()?;
        // tinygrad names a kernel after its dimensions: those of the grid, then those of a group, then the rest.
        let count_used_axes =
            |id: &str| ["x", "y", "z"].iter().filter(|axis| self.body.contains(&format!("{id}.id.{axis}"))).count();
        let dimensions = parse_numbers(name);
        let mut candidates = dimensions.windows(count_used_axes("workitem").max(1)).skip(count_used_axes("workgroup"));
        let sizes = candidates.find(|sizes| sizes.iter().product::<u32>() == max_size);
        Some(std::array::from_fn(|axis| sizes.unwrap_or(&[max_size]).get(axis).copied().unwrap_or(1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_an_opencl_signature() -> Result<()> {
        let text = r#"
define amdgpu_kernel void @k(<2 x double> noundef %0, ptr addrspace(1) captures(none) %1, ptr addrspace(3) %2) #0 "#
            .to_owned()
            + r#"!kernel_arg_base_type !1 !reqd_work_group_size !2 {
  ret void
}
!1 = !{!"double2", !"half __attribute__((ext_vector_type(4)))*", !"int*"}
!2 = !{i32 8, i32 4, i32 1}
"#;
        let kernel = &parse_kernels("m", &text)?[0];
        let pair = Parameter::Value { element: ScalarType::Double, element_count: 2 };
        assert_eq!(kernel.parameters, [pair, Parameter::Buffer(ScalarType::Half), Parameter::Lds]);
        assert_eq!(kernel.group_size, [8, 4, 1]);
        assert!(kernel.is_empty && !kernel.is_inexact);
        Ok(())
    }
}
