//! Bit operations that the scalar and vector ALUs share.

/// Returns the index of the lowest set bit of `value`, or -1 if there is none.
pub fn find_lowest_set_bit(value: u64) -> u32 {
    if value == 0 { u32::MAX } else { value.trailing_zeros() }
}

/// Counts the leading zeros of `value`, which has width `bits`. Returns -1 if it is zero.
pub fn count_leading_zeros(value: u64, bits: u32) -> u32 {
    if value == 0 { u32::MAX } else { value.leading_zeros() - (64 - bits) }
}

/// Counts the leading bits of `value`, which has width `bits`, that equal its sign. Returns -1 if all do.
pub fn count_leading_signs(value: i64, bits: u32) -> u32 {
    count_leading_zeros((value ^ value >> 63) as u64, bits)
}

pub fn make_low_mask(width: u32) -> u64 {
    1u64.checked_shl(width).map_or(u64::MAX, |bit| bit - 1)
}

/// Sign-extends the low `width` bits of `value`. Returns 0 if `width` is 0.
pub fn sign_extend(value: u64, width: u32) -> i64 {
    let unused_bits = 64 - width.min(64);
    if width == 0 { 0 } else { (value as i64) << unused_bits >> unused_bits }
}
