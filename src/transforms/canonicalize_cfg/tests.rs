//! Canonicalization of a random CFG must produce the canonical form and preserve semantics.

use fastrand::Rng;

use super::*;
use crate::ir::interpret::interpret_function;
use crate::ir::{Access, AddressSpace, Dominators, Predicate};

/// An arbitrary CFG, each of whose blocks hashes its incoming values, stores the result and branches on it.
fn generate_function(rng: &mut Rng) -> Function {
    let mut function = Function::default();
    let blocks: Vec<Block> = (0..rng.usize(2..16)).map(|_| function.blocks.push(BlockData::default())).collect();
    let placeholder = function.add_node(Op::Undef, Ty::Bool, &[]);
    for &block in &blocks {
        let [if_true, if_false] = [(); 2].map(|()| blocks[rng.usize(1..blocks.len())]);
        let terminator = match rng.u32(0..12) {
            0 => Terminator::Return,
            1 => Terminator::Unreachable,
            kind if kind < 4 || if_true == if_false => Terminator::Jump(if_true),
            _ => Terminator::Branch { condition: placeholder, if_true, if_false },
        };
        function.set_terminator(block, terminator);
    }

    let dominators = Dominators::new(&function);
    let seed = function.add_node(Op::Const(rng.u32(..).into()), Ty::B32, &[]);
    let factor = function.add_node(Op::Const(0x9e37_79b1), Ty::B32, &[]);
    let mut results = cranelift_entity::SecondaryMap::with_default(seed);
    for &block in dominators.preorder() {
        let inherited = dominators.get_idom(block).map_or(seed, |idom| results[idom]);
        let mut incoming = factor;
        if block != function.get_entry_block() {
            incoming = function.add_node(Op::Phi, Ty::B32, &[]);
            function.blocks[block].phis.push(incoming);
        }
        let sum = function.add_node(Op::Add, Ty::B32, &[incoming, inherited]);
        let product = function.add_node(Op::Mul, Ty::B32, &[sum, factor]);
        let store = function.add_node(
            Op::Store(Access { volatile: true, ..Access::new(AddressSpace::Local, 4, 1) }),
            Ty::Void,
            &[seed, product],
        );
        let comparison = function.add_node(Op::Compare(Predicate::LtU), Ty::Bool, &[product, factor]);
        function.blocks[block].body = vec![sum, product, store, comparison];
        if let Terminator::Branch { condition, .. } = &mut function.blocks[block].terminator {
            *condition = comparison;
        }
        results[block] = product;
    }
    for data in function.blocks.values() {
        for &phi in &data.phis {
            function.nodes[phi].args = data.preds.iter().map(|&pred| results[pred]).collect();
        }
    }
    function
}

fn get_latch(function: &Function, loops: &Loops, id: Loop) -> Block {
    function.get_predecessors(loops[id].header)[1]
}

fn is_reachable_without(function: &Function, source: Block, target: Block, excluded: Block) -> bool {
    let mut visited = EntitySet::new();
    visited.insert(source);
    crate::ir::visit_depth_first(function, source, |_, succ| succ != excluded && visited.insert(succ), |_| {});
    source != excluded && visited.contains(target)
}

fn check_edges_and_values(function: &Function, CanonicalCfg { order, dominators, loops }: &CanonicalCfg) {
    let get_layout_index = |block| order.iter().position(|&other| other == block).unwrap();
    let find_defining_block =
        |value| function.blocks.iter().find(|(_, data)| data.phis.contains(&value) || data.body.contains(&value));
    let is_available = |value, block| match find_defining_block(value) {
        Some((defining_block, _)) => dominators.dominates(defining_block, block),
        None => function[value].op.is_constant(),
    };
    for (block, data) in &function.blocks {
        assert_eq!(data.terminator == Terminator::Return, Some(&block) == order.last());
        assert_eq!(data.terminator == Terminator::Return, function.iter_successors(block).next().is_none());
        assert!(data.terminator != Terminator::Return || data.body.is_empty() && data.phis.is_empty());
        assert!(data.preds.len() > 1 || data.phis.is_empty());
        assert!(data.preds.iter().all(|&pred| function.iter_successors(pred).any(|succ| succ == block)));
        for succ in function.iter_successors(block) {
            assert!(function.get_predecessors(succ) == [block] || data.terminator == Terminator::Jump(succ));
            assert_eq!(function.get_predecessors(succ).iter().filter(|&&pred| pred == block).count(), 1);
            assert!(
                get_layout_index(block) < get_layout_index(succ)
                    || loops.get_loop_by_header(succ).is_some_and(|id| get_latch(function, loops, id) == block)
            );
        }
        for &phi in &data.phis {
            assert_eq!(function[phi].args.len(), data.preds.len());
            assert!(function[phi].args.iter().zip(&data.preds).all(|(&arg, &pred)| is_available(arg, pred)));
        }
        assert!(data.body.iter().flat_map(|&value| &function[value].args).all(|&arg| is_available(arg, block)));
    }
}

