"""Makes tinygrad 0.14 compile its AMD kernels with gcnc. Call `install()` before using a tensor, and set DEV=AMD:LLVM."""

import functools
import hashlib
import os
import shutil
import subprocess

from tinygrad.device import CompileError, Compiler
from tinygrad.helpers import Target, amdgpu_disassemble
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.support import compiler_llvm


class GcncCompiler(Compiler):
    """Replaces `AMDLLVMCompiler`."""

    def __init__(self, gcnc: str, flags: tuple[str, ...], arch: str) -> None:
        self.command = [gcnc, "--opt", f"-mcpu={arch}", "-filetype=obj", *flags]
        # tinygrad's disk cache must not return code from LLVM, from another gcnc or from other flags.
        identity = repr((self.command, os.path.getmtime(gcnc)))
        super().__init__(f"compile_gcnc_{hashlib.sha256(identity.encode()).hexdigest()}")

    def compile(self, src: str) -> bytes:
        result = subprocess.run(self.command, input=src.encode(), capture_output=True, check=False)
        if result.returncode != 0:
            raise CompileError(result.stderr.decode(errors="replace"))
        return result.stdout

    def disassemble(self, lib: bytes) -> None:
        amdgpu_disassemble(lib)


def install(*flags: str, gcnc: str = "gcnc") -> None:
    """`flags` are gcnc's, such as `--max-vgpr=64`."""
    path = shutil.which(gcnc)
    if path is None:
        raise FileNotFoundError(f"cannot find the command {gcnc}")
    path = os.path.abspath(path)
    compiler_llvm.AMDLLVMCompiler = functools.partial(GcncCompiler, path, flags)
    # tinygrad also compiles in new worker processes, whose only state is a pickled renderer.
    AMDLLVMRenderer.__reduce__ = lambda renderer: (_create_worker_renderer, (path, flags, renderer.target))


def _create_worker_renderer(gcnc: str, flags: tuple[str, ...], target: Target) -> AMDLLVMRenderer:
    install(*flags, gcnc=gcnc)
    return AMDLLVMRenderer(target)
