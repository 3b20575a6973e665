//! Parses the modifiers that follow an instruction's operands, in any order.

use super::cursor::Cursor;
use super::{ParseResult, fields};
use crate::target::syntax::{DST_UNUSED_NAMES, OUTPUT_MODIFIERS};
use crate::target::{Dpp, Features, Flags, Form, Format, Mods, Opcode, Sdwa, SdwaSelect, Subtarget};

/// A reserved DPP control, which the encoder rejects unless a modifier replaces it.
const INVALID_DPP_CONTROL: u16 = 0x100;

/// Returns the SDWA form of `op` with LLVM's default selects.
pub fn get_default_sdwa(op: Opcode) -> Form {
    let has_fixed_dst = op.format() == Format::Vopc || op.converts_fp8() || op.has_flag(Flags::TIED);
    Form::Sdwa(Sdwa { dst_unused: if has_fixed_dst { 0 } else { 2 }, ..Sdwa::default() })
}

pub fn get_default_dpp() -> Form {
    Form::Dpp(Dpp { control: INVALID_DPP_CONTROL, row_mask: 15, bank_mask: 15, bound_control: false })
}

struct ModifierParser<'a, 'b> {
    cursor: &'a mut Cursor<'b>,
    op: Opcode,
    target: &'a Subtarget,
    mods: Mods,
}

/// Parses the rest of the line. An SDWA or DPP modifier selects that form, unless `form` is already another.
pub fn parse_modifiers(cursor: &mut Cursor, op: Opcode, form: Form, target: &Subtarget) -> ParseResult<Mods> {
    let is_packed = op.format() == Format::Vop3p && op.has_flag(Flags::OP_SEL) && !op.is_mixed();
    let mods = Mods { form, op_sel_hi: if is_packed { op.get_source_mask() } else { 0 }, ..Mods::default() };
    let mut parser = ModifierParser { cursor, op, target, mods };
    while !parser.cursor.is_at_end() {
        let name = parser.cursor.parse_word().ok_or_else(|| parser.cursor.format_expected_error("a modifier"))?;
        let is_known =
            if parser.cursor.consume_symbol(":") { parser.parse_value(name)? } else { parser.parse_flag(name) };
        if !is_known {
            return Err(format!("'{name}' is neither a register nor a modifier of this instruction"));
        }
        parser.cursor.consume_symbol(",");
    }
    Ok(parser.mods)
}

impl ModifierParser<'_, '_> {
    fn parse_flag(&mut self, name: &str) -> bool {
        let has_scoped_names =
            self.target.has_features(Features::SCOPED_CACHE_BITS) && self.op.format() != Format::Smem;
        let flag = match (name, has_scoped_names) {
            ("glc", false) | ("sc0", true) => &mut self.mods.glc,
            ("slc", false) | ("nt", true) => &mut self.mods.slc,
            ("sc1", true) => &mut self.mods.sc1,
            ("offen", _) => &mut self.mods.offen,
            ("idxen", _) => &mut self.mods.idxen,
            ("addr64", _) => &mut self.mods.addr64,
            ("clamp", _) => &mut self.mods.clamp,
            _ => return self.set_dpp_control(name, None),
        };
        *flag = true;
        true
    }

