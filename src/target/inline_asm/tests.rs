//! Tests of the constraints that the analysis infers, and of the statements that it rejects.

use super::{Constraint, InlineAsm, Role, SchedulingConstraint, substitute_operands};
use crate::target::tests::get_subtarget;
use crate::target::{Bank, Reg};

/// Each word of `operands` is `=` for an output, and then a bank's letter.
fn analyze_template(gpu: &str, template: &str, operands: &str) -> Result<(InlineAsm, bool), String> {
    let parse_constraint = |word: &str| Constraint {
        role: if word.starts_with('=') { Role::Output } else { Role::Input },
        bank: if word.contains('v') { Bank::Vgpr } else { Bank::Sgpr },
        width: if word.ends_with('2') { 2 } else { 1 },
        fixed_reg: None,
    };
    let operands = operands.split_whitespace().map(parse_constraint).collect();
    let mut inline_asm = InlineAsm { template: template.to_owned(), operands, ..InlineAsm::default() };
    let writes_inactive_lanes = inline_asm.infer_constraints(&get_subtarget(gpu))?;
    let mut reanalyzed = inline_asm.clone();
    assert_eq!(
        (reanalyzed.infer_constraints(&get_subtarget(gpu)), &reanalyzed),
        (Ok(writes_inactive_lanes), &inline_asm)
    );
    Ok((inline_asm, writes_inactive_lanes))
}

fn infer_roles(template: &str, operands: &str) -> Vec<(Role, Option<Reg>)> {
    let (inline_asm, _) = analyze_template("gfx900", template, operands).unwrap();
    inline_asm.operands.iter().map(|operand| (operand.role, operand.fixed_reg)).collect()
}

#[test]
fn references_are_replaced() {
    let substitute_references =
        |template| substitute_operands(template, "$", |index, modifier| Ok(format!("<{index}{modifier}>")));
    assert_eq!(substitute_references("$0, ${12}3 ${1:c} $$4"), Ok("<0>, <12>3 <1c> $4".to_owned()));
    assert_eq!(substitute_references("a${:uid}"), Err("'${:uid}' is not an operand reference".to_owned()));
    assert_eq!(substitute_references("$(a$|b$)"), Err("'$(' is not an operand reference".to_owned()));
}

#[test]
fn an_output_written_before_an_input_is_read_is_early_clobber() {
    use Role::*;
    assert_eq!(infer_roles("v_not_b32 $0, $1\nv_not_b32 $0, $0", "=v v"), [(Output, None), (Input, None)]);
    assert_eq!(infer_roles("v_not_b32 $0, $1\nv_or_b32 $0, $0, $1", "=v v"), [(EarlyClobber, None), (Input, None)]);
}

#[test]
fn every_written_register_becomes_an_output() {
    use Role::*;
    assert_eq!(infer_roles("v_not_b32 $0, $0", "v"), [(Tied(1), None), (Output, None)]);
    let vcc = [Reg::VCC, Reg::VCC.offset_by(1)].map(|half| (Output, Some(half)));
    assert_eq!(
        infer_roles("v_add_co_u32 v0, vcc, $0, $0", "v"),
        [(Input, None), (Output, Some(Reg::vgpr(0))), vcc[0], vcc[1]]
    );
}

#[test]
fn the_opcodes_determine_the_scheduling_constraint() {
    let infer_order = |template| analyze_template("gfx900", template, "v").unwrap().0.order;
    assert_eq!(
        ["v_nop", "ds_write_b32 $0, $0", "s_setprio 1"].map(infer_order),
        [SchedulingConstraint::Free, SchedulingConstraint::Ordered, SchedulingConstraint::Fixed]
    );
}

#[test]
fn m0_is_initialized_and_restored_where_it_bounds_lds() {
    let infer_template = |gpu, text| analyze_template(gpu, text, "v").unwrap().0.template;
    assert_eq!(infer_template("gfx803", "ds_write_b32 $0, $0"), "s_mov_b32 m0, -1\nds_write_b32 $0, $0");
    assert_eq!(infer_template("gfx803", "s_mov_b32 m0, 4"), "s_mov_b32 m0, 4\ns_mov_b32 m0, -1");
    assert_eq!(infer_template("gfx900", "s_mov_b32 m0, 4"), "s_mov_b32 m0, 4");
}

#[test]
fn exec_may_change_if_it_is_restored() {
    let writes_inactive_lanes = |lines: [&str; 2]| {
        analyze_template("gfx900", &lines.join("\nv_mov_b32 $1, 0\n"), "=s2 =v s2").map(|(_, writes)| writes).ok()
    };
    assert_eq!(writes_inactive_lanes(["s_and_saveexec_b64 $0, $2", "s_or_b64 exec, exec, $0"]), Some(false));
    assert_eq!(writes_inactive_lanes(["s_or_saveexec_b64 $0, -1", "s_mov_b64 exec, $0"]), Some(true));
    assert_eq!(writes_inactive_lanes(["s_or_saveexec_b64 $0, -1", "s_or_b64 exec, exec, $0"]), None);
    assert_eq!(writes_inactive_lanes(["s_and_saveexec_b64 $0, $2", "s_mov_b64 exec, $2"]), None);
    assert_eq!(writes_inactive_lanes(["s_and_saveexec_b64 $0, $2", "s_not_b64 $0, $0\ns_mov_b64 exec, $0"]), None);
    assert_eq!(writes_inactive_lanes(["s_mov_b64 $0, exec", "s_mov_b32 exec_lo, 0"]), None);
}
