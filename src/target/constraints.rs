//! The constraints on tied operands, VCC and replayed loads, and the subtarget's trap and threadgroup split modes.

use super::{Features, Flags, Form, Format, Inst, Opcode, OperandType, Subtarget};

impl<R: Copy> Inst<R> {
    /// Returns the index of the source that holds the previous value of `dst[0]`. The opcode does not define that
    /// source.
    pub fn find_old_value_source(&self) -> Option<usize> {
        (0..self.src.len()).find(|&index| !self.op.info().src[index].exists() && self.src[index].as_reg().is_some())
    }

    /// Returns the indices of the sources whose first register must be that of `dst[0]`.
    pub fn get_tied_sources(&self) -> impl Iterator<Item = usize> + use<R> {
        let tied = self.op.info().get_tied_source().filter(|_| self.dst[0].as_reg().is_some());
        tied.into_iter().chain(self.find_old_value_source())
    }

    /// Whether this is a scalar load that XNACK may replay after it has written part of its result.
    pub fn may_replay_after_write(&self) -> bool {
        self.op.format() == Format::Smem
            && self.op.has_flag(Flags::LOAD)
            && self.op.info().dst[0].dwords > 1
            && self.mods.form != Form::ReplaySafe
    }
}

impl Subtarget {
    /// Whether a register operand of `inst` that has type `ty` must be VCC.
    pub fn needs_vcc<R>(&self, inst: &Inst<R>, ty: OperandType) -> bool {
        ty.is_mask()
            && match inst.mods.form {
                Form::E64 | Form::Matrix { .. } => matches!(inst.op, Opcode::v_div_fmas_f32 | Opcode::v_div_fmas_f64),
                Form::Sdwa(_) => inst.op.format() != Format::Vopc || !self.has_features(Features::SDWA_SCALAR),
                Form::E32 | Form::Dpp(_) => true,
                Form::ReplaySafe => false,
            }
    }
}
