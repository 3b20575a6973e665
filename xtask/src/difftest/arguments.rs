//! Generates launches from the table in `launches.txt`.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex_lite::Regex;

use super::hashcat;
use super::scalar_type::ScalarType;
use super::signature::{Kernel, Parameter};
use crate::random::Rng;
use crate::toolchain::{Argument, Launch};

/// The LDS size of a compute unit.
const DYNAMIC_LDS_BYTES: u32 = 65536;

/// One line of the table.
pub struct LaunchSpec {
    line_number: usize,
    kernel_pattern: Regex,
    is_fallback: bool,
    group_counts: [u32; 3],
    group_size: Option<[u32; 3]>,
    arguments: Vec<&'static str>,
}

static LAUNCH_SPECS: LazyLock<Vec<LaunchSpec>> = LazyLock::new(|| {
    let lines =
        include_str!("launches.txt").lines().zip(1..).filter(|(text, _)| !text.is_empty() && !text.starts_with('#'));
    lines
        .map(|(text, line_number)| {
            LaunchSpec::parse(text, line_number).unwrap_or_else(|| panic!("launches.txt:{line_number} is malformed"))
        })
        .collect()
});

pub fn find_launch_specs(kernel: &Kernel) -> Vec<&'static LaunchSpec> {
    let name = kernel.format_full_name();
    let (fallbacks, specific): (Vec<_>, _) =
        LAUNCH_SPECS.iter().filter(|spec| spec.kernel_pattern.is_match(&name)).partition(|spec| spec.is_fallback);
    if specific.is_empty() { fallbacks } else { specific }
}

fn parse_dimensions(text: &str) -> Option<[u32; 3]> {
    let mut sizes = text.split(',').chain(["1", "1"]).map(|size| size.parse().ok());
    Some([sizes.next()??, sizes.next()??, sizes.next()??])
}

impl LaunchSpec {
    fn parse(text: &'static str, line_number: usize) -> Option<LaunchSpec> {
        let (is_fallback, mut tokens) = (text.starts_with('?'), text.trim_start_matches('?').split_whitespace());
        let kernel_pattern = Regex::new(&format!("^(?:{})$", tokens.next()?)).ok()?;
        let (group_counts, size) = (parse_dimensions(tokens.next()?)?, tokens.next()?);
        let group_size = if size == "-" { None } else { Some(parse_dimensions(size)?) };
        Some(LaunchSpec {
            line_number,
            kernel_pattern,
            is_fallback,
            group_counts,
            group_size,
            arguments: tokens.collect(),
        })
    }

    /// Returns a launch of `kernel` in which each buffer has `buffer_size` bytes.
    pub fn create_launch(&self, kernel: &Kernel, buffer_size: usize) -> Result<Launch> {
        // Identical lines get different seeds, and therefore different random flags.
        let preceding_count =
            find_launch_specs(kernel).iter().filter(|other| other.line_number < self.line_number).count();
        let mut rng = Rng::new(preceding_count as u64, &kernel.format_full_name());
        let tokens = self.arguments.iter().copied().chain(std::iter::repeat("_"));
        let arguments = match kernel.module.strip_prefix("hashcat-") {
            Some(hash) => hashcat::generate_arguments(hash, &kernel.name, &mut rng),
            None => kernel
                .parameters
                .iter()
                .zip(tokens)
                .map(|(&parameter, token)| generate_argument(parameter, token, buffer_size, &mut rng))
                .collect(),
        };
        let lds_flag = kernel.has_dynamic_lds.then(|| format!("--lds={DYNAMIC_LDS_BYTES}"));
        Ok(Launch {
            kernel_name: kernel.name.clone(),
            group_counts: self.group_counts,
            group_size: self.group_size.unwrap_or(kernel.group_size),
            arguments: arguments.with_context(|| {
                format!(
                    "launches.txt:{} does not match the signature of {}",
                    self.line_number,
                    kernel.format_full_name()
                )
            })?,
            flags: lds_flag.into_iter().chain(["--stats".into()]).collect(),
        })
    }
}

fn generate_argument(parameter: Parameter, token: &str, buffer_size: usize, rng: &mut Rng) -> Option<Argument> {
    let mut bytes = Vec::new();
    match parameter {
        Parameter::Lds if token == "_" => Some(Argument::Lds(8192)),
        Parameter::Lds => token.parse().ok().map(Argument::Lds),
        Parameter::Value { element, element_count } => {
            let number = match (token, element) {
                ("_", ScalarType::Int(1)) => rng.sample_below(2).into(),
                ("_", ScalarType::Int(_)) => 16.0,
                ("_", _) => f64::from(rng.sample_range(1..=16)) / 8.0,
                _ => token.parse().ok()?,
            };
            // A vector of three elements is padded to four.
            (0..element_count.next_power_of_two())
                .for_each(|index| element.append_value(number / (index + 1) as f64, &mut bytes));
            Some(Argument::Value(bytes))
        }
        Parameter::Buffer(element) => {
            let (fill_kind, number) = token.split_at_checked(1)?;
            for index in 0..buffer_size / element.get_size() {
                // Multiples of 1/8 keep most sums and products exact, so that rounding seldom affects a branch.
                let value = match (fill_kind, element) {
                    ("_", ScalarType::Int(size)) => {
                        bytes.extend(&rng.sample_bits().to_le_bytes()[..size]);
                        continue;
                    }
                    ("_", _) => (f64::from(rng.sample_below(33)) - 16.0) / 8.0,
                    ("+", ScalarType::Int(_)) => rng.sample_range(1..=100).into(),
                    ("+", _) => f64::from(rng.sample_range(1..=24)) / 8.0,
                    ("<", _) => rng.sample_below(number.parse().ok()?).into(),
                    ("*", _) => index as f64 * number.parse::<f64>().ok()?,
                    _ => return None,
                };
                element.append_value(value, &mut bytes);
            }
            Some(Argument::Buffer(bytes))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_parses() {
        assert!(
            LAUNCH_SPECS
                .iter()
                .any(|spec| spec.kernel_pattern.is_match("clblast-sgemm-64:Xgemm") && spec.group_counts == [2, 1, 1])
        );
    }
}
