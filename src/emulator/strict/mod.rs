//! Checks the constraints that the hardware requires software to satisfy. It shares no code with the compiler's passes.

mod counters;
mod hazards;
mod registers;
mod rules;

pub use counters::{Counters, Queue};
pub use hazards::{HazardInfo, HazardRules, HazardTracker};
pub use registers::RegisterBudget;
