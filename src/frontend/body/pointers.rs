//! Infers the address space and the alias class of each pointer, as LLVM's `InferAddressSpaces` does for the former,
//! and converts addresses between address spaces.
//!
//! A flat pointer that is known to point into one address space is accessed through an address in that space. Every
//! other use reads its 64-bit value, which `derived_pointers` computes on demand.

use smallvec::SmallVec;

use super::derived_pointers::materialize_pointer;
use super::implicit_inputs::ImplicitInputs;
use super::types::{convert_type, get_address_space, get_alloc_size, is_address};
use super::value_map::Entry;
use super::{Importer, make_unsupported_error};
use crate::error::{Error, Result};
use crate::frontend::GlobalLocation;
use crate::frontend::llvm::{LLVMOpcode, Type, Value, space};
use crate::ir::{self, AddressSpace, Op, Predicate, Ty};
use crate::legalize::lds::LdsAddress;
use crate::legalize::{Legalizer, MemoryOperand, Parts, integer};

/// The null pointer of LDS and of private memory, where zero is a valid address.
const SEGMENT_NULL: u32 = u32::MAX;
/// The maximum number of values that are visited to infer the origin of a phi or a `select`.
const MAX_VISITED_VALUES: usize = 64;

/// Allocates the alias classes of single objects. See [`ir::Access::alias_class`].
#[derive(Default)]
pub struct AliasClasses {
    last_class: u8,
}

impl AliasClasses {
    /// The class of a pointer that may alias any object.
    pub const UNKNOWN: u8 = 0;
    /// The class of global symbols, dynamic LDS and kernel arguments without `noalias`.
    pub const SHARED: u8 = 1;

    /// Two objects share a class only after the counter wraps.
    pub fn allocate_class(&mut self) -> u8 {
        self.last_class = self.last_class.wrapping_add(1).max(Self::SHARED + 1);
        self.last_class
    }
}

/// The known properties of the object that a pointer points into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    pub space: AddressSpace,
    /// Whether the object is constant while the kernel runs.
    is_invariant: bool,
    /// Whether the pointer's type is in the constant address space, which implies the same until it is cast.
    has_constant_type: bool,
    pub alias_class: u8,
}

impl Origin {
    /// Returns the origin that the pointer type `ty` alone implies.
    pub fn from_type(ty: Type) -> Origin {
        let space_number = get_address_space(ty);
        let space = match space_number {
            Some(space::GLOBAL | space::CONSTANT) => AddressSpace::Global,
            Some(space::LOCAL) => AddressSpace::Local,
            Some(space::PRIVATE) => AddressSpace::Private,
            _ => AddressSpace::Flat,
        };
        Origin {
            has_constant_type: space_number == Some(space::CONSTANT),
            ..Origin::new(space, false, AliasClasses::UNKNOWN)
        }
    }

    pub fn new(space: AddressSpace, is_invariant: bool, alias_class: u8) -> Origin {
        Origin { space, is_invariant, has_constant_type: false, alias_class }
    }

    pub fn get_address_type(self) -> Ty {
        if is_segment(self.space) { Ty::B32 } else { Ty::B64 }
    }

    /// Returns the properties that `self` and `other` have in common.
    fn merge_with(self, other: Origin) -> Origin {
        Origin {
            space: if self.space == other.space { self.space } else { AddressSpace::Flat },
            is_invariant: self.is_invariant && other.is_invariant,
            has_constant_type: self.has_constant_type && other.has_constant_type,
            alias_class: if self.alias_class == other.alias_class { self.alias_class } else { AliasClasses::UNKNOWN },
        }
    }

