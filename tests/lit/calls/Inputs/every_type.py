"""Writes a kernel, functions that it calls with a value of each type, and an input for it.

Each value is passed once in registers and once straddling the last argument register and the stack. The callee stores
and returns it, and the kernel stores the result.
"""

import random
import re
from itertools import product
from pathlib import Path

SCALARS = "i1,i1 zeroext,i1 signext,i8,i8 signext,i16,i16 signext,i16 zeroext,i7 signext,i24 signext,i33 signext,i48 zeroext"
VECTORS = {"i1": [1, 3], "i4": [4], "i8": [1, 3, 4], "i12": [2], "i16": [1, 2, 5], "half": [1, 2, 3], "bfloat": [1, 3, 4]}
TYPES = [*SCALARS.split(","), "i65", "half", "bfloat", "double", "ptr", "ptr addrspace(8)"]
TYPES += [f"<{count} x {element}>" for element, counts in VECTORS.items() for count in counts]
TYPES += ["<2 x i24>", "<3 x i64>", "<3 x ptr addrspace(3)>", "{ i8, half, i64 }", "{ [32 x i32], i8, i64 }"]
GLOBAL = "ptr addrspace(1)"
SLOT_SIZE = 160


def format_store(ty, extension, value, pointer):
    """Extends integers, so that every bit that is stored is defined."""
    wide = "i128" if re.fullmatch(r"i\d+", ty) else ty.replace("i1>", "i8>")
    if wide == ty:
        return f"  store {ty} {value}, {GLOBAL} {pointer}, align 16\n"
    cast = "sext" if extension == "signext" else "zext"
    return f"  {value}.wide = {cast} {ty} {value} to {wide}\n  store {wide} {value}.wide, {GLOBAL} {pointer}\n"


callees = declarations = 'target triple = "amdgcn-amd-amdhsa"\n'
body = ""
for index, (parameter_type, padding_count) in enumerate(product(TYPES, [0, 30])):
    ty, extension = re.fullmatch(r"(.*?) ?(\w+ext|)", parameter_type).groups()
    name, padding_type = f"{extension} {ty} @f{index}", f"[{padding_count} x i32]"
    callees += f"define protected {name}({padding_type}, {parameter_type} %x, {GLOBAL} %destination) {{\n"
    callees += format_store(ty, extension, "%x", "%destination") + f"  ret {ty} %x\n}}\n"
    declarations += f"declare protected {name}({padding_type}, {parameter_type}, {GLOBAL})\n"
    body += f"  %x{index} = load volatile {ty}, {GLOBAL} %in, align 16\n"
    body += f"  %callee_slot{index} = getelementptr i8, {GLOBAL} %out, i32 {2 * index * SLOT_SIZE}\n"
    body += f"  %caller_slot{index} = getelementptr i8, {GLOBAL} %callee_slot{index}, i32 {SLOT_SIZE}\n"
    body += (
        f"  %r{index} = call {name}({padding_type} zeroinitializer, {parameter_type} %x{index}, {GLOBAL} %callee_slot{index})\n"
    )
    body += format_store(ty, extension, f"%r{index}", f"%caller_slot{index}")

Path("callees.ll").write_text(callees)
Path("kernel.ll").write_text(
    f"{declarations}define amdgpu_kernel void @k({GLOBAL} %in, {GLOBAL} %out) {{\n{body}  ret void\n}}\n"
)
# Every integer is negative and odd, and no float is a NaN.
Path("in.bin").write_bytes(bytes((byte | 0x81) & 0xBF for byte in random.Random(1).randbytes(SLOT_SIZE)))
