"""Runs the REVERSE_ROWS kernel of a file on the emulator, and checks its output.

Usage: check_kernel.py FILE GPU [RUN_FLAG...]. FILE is a code object, or a host file that embeds one for GPU.
"""

import json
import re
import subprocess
import sys
from array import array
from pathlib import Path

ROW_COUNT, COLUMN_COUNT = 48, 64
AMDGPU_ELF_HEADER = re.compile(rb"\x7fELF\x02\x01\x01\x40.{10}\xe0\x00", re.DOTALL)


def extract_kernel(path: Path, gpu: str, code_path: Path) -> str:
    """Writes the code object of `path` that has the kernel for `gpu` to `code_path`, and returns the kernel's name."""
    contents = path.read_bytes()
    for header in AMDGPU_ELF_HEADER.finditer(contents):
        code_path.write_bytes(contents[header.start() :])
        report = json.loads(subprocess.check_output(["gcnc", "report", "--format=json", code_path]))
        for kernel in report["kernels"]:
            if "reverse_rows" in kernel["name"] and kernel["gpu"].startswith(gpu):
                return str(kernel["name"])
    sys.exit(f"{path} has no reverse_rows kernel for {gpu}")


def main() -> None:
    path, gpu, *run_flags = sys.argv[1:]
    kernel_name = extract_kernel(Path(path), gpu, Path("extracted.co"))
    Path("input.bin").write_bytes(array("i", range(ROW_COUNT * COLUMN_COUNT)).tobytes())
    launch_flags = ["--kernel", kernel_name, "--groups=1", f"--group-size={COLUMN_COUNT}", *run_flags]
    subprocess.run(["gcnc", "run", "extracted.co", *launch_flags, "--arg=inout:input.bin:output.bin"], check=True)
    rows = reversed(range(ROW_COUNT))
    expected = [3 * (row * COLUMN_COUNT + column) + 1 for row in rows for column in range(COLUMN_COUNT)]
    assert array("i", Path("output.bin").read_bytes()).tolist() == expected, "the kernel's output is wrong"


if __name__ == "__main__":
    main()
