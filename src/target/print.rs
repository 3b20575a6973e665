//! Prints assembly text in the syntax of `llvm-mc`, which assembles it to the same bytes as the encoder.

use std::fmt::{self, Write};

use super::constant::{self, encode_literal};
use super::syntax::{DST_UNUSED_NAMES, OUTPUT_MODIFIERS, OperandSlot};
use super::{
    AllowedOperands, Counter, Dpp, Features, Flags, Form, Format, Inst, Opcode, Operand, OperandKind, RegRange, Sdwa,
    Subtarget, SymbolId, SymbolPart, Waitcnt,
};

/// Provides the names of labels and symbols. They are printed verbatim, so they must include any quotes.
pub trait NameResolver {
    fn get_label_name(&self, block: u32) -> String;
    fn get_symbol_name(&self, symbol: SymbolId) -> String;
}

struct NumericNames;

impl NameResolver for NumericNames {
    fn get_label_name(&self, block: u32) -> String {
        format!("bb.{block}")
    }

    fn get_symbol_name(&self, symbol: SymbolId) -> String {
        symbol.to_string()
    }
}

/// Writes one instruction, with no indentation or line end.
pub fn print_instruction(
    out: &mut impl Write,
    inst: &Inst,
    target: &Subtarget,
    names: &dyn NameResolver,
) -> fmt::Result {
    Printer { out, inst, target, names, separator: " " }.write_instruction()
}

impl Inst {
    /// Formats the instruction as assembly text, with numeric labels and symbols.
    pub fn display(&self, target: &Subtarget) -> impl fmt::Display + use<> {
        struct InstDisplay(Inst, Subtarget);
        impl fmt::Display for InstDisplay {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                print_instruction(f, &self.0, &self.1, &NumericNames)
            }
        }
        InstDisplay(*self, *target)
    }
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    inst: &'a Inst,
    target: &'a Subtarget,
    names: &'a dyn NameResolver,
    /// The text that precedes the next operand.
    separator: &'static str,
}

