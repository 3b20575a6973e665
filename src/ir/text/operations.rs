//! The syntax of types and operations. The printer and the parser share its tables.
//!
//! An operation is `MNEMONIC.SUFFIX... ARGUMENT, ..., ATTRIBUTE, ...`. Suffixes are required. An attribute is `KEY` or
//! `KEY:VALUE`, and is omitted if it has its default value.

use std::fmt::{self, Display, Formatter};
use std::mem::discriminant;
use std::sync::LazyLock;

use cranelift_entity::EntityRef;

use super::{format_register, modifiers, parse_entity, parse_integer, parse_register};
use crate::ir::{
    Access, AddressSpace, AtomicOp, CallSite, FloatWidth, Input, Op, Ordering, Predicate, Scope, StackSlot, Ty,
};
use crate::target::{Mods, Opcode, SymbolId};

/// The mnemonic of each variant of [`Op`], with the default values of its attributes.
static MNEMONICS: LazyLock<Vec<(&str, Op)>> = LazyLock::new(|| {
    let access = Access::new(AddressSpace::Global, 4, 4);
    let (opcode, mods, signed) = (Opcode::v_mov_b32, Mods::default(), false);
    vec![
        ("const", Op::Const(0)),
        ("undef", Op::Undef),
        ("freeze", Op::Freeze),
        ("extract", Op::Extract(0)),
        ("reg_sequence", Op::RegSequence),
        ("phi", Op::Phi),
        ("input", Op::Input(Input::KernargPtr)),
        ("address", Op::Address { symbol: SymbolId::new(0), offset: 0, through_got: false }),
        ("stack_address", Op::StackAddress(StackSlot::new(0))),
        ("add", Op::Add),
        ("sub", Op::Sub),
        ("mul", Op::Mul),
        ("mul24", Op::Mul24 { signed }),
        ("mul_high", Op::MulHigh { signed }),
        ("mul_wide", Op::MulWide { signed }),
        ("and", Op::And),
        ("or", Op::Or),
        ("xor", Op::Xor),
        ("shl", Op::Shl),
        ("shr", Op::Shr { signed }),
        ("funnel_shr", Op::FunnelShr),
        ("bit_field", Op::BitField { offset: 0, width: 0, signed }),
        ("pack16", Op::Pack16),
        ("min", Op::Min { signed }),
        ("max", Op::Max { signed }),
        ("pop_count", Op::PopCount),
        ("leading_zeros", Op::LeadingZeros),
        ("trailing_zeros", Op::TrailingZeros),
        ("bit_reverse", Op::BitReverse),
        ("compare", Op::Compare(Predicate::Eq)),
        ("select", Op::Select),
        ("fneg", Op::FloatNeg(FloatWidth::Single)),
        ("fabs", Op::FloatAbs(FloatWidth::Single)),
        ("valu", Op::Valu(opcode, mods)),
        ("valu_flag", Op::ValuFlag),
        ("cross_lane", Op::CrossLane(opcode, mods)),
        ("read_first_lane", Op::ReadFirstLane),
        ("read_lane", Op::ReadLane),
        ("ballot", Op::Ballot),
        ("prefer_scalar", Op::PreferScalar),
        ("temporal_copy", Op::TemporalDivergenceCopy),
        ("load", Op::Load(access)),
        ("store", Op::Store(access)),
        ("atomic", Op::Atomic(AtomicOp::Swap, access)),
        ("fence", Op::Fence { ordering: Ordering::Acquire, scope: Scope::System, global: false, local: false }),
        ("scalar", Op::ScalarIntrinsic(opcode, None)),
        ("call", Op::Call(CallSite::new(0))),
        ("return_values", Op::ReturnValues),
        ("stack_pointer", Op::StackPointer),
        ("set_stack_pointer", Op::SetStackPointer),
        ("inline_asm", Op::InlineAsm { index: 0, has_side_effects: false, writes_memory: false }),
    ]
});

const INPUT_NAMES: [(&str, Input); 13] = [
    ("workitem_id_x", Input::WorkItemId(0)),
    ("workitem_id_y", Input::WorkItemId(1)),
    ("workitem_id_z", Input::WorkItemId(2)),
    ("workgroup_id_x", Input::WorkGroupId(0)),
    ("workgroup_id_y", Input::WorkGroupId(1)),
    ("workgroup_id_z", Input::WorkGroupId(2)),
    ("kernarg_ptr", Input::KernargPtr),
    ("dispatch_ptr", Input::DispatchPtr),
    ("queue_ptr", Input::QueuePtr),
    ("dispatch_id", Input::DispatchId),
    ("shared_aperture", Input::SharedAperture),
    ("private_aperture", Input::PrivateAperture),
    ("frame_base", Input::FrameBase),
];

