#!/bin/sh
# Usage: same-as-assembled.sh SOURCE GPU OUTPUT_PREFIX [FLAG...]
# Fails unless llvm-mc turns gcnc's assembly into the contents, relocations and symbols of gcnc's own object.
set -e
source=$1 gpu=$2 prefix=$3
shift 3
gcnc "$source" -mcpu="$gpu" "$@" -filetype=obj -o "$prefix.direct"
gcnc "$source" -mcpu="$gpu" "$@" -o "$prefix.s"
llvm-mc -triple=amdgcn-amd-amdhsa -mcpu="$gpu" -filetype=obj "$prefix.s" -o "$prefix.assembled"
for object in "$prefix.direct" "$prefix.assembled"; do
  {
    llvm-readelf -h "$object" | grep 'Flags\|ABI'
    for section in .text .rodata .data .data.rel.ro .own .note .debug_abbrev .debug_info; do
      llvm-readelf -x $section "$object" 2> /dev/null | grep '^0x' || true
    done
    # An assembler refers to a local symbol by its section, so only offsets and types are compared. It also encodes
    # the line table differently.
    llvm-readelf -r "$object" | awk '/^Reloc/ { lines = /debug_line/ } /R_AMDGPU/ && !lines { print $1, $3 }' | sort
    llvm-readelf -s "$object" | awk '/FUNC|OBJECT/ { $1 = $7 = ""; print }' | sort
  } > "$object.txt"
done
diff "$prefix.direct.txt" "$prefix.assembled.txt"
