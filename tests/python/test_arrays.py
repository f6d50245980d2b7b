"""What goes in comes out, whatever its layout, and outputs belong to the caller alone."""

import sys
import tracemalloc

import ml_dtypes
import numpy as np
import onnx
import pytest
import troupe

from tests.python.support import identity, model

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)
ELEMENTS = sorted(set(onnx.TensorProto.DataType.keys()) - {"UNDEFINED", "STRING"})


def echoed(declared, value):
    return troupe.InferenceSession(identity(declared)).run(None, {"x": value})[0]


def assert_same(got, want):
    assert (type(got), got.dtype, got.shape) == (np.ndarray, want.dtype, want.shape)
    assert got.tolist() == want.tolist()
    assert got.flags.writeable


@pytest.mark.parametrize("element", ELEMENTS)
def test_every_element_type_passes_and_is_named_as_in_onnx(element):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(element))
    value = np.array([[1, 2], [-1, -2]]).astype(np.float32 if "FLOAT" in element else np.int8)
    value = abs(value).astype(dtype) if element == "FLOAT8E8M0" else value.astype(dtype)
    session = troupe.InferenceSession(identity(f"{element.lower()}[]"))
    assert session.get_inputs()[0].type == f"tensor({element.lower()})"
    for given in (value, value.T, value[0, 0], value[:0]):
        assert_same(session.run(None, {"x": given})[0], np.asarray(given))


def test_narrow_integers_keep_their_sign():
    narrow = np.array([-8, -1, 7], ml_dtypes.int4)
    assert troupe.ops.Cast(narrow, to=onnx.TensorProto.INT32).tolist() == [-8, -1, 7]
    made = troupe.ops.Cast([-8, -1, 7], to=onnx.TensorProto.INT4)
    assert made.tobytes() == narrow.tobytes()


LAYOUTS = {
    "transposed": GRID.T,
    "strided": GRID[::-1, ::2],
    "broadcast": np.broadcast_to(GRID[0], (3, 6)),
    "read-only": np.frombuffer(GRID.tobytes(), np.float32),
    "unaligned": np.frombuffer(b"." + GRID.tobytes(), np.float32, offset=1),
    "byte-swapped": GRID.astype(">f4"),
    "a field": np.array([(1, 2), (3, 4)], [("a", "u1"), ("b", "f4")])["b"],
    "a subclass": np.ma.array(GRID),
    "a buffer": memoryview(GRID),
    "a list": [[1, 2.5], [3, 4]],
    "a list of arrays": list(GRID),
    "a tuple": (1, 2),
    "a number": 3,
    "an empty list": [],
}


@pytest.mark.parametrize("value", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_is_read_rightly(value):
    assert_same(echoed("float[]", value), np.asarray(value, np.float32))


STRINGS = [
    (np.array([["é", "b\0c"]], object), [["é", "b\0c"]]),
    (np.array([["é"], ["bb"]]).T, [["é", "bb"]]),
    (np.array(["é"], ">U2"), ["é"]),
    (np.array(["é".encode(), b""]), ["é", ""]),
    (np.array([b"a", 1], object), ["a", "1"]),
    (np.array([b"\xff"]), ["\udcff"]),
    (["\udcff", "a\0"], ["\udcff", "a\0"]),
    ("alone", "alone"),
    ([], []),
]


@pytest.mark.parametrize(("value", "want"), STRINGS)
def test_strings_come_back_as_objects(value, want):
    assert_same(echoed("string[]", value), np.array(want, object))


@pytest.mark.parametrize(
    ("declared", "value", "want"),
    [
        ("seq(float[])", [GRID[0, :2], GRID.T[0, :1]], [[0, 1], [0]]),
        ("seq(float[])", [[1, 2], [3]], [[1, 2], [3]]),
        ("seq(float[])", [], []),
        ("seq(string[])", [np.array(["a"])], [["a"]]),
        ("optional(seq(float[]))", [GRID[0, :1]], [[0]]),
        ("optional(seq(float[]))", None, None),
        ("optional(float[])", GRID[0, :2], [0, 1]),
        ("optional(float[])", None, None),
    ],
)
def test_sequences_are_lists_and_an_empty_optional_is_none(declared, value, want):
    got = echoed(declared, value)
    assert (got if got is None else [item.tolist() for item in got]) == want


@pytest.mark.parametrize("size", [2, 100, 100_000])
@pytest.mark.parametrize("where", [{}, {"local": 2, "placement": "random:1"}], ids=str)
def test_writing_to_an_output_changes_nothing_else(size, where):
    proto = onnx.load_from_string(
        model("""
        aliases (float[n] x) => (float[] same, float[] view, float[] weight, float[] folded,
                                 float[] sum, float[] twin, int64[] shape, seq(float[]) items) {
          same = Identity (x)
          view = Flatten (x)
          weight = Identity (w)
          folded = Neg (w)
          sum = Add (x, w)
          twin = Flatten (sum)
          shape = Shape (x)
          items = SequenceConstruct (sum, sum, w, x)
        }""")
    )
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.full(size, 2, "f"), "w"))
    session = troupe.InferenceSession(proto.SerializeToString(), **where)
    x = np.ones(size, np.float32)
    for _ in range(3):
        *arrays, items = session.run(None, {"x": x})
        for array, want in zip(arrays + items, [1, 1, 2, -2, 3, 3, size, 3, 3, 2, 1], strict=True):
            assert (array == want).all()
            array[...] = 9
        assert (x == 1).all()


def test_an_input_that_decides_shapes_may_be_changed_between_calls():
    session = troupe.InferenceSession(
        model("""g (int64[6] sizes) => (int64[] y, int64[] same, int64[] doubled) {
          y = Expand (sizes, sizes)
          same = Identity (sizes)
          doubled = Add (sizes, sizes)
        }""")
    )
    for firsts in ([1, 2, 3], [3, 2, 1]):
        sizes = np.array([1, 1, 1, 1, 1, 6])
        for sizes[0] in firsts:
            want = [np.broadcast_to(sizes, sizes), sizes, 2 * sizes]
            for got, wanted in zip(session.run(None, {"sizes": sizes}), want, strict=True):
                assert_same(got, wanted)
            assert_same(troupe.ops.Expand(sizes, sizes), want[0])
        sizes[...] = -1


def test_outputs_outlive_their_session_and_inputs_are_let_go():
    x = GRID.copy()
    holders = sys.getrefcount(x)
    with troupe.InferenceSession(model("g (float[] x) => (float[] y) { y = Neg (x) }")) as session:
        outputs = [session.run(None, {"x": x})[0] for _ in range(3)]
    assert sys.getrefcount(x) == holders
    assert all((output == -GRID).all() for output in outputs)


def test_numpy_copies_nothing_for_a_dense_array():
    session = troupe.InferenceSession(model("g (float[] x) => (float[] y) { y = Neg (x) }"))
    x = np.ones(1 << 20, np.float32)
    tracemalloc.start()
    (y,) = session.run(None, {"x": x})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (peak < x.nbytes / 100, y.flags.owndata, y.sum()) == (True, False, -x.size)
