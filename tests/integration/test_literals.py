"""Inputs written as JSON on the command line."""

import pytest

from tests.python_support import troupe


@pytest.mark.parametrize(
    ("declared", "literal", "status", "shown"),
    [
        ("float[N]", '[NaN, -Infinity, "Infinity", 1e-999, 2]', 0, "[nan, -inf, inf, 0, 2]"),
        ("uint64", "18446744073709551615", 0, "18446744073709551615"),
        ("int8[N,M]", " [[-128, 3.0]] ", 0, "[-128, 3]"),
        ("int8[N,M]", "[[], []]", 0, "int8[2,0]"),
        ("bool[N]", "[true, 0]", 0, "[true, false]"),
        ("string", r'"a\"], \u00e9"', 0, r'"a\"], é"'),
        ("seq(int64[N])", "[[1, 2], [3]]", 0, "sequence of 2"),
        ("seq(int64[N])", "[]", 0, "sequence of 0"),
        ("optional(float[N])", "null", 0, "none"),
        ("int8", "128", 1, "128 is out of range for int8"),
        ("int8[N]", "[.0]", 1, ".0 is not of type int8"),
        ("float[N]", "[1] 2", 1, "2 is out of place"),
        ("float[N]", "x.csv", 1, "neither JSON nor the name of a .npy or .pb file"),
        ("seq(int64[N])", "[[1] [2]]", 1, "a sequence is a list of tensors"),
        ("seq(int64[N])", "[[1],", 1, "ends too early"),
    ],
)
def test_a_literal(declared, literal, status, shown, tmp_path):
    model = tmp_path / "same.onnxtxt"
    model.write_text(
        '<ir_version: 8, opset_import: ["" : 17]>\n'
        f"same ({declared} x) => ({declared} y) {{ y = Identity (x) }}"
    )
    done = troupe("run", model, "-i", f"x={literal}")
    assert done.returncode == status, done.stderr
    assert shown in done.stdout + done.stderr