/// A suffix, or the value of an attribute.
trait Field {
    fn format_value(&self) -> String;
    /// Returns `None` if `text` is not a valid value.
    fn parse_value(&mut self, text: &str) -> Option<()>;
}

macro_rules! impl_field {
    ($type:ty, $format:expr, $parse:expr) => {
        impl Field for $type {
            fn format_value(&self) -> String {
                let format: fn($type) -> String = $format;
                format(*self)
            }

            fn parse_value(&mut self, text: &str) -> Option<()> {
                let parse: fn(&str) -> Option<$type> = $parse;
                parse(text).map(|value| *self = value)
            }
        }
    };
}

macro_rules! impl_integer_fields {
    ($($type:ty),*) => {$(
        impl_field!($type, |value| value.to_string(), |text| parse_integer(text)?.try_into().ok());
    )*};
}

macro_rules! impl_enum_field {
    ($type:ident: $($variant:ident $name:literal),*) => {
        impl_field!(
            $type,
            |value| match value { $($type::$variant => $name),* }.to_owned(),
            |text| match text { $($name => Some($type::$variant),)* _ => None }
        );
    };
}

impl_integer_fields!(u8, u16, u32, i32, u64);
impl_field!(bool, |value| value.to_string(), |text| text.parse().ok());
impl_field!(Option<u16>, |value| value.map(|value| value.to_string()).unwrap_or_default(), |text| {
    parse_integer(text)?.try_into().ok().map(Some)
});
impl_field!(Opcode, |opcode| opcode.name().to_owned(), Opcode::from_name);
impl_field!(SymbolId, |symbol| symbol.to_string(), |text| parse_entity(text, "symbol"));
impl_field!(StackSlot, |slot| slot.to_string(), |text| parse_entity(text, "stack"));
impl_field!(CallSite, |site| site.to_string(), |text| parse_entity(text, "site"));
impl_field!(Input, format_input, parse_input);
impl_enum_field!(AddressSpace: Flat "flat", Global "global", Local "local", Private "private", Buffer "buffer");
impl_enum_field!(FloatWidth: Half "f16", PackedHalf "v2f16", Single "f32", Double "f64");
impl_enum_field!(Scope: WorkItem "workitem", Wave "wave", WorkGroup "workgroup", Agent "agent", System "system");
impl_enum_field!(Predicate:
    Eq "eq", Ne "ne", LtU "ult", LeU "ule", GtU "ugt", GeU "uge", LtS "slt", LeS "sle", GtS "sgt", GeS "sge"
);
impl_enum_field!(Ordering:
    NotAtomic "not_atomic", Relaxed "relaxed", Acquire "acquire", Release "release", AcquireRelease "acq_rel",
    SequentiallyConsistent "seq_cst"
);
impl_enum_field!(AtomicOp:
    Swap "swap", CompareSwap "cmpswap", Add "add", Sub "sub", And "and", Or "or", Xor "xor", MinS "smin", MaxS "smax",
    MinU "umin", MaxU "umax", IncrementWrap "inc", DecrementWrap "dec", FloatAdd "fadd", FloatMin "fmin",
    FloatMax "fmax", PackedHalfAdd "pk_add_f16", PackedBfloatAdd "pk_add_bf16"
);

fn format_input(input: Input) -> String {
    match input {
        Input::Register(reg) => format_register(reg),
        _ => INPUT_NAMES.iter().filter(|(_, entry)| *entry == input).map(|(name, _)| *name).collect(),
    }
}

fn parse_input(text: &str) -> Option<Input> {
    let named_input = INPUT_NAMES.iter().find(|(name, _)| *name == text).map(|&(_, input)| input);
    named_input.or_else(|| parse_register(text).map(Input::Register))
}

/// The parameters of an operation, other than the modifiers of an instruction.
#[derive(Default)]
struct Fields<'a> {
    suffixes: Vec<&'a mut dyn Field>,
    attributes: Vec<(&'static str, &'a mut dyn Field)>,
}

