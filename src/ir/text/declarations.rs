//! The lines before the first block: stack slots, call sites, inline assembly and properties of the function.

use std::fmt::{self, Formatter};

use cranelift_entity::EntityRef;

use super::{BANK_PREFIXES, format_register, parse_integer, parse_register, split_first_word, split_items};
use crate::ir::{ArgumentLocation, Function, StackSlotData};
use crate::target::inline_asm::{Constraint, InlineAsm, Role, SchedulingConstraint};
use crate::target::{Reg, Subtarget};

const STACK_ARGUMENTS: &str = "arguments";
const TAIL_CALL: &str = "tail";
const TIED_PREFIX: &str = "tied-to-";
const ORDER_NAMES: [(SchedulingConstraint, &str); 2] =
    [(SchedulingConstraint::Ordered, "ordered"), (SchedulingConstraint::Fixed, "fixed")];
const ROLE_NAMES: [(Role, &str); 3] = [(Role::Output, "out"), (Role::EarlyClobber, "early-out"), (Role::Input, "in")];

/// The values of a call or a return form one list in machine IR, which also holds the address to jump to.
pub const MAX_REGISTER_OPERANDS: usize = u8::MAX as usize - 2;

pub fn write_declarations(f: &mut Formatter, function: &Function) -> fmt::Result {
    let mut write_line = |name: &dyn fmt::Display, items: Vec<String>| {
        writeln!(f, "{}", format!("{name}: {}", items.join(", ")).trim_end())
    };
    if let Some(sizes) = function.max_group_size {
        write_line(&"max_group_size", sizes.iter().map(u32::to_string).collect())?;
    }
    if !function.exit_registers.is_empty() {
        write_line(&"exit_registers", function.exit_registers.iter().copied().map(format_register).collect())?;
    }
    for (slot, StackSlotData { size, align }) in &function.stack_slots {
        let flag = (function.stack_arguments == Some(slot)).then(|| STACK_ARGUMENTS.to_owned());
        write_line(&slot, [format!("size:{size}"), format!("align:{align}")].into_iter().chain(flag).collect())?;
    }
    for (site, locations) in &function.call_sites {
        let locations = locations.iter().map(|location| match *location {
            ArgumentLocation::Register(reg) => format_register(reg),
            ArgumentLocation::Stack(offset) => format!("stack:{offset}"),
        });
        let flag = function.tail_call_sites.contains(&site).then(|| TAIL_CALL.to_owned());
        write_line(&site, locations.chain(flag).collect())?;
    }
    for (index, inline_asm) in function.inline_asm.iter().enumerate() {
        write_line(&format_args!("asm{index}"), format_inline_asm(inline_asm))?;
    }
    Ok(())
}

/// Formats `text` as a JSON string of printable ASCII characters, which YAML does not alter.
pub fn quote_string(text: &str) -> String {
    let escape_unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    serde_json::Value::from(text).to_string().encode_utf16().map(escape_unit).collect()
}

/// Returns `None` for the default, which is not printed.
pub fn format_scheduling_constraint(order: SchedulingConstraint) -> Option<String> {
    ORDER_NAMES.iter().find(|(entry, _)| *entry == order).map(|(_, name)| name.to_string())
}

pub fn parse_scheduling_constraint(text: &str) -> Option<SchedulingConstraint> {
    ORDER_NAMES.iter().find(|(_, name)| *name == text).map(|&(order, _)| order)
}

pub fn format_role(role: Role) -> String {
    match role {
        Role::Tied(output_index) => format!("{TIED_PREFIX}{output_index}"),
        _ => ROLE_NAMES.iter().filter(|(entry, _)| *entry == role).map(|(_, name)| *name).collect(),
    }
}

pub fn parse_role(text: &str) -> Option<Role> {
    let named_role = ROLE_NAMES.iter().find(|(_, name)| *name == text).map(|&(role, _)| role);
    named_role.or_else(|| Some(Role::Tied(text.strip_prefix(TIED_PREFIX)?.parse().ok()?)))
}

fn format_inline_asm(inline_asm: &InlineAsm) -> Vec<String> {
    let mut items = vec![quote_string(&inline_asm.template)];
    items.extend(format_scheduling_constraint(inline_asm.order));
    for operand in &inline_asm.operands {
        let role = format_role(operand.role);
        let register = operand.fixed_reg.map_or(BANK_PREFIXES[operand.bank as usize].1.to_owned(), format_register);
        items.push(format!("{role} {register}:{}", operand.width));
    }
    items.extend(inline_asm.clobbers.iter().map(|reg| format!("clobber {}", format_register(reg))));
    items
}

