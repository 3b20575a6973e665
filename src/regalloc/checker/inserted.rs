//! Checks the code that the allocator inserted: copies, swaps, spill code and rematerializations. Any other inserted
//! instruction is an error.

use super::error::{CheckErrorKind, OperandRole, SymbolicValue};
use super::locations::{Content, LocationId};
use super::{Interpreter, symbols};
use crate::target::{AllowedOperands, Features, Flags, Format, Inst, Mods, Opcode, Operand, Reg, RegRange, convention};

/// The length of the longest instruction sequence that is checked as a unit.
pub const MAX_SEQUENCE_LENGTH: usize = 4;

const DWORD_BYTES: i64 = 4;

impl Interpreter<'_> {
    /// Executes the first of the inserted instructions in `sequence`, or the idiom that it starts. Returns the number
    /// of instructions executed.
    pub(super) fn execute_inserted_sequence(&mut self, sequence: &[Inst]) -> Result<usize, CheckErrorKind> {
        use Opcode::*;
        let inst = &sequence[0];
        let mods = if inst.op == v_pk_mov_b32 { Mods { op_sel: 0, ..inst.mods } } else { inst.mods };
        if !self.target.has_opcode(inst.op) {
            return Err(CheckErrorKind::UnsupportedOpcode { op: inst.op, gpu: self.target.name() });
        }
        if !symbols::has_no_modifiers(mods) {
            return Err(CheckErrorKind::UnexpectedModifiers { op: inst.op });
        }
        match inst.op {
            s_mov_b32 | s_mov_b64 => self.execute_copy(inst)?,
            v_mov_b32 | v_mov_b64 | v_pk_mov_b32 | v_accvgpr_read_b32 | v_accvgpr_write_b32 | v_accvgpr_mov_b32 => {
                self.require_block_exec()?;
                self.execute_copy(inst)?;
            }
            v_swap_b32 if inst.dst == [inst.src[1], inst.src[0]] => self.execute_swap(inst, 0)?,
            v_xor_b32 => return self.execute_xor_swap(sequence),
            v_writelane_b32 => self.write_lane(inst)?,
            v_readlane_b32 => self.read_lane(inst)?,
            s_cselect_b32 if inst.src[..2] == [Operand::Imm(1), Operand::Imm(0)] => {
                let scc_content = truncate_to_bit(self.locations.get(Reg::SCC));
                let result = self.check_result(inst)?;
                self.locations.set(result, scc_content);
            }
            s_cmp_lg_u32 if inst.src[1] == Operand::Imm(0) => {
                let scc_content = truncate_to_bit(self.read_source(inst, 0, 0)?);
                self.locations.set(Reg::SCC, scc_content);
            }
            s_add_u32 => self.adjust_stack_pointer(inst)?,
            op if symbols::is_scalar_load(op) => self.load_arguments(inst)?,
            scratch_load_dword
            | scratch_load_dwordx2
            | scratch_load_dwordx3
            | scratch_load_dwordx4
            | scratch_store_dword
            | scratch_store_dwordx2
            | scratch_store_dwordx3
            | scratch_store_dwordx4
            | buffer_load_dword
            | buffer_store_dword => return self.access_scratch(sequence),
            _ => return Err(CheckErrorKind::UnexpectedOpcode { op: inst.op }),
        }
        Ok(1)
    }

    /// Checks the registers of an operand, and returns the first. M0 is the allocator's temporary, and is not counted.
    fn check_operand(
        &mut self,
        operand: Operand,
        range: Option<RegRange>,
        allowed: AllowedOperands,
    ) -> Result<Reg, CheckErrorKind> {
        let range = range.ok_or(CheckErrorKind::ExpectedRegister { operand })?;
        if !allowed.has_bank(range.first.bank()) {
            return Err(CheckErrorKind::WrongBank { reg: range.first });
        }
        if range != RegRange::M0 {
            self.usage.check_registers(range)?;
        }
        Ok(range.first)
    }

    fn check_result(&mut self, inst: &Inst) -> Result<Reg, CheckErrorKind> {
        self.set_current_operand(OperandRole::Result(0));
        self.check_operand(inst.dst[0], inst.get_dst_range(0), self.target.get_allowed_dst(inst.op, 0))
    }

    fn check_source(&mut self, inst: &Inst, index: usize) -> Result<Reg, CheckErrorKind> {
        self.set_current_operand(OperandRole::Source(index as u8));
        self.check_operand(
            inst.src[index],
            inst.get_src_range(index),
            self.target.get_allowed_src(inst.op, inst.mods.form, index),
        )
    }

    /// Returns the content of dword `dword` of source `index`.
    fn read_source(&mut self, inst: &Inst, index: usize, dword: u16) -> Result<Content, CheckErrorKind> {
        match inst.src[index] {
            Operand::Imm(bits) => Ok(Content::Known(symbols::get_constant_dword(bits, dword))),
            _ => self.check_source(inst, index).map(|first| self.locations.get(first.offset_by(dword))),
        }
    }

    fn execute_copy(&mut self, inst: &Inst) -> Result<(), CheckErrorKind> {
        let mut contents = [Content::Known(SymbolicValue::Unknown); 2];
        let contents = &mut contents[..inst.get_dst_width(0).into()];
        for (dword, content) in (0..).zip(contents.iter_mut()) {
            *content = match inst.op {
                Opcode::v_pk_mov_b32 => {
                    self.read_source(inst, dword.into(), u16::from(inst.mods.op_sel) >> dword & 1)?
                }
                _ => self.read_source(inst, 0, dword)?,
            };
        }
        let first = self.check_result(inst)?;
        for (dword, &content) in (0..).zip(contents.iter()) {
            self.locations.set(first.offset_by(dword), content);
        }
        Ok(())
    }

    /// Swaps the result with source `index`.
    fn execute_swap(&mut self, inst: &Inst, index: usize) -> Result<(), CheckErrorKind> {
        self.require_block_exec()?;
        let (a, b) = (self.check_result(inst)?, self.check_source(inst, index)?);
        if a.bank() != b.bank() {
            return Err(CheckErrorKind::WrongBank { reg: b });
        }
        let (content_a, content_b) = (self.locations.get(a), self.locations.get(b));
        self.locations.set(a, content_b);
        self.locations.set(b, content_a);
        Ok(())
    }

    fn execute_xor_swap(&mut self, sequence: &[Inst]) -> Result<usize, CheckErrorKind> {
        let first = &sequence[0];
        let other_index = usize::from(first.src[0] == first.dst[0]);
        let (a, b) = (first.dst[0], first.src[other_index]);
        let is_swap_step = |(inst, result): (&Inst, Operand)| {
            let reads_both = inst.src[..2] == [a, b] || inst.src[..2] == [b, a];
            inst.op == Opcode::v_xor_b32 && symbols::has_no_modifiers(inst.mods) && inst.dst[0] == result && reads_both
        };
        let results = [a, b, a];
        if a == b || sequence.len() < results.len() || !sequence.iter().zip(results).all(is_swap_step) {
            return Err(CheckErrorKind::MalformedXorSwap { first: a, second: b });
        }
        self.execute_swap(first, other_index).map(|()| results.len())
    }

    /// Returns the location of the lane of `vgpr` that source 1 selects.
    fn get_lane_location(&mut self, inst: &Inst, vgpr: Option<RegRange>) -> Result<LocationId, CheckErrorKind> {
        match (vgpr, inst.src[1]) {
            (Some(vgpr), Operand::Imm(lane)) if lane < self.target.wave_size().into() => {
                self.usage.check_lane_vgprs(vgpr)?;
                Ok(self.locations.get_first_lane(vgpr.first).add_offset(lane as usize))
            }
            _ => Err(CheckErrorKind::InvalidLane { lane: inst.src[1], wave_size: self.target.wave_size() }),
        }
    }

    fn write_lane(&mut self, inst: &Inst) -> Result<(), CheckErrorKind> {
        let content = self.read_source(inst, 0, 0)?;
        self.set_current_operand(OperandRole::Result(0));
        let lane = self.get_lane_location(inst, inst.get_dst_range(0))?;
        self.locations.set(lane, content);
        Ok(())
    }

    fn read_lane(&mut self, inst: &Inst) -> Result<(), CheckErrorKind> {
        self.set_current_operand(OperandRole::Source(0));
        let lane = self.get_lane_location(inst, inst.get_src_range(0))?;
        let result = self.check_result(inst)?;
        self.locations.copy_contents(result.into(), lane, 1);
        Ok(())
    }

    fn load_arguments(&mut self, inst: &Inst) -> Result<(), CheckErrorKind> {
        let pointer = self.symbols.argument_pointer.filter(|_| inst.src[1] == Operand::None);
        let pointer = pointer.ok_or(CheckErrorKind::InvalidArgumentLoad { base: inst.src[0], offset: inst.src[1] })?;
        let base = self.check_source(inst, 0)?;
        for (dword, half) in (0..).zip(pointer) {
            self.require_value(base.offset_by(dword).into(), SymbolicValue::Value(half))?;
        }
        let first = self.check_result(inst)?;
        // The kernarg segment is aligned to 16 bytes. XNACK may replay a misaligned load after it has written a dword.
        let result = RegRange { first, width: inst.get_dst_width(0) };
        let operand = RegRange { first: base, width: 2 };
        let is_aligned = result.width <= 4 && inst.mods.offset % (4 * i32::from(result.width)) == 0;
        if self.target.xnack().may_be_on() && !is_aligned && result.overlaps(operand) {
            return Err(CheckErrorKind::EarlyClobber { result, operand });
        }
        for dword in 0..inst.get_dst_width(0) {
            self.locations
                .set(first.offset_by(dword), Content::Known(symbols::get_argument_dword(inst.mods.offset, dword)));
        }
        Ok(())
    }

    /// Executes a spill or reload of the active lanes or, if it is repeated under the inverted EXEC, of a whole lane
    /// VGPR. Returns the number of instructions executed.
    fn access_scratch(&mut self, sequence: &[Inst]) -> Result<usize, CheckErrorKind> {
        let inst = &sequence[0];
        let address = self.compute_slot_address(inst)?;
        let is_load = inst.op.has_flag(Flags::LOAD);
        let data = if is_load { inst.get_dst_range(0) } else { inst.get_src_range(1) };
        let data =
            data.ok_or(CheckErrorKind::ExpectedRegister { operand: if is_load { inst.dst[0] } else { inst.src[1] } })?;
        let valid_addresses = i64::from(self.layout.scratch_start)
            ..=i64::from(self.info.scratch_size) - DWORD_BYTES * i64::from(data.width);
        if !valid_addresses.contains(&address) || address % DWORD_BYTES != 0 {
            return Err(CheckErrorKind::InvalidSlotAddress {
                address,
                spill_area: self.layout.scratch_start..self.info.scratch_size,
            });
        }

        let invert_exec = Inst::new(self.target.lane_mask().not, &[Reg::EXEC.into()], &[Reg::EXEC.into()]);
        let is_paging = sequence[1..] == [invert_exec, *inst, invert_exec];
        if is_paging {
            self.set_current_operand(if is_load { OperandRole::Result(0) } else { OperandRole::Source(1) });
            self.usage.check_lane_vgprs(data)?;
            self.locations.set(Reg::SCC, Content::Known(SymbolicValue::Unknown));
        } else {
            if is_load { self.check_result(inst) } else { self.check_source(inst, 1) }?;
            self.require_block_exec()?;
        }
        for (reg, address) in data.regs().zip((address as u32..).step_by(DWORD_BYTES as usize)) {
            let (register, memory, lane_count) = match is_paging {
                true => (
                    self.locations.get_first_lane(reg),
                    self.locations.get_or_insert_page(address)?,
                    self.target.wave_size() as usize,
                ),
                false => (reg.into(), self.locations.get_or_insert_slot(address)?, 1),
            };
            let (to, from) = if is_load { (register, memory) } else { (memory, register) };
            self.locations.copy_contents(to, from, lane_count);
        }
        Ok(if is_paging { sequence.len() } else { 1 })
    }

    /// Returns the per-lane byte address that `inst` accesses.
    fn compute_slot_address(&mut self, inst: &Inst) -> Result<i64, CheckErrorKind> {
        let Mods { offset, offen, idxen, addr64, .. } = inst.mods;
        if inst.src[0] != Operand::None || offen || idxen || addr64 {
            return Err(CheckErrorKind::DivergentSlotAddress { vector_address: inst.src[0] });
        }
        if !self.target.is_legal_offset(inst.op, offset.into()) {
            return Err(CheckErrorKind::OffsetOutOfRange { op: inst.op, offset });
        }
        let (inputs, is_buffer) = (&self.info.inputs, inst.op.format() == Format::Mubuf);
        let base_input = if is_buffer { inputs.private_segment_buffer } else { inputs.flat_scratch_init };
        let is_initialized =
            base_input.and(inputs.private_segment_wave_offset).is_some() || self.info.is_device_function && is_buffer;
        if !is_initialized && !self.target.has_features(Features::ARCHITECTED_SCRATCH) {
            return Err(CheckErrorKind::ScratchInputsDisabled { op: inst.op });
        }
        let base = if is_buffer {
            self.set_current_operand(OperandRole::Source(2));
            if self.info.scratch_descriptor.is_none_or(|descriptor| inst.src[2] != descriptor.into()) {
                return Err(CheckErrorKind::WrongScratchDescriptor { descriptor: inst.src[2] });
            }
            let wave_size = self.target.wave_size();
            match self.read_constant_source(inst, 3)? {
                wave_bytes if wave_bytes % wave_size == 0 => wave_bytes / wave_size,
                offset => return Err(CheckErrorKind::MisalignedScalarOffset { offset, wave_size }),
            }
        } else if inst.src[2] == Operand::None && !self.target.has_features(Features::ARCHITECTED_SCRATCH) {
            return Err(CheckErrorKind::MissingScratchBase { gpu: self.target.name() });
        } else {
            self.read_constant_source(inst, 2)?
        };
        self.site.operand = None;
        Ok(i64::from(base) + i64::from(offset))
    }

    fn read_constant_source(&mut self, inst: &Inst, index: usize) -> Result<u32, CheckErrorKind> {
        match inst.src[index] {
            Operand::Reg(convention::STACK_POINTER) if self.info.uses_calling_convention() => {
                Ok(self.stack_pointer_offset)
            }
            _ if self.info.uses_calling_convention() => {
                Err(CheckErrorKind::BaseIsNotStackPointer { base: inst.src[index] })
            }
            Operand::None => Ok(0),
            Operand::Imm(bits) => Ok(bits as u32),
            _ => {
                let reg = self.check_source(inst, index)?;
                let bits = self.predict_constant(reg).ok_or(CheckErrorKind::NonConstantScratchBase { base: reg })?;
                self.require_value(reg.into(), SymbolicValue::Constant(bits)).map(|()| bits)
            }
        }
    }
}

/// Returns `content` truncated to one bit, which preserves only a value of SCC.
fn truncate_to_bit(content: Content) -> Content {
    if matches!(content, Content::Known(SymbolicValue::Scc(_))) {
        content
    } else {
        Content::Known(SymbolicValue::Unknown)
    }
}
