"""Compares gcnc's atomics, fences, cache bits and waits with llc's. Usage: compare_memory_model.py GPU MODULE_PATH

Each case is a function with one operation under test. A global store and an LDS store precede it, so that a release
has something to wait for, and a store follows it, so that the waits of an acquire are observable. gcnc must emit
llc's memory instructions in llc's order, each with llc's cache bits and after at least llc's waits.
"""

import re
import subprocess
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path

SCOPES = ["", "agent", "workgroup", "wavefront", "singlethread"]
OTHER_SCOPES = ["cluster", "one-as", "agent-one-as", "workgroup-one-as", "wavefront-one-as"]
FLAT, GLOBAL, LDS, CONSTANT, PRIVATE = 0, 1, 3, 4, 5
UPDATE_ORDERINGS = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"]
INTEGER_OPERATIONS = [
    *["xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin"],
    *["uinc_wrap", "udec_wrap", "usub_cond", "usub_sat"],
]
FLOAT_OPERATIONS = [
    *product(["fadd"], ["float", "double", "<2 x half>", "<2 x bfloat>"]),
    *product(["fmin", "fmax"], ["float", "double"]),
    *product(["fsub", "fminimum", "fmaximum"], ["float"]),
]
NO_REMOTE, NO_FINE_GRAINED = ", !amdgpu.no.remote.memory !{}", ", !amdgpu.no.fine.grained.memory !{}"
IGNORE_DENORMALS = ", !amdgpu.ignore.denormal.mode !{}"
NONTEMPORAL = ", !nontemporal !{i32 1}"
VOLATILE_BIT = -(1 << 31)


@dataclass
class Case:
    instruction: str
    address_space: int = GLOBAL
    value_type: str = "i32"
    # A compare-and-swap loop is correct wherever a native atomic is, so only the selection of some is compared.
    may_use_loop: bool = False


@dataclass
class Event:
    """A memory or cache instruction, with the counters that are known to be zero when it issues."""

    kind: str
    cache_bits: set[str]
    drained_counters: set[str]


def format_access(address_space, scope):
    """Returns the pointer operand, the syncscope and the metadata that excludes private memory from a flat access."""
    metadata = ", !noalias.addrspace !{i32 5, i32 6}" if address_space == FLAT else ""
    return f"ptr addrspace({address_space}) %pointer", f'syncscope("{scope}")', metadata


def generate_ordering_cases():
    combinations = [*product([FLAT, GLOBAL, LDS], SCOPES), *product([GLOBAL], OTHER_SCOPES), (PRIVATE, "")]
    for address_space, scope_name in combinations:
        pointer, scope, metadata = format_access(address_space, scope_name)
        for ordering in ["unordered", "monotonic", "acquire", "seq_cst"]:
            yield Case(f"%result = load atomic i32, {pointer} {scope} {ordering}, align 4", address_space)
        for ordering in ["unordered", "monotonic", "release", "seq_cst"]:
            yield Case(f"store atomic i32 %value, {pointer} {scope} {ordering}, align 4", address_space)
        if address_space == PRIVATE:
            continue
        for ordering, (name, operation) in product(UPDATE_ORDERINGS, [("result", "add"), ("unused", "add"), ("result", "nand")]):
            yield Case(f"%{name} = atomicrmw {operation} {pointer}, i32 %value {scope} {ordering}{metadata}", address_space)
        for orderings in [
            *(f"{success} monotonic" for success in UPDATE_ORDERINGS),
            *["monotonic acquire", "release acquire", "monotonic seq_cst"],
        ]:
            yield Case(f"%pair = cmpxchg {pointer}, i32 0, i32 %value {scope} {orderings}{metadata}", address_space)
    tags = ["", *(f', !mmra !{{!"amdgpu-synchronize-as", !"{name}"}}' for name in ("global", "local"))]
    for scope, ordering, tag in product(SCOPES + OTHER_SCOPES, UPDATE_ORDERINGS[1:], tags):
        yield Case(f'fence syncscope("{scope}") {ordering}{tag}')


