"""MindIR files that are written here. test_mindspore.py has those that MindSpore exports."""

import json

import numpy as np
import pytest
import troupe as library

from tests.python_support import succeed, troupe
from tests.python_support.mindir_files import field, mindir_bytes, parameter
from tests.python_support.server import INFER, Server

FIBONACCI = """
def main(n: i32[()]):
    y: i32[()] = fibonacci(n)
    return y
def fibonacci(n: i32[()]):
    is_small: b8[()] = LessScalar(n, 2)
    small = Partial(same, n)
    large = Partial(split, n)
    chosen = Switch(is_small, small, large)
    y: i32[()] = chosen()
    return y
def same(n: i32[()]):
    return n
def split(n: i32[()]):
    one_less = Sub(n, i32(1))
    two_less = Sub(n, i32(2))
    a = fibonacci(one_less)
    b = fibonacci(two_less)
    y = Add(a, b)
    return y
"""

# total = x * 2; other = total; while n > 0: total += x; n -= 1; return other
UPDATING_LOOP = """
def main(x: f32[2], n: int):
    total = Muls(x, 2)
    last: int = header(n, total, x, U)
    after = UpdateState(U, last)
    other = Load(total, after)
    return other
def header(n: int, total: f32[2], x: f32[2], state: U):
    goes_on: bool = ScalarGt(n, 0)
    more = Partial(body, n, total, x, state)
    done = Partial(end, n)
    chosen = Switch(goes_on, more, done)
    last: int = chosen()
    return last
def body(n: int, total: f32[2], x: f32[2], state: U):
    updated = InplaceAddExt(total, x, 1, state)
    after = UpdateState(state, updated)
    fewer = ScalarSub(n, 1)
    last = header(fewer, updated, x, after)
    at_last = UpdateState(after, last)
    result = Depend(last, at_last)
    return result
def end(n: int):
    return n
"""

CLOSURES = """
def main(x: f32[2], i: i32[()]):
    double = Partial(scale, 2.0)
    shift = Partial(add, x)
    both: (fn, fn) = MakeTuple(double, shift)
    chosen = switch_layer(i, both)
    once: f32[2] = chosen(x)
    thrice: f32[2] = twice(chosen, once)
    return thrice
def twice(function: fn, x: f32[2]):
    y: f32[2] = function(x)
    z: f32[2] = function(y)
    return z
def scale(factor: float, x: f32[2]):
    y = Muls(x, factor)
    return y
def add(a: f32[2], b: f32[2]):
    y = Add(a, b)
    return y
"""

TUPLES = """
def main(pair: (f32[-1], int)):
    x: f32[-1] = TupleGetItem(pair, 0)
    index: int = TupleGetItem(pair, -1)
    shape: (int,) = Shape(x)
    length: int = TupleGetItem(shape, 0)
    counted: [int] = make_range(length)
    item: int = TupleGetItem(counted, index)
    inner: (int, None, f32[-1]) = MakeTuple(item, None, x)
    outer: ((int, None, f32[-1]), [int]) = MakeTuple(inner, counted)
    return outer
"""

LISTS = """
def main(x: f32[1]):
    pair: (f32[1], f32[1]) = make_list(x, x)
    changed: [f32[1], f32[1]] = change(pair)
    return changed
def change(items: [f32[1], f32[1]]):
    changed = CHANGE
    return changed
"""

# b = f(a, a), where f updates its first argument and returns its second
ONE_TENSOR_TWICE = """
def main(a: f32[2]):
    b = f(a, a, U)
    after = UpdateState(U, b)
    tripled = InplaceMuls(b, 3, after)
    at_last = UpdateState(after, tripled)
    result = Depend(a, at_last)
    return result
def f(first: f32[2], second: f32[2], state: U):
    updated = InplaceAddsExt(first, 1, 1, state)
    after = UpdateState(state, updated)
    result = Depend(second, after)
    return result
"""

# check(n) returns nothing, but may raise
CHECK = """
def main(n: i32[()]):
    is_large: b8[()] = Greater(n, i32(9))
    chosen = Switch(is_large, complain, pass_over)
    nothing: None = chosen(n, U)
    after = UpdateState(U, nothing)
    result = Depend(n, after)
    return result
def complain(n: i32[()], state: U):
    text: str = JoinedStr(n, " is over ", 9)
    raised: f32[1] = RAISE("ValueError", text, "None", state)
    return raised
def pass_over(n: i32[()], state: U):
    return state
"""

