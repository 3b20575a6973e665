//! Prints and parses `frameInfo` and `machineFunctionInfo`, with LLVM's keys wherever LLVM has one.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::Deserialize;
use serde_saphyr::Spanned;

use super::{Detail, ParseError, RegName, get_line, registers, write_entry};
use crate::mir::{FloatMode, FunctionInfo, KernelInputs, RegisterLimits, SpillCounts, SymbolUses};
use crate::target::convention::{self, TAIL_CALL_ADDRESS, TailCallDispatch};
use crate::target::{Bank, Features, Reg, Subtarget, SymbolId};

/// LLVM's placeholders for registers that are not assigned.
const NO_DESCRIPTOR: &str = "$private_rsrc_reg";
const NO_FRAME_POINTER: &str = "$fp_reg";
const NO_STACK_POINTER: &str = "$sp_reg";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct FrameText {
    stack_size: u32,
    has_calls: bool,
    #[serde(rename = "hasOpaqueSPAdjustment")]
    has_opaque_sp_adjustment: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct InfoText {
    explicit_kern_arg_size: u32,
    max_kern_arg_align: Option<u32>,
    lds_size: u32,
    pub is_entry_function: Option<bool>,
    #[serde(rename = "hasSpilledSGPRs")]
    has_spilled_sgprs: Option<Spanned<bool>>,
    #[serde(rename = "hasSpilledVGPRs")]
    has_spilled_vgprs: Option<Spanned<bool>>,
    #[serde(rename = "numSpilledSGPRs")]
    num_spilled_sgprs: Option<u32>,
    #[serde(rename = "numSpilledVGPRs")]
    num_spilled_vgprs: Option<u32>,
    #[serde(rename = "maxNumSGPRs")]
    max_num_sgprs: Option<u32>,
    #[serde(rename = "maxNumVGPRs")]
    max_num_vgprs: Option<u32>,
    #[serde(rename = "maxNumAGPRs")]
    max_num_agprs: Option<Spanned<u32>>,
    callees: Vec<SymbolId>,
    has_indirect_call: bool,
    taken_addresses: Vec<SymbolId>,
    tail_call_dispatch: Option<Spanned<DispatchText>>,
    has_flat_private_access: bool,
    #[serde(rename = "scratchRSrcReg")]
    scratch_rsrc_reg: Option<Spanned<String>>,
    frame_offset_reg: Option<Spanned<String>>,
    stack_ptr_offset_reg: Option<Spanned<String>>,
    argument_info: BTreeMap<String, ArgumentText>,
    mode: BTreeMap<String, Spanned<bool>>,
    occupancy: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct DispatchText {
    stack_argument_size: u32,
    has_multiple_targets: bool,
    sgpr_sources: Vec<(Spanned<String>, Spanned<String>)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ArgumentText {
    reg: Spanned<String>,
}

fn get_mode_entries(mode: &mut FloatMode) -> [(&'static str, &mut bool); 6] {
    [
        ("ieee", &mut mode.ieee),
        ("dx10-clamp", &mut mode.dx10_clamp),
        ("fp32-input-denormals", &mut mode.f32_input_denormals),
        ("fp32-output-denormals", &mut mode.f32_output_denormals),
        ("fp64-fp16-input-denormals", &mut mode.f64_f16_input_denormals),
        ("fp64-fp16-output-denormals", &mut mode.f64_f16_output_denormals),
    ]
}

struct Printer<'a> {
    out: &'a mut String,
    detail: Detail,
}

impl Printer<'_> {
    fn write_entry<T: fmt::Display + PartialEq>(
        &mut self,
        depth: usize,
        key: &str,
        value: T,
        default: T,
    ) -> fmt::Result {
        if self.detail == Detail::Simplified && value == default {
            return Ok(());
        }
        write_entry(self.out, depth, key, value)
    }

    fn write_heading(&mut self, depth: usize, key: &str, is_default: bool) -> fmt::Result {
        if self.detail == Detail::Simplified && is_default {
            return Ok(());
        }
        writeln!(self.out, "{}{key}:", "  ".repeat(depth))
    }

    fn write_symbols(&mut self, key: &str, symbols: &[SymbolId]) -> fmt::Result {
        let numbers: Vec<_> = symbols.iter().map(|symbol| symbol.as_u32()).collect();
        self.write_entry(1, key, &*format!("{numbers:?}"), "[]")
    }

    fn write_register(&mut self, key: &str, reg: Option<Reg>, width: u16, placeholder: &str) -> fmt::Result {
        let placeholder = format!("'{placeholder}'");
        self.write_entry(
            1,
            key,
            reg.map_or(placeholder.clone(), |reg| format!("'{}'", RegName::new(reg, width))),
            placeholder,
        )
    }
}

pub fn write_info(out: &mut String, info: &FunctionInfo, target: &Subtarget, detail: Detail) -> fmt::Result {
    let mut printer = Printer { out, detail };
    let max_limits = RegisterLimits::from_target(target);
    printer.write_heading(0, "frameInfo", info.scratch_size == 0 && !info.uses_calling_convention())?;
    printer.write_entry(1, "stackSize", info.scratch_size, 0)?;
    if info.uses_calling_convention() {
        write_entry(printer.out, 1, "hasCalls", info.has_calls)?;
        printer.write_entry(1, "hasOpaqueSPAdjustment", info.has_dynamic_stack, false)?;
    }
    printer.write_heading(0, "machineFunctionInfo", false)?;
    printer.write_entry(1, "explicitKernArgSize", info.explicit_kernarg_size, 0)?;
    write_entry(printer.out, 1, "maxKernArgAlign", info.max_kernarg_align)?;
    printer.write_entry(1, "ldsSize", info.lds_size, 0)?;
    write_entry(printer.out, 1, "isEntryFunction", !info.is_device_function)?;
    printer.write_entry(1, "hasSpilledSGPRs", info.spills.sgprs > 0, false)?;
    printer.write_entry(1, "hasSpilledVGPRs", info.spills.vgprs > 0, false)?;
    printer.write_entry(1, "numSpilledSGPRs", info.spills.sgprs, 0)?;
    printer.write_entry(1, "numSpilledVGPRs", info.spills.vgprs, 0)?;
    printer.write_entry(1, "maxNumSGPRs", info.limits.sgprs, max_limits.sgprs)?;
    printer.write_entry(1, "maxNumVGPRs", info.limits.vgprs, max_limits.vgprs)?;
    if let Some(agpr_limit) = info.agpr_limit {
        write_entry(printer.out, 1, "maxNumAGPRs", agpr_limit)?;
    }
    if info.symbol_uses != SymbolUses::default() {
        printer.write_symbols("callees", &info.symbol_uses.callees)?;
        printer.write_entry(1, "hasIndirectCall", info.symbol_uses.has_indirect_call, false)?;
        printer.write_symbols("takenAddresses", &info.symbol_uses.taken_addresses)?;
    }
    if let Some(dispatch) = &info.tail_call_dispatch {
        let format_pair =
            |&(sgpr, source): &(Reg, Reg)| format!("['{}', '{}']", RegName::new(sgpr, 1), RegName::new(source, 1));
        let pairs: Vec<_> = dispatch.sgpr_sources.iter().map(format_pair).collect();
        printer.write_heading(1, "tailCallDispatch", false)?;
        write_entry(printer.out, 2, "stackArgumentSize", dispatch.stack_argument_size)?;
        write_entry(printer.out, 2, "hasMultipleTargets", dispatch.has_multiple_targets)?;
        write_entry(printer.out, 2, "sgprSources", format_args!("[{}]", pairs.join(", ")))?;
    }
    printer.write_entry(1, "hasFlatPrivateAccess", info.has_flat_private_access, false)?;
    printer.write_register("scratchRSrcReg", info.scratch_descriptor, 4, NO_DESCRIPTOR)?;
    printer.write_register("frameOffsetReg", info.frame_pointer, 1, NO_FRAME_POINTER)?;
    printer.write_register("stackPtrOffsetReg", info.stack_pointer, 1, NO_STACK_POINTER)?;
    if info.inputs == KernelInputs::default() {
        printer.write_entry(1, "argumentInfo", "{}", "{}")?;
    } else {
        printer.write_heading(1, "argumentInfo", false)?;
    }
    for (key, range) in info.inputs.iter_enabled() {
        write_entry(printer.out, 2, key, format_args!("{{ reg: '{}' }}", RegName(range)))?;
    }
    printer.write_heading(1, "mode", info.mode == FloatMode::default())?;
    for (key, value) in get_mode_entries(&mut { info.mode }) {
        printer.write_entry(2, key, *value, true)?;
    }
    write_entry(printer.out, 1, "occupancy", info.occupancy)
}

pub fn parse_info(
    frame: Option<&FrameText>,
    text: Option<&InfoText>,
    target: &Subtarget,
) -> Result<FunctionInfo, ParseError> {
    let default_text = InfoText::default();
    let text = text.unwrap_or(&default_text);
    let default_frame = FrameText::default();
    let frame = frame.unwrap_or(&default_frame);
    let max_limits = RegisterLimits::from_target(target);
    let vgprs = text.max_num_vgprs.unwrap_or(max_limits.vgprs);
    let mut info = FunctionInfo {
        callee_clobber_masks: BTreeMap::new(),
        clobber_mask: None,
        has_only_known_callers: false,
        has_only_known_callees: false,
        assumes_no_agprs: false,
        is_device_function: text.is_entry_function == Some(false),
        has_calls: frame.has_calls || text.has_indirect_call || !text.callees.is_empty(),
        has_dynamic_stack: frame.has_opaque_sp_adjustment,
        tail_call_dispatch: text
            .tail_call_dispatch
            .as_ref()
            .map(|dispatch| parse_dispatch(dispatch, target))
            .transpose()?,
        symbol_uses: SymbolUses {
            callees: text.callees.clone(),
            has_indirect_call: text.has_indirect_call,
            taken_addresses: text.taken_addresses.clone(),
        },
        explicit_kernarg_size: text.explicit_kern_arg_size,
        max_kernarg_align: text.max_kern_arg_align.unwrap_or(1),
        lds_size: text.lds_size,
        scratch_size: frame.stack_size,
        has_flat_private_access: text.has_flat_private_access,
        occupancy: match text.occupancy {
            0 => target.get_occupancy_with_lds(text.lds_size, 1..=Subtarget::MAX_GROUP_SIZE),
            occupancy => occupancy,
        },
        limits: RegisterLimits { sgprs: text.max_num_sgprs.unwrap_or(max_limits.sgprs), vgprs },
        agpr_limit: text.max_num_agprs.as_ref().map(|limit| parse_agpr_limit(limit, vgprs, target)).transpose()?,
        line: Default::default(),
        mode: FloatMode::default(),
        inputs: KernelInputs::default(),
        scratch_descriptor: parse_optional_register(&text.scratch_rsrc_reg, 4, NO_DESCRIPTOR)?,
        frame_pointer: parse_optional_register(&text.frame_offset_reg, 1, NO_FRAME_POINTER)?,
        stack_pointer: parse_optional_register(&text.stack_ptr_offset_reg, 1, NO_STACK_POINTER)?,
        spills: SpillCounts {
            sgprs: parse_spill_count(&text.has_spilled_sgprs, text.num_spilled_sgprs)?,
            vgprs: parse_spill_count(&text.has_spilled_vgprs, text.num_spilled_vgprs)?,
        },
    };
    for (key, argument) in &text.argument_info {
        let entry = info.inputs.get_entries_mut().into_iter().find(|(name, ..)| name == key);
        let (_, width, input) = entry.ok_or_else(|| create_unknown_key_error(&argument.reg, key))?;
        let bank = if key.starts_with("workItem") { Bank::Vgpr } else { Bank::Sgpr };
        *input = Some(parse_register(&argument.reg, bank, width)?);
    }
    for (key, value) in &text.mode {
        let entry = get_mode_entries(&mut info.mode).into_iter().find(|(name, _)| name == key);
        *entry.ok_or_else(|| create_unknown_key_error(value, key))?.1 = value.value;
    }
    Ok(info)
}

fn parse_dispatch(text: &Spanned<DispatchText>, target: &Subtarget) -> Result<TailCallDispatch, ParseError> {
    let DispatchText { stack_argument_size, has_multiple_targets, .. } = text.value;
    let max_size = target.get_max_scratch_per_lane();
    if stack_argument_size > max_size {
        return Err(ParseError::at(
            get_line(text),
            format!("`stackArgumentSize` is {stack_argument_size}; the maximum is {max_size}"),
        ));
    }
    let mut sgpr_sources: Vec<(Reg, Reg)> = Vec::new();
    for (sgpr_text, source_text) in &text.value.sgpr_sources {
        let sgpr = parse_register(sgpr_text, Bank::Sgpr, 1)?;
        let source =
            if source_text.value == sgpr_text.value { sgpr } else { parse_register(source_text, Bank::Vgpr, 1)? };
        let is_valid_source = source == sgpr || convention::iter_dispatch_source_vgprs().any(|vgpr| vgpr == source);
        if sgpr >= TAIL_CALL_ADDRESS || !is_valid_source || sgpr_sources.iter().any(|pair| pair.0 == sgpr) {
            let message = "`sgprSources` needs distinct SGPRs below $sgpr28, each paired with itself or with a \
                           caller-saved VGPR other than $vgpr31 to $vgpr35";
            return Err(ParseError::at(get_line(sgpr_text), message));
        }
        sgpr_sources.push((sgpr, source));
    }
    Ok(TailCallDispatch { stack_argument_size, has_multiple_targets, sgpr_sources })
}

/// Validates `maxNumAGPRs`, which is a part of `vgpr_limit`.
fn parse_agpr_limit(agpr_limit: &Spanned<u32>, vgpr_limit: u32, target: &Subtarget) -> Result<u32, ParseError> {
    let agpr_count = agpr_limit.value;
    let message = if !target.has_features(Features::UNIFIED_REGISTERS) {
        format!("`maxNumAGPRs` requires a unified register file, which {} does not have", target.name())
    } else if vgpr_limit.checked_sub(agpr_count).is_none_or(|vgpr_count| agpr_count != 0 && vgpr_count % 4 != 0) {
        format!("`maxNumAGPRs` is {agpr_count}, but must leave a multiple of 4 of the {vgpr_limit} in `maxNumVGPRs`")
    } else {
        return Ok(agpr_count);
    };
    Err(ParseError::at(get_line(agpr_limit), message))
}

fn create_unknown_key_error<T>(value: &Spanned<T>, key: &str) -> ParseError {
    ParseError::at(get_line(value), format!("unknown key {key:?}"))
}

/// LLVM has only the flag, so a true `flag` without a `count` means one spill.
fn parse_spill_count(flag: &Option<Spanned<bool>>, count: Option<u32>) -> Result<u32, ParseError> {
    match (flag, count) {
        (Some(flag), Some(count)) if flag.value != (count > 0) => Err(ParseError::at(
            get_line(flag),
            format!("the spill flag is {}, but the spill count is {count}", flag.value),
        )),
        _ => Ok(count.or(flag.as_ref().map(|flag| flag.value.into())).unwrap_or(0)),
    }
}

fn parse_optional_register(
    text: &Option<Spanned<String>>,
    width: u16,
    placeholder: &str,
) -> Result<Option<Reg>, ParseError> {
    text.as_ref()
        .filter(|text| text.value != placeholder)
        .map(|text| parse_register(text, Bank::Sgpr, width))
        .transpose()
}

fn parse_register(text: &Spanned<String>, bank: Bank, width: u16) -> Result<Reg, ParseError> {
    match registers::parse_range(&text.value) {
        Some(range) if range.width == width && range.first.bank() == bank && !range.first.is_special() => {
            Ok(range.first)
        }
        _ => {
            let example = RegName::new(Reg::new(bank, 0), width);
            Err(ParseError::at(get_line(text), format!("expected a register like '{example}', found {:?}", text.value)))
        }
    }
}
