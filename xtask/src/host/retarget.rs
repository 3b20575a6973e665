//! Rewrites the text of an AMDGPU module so that the host's back end can compile it.

use std::borrow::Cow;

use regex_lite::Captures;

/// Removes everything target-specific from `module`, and redirects GPU intrinsics to the functions of `runtime.ll`.
pub fn retarget_to_host(module: &str) -> String {
    // The parser declares intrinsics again, with the new pointer types.
    let is_removed =
        |line: &str| line.starts_with("target ") || line.starts_with("declare ") && line.contains("@llvm.");
    let rewrite_line = |line| match line {
        _ if str::contains(line, "\"target-") => regex!(r#""target-\w+"="[^"]*""#).replace_all(line, ""),
        _ if str::ends_with(line, " x i1>") => expand_bitcast_to_i1_vector(line),
        _ => Cow::from(line),
    };
    let lines: Vec<_> = module.lines().filter(|line| !is_removed(line)).map(rewrite_line).collect();
    let mut text = lines.join("\n").replace(", addrspace(5)", "").replace(" inreg", "");
    for address_space in 0..=9 {
        text = text.replace(&format!(" addrspace({address_space})"), "");
    }
    text.replace("amdgpu_kernel ", "")
        .replace("addrspacecast", "bitcast")
        .replace("@llvm.amdgcn.", "@host.")
        .replace("readfirstlane.i32", "readfirstlane")
        + "\n"
}

/// Refines `undef` and `poison` to zero, so that the oracle does not depend on how the host's back end lowers `freeze`.
pub fn replace_undefined_constants(module: &str) -> String {
    let rewrite_line = |line| match line {
        _ if str::contains(line, " undef") || str::contains(line, " poison") => {
            regex!(r" (undef|poison)\b").replace_all(line, " zeroinitializer")
        }
        _ => Cow::from(line),
    };
    module.split_inclusive('\n').map(rewrite_line).collect()
}

/// Replaces a `bitcast` to `<N x i1>` by a test of each bit, because LLVM's x86 back end can miscompile that cast.
fn expand_bitcast_to_i1_vector(line: &str) -> Cow<'_, str> {
    regex!(r"^  %([\w.]+) = bitcast (.*) to <(\d+) x i1>$").replace(line, |captures: &Captures| {
        let (_, [name, source, count]) = captures.extract();
        let wide_type = format!("<{count} x i{count}>");
        let [bits, inserted, splat, masked] =
            ["bits", "inserted", "splat", "masked"].map(|step| format!("%{step}.{name}"));
        let masks: Vec<_> =
            (0..count.parse().unwrap_or(0)).map(|index| format!("i{count} {}", 1u128 << index)).collect();
        format!(
            "  {bits} = bitcast {source} to i{count}\n  \
             {inserted} = insertelement {wide_type} poison, i{count} {bits}, i32 0\n  \
             {splat} = shufflevector {wide_type} {inserted}, {wide_type} poison, <{count} x i32> zeroinitializer\n  \
             {masked} = and {wide_type} {splat}, <{}>\n  \
             %{name} = icmp ne {wide_type} {masked}, zeroinitializer",
            masks.join(", ")
        )
    })
}
