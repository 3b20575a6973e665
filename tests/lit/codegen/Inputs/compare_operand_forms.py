"""Runs operations on unusual operands. Usage: compare_operand_forms.py mfma|modifiers GPU OUTPUT_DIRECTORY

Each operation is computed twice: once on operands that the compiler can fold, share or overlap, and once on the same
values reloaded from volatile memory, which it must treat as unrelated registers. The results must be identical.
"""

import os
import random
import re
import subprocess
import sys
from functools import partial
from itertools import count, product
from pathlib import Path

LANE_COUNT = 64
# The bytes that one lane has for one operand or result.
SLOT_SIZE = 128
TYPE_BITS = {"i16": 16, "half": 16, "i32": 32, "float": 32, "i64": 64, "double": 64}

# The intrinsics by the GPUs that have them and the type of their factors.
MFMA_INTRINSICS = [
    ("gfx908 gfx90a gfx942", "float", "f32.32x32x1f32 f32.16x16x1f32 f32.4x4x1f32 f32.32x32x2f32 f32.16x16x4f32"),
    ("gfx908 gfx90a gfx942", "<4 x half>", "f32.32x32x4f16 f32.16x16x4f16 f32.4x4x4f16 f32.32x32x8f16 f32.16x16x16f16"),
    ("gfx908 gfx90a gfx942", "i32", "i32.32x32x4i8 i32.16x16x4i8 i32.4x4x4i8"),
    ("gfx908 gfx90a", "i32", "i32.32x32x8i8 i32.16x16x16i8"),
    ("gfx908 gfx90a", "<2 x i16>", "f32.32x32x2bf16 f32.16x16x2bf16 f32.4x4x2bf16 f32.32x32x4bf16 f32.16x16x8bf16"),
    ("gfx90a gfx942", "<4 x i16>", "f32.32x32x4bf16.1k f32.16x16x4bf16.1k f32.4x4x4bf16.1k"),
    ("gfx90a gfx942", "<4 x i16>", "f32.32x32x8bf16.1k f32.16x16x16bf16.1k"),
    ("gfx90a gfx942", "double", "f64.16x16x4f64 f64.4x4x4f64"),
    ("gfx942", "i64", "i32.32x32x16.i8 i32.16x16x32.i8"),
    ("gfx942", "<2 x float>", "f32.32x32x4.xf32 f32.16x16x8.xf32"),
    *(
        ("gfx942", "i64", f"f32.32x32x16.{first}.{second} f32.16x16x32.{first}.{second}")
        for first, second in product(["fp8", "bf8"], repeat=2)
    ),
]
# The forms of the two factors and of the accumulator. `part` is a part of the accumulator.
MFMA_FORMS = [
    ("part", "uniform", "loaded"),
    ("part", "same", "loaded"),
    ("part", "last_part", "live"),
    ("loaded", "last_part", "product"),
    ("loaded", "same", "inline"),
    ("inline", "literal", "zero"),
    ("literal", "same", "literal"),
    ("uniform", "same", "uniform"),
    ("part", "zero", "splat"),
    ("splat", "inline", "loaded"),
]

