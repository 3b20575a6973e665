//! The description of a memory access.

use crate::target::Aliasing;
pub use crate::target::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    /// `B64` addresses.
    Flat,
    /// `B64` addresses. Constant memory and kernel arguments are global memory that is `invariant`.
    Global,
    Local,
    Private,
    /// The address is three arguments: a four-dword resource, a per-lane offset and a scalar offset.
    Buffer,
}

impl AddressSpace {
    /// Whether some memory is addressable through both `self` and `other`.
    pub fn may_alias(self, other: AddressSpace) -> bool {
        use AddressSpace::*;
        self == other || matches!((self, other), (Flat, _) | (_, Flat) | (Global, Buffer) | (Buffer, Global))
    }
}

/// A memory access that the target can perform with one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: AddressSpace,
    /// The size: 1, 2, 4, 8, 12 or 16; for a scalar load, any number of dwords up to 16.
    pub bytes: u8,
    /// The alignment of the address plus `offset`, in bytes. At most 128.
    pub align: u8,
    /// Added to the address. Any value is valid: selection adds an offset that the instruction cannot encode.
    pub offset: i32,
    /// Unless 0, this LDS access is a pair of halves that start `stride` bytes apart, which a two-address
    /// instruction can encode.
    pub stride: u16,
    /// Whether a narrow load extends its sign.
    pub signed: bool,
    pub volatile: bool,
    pub nontemporal: bool,
    /// The kernel does not write this memory before the load, which may therefore use the scalar cache.
    pub unclobbered: bool,
    /// Nothing writes this memory while the kernel runs, so the load may also move past any store.
    pub invariant: bool,
    pub ordering: Ordering,
    pub scope: Scope,
    /// The `aux` operand of a buffer intrinsic.
    pub cache_policy: u8,
    /// Accesses of different classes do not alias, unless either class is 0.
    pub alias_class: u8,
}

impl Access {
    /// A non-volatile, non-atomic access with no offset.
    pub fn new(space: AddressSpace, bytes: u8, align: u8) -> Access {
        Access {
            space,
            bytes,
            align,
            offset: 0,
            stride: 0,
            signed: false,
            volatile: false,
            nontemporal: false,
            unclobbered: false,
            invariant: false,
            ordering: Ordering::NotAtomic,
            scope: Scope::System,
            cache_policy: 0,
            alias_class: 0,
        }
    }

    /// The access of the argument dword at the byte `offset` from the start of the stack arguments.
    pub fn for_stack_argument(offset: u32) -> Access {
        Access { offset: offset as i32, ..Access::new(AddressSpace::Private, 4, 4) }
    }

    /// Whether a two-address LDS instruction for elements of `size` bytes can encode `offset` and `offset + stride`.
    pub fn is_pair_encodable(offset: i32, stride: i32, size: i32) -> bool {
        [size, 64 * size].iter().any(|unit| offset % unit == 0 && stride % unit == 0 && (offset + stride) / unit < 256)
    }

    /// Whether the access is volatile or atomic.
    pub fn is_ordered(&self) -> bool {
        self.volatile || self.ordering != Ordering::NotAtomic
    }

    /// Whether the access is an `s_buffer_load`, the only invariant buffer access. Its per-lane offset is 0.
    pub fn is_scalar_buffer_load(&self) -> bool {
        self.space == AddressSpace::Buffer && self.invariant
    }

    /// The aliasing information for the scheduler.
    pub fn get_aliasing(&self) -> Aliasing {
        match self {
            _ if self.is_ordered() => Aliasing::Ordered,
            Access { invariant: true, .. } => Aliasing::Invariant,
            _ => Aliasing::Class(self.alias_class),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    NotAtomic,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

/// An atomic operation that the target has an instruction for, in the access's space and size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Swap,
    CompareSwap,
    Add,
    Sub,
    And,
    Or,
    Xor,
    MinS,
    MaxS,
    MinU,
    MaxU,
    IncrementWrap,
    DecrementWrap,
    FloatAdd,
    FloatMin,
    FloatMax,
    PackedHalfAdd,
    PackedBfloatAdd,
}
