//! Identifies bitcode that a newer LLVM wrote.

use crate::frontend::parse::llvm_version;

const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
const IDENTIFICATION_BLOCK_ID: u64 = 13;
const ENTER_SUBBLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED_RECORD: u64 = 3;
const CHAR6_ALPHABET: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// Returns `message`, which is LLVM's error for `bitcode`, with the cause and the remedy if the producer is newer.
pub fn explain_bitcode_error(bitcode: &[u8], message: &str) -> String {
    let (message, reader_version) = (message.trim_end(), llvm_version().0);
    match read_producer_version(bitcode) {
        Some(version) if version > reader_version => format!(
            "{message}\nThe bitcode is too new: LLVM {version} wrote it, and gcnc reads bitcode up to LLVM \
             {reader_version}. Pass text IR instead: use clang's `-S -emit-llvm`, rustc's `--emit=llvm-ir`, or the \
             `llvm-dis` of LLVM {version}."
        ),
        _ => message.to_owned(),
    }
}

/// Returns the major version in the producer string, such as `LLVM23.1.5`, which is the first record of `bitcode`.
fn read_producer_version(bitcode: &[u8]) -> Option<u32> {
    // The third dword of a wrapper is the offset of the bitstream.
    let start =
        if bitcode.starts_with(WRAPPER_MAGIC) { BitReader { bytes: bitcode, offset: 64 }.read_fixed(32)? } else { 0 };
    let mut reader = BitReader { bytes: bitcode.get(start as usize..)?, offset: 32 };
    if reader.read_fixed(2)? != ENTER_SUBBLOCK || reader.read_vbr(8)? != IDENTIFICATION_BLOCK_ID {
        return None;
    }
    let id_width = reader.read_vbr(4).filter(|&width| width <= 32)? as usize;
    reader.offset = reader.offset.next_multiple_of(32) + 32;
    // The writer defines an abbreviation with a literal code and an array of 6-bit characters, and uses it if it can.
    if reader.read_fixed(id_width)? != DEFINE_ABBREVIATION || reader.read_vbr(5)? != 3 {
        return None;
    }
    reader.offset += (1 + 8) + (1 + 3) + (1 + 3);
    let is_abbreviated = reader.read_fixed(id_width)? != UNABBREVIATED_RECORD;
    if !is_abbreviated {
        let _record_code = reader.read_vbr(6)?;
    }
    let length = reader.read_vbr(6)?;
    let read_character = |_| {
        let byte =
            if is_abbreviated { CHAR6_ALPHABET[reader.read_fixed(6)? as usize] } else { reader.read_vbr(6)? as u8 };
        Some(char::from(byte))
    };
    let producer: String = (0..length.min(16)).map(read_character).collect::<Option<_>>()?;
    producer.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
}

struct BitReader<'a> {
    bytes: &'a [u8],
    /// In bits.
    offset: usize,
}

impl BitReader<'_> {
    fn read_fixed(&mut self, width: usize) -> Option<u64> {
        self.offset += width;
        let mut indices = (self.offset - width..self.offset).rev();
        indices.try_fold(0, |value, index| Some(value << 1 | u64::from(self.bytes.get(index / 8)? >> (index % 8) & 1)))
    }

    /// Reads a variable-width integer, in whose chunks of `width` bits the highest bit marks a continuation.
    fn read_vbr(&mut self, width: usize) -> Option<u64> {
        let (mut value, continuation_bit) = (0, 1 << (width - 1));
        for shift in (0..32).step_by(width - 1) {
            let chunk = self.read_fixed(width)?;
            value |= (chunk & !continuation_bit) << shift;
            if chunk & continuation_bit == 0 {
                return Some(value);
            }
        }
        None
    }
}
