//! Defines and reads LLVM values, converting each to the representation that its user needs, and imports constants.

use smallvec::SmallVec;

use super::pointers::{Origin, Pointer};
use super::types::{convert_type, flatten_type, is_address, list_register_types};
use super::value_map::Entry;
use super::{Importer, derived_pointers, instructions, make_unsupported_error, pointers};
use crate::error::{Error, Result};
use crate::frontend::llvm::{TypeKind, Value};
use crate::ir::{self, AddressSpace, Op, Ty};
use crate::legalize::{ElementType, Int, Legalized, Parts, ValueType, integer, vector};

impl Importer<'_> {
    /// Maps the parameter or instruction `value` to `entry`, and labels the nodes that were built for it.
    pub(super) fn define_value(&mut self, value: Value, entry: Entry) {
        self.labeler.label_new_nodes(self.legalizer.function, value);
        if !matches!(entry, Entry::Void) {
            self.values.insert(value, entry);
        }
    }

    /// Returns the entry of `value`, whose expansion is `result`.
    pub(super) fn add_result(&mut self, value: Value, result: Legalized) -> Entry {
        match result {
            Legalized::Void => Entry::Void,
            Legalized::Registers(registers) => self.values.add_registers(&registers),
            Legalized::Elements(ty, elements) => self.add_elements(value, ty, &elements),
        }
    }

    /// Returns the entry of `value`. A vector that is used outside its block is packed here, once.
    pub(super) fn add_elements(&mut self, value: Value, ty: ValueType, elements: &[ir::Value]) -> Entry {
        if !ty.is_packed() {
            return self.values.add_registers(elements);
        }
        if value.get_parent_block().is_none_or(|block| value.users().all(|user| user.get_parent_block() == Some(block)))
        {
            return self.values.add_elements(elements);
        }
        self.values.add_registers(&vector::pack_elements(&mut self.legalizer, ty, elements))
    }

    pub(super) fn add_bits(&mut self, ty: ValueType, dwords: &[ir::Value]) -> Entry {
        self.values.add_registers(&vector::convert_bits_to_registers(&mut self.legalizer, ty, dwords))
    }

    /// Returns the entry of `inst`, whose bits are the dwords of `node`, or whose value is that `Bool`.
    pub(super) fn add_node(&mut self, inst: Value, node: ir::Value) -> Entry {
        let result = Legalized::from_value(&mut self.legalizer, node);
        self.add_result(inst, result)
    }

    /// An instruction is imported before its uses. A constant is imported at each use, unless it needs no instruction.
    pub(super) fn get_entry(&mut self, value: Value) -> Result<Entry> {
        if let Some(entry) = self.values.get(value) {
            return Ok(entry);
        }
        let entry = self.import_constant(value)?;
        let is_literal = |&part: &ir::Value| self.legalizer.function[part].op.is_constant();
        let is_cacheable = match entry {
            Entry::Registers(range) | Entry::Elements(range) => self.values.get_parts(range).iter().all(is_literal),
            Entry::Pointer(pointer) => is_literal(&pointer.address),
            Entry::DerivedPointer(..) => false,
            Entry::Void => true,
        };
        if is_cacheable {
            self.values.insert(value, entry);
        }
        Ok(entry)
    }

    fn import_constant(&mut self, value: Value) -> Result<Entry> {
        let ty = value.ty();
        if let Some(opcode) = value.get_constant_opcode() {
            return instructions::import_instruction(self, value, opcode);
        }
        if value.is_global() {
            return pointers::import_global(self, value);
        }
        if value.is_undefined() || value.is_zero() {
            let op = if value.is_zero() { Op::Const(0) } else { Op::Undef };
            let types = list_register_types(self.context.layout, ty)?;
            let registers: Parts = types.into_iter().map(|ty| self.legalizer.build_node(op, ty, &[])).collect();
            return Ok(self.values.add_registers(&registers));
        }
        let element_count = match ty.kind() {
            TypeKind::Struct => ty.fields().len() as u64,
            TypeKind::Array(_, count) => count,
            TypeKind::Vector(_, count) => count.into(),
            _ => return self.import_scalar_constant(value),
        };
        // Rejects a type that exceeds the size limits.
        flatten_type(self.context.layout, ty)?;
        let mut parts = Parts::new();
        for index in 0..element_count as u32 {
            parts.extend(self.get_registers(value.get_element(index).ok_or_else(|| make_unsupported_error(value))?)?);
        }
        Ok(match ty.kind() {
            TypeKind::Vector(..) => self.add_elements(value, convert_type(ty)?, &parts),
            _ => self.values.add_registers(&parts),
        })
    }

    fn import_scalar_constant(&mut self, value: Value) -> Result<Entry> {
        let element = convert_type(value.ty())?.element;
        let words = value.get_constant_bits().ok_or_else(|| make_unsupported_error(value))?;
        let limbs = match element {
            ElementType::Int(1) => Parts::from([self.legalizer.const_bool(words[0] & 1 == 1)]),
            ElementType::Int(bits @ ..32) => integer::build_constant(&mut self.legalizer, bits, words[0].into()).limbs,
            _ => (0..element.count_limbs())
                .map(|index| self.legalizer.constant(Ty::B32, words[index / 2] >> (index % 2 * 32)))
                .collect(),
        };
        Ok(self.values.add_registers(&limbs))
    }

    pub(super) fn get_registers(&mut self, value: Value) -> Result<Parts> {
        Ok(match self.get_entry(value)? {
            Entry::Void => Parts::new(),
            Entry::Registers(range) => self.values.get_parts(range).into(),
            Entry::Elements(range) => {
                vector::pack_elements(&mut self.legalizer, convert_type(value.ty())?, self.values.get_parts(range))
            }
            Entry::Pointer(pointer) => {
                let address = self.convert_address(pointer, Origin::from_type(value.ty()).space, true);
                self.legalizer.split_dwords(address)
            }
            Entry::DerivedPointer(_, id) => {
                let bits = derived_pointers::materialize_pointer(self, id)?;
                self.legalizer.split_dwords(bits)
            }
        })
    }

    pub(super) fn get_elements(&mut self, value: Value) -> Result<Parts> {
        let ty = convert_type(value.ty())?;
        match self.get_entry(value)? {
            Entry::Elements(range) => Ok(self.values.get_parts(range).into()),
            Entry::Registers(range) => {
                Ok(vector::convert_registers_to_elements(&mut self.legalizer, ty, self.values.get_parts(range).into()))
            }
            _ => self.get_registers(value),
        }
    }

    /// Returns all the bits of the scalar or vector `value` as one integer.
    pub(super) fn get_int(&mut self, value: Value) -> Result<Int> {
        let (ty, registers) = (convert_type(value.ty())?, self.get_registers(value)?);
        Ok(Int { bits: ty.count_bits(), limbs: vector::convert_registers_to_bits(&mut self.legalizer, ty, &registers) })
    }

    /// Returns each element of `value` as an integer, with `Bool`s extended to dwords.
    pub(super) fn get_int_elements(&mut self, value: Value) -> Result<SmallVec<Int, 1>> {
        let (element, elements) = (convert_type(value.ty())?.element, self.get_elements(value)?);
        let build_int = |limbs: &[ir::Value]| match element.count_bits() {
            1 => Int::from_limb(integer::extend_bool(&mut self.legalizer, limbs[0]), 1),
            bits => Int { bits, limbs: limbs.into() },
        };
        Ok(elements.chunks(element.count_limbs()).map(build_int).collect())
    }

    /// Returns the registers of `value` as one IR value.
    pub(super) fn get_value(&mut self, value: Value) -> Result<ir::Value> {
        let registers = self.get_registers(value)?;
        Ok(self.legalizer.merge_parts(&registers))
    }

    /// Returns the address through which the pointer `value` is accessed.
    pub(super) fn get_pointer(&mut self, value: Value) -> Result<Pointer> {
        let entry = self.get_entry(value)?;
        self.get_pointer_from_entry(value, entry)
    }

    /// [`Self::get_pointer`] for a caller that already has the `entry` of `value`.
    pub(super) fn get_pointer_from_entry(&mut self, value: Value, entry: Entry) -> Result<Pointer> {
        match entry {
            Entry::Pointer(pointer) | Entry::DerivedPointer(pointer, _) => Ok(pointer),
            _ if is_address(value.ty()) => {
                Ok(Pointer { address: self.get_value(value)?, origin: Origin::from_type(value.ty()) })
            }
            _ => Err(Error::unsupported(format!("addressing memory through {}", value.ty()))),
        }
    }

    /// Converts `pointer`, which is valid in `space` or null, to an address in `space`.
    pub(super) fn convert_address(&mut self, pointer: Pointer, space: AddressSpace, may_be_null: bool) -> ir::Value {
        pointer.convert_address(&mut self.legalizer, &mut self.inputs, space, may_be_null)
    }
}
