//! The state of one register bank at one position: which value occupies which register.

use cranelift_entity::EntityRef;

use crate::mir::Value;
use crate::target::BankSet;

pub struct RegisterFile {
    pub allowed: BankSet,
    pub occupied: BankSet,
    /// The registers that have been occupied at any position.
    pub used: BankSet,
    occupants: [Value; 256],
    /// The register number of each value. It is stale for a value that is not in a register.
    registers: Vec<u8>,
}

impl RegisterFile {
    pub fn new(allowed: BankSet, value_count: usize) -> RegisterFile {
        let (occupied, used) = (BankSet::default(), BankSet::default());
        RegisterFile { allowed, occupied, used, occupants: [Value::new(0); 256], registers: vec![0; value_count] }
    }

    pub fn get_free_registers(&self) -> BankSet {
        self.allowed - self.occupied
    }

    pub fn get_occupant(&self, number: usize) -> Option<Value> {
        self.occupied.contains(number).then(|| self.occupants[number])
    }

    pub fn get_register(&self, value: Value) -> usize {
        self.registers[value.index()].into()
    }

    pub fn assign_register(&mut self, value: Value, number: usize) {
        self.occupants[number] = value;
        self.registers[value.index()] = number as u8;
        self.occupied.insert(number);
        self.used.insert(number);
    }

    pub fn take_snapshot(&self) -> Vec<(Value, u8)> {
        self.occupied.iter().map(|number| (self.occupants[number], number as u8)).collect()
    }

    pub fn restore_snapshot(&mut self, snapshot: impl IntoIterator<Item = (Value, u8)>) {
        self.occupied = BankSet::default();
        snapshot.into_iter().for_each(|(value, number)| self.assign_register(value, number.into()));
    }
}
