//! Maps LLVM's virtual registers, subregisters and live-in physical registers to gcnc's one-dword values.

use std::fmt;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::split_digits;
use crate::ir::text::parse_role;
use crate::mir::text::parse_inst::{self, Parsed};
use crate::mir::text::{RegName, registers};
use crate::target::inline_asm::Role;
use crate::target::{Bank, Reg, RegRange};

/// The part of a register class's name before its width in bits.
const CLASS_PREFIXES: [(&str, Bank); 8] = [
    ("sreg_", Bank::Sgpr),
    ("sgpr_", Bank::Sgpr),
    ("ccr_sgpr_", Bank::Sgpr),
    ("vgpr_", Bank::Vgpr),
    ("vreg_", Bank::Vgpr),
    ("av_", Bank::Vgpr),
    ("agpr_", Bank::Agpr),
    ("areg_", Bank::Agpr),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dword {
    Value(u32, Bank),
    Register(Reg),
}

#[derive(Default)]
pub struct RegisterMap {
    /// The dwords of each virtual register, by its name with the `%`.
    virtual_registers: FxHashMap<String, Vec<Dword>>,
    /// The source of each copied value, by the number of the copy.
    copies: FxHashMap<u32, Dword>,
    /// The numbers of the values that an instruction or a copy defines.
    defined_values: FxHashSet<u32>,
    /// The value that the current block has written to each physical register.
    register_values: FxHashMap<Reg, Dword>,
    live_ins: IndexMap<Reg, LiveIn>,
    /// Physical registers that no longer hold their live-in value.
    overwritten_registers: FxHashSet<Reg>,
    /// Whether the function names any of LLVM's register classes.
    has_llvm_classes: bool,
    block_count: usize,
    next_value_number: u32,
}

struct LiveIn {
    value: Dword,
    /// The index of the last block so far that reads the register.
    last_read_block: usize,
}

impl Dword {
    pub fn bank(self) -> Bank {
        match self {
            Dword::Value(_, bank) => bank,
            Dword::Register(register) => register.bank(),
        }
    }

    pub fn is_allocatable(self) -> bool {
        !matches!(self, Dword::Register(register) if register.is_special() && !RegRange::VCC.contains(register))
    }
}

impl fmt::Display for Dword {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Dword::Value(number, _) => write!(f, "%{number}"),
            Dword::Register(register) => RegName::new(register, 1).fmt(f),
        }
    }
}

/// Formats `%1`, or `[%1 %2]`, with the bank after values if `has_bank`.
pub fn format_tuple(dwords: &[Dword], has_bank: bool) -> String {
    let names: Vec<String> = dwords.iter().map(Dword::to_string).collect();
    let tuple = if let [name] = &names[..] { name.clone() } else { format!("[{}]", names.join(" ")) };
    match dwords[0] {
        Dword::Value(_, bank) if has_bank => format!("{tuple}:{}", registers::get_bank_name(bank)),
        _ => tuple,
    }
}

/// Returns the bank and the dword count of an LLVM register class, or of one of gcnc's banks.
fn parse_class(class: &str) -> Option<(Bank, usize)> {
    if let Some(bank) = registers::parse_bank(class) {
        return Some((bank, 1));
    }
    let (width, bank) = CLASS_PREFIXES.iter().find_map(|&(prefix, bank)| Some((class.strip_prefix(prefix)?, bank)))?;
    let bit_count: usize = width.split(['_', '(']).next()?.parse().ok()?;
    (bit_count.is_multiple_of(32) && (32..=1024).contains(&bit_count)).then_some((bank, bit_count / 32))
}

/// Splits `%name.subregister:class` into its three parts, of which the last two may be empty.
fn split_virtual_register(text: &str) -> (&str, &str, &str) {
    let (register, class) = text.split_once(':').unwrap_or((text, ""));
    let (name, subregister) = register.split_once('.').unwrap_or((register, ""));
    (name, subregister, class)
}

fn parse_physical_register(text: &str) -> Parsed<Vec<Dword>> {
    let range = registers::parse_range(text).ok_or_else(|| format!("unknown register {text:?}"))?;
    Ok((0..range.width).map(|offset| Dword::Register(range.first.offset_by(offset))).collect())
}