impl<'a> Fields<'a> {
    fn with_suffix(mut self, field: &'a mut dyn Field) -> Self {
        self.suffixes.push(field);
        self
    }

    fn with_attribute(mut self, key: &'static str, field: &'a mut dyn Field) -> Self {
        self.attributes.push((key, field));
        self
    }

    fn with_access(self, access: &'a mut Access) -> Self {
        let Access {
            space,
            bytes,
            align,
            offset,
            stride,
            signed,
            volatile,
            nontemporal,
            unclobbered,
            invariant,
            ordering,
            scope,
            cache_policy,
            alias_class,
        } = access;
        self.with_suffix(space)
            .with_attribute("bytes", bytes)
            .with_attribute("align", align)
            .with_attribute("offset", offset)
            .with_attribute("stride", stride)
            .with_attribute("alias", alias_class)
            .with_attribute("ordering", ordering)
            .with_attribute("scope", scope)
            .with_attribute("cache_policy", cache_policy)
            .with_attribute("signed", signed)
            .with_attribute("volatile", volatile)
            .with_attribute("nontemporal", nontemporal)
            .with_attribute("noclobber", unclobbered)
            .with_attribute("invariant", invariant)
    }

    fn from_op(op: &'a mut Op) -> Self {
        use Op::*;
        let fields = Fields::default();
        // A new variant also needs a row in `MNEMONICS`.
        match op {
            Const(bits) => fields.with_suffix(bits),
            Extract(index) => fields.with_suffix(index),
            Input(input) => fields.with_suffix(input),
            Address { symbol, offset, through_got } => {
                fields.with_suffix(symbol).with_attribute("offset", offset).with_attribute("got", through_got)
            }
            StackAddress(slot) => fields.with_suffix(slot),
            Mul24 { signed }
            | MulHigh { signed }
            | MulWide { signed }
            | Shr { signed }
            | Min { signed }
            | Max { signed } => fields.with_attribute("signed", signed),
            BitField { offset, width, signed } => {
                fields.with_attribute("offset", offset).with_attribute("width", width).with_attribute("signed", signed)
            }
            Compare(predicate) => fields.with_suffix(predicate),
            FloatNeg(width) | FloatAbs(width) => fields.with_suffix(width),
            Valu(opcode, _) | CrossLane(opcode, _) => fields.with_suffix(opcode),
            Load(access) | Store(access) => fields.with_access(access),
            Atomic(operation, access) => fields.with_suffix(operation).with_access(access),
            Fence { ordering, scope, global, local } => fields
                .with_suffix(ordering)
                .with_suffix(scope)
                .with_attribute("global", global)
                .with_attribute("local", local),
            ScalarIntrinsic(opcode, immediate) => fields.with_suffix(opcode).with_attribute("immediate", immediate),
            Call(site) => fields.with_suffix(site),
            InlineAsm { index, has_side_effects, writes_memory } => fields
                .with_suffix(index)
                .with_attribute("side_effects", has_side_effects)
                .with_attribute("writes_memory", writes_memory),
            Undef
            | Freeze
            | RegSequence
            | Phi
            | Add
            | Sub
            | Mul
            | And
            | Or
            | Xor
            | Shl
            | FunnelShr
            | Pack16
            | PopCount
            | LeadingZeros
            | TrailingZeros
            | BitReverse
            | Select
            | ValuFlag
            | ReadFirstLane
            | ReadLane
            | Ballot
            | PreferScalar
            | TemporalDivergenceCopy
            | ReturnValues
            | StackPointer
            | SetStackPointer => fields,
        }
    }
}

/// Returns the mnemonic of `op` with its suffixes, and its attributes.
pub fn format_op(mut op: Op) -> (String, Vec<String>) {
    let row = MNEMONICS.iter().find(|(_, default)| discriminant(default) == discriminant(&op));
    let &(mnemonic, mut default) = row.expect("every operation has a mnemonic");
    let fields = Fields::from_op(&mut op);
    let mut name = fields.suffixes.iter().fold(mnemonic.to_owned(), |name, field| name + "." + &field.format_value());
    let mut attributes = Vec::new();
    for ((key, field), (_, default)) in fields.attributes.into_iter().zip(Fields::from_op(&mut default).attributes) {
        let value = field.format_value();
        if value != default.format_value() {
            attributes.push(if value == "true" { key.to_owned() } else { format!("{key}:{value}") });
        }
    }
    if let Op::Valu(_, mods) | Op::CrossLane(_, mods) = op {
        name.push_str(modifiers::get_suffix(mods.form));
        attributes.extend(modifiers::format_modifiers(mods));
    }
    (name, attributes)
}

