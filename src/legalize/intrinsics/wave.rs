//! The intrinsics that communicate between the lanes of a wave, or that control the wave.

use super::{Expansion, ExpansionOptions, make_expansion};
use crate::error::Result;
use crate::ir::{Op, Predicate, Ty, Value};
use crate::legalize::instructions::{decode_float_predicate, decode_int_predicate};
use crate::legalize::{Legalized, Legalizer, Operation, float, integer, wave};
use crate::target::{Dpp, Features, Form, Mods, Opcode};

/// Looks up an `llvm.amdgcn` intrinsic.
pub fn find_expansion(name: &str, options: ExpansionOptions) -> Option<Expansion> {
    Some(match name {
        "s.barrier" => make_expansion(move |call| {
            // The lanes of a single wave run in lockstep.
            let is_single_wave = options.max_group_size <= call.legalizer().target.wave_size();
            if is_single_wave { expand_wave_barrier(call) } else { expand_scalar_intrinsic(call, Opcode::s_barrier) }
        }),
        "wave.barrier" => make_expansion(expand_wave_barrier),
        "sched.group.barrier" | "iglp.opt" => make_expansion(|_| Ok(Legalized::Void)),
        "s.sendmsg" => make_expansion(|call| {
            let (message, m0) = (call.get_immediate(0)? as u16, call.get_value(1)?);
            call.legalizer().build_node(Op::ScalarIntrinsic(Opcode::s_sendmsg, Some(message)), Ty::Void, &[m0]);
            Ok(Legalized::Void)
        }),
        "wavefrontsize" => make_nullary_expansion(|legalizer| {
            let wave_size = legalizer.target.wave_size();
            legalizer.const_dword(wave_size)
        }),
        "ballot" => make_ballot_expansion(|call| call.get_value(0)),
        "icmp" => make_ballot_expansion(build_int_compare),
        "fcmp" => make_ballot_expansion(build_float_compare),
        "inverse.ballot" => make_expansion(expand_inverse_ballot),
        "readfirstlane" => make_expansion(|call| {
            map_registers(call, 0, &mut |legalizer, _, dword| legalizer.build_unary(Op::ReadFirstLane, dword))
        }),
        "readlane" => make_expansion(|call| {
            let lane = call.get_value(1)?;
            map_registers(call, 0, &mut |legalizer, _, dword| legalizer.build_binary(Op::ReadLane, dword, lane))
        }),
        "writelane" => make_expansion(expand_write_lane),
        "ds.swizzle" => make_expansion(|call| {
            let offset = call.get_bounded_immediate(1, "pattern", u16::MAX.into())? as i32;
            expand_cross_lane(call, Opcode::ds_swizzle_b32, 1, Mods { offset, ..Mods::default() })
        }),
        "update.dpp" => make_expansion(|call| expand_dpp(call, 1)),
        "mov.dpp" => make_expansion(|call| expand_dpp(call, 0)),
        _ if let Some(opcode) = find_cross_lane_opcode(name) => {
            make_expansion(move |call| expand_cross_lane(call, opcode, 2, Mods::default()))
        }
        _ => {
            let opcode = find_scalar_opcode(name)?;
            make_expansion(move |call| expand_scalar_intrinsic(call, opcode))
        }
    })
}

/// Looks up a target-independent intrinsic.
pub fn find_generic_expansion(name: &str) -> Option<Expansion> {
    const DEBUG_TRAP_ID: u16 = 3;
    const ROUND_TO_NEAREST: u32 = 1;
    Some(match name {
        // Every kernel starts in this rounding mode, and no supported operation changes it.
        "get.rounding" => make_nullary_expansion(|legalizer| legalizer.const_dword(ROUND_TO_NEAREST)),
        "debugtrap" => {
            make_nullary_expansion(|legalizer| legalizer.scalar_intrinsic(Opcode::s_trap, Some(DEBUG_TRAP_ID)))
        }
        "readcyclecounter" => make_expansion(|call| expand_scalar_intrinsic(call, Opcode::s_memtime)),
        "readsteadycounter" => make_expansion(|call| expand_scalar_intrinsic(call, Opcode::s_memrealtime)),
        _ => return None,
    })
}

/// Returns the instruction of an intrinsic with two operands.
fn find_cross_lane_opcode(name: &str) -> Option<Opcode> {
    Some(match name {
        "mbcnt.lo" => Opcode::v_mbcnt_lo_u32_b32,
        "mbcnt.hi" => Opcode::v_mbcnt_hi_u32_b32,
        "ds.permute" => Opcode::ds_permute_b32,
        "ds.bpermute" => Opcode::ds_bpermute_b32,
        _ => return None,
    })
}

/// Returns the instruction of an intrinsic with at most one operand, an immediate.
fn find_scalar_opcode(name: &str) -> Option<Opcode> {
    Some(match name {
        "sched.barrier" => Opcode::p_sched_barrier,
        "s.waitcnt" => Opcode::s_waitcnt,
        "s.setprio" => Opcode::s_setprio,
        "s.sleep" => Opcode::s_sleep,
        "s.nop" => Opcode::s_nop,
        "s.getreg" => Opcode::s_getreg_b32,
        "s.memtime" => Opcode::s_memtime,
        "s.memrealtime" => Opcode::s_memrealtime,
        "s.dcache.inv" => Opcode::s_dcache_inv,
        "s.dcache.wb" => Opcode::s_dcache_wb,
        _ => return None,
    })
}

fn make_nullary_expansion(build: fn(&mut Legalizer) -> Value) -> Expansion {
    make_expansion(move |call| {
        let result = build(call.legalizer());
        Ok(Legalized::from_value(call.legalizer(), result))
    })
}

