//! Tests that the checker agrees with a forward dataflow analysis over value sets, on random CFGs with random moves.

use cranelift_entity::EntityRef;
use fastrand::Rng;

use super::check_allocation;
use crate::mir::*;
use crate::target::{Inst, Opcode, Operand, Reg, Subtarget};

const REGISTER_COUNT: usize = 3;

/// For each register, a bit for each value that it holds.
type State = [u64; REGISTER_COUNT];

#[derive(Clone, Copy)]
enum Operation {
    Define(Value, usize),
    Use(Value, usize),
    Move { to: usize, from: usize },
}

struct Program {
    function: VirtualFunction,
    operations: Vec<Vec<Operation>>,
}

/// Generates a reducible CFG. Its loops need not be contiguous, and its edges may be critical.
fn generate_cfg(rng: &mut Rng) -> VirtualFunction {
    let mut function = VirtualFunction::default();
    // For each block, a bit for each of its dominators.
    let mut dominators: Vec<u32> = Vec::new();
    for index in 0..rng.usize(2..14) {
        let block = function.blocks.push(BlockData::default());
        let preds =
            (0..index).filter(|&pred| index - pred == 1 + usize::from(index > 1 && index % 5 == 0) || rng.u8(..8) == 0);
        let preds: Vec<usize> = preds.collect();
        dominators.push(preds.iter().map(|&pred| dominators[pred]).reduce(|a, b| a & b).unwrap_or(0) | 1 << index);
        let headers = (1..=index).filter(|header| dominators[index] >> header & 1 != 0 && rng.u8(..10) == 0);
        for (from, to) in
            preds.iter().map(|&pred| (Block::new(pred), block)).chain(headers.map(|header| (block, Block::new(header))))
        {
            function.add_edge(CfgKind::Linear, from, to);
        }
    }
    function
}

fn generate_program(rng: &mut Rng) -> Program {
    let mut function = generate_cfg(rng);
    let values: Vec<Value> = (0..4).map(|_| function.values.push(RegClass::SGPR)).collect();
    let block_count = function.blocks.len();
    let mut operations = vec![Vec::new(); block_count];
    function.inputs.push((values[0], Reg::sgpr(0)));
    for (index, &value) in values.iter().enumerate().skip(1) {
        let block = rng.usize(..block_count.min(3 * index));
        let data = &mut function.blocks[Block::new(block)];
        if block > 0 && rng.bool() {
            let args =
                data.get_preds(CfgKind::Linear).iter().map(|_| values.get(rng.usize(..=index + 1)).copied()).collect();
            data.phis.push(Phi { result: value, args });
        } else {
            operations[block].push(Operation::Define(value, rng.usize(..REGISTER_COUNT)));
        }
    }
    for _ in 0..rng.usize(..6) {
        operations[rng.usize(..block_count)]
            .push(Operation::Move { to: rng.usize(..REGISTER_COUNT), from: rng.usize(..REGISTER_COUNT) });
    }
    operations.iter_mut().for_each(|operations| rng.shuffle(operations));
    Program { function, operations }
}

impl Program {
    /// Returns the exit state of `block`, or `None` if `is_strict` and a use reads the wrong value.
    fn execute_block(&self, block: Block, mut state: State, is_strict: bool) -> Option<State> {
        for &operation in &self.operations[block.index()] {
            match operation {
                Operation::Define(value, reg) => {
                    state = state.map(|set| set & !(1 << value.index()));
                    state[reg] = 1 << value.index();
                }
                Operation::Use(value, reg) if is_strict && state[reg] >> value.index() & 1 == 0 => return None,
                Operation::Use(..) => {}
                Operation::Move { to, from } => state[to] = state[from],
            }
        }
        Some(state)
    }