/// Adds the declaration `name: text` to `function`. `text` may end in a comment.
pub fn parse_declaration(function: &mut Function, name: &str, text: &str, target: &Subtarget) -> Result<(), String> {
    let kind = name.trim_end_matches(|character: char| character.is_ascii_digit());
    let check_index = |expected_index: usize| match name == format!("{kind}{expected_index}") {
        true => Ok(()),
        false => Err(format!("{name:?} is out of order; expected {kind}{expected_index}")),
    };
    let items: Vec<&str> = split_items(text.split(';').next().unwrap_or_default()).collect();
    match kind {
        "max_group_size" => {
            let sizes: Vec<u32> = items.into_iter().map(parse_u32).collect::<Result<_, _>>()?;
            let count = sizes.len();
            function.max_group_size =
                Some(sizes.try_into().map_err(|_| format!("{name} has {count} sizes; expected 3"))?);
        }
        "exit_registers" => {
            function.exit_registers =
                items.into_iter().map(|item| parse_operand_register(item, target)).collect::<Result<_, _>>()?;
        }
        "stack" => {
            check_index(function.stack_slots.len())?;
            parse_stack_slot(function, &items)?;
        }
        "site" => {
            check_index(function.call_sites.len())?;
            parse_call_site(function, &items, target)?;
        }
        "asm" => {
            check_index(function.inline_asm.len())?;
            function.inline_asm.push(parse_inline_asm(text)?);
        }
        _ => return Err(format!("unknown declaration {name:?}")),
    }
    Ok(())
}

fn parse_u32(text: &str) -> Result<u32, String> {
    let number = parse_integer(text).and_then(|number| number.try_into().ok());
    number.ok_or_else(|| format!("{text:?} is not an unsigned 32-bit integer"))
}

fn parse_required_register(text: &str) -> Result<Reg, String> {
    parse_register(text).ok_or_else(|| format!("{text:?} is not a register such as s4 or v0"))
}

fn parse_operand_register(text: &str, target: &Subtarget) -> Result<Reg, String> {
    let reg = parse_required_register(text)?;
    super::parse::check_operand_register(reg, target).map(|()| reg)
}

fn parse_stack_slot(function: &mut Function, items: &[&str]) -> Result<(), String> {
    let mut data = StackSlotData { size: 4, align: 4 };
    for &item in items {
        match item.split_once(':') {
            Some(("size", size)) => data.size = parse_u32(size)?,
            Some(("align", align)) => data.align = parse_u32(align)?,
            None if item == STACK_ARGUMENTS => {
                function.stack_arguments = Some(EntityRef::new(function.stack_slots.len()))
            }
            _ => return Err(format!("{item:?} is not an attribute of a stack slot")),
        }
    }
    if !data.align.is_power_of_two() {
        return Err(format!("the alignment {} is not a power of two", data.align));
    }
    function.stack_slots.push(data);
    Ok(())
}

fn parse_call_site(function: &mut Function, items: &[&str], target: &Subtarget) -> Result<(), String> {
    let mut locations = Vec::new();
    for &item in items {
        match item.strip_prefix("stack:") {
            Some(offset) => locations.push(ArgumentLocation::Stack(parse_u32(offset)?)),
            None if item == TAIL_CALL => function.tail_call_sites.push(function.call_sites.next_key()),
            None => locations.push(ArgumentLocation::Register(parse_operand_register(item, target)?)),
        }
    }
    let register_count = locations.iter().filter(|location| matches!(location, ArgumentLocation::Register(_))).count();
    if register_count > MAX_REGISTER_OPERANDS {
        return Err(format!("the call site has {register_count} registers; the maximum is {MAX_REGISTER_OPERANDS}"));
    }
    function.tail_call_sites.dedup();
    function.call_sites.push(locations);
    Ok(())
}

fn parse_inline_asm(text: &str) -> Result<InlineAsm, String> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let Some(Ok(template)) = strings.next() else { return Err("inline assembly must start with a string".to_owned()) };
    let mut inline_asm = InlineAsm { template, ..InlineAsm::default() };
    for item in split_items(text[strings.byte_offset()..].split(';').next().unwrap_or_default()) {
        match (split_first_word(item), parse_scheduling_constraint(item)) {
            (_, Some(order)) => inline_asm.order = order,
            (("clobber", register), _) => inline_asm.clobbers.insert(parse_required_register(register)?),
            ((role, registers), _) => {
                let operand = parse_constraint(role, registers, &inline_asm.operands);
                inline_asm
                    .operands
                    .push(operand.ok_or_else(|| format!("{item:?} is not a valid operand of inline assembly"))?);
            }
        }
    }
    inline_asm.check_size()?;
    Ok(inline_asm)
}

/// Parses an operand such as `in v:2` or `out s4:1`, which follows `earlier_operands`.
fn parse_constraint(role: &str, registers: &str, earlier_operands: &[Constraint]) -> Option<Constraint> {
    let role = parse_role(role)?;
    let (register, width) = registers.split_once(':')?;
    let (fixed_reg, width) = (parse_register(register), u16::from(width.parse::<u8>().ok()?));
    let named_bank = BANK_PREFIXES.iter().find(|(_, prefix)| *prefix == register).map(|&(bank, _)| bank);
    let bank = named_bank.or(fixed_reg.map(Reg::bank))?;
    let is_valid_tie = match role {
        Role::Tied(index) => {
            earlier_operands.get(index).is_some_and(|output| output.is_output() && output.width == width)
        }
        _ => true,
    };
    let is_in_bank = fixed_reg.is_none_or(|first| first.number() + width <= 256);
    (width > 0 && is_valid_tie && is_in_bank).then_some(Constraint { role, bank, width, fixed_reg })
}
