//! Infers the constraints of inline assembly from its instructions, so that the declared ones need not be trusted.

use super::{Constraint, InlineAsm, Role, SchedulingConstraint};
use crate::target::{Bank, Features, Flags, Format, Inst, Opcode, Operand, Reg, RegRange, RegSet, Subtarget, parse};

/// Restores the value that M0 has between uses on GPUs where it bounds LDS accesses.
const INITIALIZE_M0: &str = "s_mov_b32 m0, -1";

/// The relation of EXEC to its value at the start of the statement.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ExecState {
    Unchanged,
    Subset,
    Unknown,
}

struct Analyzer<'a> {
    inline_asm: &'a mut InlineAsm,
    target: &'a Subtarget,
    /// A placeholder register range for each operand, which the template does not otherwise name.
    placeholders: Vec<RegRange>,
    written: RegSet,
    exec_state: ExecState,
    /// The first register of each lane mask that holds the initial EXEC.
    saved_masks: Vec<Reg>,
    writes_inactive_lanes: bool,
    /// If M0 bounds LDS: whether the template relies on M0 being -1, and whether it leaves another value there.
    needs_m0_initialized: bool,
    has_changed_m0: bool,
}

impl InlineAsm {
    /// Adds the constraints that the instructions need, or returns why the statement cannot be compiled. Returns
    /// whether it may write inactive lanes of a vector register.
    ///
    /// Every written register becomes an output. An output that is written before an input is read becomes
    /// early-clobber.
    pub fn infer_constraints(&mut self, target: &Subtarget) -> Result<bool, String> {
        self.check_constraints(target)?;
        let code_lines = self.get_code_lines()?;
        if code_lines.is_empty() {
            return Ok(false);
        }
        let placeholders = self.assign_placeholders(&code_lines, target)?;
        let text = self.format_text(&placeholders.iter().map(|range| range.first).collect::<Vec<_>>())?;
        let mut analyzer = Analyzer {
            inline_asm: self,
            target,
            placeholders,
            written: RegSet::default(),
            exec_state: ExecState::Unchanged,
            saved_masks: Vec::new(),
            writes_inactive_lanes: false,
            needs_m0_initialized: false,
            has_changed_m0: false,
        };
        for line in parse::split_lines(&text).iter().filter(|line| !line.code.is_empty()) {
            let result =
                parse::parse_instruction(&line.code, target).and_then(|inst| analyzer.analyze_instruction(&inst));
            result.map_err(|message| format!("in '{}': {message}", line.code.escape_debug()))?;
        }
        let Analyzer { exec_state, writes_inactive_lanes, needs_m0_initialized, has_changed_m0, .. } = analyzer;
        if exec_state != ExecState::Unchanged {
            return Err("it changes exec, and does not restore it from a copy that it saved".to_owned());
        }
        if needs_m0_initialized {
            self.template = format!("{INITIALIZE_M0}\n{}", self.template);
        }
        if has_changed_m0 {
            self.template = format!("{}\n{INITIALIZE_M0}", self.template);
        }
        self.check_constraints(target).map(|()| writes_inactive_lanes)
    }

    fn check_constraints(&self, target: &Subtarget) -> Result<(), String> {
        self.check_size()?;
        for is_output in [false, true] {
            let mut used_regs = RegSet::default();
            for range in self.iter_operands(is_output).filter_map(|(_, operand)| operand.get_fixed_range()) {
                if !range.regs().all(|reg| target.can_allocate(reg)) {
                    return Err(format!("{range} cannot hold a value on {}", target.name()));
                } else if used_regs.overlaps(range) {
                    return Err(format!("two operands are in {range}"));
                }
                used_regs.extend([range]);
            }
        }
        for (index, operand) in self.operands.iter().enumerate() {
            if target.count_addressable(operand.bank) == 0 {
                return Err(format!("{} has no AGPRs", target.name()));
            }
            let Role::Tied(output) = operand.role else { continue };
            let is_compatible = |other: &Constraint| {
                other.is_output()
                    && (other.bank, other.width, other.fixed_reg, operand.fixed_reg)
                        == (operand.bank, operand.width, None, None)
            };
            let is_first = self.operands[..index].iter().all(|other| other.role != operand.role);
            if !self.operands.get(output).is_some_and(is_compatible) || !is_first {
                return Err(format!("operand {index} cannot be tied to operand {output}"));
            }
        }
        Ok(())
    }

