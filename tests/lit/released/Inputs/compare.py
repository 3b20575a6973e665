"""Compares current output with stored files: `compare.py CHECK ACTUAL EXPECTED...`."""

import csv
import json
import sys
from pathlib import Path


def read_json_lines(path):
    records = [json.loads(line) for line in Path(path).read_text().splitlines()]
    assert records, path
    return records


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def check_rows(actual_directory, *expected_directories):
    """Each expected row occurs exactly once, with every field, in the JSON Lines and in the CSV."""
    for name, read_rows in [("results.jsonl", read_json_lines), ("results.csv", read_csv)]:
        actual_rows = read_rows(Path(actual_directory, name))
        for directory in expected_directories:
            expected_rows = read_rows(Path(directory, name))
            assert expected_rows and list(actual_rows[0])[: len(expected_rows[0])] == list(expected_rows[0]), name
            for expected in expected_rows:
                assert sum(expected.items() <= row.items() for row in actual_rows) == 1, (name, expected)


def check_schema(actual, expected, path):
    """`actual` has every key of `expected`, with the same type."""
    assert type(actual) is type(expected), (path, actual, expected)
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path}.{key} is missing"
            check_schema(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert actual, path
        for element in actual:
            check_schema(element, expected[0], f"{path}[]")


def check_fields(actual_path, expected_path):
    """Each actual line has the version and the fields of the first expected line."""
    expected = read_json_lines(expected_path)[0]
    for actual in read_json_lines(actual_path):
        assert actual["version"] == expected["version"], actual
        check_schema(actual, expected, "line")


{"rows": check_rows, "fields": check_fields}[sys.argv[1]](*sys.argv[2:])
