//! Function signatures, generated at random or parsed from `signatures.txt`.

use std::fmt::{self, Display};
use std::iter::Peekable;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};

use super::types::{AddressSpace, I32, Scalar, Type};
use crate::random::Rng;

/// A type that may be an aggregate.
#[derive(Clone, Debug, PartialEq)]
pub enum ParameterType {
    Leaf(Type),
    Array(u32, Box<ParameterType>),
    Struct(Vec<ParameterType>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassingMode {
    Direct,
    SignExtended,
    ZeroExtended,
    /// In SGPRs, so the argument must be uniform.
    InRegister,
    /// As a pointer to a copy on the stack, with this alignment.
    ByValue(u32),
    /// As an `sret` pointer to the result.
    StructReturn,
}

/// A parameter or a result. A global pointer points into the input, and any other pointer to a writable region.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub ty: ParameterType,
    pub passing: PassingMode,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub is_fast: bool,
    pub result: Option<Parameter>,
    pub parameters: Vec<Parameter>,
}

impl ParameterType {
    fn generate_random(rng: &mut Rng, depth: u32, in_memory: bool) -> ParameterType {
        match rng.sample_below(if depth == 0 { 15 } else { 20 }) {
            0 => ParameterType::Leaf(Type::from_address_space(AddressSpace::Global)),
            1..5 => ParameterType::Leaf(I32),
            5..15 => {
                let ty = Type::generate_random(rng);
                ParameterType::Leaf(if in_memory && !ty.is_storable() { ty.get_element_type() } else { ty })
            }
            15..17 => {
                let element = ParameterType::generate_random(rng, depth - 1, in_memory);
                ParameterType::Array(
                    rng.sample_skewed(1..=40).div_ceil(element.count_dwords().max(1)),
                    Box::new(element),
                )
            }
            _ => ParameterType::Struct(
                (0..rng.sample_range(0..=4))
                    .map(|_| ParameterType::generate_random(rng, depth - 1, in_memory))
                    .collect(),
            ),
        }
    }

    fn count_dwords(&self) -> u32 {
        self.list_leaves().iter().map(|(_, ty)| ty.element_count * ty.get_element_bits().div_ceil(32)).sum()
    }

    /// LLVM's x86 back end packs a returned vector such as `<6 x i84>` into memory, but reads its elements at byte
    /// offsets.
    fn is_miscompiled_as_host_result(&self) -> bool {
        self.list_leaves().iter().any(|(_, ty)| {
            ty.element_count > 1 && ty.get_element_bits() > 64 && !ty.get_element_bits().is_multiple_of(8)
        })
    }

    /// Returns each leaf's `extractvalue` indices and type.
    pub fn list_leaves(&self) -> Vec<(String, Type)> {
        let members: Vec<&ParameterType> = match self {
            ParameterType::Leaf(ty) => return vec![(String::new(), *ty)],
            ParameterType::Array(length, element) => vec![element; *length as usize],
            ParameterType::Struct(fields) => fields.iter().collect(),
        };
        let prefix_paths = |(index, member): (usize, &ParameterType)| {
            member.list_leaves().into_iter().map(move |(path, ty)| (format!(", {index}{path}"), ty))
        };
        members.into_iter().enumerate().flat_map(prefix_paths).collect()
    }
}

impl Parameter {
    pub fn from_type(ty: Type) -> Parameter {
        Parameter { ty: ParameterType::Leaf(ty), passing: PassingMode::Direct }
    }

    fn generate_direct(rng: &mut Rng) -> Parameter {
        let ty = ParameterType::generate_random(rng, 2, false);
        let may_extend = matches!(ty, ParameterType::Leaf(Type { scalar: Scalar::Int(..32), element_count: 1 }));
        let passing = rng.choose(&[PassingMode::Direct, PassingMode::SignExtended, PassingMode::ZeroExtended]);
        Parameter { ty, passing: if may_extend { passing } else { PassingMode::Direct } }
    }

