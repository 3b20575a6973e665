//! A batch: cases that share one kernel, one input buffer and one output buffer.
//!
//! The input has a column of operands for each type and operand index. The output has a column of results for each
//! case, followed by the global memory that cases access through `%m`. A column has one value for each work-item.

use std::collections::HashMap;

use regex_lite::Captures;

use super::operands::generate_column;
use super::parser::{ADDRESS_SPACES, Case, OPERAND_NAMES};
use super::types::ValueType;
use crate::random::Rng;
use crate::toolchain::{Argument, Launch};

pub const GROUP_SIZE: usize = 64;
/// The size in bytes of each work-item's `%m`.
const MEMORY_SIZE: usize = 128;
/// A uniform launch needs a wave for each set of operands, so it runs only one in this many.
const UNIFORM_SAMPLING_RATIO: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KernelVariant {
    /// Each lane has its own operands.
    Divergent,
    /// Each group has one work-item, so all operands are uniform.
    Uniform,
    /// Like `Divergent`, with `%host` true.
    Host,
}

pub struct Batch<'a> {
    cases: &'a [&'a Case],
    attributes: &'a str,
    work_item_count: usize,
    input: Vec<u8>,
    operand_offsets: HashMap<(&'a ValueType, usize), usize>,
    result_offsets: Vec<usize>,
    memory_offset: usize,
    /// The IR of all cases, which every variant shares.
    body: String,
}

impl<'a> Batch<'a> {
    pub fn new(cases: &'a [&'a Case], attributes: &'a str, work_item_count: usize, seed: u64) -> Batch<'a> {
        let (mut input, mut operand_offsets, mut result_offsets, mut memory_offset) =
            (Vec::new(), HashMap::new(), Vec::new(), 0);
        for case in cases {
            for (index, ty) in case.operand_types.iter().enumerate() {
                operand_offsets.entry((ty, index)).or_insert_with(|| {
                    let offset = input.len();
                    input.extend(generate_column(&mut Rng::new(seed, &format!("{ty} {index}")), ty, work_item_count));
                    offset
                });
            }
            result_offsets.push(memory_offset);
            memory_offset += case.result_type.get_stride() * work_item_count;
        }
        let body = String::new();
        let batch =
            Batch { cases, attributes, work_item_count, input, operand_offsets, result_offsets, memory_offset, body };
        Batch { body: (0..cases.len()).map(|index| batch.format_case(index)).collect(), ..batch }
    }

    /// Returns IR that loads the operands of the case `case_index`, runs it and stores its result.
    fn format_case(&self, case_index: usize) -> String {
        let (case, mut text) = (self.cases[case_index], String::from("br label %start\nstart:\n"));
        for ((index, ty), name) in case.operand_types.iter().enumerate().zip(OPERAND_NAMES) {
            let (bits, padded_bits) = (ty.get_bit_width() as usize, 8 * ty.get_stride());
            let cast = if bits == padded_bits { "bitcast" } else { "trunc" };
            text += &format_address(name, "in", self.operand_offsets[&(ty, index)], ty);
            text += &format!(
                "%{name}.padded = load i{padded_bits}, ptr addrspace(1) %{name}.address, align 4\n\
                 %{name}.bits = {cast} i{padded_bits} %{name}.padded to i{bits}\n\
                 %{name} = bitcast i{bits} %{name}.bits to {ty}\n"
            );
        }
        let ty = &case.result_type;
        let (bits, padded_bits) = (ty.get_bit_width() as usize, 8 * ty.get_stride());
        let cast = if bits == padded_bits { "bitcast" } else { "zext" };
        text += &case.body;
        text += &format_address("r", "out", self.result_offsets[case_index], ty);
        text += &format!(
            "%r.bits = bitcast {ty} %r to i{bits}\n\
             %r.padded = {cast} i{bits} %r.bits to i{padded_bits}\n\
             store i{padded_bits} %r.padded, ptr addrspace(1) %r.address, align 4\n"
        );
        // Local names and labels get `case_index` as a suffix, to be unique in the kernel.
        let rename_local = |captures: &Captures| match (&captures[0], case.bindings.get("space")) {
            ("%m", Some(space)) => format!("%{space}"),
            (name @ ("%i" | "%host" | "%in" | "%out" | "%global" | "%local" | "%private"), _) => name.to_owned(),
            (name, _) if name.starts_with("%flat-") => name.to_owned(),
            (name, _) => match name.strip_suffix(':') {
                Some(label) => format!("{label}.{case_index}:"),
                None => format!("{name}.{case_index}"),
            },
        };
        regex!(r"(?m)%flat-\w+|%[\w.]+|^ *\w+:$").replace_all(&text, rename_local).into_owned()
    }

