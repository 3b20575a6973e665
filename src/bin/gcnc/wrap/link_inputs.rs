//! Splits lld's command line into flags and inputs, and finds the inputs that hold bitcode.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;
use object::{archive, elf};

use super::plan::Job;
use crate::files;

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";
const MAX_RESPONSE_FILE_DEPTH: u32 = 16;
/// The flags whose next argument is a value, although it may name a file.
const SEPARATE_VALUE_FLAGS: &[&str] = &["-o", "-m", "-flavor", "-L", "-l", "-mllvm", "-z", "-u", "-e", "-T", "-soname"];

#[derive(Clone, Copy, PartialEq)]
pub enum ArgumentKind {
    Bitcode,
    BitcodeArchive,
    NativeObject,
    /// A flag, or an input without bitcode that is not an object.
    Other,
}

/// An input of the linker, or a flag with its value.
pub struct LinkArgument<'a> {
    pub words: &'a [OsString],
    pub kind: ArgumentKind,
    /// The input file, or empty for a flag.
    pub path: PathBuf,
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(BITCODE_MAGIC)
}

/// Replaces each `@FILE` with the arguments in the file. As in LLVM, one that names no file is an ordinary argument.
pub fn expand_response_files(arguments: Vec<OsString>, depth: u32) -> Result<Vec<OsString>> {
    ensure!(depth <= MAX_RESPONSE_FILE_DEPTH, "response files are nested over {MAX_RESPONSE_FILE_DEPTH} levels deep");
    let mut expanded = Vec::new();
    for argument in arguments {
        let path = argument.as_bytes().strip_prefix(b"@").map(|name| Path::new(OsStr::from_bytes(name)));
        let Some(path) = path.filter(|path| path.is_file()) else {
            expanded.push(argument);
            continue;
        };
        let words = shlex::bytes::split(&files::read_file(path)?)
            .with_context(|| format!("the response file {} ends inside a quoted argument", path.display()))?;
        expanded.extend(expand_response_files(words.into_iter().map(OsString::from_vec).collect(), depth + 1)?);
    }
    Ok(expanded)
}

pub fn classify_arguments(link: &Job) -> Result<Vec<LinkArgument<'_>>> {
    let (mut arguments, mut rest) = (Vec::new(), &link.arguments[..]);
    while let Some(first) = rest.first() {
        let has_value = rest.len() > 1 && SEPARATE_VALUE_FLAGS.iter().any(|flag| first == flag);
        let words;
        (words, rest) = rest.split_at(1 + usize::from(has_value));
        let path = match first.as_bytes() {
            b"-l" if has_value => find_library(link, words[1].as_bytes()),
            [b'-', b'l', name @ ..] => find_library(link, name),
            [b'-', ..] => None,
            _ => Some(PathBuf::from(first)).filter(|path| path.is_file()),
        };
        let kind = path.as_deref().map_or(Ok(ArgumentKind::Other), classify_file)?;
        arguments.push(LinkArgument { words, kind, path: path.unwrap_or_default() });
    }
    Ok(arguments)
}

/// Returns the file that `-lNAME` stands for.
fn find_library(link: &Job, name: &[u8]) -> Option<PathBuf> {
    let file_names = match name {
        [b':', file_name @ ..] => vec![file_name.to_vec()],
        _ => vec![[b"lib", name, b".so"].concat(), [b"lib", name, b".a"].concat()],
    };
    let directories = link.arguments.iter().enumerate().filter_map(|(index, argument)| match argument.as_bytes() {
        b"-L" => link.arguments.get(index + 1).map(Path::new),
        argument => argument.strip_prefix(b"-L").map(|directory| Path::new(OsStr::from_bytes(directory))),
    });
    let mut paths =
        directories.flat_map(|directory| file_names.iter().map(move |name| directory.join(OsStr::from_bytes(name))));
    paths.find(|path| path.is_file())
}

fn classify_file(path: &Path) -> Result<ArgumentKind> {
    let bytes = files::read_large_file(path)?;
    if is_bitcode(&bytes) {
        return Ok(ArgumentKind::Bitcode);
    }
    if bytes.starts_with(&elf::ELFMAG) {
        return Ok(ArgumentKind::NativeObject);
    }
    if !bytes.starts_with(&archive::MAGIC) {
        return Ok(ArgumentKind::Other);
    }
    let read_members = || -> object::Result<Vec<&[u8]>> {
        ArchiveFile::parse(&*bytes)?.members().map(|member| member?.data(&*bytes)).collect()
    };
    let members = read_members().with_context(|| format!("cannot read the archive {}", path.display()))?;
    if !members.iter().any(|member| is_bitcode(member)) {
        return Ok(ArgumentKind::Other);
    }
    ensure!(
        !members.iter().any(|member| member.starts_with(&elf::ELFMAG)),
        "the archive {} holds both bitcode and objects, which wrap does not support; split it in two",
        path.display()
    );
    Ok(ArgumentKind::BitcodeArchive)
}
