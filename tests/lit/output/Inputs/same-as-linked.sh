#!/bin/sh
# Usage: same-as-linked.sh SOURCE GPU OUTPUT_PREFIX [FLAG...]
# Fails unless .symtab and .dynsym of gcnc's hsaco equal those that ld.lld makes of gcnc's object.
set -e
source=$1 gpu=$2 prefix=$3
shift 3
gcnc "$source" -mcpu="$gpu" "$@" -filetype=hsaco -o "$prefix.direct"
gcnc "$source" -mcpu="$gpu" "$@" -filetype=obj -o "$prefix.o"
ld.lld -shared "$prefix.o" -o "$prefix.linked"
for file in "$prefix.direct" "$prefix.linked"; do
  # Prints table, name, size, type, binding, visibility and whether the symbol is defined.
  llvm-readelf -sW "$file" | awk '
    /^Symbol table/ { table = $3 }
    $1 ~ /^[0-9]+:$/ && $1 != "0:" { print table, $8, $3, $4, $5, $6, ($7 == "UND" ? "undefined" : "defined") }
  ' | sort > "$file.txt"
done
test -s "$prefix.direct.txt"
# lld also lists _DYNAMIC, and undefined weak symbols, which the HSA loader would reject.
grep -Ev " _DYNAMIC | (WEAK|LOCAL) [A-Z]+ undefined$" "$prefix.linked.txt" | diff "$prefix.direct.txt" -
