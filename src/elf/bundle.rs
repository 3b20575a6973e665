//! Finds the code objects inside other files: offload bundles and binaries, host programs and archives.

use std::io::Read;

use object::LittleEndian as Le;
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::read::{Bytes, ReadRef};
use object::{U16, U32, U64, archive, elf};

use super::CodeObject;
use super::read::{Header, build_corruption_error, is_for_amdgpu};
use crate::error::{Error, Result};

const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// Starts an offload binary, the container of OpenMP and of clang's new offload driver.
const OFFLOAD_BINARY_MAGIC: &[u8] = b"\x10\xff\x10\xad";
/// The bytes of an offload binary's entry before its image offset: two kinds, flags, and a string table's position.
const IMAGE_OFFSET_POSITION: u64 = 24;
/// The maximum nesting that any tool writes is an archive of host objects with compressed bundles.
const MAX_NESTING: u32 = 4;

type Visitor<'a> = &'a mut dyn FnMut(CodeObject) -> Result<()>;

/// Calls `visit` for each code object that `file` is or contains. A file of an unknown format contains none.
pub fn for_each_code_object(file: &[u8], visit: Visitor) -> Result<()> {
    search_file(file, 0, visit)
}

fn search_file(file: &[u8], depth: u32, visit: Visitor) -> Result<()> {
    if depth > MAX_NESTING {
        return Err(build_corruption_error(format!("its containers are nested too deeply: over {MAX_NESTING} levels")));
    }
    if file.starts_with(&elf::ELFMAG) {
        return if is_for_amdgpu(file) {
            visit(CodeObject::parse(file)?)
        } else {
            search_host_file(file, depth, visit)
        };
    }
    if file.starts_with(&archive::MAGIC) {
        for member in ArchiveFile::parse(file).map_err(build_corruption_error)?.members() {
            search_file(
                member.and_then(|member| member.data(file)).map_err(build_corruption_error)?,
                depth + 1,
                visit,
            )?;
        }
        return Ok(());
    }
    // A library has one bundle for each source file, with zero padding between them.
    let mut rest = file;
    loop {
        let end = match rest {
            _ if rest.starts_with(BUNDLE_MAGIC) => search_bundle(rest, depth, visit)?,
            _ if rest.starts_with(COMPRESSED_MAGIC) => search_compressed_bundle(rest, depth, visit)?,
            _ if rest.starts_with(OFFLOAD_BINARY_MAGIC) => search_offload_binary(rest, depth, visit)?,
            _ => return Ok(()),
        };
        let padding = rest[end..].iter().take_while(|&&byte| byte == 0).count();
        rest = &rest[end + padding..];
    }
}

fn search_host_file(file: &[u8], depth: u32, visit: Visitor) -> Result<()> {
    // HIP runs only on 64-bit little-endian hosts.
    if file.get(4..6) != Some(&[elf::ELFCLASS64.0, elf::ELFDATA2LSB.0]) {
        return Ok(());
    }
    let sections = Header::parse(file).and_then(|header| header.sections(Le, file)).map_err(build_corruption_error)?;
    for section in sections.iter() {
        let name = sections.section_name(Le, section).map_err(build_corruption_error)?;
        if name == b".hip_fatbin" || name.starts_with(b".llvm.offloading") || name.starts_with(BUNDLE_MAGIC) {
            search_file(section.data(Le, file).map_err(build_corruption_error)?, depth + 1, visit)?;
        }
    }
    Ok(())
}

fn build_truncation_error(_: ()) -> Error {
    build_corruption_error("an offload bundle is truncated")
}

fn read_u64(bytes: &mut Bytes) -> Result<u64> {
    Ok(bytes.read::<U64<Le>>().map_err(build_truncation_error)?.get(Le))
}

/// Visits the code objects in `bundle`, and returns its size in bytes.
fn search_bundle(bundle: &[u8], depth: u32, visit: Visitor) -> Result<usize> {
    let mut header = Bytes(&bundle[BUNDLE_MAGIC.len()..]);
    let mut end = 0;
    for _ in 0..read_u64(&mut header)? {
        let (offset, size, name_size) = (read_u64(&mut header)?, read_u64(&mut header)?, read_u64(&mut header)?);
        header.skip(name_size as usize).map_err(build_truncation_error)?;
        if size > 0 {
            search_file(bundle.read_bytes_at(offset, size).map_err(build_truncation_error)?, depth + 1, visit)?;
            end = end.max((offset + size) as usize);
        }
    }
    Ok(end.max(bundle.len() - header.len()))
}

/// Visits the image in the offload `binary` if it is a code object, and returns the size of `binary` in bytes.
fn search_offload_binary(binary: &[u8], depth: u32, visit: Visitor) -> Result<usize> {
    let mut header = Bytes(&binary[OFFLOAD_BINARY_MAGIC.len()..]);
    let version = header.read::<U32<Le>>().map_err(build_truncation_error)?.get(Le);
    if version != 1 {
        return Err(Error::unsupported(format!("version {version} of offload binaries")));
    }
    let (size, entry_offset) = (read_u64(&mut header)?, read_u64(&mut header)?);
    let binary = binary.read_bytes_at(0, size).map_err(build_truncation_error)?;
    let mut entry = Bytes(binary);
    entry.skip(entry_offset.saturating_add(IMAGE_OFFSET_POSITION) as usize).map_err(build_truncation_error)?;
    let (image_offset, image_size) = (read_u64(&mut entry)?, read_u64(&mut entry)?);
    search_file(binary.read_bytes_at(image_offset, image_size).map_err(build_truncation_error)?, depth + 1, visit)?;
    Ok(binary.len())
}

/// Visits the code objects in the compressed `bundle`, and returns its compressed size in bytes.
fn search_compressed_bundle(bundle: &[u8], depth: u32, visit: Visitor) -> Result<usize> {
    let mut header = Bytes(&bundle[COMPRESSED_MAGIC.len()..]);
    let [version, method] = header.read::<[U16<Le>; 2]>().map_err(build_truncation_error)?.map(|field| field.get(Le));
    let mut read_size = || match version {
        1 | 2 => Ok(header.read::<U32<Le>>().map_err(build_truncation_error)?.get(Le).into()),
        3 => read_u64(&mut header),
        _ => Err(Error::unsupported(format!("version {version} of compressed offload bundles"))),
    };
    let end = if version == 1 { bundle.len() } else { read_size()? as usize };
    let size = read_size()?;
    let _hash = read_u64(&mut header)?;
    let compressed = bundle.get(bundle.len() - header.len()..end).ok_or(()).map_err(build_truncation_error)?;

    let mut decompressed = Vec::new();
    match method {
        0 => {
            decompressed = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(compressed, size as usize)
                .map_err(build_corruption_error)?
        }
        1 => {
            let decoder = ruzstd::decoding::StreamingDecoder::new(compressed).map_err(build_corruption_error)?;
            decoder.take(size).read_to_end(&mut decompressed).map_err(build_corruption_error)?;
        }
        _ => return Err(Error::unsupported(format!("compression method {method} in an offload bundle"))),
    }
    search_file(&decompressed, depth + 1, visit)?;
    Ok(end)
}
