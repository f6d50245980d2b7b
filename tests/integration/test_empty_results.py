"""Results without elements still have the right type and shape."""

import numpy as np
import onnx.parser
import pytest

from tests.python_support import Refused, run_onnxruntime, run_troupe

PLACES = ["", "--local 2 --placement random:1"]


def parse(graph):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>\n' + graph)


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize("declared", ["", "int32[n,3]", "float[7,7]", "float[5]"])
@pytest.mark.parametrize("limit", ["trips", "none"])
def test_a_scan_output_after_no_trips_is_like_what_the_body_gives(limit, declared, where):
    model = parse(f"""g (int64 trips, int32[3,n] x) => (int32[?,?,?] y) <int64 none = {{0}}> {{
      y = Loop ({limit}, "") <body = b (int64 i, bool go) => (bool go, {declared} t) {{
        t = Transpose (x)
      }}>
    }}""")
    x = np.arange(12, dtype=np.int32).reshape(3, 4)
    for trips in (0, 2) if limit == "trips" else (0,):
        (y,) = run_troupe(model, {"trips": np.array(trips), "x": x}, where.split())
        np.testing.assert_array_equal(y, np.tile(x.T, (trips, 1, 1)), strict=True)


@pytest.mark.parametrize("length", ["steps", "0"])
def test_a_scan_of_nothing_keeps_the_sizes_of_its_items(length):
    model = parse(f"""g (double[{length},n] x) => (double[?,?] y) {{
      y = Scan (x) <num_scan_inputs = 1, scan_output_axes = [1], body = b (row) => (negative) {{
        negative = Neg (row)
      }}>
    }}""")
    (y,) = run_troupe(model, {"x": np.zeros((0, 5))})
    np.testing.assert_array_equal(y, np.zeros((5, 0)), strict=True)


@pytest.mark.parametrize("where", PLACES)
def test_a_computed_size_of_zero_copies_the_input_s_size_when_it_runs(where):
    """Analysis expects [b,a], but kernels go by the sizes that they find."""
    model = parse("""g (float[a,b] x, float[c] bias) => (float[?,?] y) <int64[2] swap = {1,0}> {
      sizes = Shape (x)
      swapped = Gather (sizes, swap)
      turned = Reshape (x, swapped)
      y = Add (turned, bias)
    }""")
    for shape, width in [((2, 3), 2), ((0, 0), 1)]:
        inputs = {"x": np.ones(shape, np.float32), "bias": np.ones(width, np.float32)}
        (y,) = run_troupe(model, inputs, where.split())
        np.testing.assert_array_equal(y, run_onnxruntime(model, inputs)[0], strict=True)
    # [3,0] means [3,3] here, which would be nine elements out of none.
    inputs = {"x": np.ones((0, 3), np.float32), "bias": np.ones(1, np.float32)}
    with pytest.raises(Refused, match=r"\[0,3\] cannot be reshaped to \[3,0\]"):
        run_troupe(model, inputs, where.split())
