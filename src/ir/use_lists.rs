//! The users and the defining block of each value.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Block, Function, Value};

#[derive(Clone, Debug)]
pub struct UseLists {
    /// For each value, the index of its first user in `users`.
    starts: Vec<u32>,
    users: Vec<Value>,
    branch_counts: Vec<u32>,
    defining_blocks: SecondaryMap<Value, Option<Block>>,
}

impl UseLists {
    pub fn new(function: &Function, order: &[Block]) -> UseLists {
        let value_count = function.nodes.len();
        let (mut starts, mut branch_counts) = (vec![0u32; value_count + 1], vec![0; value_count]);
        let mut defining_blocks = SecondaryMap::with_capacity(value_count);
        for &block in order {
            for value in function.blocks[block].iter_nodes() {
                defining_blocks[value] = Some(block);
                function[value].args.iter().for_each(|arg| starts[arg.index()] += 1);
            }
            if let Some(condition) = function.blocks[block].terminator.get_condition() {
                branch_counts[condition.index()] += 1;
            }
        }
        for index in 1..=value_count {
            starts[index] += starts[index - 1];
        }
        let mut users = vec![Value::new(0); starts[value_count] as usize];
        for value in order.iter().flat_map(|&block| function.blocks[block].iter_nodes()) {
            for arg in &function[value].args {
                starts[arg.index()] -= 1;
                users[starts[arg.index()] as usize] = value;
            }
        }
        UseLists { starts, users, branch_counts, defining_blocks }
    }

    /// Lists a node once for each of its arguments that is `value`. Does not list branches.
    pub fn get_users(&self, value: Value) -> &[Value] {
        &self.users[self.starts[value.index()] as usize..self.starts[value.index() + 1] as usize]
    }

    /// Includes the uses as a branch condition.
    pub fn count_uses(&self, value: Value) -> usize {
        self.get_users(value).len() + self.branch_counts[value.index()] as usize
    }

    pub fn is_branch_condition(&self, value: Value) -> bool {
        self.branch_counts[value.index()] > 0
    }

    /// Returns `None` for a constant.
    pub fn get_defining_block(&self, value: Value) -> Option<Block> {
        self.defining_blocks[value]
    }
}
