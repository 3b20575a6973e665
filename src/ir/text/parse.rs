//! The parser of the IR.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::analyses::SavedAnalyses;
use super::declarations::{MAX_REGISTER_OPERANDS, parse_declaration};
use super::operations::{Literal, parse_literal, parse_op, parse_type};
use super::{format_register, parse_entity, split_first_word, split_items};
use crate::ir::builder::ConstantPool;
use crate::ir::verify::ErrorLocation;
use crate::ir::{Block, BlockData, Function, Input, Node, Op, Origin, Terminator, Ty, Value, verify_function};
use crate::target::{Bank, Flags, Form, Format, Opcode, Reg, Subtarget, convention};

/// Values keep their numbers unless the highest exceeds the length of the text by more than this, which bounds the
/// memory for unused numbers. Otherwise they are renumbered in the same order.
const MAX_EXCESS_VALUE_NUMBER: usize = 4096;

#[derive(Debug)]
pub struct ParseError {
    /// The zero-based index of the line in the body.
    pub line_index: usize,
    pub message: String,
}

struct Parser<'a> {
    target: &'a Subtarget,
    function: Function,
    /// Maps the number of a value in the text to the value.
    values: BTreeMap<Value, Value>,
    constants: ConstantPool,
    /// The latest block, and whether it has a terminator.
    current_block: Option<(Block, bool)>,
    /// Each phi with its block, and the predecessor that the text gives for each argument.
    phis: Vec<(Value, Block, Vec<Block>)>,
    line_indices: FxHashMap<ErrorLocation, usize>,
    line_index: usize,
}

/// Whether `body` is IR rather than machine IR, whose blocks are named `bb.N`.
pub fn is_ir_body(body: &str) -> bool {
    body.lines().any(|line| parse_block_label(line.trim()).is_some())
}

/// Parses and verifies `body`. `analyses` is the text that [`print_analyses`](super::print_analyses) returned for it.
pub fn parse_function(body: &str, analyses: Option<&str>, target: &Subtarget) -> Result<Function, ParseError> {
    let saved = analyses.and_then(|text| SavedAnalyses::from_text(text, body));
    let origin = if saved.is_some() { Origin::PrintedText } else { Origin::EditedText };
    let saved = saved.unwrap_or_else(SavedAnalyses::new_for_edited_text);
    let mut parser = Parser {
        target,
        function: Function { origin, ..Function::default() },
        values: BTreeMap::new(),
        constants: ConstantPool::default(),
        current_block: None,
        phis: Vec::new(),
        line_indices: FxHashMap::default(),
        line_index: 0,
    };
    parser
        .parse_body(body, &saved.constants)
        .map_err(|message| ParseError { line_index: parser.line_index, message })?;
    let Parser { mut function, values, constants, .. } = parser;
    saved.restore_into(&mut function, constants, |name| values.get(&name).copied());
    Ok(function)
}

/// Returns the block that `line` starts, and the text after the colon.
fn parse_block_label(line: &str) -> Option<(Block, &str)> {
    let (label, rest) = line.split_once(':')?;
    Some((parse_entity(label, "block")?, rest))
}

fn strip_comment(line: &str) -> &str {
    line.split(';').next().unwrap_or_default().trim()
}

fn create_constant_node((ty, bits): Literal) -> Node {
    Node { op: bits.map_or(Op::Undef, Op::Const), ty, args: SmallVec::new() }
}

