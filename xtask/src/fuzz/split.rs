//! Splits a module between two compilers.

use crate::code_object::has_matrix_cores;

/// Returns an unused function that clobbers every register. llc allocates a kernel that calls into another object only
/// as many registers as the functions of its own module use.
pub fn format_clobber_function(gpu: &str) -> String {
    let agpr_clobber = if has_matrix_cores(gpu) { ",~{a255}" } else { "" };
    let last_sgpr = if gpu == "gfx700" { 99 } else { 101 };
    format!(
        "define weak void @clobber_all() \"amdgpu-flat-work-group-size\"=\"1,64\" {{\n  \
         call void asm sideeffect \"\", \"~{{s{last_sgpr}}},~{{v255}},~{{vcc}},~{{flat_scratch}}{agpr_clobber}\"()\n  \
         ret void\n}}\n"
    )
}

/// Returns `module` with only the functions in `names` defined, and `module` with only the others defined.
pub fn split_module(module: &str, names: &[String]) -> [String; 2] {
    let is_named = |header: &str| names.iter().any(|name| header.contains(&format!("{name}(")));
    [retain_definitions(module, is_named), retain_definitions(module, |header| !is_named(header))]
}

/// Returns the names of the functions that `module` defines, each with its `@`.
pub fn list_functions(module: &str) -> Vec<String> {
    let headers = module.lines().filter(|line| line.starts_with("define "));
    headers.filter_map(|header| Some(regex!(r"@[\w.]+").find(header)?.as_str().to_owned())).collect()
}

/// Turns each definition whose first line `is_retained` rejects into a declaration.
fn retain_definitions(module: &str, is_retained: impl Fn(&str) -> bool) -> String {
    let mut text = String::new();
    // llvm-reduce records each function's use-list order, which removing uses invalidates.
    let mut lines = module.lines().filter(|line| !line.starts_with("uselistorder "));
    while let Some(line) = lines.next() {
        match line.strip_prefix("define ").filter(|header| !is_retained(header)) {
            Some(header) => {
                text.extend(["declare ", header.trim_start_matches("weak ").trim_end_matches('{'), "\n"]);
                lines.find(|&line| line == "}");
            }
            None => text.extend([line, "\n"]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_is_defined_in_exactly_one_half() {
        let module = "define void @k1() {\n  ret void\n}\ndefine weak void @k1.f() {\n  ret void\n}\n";
        let [named, rest] = split_module(module, &["@k1".into()]);
        assert_eq!((list_functions(&named), list_functions(&rest)), (vec!["@k1".into()], vec!["@k1.f".into()]));
        assert!(named.contains("declare void @k1.f()"));
    }
}
