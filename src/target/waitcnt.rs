//! The wait counters, and their layout in the operand of `s_waitcnt`.

use std::ops::{Index, IndexMut};

use super::{Inst, Opcode, Operand, Subtarget};

/// A hardware counter of outstanding operations. The discriminant is its bit in the operand of `p_wait`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// Vector memory loads and stores.
    Vm,
    /// LDS accesses, scalar loads and messages.
    Lgkm,
    /// Exports, which only inline assembly waits for.
    Exp,
}

impl Counter {
    /// In the order of assembly text.
    pub const ALL: [Counter; 3] = [Counter::Vm, Counter::Exp, Counter::Lgkm];
    /// The counters that the instructions of the opcode table increment.
    pub const MEMORY: [Counter; 2] = [Counter::Vm, Counter::Lgkm];

    pub fn name(self) -> &'static str {
        ["vmcnt", "lgkmcnt", "expcnt"][self as usize]
    }
}

/// The bit fields of the operand of `s_waitcnt`.
pub(super) struct WaitcntLayout {
    /// For each of [`Counter::ALL`], its `(position, width)` fields, from its least significant bits up.
    fields: [&'static [(u8, u8)]; Counter::ALL.len()],
    max_counts: Waitcnt,
}

pub(super) const GFX7: WaitcntLayout =
    WaitcntLayout { fields: [&[(0, 4)], &[(4, 3)], &[(8, 4)]], max_counts: Waitcnt { vm: 15, exp: 7, lgkm: 15 } };

pub(super) const GFX9: WaitcntLayout = WaitcntLayout {
    fields: [&[(0, 4), (14, 2)], &[(4, 3)], &[(8, 4)]],
    max_counts: Waitcnt { vm: 63, exp: 7, lgkm: 15 },
};

impl Subtarget {
    /// Returns the maximum value of `counter`. Waiting for that value has no effect.
    pub fn get_max_count(&self, counter: Counter) -> u8 {
        Waitcnt::no_wait(self)[counter]
    }
}

/// For each [`Counter`], the number of operations that may remain outstanding after a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waitcnt {
    vm: u8,
    exp: u8,
    lgkm: u8,
}

impl Index<Counter> for Waitcnt {
    type Output = u8;

    fn index(&self, counter: Counter) -> &u8 {
        match counter {
            Counter::Vm => &self.vm,
            Counter::Lgkm => &self.lgkm,
            Counter::Exp => &self.exp,
        }
    }
}

impl IndexMut<Counter> for Waitcnt {
    fn index_mut(&mut self, counter: Counter) -> &mut u8 {
        match counter {
            Counter::Vm => &mut self.vm,
            Counter::Lgkm => &mut self.lgkm,
            Counter::Exp => &mut self.exp,
        }
    }
}

impl Waitcnt {
    /// Waits for every outstanding operation.
    pub const ZERO: Waitcnt = Waitcnt { vm: 0, exp: 0, lgkm: 0 };

    pub fn no_wait(target: &Subtarget) -> Waitcnt {
        target.generation().waitcnt_layout.max_counts
    }

    pub fn with_count(mut self, counter: Counter, count: u8) -> Waitcnt {
        self[counter] = count;
        self
    }

    /// Returns the weakest wait that satisfies both `self` and `other`.
    pub fn combine_with(self, other: Waitcnt) -> Waitcnt {
        Waitcnt { vm: self.vm.min(other.vm), exp: self.exp.min(other.exp), lgkm: self.lgkm.min(other.lgkm) }
    }

    /// Encodes the operand of `s_waitcnt`. A count above its counter's maximum saturates.
    pub fn to_bits(self, target: &Subtarget) -> u16 {
        let (layout, mut bits) = (target.generation().waitcnt_layout, 0);
        for (counter, fields) in Counter::ALL.into_iter().zip(layout.fields) {
            let mut count = u16::from(self[counter].min(layout.max_counts[counter]));
            for &(position, width) in fields {
                bits |= (count & ((1 << width) - 1)) << position;
                count >>= width;
            }
        }
        bits
    }

    /// Decodes the operand of `s_waitcnt`, ignoring the bits outside every field.
    pub fn from_bits(bits: u16, target: &Subtarget) -> Waitcnt {
        let mut wait = Waitcnt::ZERO;
        for (counter, fields) in Counter::ALL.into_iter().zip(target.generation().waitcnt_layout.fields) {
            for &(position, width) in fields.iter().rev() {
                wait[counter] = wait[counter] << width | (bits >> position & ((1 << width) - 1)) as u8;
            }
        }
        wait
    }

    /// Returns the counts of `inst`, if it is an `s_waitcnt`.
    pub fn from_inst(inst: &Inst, target: &Subtarget) -> Option<Waitcnt> {
        match (inst.op, inst.src[0]) {
            (Opcode::s_waitcnt, Operand::Imm(bits)) => Some(Waitcnt::from_bits(bits as u16, target)),
            _ => None,
        }
    }

    pub fn to_inst(self, target: &Subtarget) -> Inst {
        Inst::new(Opcode::s_waitcnt, &[], &[Operand::Imm(self.to_bits(target).into())])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn max_counts_match_the_field_widths() {
        for target in Subtarget::iter_all() {
            assert_eq!(Waitcnt::from_bits(u16::MAX, &target), Waitcnt::no_wait(&target), "{target}");
        }
    }
}
