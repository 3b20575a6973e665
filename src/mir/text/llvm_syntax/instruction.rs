//! Splits an instruction's text into parts, and converts LLVM's operand lists to gcnc's.

use std::borrow::Cow;
use std::{fmt, mem};

use crate::mir::text::parse_inst::{self, Parsed};
use crate::mir::text::{RegName, modifiers, parse_integer};
use crate::target::{Features, Format, Opcode, Subtarget};

/// Flags of operands and instructions that are removed. Only `undef` on a source is recorded first.
const IGNORED_FLAGS: [&str; 18] = [
    "killed",
    "dead",
    "undef",
    "renamable",
    "early-clobber",
    "internal",
    "nofpexcept",
    "nnan",
    "ninf",
    "nsz",
    "arcp",
    "contract",
    "afn",
    "reassoc",
    "nuw",
    "nsw",
    "exact",
    "disjoint",
];

/// LLVM's suffixes for variants that gcnc distinguishes by their operands.
const VARIANT_SUFFIXES: [&str; 5] = ["_gfx9_e64", "_e64", "_IMM", "_SADDR", "_gfx9"];

/// The bits of LLVM's cache policy operand.
const CACHE_POLICY_BITS: [(i128, &str); 3] = [(1, "glc"), (2, "slc"), (16, "sc1")];

/// The number of source fields in the VOP3 encoding. The fourth source of `v_div_fmas` is implicit in LLVM.
const MAX_VOP3_SOURCES: usize = 3;

pub struct Instruction<'a> {
    pub results: Vec<Cow<'a, str>>,
    pub opcode: Cow<'a, str>,
    pub sources: Vec<Cow<'a, str>>,
    /// The indices in `sources` of the virtual registers with the flag `undef`, before `convert_operands`.
    pub undefined_source_indices: Vec<usize>,
    /// Empty before `convert_operands`, which moves them out of `sources`.
    modifiers: Vec<Cow<'a, str>>,
    pub implicit_uses: Vec<&'a str>,
    pub implicit_definitions: Vec<&'a str>,
}

fn strip_flags(mut text: &str) -> &str {
    while let Some((_, rest)) = text.split_once(' ').filter(|(word, _)| IGNORED_FLAGS.contains(word)) {
        text = rest.trim_start();
    }
    text
}

/// Returns `operand` without its flags and, if it is a register, without a suffix such as `(tied-def 0)` or `(p4)`.
fn strip_annotations(operand: &str) -> &str {
    let operand = strip_flags(operand);
    let has_suffix = operand.starts_with(['%', '$']) && operand.ends_with(')');
    operand.split_once('(').filter(|_| has_suffix).map_or(operand, |(register, _)| register)
}