    fn assign_placeholders(&self, code_lines: &[String], target: &Subtarget) -> Result<Vec<RegRange>, String> {
        let mut used_regs = RegSet::default();
        let named_ranges = code_lines.iter().flat_map(|code| parse::find_named_registers(code));
        named_ranges
            .chain(self.operands.iter().filter_map(Constraint::get_fixed_range))
            .flat_map(RegRange::regs)
            .for_each(|reg| used_regs.insert(reg));
        let mut choose_range = |&Constraint { role, bank, width, fixed_reg }: &Constraint| {
            let starts = (0..(target.count_addressable(bank) as u16 + 1).saturating_sub(width))
                .step_by(target.get_tuple_alignment(bank, width.into()) as usize);
            let mut free_regs = starts
                .map(|start| Reg::new(bank, start))
                .filter(|&first| !used_regs.overlaps(RegRange { first, width }));
            let range =
                RegRange { first: fixed_reg.or_else(|| free_regs.next()).ok_or("it has too many operands")?, width };
            used_regs.extend((!matches!(role, Role::Tied(_))).then_some(range));
            Ok(range)
        };
        let mut ranges = self.operands.iter().map(&mut choose_range).collect::<Result<Vec<_>, String>>()?;
        for (index, operand) in self.operands.iter().enumerate() {
            if let Role::Tied(output) = operand.role {
                ranges[index] = ranges[output];
            }
        }
        Ok(ranges)
    }
}

