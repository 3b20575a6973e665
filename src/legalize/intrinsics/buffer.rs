//! The `llvm.amdgcn` intrinsics that access memory through a buffer resource.

use super::{Expansion, make_expansion};
use crate::error::Result;
use crate::ir::{Access, AddressSpace, Op, Ordering, Scope, Ty};
use crate::legalize::{AtomicRmw, Legalized, MemoryOperand, MinMax, Operation, Parts, RmwOp, atomic, memory};
use crate::target::{CacheBits, Features};

/// The only bit of the `aux` operand that is not part of the cache policy.
const VOLATILE: u64 = 1 << 31;
/// The cache policy bits of `aux`: `glc`, `slc`, `dlc`, `swz` and `scc`. No supported GPU has `dlc`, and `swz` only
/// forbids merging accesses, which is never done in a buffer.
const CACHE_POLICY_MASK: u64 = 0x1f;
const MAX_SCALAR_LOAD_BITS: u32 = 512;

pub fn find_expansion(name: &str) -> Option<Expansion> {
    Some(match name.strip_prefix("raw.ptr.buffer.").or(name.strip_prefix("raw.buffer.")) {
        Some("load") => make_expansion(expand_load),
        Some("store") => make_expansion(expand_store),
        Some("atomic.cmpswap") => make_expansion(|call| {
            let expected = call.get_int(1)?;
            expand_atomic(call, RmwOp::CompareSwap(expected), 2)
        }),
        Some(suffix) => {
            let op = parse_atomic_op(suffix.strip_prefix("atomic.")?)?;
            make_expansion(move |call| expand_atomic(call, op.clone(), 1))
        }
        None if name == "s.buffer.load" => make_expansion(expand_scalar_load),
        None if name == "make.buffer.rsrc" => make_expansion(expand_make_resource),
        None => return None,
    })
}

fn parse_atomic_op(name: &str) -> Option<RmwOp> {
    Some(match name {
        "swap" => RmwOp::Swap,
        "add" => RmwOp::Integer(Op::Add),
        "sub" => RmwOp::Integer(Op::Sub),
        "and" => RmwOp::Integer(Op::And),
        "or" => RmwOp::Integer(Op::Or),
        "xor" => RmwOp::Integer(Op::Xor),
        "smin" | "umin" => RmwOp::Integer(Op::Min { signed: name == "smin" }),
        "smax" | "umax" => RmwOp::Integer(Op::Max { signed: name == "smax" }),
        "inc" => RmwOp::IncrementWrap,
        "dec" => RmwOp::DecrementWrap,
        "fadd" => RmwOp::FloatAdd,
        "fmin" | "fmax" => RmwOp::FloatMinMax(MinMax { is_max: name == "fmax", propagates_nan: false }),
        _ => return None,
    })
}

fn expand_make_resource(call: &mut dyn Operation) -> Result<Legalized> {
    if call.get_result_type()?.count_bits() != 128 {
        return Err(call.make_variant_error("a result outside address space 8"));
    }
    let [low, high] = call.get_registers(0)?[..] else { return Err(call.make_unsupported_error()) };
    let (stride, record_count, flags) = (call.get_value(1)?, call.get_int(2)?, call.get_value(3)?);
    let high = call.legalizer().pack16(high, stride);
    Ok(Legalized::Registers(Parts::from([low, high, record_count.get_low_limb(), flags])))
}

