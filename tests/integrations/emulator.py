"""Launches a code object with `gcnc run`."""

import subprocess
import tempfile
from pathlib import Path


def launch_kernel(code_object, kernel_name, group_counts, group_size, arguments, lds_size=0):
    """An argument is a writable buffer, which receives the kernel's result, or a string in the syntax of `--arg`."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        (directory / "kernel.o").write_bytes(code_object)
        buffers = {str(index): memoryview(value).cast("B") for index, value in enumerate(arguments) if not isinstance(value, str)}
        for file_name, buffer in buffers.items():
            (directory / file_name).write_bytes(buffer)
        command = ["gcnc", "run", "kernel.o", f"--kernel={kernel_name}", f"--lds={lds_size}"]
        command += [f"--groups={','.join(map(str, group_counts))}", f"--group-size={','.join(map(str, group_size))}"]
        command += [f"--arg={value if isinstance(value, str) else f'inout:{i}:{i}'}" for i, value in enumerate(arguments)]
        subprocess.run(command, cwd=directory, check=True)
        for file_name, buffer in buffers.items():
            buffer[:] = (directory / file_name).read_bytes()
