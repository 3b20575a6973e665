"""Makes Triton 3.7 compile its AMD kernels with gcnc. Call `install()` before the first kernel is compiled."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from typing import Any

from triton import knobs

Stages = dict[str, Callable[[Any, dict[str, Any]], Any]]


def install(*flags: str, gcnc: str = "gcnc") -> None:
    """`flags` are gcnc's, such as `--max-vgpr=64`."""
    path = shutil.which(gcnc)
    if path is None:
        raise FileNotFoundError(f"cannot find the command {gcnc}")
    path = os.path.abspath(path)
    key = hashlib.sha256(repr((path, flags, os.path.getmtime(path))).encode()).hexdigest()

    def inspect_stages(_backend: object = None, stages: Stages | None = None, options: Any = None, *_: object) -> tuple[str, str]:
        """Triton also calls this with no arguments, to get the strings that it adds to its cache keys."""
        if stages is not None and "amdgcn" in stages:
            contraction = "fast" if options.enable_fp_fusion else "on"
            _replace_stages(stages, [path, f"-mcpu={options.arch}", f"-fp-contract={contraction}", *flags])
        return key, key

    knobs.runtime.add_stages_inspection_hook = inspect_stages


def _replace_stages(stages: Stages, command: list[str]) -> None:
    assemble = stages["hsaco"]
    code_objects: dict[str, bytes] = {}

    def run_gcnc(ir: str, file_type: str) -> bytes:
        result = subprocess.run([*command, f"-filetype={file_type}"], input=ir.encode(), capture_output=True, check=False)
        if result.returncode != 0:
            raise RuntimeError(result.stderr.decode(errors="replace"))
        return result.stdout

    def compile_to_assembly(ir: str, metadata: dict[str, Any]) -> str:
        assembly = run_gcnc(ir, "asm").decode()
        (metadata["name"],) = re.findall(r"^\s*\.amdhsa_kernel (\w+)$", assembly, flags=re.MULTILINE)
        code_objects[assembly] = run_gcnc(ir, "hsaco")
        return assembly

    def get_code_object(assembly: str, metadata: dict[str, Any]) -> bytes:
        # Triton lets the user override gcnc's assembly, which then goes through Triton's assembler.
        return code_objects.get(assembly) or assemble(assembly, metadata)

    stages.update(amdgcn=compile_to_assembly, hsaco=get_code_object)