    fn generate_random(rng: &mut Rng) -> Parameter {
        match rng.sample_below(20) {
            0..2 => Parameter {
                ty: ParameterType::generate_random(rng, 2, true),
                passing: PassingMode::ByValue(rng.choose(&[4, 8, 16])),
            },
            2..5 => Parameter { ty: ParameterType::generate_random(rng, 1, false), passing: PassingMode::InRegister },
            5..8 => Parameter::from_type(Type::from_address_space(rng.choose(&[
                AddressSpace::Flat,
                AddressSpace::Private,
                AddressSpace::Private,
                AddressSpace::Lds,
            ]))),
            _ => Parameter::generate_direct(rng),
        }
    }

    /// Returns the address space of the writable region that the parameter points to, if any.
    pub fn get_region_space(&self) -> Option<AddressSpace> {
        match self.ty {
            ParameterType::Leaf(Type { scalar: Scalar::Pointer(space), .. }) if space != AddressSpace::Global => {
                Some(space)
            }
            _ => None,
        }
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.passing, PassingMode::ByValue(_) | PassingMode::StructReturn)
    }

    fn format_attribute(&self) -> &'static str {
        match self.passing {
            PassingMode::SignExtended => " signext",
            PassingMode::ZeroExtended => " zeroext",
            PassingMode::InRegister => " inreg",
            _ => "",
        }
    }
}

impl Signature {
    pub fn generate_random(rng: &mut Rng) -> Signature {
        let max_count = rng.choose_weighted(&[(6, 4), (3, 10), (1, 40)]);
        let mut parameters: Vec<_> =
            (0..rng.sample_range(0..=max_count)).map(|_| Parameter::generate_random(rng)).collect();
        let result = rng.sample_bool(75).then(|| Parameter::generate_direct(rng));
        let result = result.filter(|result| !result.ty.is_miscompiled_as_host_result());
        if result.is_none() && rng.sample_bool(50) {
            parameters.insert(
                0,
                Parameter { ty: ParameterType::generate_random(rng, 2, true), passing: PassingMode::StructReturn },
            );
        }
        Signature { is_fast: rng.sample_bool(20), result, parameters }
    }

    /// llc passes only the low dword of each element of a vector such as `<2 x i48>`.
    pub fn is_miscompiled_by_llc(&self) -> bool {
        let mut leaves = self.parameters.iter().chain(&self.result).flat_map(|parameter| parameter.ty.list_leaves());
        leaves.any(|(_, ty)| {
            ty.element_count > 1 && ty.get_element_bits() > 32 && !ty.get_element_bits().is_power_of_two()
        })
    }

    pub fn takes_region_in(&self, space: AddressSpace) -> bool {
        self.parameters.iter().any(|parameter| parameter.get_region_space() == Some(space))
    }

    /// Returns the text that follows `define` or `call`, with `names` as the parameters or arguments.
    pub fn format_prototype(&self, callee: &str, names: &[String]) -> String {
        let convention = if self.is_fast { "fastcc" } else { "ccc" };
        let result = self
            .result
            .as_ref()
            .map_or(" void".into(), |result| format!("{} {}", result.format_attribute(), result.ty));
        let parameters: Vec<_> =
            self.parameters.iter().zip(names).map(|(parameter, name)| format!("{parameter} {name}")).collect();
        format!("{convention}{result} {callee}({})", parameters.join(", "))
    }
}

