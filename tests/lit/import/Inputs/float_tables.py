"""Prints a module with a table for each float type, whose elements are given by their bits.

The tables hold all 16-bit patterns. For the wider types they hold edge cases of each exponent, and random values that
have a short decimal form.
"""

import random
import struct

generator = random.Random(0)


def list_patterns(bit_count, fraction_bit_count, struct_format):
    high_bit = 1 << (fraction_bit_count - 1)
    fractions = [0, 1, high_bit - 1, high_bit, high_bit + 1, 2 * high_bit - 1]
    prefixes = range(1 << (bit_count - fraction_bit_count))
    patterns = [prefix << fraction_bit_count | fraction for prefix in prefixes for fraction in fractions]
    decimals = [float(f"{generator.randrange(10**6)}e{generator.randrange(-50, 32)}") for _ in range(2000)]
    return patterns + [int.from_bytes(struct.pack(struct_format, value), "little") for value in decimals]


for name, bit_count, patterns in [
    ("half", 16, range(1 << 16)),
    ("bfloat", 16, range(1 << 16)),
    ("float", 32, list_patterns(32, 23, "<f")),
    ("double", 64, list_patterns(64, 52, "<d")),
]:
    elements = ", ".join(f"{name} bitcast (i{bit_count} {bits} to {name})" for bits in patterns)
    print(f"@{name}_table = addrspace(1) global [{len(patterns)} x {name}] [{elements}]")
print("define amdgpu_kernel void @k() { ret void }")
