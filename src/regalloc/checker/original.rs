//! Checks an allocated instruction of the virtual function: its operands hold the expected values, and satisfy their
//! constraints.

use super::error::{CheckErrorKind, OperandRole, SymbolicValue};
use super::locations::Content;
use super::{Interpreter, symbols};
use crate::mir::{RegClass, VReg, Value, VirtualInst};
use crate::target::{Features, Flags, Format, Inst, Opcode, Operand, OperandType, Reg, RegRange};

/// An MFMA with at most this many result dwords reads its factors before it writes any result.
const MAX_SINGLE_PASS_WIDTH: u16 = 4;

impl<'a> Interpreter<'a> {
    pub(super) fn execute_original_inst(
        &mut self,
        virtual_inst: &VirtualInst,
        inst: &Inst,
    ) -> Result<(), CheckErrorKind> {
        if virtual_inst.op != inst.op {
            return Err(CheckErrorKind::OpcodeMismatch { expected: virtual_inst.op, actual: inst.op });
        }
        if virtual_inst.mods != inst.mods {
            return Err(CheckErrorKind::ModifierMismatch { expected: Box::new(virtual_inst.mods) });
        }
        self.track_stack_registers(inst.op)?;
        if let Some(fixed) = self.function.get_fixed_operands(virtual_inst) {
            return self.execute_precolored_inst(virtual_inst, fixed, inst);
        }
        if inst.op.format().is_vector() {
            self.require_block_exec()?;
        }
        self.read_sources(virtual_inst, inst)?;
        self.read_implicit_operands(inst)?;
        self.check_overlaps(virtual_inst, inst)?;
        self.write_results(virtual_inst, inst)
    }

    fn read_sources(&mut self, virtual_inst: &VirtualInst, inst: &Inst) -> Result<(), CheckErrorKind> {
        let types = &inst.op.info().src;
        for (index, &virtual_operand) in virtual_inst.src.iter().enumerate() {
            let physical_operand = match (virtual_operand, inst.src[index]) {
                (Operand::None, Operand::None) => continue,
                // The encoding has no field for the result's old value, which is read from the result's register.
                (_, Operand::None) if !types[index].exists() => inst.dst[0],
                (_, physical_operand) => physical_operand,
            };
            self.set_current_operand(OperandRole::Source(index as u8));
            let Some((first, values)) = self.match_operand(virtual_operand, physical_operand, inst, types[index])?
            else {
                continue;
            };
            for (dword, &value) in (0..).zip(values) {
                self.require_value(first.offset_by(dword).into(), self.symbols.get_symbol(value))?;
            }
        }
        Ok(())
    }

    /// Compares an operand before and after allocation. Returns its first register and its values, if it has values.
    fn match_operand(
        &mut self,
        virtual_operand: Operand<VReg>,
        physical_operand: Operand,
        inst: &Inst,
        ty: OperandType,
    ) -> Result<Option<(Reg, &'a [Value])>, CheckErrorKind> {
        let values = self.function.get_values(virtual_operand);
        match (values.first(), physical_operand) {
            (None, _) if virtual_operand == physical_operand.map(VReg::Fixed) => match physical_operand.as_reg() {
                Some(reg) if !reg.is_special() && !self.usage.overlaps_scratch_sgprs(RegRange::from_reg(reg)) => {
                    Err(CheckErrorKind::UnreservedFixedRegister { reg })
                }
                _ => Ok(None),
            },
            (Some(&value), Operand::Reg(first)) => {
                if self.function.values[value] != RegClass::Reg(first.bank()) {
                    return Err(CheckErrorKind::WrongBank { reg: first });
                }
                if first != Reg::VCC && self.target.needs_vcc(inst, ty) {
                    return Err(CheckErrorKind::ExpectedVcc { actual: first });
                }
                self.usage.check_registers(RegRange { first, width: values.len() as u16 })?;
                Ok(Some((first, values)))
            }
            _ => Err(CheckErrorKind::OperandMismatch { expected: virtual_operand, actual: physical_operand }),
        }
    }

