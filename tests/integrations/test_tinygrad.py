"""Runs tinygrad programs through the adapter, on an AMD device that is the emulator, and compares them with NumPy."""

import os
import unittest
from unittest.mock import MagicMock

os.environ.update(DEV="AMD:LLVM", CACHELEVEL="0", PARALLEL="1")  # tinygrad reads these on import

import gcnc_tinygrad
import numpy as np
from tinygrad import Device, Tensor, Variable, dtypes
from tinygrad.codegen import to_program_cache
from tinygrad.device import Compiled, CompileError, Program
from tinygrad.engine import worker
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime import ops_amd
from tinygrad.runtime.ops_python import PythonAllocator
from tinygrad.runtime.support.elf import elf_loader

from emulator import launch_kernel

GPU = "gfx942"
DISPATCH_POINTER, ARGUMENT_POINTER = 2, 8  # in the descriptor's kernel_code_properties


def check_loading(obj):
    """Checks that tinygrad's loader accepts `obj` and computes the correct code address."""
    gpu = MagicMock(sqtt_enabled=False, target=(9, 4, 2))
    gpu.iface.props = {"lds_size_in_kb": 64}
    gpu.allocator.alloc.return_value.va_addr = 0
    loaded = ops_amd.AMDProgram(gpu, obj)
    image, sections, _ = elf_loader(obj.lib)
    assert loaded.prog_addr == next(section.header.sh_addr for section in sections if section.name == ".text")
    assert loaded.prog_addr % 256 == 0 and loaded.aql_prog_addr % 64 == 0
    # tinygrad initializes no other user SGPRs on this GPU.
    assert image[loaded.aql_prog_addr + 56] & ~DISPATCH_POINTER == ARGUMENT_POINTER


class EmulatedProgram(Program):
    def __init__(self, dev, obj):
        check_loading(obj)
        self.obj = obj

    def __call__(self, *bufs, global_size, local_size, vals=(), **_):
        types = [dtype for _, _, dtype, _ in self.obj.signature[len(bufs) :]]
        values = [f"i{8 * dtype.itemsize}:{value}" for dtype, value in zip(types, vals, strict=True)]
        launch_kernel(self.obj.lib, self.obj.name, global_size, local_size, [*bufs, *values])


class EmulatedDevice(Compiled):
    def __init__(self, device):
        super().__init__(device, PythonAllocator(self), [AMDLLVMRenderer], EmulatedProgram, arch=GPU)


def setUpModule():
    ops_amd.AMDDevice = EmulatedDevice
    gcnc_tinygrad.install()


def generate_array(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def assert_close(tensor, expected, tolerance=1e-5):
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=tolerance, atol=tolerance)


class TinygradAdapterTest(unittest.TestCase):
    def test_elementwise(self):
        x = generate_array(1000)
        assert_close((Tensor(x).sin() * 2 + 1).relu(), np.maximum(np.sin(x) * 2 + 1, 0))

    def test_matmul(self):
        a, b = generate_array(33, 20), generate_array(20, 47)
        assert_close(Tensor(a) @ Tensor(b), a @ b)

    def test_matmul_on_the_matrix_cores(self):
        a, b = generate_array(32, 64, dtype=np.float16), generate_array(64, 48, dtype=np.float16)
        assert_close(Tensor(a).matmul(Tensor(b), dtype=dtypes.float), a.astype(float) @ b.astype(float))
        self.assertIn("llvm.amdgcn.mfma", list(to_program_cache.values())[-1].src[2].arg)

    def test_convolution(self):
        image, weight = generate_array(2, 3, 10, 10), generate_array(4, 3, 3, 3)
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
        assert_close(Tensor(image).conv2d(Tensor(weight), padding=1), np.einsum("nchwij,ocij->nohw", windows, weight))

    def test_reduction_with_a_variable_bound(self):
        x = generate_array(4, 200)
        assert_close(Tensor(x)[:, : Variable("n", 1, 200).bind(77)].sum(1), x[:, :77].sum(1))

    def test_integers(self):
        a, b = np.arange(-50, 50, dtype=np.int64) * 987654321123, np.arange(100, dtype=np.int64) + 3
        np.testing.assert_array_equal((Tensor(a) // Tensor(b)).numpy(), a // b)

    def test_worker_processes_use_gcnc_too(self):
        x = generate_array(8, 256)
        assert_close(Tensor(x).softmax(), np.exp(x) / np.exp(x).sum(1, keepdims=True))
        self.assertIsNotNone(worker.worker_pool)
        for program in list(to_program_cache.values())[-3:]:
            *_, source, binary = program.src
            self.assertEqual(binary.arg, Device["AMD"].compiler.compile(source.arg))

    def test_flags_reach_gcnc_and_the_cache_key(self):
        default = Device["AMD"].renderer
        self.addCleanup(gcnc_tinygrad.install)
        gcnc_tinygrad.install("--max-sgpr=1")
        limited = AMDLLVMRenderer(default.target)
        self.assertNotEqual(limited.compiler.cachekey, default.compiler.cachekey)
        with self.assertRaisesRegex(CompileError, "the smallest that works"):
            limited.compiler.compile("define amdgpu_kernel void @k(ptr %p) { store i32 1, ptr %p\n ret void }")