impl Display for ParameterType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ParameterType::Leaf(ty) => ty.fmt(f),
            ParameterType::Array(length, element) => write!(f, "[{length} x {element}]"),
            ParameterType::Struct(fields) => {
                write!(f, "{{ {} }}", fields.iter().map(ParameterType::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.passing {
            PassingMode::ByValue(align) => write!(f, "ptr addrspace(5) byval({}) align {align}", self.ty),
            PassingMode::StructReturn => write!(f, "ptr addrspace(5) sret({}) align 4", self.ty),
            _ => write!(f, "{}{}", self.ty, self.format_attribute()),
        }
    }
}

/// Parses the syntax that `signatures.txt` describes.
impl FromStr for Signature {
    type Err = Error;

    fn from_str(text: &str) -> Result<Signature> {
        let mut tokens = regex!(r"\w+|[\[{}<*]").find_iter(text).map(|token| token.as_str()).peekable();
        let is_fast = tokens.next_if_eq(&"fastcc").is_some();
        let result = if tokens.next_if_eq(&"void").is_some() { None } else { Some(parse_parameter(&mut tokens)?) };
        let mut parameters = Vec::new();
        while tokens.peek().is_some() {
            let parameter = parse_parameter(&mut tokens)?;
            let count = if tokens.next_if_eq(&"*").is_some() { expect_token(&mut tokens)?.parse()? } else { 1 };
            parameters.extend(vec![parameter; count]);
        }
        Ok(Signature { is_fast, result, parameters })
    }
}

fn expect_token<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Result<&'a str> {
    tokens.next().context("unexpected end of the signature")
}

fn parse_parameter<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<Parameter> {
    let keywords = [
        ("signext", PassingMode::SignExtended),
        ("zeroext", PassingMode::ZeroExtended),
        ("inreg", PassingMode::InRegister),
        ("byval", PassingMode::ByValue(4)),
        ("byval16", PassingMode::ByValue(16)),
        ("sret", PassingMode::StructReturn),
    ];
    let passing = keywords.into_iter().find(|(keyword, _)| tokens.next_if_eq(keyword).is_some());
    Ok(Parameter { passing: passing.map_or(PassingMode::Direct, |(_, passing)| passing), ty: parse_type(tokens)? })
}

fn parse_type<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<ParameterType> {
    let scalar = match expect_token(tokens)? {
        "{" => {
            let mut fields = Vec::new();
            while tokens.next_if_eq(&"}").is_none() {
                fields.push(parse_type(tokens)?);
            }
            return Ok(ParameterType::Struct(fields));
        }
        bracket @ ("[" | "<") => {
            let count = expect_token(tokens)?.parse()?;
            ensure!(expect_token(tokens)? == "x", "expected 'x' after the length {count}");
            return Ok(match parse_type(tokens)? {
                ParameterType::Leaf(ty) if bracket == "<" => ParameterType::Leaf(Type { element_count: count, ..ty }),
                element => ParameterType::Array(count, Box::new(element)),
            });
        }
        "half" => Scalar::Half,
        "bfloat" => Scalar::BFloat,
        "float" => Scalar::Float,
        "double" => Scalar::Double,
        "flat" => Scalar::Pointer(AddressSpace::Flat),
        "global" => Scalar::Pointer(AddressSpace::Global),
        "lds" => Scalar::Pointer(AddressSpace::Lds),
        "private" => Scalar::Pointer(AddressSpace::Private),
        token => match token.strip_prefix('i').map(str::parse) {
            Some(Ok(bits)) => Scalar::Int(bits),
            _ => bail!("'{token}' is not a type"),
        },
    };
    Ok(ParameterType::Leaf(Type::from_scalar(scalar)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parsed_signature_is_formatted_in_llvm_syntax() -> Result<()> {
        let signature: Signature = "fastcc signext i8 (inreg <2 x half> * 2, byval { i1, [3 x i64] }, lds)".parse()?;
        assert_eq!(
            signature.format_prototype("@f", &["%a", "%b", "%c", "%d"].map(String::from)),
            "fastcc signext i8 @f(<2 x half> inreg %a, <2 x half> inreg %b, \
             ptr addrspace(5) byval({ i1, [3 x i64] }) align 4 %c, ptr addrspace(3) %d)"
        );
        Ok(())
    }
}
