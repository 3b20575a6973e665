//! The list of passes, in the order in which they run. In each entry, `f` is the function and `cx` the [`PassContext`].

use super::branch_folding::{fold_branches, optimize_branches};
use super::branch_relaxation::relax_branches;
use super::exec_mask::optimize_exec_masking;
use super::frame::lower_frame;
use super::hazards::resolve_hazards;
use super::inline_asm::expand_inline_asm;
use super::isel::select_instructions;
use super::pass::PassKind::*;
use super::pass::{Pass, PassContext};
use super::peephole::{optimize_peepholes, shrink_instructions};
use super::pseudos::expand_traps;
use super::schedule::schedule_function;
use super::waitcnt::insert_waits;
use super::{clobber_masks, shift_bug};
use crate::error::{Error, Result};
use crate::ir::{self, Preserved};
use crate::mir::{self, Body, PhysicalFunction, VirtualFunction};
use crate::regalloc::{self, SpillStats};
use crate::transforms::*;

const OPTIMIZE: &str = "optimize";
const TIDY: &str = "tidy";

#[rustfmt::skip]
pub const PASSES: &[Pass] = &[
    // The front end performs the import. This entry only names the point after it.
    Pass::required("import", Ir(|_, _| Preserved::All)),
    SIMPLIFY_CFG,
    Pass::optional("promote-alloca", Ir(|f, cx| promote_allocas(f, cx.info.limits, cx.statistics))).in_group(OPTIMIZE),
    DCE,
    Pass::required("lower-freeze", Ir(|f, cx| lower_freezes(f, cx.statistics))).in_group(OPTIMIZE),
    // To save compile time, `gvn` applies the rewrites of these four passes in its own traversal.
    Pass::optional("simplify-phis", Rewrite(|f, cx| simplify_phis(f, cx.rewrites, cx.statistics))).in_group(OPTIMIZE),
    Pass::optional("bdce", Rewrite(|f, cx| compute_demanded_bits(f, cx.rewrites))).in_group(OPTIMIZE),
    Pass::optional("indvars", Rewrite(|f, cx| align_induction_variables(f, cx.rewrites, cx.statistics)))
        .in_group(OPTIMIZE),
    Pass::optional("slsr", Rewrite(|_, cx| enable_strength_reduction(cx.rewrites))).in_group(OPTIMIZE),
    Pass::optional("gvn", Ir(|f, cx| number_values(f, cx.rewrites, cx.statistics))).in_group(OPTIMIZE),
    DCE,
    SIMPLIFY_CFG,
    Pass::optional("if-conversion", Ir(|f, cx| convert_branches(f, cx.statistics))).in_group(OPTIMIZE),
    SIMPLIFY_CFG,
    CANONICALIZE_CFG.in_group(OPTIMIZE),
    Pass::required("stack-layout", Ir(assign_stack_offsets)).in_group(OPTIMIZE),
    Pass::optional("fold-offsets", Ir(|f, cx| fold_offsets(f, cx.target, cx.statistics))).in_group(OPTIMIZE),
    Pass::optional("annotate-noclobber", Ir(|f, cx| annotate_noclobber(f, cx.info.is_device_function, cx.statistics)))
        .in_group(OPTIMIZE),
    Pass::optional("load-store-vectorizer", Ir(run_vectorizer)).in_group(OPTIMIZE),
    Pass::required("legalize-offsets", Ir(|f, cx| legalize_offsets(f, cx.target, cx.statistics))).in_group(OPTIMIZE),
    DCE,
    Pass::optional("pre", Ir(|f, cx| eliminate_partial_redundancies(f, cx.statistics))).in_group(OPTIMIZE),
    Pass::optional("gcm", Ir(|f, cx| move_code(f, cx.target, cx.info.limits, cx.statistics))).in_group(OPTIMIZE),
    Pass::required("lower-tail-calls", Ir(run_tail_call_lowering)),
    Pass::required("lower-stack-arguments", Ir(|f, cx| lower_stack_arguments(f, cx.statistics))),
    CANONICALIZE_CFG,
    Pass::required("lower-temporal-divergence", Ir(|f, cx| lower_temporal_divergence(f, cx.statistics))),
    Pass::required("insert-waterfall-loops", Ir(|f, cx| insert_waterfall_loops(f, cx.statistics))),
    Pass::required("finalize-isel", Select(run_instruction_selection)),
    Pass::optional("machine-scheduler", Virtual(|f, cx| schedule_function(f, cx.target, cx.info, cx.statistics))),
    Pass::required("regalloc", Allocate(allocate_registers)),
    Pass::required("frame", Physical(|f, cx| lower_frame(f, cx.target, cx.info, cx.statistics))),
    Pass::optional("branch-folder", Physical(|f, cx| fold_branches(f, cx.statistics))).in_group(TIDY),
    Pass::optional("optimize-exec-masking", Physical(|f, cx| optimize_exec_masking(f, cx.target, cx.statistics)))
        .in_group(TIDY),
    Pass::optional("peephole-opt", Physical(|f, cx| optimize_peepholes(f, cx.target, cx.statistics))).in_group(TIDY),
    Pass::optional("optimize-branches", Physical(|f, cx| optimize_branches(f, cx.statistics))).in_group(TIDY),
    Pass::optional("shrink-instructions", Physical(|f, cx| shrink_instructions(f, cx.target, cx.statistics)))
        .in_group(TIDY),
    Pass::required("expand-traps", Physical(|f, cx| expand_traps(f, cx.statistics))).in_group(TIDY),
    Pass::required("inline-assembly", FalliblePhysical(|f, cx| expand_inline_asm(f, cx.target, cx.statistics))),
    Pass::required("insert-waits", Physical(|f, cx| insert_waits(f, cx.target, cx.statistics))),
    Pass::required("hazards", Physical(|f, cx| resolve_hazards(f, cx.target, cx.info, cx.statistics))),
    Pass::required("branch-relaxation", Physical(|f, cx| relax_branches(f, cx.target, cx.statistics))),
];

