"""Eager operators and the program builder."""

import numpy as np
import onnx
import pytest
import troupe
from troupe import ops

X = np.array([[1, -2, 3], [4, 5, -6]], np.float32)

CALLS = [
    (lambda ops, x: ops.Add(x, x), X + X),
    (lambda ops, x: ops.Mul(x, 0.5), X / 2),
    (lambda ops, x: ops.Reshape(x, [3, -1]), X.reshape(3, 2)),
    (lambda ops, x: ops.Reshape(ops.ReduceMax(x), []), np.float32(5)),
    (lambda ops, x: ops.Clip(x, None, 2.0), np.minimum(X, 2)),
    (lambda ops, x: ops.Transpose(x, perm=(1, np.int64(0))), X.T),
    (lambda ops, x: ops.LeakyRelu(x, alpha=np.float32(0.5)), np.maximum(X, X / 2)),
    (lambda ops, x: ops.LeakyRelu(x, alpha=2), np.where(X < 0, 2 * X, X)),
    (lambda ops, x: ops.ArgMax(x, axis=1, keepdims=False), X.argmax(1)),
    (lambda ops, x: ops.Einsum(x, equation="ij->j"), X.sum(0)),
    (lambda ops, x: ops.TopK(x, [1], outputs=2)[1], np.array([[2], [1]])),
    (lambda ops, x: ops.ReduceSum(x, axes=[0], opset=11), X.sum(0, keepdims=True)),
    (lambda ops, x: ops.ConstantOfShape([2], value=np.ones(1, "u1")), np.ones(2, "u1")),
    (lambda ops, x: ops.SequenceAt(ops.SplitToSequence(x), 1), X[1:]),
    (lambda ops, x: ops.StringConcat(["a", "b"], "é"), np.array(["aé", "bé"], object)),
]


def built_and_run(call):
    program = troupe.ProgramBuilder({"x": (np.float32, ["rows", 3])}, ["y"])
    program.main.returns(call(program.main.ops, *program.main.parameters))
    return troupe.InferenceSession(program.build()).run(None, {"x": X})[0]


@pytest.mark.parametrize(("call", "want"), CALLS)
def test_an_operator_gives_the_same_at_once_and_in_a_program(call, want):
    for got in (call(ops, X), built_and_run(call)):
        assert (got.dtype, got.tolist()) == (want.dtype, want.tolist())


def test_an_eager_result_is_the_callers_own():
    for call in (ops.Identity, ops.Flatten, ops.Shape):
        x = np.ones((10, 10), np.float32)
        want = call(x).tolist()
        call(x)[...] = 7
        assert (call(x).tolist(), x.sum()) == (want, 100)


def power_program():
    program = troupe.ProgramBuilder({"x": ("float32", ["length"]), "n": ("int64", [])}, ["y"])
    power, last, step = (program.function(name, 2) for name in ("Power", "Last", "Step"))
    x, n = power.parameters
    power.returns(power.call(power.switch(power.ops.Equal(n, 1), last, step), x, n))
    last.returns(last.parameters[0])
    x, n = step.parameters
    step.returns(step.ops.Mul(x, step.call(power, x, step.ops.Sub(n, 1))))
    program.main.returns(program.main.call(power, *program.main.parameters))
    return program.build()


@pytest.mark.parametrize("where", [{}, {"local": 2, "placement": "random:1"}], ids=str)
def test_a_recursive_program_runs(where):
    session = troupe.InferenceSession(power_program(), **where)
    assert session.get_outputs() == [troupe.NodeArg("y", "tensor(float)", ["length"])]
    assert session.run(None, {"x": [2, 3], "n": 10})[0].tolist() == [1024, 59049]
    assert len(onnx.load_from_string(power_program()).functions) == 3


def test_functions_are_values_and_constants_are_copied():
    program = troupe.ProgramBuilder({"index": (np.int64, [])}, ["sum", "difference"])
    both = program.function("Both", 2)
    both.returns(both.ops.Add(*both.parameters), both.ops.Sub(*both.parameters))
    main, weight = program.main, np.full(100, 10)
    layer = main.switch_layer(*main.parameters, main.partial(both, weight), main.partial(both, 0))
    main.returns(*main.call(layer, np.ones(100, np.int64), outputs=2))
    weight[...] = 0
    session = troupe.InferenceSession(program.build())
    got = [[y[0] for y in session.run(None, {"index": index})] for index in (0, -1)]
    assert got == [[11, 9], [1, -1]]


def fresh():
    return troupe.ProgramBuilder({"x": ("float32", [])}, ["y"])


REFUSALS = [
    (lambda: ops.Unheard(X), troupe.ModelError, "Unheard"),
    (lambda: ops.add, AttributeError, "like MatMul"),
    (lambda: ops.Add(X), troupe.ModelError, "Add"),
    (lambda: ops.Add(X, None), troupe.ModelError, "Add"),
    (lambda: ops.Add(X, X.T), troupe.ModelError, r"\[2,3\].*\[3,2\]"),
    (lambda: ops.Add(X, 1), troupe.ModelError, "int64"),
    (lambda: ops.Neg(object()), troupe.InputError, "object is not an array"),
    (lambda: ops.Softmax(X, axis=0.5), troupe.ModelError, "axis"),
    (lambda: ops.Softmax(X, axis=None), troupe.InputError, "axis"),
    (lambda: ops.Neg(X, outputs=0), troupe.InputError, "0 outputs"),
    (lambda: troupe.ProgramBuilder({"x": ("real", [])}, []), troupe.InputError, "real"),
    (lambda: fresh().main.ops.Neg(*fresh().main.parameters), troupe.InputError, "another function"),
    (lambda: fresh().main.returns(1, 2), troupe.InputError, "2 results"),
    (lambda: fresh().build(), troupe.ModelError, '"y"'),
]


@pytest.mark.parametrize(("attempt", "error", "message"), REFUSALS)
def test_refusals_are_typed_and_name_their_cause(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()