def generate_operation_cases(gpu):
    """Whether an operation is native depends on its type, address space, scope and metadata."""
    contexts = [
        *product([GLOBAL], ["", "agent"], ["", NO_REMOTE, NO_FINE_GRAINED]),
        *product([GLOBAL], ["one-as", "workgroup", "singlethread"], [""]),
        *product([FLAT], ["", "agent"], ["", NO_FINE_GRAINED]),
        (LDS, "", ""),
    ]
    for address_space, scope_name, hints in contexts:
        pointer, scope, metadata = format_access(address_space, scope_name)
        suffix = f"{scope} monotonic{metadata}{hints}"
        for operation, value_type in [*product(INTEGER_OPERATIONS, ["i32"]), *product(["add", "or", "umax"], ["i64"])]:
            yield Case(f"%result = atomicrmw {operation} {pointer}, {value_type} %value {suffix}", address_space, value_type)
        yield Case(f"%result = atomicrmw or {pointer}, i8 %value {suffix}", address_space, "i8", may_use_loop=True)
        if address_space == GLOBAL:
            # With an operand of 0 these become additions. Under a weaker ordering llc makes them loads.
            for operation in ["or", "sub", "xor"]:
                update = f"atomicrmw {operation} {pointer}, i32 0 {scope} release{metadata}{hints}"
                yield Case(f"%result = {update}", address_space)
        for operation, value_type in FLOAT_OPERATIONS:
            # llc 22 crashes on these. gcnc uses a compare-and-swap loop.
            if (gpu, value_type, hints) == ("gfx700", "double", NO_FINE_GRAINED) and operation != "fadd":
                continue
            update = f"atomicrmw {operation} {pointer}, {value_type} %value {suffix}"
            variants = [f"%result = {update}"]
            if operation == "fadd":
                variants.append(f"%unused = {update}")
            if (operation, value_type) == ("fadd", "float"):
                variants += [variant + IGNORE_DENORMALS for variant in variants]
            for variant in variants:
                yield Case(variant, address_space, value_type, may_use_loop=True)


def generate_cache_policy_cases(gpu):
    for address_space, volatile, hint in product([FLAT, GLOBAL, LDS, CONSTANT, PRIVATE], ["", "volatile"], ["", NONTEMPORAL]):
        pointer, scope, metadata = format_access(address_space, "agent")
        instructions = [f"%result = load {volatile} i32, {pointer}"]
        if address_space != CONSTANT:
            instructions.append(f"store {volatile} i32 %value, {pointer}")
        if address_space in (FLAT, GLOBAL, LDS):
            instructions += [
                f"%result = load atomic {volatile} i32, {pointer} {scope} monotonic, align 4",
                f"store atomic {volatile} i32 %value, {pointer} {scope} monotonic, align 4",
                f"%result = atomicrmw {volatile} add {pointer}, i32 %value {scope} monotonic{metadata}",
            ]
        yield from (Case(instruction + hint, address_space) for instruction in instructions)
    # gcnc rejects bit 4 on gfx90a, where it is `scc`.
    policies = [0, 1, 2, 3, 4, 8, VOLATILE_BIT, VOLATILE_BIT + 2, *([] if gpu == "gfx90a" else [16, 17, 19])]
    for policy, hint in [*product(policies, [""]), (0, NONTEMPORAL), (1, NONTEMPORAL), (VOLATILE_BIT, NONTEMPORAL)]:
        operands = f"ptr addrspace(8) %resource, i32 %value, i32 0, i32 {policy}){hint}"
        yield Case(f"%result = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32({operands}")
        yield Case(f"call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %value, {operands}")
        yield Case(f"%result = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.or.i32(i32 %value, {operands}")


def format_function(index, case):
    returned = {
        "%result": f"ret {case.value_type} %result",
        "%pair": "%result = extractvalue { i32, i1 } %pair, 0\n  ret i32 %result",
    }.get(case.instruction.split()[0], f"ret {case.value_type} poison")
    return f"""
define {case.value_type} @case{index}(ptr addrspace({case.address_space}) %pointer, {case.value_type} %value,
    ptr addrspace(1) %global, ptr addrspace(3) %lds, i16 %marker, ptr addrspace(8) inreg %resource) {{
  store i16 %marker, ptr addrspace(1) %global
  store i16 %marker, ptr addrspace(3) %lds
  call void @llvm.amdgcn.sched.barrier(i32 0)
  {case.instruction}
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %next = getelementptr i8, ptr addrspace(1) %global, i64 64
  store i16 %marker, ptr addrspace(1) %next
  {returned}
}}"""


