//! The legalizer's view of one source instruction, and scalarization of its operands.

use std::fmt::Display;

use smallvec::SmallVec;

use super::{ElementType, FastMathFlags, Float, FloatFormat, Int, Legalizer, Parts, ValueType, float, integer, vector};
use crate::error::{Error, Result};
use crate::ir::{Ty, Value};
use crate::target::Opcode;

/// The result of an expansion, in one of the representations that [`vector`] describes.
pub enum Legalized {
    Void,
    /// An aggregate has the registers of its members in order.
    Registers(Parts),
    Elements(ValueType, Parts),
}

impl Legalized {
    /// Takes a node whose dwords are the bits of the result, or that is a `Bool` or `Void`.
    pub fn from_value(legalizer: &mut Legalizer, value: Value) -> Legalized {
        match legalizer.get_type(value) {
            Ty::Void => Legalized::Void,
            Ty::Bool => Legalized::Registers(Parts::from([value])),
            Ty::Dwords(_) => Legalized::Registers(legalizer.split_dwords(value)),
        }
    }

    pub fn from_bits(legalizer: &mut Legalizer, ty: ValueType, dwords: &[Value]) -> Legalized {
        Legalized::Registers(vector::convert_bits_to_registers(legalizer, ty, dwords))
    }
}

/// An instruction or a call that is being expanded. The front end implements it.
///
/// Reading an operand may build nodes, to import a constant or to change its representation, so the order of the reads
/// affects the generated code.
pub trait Operation<'f> {
    fn legalizer(&mut self) -> &mut Legalizer<'f>;

    /// Fails if the result is not a scalar or a vector.
    fn get_result_type(&self) -> Result<ValueType>;
    /// Returns the field types of a structure result, and no types for any other result.
    fn get_result_field_types(&self) -> Result<Vec<ValueType>>;
    fn get_operand_type(&self, index: usize) -> Result<ValueType>;
    /// Returns the number of arguments of a call.
    fn count_arguments(&self) -> usize;

    fn get_registers(&mut self, index: usize) -> Result<Parts>;
    fn get_elements(&mut self, index: usize) -> Result<Parts>;
    /// Returns all the bits of operand `index` as one integer.
    fn get_int(&mut self, index: usize) -> Result<Int>;
    /// Returns each element of operand `index` as an integer, with `Bool`s extended to dwords.
    fn get_int_elements(&mut self, index: usize) -> Result<SmallVec<Int, 1>>;
    /// Returns whether operand `index` is available as registers without packing.
    fn is_in_registers(&mut self, index: usize) -> Result<bool>;

    fn get_fast_math_flags(&self) -> FastMathFlags;
    /// Returns whether operand `index` has the `contract` flag and no other use.
    fn can_contract_operand(&self, index: usize) -> bool;
    fn is_result_used(&self) -> bool;
    fn is_nontemporal(&self) -> bool;

    /// Returns the full name of the callee, escaped for an error message.
    fn get_callee_name(&self) -> String;
    /// Returns the error that quotes this instruction as unsupported.
    fn make_unsupported_error(&self) -> Error;
}

impl dyn Operation<'_> + '_ {
    /// Returns the registers of operand `index` as one value.
    pub(super) fn get_value(&mut self, index: usize) -> Result<Value> {
        let registers = self.get_registers(index)?;
        Ok(self.legalizer().merge_parts(&registers))
    }

    /// Returns the first `count` operands, each as one value.
    pub(super) fn get_values(&mut self, count: usize) -> Result<Parts> {
        (0..count).map(|index| self.get_value(index)).collect()
    }

    /// Returns the unsigned value of operand `index`, which must be a constant.
    pub fn get_immediate(&mut self, index: usize) -> Result<u64> {
        let operand = self.get_int(index)?;
        integer::get_constant(self.legalizer(), &operand).ok_or_else(|| self.make_unsupported_error())
    }

    /// Returns the constant operand `index`, or an error that names `field` if it exceeds `max_value`.
    pub(super) fn get_bounded_immediate(&mut self, index: usize, field: &str, max_value: u64) -> Result<u64> {
        match self.get_immediate(index)? {
            value if value <= max_value => Ok(value),
            value => Err(self.make_variant_error(format_args!("{field} = {value} (the maximum is {max_value})"))),
        }
    }

    pub(super) fn get_result_format(&self) -> Result<FloatFormat> {
        self.require_float(self.get_result_type()?)
    }

    pub(super) fn get_operand_format(&self, index: usize) -> Result<FloatFormat> {
        self.require_float(self.get_operand_type(index)?)
    }

