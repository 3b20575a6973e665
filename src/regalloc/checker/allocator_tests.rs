//! Tests that the checker accepts the allocator's output, and rejects corrupted versions of it.

use super::check_allocation;
use crate::mir::{Allocation, Body, Function, Origin, text};
use crate::regalloc::allocate_function;
use crate::regalloc::heuristics::Heuristic;
use crate::target::{Flags, Inst, Opcode, Operand, Reg, Subtarget};

/// Returns the loop sample with more values of each bank live across the loop than there are registers.
fn create_high_pressure_function(target: &Subtarget) -> Function {
    let (mut definitions, mut uses) = (String::new(), String::new());
    for number in 100..124 {
        let (scalar, vector) = (number, number + 100);
        definitions += &format!("%{scalar}:sgpr = S_MUL_I32 %31, {number}\n    ");
        definitions += &format!("%{vector}:vgpr = V_XOR_B32 %{scalar}, %2\n    ");
        uses += &format!("%{}:vgpr = V_AND_B32 %{scalar}, %{vector}\n    DS_WRITE_B32 %2, %{0}\n    ", number + 200);
    }
    let (sample, _) = include_str!("samples/loop.mir").split_once("---").unwrap();
    let text = sample
        .replace("%5:sgpr =", &(definitions + "%5:sgpr ="))
        .replace("%22:vgpr =", &(uses + "%22:vgpr ="))
        .replace("V_ADD_U32_e32", "V_XOR_B32_e32")
        .replace("GLOBAL_STORE_DWORD %22, %18, [%3 %4]", "S_CMP_EQ_U32 %3, %4\n    DS_WRITE_B32 %22, %18")
        .replace("maxNumSGPRs: 14", "maxNumSGPRs: 24")
        .replace("maxNumVGPRs: 4", "maxNumVGPRs: 8");
    let is_spill_property =
        |line: &&str| ["stackSize", "flatScratchInit", "WaveByte"].iter().any(|key| line.contains(key));
    let lines: Vec<&str> = text.lines().filter(|line| !is_spill_property(line)).collect();
    text::parse::<()>(&lines.join("\n")).unwrap().parse_machine_functions(target).unwrap().remove(0)
}

/// Returns the replacement for an instruction, or `None` if the corruption does not apply to it.
type Corruption = fn(Inst, Origin) -> Option<Vec<(Inst, Origin)>>;

fn remove_inst(is_applicable: bool) -> Option<Vec<(Inst, Origin)>> {
    is_applicable.then(Vec::new)
}

fn modify_inst(
    is_applicable: bool,
    mut inst: Inst,
    origin: Origin,
    edit: fn(&mut Inst),
) -> Option<Vec<(Inst, Origin)>> {
    edit(&mut inst);
    is_applicable.then(|| vec![(inst, origin)])
}

fn create_inserted(op: Opcode, dst: &[Operand], src: &[Operand]) -> (Inst, Origin) {
    (Inst::new(op, dst, src), Origin::Inserted)
}

const ZERO: Operand = Operand::Imm(0);

const CORRUPTIONS: [(&str, Corruption); 13] = [
    ("dropped reloads", |inst, _| remove_inst(inst.op.format().is_vmem() && inst.op.has_flag(Flags::LOAD))),
    ("dropped spills", |inst, _| remove_inst(inst.op.format().is_vmem() && inst.op.has_flag(Flags::STORE))),
    ("dropped lane reads", |inst, _| remove_inst(inst.op == Opcode::v_readlane_b32)),
    ("a dropped instruction", |inst, _| remove_inst(inst.op == Opcode::s_add_u32)),
    ("a shared slot", |inst, origin| {
        modify_inst(inst.op.format().is_vmem(), inst, origin, |inst| inst.mods.offset = 0)
    }),
    ("a shared lane", |inst, origin| {
        let has_lane_operand = matches!(inst.op, Opcode::v_readlane_b32 | Opcode::v_writelane_b32);
        modify_inst(has_lane_operand, inst, origin, |inst| inst.src[1] = ZERO)
    }),
    ("a shared lane register", |inst, origin| {
        let clobber = create_inserted(Opcode::v_mov_b32, &[inst.src[0]], &[ZERO]);
        (inst.op == Opcode::v_readlane_b32).then(|| vec![(inst, origin), clobber])
    }),
    ("a wrong constant", |inst, origin| {
        modify_inst(inst.src[0] == Operand::Imm(0x3f80_0001), inst, origin, |inst| inst.src[0] = ZERO)
    }),
    ("a wrong argument", |inst, origin| {
        modify_inst(super::symbols::is_scalar_load(inst.op), inst, origin, |inst| inst.mods.offset += 4)
    }),
    ("swapped operands", |inst, origin| {
        modify_inst(inst.op == Opcode::ds_write_b32, inst, origin, |inst| inst.src.swap(0, 1))
    }),
    ("a copy under the wrong mask", |inst, origin| {
        let copy = create_inserted(Opcode::v_mov_b32, &[Reg::vgpr(0).into()], &[Reg::vgpr(0).into()]);
        inst.op.has_flag(Flags::WRITES_EXEC).then(|| vec![(inst, origin), copy])
    }),
    ("a clobbered SCC", |inst, origin| {
        inst.op
            .has_flag(Flags::READS_SCC)
            .then(|| vec![create_inserted(Opcode::s_cmp_lg_u32, &[], &[ZERO, ZERO]), (inst, origin)])
    }),
    ("a clobbered VCC", |inst, origin| {
        let clobber = create_inserted(Opcode::s_mov_b64, &[Reg::VCC.into()], &[ZERO]);
        (inst.op == Opcode::v_cmp_lt_u32).then(|| vec![(inst, origin), clobber])
    }),
];

fn corrupt_allocation(allocation: &Allocation, corruption: Corruption) -> Allocation {
    let mut allocation = allocation.clone();
    for (block, origins) in allocation.code.blocks.iter_mut().zip(&mut allocation.origins) {
        let pairs = block.insts.iter().copied().zip(origins.iter().copied());
        (block.insts, *origins) =
            pairs.flat_map(|(inst, origin)| corruption(inst, origin).unwrap_or(vec![(inst, origin)])).unzip();
    }
    allocation
}

#[test]
fn rejects_each_corruption_of_allocator_output() {
    for gpu in ["gfx700", "gfx803", "gfx900", "gfx942"] {
        let target = Subtarget::new(gpu, "").unwrap();
        let Function { mut info, body: Body::Virtual(mut function), .. } = create_high_pressure_function(&target)
        else {
            panic!("the sample's body must be a virtual function");
        };
        let (allocation, _) =
            allocate_function(&mut function, &target, &mut info, &Heuristic::default(), true, None).unwrap();
        assert_eq!(check_allocation(&function, &allocation, &target, &info), Ok(()), "{gpu}");
        for (name, corruption) in CORRUPTIONS {
            assert!(
                check_allocation(&function, &corrupt_allocation(&allocation, corruption), &target, &info).is_err(),
                "{name} on {gpu}"
            );
        }
        info.limits.vgprs /= 2;
        assert!(check_allocation(&function, &allocation, &target, &info).is_err(), "an exceeded VGPR limit on {gpu}");
    }
}