def classify_instruction(mnemonic):
    if mnemonic.endswith(("_short", "_b16")):
        return "marker"
    if re.search("cmpswap|cmpst", mnemonic):
        return "cmpswap"
    if re.search("_(wb|inv)", mnemonic):
        return mnemonic
    if re.search("load|read", mnemonic):
        return "load"
    return "store" if re.search("store|write", mnemonic) else "atomic"


def parse_events(assembly):
    """Returns the events of each case, by index."""
    events_by_case = {}
    for index, body in re.findall(r"^case(\d+):(.*?)s_setpc_b64", assembly, re.MULTILINE | re.DOTALL):
        events, drained_counters = [], {"vmcnt", "lgkmcnt"}
        for mnemonic, operands in re.findall(
            r"^\s+((?:s_waitcnt|flat_|global_|buffer_|scratch_|ds_)\w*)(.*)", body, re.MULTILINE
        ):
            if mnemonic == "s_waitcnt":
                drained_counters |= set(re.findall(r"(vmcnt|lgkmcnt)\(0\)", operands))
                continue
            kind = classify_instruction(mnemonic)
            cache_bits = set(re.findall(r"\b(?:glc|slc|scc|sc0|sc1|nt)\b", operands))
            events.append(Event(kind, cache_bits, set(drained_counters)))
            if "inv" not in kind:
                counters = {"ds": {"lgkmcnt"}, "flat": {"vmcnt", "lgkmcnt"}}.get(mnemonic.split("_")[0], {"vmcnt"})
                drained_counters -= counters
        events_by_case[int(index)] = events
    return events_by_case


def is_at_least_as_strong(case, actual, expected):
    expected_kinds = {event.kind for event in expected}
    if case.may_use_loop and "atomic" in expected_kinds and any(event.kind == "cmpswap" for event in actual):
        return True
    # gcnc may have more cache invalidations and write-backs than llc.
    actual = [event for event in actual if event.kind in expected_kinds or not event.kind.startswith("buffer_")]
    return len(actual) == len(expected) and all(
        actual_event.kind == expected_event.kind
        and actual_event.cache_bits >= expected_event.cache_bits
        and actual_event.drained_counters >= expected_event.drained_counters
        for actual_event, expected_event in zip(actual[2:], expected[2:], strict=True)
    )


def format_events(events):
    return "; ".join(
        " ".join([*(f"{counter}(0)" for counter in sorted(event.drained_counters)), event.kind, *sorted(event.cache_bits)])
        for event in events[2:]
    )


def find_differences(cases, actual_assembly, expected_assembly):
    actual, expected = parse_events(actual_assembly), parse_events(expected_assembly)
    return [
        f"{case.instruction}\n  gcnc: {format_events(actual[index])}\n  llc:  {format_events(expected[index])}"
        for index, case in enumerate(cases)
        if not is_at_least_as_strong(case, actual[index], expected[index])
    ]


def main():
    gpu, module_path = sys.argv[1:]
    cases = [*generate_ordering_cases(), *generate_operation_cases(gpu), *generate_cache_policy_cases(gpu)]
    functions = "".join(format_function(index, case) for index, case in enumerate(cases))
    Path(module_path).write_text(f'target triple = "amdgcn-amd-amdhsa"\n{functions}\n')
    arguments = [module_path, f"-mcpu={gpu}", "-o", "-"]
    actual = subprocess.check_output(["gcnc", *arguments], text=True)
    expected = subprocess.check_output(["llc", "-O1", "-amdgpu-atomic-optimizer-strategy=None", *arguments], text=True)
    differences = find_differences(cases, actual, expected)
    print(*differences, f"{gpu}: {len(differences)} of {len(cases)} cases are weaker than llc's", sep="\n")
    if differences:
        sys.exit(1)
    # Controls: the comparison must detect the removal of each mechanism.
    for pattern in [r"vmcnt\(0\)", r"lgkmcnt\(0\)", r"\b(glc|sc1)\b", r"\b(slc|nt)\b", r"buffer_\w*inv\w*"]:
        if not find_differences(cases, re.sub(pattern, "", actual), expected):
            sys.exit(f"the comparison does not detect the removal of {pattern}")


main()
