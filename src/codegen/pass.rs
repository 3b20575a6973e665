//! The definition of a pass, and its application to one function.

use std::cell::RefCell;

use super::{FunctionState, Timings};
use crate::error::Result;
use crate::ir::{self, Preserved};
use crate::mir::{self, Body, FunctionInfo, PhysicalFunction, VirtualFunction};
use crate::options::Options;
use crate::regalloc::{SpillStats, SpillTrace};
use crate::statistics::Statistics;
use crate::target::Subtarget;
use crate::transforms::PendingRewrites;

pub struct Pass {
    pub name: &'static str,
    /// A name for a sequence of consecutive passes, which every option accepts in place of the name of a pass.
    pub group: Option<&'static str>,
    /// Whether the code is correct without the pass, so that `--skip-pass` accepts it.
    pub is_optional: bool,
    pub kind: PassKind,
}

/// The entry point of a pass, by the form of code that it takes and returns.
pub enum PassKind {
    /// Returns the analyses that are still valid.
    Ir(fn(&mut ir::Function, &mut PassContext) -> Preserved),
    /// Adds to [`PassContext::rewrites`], which the next [`PassKind::Ir`] pass in the pipeline applies.
    Rewrite(fn(&mut ir::Function, &mut PassContext)),
    Select(fn(ir::Function, &mut PassContext) -> Result<VirtualFunction>),
    Virtual(fn(&mut VirtualFunction, &mut PassContext)),
    Allocate(fn(&mut VirtualFunction, &mut PassContext) -> Result<(PhysicalFunction, SpillStats)>),
    Physical(fn(&mut PhysicalFunction, &mut PassContext)),
    FalliblePhysical(fn(&mut PhysicalFunction, &mut PassContext) -> Result<()>),
}

/// The forms of code, in pipeline order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CodeForm {
    Ir,
    Virtual,
    Physical,
}

/// The inputs and outputs of a pass other than the code.
pub struct PassContext<'a> {
    pub target: &'a Subtarget,
    pub info: &'a mut FunctionInfo,
    pub options: &'a Options,
    pub statistics: &'a mut Statistics,
    pub timings: &'a mut Timings,
    pub rewrites: &'a mut PendingRewrites,
    pub spill_trace: Option<&'a RefCell<SpillTrace>>,
}

/// The outputs of register allocation other than the allocated code.
pub struct AllocationRecord {
    /// The input of the allocator, after the edits that precede allocation.
    pub virtual_function: VirtualFunction,
    pub spill_stats: SpillStats,
}

/// The state that consecutive passes over one function share.
pub struct PassRunner<'a> {
    pub target: Subtarget,
    pub options: &'a Options,
    pub spill_trace: Option<&'a RefCell<SpillTrace>>,
    /// Set by the register allocator.
    pub allocation: Option<AllocationRecord>,
    rewrites: PendingRewrites,
}

impl Pass {
    pub const fn required(name: &'static str, kind: PassKind) -> Pass {
        Pass { name, group: None, is_optional: false, kind }
    }

    pub const fn optional(name: &'static str, kind: PassKind) -> Pass {
        Pass { name, group: None, is_optional: true, kind }
    }

    pub const fn in_group(self, group: &'static str) -> Pass {
        Pass { group: Some(group), ..self }
    }

    /// Returns whether the next pass completes this one, so that no valid function exists between the two.
    pub fn is_deferred(&self) -> bool {
        matches!(self.kind, PassKind::Rewrite(_))
    }

    pub fn get_input_form(&self) -> CodeForm {
        match self.kind {
            PassKind::Ir(_) | PassKind::Rewrite(_) | PassKind::Select(_) => CodeForm::Ir,
            PassKind::Virtual(_) | PassKind::Allocate(_) => CodeForm::Virtual,
            PassKind::Physical(_) | PassKind::FalliblePhysical(_) => CodeForm::Physical,
        }
    }
}

impl<'a> PassRunner<'a> {
    pub fn new(target: Subtarget, options: &'a Options, spill_trace: Option<&'a RefCell<SpillTrace>>) -> Self {
        PassRunner { target, options, spill_trace, allocation: None, rewrites: PendingRewrites::default() }
    }

    pub fn run_pass(
        &mut self,
        pass: &Pass,
        function: &mut FunctionState,
        statistics: &mut Statistics,
        timings: &mut Timings,
    ) -> Result<()> {
        if pass.get_input_form() != function.get_form() {
            return Err(function.make_form_error(&format!("the pass '{}'", pass.name)));
        }
        let PassRunner { target, options, spill_trace, allocation, rewrites } = self;
        let spill_trace = *spill_trace;
        match function {
            FunctionState::Ir { name, info, body } => {
                let context = &mut PassContext { target, info, options, statistics, timings, rewrites, spill_trace };
                match pass.kind {
                    PassKind::Ir(run) => {
                        let preserved = run(body, context);
                        body.analyses.retain(preserved);
                    }
                    PassKind::Rewrite(run) => run(body, context),
                    PassKind::Select(run) => {
                        let body = Body::Virtual(run(std::mem::take(body), context)?);
                        let (name, info) = (std::mem::take(name), std::mem::take(info));
                        *function = FunctionState::Machine(mir::Function { name, info, body });
                    }
                    _ => unreachable!("the pass '{}' has the input form IR", pass.name),
                }
            }
            FunctionState::Machine(mir::Function { info, body, .. }) => {
                let context = &mut PassContext { target, info, options, statistics, timings, rewrites, spill_trace };
                match (&pass.kind, &mut *body) {
                    (PassKind::Virtual(run), Body::Virtual(code)) => run(code, context),
                    (PassKind::Allocate(run), Body::Virtual(code)) => {
                        let (allocated, spill_stats) = run(code, context)?;
                        *allocation = Some(AllocationRecord { virtual_function: std::mem::take(code), spill_stats });
                        *body = Body::Physical(allocated);
                    }
                    (PassKind::Physical(run), Body::Physical(code)) => run(code, context),
                    (PassKind::FalliblePhysical(run), Body::Physical(code)) => run(code, context)?,
                    _ => unreachable!("the pass '{}' has the input form of the function", pass.name),
                }
            }
        }
        Ok(())
    }
}
