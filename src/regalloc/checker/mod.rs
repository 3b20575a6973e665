//! Proves by symbolic execution that an allocation computes the same values as its virtual function (compare
//! regalloc2's checker). It uses none of the allocator's analyses.
//!
//! Each block is executed once, over every location that can hold a dword: registers, lanes of the VGPRs that hold
//! scalars, and spill slots. An operand that reads a content from before the block becomes a live-in requirement, and
//! [`dataflow`] proves those along the CFG edges. VGPRs, AGPRs and slots follow the logical CFG, which is the control
//! flow of a single lane. All other locations follow the linear CFG.
//!
//! This is sound only if EXEC is exactly the mask of the logical block whenever vector code executes. So vector code
//! anywhere else is an error, and so is any other use of the locations that are written regardless of EXEC: lane VGPRs
//! and their pages. The virtual function, including its masks and edges, is assumed to be correct.

#[cfg(test)]
mod allocator_tests;
mod dataflow;
mod error;
mod inline_asm;
mod inserted;
mod locations;
mod original;
mod precolored;
#[cfg(test)]
mod random_tests;
mod symbols;
#[cfg(test)]
mod tests;
mod usage;

use cranelift_entity::EntityRef;

pub use error::CheckError;

use self::dataflow::{DataflowProver, LiveInRequirement};
use self::error::{CheckErrorKind, ErrorSite, OperandRole, SymbolicValue};
use self::locations::{Change, Content, LocationId, LocationState};
use self::symbols::SymbolicValues;
use self::usage::RegisterUsage;
use crate::mir::text::InstText;
use crate::mir::{Allocation, Block, CfgKind, FunctionInfo, Origin, SpillLayout, VirtualFunction, is_exit_terminator};
use crate::target::{Bank, Features, Flags, Reg, Subtarget};

/// The value of M0 between uses, on GPUs where it bounds LDS accesses.
const UNLIMITED_LDS: SymbolicValue = SymbolicValue::Constant(u32::MAX);

pub fn check_allocation(
    function: &VirtualFunction,
    allocation: &Allocation,
    target: &Subtarget,
    info: &FunctionInfo,
) -> Result<(), CheckError> {
    prove_allocation(function, allocation, target, info).map_err(|(site, kind)| {
        let block = allocation.code.blocks.get(site.block.index());
        let inst = block.and_then(|block| block.insts.get(site.index as usize));
        CheckError { site, instruction: inst.map(|inst| InstText(inst).to_string()).unwrap_or_default(), kind }
    })
}

fn prove_allocation(
    function: &VirtualFunction,
    allocation: &Allocation,
    target: &Subtarget,
    info: &FunctionInfo,
) -> Result<(), (ErrorSite, CheckErrorKind)> {
    let symbols = SymbolicValues::new(function, info);
    let mut interpreter = Interpreter::new(function, &symbols, allocation, target, info)
        .map_err(|kind| (ErrorSite::at_block_start(Block::new(0)), kind))?;
    for block in function.blocks.keys() {
        interpreter.execute_block(block, allocation).map_err(|kind| (interpreter.site, kind))?;
    }
    if interpreter.requirements.is_empty() {
        return Ok(());
    }
    let mut prover = DataflowProver::new(function, &symbols, &interpreter.locations, &interpreter.changes)?;
    interpreter
        .requirements
        .iter()
        .try_for_each(|&(requirement, site)| prover.prove_requirement(requirement).map_err(|kind| (site, kind)))
}

/// Executes blocks symbolically.
struct Interpreter<'a> {
    function: &'a VirtualFunction,
    symbols: &'a SymbolicValues,
    target: &'a Subtarget,
    info: &'a FunctionInfo,
    layout: &'a SpillLayout,
    usage: RegisterUsage<'a>,
    locations: LocationState,
    /// The instruction and operand being checked, to which an error is attributed.
    site: ErrorSite,
    /// Whether EXEC is the mask of the current logical block.
    has_block_exec: bool,
    /// The values of SCC and M0 at this point of the virtual function.
    scc: Option<SymbolicValue>,
    m0: Option<SymbolicValue>,
    /// For each executed block, the predicted constant in [`SpillLayout::scratch_base`] at its end; for the current
    /// block, at its start. Code that relies on the constant adds a requirement for it.
    scratch_bases: Vec<Option<u32>>,
    /// The amount that spill code has added to the stack pointer.
    stack_pointer_offset: u32,
    changes: Vec<Change>,
    requirements: Vec<(LiveInRequirement, ErrorSite)>,
}

