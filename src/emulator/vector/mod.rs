//! The vector ALU.

mod alu;
mod convert;
mod cross_lane;
mod floating;
mod integer;
mod lane;
mod matrix;

pub use alu::{Alu, OperandBuffers};
pub use cross_lane::{execute_crossbar, is_dpp_control};
pub use matrix::Mfma;

use crate::emulator::float::{Half, is_in_class};
use crate::target::{Condition, Format, Opcode};

pub type Semantics = fn(&mut Alu);

/// Returns the semantics of a VALU opcode other than an MFMA.
pub fn get_semantics(op: Opcode) -> Option<Semantics> {
    if op.format() == Format::Vopc {
        return get_comparison_semantics(op);
    }
    [integer::get_semantics, floating::get_semantics, convert::get_semantics, cross_lane::get_semantics]
        .iter()
        .find_map(|find_semantics| find_semantics(op))
}

fn get_comparison_semantics(op: Opcode) -> Option<Semantics> {
    Some(match (op, op.name().rsplit_once('_')?.1) {
        (Opcode::v_cmp_class_f16, _) => |alu| alu.with_denormals_preserved().map(is_in_class::<half::f16>),
        (Opcode::v_cmp_class_f32, _) => |alu| alu.with_denormals_preserved().map(is_in_class::<f32>),
        (Opcode::v_cmp_class_f64, _) => |alu| alu.with_denormals_preserved().map(is_in_class::<f64>),
        (_, "f16") => execute_compare::<Half>,
        (_, "f32") => execute_compare::<f32>,
        (_, "f64") => execute_compare::<f64>,
        (_, "i16") => execute_compare::<i16>,
        (_, "u16") => execute_compare::<u16>,
        (_, "i32") => execute_compare::<i32>,
        (_, "u32") => execute_compare::<u32>,
        (_, "i64") => execute_compare::<i64>,
        (_, "u64") => execute_compare::<u64>,
        _ => return None,
    })
}

fn execute_compare<T: lane::Lane + PartialOrd>(alu: &mut Alu) {
    let condition = alu.inst.op.get_condition().unwrap_or(Condition::empty());
    let [if_less, if_equal, if_greater, if_unordered] =
        [Condition::LESS, Condition::EQUAL, Condition::GREATER, Condition::UNORDERED]
            .map(|outcome| condition.contains(outcome));
    alu.map(|a: T, b: T| {
        let (less, equal, greater) = (a < b, a == b, a > b);
        less & if_less | equal & if_equal | greater & if_greater | !(less | equal | greater) & if_unordered
    });
}