    pub fn format_module(&self, variant: KernelVariant) -> String {
        let Batch { attributes, memory_offset, body, .. } = self;
        let index_operands = if variant == KernelVariant::Uniform { "%group, 0" } else { "%first, %lane" };
        let (is_host, lds_size) = (variant == KernelVariant::Host, GROUP_SIZE * MEMORY_SIZE);
        let mut flat_pointers = String::new();
        for (space, number) in ADDRESS_SPACES {
            // The round trip through an integer hides a flat pointer's address space from the compiler.
            flat_pointers += &format!(
                "%{space}.cast = addrspacecast ptr addrspace({number}) %{space} to ptr\n\
                 %{space}.bits = ptrtoint ptr %{space}.cast to i64\n\
                 %flat-{space} = inttoptr i64 %{space}.bits to ptr\n"
            );
        }
        format!(
            r#"@lds = internal addrspace(3) global [{lds_size} x i8] undef, align 16
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) noalias readonly %in)
    "amdgpu-flat-work-group-size"="1,{GROUP_SIZE}" {attributes} {{
%group = call i32 @llvm.amdgcn.workgroup.id.x()
%lane = call i32 @llvm.amdgcn.workitem.id.x()
%first = mul i32 %group, {GROUP_SIZE}
%i = add i32 {index_operands}
%host = or i1 {is_host}, false
%pool = getelementptr i8, ptr addrspace(1) %out, i64 {memory_offset}
%global = getelementptr [{MEMORY_SIZE} x i8], ptr addrspace(1) %pool, i32 %i
%slot = urem i32 %i, {GROUP_SIZE}
%local = getelementptr [{MEMORY_SIZE} x i8], ptr addrspace(3) @lds, i32 %slot
%private = alloca [{MEMORY_SIZE} x i8], align 16, addrspace(5)
{flat_pointers}{body}ret void
}}
"#
        )
    }

    /// Returns the number of groups and the group size of `variant`.
    fn get_grid(&self, variant: KernelVariant) -> (usize, usize) {
        match variant {
            KernelVariant::Uniform => (self.work_item_count / UNIFORM_SAMPLING_RATIO, 1),
            _ => (self.work_item_count / GROUP_SIZE, GROUP_SIZE),
        }
    }

    /// `flags` are passed to `gcnc run`.
    pub fn create_launch(&self, variant: KernelVariant, flags: Vec<String>) -> Launch {
        let (group_count, group_size) = self.get_grid(variant);
        let output = vec![0; self.memory_offset + MEMORY_SIZE * self.work_item_count];
        Launch {
            kernel_name: "k".into(),
            group_counts: [group_count as u32, 1, 1],
            group_size: [group_size as u32, 1, 1],
            arguments: vec![Argument::Buffer(output), Argument::Buffer(self.input.clone())],
            flags,
        }
    }

    /// Describes the first result of each case that differs between the two outputs by more than its tolerance.
    pub fn find_mismatches(&self, variant: KernelVariant, actual_output: &[u8], expected_output: &[u8]) -> Vec<String> {
        let (group_count, group_size) = self.get_grid(variant);
        let result_count = group_count * group_size;
        let find_mismatch = |(case, &offset): (&&Case, &usize)| {
            let ty = &case.result_type;
            let columns =
                [actual_output, expected_output].map(|output| &output[offset..][..result_count * ty.get_stride()]);
            if columns[0] == columns[1] {
                return None;
            }
            let mut results = (0..result_count).map(|item| (item, columns.map(|column| ty.read_value(column, item))));
            let (item, [actual, expected]) =
                results.find(|(_, [actual, expected])| !case.tolerance.accepts_value(ty, actual, expected))?;
            let format_operand = |(index, ty): (usize, &ValueType)| {
                format!("{:#x}", ty.read_value(&self.input[self.operand_offsets[&(ty, index)]..], item))
            };
            let operands = case.operand_types.iter().enumerate().map(format_operand).collect::<Vec<_>>().join(", ");
            Some(format!("{:?}\n{}  of {operands} is {actual:#x}; expected {expected:#x}", case.bindings, case.body))
        };
        self.cases.iter().zip(&self.result_offsets).filter_map(find_mismatch).collect()
    }
}

/// Returns IR that sets `%{name}.address` to the work-item's value in the column at `offset` in `%{buffer}`.
fn format_address(name: &str, buffer: &str, offset: usize, ty: &ValueType) -> String {
    format!(
        "%{name}.column = getelementptr i8, ptr addrspace(1) %{buffer}, i64 {offset}\n\
         %{name}.address = getelementptr [{} x i8], ptr addrspace(1) %{name}.column, i32 %i\n",
        ty.get_stride()
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::operations::parser::parse_case_file;

    #[test]
    fn a_corrupted_result_is_attributed_to_its_case() -> anyhow::Result<()> {
        let file = parse_case_file("case i24 -> i24 ; op = add | sub\n  %r = $op i24 %a, 1\n")?;
        let cases = Vec::from_iter(&file.cases);
        let batch = Batch::new(&cases, "", GROUP_SIZE, 0);
        let (module, launch) =
            (batch.format_module(KernelVariant::Host), batch.create_launch(KernelVariant::Host, Vec::new()));
        let expected = crate::host::launch_kernel(&module, &launch, tempfile::tempdir()?.path())?.remove(0);
        let ty = &cases[0].result_type;
        assert_eq!(ty.read_value(&expected, 5), (ty.read_value(&batch.input, 5) + 1u8) % (1u32 << 24));

        let mut actual = expected.clone();
        actual[batch.memory_offset - 2] ^= 1;
        let mismatches = batch.find_mismatches(KernelVariant::Divergent, &actual, &expected);
        assert!(matches!(&mismatches[..], [message] if message.contains("sub i24")), "{mismatches:?}");
        Ok(())
    }
}
