//! Parses the architecture of a target triple: `amdgcn` or, from LLVM 23, `amdgpu` with an optional version.

/// Whether `triple` is for an AMD GCN or later GPU.
pub fn is_amdgpu_triple(triple: &str) -> bool {
    triple.split('-').next() == Some("amdgcn") || parse_version(triple).is_some()
}

/// Returns the processor that `triple` names: `gfx90a` for `amdgpu9.0a`. A family such as `amdgpu9.4` names none.
pub fn parse_triple_gpu(triple: &str) -> Option<String> {
    parse_version(triple).filter(|(_, minor)| minor.len() == 2).map(|(major, minor)| format!("gfx{major}{minor}"))
}

/// Returns the parts of the version in `amdgpu[MAJOR[.MINOR]]`, which are empty if absent.
fn parse_version(triple: &str) -> Option<(&str, &str)> {
    let version = triple.split('-').next()?.strip_prefix("amdgpu")?;
    let (major, minor) = version.split_once('.').unwrap_or((version, ""));
    let is_valid = major.bytes().all(|digit| digit.is_ascii_digit())
        && minor.bytes().all(|digit| digit.is_ascii_hexdigit())
        && (!version.contains('.') || !major.is_empty() && matches!(minor.len(), 1 | 2));
    is_valid.then_some((major, minor))
}
