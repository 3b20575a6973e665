"""Parses IR from standard input with rustc's LLVM, and prints it. With an argument, writes bitcode to that path."""

import ctypes
import subprocess
import sys
from pathlib import Path

sysroot = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip())
llvm = ctypes.CDLL(str(max(sysroot.glob("lib/libLLVM.so.*"))))
llvm.LLVMContextCreate.restype = ctypes.c_void_p
llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy.restype = ctypes.c_void_p
llvm.LLVMPrintModuleToString.restype = ctypes.c_char_p

text = sys.stdin.buffer.read()
context = ctypes.c_void_p(llvm.LLVMContextCreate())
buffer = ctypes.c_void_p(llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy(text, ctypes.c_size_t(len(text)), b"input"))
module, message = ctypes.c_void_p(), ctypes.c_char_p()
if llvm.LLVMParseIRInContext2(context, buffer, ctypes.byref(module), ctypes.byref(message)):
    sys.exit(message.value.decode())
if len(sys.argv) > 1:
    sys.exit(llvm.LLVMWriteBitcodeToFile(module, sys.argv[1].encode()))
sys.stdout.buffer.write(llvm.LLVMPrintModuleToString(module))