PROMOTION = """
def main(i: i32[2]):
    whole = Muls(i, 3)
    real: f32[2] = Muls(i, 0.5)
    is_less: b8[2] = LessScalar(i, -6.5)
    floored = FloorDiv(i, i32(2))
    rest = RemainderTensorScalar(i, -4)
    all: (i32[2], f32[2], b8[2], i32[2], i32[2]) = MakeTuple(whole, real, is_less, floored, rest)
    return all
"""

# x[None, ..., -1:0:-1][:, 1]
SUBSCRIPTS = """
def main(x: i32[2, 3]):
    y: i32[1, 2, 2] = StridedSlice(x, (0, 0, -1), (0, 0, 0), (1, 1, -1), 0, 0, 2, 1, 0)
    z: i32[1, 2] = StridedSlice(y, (0, 1), (0, 2), (1, 1), 253, 253, 0, 0, 2)
    return z
"""

# x[x < 0] *= 10, whose export would give the first product to the first row, and so on
MASKED_UPDATE = """
def main(x: i32[2, 2]):
    mask: b8[2, 2] = LessScalar(x, 0)
    positions: i64[-1, 2] = NonZero(mask)
    chosen: i32[-1] = GatherNd(x, positions)
    updated = InplaceMuls(chosen, 10, U)
    padded: i32[-1, 1] = Reshape(updated, (-1, 1))
    wide_values: i32[2, 2] = BroadcastTo(padded, (2, 2))
    wide_mask = BroadcastTo(mask, (2, 2))
    y: i32[2, 2] = Select(wide_mask, wide_values, x)
    return y
"""

DENSE = """
def main(x: f32[-1, 64]):
    w: f32[64, 64] = Load(weight, U)
    y = Dense(x, w, None)
    return y
"""
WEIGHT = np.arange(64 * 64, dtype="float32").reshape(64, 64)

SCATTERED = ["--local", 3, "--placement", "random:1"]


def saved(folder, source, parameters=()):
    path = folder / "model.mindir"
    # `raise` is a word of Python's.
    path.write_bytes(mindir_bytes(source, parameters).replace(b"RAISE", b"raise"))
    return path


def run(path, *inputs, flags=()):
    return troupe("run", path, *(word for each in inputs for word in ("-i", each)), *flags)


def values_in(done):
    assert done.returncode == 0, done.stderr
    return [line.split(": ", 1)[1] for line in done.stdout.splitlines()]


def refusal_of(done):
    assert done.returncode == 1, done.stdout
    return done.stderr


PROGRAMS = {
    "recursion": (FIBONACCI, ["n=15"], ["int32[] 610"]),
    "an alias sees a loop's updates": (UPDATING_LOOP, ["x=[1,2]", "n=3"], ["float32[2] [5, 10]"]),
    "a loop without a trip": (UPDATING_LOOP, ["x=[1,2]", "n=0"], ["float32[2] [2, 4]"]),
    "the first closure": (CLOSURES, ["x=[1,2]", "i=0"], ["float32[2] [8, 16]"]),
    "the last closure": (CLOSURES, ["x=[1,2]", "i=-1"], ["float32[2] [4, 8]"]),
    "a result that is an argument": (ONE_TENSOR_TWICE, ["a=[1,2]"], ["float32[2] [6, 9]"]),
    "a check that passes": (CHECK, ["n=4"], ["int32[] 4"]),
    "subscripts": (SUBSCRIPTS, ["x=[[1,2,3],[4,5,6]]"], ["int32[1,2] [6, 5]"]),
    "an update under a mask": (
        MASKED_UPDATE,
        ["x=[[-1,-2],[3,4]]"],
        ["int32[2,2] [-10, -20, 3, 4]"],
    ),
    "tuples are flattened": (
        TUPLES,
        ["pair_0=[5,6,7]", "pair_1=-1"],
        ["int64[] 2", "float32[3] [5, 6, 7]", "int64[3] [0, 1, 2]"],
    ),
    "a list that keeps its length": (
        LISTS.replace("CHANGE", "list_setitem(items, -1, f32([7]))"),
        ["x=[1]"],
        ["float32[1] [1]", "float32[1] [7]"],
    ),
    "promotion and rounding": (
        PROMOTION,
        ["i=[-7,-6]"],
        [
            "int32[2] [-21, -18]",
            "float32[2] [-3.5, -3]",
            "bool[2] [true, false]",
            "int32[2] [-4, -3]",
            "int32[2] [-3, -2]",
        ],
    ),
}


