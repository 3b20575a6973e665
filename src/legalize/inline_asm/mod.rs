//! Expands a call of inline assembly: assigns each operand a register constraint or an immediate, and builds the
//! [`InlineAsm`].

mod constraints;

use self::constraints::{ConstraintCode, OperandConstraint, parse_constraints};
use super::{ElementType, Legalized, Legalizer, Operation, Parts, ValueType, integer, vector, wave};
use crate::error::{Error, Result};
use crate::ir::{Op, Ty};
use crate::target::inline_asm::{Constraint, InlineAsm, Role, SchedulingConstraint, substitute_operands};
use crate::target::{Bank, Flags, Opcode, Reg, RegRange, Subtarget, is_inline_integer};

const MAX_OPERAND_DWORDS: u32 = 32;

/// The replacement for a `$N` in the source template.
enum Substitution {
    /// The operand of the [`InlineAsm`] with this index.
    Operand(usize),
    /// M0 or SCC. Instructions added to the template copy it from or to an operand.
    SpecialRegister(Reg),
    Immediate(i64),
}

#[derive(Clone, Copy)]
struct RegisterOperand {
    constraint: Constraint,
    ty: ValueType,
    /// Whether a boolean is a lane mask rather than 0 or 1.
    is_lane_mask: bool,
}

struct InlineAsmBuilder {
    target: Subtarget,
    inline_asm: InlineAsm,
    substitutions: Vec<Substitution>,
    /// The index and the register of each operand that is M0 or SCC in the source template.
    special_operands: Vec<(usize, Reg)>,
    inputs: Parts,
}

fn is_boolean(ty: ValueType) -> bool {
    ty.element == ElementType::Int(1) && ty.element_count == 1
}

impl InlineAsmBuilder {
    fn new(target: Subtarget) -> InlineAsmBuilder {
        let (substitutions, special_operands) = (Vec::new(), Vec::new());
        InlineAsmBuilder {
            target,
            inline_asm: InlineAsm::default(),
            substitutions,
            special_operands,
            inputs: Parts::new(),
        }
    }

    fn add_operand(&mut self, role: Role, code: ConstraintCode, ty: ValueType) -> Result<RegisterOperand, String> {
        let (index, mask_width) = (self.inline_asm.operands.len(), self.target.lane_mask().width);
        let dword_count = ty.count_bits().div_ceil(32);
        if dword_count > MAX_OPERAND_DWORDS {
            return Err(format!("an operand has {dword_count} dwords; the maximum is {MAX_OPERAND_DWORDS}"));
        }
        let (mut special_register, dword_count) = (None, dword_count as u16);
        let constraint = match code {
            // A boolean in SGPRs is a lane mask.
            ConstraintCode::Bank(bank @ Bank::Sgpr) if is_boolean(ty) => {
                Constraint { role, bank, width: mask_width, fixed_reg: None }
            }
            ConstraintCode::Bank(bank) => Constraint { role, bank, width: dword_count, fixed_reg: None },
            ConstraintCode::Fixed(RegRange { first: reg @ (Reg::M0 | Reg::SCC), .. }) if dword_count == 1 => {
                special_register = Some(reg);
                Constraint { role, bank: Bank::Sgpr, width: 1, fixed_reg: None }
            }
            ConstraintCode::Fixed(range @ RegRange { first, width }) => {
                let is_mask = is_boolean(ty) && first.bank() == Bank::Sgpr && width == mask_width;
                // As in LLVM, a single register denotes the tuple that starts at it.
                let is_tuple_start = width == 1 && !first.is_special() && first.number() + dword_count <= 256;
                if width != dword_count && !is_mask && !is_tuple_start {
                    return Err(format!("{range} does not match an operand of {} bits", ty.count_bits()));
                }
                Constraint { role, bank: first.bank(), width: width.max(dword_count), fixed_reg: Some(first) }
            }
            ConstraintCode::Tied(output) => {
                let tied = self.inline_asm.operands.get(output).filter(|tied| tied.is_output() && role == Role::Input);
                let tied = tied.filter(|tied| tied.width == dword_count || tied.width == mask_width && is_boolean(ty));
                let tied = *tied.ok_or_else(|| format!("an operand cannot be tied to operand {output}"))?;
                special_register =
                    self.special_operands.iter().find(|&&(other, _)| other == output).map(|&(_, reg)| reg);
                let is_allocated = tied.fixed_reg.is_none() && special_register.is_none();
                Constraint { role: if is_allocated { Role::Tied(output) } else { Role::Input }, ..tied }
            }
            ConstraintCode::Immediate(letters) => {
                return Err(format!("an operand is not a constant that satisfies '{letters}'"));
            }
        };
        self.special_operands.extend(special_register.map(|reg| (index, reg)));
        self.substitutions.push(special_register.map_or(Substitution::Operand(index), Substitution::SpecialRegister));
        self.inline_asm.operands.push(constraint);
        let Constraint { bank, width, .. } = constraint;
        let is_lane_mask = width > 1 || width == mask_width && bank == Bank::Sgpr && special_register.is_none();
        Ok(RegisterOperand { constraint, ty, is_lane_mask })
    }