# An instruction's template, its result type, its operand types and the GPUs that have it, if not all do.
GFX9, DOT = "gfx900 gfx90a gfx942", "gfx90a gfx942"
OPERATIONS = [
    *(
        (f"{name} {{0}}, {{value1}}", value_type, [value_type] * 2, "")
        for name, value_type in [
            *product(["add", "sub", "mul", "and", "or", "xor"], ["i16", "i32", "<2 x i16>"]),
            *product(["fadd", "fsub", "fmul"], ["half", "float", "double", "<2 x half>", "<2 x float>"]),
        ]
    ),
    *((f"icmp {name} {{0}}, {{value1}}", "i1", [ty] * 2, "") for name, ty in product(["eq", "slt", "ult"], ["i16", "i32"])),
    *(("fcmp olt {0}, {value1}", "i1", [value_type] * 2, "") for value_type in ["half", "float", "double"]),
    *(
        (f"{name} {{0}} to {result_type}", result_type, [source_type], "")
        for name, source_type, result_type in [
            *product(["sitofp", "uitofp"], ["i16", "i32"], ["half", "float", "double"]),
            ("fpext", "half", "float"),
            ("fpext", "float", "double"),
            ("fptrunc", "float", "half"),
        ]
    ),
]
INTRINSICS = [
    *(
        (name, ty, [ty] * 2, "", "")
        for name, ty in product(["smin", "umax", "uadd.sat", "ssub.sat"], ["i16", "i32", "<2 x i16>"])
    ),
    *((name, "i32", ["i32"], "", "") for name in ["ctpop", "bitreverse", "amdgcn.sffbh"]),
    *(("fma", ty, [ty] * 3, "", "") for ty in ["half", "float", "double", "<2 x half>", "<2 x float>"]),
    *((name, ty, [ty], "", "") for name, ty in product(["floor", "amdgcn.rcp", "amdgcn.fract"], ["half", "float"])),
    *(("maxnum", ty, [ty] * 2, "", "") for ty in ["half", "float", "<2 x half>"]),
    *(("ldexp", ty, [ty, "i32"], "", "") for ty in ["half", "float"]),
    *(("amdgcn.class", "i1", [ty, "i32"], "", "") for ty in ["half", "float"]),
    *((f"amdgcn.{name}", "i32", ["i32"] * 2, "", "") for name in ["mul.i24", "mul.u24", "mulhi.i24", "mulhi.u24"]),
    ("amdgcn.cvt.off.f32.i4", "float", ["i32"], "", ""),
    ("amdgcn.cvt.pkrtz", "<2 x half>", ["float"] * 2, "", ""),
    ("amdgcn.cvt.pk.i16", "<2 x i16>", ["i32"] * 2, "", ""),
    ("amdgcn.cvt.pk.u8.f32", "i32", ["float", "i32", "i32"], "", ""),
    ("amdgcn.fmul.legacy", "float", ["float"] * 2, "", ""),
    ("amdgcn.fmed3", "half", ["half"] * 3, "", GFX9),
    ("amdgcn.fdot2", "float", ["<2 x half>", "<2 x half>", "float"], ", i1 false", DOT),
    ("amdgcn.sdot2", "i32", ["<2 x i16>", "<2 x i16>", "i32"], ", i1 true", DOT),
    ("amdgcn.udot4", "i32", ["i32"] * 3, ", i1 false", DOT),
    *(
        (f"amdgcn.cvt.f32.{name}", "float", ["i32"], f", i32 {byte}", "gfx942")
        for name, byte in product(["fp8", "bf8"], range(4))
    ),
    *(("amdgcn.cvt.pk.f32.fp8", "<2 x float>", ["i32"], f", i1 {word}", "gfx942") for word in range(2)),
    *(("amdgcn.cvt.pk.bf8.f32", "i32", ["float", "float", "i32"], f", i1 {word}", "gfx942") for word in range(2)),
]
INTEGER_FORMS = ["lshr 8", "lshr 16", "ashr 16", "lshr 24", "ashr 24", "and 255", "and 65535", "signed_byte"]
OTHER_FORMS = ["uniform", "inline", "literal"]


def parse_type(value_type):
    """Returns the element count, the element type and the size in bits."""
    vector = re.fullmatch(r"<(\d+) x (\w+)>", value_type)
    element_count, element_type = (int(vector[1]), vector[2]) if vector else (1, value_type)
    return element_count, element_type, element_count * TYPE_BITS[element_type]