impl RegisterMap {
    /// New values are numbered above `declared_numbers` and every number in `lines`.
    pub fn new<'a>(lines: impl Iterator<Item = &'a str>, declared_numbers: impl Iterator<Item = u32>) -> RegisterMap {
        let names = lines.flat_map(|line| line.split('%').skip(1));
        let max_number = names.filter_map(|name| split_digits(name).0.parse().ok()).chain(declared_numbers).max();
        RegisterMap { next_value_number: max_number.map_or(0, |number| number.saturating_add(1)), ..Default::default() }
    }

    pub fn has_values(&self) -> bool {
        self.next_value_number > 0 || !self.virtual_registers.is_empty()
    }

    pub fn create_value(&mut self, bank: Bank) -> Dword {
        let value = Dword::Value(self.next_value_number, bank);
        self.next_value_number = self.next_value_number.saturating_add(1);
        value
    }

    /// Declares a new virtual register with the bank and the width of the operand `text`, and returns its name.
    pub fn create_temporary(&mut self, text: &str) -> Parsed<String> {
        let dwords: Vec<Dword> =
            self.resolve_dwords(text)?.iter().map(|dword| self.create_value(dword.bank())).collect();
        let name = dwords[0].to_string();
        self.virtual_registers.insert(name.clone(), dwords);
        Ok(name)
    }

    /// Declares each virtual register that has a class in `code`, and each value that `code` defines in gcnc's syntax.
    pub fn declare_all(&mut self, code: &str) -> Parsed<()> {
        if let Some(list) = code.strip_prefix("liveins:") {
            for (name, register) in parse_inst::split_list(list).filter_map(|item| item.split_once('=')) {
                self.declare_values(name, register.trim());
            }
            return Ok(());
        }
        for word in code.split([' ', '\t', ',', '=']).filter(|word| word.starts_with('%') && word.contains('_')) {
            self.declare(word)?;
        }
        for result in parse_inst::split_list(code.split_once('=').map_or("", |(results, _)| results)) {
            match result.split_once(':') {
                Some((names, class)) if names.starts_with('[') || class.starts_with('$') => {
                    self.declare_values(names, class)
                }
                _ if result.starts_with('%') => self.declare(result)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Declares the values that inline assembly with the operand list `operands` defines.
    pub fn declare_asm_outputs(&mut self, operands: &str) {
        for (role, operand) in parse_inst::split_list(operands).filter_map(|item| item.split_once(' ')) {
            if parse_role(role).is_some_and(|role| !matches!(role, Role::Input | Role::Tied(_)))
                && let Some((names, rest)) = operand.split_once(':')
            {
                self.declare_values(names, rest.split(' ').next().unwrap_or(rest));
            }
        }
    }

    /// Declares `%1` or `[%1 %2]` as defined in `location`, a bank or a physical register. The parser reports errors.
    fn declare_values(&mut self, names: &str, location: &str) {
        let bank = registers::parse_bank(location).or_else(|| Some(registers::parse_range(location)?.first.bank()));
        for name in names.split(['[', ']', ' ']) {
            if let (Some(Ok(number)), Some(bank)) = (name.strip_prefix('%').map(str::parse), bank) {
                self.virtual_registers.entry(name.into()).or_insert_with(|| vec![Dword::Value(number, bank)]);
                self.defined_values.insert(number);
            }
        }
    }

    /// Declares `%name:class`. Any other operand is left to the parser.
    pub fn declare(&mut self, text: &str) -> Parsed<()> {
        let (name, _, class) = split_virtual_register(text);
        let is_llvm_class = class.contains('_') && !class.starts_with('$');
        let Some((bank, dword_count)) = parse_class(class) else {
            return if is_llvm_class { Err(format!("unknown register class {class:?}")) } else { Ok(()) };
        };
        self.has_llvm_classes |= is_llvm_class;
        if !self.virtual_registers.contains_key(name) {
            let numbered_value = name[1..].parse().ok().map(|number| Dword::Value(number, bank));
            let mut dwords = Vec::from_iter(numbered_value);
            dwords.resize_with(dword_count, || self.create_value(bank));
            self.virtual_registers.insert(name.into(), dwords);
        }
        Ok(())
    }

    /// A physical register holds a written value only within a block.
    pub fn start_block(&mut self) {
        self.block_count += 1;
        self.register_values.clear();
    }

    /// Rejects a back edge to the block `target_index` if the loop overwrites a register that it reads as a live-in.
    pub fn check_branch(&self, target_index: usize) -> Parsed<()> {
        let is_loop_carried = |(register, live_in): &(&Reg, &LiveIn)| {
            live_in.last_read_block >= target_index && self.overwritten_registers.contains(register)
        };
        match self.live_ins.iter().find(is_loop_carried) {
            Some((&register, _)) => {
                let register = Dword::Register(register);
                Err(format!("{register} is live across the back edge to %bb.{target_index}; use a virtual register"))
            }
            None => Ok(()),
        }
    }

    /// Records an item of a `liveins` list. Those of later blocks, and of allocated code, follow from the instructions.
    pub fn add_live_in(&mut self, text: &str, is_ssa: bool) -> Parsed<()> {
        let (register, _lane_mask) = text.split_once(':').unwrap_or((text, ""));
        parse_physical_register(register)?;
        if is_ssa && self.block_count == 1 {
            self.resolve_source(register, true)?;
        }
        Ok(())
    }

    pub fn format_live_ins(&self) -> Option<String> {
        let format_item =
            |(&register, live_in): (&Reg, &LiveIn)| format!("{} = {}", live_in.value, Dword::Register(register));
        let items: Vec<String> = self.live_ins.iter().map(format_item).collect();
        (!items.is_empty()).then(|| format!("liveins: {}", items.join(", ")))
    }

    /// Makes reads of `result`, a dword of the operand `text`, read `value`.
    pub fn add_copy(&mut self, text: &str, result: Dword, value: Dword) -> Parsed<()> {
        match result {
            Dword::Register(register) => {
                self.overwritten_registers.insert(register);
                self.register_values.insert(register, value);
            }
            Dword::Value(number, _) if self.defined_values.insert(number) => _ = self.copies.insert(number, value),
            Dword::Value(..) => return Err(format_redefinition(text)),
        }
        Ok(())
    }

    /// Returns `code` with each copied value replaced by its source.
    pub fn replace_copies(&self, code: &str) -> String {
        let mut pieces = code.split('%');
        let mut replaced = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (digits, rest) = split_digits(piece);
            match digits.parse::<u32>().ok().and_then(|number| self.copies.get(&number)) {
                Some(source) => replaced.extend([&*source.to_string(), rest]),
                None => replaced.extend(["%", piece]),
            }
        }
        replaced
    }

    /// Returns the dwords that the operand `text` names, without following copies. There is at least one.
    pub fn resolve_dwords(&self, text: &str) -> Parsed<Vec<Dword>> {
        if text.starts_with('$') {
            return parse_physical_register(text);
        }
        if !text.starts_with('%') {
            return Err(parse_inst::format_mismatch("a register", text));
        }
        let (name, subregister, _) = split_virtual_register(text);
        let dwords = self.virtual_registers.get(name);
        let dwords = dwords.ok_or_else(|| format!("{name} is never defined with a register class"))?;
        if subregister.is_empty() {
            return Ok(dwords.clone());
        }
        let select_dword = |part: &str| dwords.get(part.strip_prefix("sub")?.parse::<usize>().ok()?).copied();
        let selected: Option<Vec<Dword>> = subregister.split('_').map(select_dword).collect();
        selected.ok_or_else(|| format!("{name} has {} dwords, and no subregister {subregister}", dwords.len()))
    }

    /// Returns the values that an instruction defines by writing the operand `text`.
    pub fn define_values(&mut self, text: &str) -> Parsed<Vec<Dword>> {
        let mut dwords = self.resolve_dwords(text)?;
        for dword in &mut dwords {
            match *dword {
                Dword::Register(register) => {
                    *dword = self.create_value(register.bank());
                    self.add_copy(text, Dword::Register(register), *dword)?;
                }
                // The verifier finds a value that two instructions define, but copies do not reach it.
                Dword::Value(number, _) if self.copies.contains_key(&number) => return Err(format_redefinition(text)),
                Dword::Value(number, _) => _ = self.defined_values.insert(number),
            }
        }
        Ok(dwords)
    }

    /// Returns the dwords that the source operand `text` reads. In SSA, an unwritten physical register is a live-in.
    pub fn resolve_source(&mut self, text: &str, is_ssa: bool) -> Parsed<Vec<Dword>> {
        let dwords = self.resolve_dwords(text)?;
        let resolve_dword = |dword: Dword| match dword {
            Dword::Value(number, _) => Ok(self.copies.get(&number).copied().unwrap_or(dword)),
            Dword::Register(register) if self.overwritten_registers.contains(&register) => {
                let value = self.register_values.get(&register).copied();
                value.ok_or_else(|| format!("{dword} is written in another block; use a virtual register"))
            }
            Dword::Register(register) if is_ssa && dword.is_allocatable() => {
                let existing_value = self.live_ins.get(&register).map(|live_in| live_in.value);
                let value = existing_value.unwrap_or_else(|| self.create_value(register.bank()));
                self.live_ins.insert(register, LiveIn { value, last_read_block: self.block_count.saturating_sub(1) });
                Ok(value)
            }
            Dword::Register(_) => Ok(dword),
        };
        dwords.into_iter().map(resolve_dword).collect()
    }

    /// Whether `text` is a declared virtual register, other than a precolored operand such as `%1:$vgpr0`.
    fn is_virtual_register(&self, text: &str) -> bool {
        let (name, _, class) = split_virtual_register(text);
        self.virtual_registers.contains_key(name) && !class.starts_with('$')
    }

    /// Returns an explicit source in gcnc's syntax, or `None` if `text` is left to the parser.
    pub fn translate_source(&mut self, text: &str) -> Parsed<Option<String>> {
        let is_tracked =
            |register| self.live_ins.contains_key(&register) || self.overwritten_registers.contains(&register);
        let is_translated = match registers::parse_range(text) {
            Some(range) => is_tracked(range.first),
            None => self.is_virtual_register(text),
        };
        is_translated.then(|| Ok(format_tuple(&self.resolve_source(text, true)?, false))).transpose()
    }

    /// Returns an explicit result in gcnc's syntax, or `None` if `text` is left to the parser.
    pub fn translate_result(&mut self, text: &str, is_ssa: bool) -> Parsed<Option<String>> {
        let is_translated = match registers::parse_range(text) {
            Some(range) => is_ssa && self.has_llvm_classes && Dword::Register(range.first).is_allocatable(),
            None => self.is_virtual_register(text),
        };
        is_translated.then(|| Ok(format_tuple(&self.define_values(text)?, true))).transpose()
    }
}

fn format_redefinition(operand: &str) -> String {
    format!("{} is defined twice", operand.split(':').next().unwrap_or(operand))
}