fn expand_wave_barrier(call: &mut dyn Operation) -> Result<Legalized> {
    call.legalizer().scalar_intrinsic(Opcode::p_sched_barrier, Some(0));
    Ok(Legalized::Void)
}

fn expand_scalar_intrinsic(call: &mut dyn Operation, opcode: Opcode) -> Result<Legalized> {
    call.require_opcode(opcode)?;
    let immediate = if call.count_arguments() > 0 { Some(call.get_immediate(0)? as u16) } else { None };
    let result = call.legalizer().scalar_intrinsic(opcode, immediate);
    Ok(Legalized::from_value(call.legalizer(), result))
}

pub fn expand_cross_lane(
    call: &mut dyn Operation,
    opcode: Opcode,
    source_count: usize,
    mods: Mods,
) -> Result<Legalized> {
    call.require_opcode(opcode)?;
    let (args, legalizer) = (call.get_values(source_count)?, call.legalizer());
    let result = legalizer.cross_lane(opcode, mods, &args);
    Ok(Legalized::from_value(legalizer, result))
}

/// Returns an expansion whose result is the lane mask of the `Bool` from `build_condition`.
fn make_ballot_expansion(build_condition: fn(&mut dyn Operation) -> Result<Value>) -> Expansion {
    make_expansion(move |call| {
        let (condition, legalizer) = (build_condition(call)?, call.legalizer());
        let mask = wave::build_ballot(legalizer, condition);
        let mask = integer::split_into_limbs(legalizer, mask, legalizer.target.wave_size());
        call.map_ints(0, &mut |_, _| mask.clone())
    })
}

fn build_int_compare(call: &mut dyn Operation) -> Result<Value> {
    let (a, b) = (call.get_int(0)?, call.get_int(1)?);
    let predicate = decode_int_predicate(call.get_immediate(2)?).ok_or_else(|| call.make_unsupported_error())?;
    Ok(integer::compare(call.legalizer(), predicate, &a, &b))
}

fn build_float_compare(call: &mut dyn Operation) -> Result<Value> {
    let (operands, format) = ([call.get_int(0)?, call.get_int(1)?], call.get_operand_format(0)?);
    let condition = decode_float_predicate(call.get_bounded_immediate(2, "predicate", 15)? as u8);
    let [a, b] = operands.map(|bits| float::from_bits(call.legalizer(), &bits, format));
    Ok(float::compare(call.legalizer(), condition, a, b))
}

fn expand_inverse_ballot(call: &mut dyn Operation) -> Result<Legalized> {
    let (mask, legalizer) = (call.get_int(0)?, call.legalizer());
    let mask = integer::extend_or_truncate(legalizer, &mask, legalizer.target.wave_size(), false);
    let mask = integer::merge_limbs(legalizer, &mask);
    let is_set = wave::build_inverse_ballot(legalizer, mask);
    Ok(Legalized::from_value(legalizer, is_set))
}

/// Applies `compute` to the index and the dword of each register of operand `operand_index`.
fn map_registers(
    call: &mut dyn Operation,
    operand_index: usize,
    compute: &mut dyn FnMut(&mut Legalizer, usize, Value) -> Value,
) -> Result<Legalized> {
    let (mut registers, legalizer) = (call.get_registers(operand_index)?, call.legalizer());
    for (index, register) in registers.iter_mut().enumerate() {
        let dword = integer::extend_bool(legalizer, *register);
        let result = compute(legalizer, index, dword);
        *register = if dword == *register { result } else { integer::truncate_to_bool(legalizer, result) };
    }
    Ok(Legalized::Registers(registers))
}

fn expand_write_lane(call: &mut dyn Operation) -> Result<Legalized> {
    let (lane, old_registers, legalizer) = (call.get_value(1)?, call.get_registers(2)?, call.legalizer());
    let max_lane = legalizer.target.wave_size() - 1;
    let (lane_id, lane) = (wave::get_lane_id(legalizer), legalizer.and(lane, max_lane));
    let is_selected = legalizer.compare(Predicate::Eq, lane_id, lane);
    map_registers(call, 0, &mut |legalizer, index, dword| {
        let old = integer::extend_bool(legalizer, old_registers[index]);
        legalizer.select(is_selected, dword, old)
    })
}

/// Operand 0 is the old value, and the four control operands follow operand `source_index`.
fn expand_dpp(call: &mut dyn Operation, source_index: usize) -> Result<Legalized> {
    let (control, bound_control) = (call.get_immediate(source_index + 1)?, call.get_immediate(source_index + 4)? == 1);
    let row_mask = call.get_bounded_immediate(source_index + 2, "row_mask", 15)? as u8;
    let bank_mask = call.get_bounded_immediate(source_index + 3, "bank_mask", 15)? as u8;
    let required_features = match control {
        0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x130 | 0x134 | 0x138 | 0x13c | 0x140..=0x143 => {
            Features::DPP
        }
        0x150..=0x15f => Features::DPP_64,
        _ => return Err(call.make_unsupported_error()),
    };
    if !call.legalizer().has_features(required_features) {
        return Err(call.make_target_error());
    }
    let form = Form::Dpp(Dpp { control: control as u16, row_mask, bank_mask, bound_control });
    let (mods, old_registers) = (Mods { form, ..Mods::default() }, call.get_registers(0)?);
    let writes_every_lane = bound_control && row_mask & bank_mask == 15;
    map_registers(call, source_index, &mut |legalizer, index, dword| {
        let old = if writes_every_lane {
            legalizer.undef(Ty::B32)
        } else {
            integer::extend_bool(legalizer, old_registers[index])
        };
        legalizer.cross_lane(Opcode::v_mov_b32, mods, &[dword, old])
    })
}
