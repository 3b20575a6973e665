"""Checks the laboratory's JSON Lines: `check.py decisions FILE FEATURE` or `check.py results FILE`."""

import itertools
import json
import sys
from pathlib import Path

kind, path, *arguments = sys.argv[1:]
lines = [json.loads(line) for line in Path(path).read_text().splitlines()]
assert lines and all(line["version"] == 1 for line in lines)

if kind == "decisions":
    for line in lines:
        assert all(candidate["score"] == candidate[arguments[0]] for candidate in line["candidates"]), line
        scores = sorted((candidate["score"] for candidate in line["candidates"]), reverse=True)
        evicted = sorted(
            (candidate["score"] for candidate in line["candidates"] if candidate["id"] in line["evicted"]), reverse=True
        )
        assert evicted and evicted == scores[: len(evicted)], line
else:
    successful_rows = sorted((row for row in lines if row["status"] == "ok"), key=lambda row: (row["kernel"], row["vgpr_limit"]))
    for _, group in itertools.groupby(successful_rows, lambda row: (row["kernel"], row["sgpr_limit"], row["vgpr_limit"])):
        rows = {row["heuristic"]: row for row in group}
        heuristic_names = ["next-use", "cost", "furthest-end", "weight", "random"]
        assert rows["best"]["cost"] == min(rows[name]["cost"] for name in heuristic_names), rows
    for row in successful_rows:
        assert row["vgprs"] <= row["vgpr_limit"], row
        assert (row["region_cost"] or 0) >= (row["region_optimum"] or 0), row
    # The emulator's count is independent. Code in the loop has an estimated frequency of 8, and runs 9 or 10 times.
    launched_rows = [row for row in successful_rows if row["executed_scratch_dwords"]]
    for row in launched_rows:
        static_count = row["vgpr_stores"] + row["vgpr_reloads"]
        loop_count = (row["weighted_vgpr_stores"] + row["weighted_vgpr_reloads"] - static_count) // 7
        assert static_count + 8 * loop_count <= row["executed_scratch_dwords"] <= static_count + 9 * loop_count, row
    assert launched_rows and any(row["region_optimum"] for row in successful_rows)
