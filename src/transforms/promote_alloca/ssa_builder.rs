//! SSA construction for dword variables, with phis at iterated dominance frontiers (Cytron et al., 1991).

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use crate::ir::{Block, Builder, Dominators, Function, Node, Op, Ty, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Variable(u32);
entity_impl!(Variable);

/// First receives the blocks that write each variable, then the reads and writes in the preorder of the dominator tree.
pub struct SsaBuilder<'d> {
    dominators: &'d Dominators,
    undef: Value,
    current_block: Block,
    writing_blocks: PrimaryMap<Variable, Vec<Block>>,
    /// A stack of definitions for each variable. A read pops those that do not dominate the current block.
    definitions: SecondaryMap<Variable, Vec<(Block, Value)>>,
    phis: SecondaryMap<Block, Vec<(Variable, Value)>>,
}

impl<'d> SsaBuilder<'d> {
    pub fn new(variable_count: usize, builder: &mut Builder, dominators: &'d Dominators) -> Self {
        SsaBuilder {
            dominators,
            undef: builder.undef(Ty::B32),
            current_block: builder.function.get_entry_block(),
            writing_blocks: (0..variable_count).map(|_| Vec::new()).collect(),
            definitions: SecondaryMap::new(),
            phis: SecondaryMap::new(),
        }
    }

    pub fn declare_write(&mut self, variable: Variable, block: Block) {
        if self.writing_blocks[variable].last() != Some(&block) {
            self.writing_blocks[variable].push(block);
        }
    }

    pub fn insert_phis(&mut self, builder: &mut Builder) {
        let function = &mut *builder.function;
        let frontiers = compute_dominance_frontiers(function, self.dominators);
        let mut last_phi_variables = SecondaryMap::<Block, PackedOption<Variable>>::new();
        for (variable, worklist) in &mut self.writing_blocks {
            while let Some(block) = worklist.pop() {
                for &join in &frontiers[block] {
                    if std::mem::replace(&mut last_phi_variables[join], variable.into()) != variable.into() {
                        let args = smallvec::from_elem(self.undef, function.blocks[join].preds.len());
                        let phi = function.nodes.push(Node { op: Op::Phi, ty: Ty::B32, args });
                        function.blocks[join].phis.push(phi);
                        self.phis[join].push((variable, phi));
                        worklist.push(join);
                    }
                }
            }
        }
    }

    pub fn enter_block(&mut self, block: Block) {
        self.current_block = block;
        for &(variable, phi) in &self.phis[block] {
            self.definitions[variable].push((block, phi));
        }
    }

    /// Sets the arguments of the successors' phis to the current values of their variables.
    pub fn leave_block(&mut self, function: &mut Function) {
        for succ in function.blocks[self.current_block].terminator.get_successors() {
            if self.phis[succ].is_empty() {
                continue;
            }
            let Some(pred_index) = function.blocks[succ].preds.iter().position(|&pred| pred == self.current_block)
            else {
                continue;
            };
            for phi_index in 0..self.phis[succ].len() {
                let (variable, phi) = self.phis[succ][phi_index];
                function.nodes[phi].args[pred_index] = self.read_variable(variable);
            }
        }
    }

    pub fn read_variable(&mut self, variable: Variable) -> Value {
        let definitions = &mut self.definitions[variable];
        while definitions.pop_if(|(block, _)| !self.dominators.dominates(*block, self.current_block)).is_some() {}
        definitions.last().map_or(self.undef, |&(_, value)| value)
    }

    pub fn write_variable(&mut self, variable: Variable, value: Value) {
        self.definitions[variable].push((self.current_block, value));
    }
}

fn compute_dominance_frontiers(
    function: &Function,
    dominators: &Dominators,
) -> SecondaryMap<Block, SmallVec<Block, 2>> {
    let mut frontiers = SecondaryMap::<Block, SmallVec<Block, 2>>::new();
    for (join, data) in function.blocks.iter().filter(|(_, data)| data.preds.len() > 1) {
        for &pred in &data.preds {
            let ancestors = std::iter::successors(Some(pred), |&block| dominators.get_idom(block));
            for block in ancestors.take_while(|&block| Some(block) != dominators.get_idom(join)) {
                if frontiers[block].last() == Some(&join) {
                    break;
                }
                frontiers[block].push(join);
            }
        }
    }
    frontiers
}
