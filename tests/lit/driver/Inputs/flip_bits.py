"""Runs a command on copies of a file with one flipped bit, until LLVM has crashed twice. Prints the errors."""

import random
import subprocess
import sys
from pathlib import Path

original = Path(sys.argv[1]).read_bytes()
crash_count = 0
for seed in range(2000):
    rng, corrupted = random.Random(seed), bytearray(original)
    corrupted[rng.randrange(4, len(original))] ^= 1 << rng.randrange(8)
    Path("damaged.bc").write_bytes(corrupted)
    result = subprocess.run([*sys.argv[2:], "damaged.bc"], capture_output=True, check=False)
    assert result.returncode == 0 or (result.returncode == 1 and result.stderr.startswith(b"gcnc: error:")), result
    sys.stdout.buffer.write(result.stderr)
    crash_count += b"is damaged" in result.stderr
    if crash_count == 2:
        break