class FunctionBuilder:
    def __init__(self):
        self.lines, self.descriptions, self.ids = [], [], count()

    def emit(self, instruction):
        name = f"%v{next(self.ids)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def emit_address(self, base, slot):
        return "ptr addrspace(1) " + self.emit(f"getelementptr i8, ptr addrspace(1) {base}, i64 {slot * SLOT_SIZE * LANE_COUNT}")

    def emit_store(self, value_type, value, base, slot):
        self.lines.append(f"store volatile {value_type} {value}, {self.emit_address(base, slot)}, align 16")

    def emit_load(self, value_type, base, slot):
        return self.emit(f"load volatile {value_type}, {self.emit_address(base, slot)}, align 16")

    def emit_operand(self, value_type, form, slot):
        element_count, element_type, bits = parse_type(value_type)
        is_integer = element_type.startswith("i")
        if form in ("zero", "inline", "literal"):
            element = {"zero": "0", "inline": "2", "literal": "1000"}[form] + ("" if is_integer else ".0")
            return f"splat ({element_type} {element})" if element_count > 1 else element
        if form == "uniform":
            address = self.emit(f"getelementptr i8, ptr addrspace(4) %constants, i64 {4 * len(self.descriptions)}")
            return self.emit(f"load {value_type}, ptr addrspace(4) {address}, align 4")
        if form == "splat":
            return self.emit_dwords(self.emit_load("<1 x i32>", "%input", slot), 1, [0] * (bits // 32), value_type)
        if form in INTEGER_FORMS or form == "high_half":
            dword = self.emit_load("i32", "%input", slot)
            if form == "signed_byte":
                dword = self.emit(f"ashr i32 {self.emit(f'shl i32 {dword}, 16')}, 24")
            else:
                name, amount = form.replace("high_half", "lshr 16").split()
                dword = self.emit(f"{name} i32 {dword}, {amount}")
            return dword if bits == 32 else self.emit(f"bitcast i16 {self.emit(f'trunc i32 {dword} to i16')} to {value_type}")
        value = self.emit_load(value_type, "%input", slot)
        if form.startswith("shuffle"):
            mask = ", ".join(f"i32 {index}" for index in form.split()[1:])
            return self.emit(f"shufflevector {value_type} {value}, {value_type} poison, <2 x i32> <{mask}>")
        if "fabs" in form:
            value = self.emit(f"call {value_type} @llvm.fabs({value_type} {value})")
        return self.emit(f"fneg {value_type} {value}") if "fneg" in form else value

    def emit_operands(self, operand_types, forms):
        return [self.emit_operand(ty, form, slot) for slot, (ty, form) in enumerate(zip(operand_types, forms, strict=True))]

    def emit_dwords(self, dwords, dword_count, indices, result_type):
        mask, source_type = ", ".join(f"i32 {index}" for index in indices), f"<{dword_count} x i32>"
        chosen = self.emit(f"shufflevector {source_type} {dwords}, {source_type} poison, <{len(indices)} x i32> <{mask}>")
        return self.emit(f"bitcast <{len(indices)} x i32> {chosen} to {result_type}")

    def emit_comparison(self, template, result_type, operand_types, emit_operands, description):
        def emit_operation(values, output):
            typed = [f"{value_type} {value}" for value_type, value in zip(operand_types, values, strict=True)]
            result = self.emit(template.format(*typed, value1=values[-1]))
            self.emit_store(result_type, result, output, len(self.descriptions))

        # The stored operands are separate copies, so the tested operation is the only user of those that it folds.
        for slot, (value_type, value) in enumerate(zip(operand_types, emit_operands(), strict=True)):
            self.emit_store(value_type, value, "%temporary", slot)
        emit_operation(emit_operands(), "%actual")
        emit_operation([self.emit_load(ty, "%temporary", slot) for slot, ty in enumerate(operand_types)], "%expected")
        self.descriptions.append(description)


def get_accumulator_type(name):
    element_type, size, depth, factor = re.match(r"(\w+)\.(\d+)x\d+x(\d+)\.?(.*)", name).groups()
    if element_type == "f64":
        return "<4 x double>" if size == "16" else "double"
    # The depth of the variants that compute 2 blocks of 32x32, 4 of 16x16 or 16 of 4x4.
    has_blocks = int(depth) == {"f32": 1, "bf16": 2, "f16": 4, "bf16.1k": 4, "i8": 4}.get(factor)
    element_count = {"32": 32 if has_blocks else 16, "16": 16 if has_blocks else 4, "4": 4}[size]
    return f"<{element_count} x {'float' if element_type == 'f32' else 'i32'}>"


def emit_mfma_case(builder, name, factor_type, forms):
    accumulator_type = get_accumulator_type(name)
    dword_count, factor_dwords = parse_type(accumulator_type)[2] // 32, parse_type(factor_type)[2] // 32
    template = f"call {accumulator_type} @llvm.amdgcn.mfma.{name}({{0}}, {{1}}, {{2}}, i32 0, i32 0, i32 0)"
    accumulators = []

    def emit_operands():
        accumulator = builder.emit_operand(accumulator_type, forms[2], 2)
        if forms[2] == "product":
            factor = f"{factor_type} {builder.emit_operand(factor_type, 'loaded', 1)}"
            accumulator = builder.emit(template.format(factor, factor, f"{accumulator_type} {accumulator}"))
        dwords = builder.emit(f"bitcast {accumulator_type} {accumulator} to <{dword_count} x i32>")
        factors = []
        for form in forms[:2]:
            if form.endswith("part"):
                start = 0 if form == "part" else dword_count - factor_dwords
                factors.append(builder.emit_dwords(dwords, dword_count, range(start, start + factor_dwords), factor_type))
            else:
                factors.append(factors[0] if form == "same" else builder.emit_operand(factor_type, form, 0))
        accumulators.append(accumulator)
        return [*factors, accumulator]

    operand_types = [factor_type, factor_type, accumulator_type]
    builder.emit_comparison(template, accumulator_type, operand_types, emit_operands, f"{name} {forms}")
    if forms[2] == "live":
        builder.emit_store(accumulator_type, accumulators[-1], "%temporary", 0)


def get_foldable_forms(value_type):
    element_count, element_type, _ = parse_type(value_type)
    forms = [] if element_type.startswith("i") else ["fneg", "fabs", "fneg fabs"]
    if element_count == 2:
        return [*forms, "shuffle 1 0", "shuffle 0 0", "shuffle 1 1"]
    return forms + {"half": ["high_half"], "i16": INTEGER_FORMS, "i32": INTEGER_FORMS}.get(value_type, [])


def emit_modifier_cases(builder, gpu):
    calls = [
        (f"call {result} @llvm.{name}({', '.join(f'{{{index}}}' for index in range(len(types)))}{suffix})", result, types, gpus)
        for name, result, types, suffix, gpus in INTRINSICS
    ]
    generator = random.Random(0)
    for template, result_type, operand_types, gpus in OPERATIONS + calls:
        if gpus and gpu not in gpus:
            continue
        for index, operand_type in enumerate(operand_types):
            for form in get_foldable_forms(operand_type) + (OTHER_FORMS if "8(" in template else []):
                forms = [generator.choice(["loaded", *get_foldable_forms(ty), *OTHER_FORMS]) for ty in operand_types]
                forms[index] = form
                emit_operands = partial(builder.emit_operands, operand_types, forms)
                builder.emit_comparison(
                    template, result_type, operand_types, emit_operands, f"{template} {operand_types} {forms}"
                )


def format_module(builder, context):
    """`context` puts the operations in a kernel, in a device function, or under a divergent branch."""
    names = ["input", "temporary", "actual", "expected"]
    parameters = ", ".join([*(f"ptr addrspace(1) %{name}.base" for name in names), "ptr addrspace(4) %constants"])
    addresses = "\n".join(
        f"%{name} = getelementptr [{SLOT_SIZE} x i8], ptr addrspace(1) %{name}.base, i32 %lane" for name in names
    )
    # The compiler cannot know that every lane takes the branch.
    condition = "icmp ne i32 %first, 0" if context == "masked" else "icmp eq i32 0, 0"
    body = "\n".join(builder.lines)
    header = "internal void @callee" if context == "callee" else "amdgpu_kernel void @test"
    attributes = '"amdgpu-flat-work-group-size"="64,64"'
    caller = f"define amdgpu_kernel void @test({parameters}) {attributes} {{\ncall void @callee({parameters})\nret void\n}}"
    return f"""define {header}({parameters}) noinline {attributes} {{
%lane = call i32 @llvm.amdgcn.workitem.id.x()
{addresses}
%first = load i32, ptr addrspace(1) %input
%condition = {condition}
br i1 %condition, label %body, label %exit
body:
{body}
br label %exit
exit:
store volatile i32 %first, ptr addrspace(1) %temporary
ret void
}}
{caller if context == "callee" else ""}
"""


def run_module(builder, gpu, context, flags):
    """Returns the descriptions of the cases whose two results differ."""
    Path("module.ll").write_text(format_module(builder, context))
    subprocess.run(["gcnc", "module.ll", f"-mcpu={gpu}", "-verify-machineinstrs", "-o", "module.s", *flags], check=True)
    assemble = ["llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-filetype=obj", "module.s", "-o", "module.o"]
    subprocess.run(assemble, check=True)
    case_size = SLOT_SIZE * LANE_COUNT
    Path("zeros").write_bytes(bytes(case_size * len(builder.descriptions)))
    arguments = ["in:input", f"out:{3 * case_size}:temporary", "inout:zeros:actual", "inout:zeros:expected", "in:input"]
    launch = ["--kernel", "test", "--groups", "1", "--group-size", str(LANE_COUNT), "--arg", *arguments]
    subprocess.run(["gcnc", "run", "module.o", *launch], check=True)
    actual, expected = Path("actual").read_bytes(), Path("expected").read_bytes()
    if not expected[-case_size:].strip(b"\0"):
        sys.exit(f"{gpu} {context} {flags}: the last case wrote no result")
    return [
        f"{gpu} {context} {flags}: {description}"
        for start, description in zip(count(0, case_size), builder.descriptions)
        if actual[start : start + case_size] != expected[start : start + case_size]
    ]


def main():
    mode, gpu, output_directory = sys.argv[1:]
    Path(output_directory).mkdir(parents=True, exist_ok=True)
    os.chdir(output_directory)
    # These bytes make finite numbers of both signs in every float format.
    Path("input").write_bytes(
        bytes(random.Random(0).choices([*range(0x38, 0x44), *range(0xB8, 0xC4)], k=3 * SLOT_SIZE * LANE_COUNT))
    )
    builder = FunctionBuilder()
    if mode == "mfma":
        for gpus, factor_type, names in MFMA_INTRINSICS:
            for name, forms in product(names.split() if gpu in gpus else [], MFMA_FORMS):
                emit_mfma_case(builder, name, factor_type, forms)
        configurations = [
            ("kernel", []),
            ("kernel", ["--max-vgpr=48"]),
            ("masked", []),
            ("masked", ["--max-vgpr=96"]),
            ("callee", []),
        ]
    else:
        emit_modifier_cases(builder, gpu)
        configurations = [("kernel", [])]
    failures = [failure for context, flags in configurations for failure in run_module(builder, gpu, context, flags)]
    print(*failures, f"{gpu}: {len(failures)} mismatches in {len(builder.descriptions)} cases", sep="\n")
    sys.exit(bool(failures))


main()
