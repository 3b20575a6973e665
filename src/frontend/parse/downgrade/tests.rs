use super::*;
use crate::frontend::parse::parse_module;

fn rewrite_string(text: &str) -> String {
    let rewritten = rewrite_text(&Context::create(), text.as_bytes(), "input").unwrap();
    rewritten.map_or(text.to_owned(), |rewritten| String::from_utf8(rewritten.text).unwrap())
}

/// The expected bits are those that LLVM 23 parses, in the syntax of LLVM 22.
#[test]
fn literals_keep_their_bits() {
    let context = Context::create();
    for (ty, literal, expected) in [
        ("half", "1.00048828125", "0xH3C00"),
        ("half", "1.00048828125000000000000001", "0xH3C01"),
        ("half", "+snan(0x1)", "0xH7C01"),
        ("bfloat", "+nan(0x3F)", "0xR7FFF"),
        ("float", "1.000000e-01", "0x3FB99999A0000000"),
        ("float", "0x1.0000011p+0", "0x3FF0000020000000"),
        ("float", "f0xFF800001", "0xFFF0000020000000"),
        ("double", "-qnan", "0xFFF8000000000000"),
        ("x86_fp80", "f0x3FFF8000000000000001", "0xK3FFF8000000000000001"),
        ("x86_fp80", "-inf", "0xKFFFF8000000000000000"),
        ("fp128", "f0x3FFF0000000000020000000000000001", "0xL00000000000000013FFF000000000002"),
        ("fp128", "1.000000e-01", "0xL999999999999999A3FFB999999999999"),
        ("ppc_fp128", "f0x00000000000000023FF0000000000001", "0xM3FF00000000000010000000000000002"),
    ] {
        let module = parse_module(&context, format!("@g = global {ty} {literal}").as_bytes(), "input").unwrap();
        let text = module.print_to_string().to_string();
        assert_eq!(text.lines().last().unwrap(), format!("@g = global {ty} {expected}"), "{literal}");
    }
}

#[test]
fn strings_comments_names_and_labels_are_unchanged() {
    let text = r#"float 1.5 "float 0.1 noipa" ; float -inf
        /* flatten */ %f0x00000000 @noipa !flatten $b8 %0.1 %-inf !"+qnan" c"b8" %"a 0.1"
        flatten: b8: 0.1: -inf: f0x00000000: target_mem: dialect: dead_on_return nonnull double 0.1"#;
    assert_eq!(rewrite_string(text), text);
}

#[test]
fn literal_type_ignores_closed_parentheses() {
    let prefix =
        "fadd half extractelement (<2 x half> undef, i64 ptrtoint (ptr getelementptr (double, ptr @g) to i64))";
    assert_eq!(rewrite_string(&format!("{prefix}, 0.1")), format!("{prefix}, 0xH2E66"));
    let aliased = "%t = type float @a = global half 1.0 @b = global %t 0.1";
    assert_eq!(rewrite_string(aliased), aliased);
}

#[test]
fn truncated_bitcode_has_no_explanation() {
    let header = b"BC\xc0\xde\x35\x14\0\0\x05\0\0\0\x62\x0c\x30\x24";
    for length in 0..=header.len() {
        assert_eq!(explain_bitcode_error(&header[..length], "message\n"), "message");
    }
}
