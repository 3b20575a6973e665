//! The cache of decoded instructions. Data may be interleaved with code, so an instruction is decoded when it is first
//! executed.

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::access::Access;
use super::error::{FaultCause, FaultKind};
use super::memory::IMAGE_BASE;
use super::modifiers::check_modifiers;
use super::strict::{HazardInfo, HazardRules, Queue, RegisterBudget};
use super::vector::{self, Mfma};
use super::wave::{Mode, RegisterCounts, Wave};
use super::{control, scalar, timing};
use crate::elf::Image;
use crate::target::{self, Bank, Flags, Format, Inst, MAX_INST_DWORDS, Opcode, Operand, Reg, RegRange, Subtarget};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct InstId(u32);
entity_impl!(InstId);

/// The function or unit that executes an opcode.
#[derive(Clone, Copy)]
pub enum Handler {
    Scalar(scalar::Semantics),
    Control(control::Semantics),
    Vector(vector::Semantics),
    Matrix(Mfma),
    Access(Access),
    Crossbar,
    ScalarLoad,
    ReadClock,
    Wait,
}

impl Handler {
    pub fn from_opcode(op: Opcode) -> Option<Handler> {
        use Opcode::*;
        match (op, op.format()) {
            (s_waitcnt, _) => Some(Handler::Wait),
            (s_memtime | s_memrealtime, _) => Some(Handler::ReadClock),
            (ds_permute_b32 | ds_bpermute_b32 | ds_swizzle_b32, _) => Some(Handler::Crossbar),
            _ if op.has_flag(Flags::SIDE_EFFECTS | Flags::BRANCH) => control::get_semantics(op).map(Handler::Control),
            (_, Format::Smem) => op.has_flag(Flags::LOAD).then_some(Handler::ScalarLoad),
            (_, Format::Mfma) => Mfma::from_opcode(op).map(Handler::Matrix),
            (_, format) if format.is_valu() => vector::get_semantics(op).map(Handler::Vector),
            (_, format) if format.is_salu() => scalar::get_semantics(op).map(Handler::Scalar),
            _ => Access::from_opcode(op).map(Handler::Access),
        }
    }

    fn get_queue(self, format: Format) -> Option<Queue> {
        match self {
            Handler::ScalarLoad | Handler::ReadClock => Some(Queue::Scalar),
            Handler::Access(_) | Handler::Crossbar => {
                Some(if format == Format::Ds { Queue::Lds } else { Queue::Memory })
            }
            _ => None,
        }
    }
}

/// An instruction and its precomputed properties.
pub struct DecodedInst {
    pub inst: Inst,
    pub handler: Handler,
    /// Relative to the start of the code object.
    pub address: u64,
    pub bytes: u64,
    pub cycles: u32,
    /// The registers that it reads or writes and that a load can write.
    pub accessed_registers: SmallVec<RegRange, 6>,
    /// The queue that holds it while it is outstanding. A flat access to LDS uses [`Queue::Lds`] instead.
    pub queue: Option<Queue>,
    pub hazard_info: HazardInfo,
}

pub struct Program<'a> {
    pub insts: PrimaryMap<InstId, DecodedInst>,
    pub hazards: HazardRules,
    image: &'a Image,
    target: Subtarget,
    budget: RegisterBudget,
    /// The offsets that the executable regions span.
    code: Range<usize>,
    /// One entry per dword of `code`.
    decoded: Vec<PackedOption<InstId>>,
    /// Copies of instructions with M0 added to their registers, by the value of M0.
    indexed: FxHashMap<(InstId, u32), InstId>,
}

impl<'a> Program<'a> {
    pub fn new(image: &'a Image, target: Subtarget, counts: RegisterCounts) -> Self {
        let mut code = super::compute_region_span(image, |region| region.executable);
        // A segment may start with padding, at any byte.
        code.start = code.start.next_multiple_of(4);
        Program {
            insts: PrimaryMap::new(),
            hazards: HazardRules::new(target),
            image,
            target,
            budget: RegisterBudget::new(target, counts),
            decoded: vec![None.into(); code.len() / 4],
            code,
            indexed: FxHashMap::default(),
        }
    }

    /// Returns the index into `decoded` of `pc`, or a fault if `pc` is not a valid instruction address.
    pub fn get_code_index(&self, pc: u64) -> Result<usize, FaultCause> {
        let offset = pc.wrapping_sub(IMAGE_BASE + self.code.start as u64);
        if offset.is_multiple_of(4) && offset / 4 < self.decoded.len() as u64 {
            Ok(offset as usize / 4)
        } else {
            Err(FaultCause::new(
                FaultKind::OutOfBounds,
                format!("execution continues at {pc:#x}, which is not in the code"),
            ))
        }
    }

