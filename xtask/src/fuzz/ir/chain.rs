//! A call chain of a kernel and two functions, all with register pressure in both banks and with some lanes inactive.

use super::builder::Value;
use super::call::FunctionGroup;
use super::function::{format_buffer_variables, format_function_table};
use super::signature::Signature;
use super::storage::StorageOptions;
use super::types::{I32, Type};
use super::{Generator, TrackedValue};
use crate::fuzz::kernel;
use crate::random::Rng;

/// Exceeds the number of SGPRs, even without those that the calling convention reserves.
const UNIFORM_VALUE_COUNT: u32 = 108;
/// Exceeds the VGPR budget of a group of 1,024 work-items on most GPUs, and the number of callee-saved VGPRs on all.
const DIVERGENT_VALUE_COUNT: u32 = 72;

/// Returns the module, and the names of its kernel, outer function and inner function.
pub fn generate_call_chain(seed: u64, signature: &Signature) -> (String, [String; 3]) {
    let kernel = kernel::format_name(seed);
    let create_group = |name: &str| {
        let (name, signature) = (format!("{kernel}.{name}"), signature.clone());
        FunctionGroup { name, signature, member_count: 1, is_recursive: false, cost: 0 }
    };
    let (outer, inner) = (create_group("outer"), create_group("inner"));
    let mut text = format_buffer_variables(&kernel);
    for (callee, next_callee, period) in [(&inner, None, 7), (&outer, Some(&inner), 5)] {
        let mut generator = Generator::new(Rng::new(seed, &callee.name));
        let slice = generator.enter_function(&kernel, signature, true);
        generator.set_up_memory(&callee.name, slice, StorageOptions::default());
        generator.generate_chain_body(next_callee, period);
        text += &(generator.format_function("hidden", &callee.format_member_name(0), signature)
            + &format_function_table(callee));
    }

    let mut generator = Generator::new(Rng::new(seed, "chain"));
    generator.callee_groups = vec![outer.clone()];
    generator.store_buffer_pointers(&kernel);
    let slice = generator.emit_slice_address();
    generator.set_up_memory(&kernel, Some(slice), StorageOptions::default());
    generator.generate_chain_body(Some(&outer), 3);
    let names = [format!("@{kernel}"), outer.format_member_name(0), inner.format_member_name(0)];
    (generator.format_kernel(&kernel, "", 1024) + &text, names)
}

impl Generator {
    /// Keeps many values live across a branch that one lane in each `period` skips, and that contains a call of
    /// `callee`.
    fn generate_chain_body(&mut self, callee: Option<&FunctionGroup>, period: u32) {
        let item = Value::new(I32, "%item");
        // No compiler can prove that this is zero, so none can remove a `readfirstlane` or sink it past the branch.
        let zero = self.emit_binary_constant("udiv", &item, kernel::MAX_GROUP_SIZE);
        let base = self.emit_binary("add", &zero, &Value::new(I32, "%a"));
        for _ in 0..UNIFORM_VALUE_COUNT {
            let mask = self.rng.sample_bits() as u32;
            let masked = self.emit_binary_constant("xor", &base, mask);
            let value = self.emit_intrinsic(I32, "amdgcn.readfirstlane", &[&masked]);
            self.scope.variables.push(TrackedValue { value, is_uniform: true });
        }
        for _ in 0..DIVERGENT_VALUE_COUNT / 4 {
            let value = self.load_divergent_input(Type { element_count: 4, ..I32 });
            self.scope.variables.push(TrackedValue { value, is_uniform: false });
        }
        let phase = self.emit_modulo(&item, period);
        let is_active = self.emit_compare("ne", &phase, &Value::from_bits(I32, 0u32));
        self.emit_if_then(&is_active, |this| match callee {
            Some(group) => this.generate_group_call(group, None),
            None => this.mix_into_memory(&item),
        });
        self.write_all_results();
    }
}