    /// Returns the format of the elements of `ty`, or an error if they are integers.
    pub(super) fn require_float(&self, ty: ValueType) -> Result<FloatFormat> {
        match ty.element {
            ElementType::Float(format) => Ok(format),
            ElementType::Int(_) => Err(self.make_unsupported_error()),
        }
    }

    /// Returns an error if the target lacks `opcode`.
    pub(super) fn require_opcode(&mut self, opcode: Opcode) -> Result<()> {
        if self.legalizer().target.has_opcode(opcode) { Ok(()) } else { Err(self.make_target_error()) }
    }

    /// Returns the error for an intrinsic that the target does not support.
    pub(super) fn make_target_error(&mut self) -> Error {
        Error::unsupported(format!("{} on {}", self.get_callee_name(), self.legalizer().target.name()))
    }

    /// Returns the error for a supported intrinsic with an unsupported type or operand, which `detail` names.
    pub(super) fn make_variant_error(&self, detail: impl Display) -> Error {
        Error::unsupported(format!("{} with {detail}", self.get_callee_name()))
    }

    /// Computes each element of `result_type` from the same element of the first `operand_count` operands. A scalar
    /// operand is broadcast. The result of `compute` is truncated or zero-extended.
    fn scalarize_operands(
        &mut self,
        operand_count: usize,
        result_type: ValueType,
        compute: &mut dyn FnMut(&mut Legalizer, &[&Int]) -> Int,
    ) -> Result<Parts> {
        let mut operands: SmallVec<SmallVec<Int, 1>, 3> = SmallVec::new();
        for index in 0..operand_count {
            operands.push(self.get_int_elements(index)?);
        }
        let (legalizer, mut elements) = (self.legalizer(), Parts::new());
        for index in 0..result_type.element_count {
            let args: SmallVec<&Int, 3> =
                operands.iter().map(|operand| operand.get(index).unwrap_or(&operand[0])).collect();
            let result = compute(legalizer, &args);
            match result_type.element.count_bits() {
                1 => elements.push(integer::truncate_to_bool(legalizer, result.get_low_limb())),
                bits => elements.extend(integer::extend_or_truncate(legalizer, &result, bits, false).limbs),
            }
        }
        Ok(elements)
    }

    /// [`Self::scalarize_operands`] for the result of this operation.
    pub(super) fn map_ints(
        &mut self,
        operand_count: usize,
        compute: &mut dyn FnMut(&mut Legalizer, &[&Int]) -> Int,
    ) -> Result<Legalized> {
        let ty = self.get_result_type()?;
        Ok(Legalized::Elements(ty, self.scalarize_operands(operand_count, ty, compute)?))
    }

    /// [`Self::map_ints`] for operands and a result of one float format.
    pub(super) fn map_floats(
        &mut self,
        operand_count: usize,
        compute: &mut dyn FnMut(&mut Legalizer, &[Float]) -> Float,
    ) -> Result<Legalized> {
        let format = self.get_result_format()?;
        self.map_ints(operand_count, &mut |legalizer, args| {
            let args: SmallVec<Float, 3> = args.iter().map(|arg| float::from_bits(legalizer, arg, format)).collect();
            let result = compute(legalizer, &args);
            float::to_bits(legalizer, result)
        })
    }

    /// [`Self::map_ints`] for a float operand that is followed by integer operands.
    pub(super) fn map_float_and_ints(
        &mut self,
        operand_count: usize,
        compute: &mut dyn FnMut(&mut Legalizer, Float, &[&Int]) -> Int,
    ) -> Result<Legalized> {
        let format = self.get_operand_format(0)?;
        self.map_ints(operand_count, &mut |legalizer, args| {
            let first = float::from_bits(legalizer, args[0], format);
            compute(legalizer, first, &args[1..])
        })
    }

    /// [`Self::map_ints`] for a structure of two results. `compute` runs once for each field, and the builder's value
    /// numbering removes the duplicate nodes.
    pub(super) fn map_ints_to_pair(
        &mut self,
        operand_count: usize,
        compute: &mut dyn FnMut(&mut Legalizer, &[&Int]) -> [Int; 2],
    ) -> Result<Legalized> {
        let mut registers = Parts::new();
        for (index, ty) in self.get_result_field_types()?.into_iter().enumerate() {
            let elements = self.scalarize_operands(operand_count, ty, &mut |legalizer, args| {
                compute(legalizer, args)[index].clone()
            })?;
            registers.extend(vector::convert_elements_to_registers(self.legalizer(), ty, elements));
        }
        Ok(Legalized::Registers(registers))
    }
}