impl Analyzer<'_> {
    fn analyze_instruction(&mut self, inst: &Inst) -> Result<(), String> {
        use Opcode::*;
        let (op, format) = (inst.op, inst.op.format());
        if matches!(op, s_setpc_b64 | s_swappc_b64) {
            return Err("jumps are not supported".to_owned());
        } else if op.has_flag(Flags::RELATIVE)
            || matches!(op, s_set_gpr_idx_on | s_set_gpr_idx_idx | s_set_gpr_idx_mode)
        {
            return Err("indirect register addressing is not supported".to_owned());
        } else if format == Format::Scratch && self.target.has_buffer_scratch() {
            return Err("scratch instructions are not supported in a function that uses buffer scratch".to_owned());
        }
        self.inline_asm.order = self.inline_asm.order.max(SchedulingConstraint::from_opcode(op));

        let implicit = [(Flags::READS_SCC, Reg::SCC), (Flags::READS_M0, Reg::M0)];
        let implicit = implicit.into_iter().filter(|&(flag, _)| op.has_flag(flag)).map(|(_, reg)| reg);
        inst.iter_src_ranges().flat_map(RegRange::regs).chain(implicit).try_for_each(|reg| self.record_read(reg))?;
        if self.target.has_features(Features::LDS_NEEDS_M0) {
            self.needs_m0_initialized |=
                matches!(format, Format::Ds | Format::Flat) && !self.written.overlaps(RegRange::M0);
            if inst.iter_writes().any(|range| range == RegRange::M0) {
                self.has_changed_m0 = Ok(*inst) != parse::parse_instruction(INITIALIZE_M0, self.target);
            }
        }
        let is_vector_result = inst.iter_dst_ranges().any(|range| range.first.bank() != Bank::Sgpr);
        self.writes_inactive_lanes |= is_vector_result
            && (self.exec_state == ExecState::Unknown || format == Format::Mfma || op == v_writelane_b32);
        self.track_exec(inst);
        inst.iter_writes().flat_map(RegRange::regs).try_for_each(|reg| self.record_write(reg))?;
        if op.has_flag(Flags::EARLY_CLOBBER) || format == Format::Mfma {
            inst.iter_src_ranges().flat_map(RegRange::regs).try_for_each(|reg| self.record_read(reg))?;
        }
        Ok(())
    }

    /// Returns the indices of the operands whose placeholder contains `reg`.
    fn find_operands(&self, reg: Reg) -> Vec<usize> {
        (0..self.placeholders.len()).filter(|&index| self.placeholders[index].contains(reg)).collect()
    }

    fn record_read(&mut self, reg: Reg) -> Result<(), String> {
        let operand_indices = self.find_operands(reg);
        let is_allocated = self.target.can_allocate(reg) || reg == Reg::M0 || reg == Reg::SCC;
        if operand_indices.is_empty() && is_allocated && !self.written.overlaps(RegRange::from_reg(reg)) {
            let name = RegRange::from_reg(reg);
            return Err(format!("it reads {name}, which is not an operand and which the statement has not written"));
        }
        if operand_indices.iter().any(|&index| self.inline_asm.operands[index].role == Role::Input) {
            for (operand, range) in self.inline_asm.operands.iter_mut().zip(&self.placeholders) {
                let may_share =
                    operand.role == Role::Output && operand.fixed_reg.is_none() && operand.bank == reg.bank();
                if may_share && self.written.overlaps(*range) {
                    operand.role = Role::EarlyClobber;
                }
            }
        }
        Ok(())
    }

    fn record_write(&mut self, reg: Reg) -> Result<(), String> {
        self.written.insert(reg);
        let (operand_indices, operands) = (self.find_operands(reg), &mut self.inline_asm.operands);
        let is_tracked = RegRange::EXEC.contains(reg) || reg == Reg::M0 || reg == Reg::SCC;
        if is_tracked || operand_indices.iter().any(|&index| operands[index].is_output()) {
            return Ok(());
        }
        if !self.target.can_allocate(reg) {
            return Err(format!("it writes {}, which is reserved", RegRange::from_reg(reg)));
        }
        match operand_indices.first().filter(|&&input| operands[input].fixed_reg.is_none()) {
            Some(&input) => {
                operands.push(Constraint { role: Role::Output, ..operands[input] });
                operands[input].role = Role::Tied(operands.len() - 1);
                self.placeholders.push(self.placeholders[input]);
            }
            None => {
                operands.push(Constraint { role: Role::Output, bank: reg.bank(), width: 1, fixed_reg: Some(reg) });
                self.placeholders.push(RegRange::from_reg(reg));
            }
        }
        Ok(())
    }

    fn track_exec(&mut self, inst: &Inst) {
        let (exec, mask) = (Operand::Reg(Reg::EXEC), self.target.lane_mask());
        let is_saved = |source: Operand| source.as_reg().is_some_and(|first| self.saved_masks.contains(&first));
        let [first, second, ..] = inst.src;
        let saves_exec = inst.op == mask.mov && first == exec || inst.op.name().contains("_saveexec_");
        let copy = inst.dst[0]
            .as_reg()
            .filter(|&copy| saves_exec && self.exec_state == ExecState::Unchanged && copy != Reg::EXEC);
        if inst.iter_writes().any(|range| range.overlaps(RegRange::EXEC)) {
            let combines_exec_with = |predicate: &dyn Fn(Operand) -> bool| {
                first == exec && predicate(second) || second == exec && predicate(first)
            };
            self.exec_state = match inst.op {
                op if op == mask.mov && is_saved(first) => ExecState::Unchanged,
                _ if self.exec_state == ExecState::Unknown => ExecState::Unknown,
                op if op == mask.or && combines_exec_with(&is_saved) => ExecState::Unchanged,
                op if op == mask.and && combines_exec_with(&|_| true) => ExecState::Subset,
                op if op == mask.andn2 && (first == exec || is_saved(first)) => ExecState::Subset,
                op if op == mask.xor && combines_exec_with(&is_saved) => ExecState::Subset,
                op if op == mask.and_saveexec || op.format() == Format::Vopc => ExecState::Subset,
                _ => ExecState::Unknown,
            };
        }
        self.saved_masks
            .retain(|&first| !inst.iter_writes().any(|range| range.overlaps(RegRange { first, width: mask.width })));
        self.saved_masks.extend(copy);
    }
}