    /// Returns the instruction at the program counter of `wave`.
    #[inline]
    pub fn fetch_instruction(&mut self, wave: &Wave) -> Result<InstId, FaultCause> {
        let code_index = self.get_code_index(wave.pc)?;
        let id = match self.decoded[code_index].expand() {
            Some(id) => id,
            None => {
                let (inst, dwords) = self.decode_at(wave.pc)?;
                let id = self.add_instruction(inst, wave.pc - IMAGE_BASE, 4 * dwords as u64)?;
                self.decoded[code_index] = id.into();
                id
            }
        };
        let op = self.insts[id].inst.op;
        let is_indexed =
            op.has_flag(Flags::RELATIVE) || wave.mode.has_bits(Mode::GPR_INDEXING) && op.format().is_valu();
        if is_indexed { self.apply_register_index(id, wave.get_scalar(Reg::M0)) } else { Ok(id) }
    }

    fn read_words(&self, pc: u64) -> SmallVec<u32, MAX_INST_DWORDS> {
        let bytes = self.image.bytes.get(pc.wrapping_sub(IMAGE_BASE) as usize..self.code.end).unwrap_or_default();
        bytes.as_chunks().0.iter().take(MAX_INST_DWORDS).map(|&word| u32::from_le_bytes(word)).collect()
    }

    fn decode_at(&self, pc: u64) -> Result<(Inst, usize), FaultCause> {
        target::decode(&self.read_words(pc), &self.target)
            .map_err(|error| FaultCause::new(FaultKind::UnknownInstruction, error.to_string()))
    }

    /// Returns the assembly text of the instruction or the data at `pc`.
    pub fn disassemble_at(&self, pc: u64) -> String {
        match (self.decode_at(pc), self.read_words(pc).first()) {
            (Ok((inst, _)), _) => inst.display(&self.target).to_string(),
            (_, Some(word)) => format!(".long {word:#010x}"),
            _ => "no instruction".into(),
        }
    }

    fn add_instruction(&mut self, inst: Inst, address: u64, bytes: u64) -> Result<InstId, FaultCause> {
        let handler = Handler::from_opcode(inst.op)
            .ok_or_else(|| FaultCause::new(FaultKind::UnknownInstruction, "the emulator does not model it"))?;
        check_modifiers(&inst, handler, &self.target)?;
        self.budget.check_instruction(&inst)?;
        let implicit = inst.op.has_flag(Flags::READS_VCC).then_some(RegRange::VCC);
        let implicit = implicit.or(control::get_queue_pointer_operand(&inst, &self.target));
        Ok(self.insts.push(DecodedInst {
            inst,
            handler,
            address,
            bytes,
            cycles: timing::get_issue_cycles(&inst, &self.target),
            accessed_registers: inst.iter_src_ranges().chain(inst.iter_dst_ranges()).chain(implicit).collect(),
            queue: handler.get_queue(inst.op.format()),
            hazard_info: self.hazards.compute_hazard_info(&inst),
        }))
    }

    #[cold]
    fn apply_register_index(&mut self, id: InstId, m0: u32) -> Result<InstId, FaultCause> {
        use Opcode::*;
        if let Some(&cached) = self.indexed.get(&(id, m0)) {
            return Ok(cached);
        }
        let DecodedInst { mut inst, address, bytes, .. } = self.insts[id];
        // A bit for each of the three sources, then one for the result.
        let (operand_mask, index) = match inst.op {
            s_movrels_b32 | s_movrels_b64 | v_movrels_b32 => (0b0001, m0),
            s_movreld_b32 | s_movreld_b64 | v_movreld_b32 => (0b1000, m0),
            v_movrelsd_b32 => (0b1001, m0),
            _ => (m0 >> 12, m0 & 255),
        };
        let bank = if inst.op.format().is_salu() { Bank::Sgpr } else { Bank::Vgpr };
        for (bit, operand) in inst.src[..3].iter_mut().chain(&mut inst.dst[..1]).enumerate() {
            if let Operand::Reg(reg) = operand
                && operand_mask >> bit & 1 != 0
                && reg.bank() == bank
            {
                let number = u32::from(reg.number()).wrapping_add(index);
                if number >= self.target.count_addressable(bank) {
                    let detail = format!("the register index {} is outside the register file", index as i32);
                    return Err(FaultCause::new(FaultKind::RegisterOutOfRange, detail));
                }
                *reg = Reg::new(bank, number as u16);
            }
        }
        let indexed_id = self.add_instruction(inst, address, bytes)?;
        self.indexed.insert((id, m0), indexed_id);
        Ok(indexed_id)
    }
}