// The passes that run more than once.
const SIMPLIFY_CFG: Pass = Pass::optional("simplifycfg", Ir(|f, cx| simplify_cfg(f, cx.statistics))).in_group(OPTIMIZE);
const DCE: Pass = Pass::optional("dce", Ir(|f, cx| eliminate_dead_code(f, cx.statistics))).in_group(OPTIMIZE);
const CANONICALIZE_CFG: Pass = Pass::required("canonicalize-cfg", Ir(|f, cx| canonicalize_cfg(f, cx.statistics)));

fn assign_stack_offsets(function: &mut ir::Function, context: &mut PassContext) -> Preserved {
    let info = &mut *context.info;
    let mut frame = StackFrame { size: info.scratch_size, has_flat_access: info.has_flat_private_access };
    let preserved = lay_out_stack(function, info.is_device_function, &mut frame, context.statistics);
    (info.scratch_size, info.has_flat_private_access) = (frame.size, frame.has_flat_access);
    preserved
}

fn run_tail_call_lowering(function: &mut ir::Function, context: &mut PassContext) -> Preserved {
    lower_tail_calls(function, &mut context.info.tail_call_dispatch, context.statistics)
}

fn run_vectorizer(function: &mut ir::Function, context: &mut PassContext) -> Preserved {
    let PassContext { target, info, statistics, .. } = context;
    vectorize_accesses(function, target, info.limits, info.explicit_kernarg_size, statistics)
}

fn run_instruction_selection(mut function: ir::Function, context: &mut PassContext) -> Result<VirtualFunction> {
    // `-run-pass` and the start options can omit the lowering passes. Each does nothing if it has already run.
    let lowerings: [fn(&mut ir::Function, &mut PassContext) -> Preserved; 4] = [
        |function, context| lower_freezes(function, context.statistics),
        assign_stack_offsets,
        run_tail_call_lowering,
        |function, context| lower_stack_arguments(function, context.statistics),
    ];
    for lower in lowerings {
        let preserved = lower(&mut function, context);
        function.analyses.retain(preserved);
    }
    let (uniformity, uses) = finish_divergence_lowering(&mut function, context.statistics);
    let code = select_instructions(&function, &uniformity, &uses, context.target, context.info, context.statistics)?;
    if function.origin == ir::Origin::Import {
        return Ok(code);
    }
    // IR from text can combine operands and modifiers that no instruction accepts.
    let selected = mir::Function { name: String::new(), info: context.info.clone(), body: Body::Virtual(code.clone()) };
    let result = mir::verify_function(&selected, context.target);
    result.map_err(|error| Error::invalid(format!("the IR has no valid selection: {error}")))?;
    Ok(code)
}

/// Allocates and checks the registers of `function`, which afterwards holds the allocator's actual input.
fn allocate_registers(
    function: &mut VirtualFunction,
    context: &mut PassContext,
) -> Result<(PhysicalFunction, SpillStats)> {
    let (target, options, info) = (context.target, context.options, &mut *context.info);
    clobber_masks::apply_clobber_masks(function, info);
    let (heuristic, rematerialize) = (&options.spill_heuristic, !options.skip_rematerialisation);
    let (mut allocation, spill_stats) =
        regalloc::allocate_function(function, target, info, heuristic, rematerialize, context.spill_trace)?;
    spill_stats.record_statistics(context.statistics);
    shift_bug::rewrite_allocation(&mut allocation, target);
    if !options.skip_check {
        let result =
            context.timings.measure_time("check", |_| regalloc::check_allocation(function, &allocation, target, info));
        result.map_err(Error::internal)?;
    }
    info.clobber_mask =
        info.is_device_function.then(|| clobber_masks::compute_clobber_mask(function, &allocation.code, target));
    Ok((allocation.code, spill_stats))
}
