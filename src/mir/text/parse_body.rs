//! Parses a function's blocks, and builds their edges and phis.

use cranelift_entity::EntityRef;

use super::llvm_syntax::Line;
use super::parse_inst::{self, Parsed, Statement};
use super::print_body::EDGE_KEYS;
use super::{ParseError, inline_asm};
use crate::mir::physical_function::falls_through;
use crate::mir::{
    Block, BlockData, Body, CfgKind, Phi, PhysicalBlock, PhysicalFunction, ProgramPoint, VReg, Value, VirtualFunction,
    VirtualInst,
};
use crate::target::{Flags, Opcode, Operand};

/// The parts of a block that are resolved after all blocks are parsed, and its line numbers.
#[derive(Default)]
struct ParsedBlock {
    line: u64,
    /// Indexed by [`CfgKind`]. `None` if the block has no such list.
    succs: [Option<Vec<Block>>; 2],
    preds: [Option<Vec<Block>>; 2],
    phis: Vec<ParsedPhi>,
    inst_lines: Vec<u64>,
}

struct ParsedPhi {
    line: u64,
    result: Value,
    args: Vec<(Option<Value>, Block)>,
}

/// Maps the program points of a body to line numbers.
pub struct LineTable(Vec<ParsedBlock>);

impl LineTable {
    pub fn get_line(&self, point: ProgramPoint) -> Option<u64> {
        let get_block = |block: Block| self.0.get(block.index());
        match point {
            ProgramPoint::Function => None,
            ProgramPoint::Block(block) => Some(get_block(block)?.line),
            ProgramPoint::Phi(block, index) => Some(get_block(block)?.phis.get(index)?.line),
            ProgramPoint::Instruction(block, index) => get_block(block)?.inst_lines.get(index).copied(),
        }
    }
}

#[derive(Default)]
struct Parser {
    /// Also holds allocated code while it is parsed, with only fixed registers.
    function: VirtualFunction,
    parsed_blocks: Vec<ParsedBlock>,
    asm_strings: Vec<String>,
}

/// If `is_ssa` is `None`, the body is in SSA form if it names a value.
pub fn parse_body(lines: &[Line], is_ssa: Option<bool>) -> Result<(Body, LineTable), ParseError> {
    let mut parser = Parser::default();
    for &(line, ref text) in lines {
        let mut result = match inline_asm::parse_line(&mut parser.function, &mut parser.asm_strings, text) {
            Some(inst) => inst.and_then(|inst| parser.push_inst(line, inst)),
            None => parser.parse_line(line, text),
        };
        if is_ssa == Some(false) && !parser.function.values.is_empty() {
            result = Err("a function with `isSSA: false` cannot name a virtual register".to_owned());
        }
        result.map_err(|message| ParseError::at(line, message))?;
    }
    let body = if is_ssa.unwrap_or(!parser.function.values.is_empty()) {
        parser.add_fallthrough_branches();
        parser.add_edges()?;
        parser.add_phis()?;
        Body::Virtual(parser.function)
    } else {
        Body::Physical(parser.build_physical_function()?)
    };
    Ok((body, LineTable(parser.parsed_blocks)))
}

impl Parser {
    fn parse_line(&mut self, line: u64, text: &str) -> Parsed<()> {
        if text.starts_with("bb.") || self.parsed_blocks.is_empty() {
            let label = format!("bb.{}:", self.parsed_blocks.len());
            self.function.blocks.push(BlockData::default());
            self.parsed_blocks.push(ParsedBlock { line, ..ParsedBlock::default() });
            return if text == label { Ok(()) } else { Err(format!("expected the label `{label}`, found {text:?}")) };
        }
        let block = Block::new(self.parsed_blocks.len() - 1);
        let parsed_block = &mut self.parsed_blocks[block.index()];
        let (key, list) = text.split_once(':').unwrap_or_default();
        for (cfg_kind, succs_key, preds_key) in EDGE_KEYS {
            if key == succs_key || key == preds_key {
                let edges = if key == succs_key { &mut parsed_block.succs } else { &mut parsed_block.preds };
                let blocks = parse_inst::split_list(list).map(parse_inst::parse_block).collect::<Parsed<_>>()?;
                return edges[cfg_kind as usize]
                    .replace(blocks)
                    .map_or(Ok(()), |_| Err(format!("{block} has two `{key}` lists")));
            }
        }
        if key == "liveins" {
            if block.index() > 0 {
                return Err(format!("{block} has `liveins` with values, which only bb.0 may have"));
            }
            return parse_inst::split_list(list)
                .try_for_each(|item| parse_inst::parse_live_in(&mut self.function, item));
        }
        match parse_inst::parse_statement(&mut self.function, text)? {
            Statement::Phi(result, _) if !parsed_block.inst_lines.is_empty() => {
                return Err(format!("the phi of {result} follows an instruction; phis must start their block"));
            }
            Statement::Phi(result, args) => parsed_block.phis.push(ParsedPhi { line, result, args }),
            Statement::Inst(inst) => self.push_inst(line, inst)?,
        }
        Ok(())
    }