/// The inverse of [`format_op`].
pub fn parse_op(name: &str, attributes: &[&str]) -> Result<Op, String> {
    let mut parts: Vec<&str> = name.split('.').collect();
    let mnemonic = parts.remove(0);
    let Some(&(_, mut op)) = MNEMONICS.iter().find(|(entry_name, _)| *entry_name == mnemonic) else {
        return Err(format!("unknown operation {mnemonic:?}"));
    };
    let mut attributes = attributes;
    if let (Op::Valu(_, mods) | Op::CrossLane(_, mods), [opcode]) = (&mut op, &mut parts[..]) {
        (*opcode, mods.form) = modifiers::split_suffix(opcode);
        std::mem::take(&mut attributes).iter().try_for_each(|attribute| modifiers::parse_modifier(attribute, mods))?;
    }
    let mut fields = Fields::from_op(&mut op);
    if parts.len() != fields.suffixes.len() {
        return Err(format!("{name:?} has {} suffixes; expected {}", parts.len(), fields.suffixes.len()));
    }
    for (field, suffix) in fields.suffixes.iter_mut().zip(parts) {
        field.parse_value(suffix).ok_or_else(|| format!("{suffix:?} is not a valid suffix of {mnemonic}"))?;
    }
    for attribute in attributes {
        let (key, value) = attribute.split_once(':').unwrap_or((attribute, "true"));
        let Some((_, field)) = fields.attributes.iter_mut().find(|(entry_name, _)| *entry_name == key) else {
            return Err(format!("{key:?} is neither an argument nor an attribute of {mnemonic}"));
        };
        field.parse_value(value).ok_or_else(|| format!("the attribute {attribute:?} has an invalid value"))?;
    }
    Ok(op)
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (name, attributes) = format_op(*self);
        if attributes.is_empty() { f.write_str(&name) } else { write!(f, "{name} {}", attributes.join(", ")) }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Ty::Void => write!(f, "void"),
            Ty::Bool => write!(f, "bool"),
            Ty::Dwords(count) => write!(f, "b{}", 32 * u32::from(*count)),
        }
    }
}

/// Parses the type of a value, which is never `void`.
pub fn parse_type(text: &str) -> Result<Ty, String> {
    let bit_count = text.strip_prefix('b').and_then(|digits| digits.parse::<u32>().ok());
    let dword_count =
        bit_count.filter(|&bits| bits > 0 && bits % 32 == 0).and_then(|bits| u8::try_from(bits / 32).ok());
    match dword_count {
        Some(count) => Ok(Ty::Dwords(count)),
        None if text == "bool" => Ok(Ty::Bool),
        None => Err(format!("unknown type {text:?}; expected bool, b32, b64 or another multiple of 32 bits")),
    }
}

/// The type of a constant and its bits, which are `None` if it is undefined.
pub type Literal = (Ty, Option<u64>);

pub fn format_literal((ty, bits): Literal) -> String {
    let text = match bits {
        Some(bits) if ty == Ty::Bool => return (bits != 0).to_string(),
        Some(bits @ 0..=64) => bits.to_string(),
        Some(bits) => format!("{bits:#x}"),
        None => "undef".to_owned(),
    };
    if ty == Ty::B32 { text } else { format!("{text}:{ty}") }
}

/// Returns `Ok(None)` if `text` does not start like a constant.
pub fn parse_literal(text: &str) -> Result<Option<Literal>, String> {
    let (value, ty) = text.split_once(':').unwrap_or((text, "b32"));
    if let Ok(boolean) = text.parse::<bool>() {
        return Ok(Some((Ty::Bool, Some(boolean.into()))));
    }
    if value == "undef" {
        return Ok(Some((parse_type(ty)?, None)));
    }
    if !value.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
        return Ok(None);
    }
    let ty = parse_type(ty)?;
    let bits = match (ty, parse_integer(value)) {
        (Ty::B32, Some(number)) if (i32::MIN.into()..=u32::MAX.into()).contains(&number) => u64::from(number as u32),
        (Ty::B64, Some(number)) if number >= i64::MIN.into() => number as u64,
        _ => return Err(format!("{text:?} is not a valid constant of the type {ty}")),
    };
    Ok(Some((ty, Some(bits))))
}