fn check_layout(function: &Function, CanonicalCfg { order, dominators, loops }: &CanonicalCfg) {
    assert_eq!(order.len(), function.blocks.len());
    let is_contiguous = |blocks: &[Block], predicate: &dyn Fn(Block) -> bool| {
        blocks.chunk_by(|&a, &b| predicate(a) == predicate(b)).filter(|chunk| predicate(chunk[0])).count() <= 1
    };
    for id in loops.iter() {
        let (header, latch) = (loops[id].header, get_latch(function, loops, id));
        let members: Vec<Block> = order.iter().copied().filter(|&block| loops.contains(id, block)).collect();
        assert!(is_contiguous(order, &|block| loops.contains(id, block)));
        assert!(header != latch && members.first() == Some(&header) && members.last() == Some(&latch));
        assert_eq!(function.get_predecessors(header).len(), 2);
        for &block in order {
            assert_eq!(
                loops.contains(id, block),
                block == header || is_reachable_without(function, block, latch, header)
            );
        }
    }
    // In each loop that encloses a block, the blocks that it dominates are contiguous.
    for (layout_index, &block) in order.iter().enumerate() {
        let (mut enclosing_loop, mut start) = (loops.get_innermost_loop(block), layout_index);
        loop {
            let end = enclosing_loop
                .map_or(order.len(), |id| 1 + order.iter().position(|&b| b == get_latch(function, loops, id)).unwrap());
            assert!(is_contiguous(&order[start..end], &|other| dominators.dominates(block, other)));
            let Some(id) = enclosing_loop else { break };
            (enclosing_loop, start) = (loops[id].parent, end);
        }
    }
}

#[test]
fn dominators_match_their_definition() {
    for seed in 0..300 {
        let function = generate_function(&mut Rng::with_seed(seed));
        let dominators = Dominators::new(&function);
        let blocks = dominators.preorder();
        for (&a, &b) in blocks.iter().flat_map(|a| blocks.iter().map(move |b| (a, b))) {
            assert_eq!(
                dominators.dominates(a, b),
                !is_reachable_without(&function, function.get_entry_block(), b, a),
                "seed {seed}"
            );
            let common = blocks.iter().rfind(|&&c| dominators.dominates(c, a) && dominators.dominates(c, b));
            assert_eq!(Some(&dominators.find_common_dominator(a, b)), common, "seed {seed}");
        }
    }
}

#[test]
fn random_cfgs_become_canonical_with_equal_semantics() {
    for seed in 0..2000 {
        let mut function = generate_function(&mut Rng::with_seed(seed));
        let expected = interpret_function(&function, 0);
        let cfg = require_canonical_cfg(&mut function);
        check_edges_and_values(&function, &cfg);
        check_layout(&function, &cfg);
        assert_eq!(interpret_function(&function, 0), expected, "seed {seed}");
    }
}

#[test]
fn deep_loop_nest_does_not_overflow_the_stack() {
    const DEPTH: usize = 20_000;
    let mut function = Function::default();
    let blocks: Vec<Block> = (0..2 * DEPTH + 2).map(|_| function.blocks.push(BlockData::default())).collect();
    let condition = function.add_node(Op::Undef, Ty::Bool, &[]);
    for index in 0..=2 * DEPTH {
        let if_false = blocks[index + 1];
        let back_branch = Terminator::Branch { condition, if_true: blocks[2 * DEPTH + 1 - index], if_false };
        function.set_terminator(blocks[index], if index > DEPTH { back_branch } else { Terminator::Jump(if_false) });
    }
    assert_eq!(require_canonical_cfg(&mut function).loops.get_depth(blocks[DEPTH]) as usize, DEPTH);
}
