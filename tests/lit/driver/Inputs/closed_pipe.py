"""Runs a command whose standard output has no reader, and expects status 0 and an empty standard error."""

import os
import subprocess
import sys

reader, writer = os.pipe()
os.close(reader)
result = subprocess.run(sys.argv[1:], stdout=writer, stderr=subprocess.PIPE, check=False)
assert (result.returncode, result.stderr) == (0, b""), result