@pytest.mark.parametrize("flags", [[], SCATTERED], ids=["one process", "scattered"])
@pytest.mark.parametrize(("source", "inputs", "want"), PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_gives_pythons_values(source, inputs, want, flags, tmp_path):
    assert values_in(run(saved(tmp_path, source), *inputs, flags=flags)) == want


def test_a_loop_that_updates_in_place_takes_no_depth(tmp_path):
    done = run(saved(tmp_path, UPDATING_LOOP), "x=[0,1]", f"n={2**20 + 8}")
    assert values_in(done) == [f"float32[2] [0, {2**20 + 10}]"]


def test_a_list_that_grows_is_a_sequence():
    model = mindir_bytes(LISTS.replace("CHANGE", "ListAppend(items, f32([7]))"))
    (items,) = library.InferenceSession(model).run(None, {"x": np.ones(1, "float32")})
    assert [item.tolist() for item in items] == [[1], [1], [7]]


def test_an_exception_fails_the_request_though_no_result_depends_on_it(tmp_path):
    refusal = refusal_of(run(saved(tmp_path, CHECK), "n=10"))
    assert 'node "Default/raised"' in refusal
    assert "the program raised ValueError: ... is over 9" in refusal


UPDATE_THEN_RETURN = """
def main(x: f32[2, 2], flag: b8[()]):
    {}
    updated = InplaceAddsExt(target, 1, 1, U)
    after = UpdateState(U, updated)
    result = Depend(other, after)
    return result
def first(a: f32[2, 2], b: f32[2, 2]):
    return a
def second(a: f32[2, 2], b: f32[2, 2]):
    return b
def bump(a: f32[2, 2]):
    updated = InplaceAddsExt(a, 1, 1, U)
    return updated
def bump_row(a: f32[2, 2], b: f32[2, 2]):
    row = Gather(a, 0, 0, 0)
    updated = InplaceAddsExt(row, 1, 1, U)
    return b
def with_row_bumped(a: f32[2, 2]):
    row: f32[1, 2] = Gather(a, i64([0]), 0, 0)
    updated = InplaceAddsExt(row, 1, 1, U)
    b = TensorScatterUpdate(a, i64([[0]]), updated)
    return b
def apply(function: fn, a: f32[2, 2]):
    b: f32[2, 2] = function(a)
    return b
"""
STALE = "it uses a tensor that an update in place may have changed"


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        ("other = Neg(x); target = TransposeExtView(other, 0, 1, U)", STALE),
        ("other = Neg(x); target = Gather(other, 0, 0, 0)", STALE),
        ("other = Neg(x); row = Gather(other, 0, 0, 0); target = Reshape(row, (2, 1))", STALE),
        ("other = Neg(x); target: f32[2, 2] = bump_row(other, x)", STALE),
        ("other = Neg(x); target = Neg(x); unused: f32[2, 2] = with_row_bumped(other)", STALE),
        ("other = Neg(x); target: f32[2, 2] = with_row_bumped(other)", STALE),
        (
            "a = Neg(x); b: f32[2, 2] = with_row_bumped(a); other = Add(a, b); target = Neg(x)",
            STALE,
        ),
        (
            "other = Neg(x); target: f32[2] = Gather(weight, 0, 0, 0)",
            'it assigns to the parameter "weight"',
        ),
        (
            "other = Neg(x); target: f32[1] = Gather(f32([[1], [2]]), 0, 0, 0)",
            "it updates a constant in place",
        ),
        (
            "other = Neg(x); f = Switch(flag, first, second); target: f32[2, 2] = f(other, x)",
            STALE,
        ),
        (
            "target = Neg(x); other = Abs(target)",
            "the file does not say whether a tensor is read before or after its update",
        ),
        (
            "other = Neg(x); target: f32[2, 2] = first(weight, x)",
            'node "Default/updated" (InplaceAddsExt): it assigns to the parameter "weight"',
        ),
        (
            "target = Neg(x); other: f32[2, 2] = bump(weight)",
            'node "Default/other" (call): it assigns to the parameter "weight"',
        ),
        (
            "target = Neg(x); other: f32[2, 2] = apply(bump, x)",
            'function "bump" is passed as a value, and updates an argument',
        ),
        (
            "target = Neg(x); other = Abs(x); lost: f32[1] = InplaceMuls(f32([1]), 2, U)",
            "it updates a constant in place",
        ),
        (
            "target = Zeta(x); other = Digamma(x); again = Zeta(x)",
            "primitives that are not supported: Digamma, Zeta\n",
        ),
        ("target = Neg(x); other = Softmax(x, flag)", "is computed at run time"),
        ("target = Neg(x); other = Softmax(x)", 'node "Default/other" (Softmax): it has 1 inputs'),
        ("target = Neg(x); other = Add(x, nowhere)", '"nowhere" is undefined'),
        ("target = Neg(x); other = first(x)", 'function "first" takes 2 arguments, and is given 1'),
        ("target = Neg(x); other = Add(x, f32([1, 2, 3]))", 'node "Default/other" (Add)'),
    ],
)
def test_what_could_be_stale_or_wrong_is_refused(statements, cause, tmp_path):
    weight = parameter("weight", np.ones((2, 2), "float32"))
    path = saved(tmp_path, UPDATE_THEN_RETURN.format(statements), [weight])
    assert cause in refusal_of(run(path, "x=[[1,2],[3,4]]", "flag=true"))