/// Reads the resource, the two offsets and `aux`, which are consecutive operands from `resource_index`.
fn get_memory_operand(call: &mut dyn Operation, resource_index: usize) -> Result<MemoryOperand> {
    let (resource, offset) = (call.get_value(resource_index)?, call.get_value(resource_index + 1)?);
    let (scalar_offset, aux) = (call.get_value(resource_index + 2)?, call.get_immediate(resource_index + 3)?);
    if aux & !(CACHE_POLICY_MASK | VOLATILE) != 0 {
        return Err(call.make_variant_error(format_args!("undefined bits in aux = {aux:#x}")));
    }
    // The `scc` bit has no effect if L2 needs no writeback. Otherwise it must be encodable, as `sc1`.
    let target = call.legalizer().target;
    let policy = target.cache_policy();
    let unencodable_bits = CacheBits::from_bits_truncate(aux as u8) - policy.supported;
    if unencodable_bits.contains(CacheBits::SC1) && policy[Scope::System].writeback.is_some() {
        return Err(call.make_variant_error(format_args!("the scc bit in aux = {aux:#x} on {}", target.name())));
    }
    let mut operand = MemoryOperand::new(AddressSpace::Buffer, offset, 4);
    operand.buffer = Some([resource, scalar_offset]);
    (operand.access.cache_policy, operand.access.volatile) = (aux as u8, aux & VOLATILE != 0);
    operand.access.nontemporal = call.is_nontemporal();
    Ok(operand)
}

fn expand_load(call: &mut dyn Operation) -> Result<Legalized> {
    let operand = get_memory_operand(call, 0)?;
    if !call.get_result_field_types()?.is_empty() {
        return Err(call.make_variant_error("a status result (tfe)"));
    }
    let ty = call.get_result_type()?;
    Ok(Legalized::Registers(memory::load_registers(call.legalizer(), operand, ty)))
}

fn expand_store(call: &mut dyn Operation) -> Result<Legalized> {
    let (data, operand) = (call.get_int(0)?, get_memory_operand(call, 1)?);
    memory::store(call.legalizer(), operand, data.bits.div_ceil(8), &data.limbs);
    Ok(Legalized::Void)
}

/// The offset becomes the scalar offset, so a divergent one gets a waterfall loop. A vector load is not equivalent: it
/// applies the descriptor's format, swizzle and add-tid bits, which `s_buffer_load` ignores.
fn expand_scalar_load(call: &mut dyn Operation) -> Result<Legalized> {
    let (ty, aux, target) = (call.get_result_type()?, call.get_immediate(2)?, call.legalizer().target);
    let bit_count = ty.count_bits();
    if !bit_count.is_multiple_of(32) || bit_count > MAX_SCALAR_LOAD_BITS {
        return Err(call.make_variant_error(format_args!("a result of {bit_count} bits (expected 1 to 16 dwords)")));
    }
    let supported_bits = if target.has_features(Features::SMEM_GLC) { CacheBits::GLC.bits().into() } else { 0u64 };
    if aux & !supported_bits != 0 {
        return Err(call.make_variant_error(format_args!("aux = {aux:#x} on {}", target.name())));
    }
    let (args, legalizer) =
        ([call.get_value(0)?, call.legalizer().const_dword(0), call.get_value(1)?], call.legalizer());
    let mut access = Access::new(AddressSpace::Buffer, ty.count_bytes() as u8, 4);
    (access.invariant, access.cache_policy) = (true, aux as u8);
    let loaded = legalizer.build_node(Op::Load(access), Ty::Dwords(access.bytes / 4), &args);
    let dwords = legalizer.split_dwords(loaded);
    Ok(Legalized::from_bits(legalizer, ty, &dwords))
}

fn expand_atomic(call: &mut dyn Operation, op: RmwOp, resource_index: usize) -> Result<Legalized> {
    let mut operand = get_memory_operand(call, resource_index)?;
    (operand.access.ordering, operand.access.scope) = (Ordering::Relaxed, Scope::Wave);
    let rmw = AtomicRmw {
        op,
        ty: call.get_operand_type(0)?,
        value: call.get_int(0)?,
        is_result_used: call.is_result_used(),
        // The intrinsic requests the instruction, regardless of the memory type and the denormal mode.
        is_coarse_grained: true,
        is_on_device: true,
        may_flush_denormals: true,
    };
    let legalizer = call.legalizer();
    if !matches!(rmw.ty.count_bits(), 32 | 64) || atomic::select_native_op(legalizer, operand.access, &rmw).is_none() {
        return Err(call.make_target_error());
    }
    let old = atomic::build_atomic(legalizer, operand, &rmw);
    Ok(Legalized::from_bits(legalizer, rmw.ty, &old.limbs))
}
