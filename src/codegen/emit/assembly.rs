//! Prints assembly text, from which `llvm-mc` assembles the same code, descriptors and metadata as in gcnc's object.

use std::borrow::Cow;
use std::fmt::{self, Write};

use super::dwarf::{self, DebugSection, LINE_SECTION};
use super::program_info::ProgramInfo;
use super::resource_report;
use super::sections::{self, CODE_SECTION, READ_ONLY_SECTION};
use super::{CACHE_LINE_SIZE, EncodedFunction, EncodedModule, PADDING_WORD, PREFETCH_BYTES};
use crate::elf::{Binding, SectionKind, StructorArray, Visibility};
use crate::error::{Error, Result};
use crate::ir::{Definition, ModuleInfo, Symbol, Variable};
use crate::metadata::{CodeObjectVersion, Descriptor, UserSgprs};
use crate::target::{self, Features, Flags, NameResolver, Opcode, Operand, SymbolId};

const BLOCK_LABEL_PREFIX: &str = ".LBB";
const END_LABEL_PREFIX: &str = ".Lfunc_end";
/// The offset of a trailing comment from the start of its instruction. After the tab, this is column 40, as in llc.
const COMMENT_OFFSET: usize = 32;

pub fn print_assembly(module: &EncodedModule) -> Result<String> {
    let symbols = &module.module_info.symbols;
    let data_sections = sections::group_variables_by_section(symbols);
    let mut names = symbols.iter().map(|symbol| symbol.name.as_str()).chain(data_sections.keys().copied());
    let is_reserved = |name: &str| name.starts_with(BLOCK_LABEL_PREFIX) || name.starts_with(END_LABEL_PREFIX);
    if let Some(name) = names.find(|name| name.contains(char::is_control) || is_reserved(name)) {
        return Err(Error::unsupported(format!("the name '{}' in assembly text", name.escape_debug())));
    }
    let mut printer = AsmPrinter { output: String::new(), module };
    printer
        .write_module(
            &module.find_function_symbols()?,
            &dwarf::build_debug_sections(module)?,
            &module.get_metadata().to_yaml()?,
        )
        .map_err(Error::internal)?;
    Ok(printer.output)
}

/// Returns `name` in quotes, unless it is an identifier that the assembler cannot parse as a register or a modifier.
fn quote_name(name: &str) -> Cow<'_, str> {
    const RESERVED_WORDS: &str = "s v a acc m ttmp tba tma vcc vccz exec execz scc null off flat_scratch xnack_mask \
        lds_direct shared_base shared_limit private_base private_limit pops_exiting_wave_id abs neg sext lit .";
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_start_matches("src_");
    let stem = stem.trim_end_matches("_lo").trim_end_matches("_hi");
    let is_identifier = !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
    if is_identifier && !RESERVED_WORDS.split(' ').any(|word| word == stem) {
        return name.into();
    }
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")).into()
}

/// Escapes `text` for a string literal.
fn escape_string(text: &str) -> String {
    let is_printable = |byte: u8| (byte == b' ' || byte.is_ascii_graphic()) && !b"\"\\".contains(&byte);
    text.bytes()
        .map(|byte| if is_printable(byte) { char::from(byte).into() } else { format!("\\{byte:03o}") })
        .collect()
}

struct FunctionNames<'a> {
    function_index: usize,
    module_info: &'a ModuleInfo,
}

impl NameResolver for FunctionNames<'_> {
    fn get_label_name(&self, block: u32) -> String {
        format!("{BLOCK_LABEL_PREFIX}{}_{block}", self.function_index)
    }

    fn get_symbol_name(&self, symbol: SymbolId) -> String {
        quote_name(&self.module_info.get_symbol(symbol).name).into_owned()
    }
}

struct AsmPrinter<'a> {
    output: String,
    module: &'a EncodedModule,
}