    fn read_implicit_operands(&mut self, inst: &Inst) -> Result<(), CheckErrorKind> {
        self.set_current_operand(OperandRole::Implicit);
        let info = inst.op.info();
        if info.has_flag(Flags::READS_VCC | Flags::RELATIVE) {
            return Err(CheckErrorKind::UntrackedImplicitSource { op: inst.op });
        }
        let may_access_lds =
            matches!(info.format, Format::Ds | Format::Flat) && self.target.has_features(Features::LDS_NEEDS_M0);
        let implicit_sources = [
            (Reg::SCC, self.scc, info.has_flag(Flags::READS_SCC)),
            (Reg::M0, self.m0, info.has_flag(Flags::READS_M0) || may_access_lds),
        ];
        for (reg, expected, is_implied) in implicit_sources {
            if is_implied || inst.src.contains(&reg.into()) {
                self.require_value(reg.into(), expected.ok_or(CheckErrorKind::UndefinedImplicitSource { reg })?)?;
            }
        }
        Ok(())
    }

    fn check_overlaps(&mut self, virtual_inst: &VirtualInst, inst: &Inst) -> Result<(), CheckErrorKind> {
        let Some(result) = inst.get_dst_range(0) else { return Ok(()) };
        for index in virtual_inst.get_tied_sources() {
            self.set_current_operand(OperandRole::Source(index as u8));
            if inst.src[index] != inst.dst[0]
                && (inst.src[index] != Operand::None || inst.op.info().src[index].exists())
            {
                return Err(CheckErrorKind::TieViolation { result: inst.dst[0], tied_source: inst.src[index] });
            }
        }
        let is_matrix = inst.op.format() == Format::Mfma;
        let may_replay = self.target.xnack().may_be_on() && inst.may_replay_after_write();
        if !is_matrix && !may_replay && !inst.op.has_flag(Flags::EARLY_CLOBBER) {
            return Ok(());
        }
        for index in 0..inst.src.len() {
            self.set_current_operand(OperandRole::Source(index as u8));
            let Some(source) = inst.get_src_range(index).filter(|source| source.overlaps(result)) else { continue };
            let may_overlap =
                is_matrix && if index == 2 { source == result } else { result.width <= MAX_SINGLE_PASS_WIDTH };
            if !may_overlap {
                return Err(CheckErrorKind::EarlyClobber { result, operand: source });
            }
        }
        Ok(())
    }

    fn write_results(&mut self, virtual_inst: &VirtualInst, inst: &Inst) -> Result<(), CheckErrorKind> {
        let info = inst.op.info();
        for (index, &virtual_operand) in virtual_inst.dst.iter().enumerate() {
            self.set_current_operand(OperandRole::Result(index as u8));
            let Some((first, values)) = self.match_operand(virtual_operand, inst.dst[index], inst, info.dst[index])?
            else {
                continue;
            };
            for (dword, &value) in (0..).zip(values) {
                self.locations.set(first.offset_by(dword), Content::Known(SymbolicValue::Value(value)));
            }
        }

        let writes_range =
            |range: RegRange| inst.dst.iter().any(|dst| dst.as_reg().is_some_and(|reg| range.contains(reg)));
        if info.has_flag(Flags::WRITES_EXEC) || writes_range(RegRange::EXEC) {
            self.has_block_exec = false;
        }
        if info.has_flag(Flags::WRITES_SCC) {
            let symbol = SymbolicValue::Scc(self.site.index);
            self.scc = Some(symbol);
            self.locations.set(Reg::SCC, Content::Known(symbol));
        }
        if info.has_flag(Flags::WRITES_M0) || writes_range(RegRange::M0) {
            let symbol = match (inst.op, virtual_inst.src[0], self.function.get_values(virtual_inst.src[0])) {
                (Opcode::s_mov_b32, Operand::Imm(bits), _) => symbols::get_constant_dword(bits, 0),
                (Opcode::s_mov_b32, _, &[value]) => self.symbols.get_symbol(value),
                _ => SymbolicValue::M0(self.site.index),
            };
            self.m0 = Some(symbol);
            self.locations.set(Reg::M0, Content::Known(symbol));
        }
        Ok(())
    }
}
