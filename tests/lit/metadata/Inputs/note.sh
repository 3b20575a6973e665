#!/bin/sh
# Usage: note.sh COMPILER SOURCE FLAG...
# Prints the note as LLVM's reader decodes it, without the values that depend on register allocation.
set -e
"$@" -mtriple=amdgcn-amd-amdhsa -filetype=obj -o - | llvm-readelf --notes - |
  sed -n -E 's/(gpr_count|spill_count|private_segment_fixed_size):.*/\1/; /^amdhsa/,$p' | grep .
