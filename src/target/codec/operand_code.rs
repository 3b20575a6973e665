//! The codes that represent registers and special values in operand fields.

use crate::target::{AllowedOperands, Bank, OperandType, Reg, Subtarget};

/// The source is the literal that follows the instruction.
pub const LITERAL: u32 = 255;
/// The scalar address is absent.
pub const NO_SCALAR_ADDRESS: u32 = 0x7f;
/// The inline constant 0, which also encodes an absent buffer offset.
pub const ZERO: u32 = 128;
pub const VCC: u32 = 106;
/// Set in the destination of an SDWA compare unless it is VCC.
pub const EXPLICIT_MASK_BIT: u32 = 0x80;
/// Set in the code of a VGPR or an AGPR.
const VECTOR_BIT: u32 = 0x100;
/// Set in the code of an AGPR.
const AGPR_BIT: u32 = 0x200;

/// Returns the bits of an operand's code that follow from `ty` and `allowed`, among those not in `encoded_bits`.
pub fn get_implied_bits(ty: OperandType, allowed: AllowedOperands, encoded_bits: u32) -> u32 {
    let implied_bits = match (allowed.contains(AllowedOperands::VGPR), allowed.contains(AllowedOperands::AGPR)) {
        _ if ty.is_mask() && encoded_bits == 0 => VCC,
        _ if allowed.intersects(AllowedOperands::SGPR | AllowedOperands::INLINE) => 0,
        (true, _) => VECTOR_BIT,
        (false, true) => VECTOR_BIT | AGPR_BIT,
        (false, false) => 0,
    };
    implied_bits & !encoded_bits
}

/// Returns the code of the `width` registers that start at `reg`, or `None` if `target` lacks any of them.
pub fn get_register_code(reg: Reg, width: u16, target: &Subtarget) -> Option<u32> {
    if !reg.is_special() {
        let (number, bank_bits) =
            (u32::from(reg.number()), [0, VECTOR_BIT, VECTOR_BIT | AGPR_BIT][reg.bank() as usize]);
        return (number + u32::from(width) <= target.count_addressable(reg.bank())).then_some(bank_bits | number);
    }
    let special = target.encoding_family().special_registers.iter().find(|special| special.range.contains(reg))?;
    let offset = reg.number() - special.range.first.number();
    let is_valid = target.has_features(special.required_features)
        && offset + width <= special.range.width
        && (special.is_divisible || width == special.range.width);
    is_valid.then_some((special.code + offset).into())
}

/// Returns the first of the `width` registers that `code` represents, or `None` if `target` lacks any of them.
pub fn decode_register(code: u32, width: u16, target: &Subtarget) -> Option<Reg> {
    let number = code as u16 & 0xff;
    let find_special = || {
        target.encoding_family().special_registers.iter().find_map(|special| {
            let offset = number.checked_sub(special.code).filter(|&offset| offset < special.range.width)?;
            Some(special.range.first.offset_by(offset))
        })
    };
    let reg = match (code & VECTOR_BIT != 0, code & AGPR_BIT != 0) {
        (true, true) => Reg::new(Bank::Agpr, number),
        (true, false) => Reg::new(Bank::Vgpr, number),
        (false, _) => find_special().unwrap_or(Reg::sgpr(number)),
    };
    get_register_code(reg, width, target).filter(|encoded| encoded & 0xff == code & 0xff).map(|_| reg)
}