    /// Adds argument `index` of `call` as an immediate if `constraint` accepts it, and otherwise as a register operand.
    fn add_input(&mut self, call: &mut dyn Operation, index: usize, constraint: &OperandConstraint) -> Result<()> {
        let (ty, bits) = (call.get_operand_type(index)?, call.get_int(index)?);
        if let Some(constant) = integer::get_constant(call.legalizer(), &bits)
            && let Some(immediate) = constraint.match_immediate(constant, ty.count_bits(), &self.target)
        {
            self.substitutions.push(Substitution::Immediate(immediate));
            return Ok(());
        }
        let operand =
            self.add_operand(Role::Input, constraint.get_register_code(), ty).map_err(Error::unsupported_inline_asm)?;
        self.inputs.extend(if is_boolean(ty) {
            let (bit, legalizer) = (call.get_value(index)?, call.legalizer());
            let value = match operand.is_lane_mask {
                true => wave::build_ballot(legalizer, bit),
                false => integer::extend_bool(legalizer, bit),
            };
            legalizer.split_dwords(value)
        } else {
            // A narrow value is zero-extended, because the template may read the whole register.
            integer::extend_or_truncate(call.legalizer(), &bits, 32 * u32::from(operand.constraint.width), false).limbs
        });
        Ok(())
    }

    fn write_template(&mut self, source_template: &str) -> Result<(), String> {
        self.inline_asm.template = substitute_operands(source_template, "$$", |index, modifier| {
            Ok(match (self.substitutions.get(index), modifier) {
                (None, _) => return Err(format!("there is no operand {index}")),
                (Some(Substitution::Operand(operand)), "" | "r") => format!("${{{operand}}}"),
                (Some(Substitution::SpecialRegister(reg)), "" | "r") => RegRange::from_reg(*reg).to_string(),
                (Some(Substitution::Immediate(value)), "" | "r") if is_inline_integer(*value) => value.to_string(),
                (Some(Substitution::Immediate(value)), "c") => value.to_string(),
                (Some(Substitution::Immediate(value)), "" | "r") => format!("{value:#x}"),
                (Some(Substitution::Immediate(value)), "n") => value.wrapping_neg().to_string(),
                _ => return Err(format!("operand {index} takes no modifier '{}'", modifier.escape_debug())),
            })
        })?;
        // The outputs of a template without instructions are undefined, and need no copy.
        let has_code = !self.inline_asm.parse_opcodes(&self.target).is_empty();
        let InlineAsm { template, operands, .. } = &mut self.inline_asm;
        for &(index, reg) in &self.special_operands {
            let is_only_operand = self.special_operands.iter().all(|&other| other.1 != reg || other.0 == index);
            *template = match (operands[index].is_output(), reg) {
                (false, Reg::M0) => format!("s_mov_b32 m0, ${index}\n{template}"),
                (false, _) => format!("s_bitcmp1_b32 ${index}, 0\n{template}"),
                (true, _) if !has_code && is_only_operand => continue,
                (true, Reg::M0) => format!("{template}\ns_mov_b32 ${index}, m0"),
                (true, _) => format!("{template}\ns_cselect_b32 ${index}, 1, 0"),
            };
        }
        Ok(())
    }
}