    fn parse_value(&mut self, name: &str) -> ParseResult<bool> {
        let (op, source_mask) = (self.op, self.op.get_source_mask());
        let is_packed = op.format() == Format::Vop3p;
        match name {
            "offset" if op == Opcode::ds_swizzle_b32 && self.cursor.consume_call("swizzle") => {
                self.mods.offset = fields::parse_swizzle(self.cursor)?.into();
            }
            "offset" if !op.has_flag(Flags::TWO_OFFSETS) => self.mods.offset = self.cursor.parse_bounded(i64::MAX)?,
            "offset0" if op.has_flag(Flags::TWO_OFFSETS) => self.mods.offset = self.cursor.parse_bounded(255)?,
            "offset1" if op.has_flag(Flags::TWO_OFFSETS) => self.mods.offset1 = self.cursor.parse_bounded(255)?,
            "op_sel" => self.mods.op_sel = self.parse_bit_list(op.get_op_sel_mask())?,
            "op_sel_hi" if is_packed => self.mods.op_sel_hi = self.parse_bit_list(source_mask)?,
            "neg_lo" if is_packed => self.mods.neg = self.parse_bit_list(source_mask)?,
            "neg_hi" if is_packed => self.mods.abs = self.parse_bit_list(source_mask)?,
            "mul" | "div" => {
                let text = format!(" {name}:{}", self.cursor.parse_integer()?);
                let is_identity = text.ends_with(":1");
                let omod =
                    OUTPUT_MODIFIERS.iter().position(|&candidate| candidate == text).or(is_identity.then_some(0));
                self.mods.omod = omod.ok_or_else(|| format!("invalid output modifier{text}"))? as u8;
            }
            "cbsz" | "abid" | "blgp" | "neg" if op.format() == Format::Mfma => return self.parse_matrix_control(name),
            "dst_sel" | "dst_unused" | "src0_sel" | "src1_sel" => return self.parse_sdwa_field(name),
            "row_mask" | "bank_mask" | "bound_ctrl" => {
                let value = self.cursor.parse_bounded(if name == "bound_ctrl" { 1 } else { 15 })?;
                let Some(dpp) = self.select_dpp_form() else { return Ok(false) };
                match name {
                    "row_mask" => dpp.row_mask = value,
                    "bank_mask" => dpp.bank_mask = value,
                    // LLVM treats `bound_ctrl:0` as `bound_ctrl:1`, for compatibility with AMD's first assembler.
                    _ => dpp.bound_control = true,
                }
            }
            "quad_perm" => {
                self.cursor.expect_symbol("[")?;
                let lanes = fields::parse_quad_perm(self.cursor)?;
                self.cursor.expect_symbol("]")?;
                return Ok(self.set_dpp_control(name, Some(lanes)));
            }
            _ => {
                return Ok(self
                    .cursor
                    .parse_bounded(31)
                    .is_ok_and(|argument| self.set_dpp_control(name, Some(argument))));
            }
        }
        Ok(true)
    }

    /// Parses a list such as `[0,1,1]`, and assigns its items to the set bits of `positions` in ascending order.
    fn parse_bit_list(&mut self, positions: u8) -> ParseResult<u8> {
        self.cursor.expect_symbol("[")?;
        let (mut mask, mut positions) = (0, (0..4).filter(|bit| positions >> bit & 1 != 0));
        loop {
            let item: u8 = self.cursor.parse_bounded(1)?;
            mask |= positions.next().map_or(0, |bit| item << bit);
            if !self.cursor.consume_symbol(",") {
                return self.cursor.expect_symbol("]").map(|()| mask);
            }
        }
    }

    fn parse_matrix_control(&mut self, name: &str) -> ParseResult<bool> {
        let (mut cbsz, mut abid, mut blgp) = match self.mods.form {
            Form::Matrix { cbsz, abid, blgp } => (cbsz, abid, blgp),
            _ => (0, 0, 0),
        };
        match (name, self.target.negates_with_blgp(self.op)) {
            ("cbsz", _) => cbsz = self.cursor.parse_bounded(7)?,
            ("abid", _) => abid = self.cursor.parse_bounded(15)?,
            ("blgp", false) => blgp = self.cursor.parse_bounded(7)?,
            ("neg", true) => blgp = self.parse_bit_list(7)?,
            _ => return Ok(false),
        }
        self.mods.form = if cbsz | abid | blgp == 0 { Form::E64 } else { Form::Matrix { cbsz, abid, blgp } };
        Ok(true)
    }

    fn parse_sdwa_field(&mut self, name: &str) -> ParseResult<bool> {
        if self.mods.form == Form::E64 {
            self.mods.form = get_default_sdwa(self.op);
        }
        let Form::Sdwa(sdwa) = &mut self.mods.form else { return Ok(false) };
        let value = self.cursor.parse_word().unwrap_or_default();
        let format_invalid_value = || format!("invalid value '{value}' for {name}");
        let parse_select = || SdwaSelect::from_name(value).ok_or_else(format_invalid_value);
        match name {
            "dst_sel" => sdwa.dst = parse_select()?,
            "src0_sel" => sdwa.src[0] = parse_select()?,
            "src1_sel" if self.op.info().src[1].exists() => sdwa.src[1] = parse_select()?,
            "dst_unused" => {
                sdwa.dst_unused = DST_UNUSED_NAMES
                    .iter()
                    .position(|&candidate| candidate == value)
                    .ok_or_else(format_invalid_value)? as u8
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn select_dpp_form(&mut self) -> Option<&mut Dpp> {
        if self.mods.form == Form::E64 {
            self.mods.form = get_default_dpp();
        }
        if let Form::Dpp(dpp) = &mut self.mods.form { Some(dpp) } else { None }
    }

    fn set_dpp_control(&mut self, name: &str, argument: Option<u16>) -> bool {
        let is_named = |&control: &u16| Dpp { control, ..Dpp::default() }.get_control_name() == Some((name, argument));
        let control = (0..=*Dpp::ROW_NEW_BROADCAST.end()).find(is_named);
        control.and_then(|control| self.select_dpp_form().map(|dpp| dpp.control = control)).is_some()
    }
}
