//! Test support for the passes on allocated code.

use crate::mir::{Body, PhysicalBlock, PhysicalFunction, text};
use crate::statistics::Statistics;
use crate::target::Subtarget;

/// Runs `pass` on the MIR `body` and asserts its output. In `body`, `+` marks a line of assembly that the pass must
/// insert, and `-` a line that it must remove.
#[track_caller]
pub fn assert_edits(pass: impl Fn(&mut PhysicalFunction, &Subtarget, &mut Statistics), gpu: &str, body: &str) {
    let target = crate::target::tests::get_subtarget(gpu);
    let iter_lines = || body.lines().map(str::trim).filter(|line| !line.is_empty());
    let input: String = iter_lines()
        .filter(|line| !line.starts_with('+'))
        .map(|line| format!("  {}\n", line.trim_start_matches('-')))
        .collect();
    let file = text::parse::<()>(&format!("name: test\nisSSA: false\nbody: |\n  bb.0:\n{input}")).unwrap();
    let Body::Physical(mut function) = file.parse_unverified_functions(&target).remove(0).body else {
        panic!("the body has virtual registers")
    };
    let format_function = |function: &PhysicalFunction| -> Vec<String> {
        let format_block =
            |block: &PhysicalBlock| block.insts.iter().map(|inst| inst.display(&target).to_string()).collect();
        function.blocks.iter().map(format_block).collect::<Vec<Vec<_>>>().join(&"block".to_owned())
    };
    let mut original = format_function(&function).into_iter();
    let expected = iter_lines().filter_map(|line| match line.strip_prefix("+ ") {
        Some(inserted) => Some(inserted.to_owned()),
        None => original.next().filter(|_| !line.starts_with('-')),
    });
    let expected: Vec<_> = expected.collect();
    pass(&mut function, &target, &mut Statistics::default());
    assert_eq!(format_function(&function), expected);
}
