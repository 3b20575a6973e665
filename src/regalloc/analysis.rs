//! The analyses that the allocator's phases share.

use std::cell::OnceCell;

use super::pressure::Pressure;
use crate::mir::{Liveness, RegClass, SlotIndexes, Value, VirtualFunction};
use crate::target::Bank;

/// The analyses of one version of a function. They are recomputed only when instructions are inserted.
pub struct Analysis {
    pub indexes: SlotIndexes,
    pub liveness: Liveness,
    /// Indexed by [`Bank`], and computed on first use.
    pressures: [OnceCell<Pressure>; 3],
}

impl Analysis {
    pub fn new(function: &VirtualFunction) -> Analysis {
        let indexes = SlotIndexes::new(function);
        Analysis { liveness: Liveness::new(function, &indexes), indexes, pressures: Default::default() }
    }

    pub fn get_pressure(&self, function: &VirtualFunction, bank: Bank) -> &Pressure {
        self.pressures[bank as usize].get_or_init(|| Pressure::new(function, &self.indexes, &self.liveness, bank))
    }

    /// Discards the cached pressures if `function` has inline assembly, whose clobbers a register budget may change.
    pub fn invalidate_inline_asm_pressure(&mut self, function: &VirtualFunction) {
        if function.fixed_operands.iter().any(|fixed| fixed.inline_asm.is_some()) {
            self.pressures = Default::default();
        }
    }

    /// Returns the values of `bank` that are live at its pressure peak.
    pub fn find_values_at_peak(&self, function: &VirtualFunction, bank: Bank) -> Vec<Value> {
        let position = self.get_pressure(function, bank).peak_position;
        let is_live =
            |&value: &Value| function.values[value] == RegClass::Reg(bank) && self.liveness.is_live_at(value, position);
        function.values.keys().filter(is_live).collect()
    }
}

/// The liveness and register pressure of a function before spilling, for `explain`.
pub struct PressureProfile {
    pub indexes: SlotIndexes,
    pub liveness: Liveness,
    /// For each bank, the number of registers needed at each program point; empty if the bank is unused.
    pub pressures: [Vec<u32>; 3],
}

impl PressureProfile {
    pub fn new(function: &VirtualFunction) -> PressureProfile {
        let Analysis { indexes, liveness, .. } = Analysis::new(function);
        let pressures = Bank::ALL.map(|bank| Pressure::new(function, &indexes, &liveness, bank).demands);
        PressureProfile { indexes, liveness, pressures }
    }
}
