//! Verifies the structure of the logical and linear CFGs.

use cranelift_entity::EntityRef;

use super::VerifyErrorKind::*;
use super::{Dominators, ProgramPoint, VerifyResult, check_terminators, ensure, falls_through};
use crate::mir::{Block, CfgKind, VirtualFunction, is_exit_terminator};

pub fn check_cfg(function: &VirtualFunction) -> VerifyResult {
    ensure!(!function.blocks.is_empty(), ProgramPoint::Function, NoBlocks);
    for (block, data) in function.blocks.iter() {
        let point = ProgramPoint::Block(block);
        check_terminators(block, &data.insts, function.blocks.len())?;
        ensure!(!falls_through(&data.insts), point, MissingTerminator);
        let mut targets: Vec<Block> = data.iter_branch_targets().collect();
        let has_valid_terminator =
            targets.is_empty() == data.insts.last().is_some_and(|last| is_exit_terminator(last.op));
        ensure!(has_valid_terminator, point, BranchAndExit);
        let mut succs = data.get_succs(CfgKind::Linear).to_vec();
        targets.sort_unstable();
        succs.sort_unstable();
        ensure!(targets == succs, point, SuccessorMismatch { targets, successors: succs });
        let is_reachable = function.is_logical(block) || data.get_succs(CfgKind::Logical).is_empty();
        ensure!(is_reachable, point, UnreachableLogicalBlock { successors: data.get_succs(CfgKind::Logical).to_vec() });
    }
    [CfgKind::Linear, CfgKind::Logical].into_iter().try_for_each(|cfg| {
        check_edges(function, cfg)?;
        check_loops(function, cfg)
    })
}

fn check_edges(function: &VirtualFunction, cfg: CfgKind) -> VerifyResult {
    let mut last_preds = vec![None; function.blocks.len()];
    for (block, data) in function.blocks.iter() {
        let point = ProgramPoint::Block(block);
        let (preds, succs) = (data.get_preds(cfg), data.get_succs(cfg));
        if block.index() == 0 {
            ensure!(preds.is_empty(), point, EntryHasPredecessor { cfg, pred: preds[0] });
        } else if cfg == CfgKind::Linear || !preds.is_empty() {
            ensure!(preds.iter().any(|&pred| pred < block), point, NoForwardPredecessor { cfg });
        }
        for &succ in succs {
            ensure!(last_preds[succ.index()].replace(block) != Some(block), point, DuplicateEdge { cfg, succ });
            let is_critical = succs.len() > 1 && function.blocks[succ].get_preds(cfg).len() > 1;
            ensure!(!is_critical, point, CriticalEdge { cfg, succ });
        }
    }
    Ok(())
}

/// Checks that each loop is contiguous from its header to its single latch, and is entered only at the header.
fn check_loops(function: &VirtualFunction, cfg: CfgKind) -> VerifyResult {
    let dominators = Dominators::new(function, cfg);
    // The header and the latch of each loop that encloses the current block.
    let mut enclosing_loops: Vec<(Block, Block)> = Vec::new();
    for (block, data) in function.blocks.iter().filter(|(_, data)| !data.get_preds(cfg).is_empty()) {
        let point = ProgramPoint::Block(block);
        while enclosing_loops.pop_if(|(_, latch)| *latch < block).is_some() {}
        if let Some(&(header, _)) = enclosing_loops.last() {
            ensure!(dominators.dominates(header, block), point, LoopEntryBypassesHeader { cfg, header });
        }
        let mut latches = data.get_preds(cfg).iter().filter(|&&pred| pred >= block);
        if let Some(&latch) = latches.next() {
            ensure!(latches.next().is_none(), point, MultipleBackEdges { cfg, latch });
            ensure!(
                enclosing_loops.last().is_none_or(|&(_, outer)| latch <= outer),
                point,
                OverlappingLoops { cfg, latch }
            );
            enclosing_loops.push((block, latch));
        }
    }
    Ok(())
}
