"""Configures lit. `cargo xtask lit` sets GCNC to the binary and DEVICE_LIBS to the directory of ocml.bc."""

import os
import subprocess
from pathlib import Path

import lit.formats

suite_directory = Path(__file__).resolve().parent
root = suite_directory.parent.parent
gcnc = Path(os.environ.get("GCNC", root / "target/debug/gcnc")).resolve()
llvm_directory = subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip()

config.name = "gcnc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".ll", ".mir", ".s", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(suite_directory)
config.test_exec_root = lit_config.params.get("output", str(root / "target/xtask/lit"))
config.environment["PATH"] = os.pathsep.join([str(gcnc.parent), llvm_directory, os.environ["PATH"]])
# Runs the suite without an optional pass, to show that some test depends on it.
config.environment["GCNC_SKIP_PASS"] = os.environ.get("GCNC_SKIP_PASS", "")

config.substitutions += [
    ("%{examples}", str(root / "examples")),
    ("%{cases}", str(root / "tests/cases")),
    ("%{device-libs}", os.environ.get("DEVICE_LIBS", "set-DEVICE_LIBS")),
    # Keeps the labels and instructions of an assembly listing.
    ("%{code}", "sed -E -e '/[.]amdgpu_metadata/,$d' -e 's/[[:space:]]*;.*//' -e '/^[[:space:]]*([.][^:]*|[.].*[^:])?$/d'"),
]