impl<'a> Interpreter<'a> {
    fn new(
        function: &'a VirtualFunction,
        symbols: &'a SymbolicValues,
        allocation: &'a Allocation,
        target: &'a Subtarget,
        info: &'a FunctionInfo,
    ) -> Result<Self, CheckErrorKind> {
        let Allocation { code, origins, layout } = allocation;

        let expected_count = function.blocks.len();
        if let Some(actual_count) =
            [code.blocks.len(), origins.len()].into_iter().find(|&count| count != expected_count)
        {
            return Err(CheckErrorKind::BlockCountMismatch { expected_count, actual_count });
        }
        for (block, (data, origins)) in function.blocks.keys().zip(code.blocks.iter().zip(origins)) {
            let (inst_count, origin_count) = (data.insts.len(), origins.len());
            if inst_count != origin_count {
                return Err(CheckErrorKind::OriginCountMismatch { block, inst_count, origin_count });
            }
        }
        if u32::from(layout.lane_vgprs.end) > target.count_addressable(Bank::Vgpr) {
            return Err(CheckErrorKind::InvalidLaneVgprs { numbers: layout.lane_vgprs.clone() });
        }
        Ok(Interpreter {
            function,
            symbols,
            target,
            info,
            layout,
            usage: RegisterUsage::new(target, info, layout.lane_vgprs.clone())?,
            locations: LocationState::new(layout.lane_vgprs.clone(), target.wave_size() as u8),
            site: ErrorSite::at_block_start(Block::new(0)),
            has_block_exec: true,
            scc: None,
            m0: None,
            scratch_bases: Vec::with_capacity(function.blocks.len()),
            stack_pointer_offset: 0,
            changes: Vec::new(),
            requirements: Vec::new(),
        })
    }

    fn execute_block(&mut self, block: Block, allocation: &Allocation) -> Result<(), CheckErrorKind> {
        self.start_block(block);
        let (function, symbols) = (self.function, self.symbols);
        let (insts, origins) = (&allocation.code.blocks[block.index()].insts, &allocation.origins[block.index()]);
        let mut originals = function.blocks[block]
            .insts
            .iter()
            .filter(|virtual_inst| !symbols.is_rematerializable(function, virtual_inst));
        let (mut index, mut has_branched) = (0, false);
        while let Some(inst) = insts.get(index) {
            self.site = ErrorSite { block, index: index as u32, operand: None };
            index += match origins[index] {
                Origin::Original => {
                    let virtual_inst = originals.next().ok_or(CheckErrorKind::ExtraInstruction { op: inst.op })?;
                    has_branched |= inst.op.has_flag(Flags::BRANCH) || is_exit_terminator(inst.op);
                    match function.get_inline_asm(virtual_inst) {
                        Some(inline_asm) => self.execute_inline_asm(
                            virtual_inst,
                            inline_asm,
                            &insts[index..],
                            &allocation.code.asm_strings,
                        )?,
                        None => self.execute_original_inst(virtual_inst, inst).map(|()| 1)?,
                    }
                }
                Origin::Inserted if has_branched => return Err(CheckErrorKind::InsertedAfterBranch { op: inst.op }),
                Origin::Inserted => {
                    let sequence = origins[index..]
                        .iter()
                        .take(inserted::MAX_SEQUENCE_LENGTH)
                        .take_while(|&&origin| origin == Origin::Inserted);
                    self.execute_inserted_sequence(&insts[index..index + sequence.count()])?
                }
            };
        }
        self.site = ErrorSite { block, index: index as u32, operand: None };
        if let Some(missing) = originals.next() {
            return Err(CheckErrorKind::MissingInstruction { op: missing.op });
        }
        self.end_block(block)
    }

    fn start_block(&mut self, block: Block) {
        self.has_block_exec = self.function.is_logical(block);
        self.scc = None;
        self.m0 = self.target.has_features(Features::LDS_NEEDS_M0).then_some(UNLIMITED_LDS);
        if let Some(symbol) = self.m0 {
            self.locations.set(Reg::M0, Content::Known(symbol));
        }
        let preds = self.function.blocks[block].get_preds(CfgKind::Linear);
        let predicted_base = preds.iter().find_map(|pred| *self.scratch_bases.get(pred.index())?);
        self.scratch_bases.push(predicted_base);
    }

    fn end_block(&mut self, block: Block) -> Result<(), CheckErrorKind> {
        if self.target.has_features(Features::LDS_NEEDS_M0)
            && !self.function.blocks[block].get_succs(CfgKind::Linear).is_empty()
        {
            self.require_value(Reg::M0.into(), UNLIMITED_LDS)?;
        }
        self.scratch_bases[block.index()] = self.layout.scratch_base.and_then(|base| self.predict_constant(base));
        self.locations.end_block(block, &mut self.changes);
        Ok(())
    }

    fn predict_constant(&self, reg: Reg) -> Option<u32> {
        match self.locations.get(reg) {
            Content::Known(SymbolicValue::Constant(bits)) => Some(bits),
            Content::LiveIn(location) if Some(location) == self.layout.scratch_base.map(LocationId::from) => {
                *self.scratch_bases.last()?
            }
            _ => None,
        }
    }

    /// Attributes subsequent errors to the operand `role`.
    fn set_current_operand(&mut self, role: OperandRole) {
        self.site.operand = Some(role);
    }

    fn require_value(&mut self, id: LocationId, expected: SymbolicValue) -> Result<(), CheckErrorKind> {
        let block = self.site.block;
        let actual = match self.locations.get(id) {
            Content::Known(actual) if actual == expected => return Ok(()),
            Content::Known(actual) => actual,
            Content::LiveIn(_) if self.symbols.is_defined_in(expected, block) => SymbolicValue::Unknown,
            Content::LiveIn(location) => {
                self.requirements.push((LiveInRequirement { block, location, expected }, self.site));
                return Ok(());
            }
        };
        Err(CheckErrorKind::WrongContent { location: self.locations.get_location(id), expected, actual })
    }

    fn require_block_exec(&self) -> Result<(), CheckErrorKind> {
        if self.has_block_exec { Ok(()) } else { Err(CheckErrorKind::WrongExecMask { block: self.site.block }) }
    }
}