impl Printer<'_> {
    fn write_instruction(&mut self) -> fmt::Result {
        let (inst, info) = (self.inst, self.inst.op.info());
        let suffix = match inst.mods.form {
            Form::Sdwa(_) => "_sdwa",
            Form::Dpp(_) => "_dpp",
            _ if !self.target.has_e32_form(inst.op) => "",
            Form::E32 if !inst.op.info().src[0].exists() => "",
            Form::E32 => "_e32",
            _ => "_e64",
        };
        write!(self.out, "{}{suffix}", self.target.get_mnemonic(inst.op))?;
        if let (Opcode::s_waitcnt, Operand::Imm(bits)) = (inst.op, inst.src[0]) {
            return self.write_waitcnt(bits as u16);
        }
        for slot in inst.iter_operand_slots() {
            match (slot, info.format) {
                (OperandSlot::Result(index), _) => {
                    inst.get_dst_range(index).map_or(Ok(()), |range| self.write_operand(range))
                }
                (OperandSlot::Source(1), Format::Smem) => self.write_scalar_offset(),
                (OperandSlot::Source(3), Format::Mubuf) if inst.src[3] == Operand::None => self.write_operand(0),
                (OperandSlot::Source(index), _) => self.write_source(index),
            }?;
        }
        if info.format.is_valu() { self.write_valu_modifiers() } else { self.write_memory_modifiers() }
    }

    fn write_operand(&mut self, text: impl fmt::Display) -> fmt::Result {
        write!(self.out, "{}{text}", std::mem::replace(&mut self.separator, ", "))
    }

    fn write_source(&mut self, index: usize) -> fmt::Result {
        let (inst, mods) = (self.inst, &self.inst.mods);
        let has_inline_modifiers = inst.op.format() != Format::Vop3p || inst.op.is_mixed();
        let is_set = |mask: u8| has_inline_modifiers && mask >> index & 1 != 0;
        let (neg, abs) = (is_set(mods.neg), is_set(mods.abs));
        let (open, close) = match (neg, abs) {
            _ if matches!(mods.form, Form::Sdwa(sdwa) if is_set(sdwa.sext)) => ("sext(", ")"),
            (true, true) => ("-|", "|"),
            (false, true) => ("|", "|"),
            (true, false) if inst.src[index].as_reg().is_some() => ("-", ""),
            // A minus sign would be parsed as part of the constant.
            (true, false) => ("neg(", ")"),
            (false, false) => ("", ""),
        };
        self.write_operand(open)?;
        match inst.src[index] {
            Operand::None => self.out.write_str("off"),
            Operand::Reg(first) => write!(self.out, "{}", RegRange { first, width: inst.get_src_width(index) }),
            Operand::Imm(bits) => self.write_constant(bits, index),
            Operand::Label(block) => self.out.write_str(&self.names.get_label_name(block)),
            Operand::Symbol { symbol, part, addend } => {
                let part = match part {
                    SymbolPart::Low => "rel32@lo",
                    SymbolPart::High => "rel32@hi",
                    SymbolPart::GotLow => "gotpcrel32@lo",
                    SymbolPart::GotHigh => "gotpcrel32@hi",
                };
                write!(self.out, "{}@{part}{addend:+}", self.names.get_symbol_name(symbol))
            }
        }?;
        self.out.write_str(close)
    }

    fn write_constant(&mut self, bits: u64, index: usize) -> fmt::Result {
        let ty = self.inst.get_src_type(index);
        match ty.kind {
            OperandKind::Field | OperandKind::SignedField if self.inst.op.format() == Format::Sopk => {
                return write!(self.out, "{:#x}", bits as u16);
            }
            OperandKind::Field | OperandKind::Label => return write!(self.out, "{bits}"),
            _ => {}
        }
        if let Some(code) =
            self.target.encode_inline_constant(bits, ty).filter(|_| ty.allows != AllowedOperands::LITERAL)
        {
            return constant::write_inline_constant(self.out, code, ty);
        }
        match encode_literal(bits, ty) {
            // Without `lit`, these would be parsed as inline constants.
            Some(word @ ..=64) if ty.kind == OperandKind::Float64 => write!(self.out, "lit({word:#x})"),
            Some(word) if ty.bits() == 16 && !self.target.has_features(Features::INSTS_16BIT) => {
                write!(self.out, "lit({word:#x})")
            }
            word => write!(self.out, "{:#x}", word.map_or(bits, u64::from)),
        }
    }

    fn write_waitcnt(&mut self, bits: u16) -> fmt::Result {
        let (wait, no_wait) = (Waitcnt::from_bits(bits, self.target), Waitcnt::no_wait(self.target));
        if wait.to_bits(self.target) != bits {
            return write!(self.out, " {bits:#x}");
        }
        for counter in Counter::ALL {
            if wait[counter] < no_wait[counter] || wait == no_wait {
                write!(self.out, " {}({})", counter.name(), wait[counter])?;
            }
        }
        Ok(())
    }

    fn write_scalar_offset(&mut self) -> fmt::Result {
        let offset = self.inst.mods.offset / self.target.encoding_family().smem_offset_unit;
        let text = format!("{}{:#x}", if offset < 0 { "-" } else { "" }, offset.unsigned_abs());
        match self.inst.src[1] {
            Operand::None => self.write_operand(text),
            _ if offset == 0 => self.write_source(1),
            _ => self.write_source(1).and_then(|()| write!(self.out, " offset:{text}")),
        }
    }

    fn write_flag(&mut self, name: &str, is_set: bool) -> fmt::Result {
        if is_set { write!(self.out, " {name}") } else { Ok(()) }
    }

    fn write_number(&mut self, name: &str, value: impl Into<i32>) -> fmt::Result {
        match value.into() {
            0 => Ok(()),
            value => write!(self.out, " {name}:{value}"),
        }
    }

    fn write_list(&mut self, name: &str, items: impl Iterator<Item = u16>) -> fmt::Result {
        write!(self.out, " {name}:")?;
        for (position, item) in items.enumerate() {
            write!(self.out, "{}{item}", if position == 0 { '[' } else { ',' })?;
        }
        self.out.write_char(']')
    }

    /// Lists the bits of `mask` that are set in `positions`, unless they equal those of `default`.
    fn write_bit_list(&mut self, name: &str, mask: u8, positions: u8, default: u8) -> fmt::Result {
        if (mask ^ default) & positions == 0 {
            return Ok(());
        }
        self.write_list(name, (0..4).filter(|bit| positions >> bit & 1 != 0).map(|bit| u16::from(mask >> bit & 1)))
    }

    fn write_memory_modifiers(&mut self) -> fmt::Result {
        let (op, mods) = (self.inst.op, self.inst.mods);
        self.write_flag("idxen", mods.idxen)?;
        self.write_flag("offen", mods.offen)?;
        self.write_flag("addr64", mods.addr64)?;
        if op.has_flag(Flags::TWO_OFFSETS) {
            self.write_number("offset0", mods.offset)?;
            self.write_number("offset1", mods.offset1)?;
        } else if op.format() != Format::Smem {
            self.write_number("offset", mods.offset)?;
        }
        let has_scoped_names = self.target.has_features(Features::SCOPED_CACHE_BITS) && op.format() != Format::Smem;
        self.write_flag(if has_scoped_names { "sc0" } else { "glc" }, mods.glc)?;
        self.write_flag(if has_scoped_names { "nt" } else { "slc" }, mods.slc)?;
        self.write_flag("sc1", mods.sc1)
    }

    fn write_valu_modifiers(&mut self) -> fmt::Result {
        let (op, mods) = (self.inst.op, self.inst.mods);
        let source_mask = op.get_source_mask();
        if op.format() != Format::Vop3p {
            self.write_bit_list("op_sel", mods.op_sel, op.get_op_sel_mask(), 0)?;
        } else if op.has_flag(Flags::OP_SEL) {
            self.write_bit_list("op_sel", mods.op_sel, source_mask, 0)?;
            self.write_bit_list("op_sel_hi", mods.op_sel_hi, source_mask, if op.is_mixed() { 0 } else { 7 })?;
            if !op.is_mixed() {
                self.write_bit_list("neg_lo", mods.neg, source_mask, 0)?;
                self.write_bit_list("neg_hi", mods.abs, source_mask, 0)?;
            }
        }
        self.write_flag("clamp", mods.clamp)?;
        self.out.write_str(OUTPUT_MODIFIERS[usize::from(mods.omod & 3)])?;
        match mods.form {
            Form::E64 | Form::E32 | Form::ReplaySafe => Ok(()),
            Form::Sdwa(sdwa) => self.write_sdwa(sdwa),
            Form::Dpp(dpp) => self.write_dpp(dpp),
            Form::Matrix { cbsz, abid, blgp } => {
                self.write_number("cbsz", cbsz)?;
                self.write_number("abid", abid)?;
                if self.target.negates_with_blgp(op) {
                    self.write_bit_list("neg", blgp, 7, 0)
                } else {
                    self.write_number("blgp", blgp)
                }
            }
        }
    }

    fn write_sdwa(&mut self, sdwa: Sdwa) -> fmt::Result {
        let op = self.inst.op;
        if op.format() != Format::Vopc && !op.converts_fp8() {
            let unused = DST_UNUSED_NAMES[usize::from(sdwa.dst_unused.min(2))];
            write!(self.out, " dst_sel:{} dst_unused:{unused}", sdwa.dst.name())?;
        }
        for index in (0..2).filter(|&index| op.info().src[index].exists()) {
            write!(self.out, " src{index}_sel:{}", sdwa.src[index].name())?;
        }
        Ok(())
    }

    fn write_dpp(&mut self, dpp: Dpp) -> fmt::Result {
        match dpp.get_control_name() {
            Some((name @ "quad_perm", Some(lanes))) => {
                self.write_list(name, (0..4).map(|lane| lanes >> (2 * lane) & 3))
            }
            Some((name, Some(argument))) => write!(self.out, " {name}:{argument}"),
            Some((name, None)) => self.write_flag(name, true),
            None => self.write_number("dpp_ctrl", dpp.control),
        }?;
        write!(self.out, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
        self.write_flag("bound_ctrl:1", dpp.bound_control)
    }
}