impl AsmPrinter<'_> {
    fn write_module(
        &mut self,
        function_symbols: &[usize],
        debug_sections: &[DebugSection],
        metadata_yaml: &str,
    ) -> fmt::Result {
        let EncodedModule { target, module_info, functions, program_infos } = self.module;
        writeln!(self.output, "\t.amdgcn_target \"{}\"", target.format_target_id())?;
        writeln!(self.output, "\t.amdhsa_code_object_version {}", module_info.code_object_version as u32)?;
        for (file_number, path) in (1..).zip(&module_info.sources.files).filter(|_| !debug_sections.is_empty()) {
            writeln!(self.output, "\t.file\t{file_number} \"{}\"", escape_string(path))?;
        }
        for (index, (function, program_info)) in functions.iter().zip(program_infos).enumerate() {
            self.write_function(index, function, &module_info.symbols[function_symbols[index]])?;
            self.write_descriptor(&function.name, program_info)?;
            resource_report::write_resource_comments(&mut self.output, function, program_info, target)?;
        }
        if self.module.needs_prefetch_padding() {
            writeln!(self.output, "\t{CODE_SECTION}\n\t.p2alignl {}, {PADDING_WORD:#x}", CACHE_LINE_SIZE.ilog2())?;
            writeln!(self.output, "\t.fill {}, 4, {PADDING_WORD:#x}", PREFETCH_BYTES / 4)?;
        }
        for (name, section) in sections::group_variables_by_section(&module_info.symbols) {
            self.write_section_directive(name, section.kind)?;
            for (symbol_index, variable) in section.variables {
                self.write_variable(&module_info.symbols[symbol_index], variable)?;
            }
        }
        for (symbol, is_unused) in module_info.symbols.iter().zip(self.module.find_unused_declarations()) {
            match symbol.definition {
                Definition::External if !is_unused => self.write_declaration(symbol)?,
                Definition::Alias { of, offset } => self.write_alias(symbol, module_info.get_symbol(of), offset)?,
                _ => {}
            }
        }
        debug_sections.iter().try_for_each(|section| self.write_debug_section(section))?;
        writeln!(self.output, "\n\t.amdgpu_metadata\n{metadata_yaml}\n\t.end_amdgpu_metadata")
    }

    fn write_section_directive(&mut self, name: &str, kind: SectionKind) -> fmt::Result {
        let attributes = match kind {
            SectionKind::Code => return writeln!(self.output, "\n\t{name}"),
            SectionKind::ReadOnly => "\"a\",@progbits",
            SectionKind::Data => &format!(
                "\"aw\",@{}",
                StructorArray::from_section_name(name).map_or("progbits", |(array, _)| array.name())
            ),
            SectionKind::Bss => "\"aw\",@nobits",
            SectionKind::Debug => "\"\",@progbits",
        };
        writeln!(self.output, "\t.section\t{},{attributes}", quote_name(name))
    }

    fn write_declaration(&mut self, symbol: &Symbol) -> fmt::Result {
        let visibility = match symbol.visibility {
            Visibility::Default => None,
            Visibility::Hidden => Some("hidden"),
            Visibility::Protected => Some("protected"),
        };
        let binding = match symbol.binding {
            Binding::Local => None,
            Binding::Global => Some("globl"),
            Binding::Weak => Some("weak"),
        };
        let mut directives = visibility.into_iter().chain(binding);
        directives.try_for_each(|directive| writeln!(self.output, "\t.{directive}\t{}", quote_name(&symbol.name)))
    }

    fn write_definition(&mut self, symbol: &Symbol, kind: &str, align: usize) -> fmt::Result {
        self.write_declaration(symbol)?;
        let name = quote_name(&symbol.name);
        writeln!(self.output, "\t.p2align\t{}\n\t.type\t{name},@{kind}\n{name}:", align.ilog2())
    }

    fn write_alias(&mut self, symbol: &Symbol, aliasee: &Symbol, offset: u64) -> fmt::Result {
        self.write_declaration(symbol)?;
        let name = quote_name(&symbol.name);
        writeln!(self.output, "\t.set\t{name}, {}+{offset}", quote_name(&aliasee.name))?;
        match &aliasee.definition {
            Definition::Variable(variable) => writeln!(self.output, "\t.size\t{name}, {}", variable.size - offset),
            _ => Ok(()),
        }
    }

    fn write_function(&mut self, index: usize, function: &EncodedFunction, symbol: &Symbol) -> fmt::Result {
        let mut is_branch_target = vec![false; function.body.blocks.len()];
        for source in function.body.iter_insts().flat_map(|inst| inst.src) {
            if let Operand::Label(block) = source {
                is_branch_target[block as usize] = true;
            }
        }
        self.write_section_directive(CODE_SECTION, SectionKind::Code)?;
        self.write_definition(symbol, "function", function.get_alignment())?;
        let names = FunctionNames { function_index: index, module_info: &self.module.module_info };
        let (mut line_changes, mut inst_indices) = (function.machine_code.lines.iter().peekable(), 0..);
        for (block_index, block) in (0..).zip(&function.body.blocks) {
            if is_branch_target[block_index as usize] {
                writeln!(self.output, "{}:", names.get_label_name(block_index))?;
            }
            for (inst, inst_index) in block.insts.iter().zip(&mut inst_indices) {
                let change = line_changes.next_if(|change| change.inst_index == inst_index);
                if let Some(position) =
                    change.and_then(|change| self.module.module_info.sources.get_position(change.line))
                {
                    writeln!(self.output, "\t.loc\t{} {} {}", position.file + 1, position.line, position.column)?;
                }
                if let (Opcode::p_comment, Operand::Imm(text_index)) = (inst.op, inst.src[0]) {
                    writeln!(
                        self.output,
                        "\t;{}",
                        function.body.asm_strings[text_index as usize].replace(char::is_control, " ")
                    )?;
                }
                if inst.op.has_flag(Flags::META) {
                    continue;
                }
                self.output.push('\t');
                let line_start = self.output.len();
                target::print_instruction(&mut self.output, inst, &self.module.target, &names)?;
                if let Some(comment) = inst.format_spill_comment() {
                    let padding = COMMENT_OFFSET.saturating_sub(self.output.len() - line_start).max(1);
                    write!(self.output, "{:padding$}; {comment}", "")?;
                }
                self.output.push('\n');
            }
        }
        writeln!(
            self.output,
            "{END_LABEL_PREFIX}{index}:\n\t.size\t{0}, {END_LABEL_PREFIX}{index}-{0}",
            quote_name(&symbol.name)
        )
    }

    fn write_descriptor(&mut self, name: &str, program_info: &ProgramInfo) -> fmt::Result {
        let EncodedModule { target, module_info, .. } = self.module;
        let ProgramInfo { descriptor: Some(descriptor), usage, .. } = program_info else { return Ok(()) };
        let to_bit = |is_set: bool| Some(u32::from(is_set));
        let get_input_flag = |input| to_bit(descriptor.user_sgprs.contains(input));
        // The assembler rejects a directive that does not apply to the GPU, even with the value 0.
        let is_architected = target.has_features(Features::ARCHITECTED_SCRATCH);
        let omit_if_architected = |value: Option<u32>| value.filter(|_| !is_architected);
        let has_dynamic_stack_bit = module_info.code_object_version >= CodeObjectVersion::V5;
        let directives = [
            ("group_segment_fixed_size", Some(descriptor.group_segment_fixed_size)),
            ("private_segment_fixed_size", Some(descriptor.private_segment_fixed_size)),
            ("kernarg_size", Some(descriptor.kernarg_size)),
            ("user_sgpr_count", Some(descriptor.user_sgpr_count.into())),
            (
                "user_sgpr_private_segment_buffer",
                omit_if_architected(get_input_flag(UserSgprs::PRIVATE_SEGMENT_BUFFER)),
            ),
            ("user_sgpr_dispatch_ptr", get_input_flag(UserSgprs::DISPATCH_PTR)),
            ("user_sgpr_queue_ptr", get_input_flag(UserSgprs::QUEUE_PTR)),
            ("user_sgpr_kernarg_segment_ptr", get_input_flag(UserSgprs::KERNARG_SEGMENT_PTR)),
            ("user_sgpr_dispatch_id", get_input_flag(UserSgprs::DISPATCH_ID)),
            ("user_sgpr_flat_scratch_init", omit_if_architected(get_input_flag(UserSgprs::FLAT_SCRATCH_INIT))),
            ("uses_dynamic_stack", to_bit(descriptor.uses_dynamic_stack).filter(|_| has_dynamic_stack_bit)),
            ("enable_private_segment", to_bit(descriptor.enable_private_segment).filter(|_| is_architected)),
            (
                "system_sgpr_private_segment_wavefront_offset",
                omit_if_architected(to_bit(descriptor.enable_private_segment)),
            ),
            ("system_sgpr_workgroup_id_x", to_bit(descriptor.workgroup_id[0])),
            ("system_sgpr_workgroup_id_y", to_bit(descriptor.workgroup_id[1])),
            ("system_sgpr_workgroup_id_z", to_bit(descriptor.workgroup_id[2])),
            ("system_vgpr_workitem_id", Some(descriptor.workitem_id.into())),
            ("next_free_vgpr", Some(program_info.vgpr_count)),
            ("next_free_sgpr", Some(usage.sgprs)),
            (
                "accum_offset",
                target.has_features(Features::UNIFIED_REGISTERS).then(|| target.compute_accum_offset(usage.vgprs)),
            ),
            ("reserve_vcc", to_bit(usage.uses_vcc)),
            ("reserve_flat_scratch", omit_if_architected(to_bit(usage.uses_flat_scratch))),
            ("float_denorm_mode_32", Some((descriptor.mode.to_denormal_bits() & 3).into())),
            ("float_denorm_mode_16_64", Some((descriptor.mode.to_denormal_bits() >> 2).into())),
            ("dx10_clamp", to_bit(descriptor.mode.dx10_clamp)),
            ("ieee_mode", to_bit(descriptor.mode.ieee)),
        ];
        self.write_section_directive(READ_ONLY_SECTION, SectionKind::ReadOnly)?;
        writeln!(self.output, "\t.p2align\t{}\n\t.amdhsa_kernel {}", Descriptor::SIZE.ilog2(), quote_name(name))?;
        resource_report::write_entries(&mut self.output, ["\t\t.amdhsa_", " "], directives)?;
        writeln!(self.output, "\t.end_amdhsa_kernel")
    }

    fn write_variable(&mut self, symbol: &Symbol, variable: &Variable) -> fmt::Result {
        self.write_definition(symbol, "object", variable.align as usize)?;
        let mut offset = 0;
        for pointer in &variable.pointers {
            self.write_bytes(&variable.bytes, offset, pointer.offset as usize)?;
            let name = quote_name(&self.module.module_info.get_symbol(pointer.symbol).name);
            writeln!(self.output, "\t.quad\t{name}{:+}", pointer.addend)?;
            offset = pointer.offset as usize + 8;
        }
        self.write_bytes(&variable.bytes, offset, variable.size as usize)?;
        writeln!(self.output, "\t.size\t{}, {}", quote_name(&symbol.name), variable.size)
    }

    fn write_debug_section(&mut self, section: &DebugSection) -> fmt::Result {
        self.write_section_directive(section.name, SectionKind::Debug)?;
        // The assembler generates this section from the `.loc` directives.
        if section.name == LINE_SECTION {
            return Ok(());
        }
        let mut offset = 0;
        for reference in &section.references {
            self.write_bytes(&section.bytes, offset, reference.offset)?;
            writeln!(self.output, "\t.{}byte\t{}{:+}", reference.size, reference.section, reference.addend)?;
            offset = reference.offset + reference.size;
        }
        self.write_bytes(&section.bytes, offset, section.bytes.len())
    }

    /// Writes the range `start..end` of `bytes`, which is implicitly extended with zeros.
    fn write_bytes(&mut self, bytes: &[u8], start: usize, end: usize) -> fmt::Result {
        let initialized = &bytes[start.min(bytes.len())..end.min(bytes.len())];
        for line in initialized.chunks(16) {
            let numbers: Vec<_> = line.iter().map(u8::to_string).collect();
            writeln!(self.output, "\t.byte\t{}", numbers.join(", "))?;
        }
        match end - start - initialized.len() {
            0 => Ok(()),
            zero_count => writeln!(self.output, "\t.zero\t{zero_count}"),
        }
    }
}