    fn compute_entry_state(&self, block: Block, exit_states: &[State]) -> State {
        let data = &self.function.blocks[block];
        let edge_states = data.get_preds(CfgKind::Linear).iter().enumerate().map(|(pred_index, pred)| {
            exit_states[pred.index()].map(|pred_set| {
                data.phis.iter().fold(pred_set, |set, phi| {
                    let holds_argument = phi.args[pred_index].is_none_or(|arg| pred_set >> arg.index() & 1 != 0);
                    set & !(1 << phi.result.index()) | u64::from(holds_argument) << phi.result.index()
                })
            })
        });
        edge_states.reduce(|a, b| std::array::from_fn(|reg| a[reg] & b[reg])).unwrap_or([1, 0, 0])
    }

    fn is_correct(&self) -> bool {
        let mut exit_states = vec![[u64::MAX; REGISTER_COUNT]; self.operations.len()];
        loop {
            let compute_exit_state =
                |block| self.execute_block(block, self.compute_entry_state(block, &exit_states), false).unwrap();
            let next_states: Vec<State> = self.function.blocks.keys().map(compute_exit_state).collect();
            if next_states == exit_states {
                return self.function.blocks.keys().all(|block| {
                    self.execute_block(block, self.compute_entry_state(block, &exit_states), true).is_some()
                });
            }
            exit_states = next_states;
        }
    }

    fn passes_check(&self) -> bool {
        let mut function = self.function.clone();
        let (mut code, mut origins) = (PhysicalFunction::default(), Vec::new());
        let create_sgpr_operands = |number: usize| [Operand::Reg(Reg::sgpr(number as u16))];
        for (block, operations) in self.function.blocks.keys().zip(&self.operations) {
            let insts = operations.iter().map(|&operation| {
                let (virtual_inst, inst) = match operation {
                    Operation::Move { to, from } => {
                        return (
                            Inst::new(Opcode::s_mov_b32, &create_sgpr_operands(to), &create_sgpr_operands(from)),
                            Origin::Inserted,
                        );
                    }
                    Operation::Define(value, reg) => {
                        let op = Opcode::s_getreg_b32;
                        (
                            VirtualInst::new(op, &[function.create_operand(&[value])], &[]),
                            Inst::new(op, &create_sgpr_operands(reg), &[]),
                        )
                    }
                    Operation::Use(value, reg) => {
                        let op = Opcode::s_cmpk_eq_u32;
                        (
                            VirtualInst::new(op, &[], &[function.create_operand(&[value])]),
                            Inst::new(op, &[], &create_sgpr_operands(reg)),
                        )
                    }
                };
                function.blocks[block].insts.push(virtual_inst);
                (inst, Origin::Original)
            });
            let (insts, block_origins) = insts.unzip();
            code.blocks.push(PhysicalBlock { insts });
            origins.push(block_origins);
        }
        let info = FunctionInfo { limits: RegisterLimits { sgprs: 32, vgprs: 32 }, ..FunctionInfo::default() };
        let allocation = Allocation { code, origins, layout: SpillLayout::default() };
        check_allocation(&function, &allocation, &Subtarget::new("gfx900", "").unwrap(), &info).is_ok()
    }
}

#[test]
fn agrees_with_forward_dataflow_analysis() {
    let mut result_counts = [0; 2];
    for seed in 0..4000 {
        let rng = &mut Rng::with_seed(seed);
        let mut program = generate_program(rng);
        // Correct uses are kept, so that later requirements overlap with earlier ones.
        for _ in 0..4 {
            let block = rng.usize(..program.operations.len());
            let index = rng.usize(..=program.operations[block].len());
            let value = Value::new(rng.usize(..program.function.values.len()));
            program.operations[block].insert(index, Operation::Use(value, rng.usize(..REGISTER_COUNT)));
            let is_correct = program.is_correct();
            assert_eq!(program.passes_check(), is_correct, "seed {seed}");
            result_counts[usize::from(is_correct)] += 1;
            if !is_correct {
                program.operations[block].remove(index);
            }
        }
    }
    assert!(result_counts.iter().all(|&count| count > 1000), "{result_counts:?}");
}
