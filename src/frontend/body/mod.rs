//! Imports the body of a function in one traversal of its reachable blocks.
//!
//! [`Importer`] holds the components that the traversal shares, each of which encapsulates its state. The functions
//! that import instructions read the LLVM values, and leave the choice of machine instructions to [`crate::legalize`].

mod block_order;
mod call_values;
mod callee;
mod calls;
mod control_flow;
mod derived_pointers;
mod frame;
mod gep;
mod implicit_inputs;
mod instructions;
mod intrinsics;
mod kernel_parameters;
mod labels;
mod memory;
mod operands;
mod phis;
mod pointers;
mod types;
mod value_map;
mod values;

use self::block_order::BlockOrder;
use self::callee::CalleeState;
use self::derived_pointers::DerivedPointers;
use self::frame::Frame;
use self::implicit_inputs::ImplicitInputs;
use self::intrinsics::IntrinsicCache;
use self::labels::Labeler;
use self::phis::PhiTable;
use self::pointers::AliasClasses;
use self::value_map::ValueMap;
use super::FunctionContext;
use super::llvm::{MetadataKind, Value};
use crate::error::{Error, Result};
use crate::ir::Function;
use crate::legalize::Legalizer;
use crate::legalize::arguments::ImplicitUses;

struct Importer<'a> {
    context: &'a FunctionContext<'a>,
    metadata_kinds: MetadataKinds,
    legalizer: Legalizer<'a>,
    values: ValueMap,
    phis: PhiTable<'a>,
    alias_classes: AliasClasses,
    derived_pointers: DerivedPointers,
    inputs: ImplicitInputs<'a>,
    frame: Frame,
    callee_state: CalleeState,
    intrinsics: IntrinsicCache,
    labeler: Labeler,
}

/// The ids of the metadata that is looked up on frequent instructions.
struct MetadataKinds {
    fpmath: MetadataKind,
    nontemporal: MetadataKind,
    invariant_load: MetadataKind,
    noclobber: MetadataKind,
    mmra: MetadataKind,
    noalias_addrspace: MetadataKind,
}

impl MetadataKinds {
    fn new(function: Value) -> MetadataKinds {
        MetadataKinds {
            fpmath: function.get_metadata_kind("fpmath"),
            nontemporal: function.get_metadata_kind("nontemporal"),
            invariant_load: function.get_metadata_kind("invariant.load"),
            noclobber: function.get_metadata_kind("amdgpu.noclobber"),
            mmra: function.get_metadata_kind("mmra"),
            noalias_addrspace: function.get_metadata_kind("noalias.addrspace"),
        }
    }
}

impl<'a> Importer<'a> {
    /// Creates a block of `function` for each block of `order`, and sets up the frame.
    fn new(
        context: &'a FunctionContext<'a>,
        order: &'a BlockOrder,
        function: &'a mut Function,
    ) -> Result<Importer<'a>> {
        let summary = order.summarize_body();
        let is_device_function = context.kernel.is_none();
        let mut legalizer = Legalizer::new(function, *context.target, context.float_mode);
        legalizer.reserve_nodes(2 * summary.instruction_count);
        for _ in 1..order.blocks().len() {
            legalizer.create_block();
        }
        if is_device_function || summary.has_calls || !summary.dynamic_allocas.is_empty() {
            legalizer.target = legalizer.target.with_calling_convention();
        }
        let mut alias_classes = AliasClasses::default();
        let has_stack = is_device_function || summary.has_calls || summary.has_allocas;
        Ok(Importer {
            context,
            metadata_kinds: MetadataKinds::new(context.function),
            frame: Frame::new(&mut legalizer, &mut alias_classes, has_stack, summary.dynamic_allocas)?,
            legalizer,
            values: ValueMap::with_capacity(summary.instruction_count + summary.instruction_count / 4),
            phis: PhiTable::new(order),
            alias_classes,
            derived_pointers: DerivedPointers::default(),
            inputs: ImplicitInputs::new(context),
            callee_state: CalleeState::default(),
            intrinsics: IntrinsicCache::default(),
            labeler: if context.keep_labels { Labeler::new(context.function) } else { Labeler::default() },
        })
    }
}

pub fn import_body(context: &FunctionContext) -> Result<(Function, ImplicitUses)> {
    let order = BlockOrder::new(context.function);
    match try_import_body(context, &order, true)? {
        Some(imported) => Ok(imported),
        None => try_import_body(context, &order, false)?
            .ok_or_else(|| Error::internal("the import skipped a reachable block without branch folding")),
    }
}

/// With `should_fold_branches`, the blocks that constant branches make unreachable are skipped, because they may
/// contain operations that the target does not support. Returns `None` if that skips a block of an irreducible loop
/// that a later block branches to.
fn try_import_body(
    context: &FunctionContext,
    order: &BlockOrder,
    should_fold_branches: bool,
) -> Result<Option<(Function, ImplicitUses)>> {
    let max_group_size = Some(context.required_group_size.unwrap_or([context.max_group_size; 3]));
    let mut function = Function { max_group_size, ..Function::default() };
    let mut importer = Importer::new(context, order, &mut function)?;
    match context.kernel {
        Some(kernel) => kernel_parameters::import_kernel_parameters(&mut importer, kernel.arguments)?,
        None => callee::import_parameters(&mut importer)?,
    }
    let is_complete = control_flow::import_blocks(&mut importer, order, should_fold_branches)?;
    let uses = importer.inputs.into_uses();
    Ok(is_complete.then_some((function, uses)))
}

/// Returns the error that quotes the start of an unsupported instruction or constant.
fn make_unsupported_error(value: Value) -> Error {
    const MAX_QUOTED_CHARACTERS: usize = 120;
    let text = value.to_string();
    let quoted: String =
        text.trim().chars().take_while(|&character| character != '\n').take(MAX_QUOTED_CHARACTERS).collect();
    Error::unsupported(format!("'{quoted}'"))
}