impl Parser<'_> {
    /// On an error, `self.line_index` is the line that caused it.
    fn parse_body(&mut self, body: &str, constants: &[(Value, Literal)]) -> Result<(), String> {
        self.declare_values_and_blocks(body, constants)?;
        for (line_index, line) in body.lines().enumerate().filter(|(_, line)| !strip_comment(line).is_empty()) {
            self.line_index = line_index;
            self.parse_line(line.trim())?;
        }
        self.check_block_terminated()?;
        self.infer_predecessors();
        self.order_phi_arguments()?;
        verify_function(&self.function).map_err(|error| self.locate_error(error.location, error.message))?;
        for value in self.function.iter_body_nodes().collect::<Vec<_>>() {
            check_target_support(&self.function, value, self.target)
                .map_err(|message| self.locate_error(ErrorLocation::Node(value), message))?;
        }
        Ok(())
    }

    fn locate_error(&mut self, location: ErrorLocation, message: String) -> String {
        self.line_index = self.line_indices.get(&location).copied().unwrap_or(0);
        message
    }

    /// Creates all blocks and named values, so that uses may precede definitions.
    fn declare_values_and_blocks(&mut self, body: &str, constants: &[(Value, Literal)]) -> Result<(), String> {
        self.values.extend(constants.iter().map(|&(name, _)| (name, name)));
        for (line_index, line) in body.lines().map(strip_comment).enumerate() {
            self.line_index = line_index;
            if let Some((block, _)) = parse_block_label(line) {
                let expected = self.function.blocks.push(BlockData::default());
                if block != expected {
                    return Err(format!("\"{block}\" is out of order; expected {expected}"));
                }
            } else if let Some(name) = line.split_once(':').and_then(|(name, _)| parse_entity(name.trim_end(), "%"))
                && self.values.insert(name, name).is_some()
            {
                return Err(format!("\"{name}\" is defined twice"));
            }
        }
        let mut value_count = self.values.keys().next_back().map_or(0, |last| last.index() + 1);
        if value_count > body.len() + MAX_EXCESS_VALUE_NUMBER {
            self.values.values_mut().enumerate().for_each(|(index, value)| *value = Value::new(index));
            value_count = self.values.len();
        }
        // A number that the text does not define stays an unused node.
        let unused_node = Node { op: Op::RegSequence, ty: Ty::Void, args: SmallVec::new() };
        self.function.nodes = std::iter::repeat_n(unused_node, value_count).collect();
        for &(name, literal) in constants {
            self.function.nodes[self.values[&name]] = create_constant_node(literal);
            self.constants.insert(literal, self.values[&name]);
        }
        Ok(())
    }

    fn parse_line(&mut self, line: &str) -> Result<(), String> {
        let code = strip_comment(line);
        if let Some((block, rest)) = parse_block_label(code) {
            return self.start_block(block, rest.trim());
        }
        if code.starts_with('%') {
            let parts = code.split_once('=').and_then(|(result, operation)| Some((result.split_once(':')?, operation)));
            let ((name, ty), operation) = parts.ok_or("expected a definition of the form '%N: TYPE = OPERATION'")?;
            let value = self.parse_value(name.trim())?;
            return self.parse_node(value, parse_type(ty.trim())?, operation.trim());
        }
        if self.current_block.is_none() {
            let (name, text) = line.split_once(':').ok_or("expected a declaration or the label block0")?;
            return parse_declaration(&mut self.function, name.trim(), text.trim(), self.target);
        }
        if let Some(terminator) = self.parse_terminator(code)? {
            let block = self.get_unterminated_block()?;
            self.function.blocks[block].terminator = terminator;
            self.line_indices.insert(ErrorLocation::Terminator(block), self.line_index);
            self.current_block = Some((block, true));
            return Ok(());
        }
        let value = self.function.add_node(Op::RegSequence, Ty::Void, &[]);
        self.parse_node(value, Ty::Void, code)
    }

    fn start_block(&mut self, block: Block, rest: &str) -> Result<(), String> {
        if self.current_block.is_some() {
            self.check_block_terminated()?;
        }
        self.function.blocks[block].preds = match split_first_word(rest) {
            ("", _) => SmallVec::new(),
            ("from", preds) => split_items(preds).map(|pred| self.parse_block(pred)).collect::<Result<_, _>>()?,
            (word, _) => return Err(format!("unexpected {word:?} after the label; expected 'from'")),
        };
        self.line_indices.insert(ErrorLocation::Block(block), self.line_index);
        self.current_block = Some((block, false));
        Ok(())
    }

    fn check_block_terminated(&self) -> Result<(), String> {
        match self.current_block {
            Some((_, true)) => Ok(()),
            Some((block, false)) => Err(format!("{block} does not end in jump, branch, return or unreachable")),
            None => Err("the function has no block".to_owned()),
        }
    }

    fn get_unterminated_block(&self) -> Result<Block, String> {
        match self.current_block {
            Some((block, false)) => Ok(block),
            Some((block, true)) => Err(format!("{block} continues after its terminator")),
            None => Err("only constants can be defined before block0".to_owned()),
        }
    }

    /// Returns `Ok(None)` if `code` is not a terminator.
    fn parse_terminator(&mut self, code: &str) -> Result<Option<Terminator>, String> {
        let (name, operands) = split_first_word(code);
        Ok(Some(match (name, &split_items(operands).collect::<Vec<_>>()[..]) {
            ("jump", &[target]) => Terminator::Jump(self.parse_block(target)?),
            ("branch", &[condition, if_true, if_false]) => Terminator::Branch {
                condition: self.parse_operand(condition)?.ok_or_else(|| format!("{condition:?} is not a value"))?,
                if_true: self.parse_block(if_true)?,
                if_false: self.parse_block(if_false)?,
            },
            ("return", []) => Terminator::Return,
            ("unreachable", []) => Terminator::Unreachable,
            ("jump" | "branch" | "return" | "unreachable", operands) => {
                return Err(format!("{name:?} cannot take {} operands", operands.len()));
            }
            _ => return Ok(None),
        }))
    }

    fn parse_node(&mut self, value: Value, ty: Ty, operation: &str) -> Result<(), String> {
        let (name, items) = split_first_word(operation);
        let (mut args, mut preds, mut attributes) = (SmallVec::new(), Vec::new(), Vec::new());
        for item in split_items(items) {
            match self.parse_operand(item)? {
                Some(arg) => args.push(arg),
                None if name == "phi" => preds.push(self.parse_block(item)?),
                None => attributes.push(item),
            }
        }
        let op = parse_op(name, &attributes)?;
        self.function.nodes[value] = Node { op, ty, args };
        self.line_indices.insert(ErrorLocation::Node(value), self.line_index);
        if let Some(literal) = self.function[value].as_literal().filter(|_| self.current_block.is_none()) {
            let is_valid = self.function[value].args.is_empty()
                && parse_literal(&super::operations::format_literal(literal)) == Ok(Some(literal));
            return if is_valid { Ok(()) } else { Err(format!("{name:?} is not a valid constant of the type {ty}")) };
        }
        let block = self.get_unterminated_block()?;
        let data = &mut self.function.blocks[block];
        if op == Op::Phi && data.body.is_empty() {
            data.phis.push(value);
            self.phis.push((value, block, preds));
        } else {
            data.body.push(value);
        }
        Ok(())
    }

    /// Returns `Ok(None)` if `text` is neither a value nor a constant.
    fn parse_operand(&mut self, text: &str) -> Result<Option<Value>, String> {
        if text.starts_with('%') {
            return self.parse_value(text).map(Some);
        }
        let Some(literal) = parse_literal(text)? else { return Ok(None) };
        Ok(Some(
            *self.constants.entry(literal).or_insert_with(|| self.function.nodes.push(create_constant_node(literal))),
        ))
    }

    fn parse_value(&self, text: &str) -> Result<Value, String> {
        let name = parse_entity(text, "%").ok_or_else(|| format!("{text:?} is not a value of the form %N"))?;
        self.values.get(&name).copied().ok_or_else(|| format!("{text:?} is not defined"))
    }

    fn parse_block(&self, text: &str) -> Result<Block, String> {
        let block = parse_entity(text, "block").filter(|&block| self.function.blocks.is_valid(block));
        block.ok_or_else(|| format!("{text:?} is not a block of the function"))
    }

    /// Lists the predecessors, in ascending order, of each block that has no `from`.
    fn infer_predecessors(&mut self) {
        let blocks = &mut self.function.blocks;
        let is_inferred: Vec<bool> = blocks.values().map(|data| data.preds.is_empty()).collect();
        for block in blocks.keys() {
            for succ in blocks[block].terminator.get_successors().into_iter().filter(|succ| is_inferred[succ.index()]) {
                blocks[succ].preds.push(block);
            }
        }
    }

    /// Sorts the arguments of each phi into the order of the predecessors of its block.
    fn order_phi_arguments(&mut self) -> Result<(), String> {
        for (phi, block, listed_preds) in std::mem::take(&mut self.phis) {
            let (args, preds) = (&self.function[phi].args, &self.function.blocks[block].preds);
            let args_by_pred: FxHashMap<Block, Value> =
                listed_preds.iter().copied().zip(args.iter().copied()).collect();
            let ordered_args: Option<SmallVec<Value, 4>> =
                preds.iter().map(|pred| args_by_pred.get(pred).copied()).collect();
            match ordered_args.filter(|_| args.len() == preds.len() && listed_preds.len() == preds.len()) {
                Some(ordered_args) => self.function.nodes[phi].args = ordered_args,
                None => {
                    let message =
                        format!("the phi must have one value and block for each predecessor of {block}: {preds:?}");
                    return Err(self.locate_error(ErrorLocation::Node(phi), message));
                }
            }
        }
        Ok(())
    }
}