    /// Returns the origin after a cast to the pointer type `ty`.
    pub fn with_type(self, ty: Type) -> Origin {
        let declared = Origin::from_type(ty);
        let space = if declared.space == AddressSpace::Flat { self.space } else { declared.space };
        Origin { space, has_constant_type: declared.has_constant_type, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Pointer {
    /// An address in `origin.space`.
    pub address: ir::Value,
    pub origin: Origin,
}

impl Pointer {
    /// Returns a pointer to global memory that the runtime has prepared for the launch.
    pub fn from_launch_data(address: ir::Value, is_invariant: bool) -> Pointer {
        Pointer { address, origin: Origin::new(AddressSpace::Global, is_invariant, AliasClasses::UNKNOWN) }
    }

    pub fn from_private_address(address: ir::Value, alias_class: u8) -> Pointer {
        Pointer { address, origin: Origin::new(AddressSpace::Private, false, alias_class) }
    }

    pub fn to_memory_operand(self, align: u32) -> MemoryOperand {
        let mut operand = MemoryOperand::new(self.origin.space, self.address, align);
        operand.access.invariant = self.origin.is_invariant || self.origin.has_constant_type;
        operand.access.unclobbered = operand.access.invariant;
        operand.access.alias_class = self.origin.alias_class;
        operand
    }

    /// Converts this pointer, which is valid in `space` or null, to an address in `space`.
    pub fn convert_address(
        self,
        legalizer: &mut Legalizer,
        inputs: &mut ImplicitInputs,
        space: AddressSpace,
        may_be_null: bool,
    ) -> ir::Value {
        let is_source_segment = is_segment(self.origin.space);
        if is_source_segment == is_segment(space) {
            return self.address;
        }
        let (converted, null) = if is_source_segment {
            let aperture = inputs.get_aperture(legalizer, self.origin.space);
            (legalizer.reg_sequence(&[self.address, aperture]), legalizer.constant(Ty::B64, 0))
        } else {
            (legalizer.extract(self.address, 0), legalizer.const_dword(SEGMENT_NULL))
        };
        if !may_be_null {
            return converted;
        }
        let is_non_null =
            legalizer.compare(Predicate::Ne, self.address, if is_source_segment { SEGMENT_NULL } else { 0 });
        legalizer.select(is_non_null, converted, null)
    }
}

/// Returns whether `space` has 32-bit addresses and a flat aperture.
pub fn is_segment(space: AddressSpace) -> bool {
    matches!(space, AddressSpace::Local | AddressSpace::Private)
}

/// Returns the address of `value` as an argument of a phi or a `select` that has `origin`.
pub fn get_address_for_merge(importer: &mut Importer, value: Value, origin: Origin) -> Result<ir::Value> {
    let pointer = match importer.get_entry(value)? {
        // Unless the result is a derived pointer itself, its address is also its value.
        Entry::DerivedPointer(_, id)
            if !is_segment(origin.space) || is_segment(Origin::from_type(value.ty()).space) =>
        {
            return materialize_pointer(importer, id);
        }
        entry => importer.get_pointer_from_entry(value, entry)?,
    };
    Ok(importer.convert_address(pointer, origin.space, true))
}

/// Returns the origin of the phi or `select` `inst`, whose sources need not be imported yet.
pub fn infer_merged_origin(importer: &mut Importer, inst: Value) -> Result<Origin> {
    use LLVMOpcode::*;
    let mut visited: SmallVec<Value, 16> = SmallVec::from([inst]);
    let (mut next_index, mut merged) = (0, None::<Origin>);
    while let Some(&value) = visited.get(next_index) {
        next_index += 1;
        let opcode = value.get_instruction_opcode().filter(|_| importer.values.get(value).is_none());
        let sources: SmallVec<Value, 4> = match opcode {
            Some(LLVMPHI) => value.incoming().map(|(_, source)| source).collect(),
            Some(LLVMSelect) => SmallVec::from([value.get_operand(1), value.get_operand(2)]),
            Some(LLVMGetElementPtr | LLVMAddrSpaceCast) => SmallVec::from([value.get_operand(0)]),
            None if value.is_undefined() || value.is_zero() && value.ty() == inst.ty() => continue,
            _ => {
                let origin =
                    if opcode.is_some() { Origin::from_type(value.ty()) } else { importer.get_pointer(value)?.origin };
                merged = Some(merged.map_or(origin, |merged| merged.merge_with(origin)));
                continue;
            }
        };
        for source in sources {
            if visited.len() == MAX_VISITED_VALUES {
                return Ok(Origin::from_type(inst.ty()));
            }
            if !visited.contains(&source) {
                visited.push(source);
            }
        }
    }
    Ok(merged.unwrap_or(Origin::from_type(inst.ty())).with_type(inst.ty()))
}

pub fn import_pointer_select(importer: &mut Importer, inst: Value) -> Result<Entry> {
    let (condition, origin) = (importer.get_value(inst.get_operand(0))?, infer_merged_origin(importer, inst)?);
    let if_true = get_address_for_merge(importer, inst.get_operand(1), origin)?;
    let if_false = get_address_for_merge(importer, inst.get_operand(2), origin)?;
    let pointer = Pointer { address: importer.legalizer.select(condition, if_true, if_false), origin };
    Ok(importer.derived_pointers.add_pointer(inst, importer.legalizer.current_block(), pointer, None))
}

pub fn import_address_space_cast(importer: &mut Importer, inst: Value, may_be_null: bool) -> Result<Entry> {
    let source = inst.get_operand(0);
    let (source_origin, result_space) = (Origin::from_type(source.ty()), Origin::from_type(inst.ty()).space);
    let is_supported = |value: Value| convert_type(value.ty()).is_ok_and(|ty| ty.element.count_bits() <= 64);
    if !is_supported(source) || !is_supported(inst) {
        return Err(make_unsupported_error(inst));
    }
    if !is_address(inst.ty()) {
        let mut elements = Parts::new();
        for element in importer.get_int_elements(source)? {
            let pointer =
                Pointer { address: integer::merge_limbs(&mut importer.legalizer, &element), origin: source_origin };
            let address = importer.convert_address(pointer, result_space, may_be_null);
            elements.extend(importer.legalizer.split_dwords(address));
        }
        return Ok(importer.values.add_registers(&elements));
    }
    let source_entry = importer.get_entry(source)?;
    let mut pointer = importer.get_pointer_from_entry(source, source_entry)?;
    let origin = pointer.origin.with_type(inst.ty());
    if let Entry::DerivedPointer(_, id) = source_entry {
        if origin.space == pointer.origin.space {
            let block = importer.legalizer.current_block();
            return Ok(importer.derived_pointers.add_pointer(
                inst,
                block,
                Pointer { origin, ..pointer },
                Some(source_entry),
            ));
        }
        pointer = Pointer { address: materialize_pointer(importer, id)?, origin: source_origin };
    }
    Ok(Entry::Pointer(Pointer { address: importer.convert_address(pointer, origin.space, may_be_null), origin }))
}

/// Imports an operation whose result is `transform` of the address of its first operand, in the same object.
pub fn map_address(
    importer: &mut Importer,
    inst: Value,
    transform: impl FnOnce(&mut Importer, ir::Value) -> Result<ir::Value>,
) -> Result<Entry> {
    let source_entry = importer.get_entry(inst.get_operand(0))?;
    let Pointer { address, origin } = importer.get_pointer_from_entry(inst.get_operand(0), source_entry)?;
    let pointer = Pointer { address: transform(importer, address)?, origin };
    Ok(importer.derived_pointers.add_pointer(inst, importer.legalizer.current_block(), pointer, Some(source_entry)))
}

/// Applies the low dwords of `mask` to `address`.
pub fn mask_address(importer: &mut Importer, address: ir::Value, mask: Value) -> Result<ir::Value> {
    let (dwords, mask) = (importer.legalizer.split_dwords(address), importer.get_registers(mask)?);
    let masked: Parts = dwords.into_iter().zip(mask).map(|(dword, mask)| importer.legalizer.and(dword, mask)).collect();
    Ok(importer.legalizer.reg_sequence(&masked))
}

/// Returns a `Bool` that is true if the flat pointer `value` is in the aperture of `space`.
pub fn test_aperture(importer: &mut Importer, value: Value, space: AddressSpace) -> Result<ir::Value> {
    if let Entry::Pointer(pointer) = importer.get_entry(value)?
        && ![space, AddressSpace::Flat].contains(&pointer.origin.space)
    {
        return Ok(importer.legalizer.const_bool(false));
    }
    let (address, legalizer) = (importer.get_value(value)?, &mut importer.legalizer);
    if let Some(known_space) = importer.inputs.find_aperture_space(legalizer, address) {
        return Ok(legalizer.const_bool(known_space == space));
    }
    let (high, aperture) = (legalizer.extract(address, 1), importer.inputs.get_aperture(legalizer, space));
    Ok(legalizer.compare(Predicate::Eq, high, aperture))
}

pub fn import_global(importer: &mut Importer, global: Value) -> Result<Entry> {
    let make_error = || Error::unsupported(format!("the address of '{}'", global.name().escape_debug()));
    match importer.context.find_global(global).ok_or_else(make_error)? {
        GlobalLocation::Lds(location) => {
            let is_static = get_alloc_size(importer.context.layout, global.get_value_type())? > 0;
            let alias_class = if is_static { importer.alias_classes.allocate_class() } else { AliasClasses::SHARED };
            let address = importer.inputs.emit_lds_address(&mut importer.legalizer, location);
            let entry =
                Entry::Pointer(Pointer { address, origin: Origin::new(AddressSpace::Local, false, alias_class) });
            if location != LdsAddress::Unallocated {
                importer.values.insert(global, entry);
            }
            Ok(entry)
        }
        GlobalLocation::Symbol { symbol, through_got } => {
            let is_invariant = global.is_constant_variable() || Origin::from_type(global.ty()).has_constant_type;
            let address = importer.legalizer.build_node(Op::Address { symbol, offset: 0, through_got }, Ty::B64, &[]);
            let origin = Origin::new(AddressSpace::Global, is_invariant, AliasClasses::SHARED).with_type(global.ty());
            Ok(Entry::Pointer(Pointer { address, origin }))
        }
    }
}