impl<'a> Instruction<'a> {
    /// Returns `None` if `code` has no upper-case opcode.
    pub fn parse(code: &'a str) -> Option<Instruction<'a>> {
        let (results, rest) = code.split_once('=').unwrap_or(("", code));
        let rest = strip_flags(rest.trim_start());
        let (opcode, operands) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if !opcode.starts_with(char::is_uppercase) {
            return None;
        }
        let mut instruction = Instruction {
            results: parse_inst::split_list(results).map(|result| strip_annotations(result).into()).collect(),
            opcode: opcode.into(),
            sources: Vec::new(),
            undefined_source_indices: Vec::new(),
            modifiers: Vec::new(),
            implicit_uses: Vec::new(),
            implicit_definitions: Vec::new(),
        };
        for operand in parse_inst::split_list(operands) {
            match operand.split_once(' ').map(|(word, rest)| (word, strip_annotations(rest.trim_start()))) {
                Some(("implicit", register)) => instruction.implicit_uses.push(register),
                Some(("implicit-def", register)) => instruction.implicit_definitions.push(register),
                Some(("undef", register)) if register.starts_with('%') => {
                    instruction.undefined_source_indices.push(instruction.sources.len());
                    instruction.sources.push(register.into());
                }
                _ => instruction.sources.push(strip_annotations(operand).into()),
            }
        }
        Some(instruction)
    }

    /// Converts the operands that LLVM has and gcnc writes as modifiers, and makes an implicit VCC explicit.
    pub fn convert_operands(&mut self, target: &Subtarget) -> Parsed<()> {
        let suffix = VARIANT_SUFFIXES.into_iter().find(|suffix| self.opcode.ends_with(suffix)).unwrap_or("");
        let name = &self.opcode[..self.opcode.len() - suffix.len()];
        let Some(opcode) = Opcode::from_name(&modifiers::split_suffix(name).0.to_ascii_lowercase()) else {
            return Ok(());
        };
        self.opcode = name.to_owned().into();
        (self.modifiers, self.sources) =
            mem::take(&mut self.sources).into_iter().partition(|operand| operand.starts_with(char::is_alphabetic));
        let info = opcode.info();
        let source_count = info.src.iter().filter(|source| source.exists()).count();
        // Only gcnc's syntax has named modifiers.
        if self.modifiers.is_empty() {
            match opcode.format() {
                _ if suffix.ends_with("_e64") && self.sources.len() > source_count => {
                    self.convert_vop3_operands(source_count.min(MAX_VOP3_SOURCES))?
                }
                Format::Ds => self.convert_ds_operands()?,
                Format::Smem | Format::Flat | Format::Global => self.convert_memory_operands(opcode, suffix, target)?,
                _ => {}
            }
        }
        let has_implicit_result = info.dst.get(self.results.len()).is_some_and(|dst| dst.exists());
        let has_implicit_source = info.src.get(self.sources.len()).is_some_and(|src| src.is_mask());
        if has_implicit_result || has_implicit_source {
            let vcc = RegName(target.lane_mask().vcc).to_string();
            if has_implicit_result && self.implicit_definitions.contains(&&*vcc) {
                self.results.push(vcc.clone().into());
            }
            if has_implicit_source && self.implicit_uses.contains(&&*vcc) {
                self.sources.push(vcc.into());
            }
        }
        Ok(())
    }

    fn add_modifier(&mut self, key: &str, value: i128) {
        if value != 0 {
            self.modifiers.push(format!("{key}:{value}").into());
        }
    }

    /// LLVM puts a modifier mask before each float source, and `clamp`, `omod` and `op_sel` after the sources. An MFMA
    /// has its broadcast controls there instead.
    fn convert_vop3_operands(&mut self, source_count: usize) -> Parsed<()> {
        let is_mfma = self.opcode.starts_with("V_MFMA");
        let extra_count = self.sources.len() - source_count;
        // The lane mask of `v_cndmask` and the class mask of `v_cmp_class` have no modifier mask. Without modifier
        // masks, any other opcode has at most `clamp` and `omod` after its sources.
        let mask_count = if self.opcode.starts_with("V_CNDMASK") || self.opcode.contains("_CLASS_") {
            source_count - 1
        } else if extra_count > 2 && !is_mfma {
            source_count
        } else {
            0
        };
        let trailing_keys = if is_mfma { ["cbsz", "abid", "blgp"] } else { ["clamp", "omod", "op_sel"] };
        if !(mask_count..=mask_count + trailing_keys.len()).contains(&extra_count) {
            let (opcode, operand_count) = (&self.opcode, self.sources.len());
            return Err(format!("{opcode}_e64 has {source_count} sources, so it cannot have {operand_count} operands"));
        }
        let (mut negated_mask, mut absolute_mask) = (0, 0);
        for index in 0..mask_count {
            let text = self.sources.remove(index);
            let Some(bits @ 0..=3) = parse_integer(&text) else {
                return Err(format!("expected a modifier mask from 0 to 3 before source {index}, found {text:?}"));
            };
            negated_mask |= (bits & 1) << index;
            absolute_mask |= (bits >> 1) << index;
        }
        self.add_modifier("neg", negated_mask);
        self.add_modifier("abs", absolute_mask);
        for (key, text) in trailing_keys.into_iter().zip(self.sources.split_off(source_count)) {
            match (key, parse_integer(&text)) {
                ("clamp", Some(1)) => self.modifiers.push("clamp".into()),
                ("clamp", Some(..=-1 | 2..)) | (_, None) => {
                    return Err(format!("{text} is not a valid value of {key}"));
                }
                (_, Some(value)) => self.add_modifier(key, value),
            }
        }
        if is_mfma && !self.modifiers.is_empty() {
            self.opcode += "_bcast";
        }
        Ok(())
    }

    /// Removes and returns the integers at the end of `sources`, if there are exactly `N`.
    fn take_trailing_integers<const N: usize>(&mut self) -> Option<[i128; N]> {
        let mut integers: Vec<i128> = self.sources.iter().rev().map_while(|text| parse_integer(text)).collect();
        integers.reverse();
        let integers = integers.try_into().ok()?;
        self.sources.truncate(self.sources.len() - N);
        Some(integers)
    }

    /// LLVM ends an LDS instruction with one or two offsets and the `gds` bit.
    fn convert_ds_operands(&mut self) -> Parsed<()> {
        let single_offset = self.take_trailing_integers().map(|[offset, gds]| [offset, 0, gds]);
        let Some([offset, second_offset, gds]) = single_offset.or_else(|| self.take_trailing_integers()) else {
            return Ok(());
        };
        self.add_modifier("offset", offset);
        self.add_modifier("offset1", second_offset);
        if gds == 0 { Ok(()) } else { Err(format!("the gds operand is {gds}, but GDS is not supported")) }
    }

    /// LLVM ends a scalar, global or flat memory instruction with its offset and its cache policy.
    fn convert_memory_operands(&mut self, opcode: Opcode, suffix: &str, target: &Subtarget) -> Parsed<()> {
        let Some([offset, policy]) = self.take_trailing_integers() else { return Ok(()) };
        if policy & !CACHE_POLICY_BITS.iter().map(|(bit, _)| bit).sum::<i128>() != 0 {
            return Err(format!("the cache policy {policy} has a bit other than 1 (glc), 2 (slc) and 16 (sc1)"));
        }
        if let ([scalar_address, vector_address], "_SADDR") = (&self.sources[..], suffix) {
            self.sources = vec![vector_address.clone(), "$noreg".into(), scalar_address.clone()];
        }
        // LLVM's operand is the encoded offset, which is in dwords in SMRD, the scalar encoding that has no GLC bit.
        let is_smrd = opcode.format() == Format::Smem && !target.has_features(Features::SMEM_GLC);
        self.add_modifier("offset", if is_smrd { offset.saturating_mul(4) } else { offset });
        let set_bits = CACHE_POLICY_BITS.iter().filter(|(bit, _)| policy & bit != 0);
        self.modifiers.extend(set_bits.map(|&(_, name)| name.into()));
        Ok(())
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.results.is_empty() {
            write!(f, "{} = ", self.results.join(", "))?;
        }
        write!(f, "{} {}", self.opcode, [&self.sources[..], &self.modifiers[..]].concat().join(", "))
    }
}