pub fn expand_inline_asm(
    call: &mut dyn Operation,
    template: &str,
    constraints: &str,
    has_side_effects: bool,
) -> Result<Legalized> {
    let (target, constraints) =
        (call.legalizer().target, parse_constraints(constraints).map_err(Error::unsupported_inline_asm)?);
    let (mut builder, mut outputs) = (InlineAsmBuilder::new(target), Vec::new());
    let output_types = match constraints.outputs.len() {
        1 => vec![call.get_result_type()?],
        _ => call.get_result_field_types()?,
    };
    for (constraint, ty) in constraints.outputs.iter().zip(output_types) {
        let operand = builder.add_operand(constraint.role, constraint.get_register_code(), ty);
        outputs.push(operand.map_err(Error::unsupported_inline_asm)?);
    }
    for (index, constraint) in constraints.inputs.iter().enumerate() {
        builder.add_input(call, index, constraint)?;
    }
    builder.write_template(template).map_err(Error::unsupported_inline_asm)?;

    let InlineAsmBuilder { mut inline_asm, inputs, .. } = builder;
    inline_asm.check_size().map_err(Error::unsupported_inline_asm)?;
    let clobbers = constraints.clobbers.into_iter().flat_map(RegRange::regs);
    clobbers.filter(|&reg| target.can_allocate(reg)).for_each(|reg| inline_asm.clobbers.insert(reg));
    let opcodes = inline_asm.parse_opcodes(&target);
    let is_ordered = has_side_effects || constraints.clobbers_memory;
    let declared_order = if is_ordered { SchedulingConstraint::Ordered } else { SchedulingConstraint::Free };
    inline_asm.order = opcodes.iter().copied().map(SchedulingConstraint::from_opcode).fold(declared_order, Ord::max);
    let may_change_memory =
        |opcode: &Opcode| opcode.has_flag(Flags::STORE | Flags::ATOMIC) || *opcode == Opcode::s_barrier;
    let legalizer = call.legalizer();
    let op = Op::InlineAsm {
        index: legalizer.function.inline_asm.len() as u32,
        has_side_effects: inline_asm.order != SchedulingConstraint::Free,
        writes_memory: constraints.clobbers_memory || opcodes.iter().any(may_change_memory),
    };
    legalizer.function.inline_asm.push(inline_asm);
    let dword_count = outputs.iter().map(|output| output.constraint.width as u8).sum();
    if dword_count == 0 {
        legalizer.build_node(op, Ty::Void, &inputs);
        return Ok(Legalized::Void);
    }
    let results = legalizer.build_node(op, Ty::Dwords(dword_count), &inputs);
    let (mut results, mut registers) = (legalizer.split_dwords(results).into_iter(), Parts::new());
    for output in outputs {
        let dwords = results.by_ref().take(output.constraint.width.into()).collect();
        registers.extend(decode_output(legalizer, output, dwords));
    }
    Ok(Legalized::Registers(registers))
}

/// Converts the `dwords` of `output` to the registers of its value.
fn decode_output(legalizer: &mut Legalizer, output: RegisterOperand, mut dwords: Parts) -> Parts {
    if output.constraint.bank == Bank::Sgpr {
        // This emits no instruction, and marks the value as uniform.
        dwords.iter_mut().for_each(|dword| *dword = legalizer.build_unary(Op::ReadFirstLane, *dword));
    }
    if !is_boolean(output.ty) {
        return vector::convert_bits_to_registers(legalizer, output.ty, &dwords);
    }
    let value = legalizer.merge_parts(&dwords);
    let decode_bit = if output.is_lane_mask { wave::build_inverse_ballot } else { integer::truncate_to_bool };
    Parts::from([decode_bit(legalizer, value)])
}