/// Checks that `reg` can hold an argument or a result.
pub fn check_operand_register(reg: Reg, target: &Subtarget) -> Result<(), String> {
    match reg.bank() != Bank::Agpr && !reg.is_special() && convention::get_call_clobbers(target).contains(reg) {
        true => Ok(()),
        false => Err(format!("\"{}\" cannot hold an argument or a result on {target}", format_register(reg))),
    }
}

/// Checks what the front end guarantees and the verifier does not: that `target` has the opcode and the registers of
/// the node, and that the opcode takes its arguments.
fn check_target_support(function: &Function, value: Value, target: &Subtarget) -> Result<(), String> {
    let node = &function[value];
    let arg_types: Vec<Ty> = node.args.iter().map(|&arg| function[arg].ty).collect();
    let (opcode, is_valid) = match node.op {
        Op::Input(Input::Register(reg)) => return check_operand_register(reg, target),
        Op::ReturnValues if node.args.len() > MAX_REGISTER_OPERANDS => {
            return Err(format!("there are {} return values; the maximum is {MAX_REGISTER_OPERANDS}", node.args.len()));
        }
        Op::Valu(opcode, mods) | Op::CrossLane(opcode, mods) => {
            let sources = opcode.info().src.into_iter().take_while(|source| source.exists());
            let mut expected_types: Vec<Ty> = sources.map(Ty::from_operand_type).collect();
            let keeps_old_value = matches!(mods.form, Form::Dpp(_)) || opcode.has_flag(Flags::PRESERVES_DST);
            if keeps_old_value && arg_types.len() > expected_types.len() && expected_types.len() < 4 {
                expected_types.push(node.ty);
            }
            let is_cross_lane_ds = opcode.format() == Format::Ds && matches!(node.op, Op::CrossLane(..));
            (
                opcode,
                (opcode.format().is_valu() || is_cross_lane_ds) && node.ty != Ty::Void && arg_types == expected_types,
            )
        }
        Op::ScalarIntrinsic(opcode, _) => (opcode, is_scalar_intrinsic(opcode, &arg_types)),
        _ => return Ok(()),
    };
    if !target.has_opcode(opcode) {
        return Err(format!("{:?} is not an instruction of {target}", opcode.name()));
    }
    if !is_valid || node.ty != Ty::from_result_of(opcode) {
        let arg_types: Vec<String> = arg_types.iter().map(Ty::to_string).collect();
        return Err(format!("'{}' cannot take ({}) and return {}", node.op, arg_types.join(", "), node.ty));
    }
    Ok(())
}

fn is_scalar_intrinsic(opcode: Opcode, arg_types: &[Ty]) -> bool {
    match opcode {
        Opcode::p_trap => matches!(arg_types, [] | [Ty::B64]),
        Opcode::p_sched_barrier => arg_types.is_empty(),
        Opcode::s_endpgm => false,
        _ => {
            let is_scalar = opcode.format().is_salu() || opcode.format() == Format::Smem;
            is_scalar && !opcode.has_flag(Flags::BRANCH | Flags::WRITES_EXEC) && matches!(arg_types, [] | [Ty::B32])
        }
    }
}
