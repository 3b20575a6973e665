//! The legalizer: expands operations on integers, floats, vectors and memory into the dword operations of the IR, and
//! intrinsics into machine instructions. It corresponds to type and operation legalization in LLVM's SelectionDAG.
//!
//! It runs during import, through the folding [`Builder`], so no illegal node ever exists. The order in which nodes are
//! built is the order of the generated code.
//!
//! - [`Legalizer`] holds all the state.
//! - [`integer`], [`float`], [`vector`], [`memory`] and the other operation modules contain functions that expand one
//!   scalar operation or one access.
//! - [`instructions`], [`intrinsics`] and [`inline_asm`] expand a whole source instruction, which they read through the
//!   [`Operation`] trait.

pub mod arguments;
pub mod atomic;
mod bits;
pub mod call_values;
mod convert;
mod divide;
mod elementary;
pub mod float;
mod float_divide;
pub mod inline_asm;
pub mod instructions;
pub mod integer;
pub mod intrinsics;
pub mod lds;
pub mod memory;
pub mod memory_transfer;
mod operation;
mod overflow;
mod packed;
pub mod switch;
mod trigonometric;
pub mod vector;
pub mod wave;

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

pub use atomic::{AtomicRmw, RmwOp};
use convert::Rounding;
pub use float::{FastMathFlags, Float, FloatFormat, MinMax};
pub use integer::Int;
pub use memory::MemoryOperand;
pub use operation::{Legalized, Operation};
use overflow::OverflowOp;
pub use vector::{ElementType, ValueType};

use crate::ir::{Builder, Function, Input, Op, Terminator, Ty, Value};
use crate::target::{Features, Mods, Opcode, Subtarget};

/// The dwords of a value, least significant first, or its `Bool`s.
pub type Parts = SmallVec<Value, 4>;

/// The floating-point mode in which a function runs.
#[derive(Clone, Copy, Debug)]
pub struct FloatMode {
    /// Whether `v_min` and `v_max` treat signalling NaNs as IEEE 754-2008 does.
    pub is_ieee: bool,
    /// Whether inputs or outputs preserve denormals, which excludes instructions that always flush them.
    pub has_f32_denormals: bool,
    /// Whether only one of the two preserves them, or the mode is unknown, so that a denormal may be flushed between
    /// two instructions.
    pub has_mixed_f32_denormals: bool,
    pub has_f16_denormals: bool,
}

/// A [`Builder`] with a subtarget, a float mode and structured control flow.
pub struct Legalizer<'f> {
    builder: Builder<'f>,
    pub target: Subtarget,
    float_mode: FloatMode,
    /// The `Op::Input` nodes of the entry block.
    inputs: Vec<(Input, Value)>,
}

impl<'f> Deref for Legalizer<'f> {
    type Target = Builder<'f>;

    fn deref(&self) -> &Builder<'f> {
        &self.builder
    }
}

impl DerefMut for Legalizer<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl<'f> Legalizer<'f> {
    pub fn new(function: &'f mut Function, target: Subtarget, float_mode: FloatMode) -> Self {
        let mut builder = Builder::new(function);
        builder.set_dominating(builder.current_block(), true);
        let function = &*builder.function;
        let match_input =
            |&value: &Value| if let Op::Input(input) = function[value].op { Some((input, value)) } else { None };
        let inputs = function.blocks[function.get_entry_block()].body.iter().filter_map(match_input).collect();
        Legalizer { builder, target, float_mode, inputs }
    }

    pub fn has_features(&self, features: Features) -> bool {
        self.target.has_features(features)
    }

    /// Builds a VALU instruction without modifiers.
    fn valu(&mut self, opcode: Opcode, args: &[Value]) -> Value {
        self.valu_with_mods(opcode, Mods::default(), args)
    }

    fn valu_with_mods(&mut self, opcode: Opcode, mods: Mods, args: &[Value]) -> Value {
        self.build_node(Op::Valu(opcode, mods), Ty::from_result_of(opcode), args)
    }

    fn cross_lane(&mut self, opcode: Opcode, mods: Mods, args: &[Value]) -> Value {
        self.build_node(Op::CrossLane(opcode, mods), Ty::from_result_of(opcode), args)
    }

    fn scalar_intrinsic(&mut self, opcode: Opcode, immediate: Option<u16>) -> Value {
        self.build_node(Op::ScalarIntrinsic(opcode, immediate), Ty::from_result_of(opcode), &[])
    }

    /// Calls `build` with the entry block as the current block.
    pub fn build_in_entry<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let (current_block, entry_block) = (self.current_block(), self.function.get_entry_block());
        self.switch_to_block(entry_block);
        let result = build(self);
        self.switch_to_block(current_block);
        result
    }

    /// Returns the node of `input`, which the first call appends to the entry block.
    pub fn get_input(&mut self, input: Input) -> Value {
        if let Some(&(_, value)) = self.inputs.iter().find(|(other, _)| *other == input) {
            return value;
        }

        let value = self.build_in_entry(|legalizer| legalizer.build_node(Op::Input(input), input.get_type(), &[]));
        self.inputs.push((input, value));
        value
    }

    pub fn split_dwords(&mut self, value: Value) -> Parts {
        (0..self.get_type(value).count_dwords()).map(|index| self.extract(value, index)).collect()
    }

    /// Returns `parts` as one value. A single part may be a `Bool`.
    pub fn merge_parts(&mut self, parts: &[Value]) -> Value {
        if let [only] = *parts { only } else { self.reg_sequence(parts) }
    }

    /// Builds a loop that runs at least once. `build_body` takes the loop-carried dwords, which start as `initial`, and
    /// returns their next values and the condition for another iteration. Returns the values after the last iteration.
    fn build_loop(
        &mut self,
        initial: &[Value],
        build_body: impl FnOnce(&mut Self, &[Value]) -> (Parts, Value),
    ) -> Parts {
        let (header, exit) = (self.create_block(), self.create_block());
        self.terminate_block(Terminator::Jump(header));
        self.switch_to_block(header);
        let phis: Parts = initial.iter().map(|_| self.phi(Ty::B32, &[])).collect();
        let (next, condition) = build_body(self, &phis);
        self.terminate_block(Terminator::Branch { condition, if_true: header, if_false: exit });
        for ((&phi, &initial_value), &next) in phis.iter().zip(initial).zip(&next) {
            self.function.nodes[phi].args.extend([initial_value, next]);
        }
        self.switch_to_block(exit);
        next
    }

    /// Builds `build_body` under a branch on `condition`. Returns its results if `condition` is true, and `otherwise`
    /// if not.
    pub fn build_if(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        build_body: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        if let Some(constant) = self.get_constant(condition) {
            return if constant == 1 { build_body(self) } else { otherwise.into() };
        }
        let (if_true, join) = (self.create_block(), self.create_block());
        self.terminate_block(Terminator::Branch { condition, if_true, if_false: join });
        self.switch_to_block(if_true);
        let results = build_body(self);
        self.terminate_block(Terminator::Jump(join));
        self.switch_to_block(join);
        let build_phi = |(&default_value, &result)| {
            let ty = self.get_type(result);
            self.phi(ty, &[default_value, result])
        };
        otherwise.iter().zip(&results).map(build_phi).collect()
    }
}
