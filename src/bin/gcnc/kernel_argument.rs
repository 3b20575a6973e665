//! The `--arg` values of `gcnc run`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gcnc::emulator::{Argument, Launch};
use half::{bf16, f16};

use crate::files;

const INVALID_SIZE_MESSAGE: &str = "expected a number of bytes";

#[derive(Clone)]
pub enum KernelArgument {
    Immediate(Argument),
    Zeros { bytes: u64, output: PathBuf },
    File { input: PathBuf, output: Option<PathBuf> },
}

impl KernelArgument {
    /// A path need not be UTF-8.
    pub fn parse(text: &OsStr) -> Result<Self> {
        let (kind, rest) = split_at_colon(text).context("expected KIND:VALUE, such as i32:37 or in:FILE")?;
        let split_fields = |syntax: &str| {
            let fields = split_at_colon(rest).filter(|(first, second)| !first.is_empty() && !second.is_empty());
            fields.with_context(|| format!("expected {syntax}"))
        };
        Ok(match &*kind.to_string_lossy() {
            "in" => KernelArgument::File { input: rest.into(), output: None },
            "inout" => {
                let (input, output) = split_fields("inout:FILE:FILE")?;
                KernelArgument::File { input: input.into(), output: Some(output.into()) }
            }
            "out" => {
                let (bytes, output) = split_fields("out:BYTES:FILE")?;
                KernelArgument::Zeros {
                    bytes: bytes.to_string_lossy().parse().context(INVALID_SIZE_MESSAGE)?,
                    output: output.into(),
                }
            }
            "lds" => {
                KernelArgument::Immediate(Argument::Lds(rest.to_string_lossy().parse().context(INVALID_SIZE_MESSAGE)?))
            }
            kind => KernelArgument::Immediate(Argument::Value(parse_value(kind, &rest.to_string_lossy())?)),
        })
    }

    /// Creates the argument, and subtracts the size of its buffer from `remaining_bytes`.
    pub fn load_argument(&self, remaining_bytes: &mut u64) -> Result<Argument> {
        let bytes = match self {
            KernelArgument::Immediate(argument) => return Ok(argument.clone()),
            KernelArgument::Zeros { bytes, .. } => (*bytes <= *remaining_bytes).then(|| vec![0; *bytes as usize]),
            KernelArgument::File { input, .. } => files::read_up_to(input, *remaining_bytes)?,
        };
        let describe_limit = || format!("the buffers take more than the limit of {} bytes", Launch::MAX_BUFFER_BYTES);
        let bytes = bytes.with_context(describe_limit)?;
        *remaining_bytes -= bytes.len() as u64;
        Ok(Argument::Buffer(bytes))
    }

    pub fn get_input_path(&self) -> Option<&Path> {
        match self {
            KernelArgument::File { input, .. } => Some(input),
            _ => None,
        }
    }

    pub fn get_output_path(&self) -> Option<&Path> {
        match self {
            KernelArgument::Immediate(_) => None,
            KernelArgument::Zeros { output, .. } => Some(output),
            KernelArgument::File { output, .. } => output.as_deref(),
        }
    }
}

fn split_at_colon(text: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b':').map(OsStr::from_bytes);
    parts.next().zip(parts.next())
}

fn parse_value(kind: &str, text: &str) -> Result<Vec<u8>> {
    Ok(match kind {
        "bytes" => hex::decode(text)?,
        "f16" | "half" => f16::from_f64(text.parse()?).to_le_bytes().into(),
        "bf16" | "bfloat" => bf16::from_f64(text.parse()?).to_le_bytes().into(),
        "f32" | "float" => text.parse::<f32>()?.to_le_bytes().into(),
        "f64" | "double" => text.parse::<f64>()?.to_le_bytes().into(),
        _ => match kind.strip_prefix(['i', 'u']).map(str::parse) {
            Some(Ok(bits @ 1..=128)) => parse_integer(bits, text)?,
            _ => bail!("expected iN or uN (N up to 128), f16, bf16, f32, f64, bytes, in, out, inout or lds"),
        },
    })
}

/// Accepts any number that fits as signed or as unsigned, as LLVM's types do.
fn parse_integer(bits: u32, text: &str) -> Result<Vec<u8>> {
    let (is_negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u128::from_str_radix(hex, 16))?;
    let mask = u128::MAX >> (128 - bits);
    ensure!(magnitude <= if is_negative { mask / 2 + 1 } else { mask }, "{text} does not fit in {bits} bits");
    let value = if is_negative { magnitude.wrapping_neg() } else { magnitude } & mask;
    Ok(value.to_le_bytes()[..bits.div_ceil(8).next_power_of_two() as usize].into())
}
