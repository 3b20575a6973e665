//! Checks the layering in the table of modules in `docs/architecture.md`: each module uses only those above it.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// The crate that `lib.rs` re-exports.
const REEXPORTED_CRATE: &str = "inkwell";

/// Returns the first segment of each `crate::` path outside comments. `crate::{a, b::{c, d}}` uses `a` and `b`.
fn list_used_modules(code: &str) -> Vec<String> {
    let code: String = code.lines().filter_map(|line| line.split("//").next()).collect();
    let mut modules = Vec::new();
    for suffix in code.split("crate::").skip(1) {
        let (mut depth, mut offsets) = (0, vec![0]);
        for (offset, delimiter) in suffix.match_indices(['{', '}', ',']).filter(|_| suffix.starts_with('{')) {
            depth += i32::from(delimiter == "{") - i32::from(delimiter == "}");
            match depth {
                0 => break,
                1 if delimiter != "}" => offsets.push(offset + 1),
                _ => {}
            }
        }
        let is_delimiter = |character: char| !character.is_alphanumeric() && character != '_';
        let segments = offsets.iter().filter_map(|&offset| suffix[offset..].trim_start().split(is_delimiter).next());
        modules.extend(segments.filter(|segment| !segment.is_empty()).map(String::from));
    }
    modules
}

#[test]
fn grouped_imports_are_expanded() {
    let code = "use crate::{a, b::{c, d},\n e}; // crate::f\n fn g() { crate::h::i(j, k) }";
    assert_eq!(list_used_modules(code), ["a", "b", "e", "h"]);
}

#[test]
fn modules_use_only_those_above_them() {
    let document = fs::read_to_string("docs/architecture.md").unwrap();
    let layers: Vec<_> = document.lines().filter_map(|line| line.strip_prefix("| `src/")?.split('`').next()).collect();
    let mut violations = Vec::new();
    for entry in WalkDir::new("src").sort_by_file_name() {
        let path = entry.unwrap().into_path();
        // The command is a crate of its own.
        if path.extension().is_none_or(|extension| extension != "rs")
            || path == Path::new("src/lib.rs")
            || path.starts_with("src/bin")
        {
            continue;
        }
        let module = Path::new(path.iter().nth(1).unwrap()).file_stem().unwrap();
        let layer_index = layers.iter().position(|&layer| layer == module);
        let allowed = &layers[..=layer_index.unwrap_or_else(|| panic!("the table lacks {}", module.display()))];
        let code = fs::read_to_string(&path).unwrap();
        let forbidden =
            list_used_modules(&code).into_iter().filter(|used| !allowed.contains(&&**used) && used != REEXPORTED_CRATE);
        violations.extend(forbidden.map(|used| format!("{} uses crate::{used}", path.display())));
    }
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

/// `legalize` selects the machine instructions. The front end names only LLVM's opcodes, as `LLVMOpcode`.
#[test]
fn frontend_names_no_machine_opcode() {
    let paths = WalkDir::new("src/frontend").sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let names_opcode = |code: String| {
        code.split(|character: char| !character.is_alphanumeric() && character != '_').any(|word| word == "Opcode")
    };
    let violations: Vec<_> =
        paths.filter(|path| path.is_file() && names_opcode(fs::read_to_string(path).unwrap())).collect();
    assert!(violations.is_empty(), "these files name `Opcode`: {violations:?}");
}
