//! The opcode for each format, kind and size of memory access.

use crate::ir::{Access, AtomicOp};
use crate::target::Opcode::{self, *};
use crate::target::{Format, Subtarget};

/// Returns the opcode for the size of `access`. `opcodes` lists the unsigned and signed byte, the unsigned and signed
/// short, and then one to four dwords.
fn select_opcode_by_size(opcodes: [Opcode; 8], access: Access) -> Option<Opcode> {
    let index = match access.bytes {
        1 | 2 => 2 * (access.bytes - 1) + u8::from(access.signed),
        bytes => 3 + bytes / 4,
    };
    opcodes.get(usize::from(index)).copied()
}

#[rustfmt::skip]
pub fn get_load(format: Format, access: Access) -> Option<Opcode> {
    select_opcode_by_size(match format {
        Format::Ds => [ds_read_u8, ds_read_i8, ds_read_u16, ds_read_i16,
            ds_read_b32, ds_read_b64, ds_read_b96, ds_read_b128],
        Format::Flat => [flat_load_ubyte, flat_load_sbyte, flat_load_ushort, flat_load_sshort,
            flat_load_dword, flat_load_dwordx2, flat_load_dwordx3, flat_load_dwordx4],
        Format::Global => [global_load_ubyte, global_load_sbyte, global_load_ushort, global_load_sshort,
            global_load_dword, global_load_dwordx2, global_load_dwordx3, global_load_dwordx4],
        Format::Scratch => [scratch_load_ubyte, scratch_load_sbyte, scratch_load_ushort, scratch_load_sshort,
            scratch_load_dword, scratch_load_dwordx2, scratch_load_dwordx3, scratch_load_dwordx4],
        _ => [buffer_load_ubyte, buffer_load_sbyte, buffer_load_ushort, buffer_load_sshort,
            buffer_load_dword, buffer_load_dwordx2, buffer_load_dwordx3, buffer_load_dwordx4],
    }, access)
}

#[rustfmt::skip]
pub fn get_store(format: Format, access: Access) -> Option<Opcode> {
    let [byte, short, x1, x2, x3, x4] = match format {
        Format::Ds => [ds_write_b8, ds_write_b16, ds_write_b32, ds_write_b64, ds_write_b96, ds_write_b128],
        Format::Flat => [flat_store_byte, flat_store_short,
            flat_store_dword, flat_store_dwordx2, flat_store_dwordx3, flat_store_dwordx4],
        Format::Global => [global_store_byte, global_store_short,
            global_store_dword, global_store_dwordx2, global_store_dwordx3, global_store_dwordx4],
        Format::Scratch => [scratch_store_byte, scratch_store_short,
            scratch_store_dword, scratch_store_dwordx2, scratch_store_dwordx3, scratch_store_dwordx4],
        _ => [buffer_store_byte, buffer_store_short,
            buffer_store_dword, buffer_store_dwordx2, buffer_store_dwordx3, buffer_store_dwordx4],
    };
    select_opcode_by_size([byte, byte, short, short, x1, x2, x3, x4], access)
}

/// Returns the variant of the byte or short store `op` that reads the high half of its data register.
pub fn get_high_half_store(op: Opcode, target: &Subtarget) -> Option<Opcode> {
    let high_half_op = match op {
        ds_write_b8 => ds_write_b8_d16_hi,
        ds_write_b16 => ds_write_b16_d16_hi,
        flat_store_byte => flat_store_byte_d16_hi,
        flat_store_short => flat_store_short_d16_hi,
        global_store_byte => global_store_byte_d16_hi,
        global_store_short => global_store_short_d16_hi,
        scratch_store_byte => scratch_store_byte_d16_hi,
        scratch_store_short => scratch_store_short_d16_hi,
        buffer_store_byte => buffer_store_byte_d16_hi,
        buffer_store_short => buffer_store_short_d16_hi,
        _ => return None,
    };
    target.has_opcode(high_half_op).then_some(high_half_op)
}

/// Returns the LDS instruction that accesses two elements. `is_st64` scales its offsets by 64.
pub fn get_ds2(is_store: bool, is_64_bit: bool, is_st64: bool) -> Opcode {
    let reads = [[ds_read2_b32, ds_read2st64_b32], [ds_read2_b64, ds_read2st64_b64]];
    let writes = [[ds_write2_b32, ds_write2st64_b32], [ds_write2_b64, ds_write2st64_b64]];
    (if is_store { writes } else { reads })[usize::from(is_64_bit)][usize::from(is_st64)]
}

/// This table and [`SCALAR_BUFFER_LOADS`] are indexed by the base-2 logarithm of the dword count.
pub const SCALAR_LOADS: [Opcode; 5] = [s_load_dword, s_load_dwordx2, s_load_dwordx4, s_load_dwordx8, s_load_dwordx16];
pub const SCALAR_BUFFER_LOADS: [Opcode; 5] =
    [s_buffer_load_dword, s_buffer_load_dwordx2, s_buffer_load_dwordx4, s_buffer_load_dwordx8, s_buffer_load_dwordx16];

/// Returns the opcode of the atomic `op` in `format`, if `target` has one. The lookup is by mnemonic, because all
/// atomics follow one naming scheme.
pub fn get_atomic(
    format: Format,
    op: AtomicOp,
    is_64_bit: bool,
    has_result: bool,
    target: &Subtarget,
) -> Option<Opcode> {
    use AtomicOp::*;
    let (lds_name, type_letter, vmem_name) = match op {
        Swap => ("wrxchg", 'b', "swap"),
        CompareSwap => ("cmpst", 'b', "cmpswap"),
        Add => ("add", 'u', "add"),
        Sub => ("sub", 'u', "sub"),
        And => ("and", 'b', "and"),
        Or => ("or", 'b', "or"),
        Xor => ("xor", 'b', "xor"),
        MinS => ("min", 'i', "smin"),
        MaxS => ("max", 'i', "smax"),
        MinU => ("min", 'u', "umin"),
        MaxU => ("max", 'u', "umax"),
        IncrementWrap => ("inc", 'u', "inc"),
        DecrementWrap => ("dec", 'u', "dec"),
        FloatAdd => ("add", 'f', "add"),
        FloatMin => ("min", 'f', "min"),
        FloatMax => ("max", 'f', "max"),
        PackedHalfAdd | PackedBfloatAdd => ("pk_add", 'f', "pk_add"),
    };
    let ty = match op {
        PackedHalfAdd => "f16".to_owned(),
        PackedBfloatAdd => "bf16".to_owned(),
        _ => format!("{type_letter}{}", if is_64_bit { 64 } else { 32 }),
    };
    let suffix = if type_letter == 'f' { format!("_{ty}") } else { if is_64_bit { "_x2" } else { "" }.to_owned() };
    let mnemonic = match format {
        Format::Ds => format!("ds_{lds_name}{}_{ty}", if has_result || op == Swap { "_rtn" } else { "" }),
        Format::Flat => format!("flat_atomic_{vmem_name}{suffix}"),
        Format::Global => format!("global_atomic_{vmem_name}{suffix}"),
        Format::Mubuf => format!("buffer_atomic_{vmem_name}{suffix}"),
        _ => return None,
    };
    Opcode::from_name(&mnemonic).filter(|&op| target.has_opcode(op))
}
