//! An instruction's modifiers in text: a suffix on the opcode for its form, and `key` or `key:number` for the others.

use crate::target::{Aliasing, Dpp, Form, Mods, Sdwa, SdwaSelect};

/// A reference to the storage of a modifier.
enum Field<'a> {
    Flag(&'a mut bool),
    Byte(&'a mut u8),
    Half(&'a mut u16),
    Signed(&'a mut i32),
    Select(&'a mut SdwaSelect),
    Alias(&'a mut Aliasing),
}

const INVARIANT: &str = "invariant";

/// The modifiers that the form has, by key. The printer and the parser share this list.
fn list_fields(mods: &mut Mods) -> Vec<(&'static str, Field<'_>)> {
    use Field::*;
    let Mods {
        form,
        neg,
        abs,
        op_sel,
        op_sel_hi,
        omod,
        clamp,
        offset,
        offset1,
        glc,
        slc,
        sc1,
        offen,
        idxen,
        addr64,
        aliasing,
        line: _,
    } = mods;
    let mut fields = match form {
        Form::E64 | Form::E32 | Form::ReplaySafe => Vec::new(),
        Form::Sdwa(Sdwa { dst, dst_unused, src: [src0, src1], sext }) => vec![
            ("dst_sel", Select(dst)),
            ("dst_unused", Byte(dst_unused)),
            ("src0_sel", Select(src0)),
            ("src1_sel", Select(src1)),
            ("sext", Byte(sext)),
        ],
        Form::Dpp(Dpp { control, row_mask, bank_mask, bound_control }) => vec![
            ("dpp_ctrl", Half(control)),
            ("row_mask", Byte(row_mask)),
            ("bank_mask", Byte(bank_mask)),
            ("bound_ctrl", Flag(bound_control)),
        ],
        Form::Matrix { cbsz, abid, blgp } => vec![("cbsz", Byte(cbsz)), ("abid", Byte(abid)), ("blgp", Byte(blgp))],
    };
    fields.extend([
        ("neg", Byte(neg)),
        ("abs", Byte(abs)),
        ("op_sel", Byte(op_sel)),
        ("op_sel_hi", Byte(op_sel_hi)),
        ("omod", Byte(omod)),
        ("clamp", Flag(clamp)),
        ("offen", Flag(offen)),
        ("idxen", Flag(idxen)),
        ("addr64", Flag(addr64)),
        ("offset", Signed(offset)),
        ("offset1", Byte(offset1)),
        ("glc", Flag(glc)),
        ("slc", Flag(slc)),
        ("sc1", Flag(sc1)),
        ("alias", Alias(aliasing)),
    ]);
    fields
}

pub fn get_suffix(form: Form) -> &'static str {
    match form {
        Form::E64 => "",
        Form::E32 => "_e32",
        Form::Sdwa(_) => "_sdwa",
        Form::Dpp(_) => "_dpp",
        Form::Matrix { .. } => "_bcast",
        Form::ReplaySafe => "_replay_safe",
    }
}

/// Splits `V_MOV_B32_e32` into the opcode's name and the form.
pub fn split_suffix(word: &str) -> (&str, Form) {
    let matrix = Form::Matrix { cbsz: 0, abid: 0, blgp: 0 };
    [Form::E32, Form::Sdwa(Sdwa::default()), Form::Dpp(Dpp::default()), matrix, Form::ReplaySafe]
        .into_iter()
        .find_map(|form| Some((word.strip_suffix(get_suffix(form))?, form)))
        .unwrap_or((word.strip_suffix("_e64").unwrap_or(word), Form::E64))
}

/// The text of each modifier that is not at its default.
pub fn format_modifiers(mut mods: Mods) -> Vec<String> {
    let format_number = |key, number: i64| (number != 0).then(|| format!("{key}:{number}"));
    let formatted_modifiers = list_fields(&mut mods).into_iter().filter_map(|(key, field)| match field {
        Field::Flag(flag) => flag.then(|| key.to_owned()),
        Field::Byte(byte) => format_number(key, (*byte).into()),
        Field::Half(half) => format_number(key, (*half).into()),
        Field::Signed(signed) => format_number(key, (*signed).into()),
        Field::Select(SdwaSelect::Dword) | Field::Alias(Aliasing::Ordered) => None,
        Field::Alias(Aliasing::Invariant) => Some(format!("{key}:{INVARIANT}")),
        Field::Alias(Aliasing::Class(class)) => Some(format!("{key}:{class}")),
        Field::Select(select) => Some(format!("{key}:{}", select.name())),
    });
    formatted_modifiers.collect()
}

pub fn parse_modifier(text: &str, mods: &mut Mods) -> Result<(), String> {
    let (key, value) = text.split_once(':').map_or((text, None), |(key, value)| (key, Some(value)));
    let entry = list_fields(mods).into_iter().find(|(name, _)| *name == key);
    let (_, field) = entry.ok_or_else(|| format!("{key:?} is neither an operand nor a modifier of this form"))?;
    set_field(field, value).ok_or_else(|| format!("the modifier {text:?} has an invalid value"))
}

fn set_field(field: Field, value: Option<&str>) -> Option<()> {
    let parse_number = || super::parse_integer(value?);
    match field {
        Field::Flag(flag) => *flag = value.is_none().then_some(true)?,
        Field::Byte(byte) => *byte = parse_number()?.try_into().ok()?,
        Field::Half(half) => *half = parse_number()?.try_into().ok()?,
        Field::Signed(signed) => *signed = parse_number()?.try_into().ok()?,
        Field::Select(select) => *select = SdwaSelect::from_name(value?)?,
        Field::Alias(aliasing) if value == Some(INVARIANT) => *aliasing = Aliasing::Invariant,
        Field::Alias(aliasing) => *aliasing = Aliasing::Class(parse_number()?.try_into().ok()?),
    }
    Some(())
}
