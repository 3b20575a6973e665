//! Implements the legalizer's [`Operation`] trait for an LLVM instruction.

use smallvec::SmallVec;

use super::types::convert_type;
use super::value_map::Entry;
use super::{Importer, make_unsupported_error};
use crate::error::{Error, Result};
use crate::frontend::llvm::{FastMath, TypeKind, Value};
use crate::legalize::{FastMathFlags, Int, Legalized, Legalizer, Operation, Parts, ValueType};

struct LlvmOperation<'i, 'a> {
    importer: &'i mut Importer<'a>,
    inst: Value,
    /// Unless empty, these replace the operands of `inst`.
    operands: &'i [Value],
}

impl Importer<'_> {
    /// Returns the entry of `inst`, which `expand` legalizes.
    pub(super) fn legalize_instruction(
        &mut self,
        inst: Value,
        expand: impl FnOnce(&mut dyn Operation) -> Result<Legalized>,
    ) -> Result<Entry> {
        self.legalize_with_operands(inst, &[], expand)
    }

    /// [`Self::legalize_instruction`] with `operands` instead of the operands of `inst`.
    pub(super) fn legalize_with_operands(
        &mut self,
        inst: Value,
        operands: &[Value],
        expand: impl FnOnce(&mut dyn Operation) -> Result<Legalized>,
    ) -> Result<Entry> {
        let result = expand(&mut LlvmOperation { importer: self, inst, operands })?;
        Ok(self.add_result(inst, result))
    }
}

/// Returns the number of uses of `value`, up to a limit that keeps the cost constant.
pub fn count_uses(value: Value) -> usize {
    const MAX_COUNT: usize = 64;
    value.users().take(MAX_COUNT).count()
}

impl LlvmOperation<'_, '_> {
    fn get_operand(&self, index: usize) -> Value {
        self.operands.get(index).copied().unwrap_or_else(|| self.inst.get_operand(index))
    }
}

impl<'a> Operation<'a> for LlvmOperation<'_, 'a> {
    fn legalizer(&mut self) -> &mut Legalizer<'a> {
        &mut self.importer.legalizer
    }

    fn get_result_type(&self) -> Result<ValueType> {
        convert_type(self.inst.ty())
    }

    fn get_result_field_types(&self) -> Result<Vec<ValueType>> {
        let ty = self.inst.ty();
        if ty.kind() == TypeKind::Struct { ty.fields().map(convert_type).collect() } else { Ok(Vec::new()) }
    }

    fn get_operand_type(&self, index: usize) -> Result<ValueType> {
        convert_type(self.get_operand(index).ty())
    }

    fn count_arguments(&self) -> usize {
        self.inst.count_arguments()
    }

    fn get_registers(&mut self, index: usize) -> Result<Parts> {
        self.importer.get_registers(self.get_operand(index))
    }

    fn get_elements(&mut self, index: usize) -> Result<Parts> {
        self.importer.get_elements(self.get_operand(index))
    }

    fn get_int(&mut self, index: usize) -> Result<Int> {
        self.importer.get_int(self.get_operand(index))
    }

    fn get_int_elements(&mut self, index: usize) -> Result<SmallVec<Int, 1>> {
        self.importer.get_int_elements(self.get_operand(index))
    }

    fn is_in_registers(&mut self, index: usize) -> Result<bool> {
        Ok(matches!(self.importer.get_entry(self.get_operand(index))?, Entry::Registers(_)))
    }

    fn get_fast_math_flags(&self) -> FastMathFlags {
        let (flags, fpmath) =
            (self.inst.get_fast_math_flags(), self.inst.get_metadata(self.importer.metadata_kinds.fpmath));
        let accuracy = fpmath.and_then(|node| node.get_metadata_operands().first()?.as_ref()?.get_constant_bits());
        FastMathFlags {
            no_nans: flags.contains(FastMath::NO_NANS),
            allows_reciprocal: flags.contains(FastMath::RECIPROCAL),
            allows_approximation: flags.contains(FastMath::APPROXIMATE),
            max_ulp_error: accuracy.map_or(0.0, |words| f32::from_bits(words[0] as u32)),
        }
    }

    fn can_contract_operand(&self, index: usize) -> bool {
        let operand = self.get_operand(index);
        operand.get_fast_math_flags().contains(FastMath::CONTRACT) && count_uses(operand) == 1
    }

    fn is_result_used(&self) -> bool {
        self.inst.users().next().is_some()
    }

    fn is_nontemporal(&self) -> bool {
        self.inst.get_metadata(self.importer.metadata_kinds.nontemporal).is_some()
    }

    fn get_callee_name(&self) -> String {
        self.inst.get_callee().name().escape_debug().to_string()
    }

    fn make_unsupported_error(&self) -> Error {
        make_unsupported_error(self.inst)
    }
}