    fn push_inst(&mut self, line: u64, inst: VirtualInst) -> Parsed<()> {
        self.parsed_blocks.last_mut().ok_or("expected the label `bb.0:`")?.inst_lines.push(line);
        self.function.blocks[Block::new(self.parsed_blocks.len() - 1)].insts.push(inst);
        Ok(())
    }

    /// Ends each block that would fall through with a branch to the next.
    fn add_fallthrough_branches(&mut self) {
        for index in 1..self.parsed_blocks.len() {
            let insts = &mut self.function.blocks[Block::new(index - 1)].insts;
            if falls_through(insts) {
                insts.push(VirtualInst::new(Opcode::s_branch, &[], &[Operand::Label(index as u32)]));
                let parsed_block = &mut self.parsed_blocks[index - 1];
                parsed_block.inst_lines.push(parsed_block.line);
            }
        }
    }

    fn add_edges(&mut self) -> Result<(), ParseError> {
        for (block, parsed_block) in self.function.blocks.keys().zip(&self.parsed_blocks) {
            let get_listed_succs = |cfg_kind: CfgKind| parsed_block.succs[cfg_kind as usize].clone();
            let linear = get_listed_succs(CfgKind::Linear)
                .unwrap_or_else(|| self.function.blocks[block].iter_branch_targets().collect());
            let logical = get_listed_succs(CfgKind::Logical).unwrap_or_else(|| linear.clone());
            for (cfg_kind, succs) in [(CfgKind::Linear, linear), (CfgKind::Logical, logical)] {
                for succ in succs {
                    if !self.function.blocks.is_valid(succ) {
                        return Err(ParseError::at(parsed_block.line, format!("the successor {succ} does not exist")));
                    }
                    self.function.add_edge(cfg_kind, block, succ);
                }
            }
        }
        for (data, parsed_block) in self.function.blocks.values_mut().zip(&self.parsed_blocks) {
            for (cfg_kind, _, key) in EDGE_KEYS {
                let Some(listed_preds) = &parsed_block.preds[cfg_kind as usize] else { continue };
                let mut sorted = listed_preds.clone();
                sorted.sort_unstable();
                if sorted != data.get_preds(cfg_kind) {
                    return Err(ParseError::at(
                        parsed_block.line,
                        format!(
                            "`{key}` lists {listed_preds:?}, but the successor lists imply {:?}",
                            data.get_preds(cfg_kind)
                        ),
                    ));
                }
                data.get_preds_mut(cfg_kind).copy_from_slice(listed_preds);
            }
        }
        Ok(())
    }

    fn add_phis(&mut self) -> Result<(), ParseError> {
        for (data, parsed_block) in self.function.blocks.values_mut().zip(&mut self.parsed_blocks) {
            for ParsedPhi { line, result, args } in &mut parsed_block.phis {
                let preds = data.get_preds(self.function.values[*result].get_cfg_kind());
                args.sort_unstable_by_key(|&(_, block)| block);
                let find_arg =
                    |pred| args.binary_search_by_key(pred, |&(_, block)| block).ok().map(|index| args[index].0);
                let ordered_args =
                    preds.iter().map(find_arg).collect::<Option<_>>().filter(|_| args.len() == preds.len());
                let Some(ordered_args) = ordered_args else {
                    let message = format!("the phi of {result} needs one argument for each predecessor in {preds:?}");
                    return Err(ParseError::at(*line, message));
                };
                data.phis.push(Phi { result: *result, args: ordered_args });
            }
        }
        Ok(())
    }

    fn build_physical_function(&self) -> Result<PhysicalFunction, ParseError> {
        if let Some(parsed_block) = self
            .parsed_blocks
            .iter()
            .find(|parsed_block| parsed_block.succs.iter().chain(&parsed_block.preds).any(Option::is_some))
        {
            return Err(ParseError::at(
                parsed_block.line,
                "allocated code cannot list edges, because its branches define them",
            ));
        }
        let convert_inst = |inst: &VirtualInst| {
            let inst = if inst.op.has_flag(Flags::PRECOLORED) { inst.without_fixed_operands() } else { *inst };
            inst.map(|reg| match reg {
                VReg::Fixed(reg) => reg,
                VReg::Values(_) => unreachable!("the body names no value"),
            })
        };
        let blocks = self
            .function
            .blocks
            .values()
            .map(|data| PhysicalBlock { insts: data.insts.iter().map(convert_inst).collect() });
        Ok(PhysicalFunction { blocks: blocks.collect(), asm_strings: self.asm_strings.clone() })
    }
}