def nested_tuples(depth):
    attribute = b""
    for _ in range(depth):
        attribute = field(17, attribute)
    return field(1, "1.1") + field(12, field(3, attribute))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"\xd8\x5e\x3a\x7f" + bytes(60), "it is encrypted"),
        (b"\x08\x08\x12\x04onnx", "it is not in MindIR's format"),
        (mindir_bytes(FIBONACCI)[:100], "it is truncated"),
        (mindir_bytes(FIBONACCI) + field(13, 4), "it is MindIR 4"),
        (mindir_bytes(FIBONACCI) + field(10, 0), "big-endian"),
        (nested_tuples(100), "at most 64 deep"),
        (mindir_bytes(DENSE, [parameter("weight", WEIGHT) + field(16, 3)]), "compressed"),
        (mindir_bytes(DENSE, [parameter("weight", WEIGHT, "../data")]), "../data"),
        (mindir_bytes(DENSE, [parameter("weight", WEIGHT, "model.mindir")]), "is truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused(content, cause, tmp_path):
    (tmp_path / "data").write_bytes(WEIGHT.tobytes())
    path = tmp_path / "inside/model.mindir"
    path.parent.mkdir()
    path.write_bytes(content)
    refusal = refusal_of(troupe("inspect", path))
    assert str(path) in refusal
    assert cause in refusal


def test_under_another_name_it_is_recognised(tmp_path):
    path = saved(tmp_path, FIBONACCI).rename(tmp_path / "model.onnx")
    assert "a MindIR file, whose name must end in .mindir" in refusal_of(troupe("inspect", path))


@pytest.mark.parametrize("is_split", [False, True])
def test_weights_lie_inside_or_beside_it(is_split, tmp_path):
    (tmp_path / "variables").mkdir()
    (tmp_path / "variables/data_0").write_bytes(bytes(64) + WEIGHT.tobytes())
    saved(
        tmp_path, DENSE, [parameter("weight", WEIGHT, "variables/data_0" if is_split else None, 64)]
    )
    x = np.eye(3, 64, dtype="float32")
    (y,) = library.InferenceSession(str(tmp_path)).run(["output_0"], {"x": x})
    np.testing.assert_array_equal(y, x @ WEIGHT.T)


def test_it_is_inspected_planned_timed_and_served(tmp_path):
    path = saved(tmp_path, DENSE, [parameter("weight", WEIGHT)])
    inspection = json.loads(succeed("inspect", path, "--json").stdout)
    assert [(port["name"], port["shape"]) for port in inspection["inputs"]] == [("x", [None, 64])]
    assert [row["name"] for row in inspection["operators"]] == ["Dense", "Load"]
    assert inspection["parameters"] == WEIGHT.size
    assert "worker" in succeed("plan", path, "--local", 2, "--shape", "x=1x64").stdout

    path = saved(tmp_path, FIBONACCI)
    timing = succeed("bench", path, "-i", "n=5", "--requests", 2, "--json")
    assert json.loads(timing.stdout)["median_ms"] > 0
    with Server(path) as server:
        request = {"inputs": [{"name": "n", "datatype": "INT32", "shape": [], "data": [10]}]}
        assert server.ask(INFER, request).json["outputs"][0]["data"] == [55]
