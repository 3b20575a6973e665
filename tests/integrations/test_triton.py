"""Compiles the corpus's Triton kernels through the adapter, runs them on the emulator, and compares them with NumPy."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest.mock import patch

os.environ["TRITON_DISABLE_LINE_INFO"] = "0"  # Triton's default, which the corpus changes

import gcnc_triton
import gen_triton as kernels
import numpy as np
import triton
from triton.runtime.cache import get_override_manager

from emulator import launch_kernel

NULL = "u64:0"


def setUpModule():
    cache = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(cache.cleanup)
    os.environ["TRITON_HOME"] = cache.name


def launch_compiled_kernel(kernel, group_counts, *arguments):
    """Like Triton's launcher, appends the addresses of two scratch buffers to `arguments`."""
    metadata = kernel.metadata
    launch_kernel(
        kernel.kernel, metadata.name, group_counts, [64 * metadata.num_warps], [*arguments, NULL, NULL], metadata.shared
    )


def generate_array(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def compute_softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def compile_add():
    return kernels.compile_variant(kernels.add, "*fp32 *fp32 *fp32 i32", 256, hints="small")


class TritonAdapterTest(unittest.TestCase):
    def setUp(self):
        gcnc_triton.install()

    def test_add(self):
        x, y = generate_array(2, 1000)
        out = np.zeros_like(x)
        launch_compiled_kernel(compile_add(), [4], x, y, out, "i32:1000")
        np.testing.assert_array_equal(out, x + y)

    def test_softmax(self):
        x = generate_array(3, 400)
        out = np.zeros_like(x)
        launch_compiled_kernel(kernels.compile_variant(kernels.softmax, "*fp32 *fp32 i32", 512), [3], x, out, "i32:400")
        np.testing.assert_allclose(out, compute_softmax(x), rtol=1e-5)

    def test_histogram(self):
        keys, weights, bins = np.arange(512, dtype=np.int32) % 13, np.arange(512, dtype=np.int32), np.zeros(13, np.int32)
        launch_compiled_kernel(
            kernels.compile_variant(kernels.histogram, "*i32 *i32 *i32 i32", 256), [2], keys, weights, bins, "i32:512"
        )
        np.testing.assert_array_equal(bins, np.bincount(keys, weights))

    def test_matmul(self):
        a, b, out = (
            generate_array(80, 96, dtype=np.float16),
            generate_array(96, 48, dtype=np.float16),
            np.zeros((80, 48), np.float32),
        )
        kernel = kernels.compile_variant(kernels.matmul, "*fp16 *fp16 *fp32 i32 i32 i32", 64, 64, 32)
        self.assertIn("v_mfma", kernel.asm["amdgcn"])
        launch_compiled_kernel(kernel, [2, 1], a, b, out, "i32:80", "i32:48", "i32:96")
        np.testing.assert_allclose(out, a.astype(float) @ b.astype(float), atol=1e-4)

    def test_attention_under_a_register_limit(self):
        gcnc_triton.install("--max-vgpr=48")
        q, k, v = generate_array(3, 96, 64, dtype=np.float16)
        out = np.zeros_like(q)
        kernel = kernels.compile_variant(kernels.attention, "*fp16 *fp16 *fp16 *fp16 i32 fp32", 64, 64, 64, False)
        self.assertRegex(kernel.asm["amdgcn"], r"\.vgpr_spill_count: +[1-9]")
        launch_compiled_kernel(kernel, [2, 1], q, k, v, out, "i32:96", f"f32:{np.log2(np.e) / 8}")
        np.testing.assert_allclose(out, compute_softmax(q.astype(float) @ k.T / 8) @ v, atol=2e-3)

    def test_gcnc_runs_both_stages_despite_cached_llvm_output(self):
        triton.knobs.runtime.add_stages_inspection_hook = None
        llvm_kernel = compile_add()
        gcnc_triton.install()
        gcnc_kernel = compile_add()
        for file_type, result in [("asm", gcnc_kernel.asm["amdgcn"].encode()), ("hsaco", gcnc_kernel.kernel)]:
            command = ["gcnc", "-mcpu=gfx942", "-fp-contract=fast", f"-filetype={file_type}"]
            self.assertEqual(result, subprocess.check_output(command, input=llvm_kernel.asm["llir"].encode()))
        self.assertEqual(gcnc_kernel.name, llvm_kernel.name)

    def test_overridden_assembly_is_executed(self):
        gcnc_triton.install("--max-vgpr=99")  # keeps the edited kernel out of the other tests' cache entries
        kernel = compile_add()
        directory = Path(get_override_manager(kernel.src.hash()).cache_dir)
        directory.mkdir(parents=True)
        (directory / "add.amdgcn").write_text(kernel.asm["amdgcn"].replace("v_add_f32", "v_mul_f32"))
        with patch.dict(os.environ, TRITON_KERNEL_OVERRIDE="1", TRITON_ALWAYS_COMPILE="1"):
            kernel = compile_add()
        x, y = generate_array(2, 256)
        out = np.zeros_like(x)
        launch_compiled_kernel(kernel, [1], x, y, out, "i32:256")
        np.testing.assert_array_equal(out, x * y)

    def test_compile_error_is_raised(self):
        gcnc_triton.install("--max-sgpr=1")
        with self.assertRaisesRegex(RuntimeError, "the smallest that works"):
            compile_add()
