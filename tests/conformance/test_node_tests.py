"""ONNX's own tests of its operators, from the installed onnx package."""

import re
import subprocess

import numpy as np
import onnx
import pytest

from tests.python_support import (
    NODE_TESTS,
    assert_agree,
    built_program,
    find_cases,
    judge_all,
    run_troupe,
)

# These expect the very numbers of NumPy's generator, which ONNX does not ask for.
RANDOM = re.compile("bernoulli|training_dropout")
CASES = [case for case in find_cases(NODE_TESTS) if not RANDOM.search(case.name)]
LEAST_PASSES = 1700
SAMPLE_EVERY = 40

LEFT_OUT_DOMAINS = ("ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training")
LEFT_OUT_OPERATORS = ("ImageDecoder",)


def left_out_operators(case):
    return [
        node.op_type
        for node in onnx.load(case / "model.onnx").graph.node
        if node.domain in LEFT_OUT_DOMAINS or node.op_type in LEFT_OUT_OPERATORS
    ]


def describe(declared):
    """Such as "sequence of FLOAT"."""
    kind = declared.WhichOneof("value")
    inner = getattr(declared, kind).elem_type
    if kind == "tensor_type":
        return onnx.TensorProto.DataType.Name(inner)
    return f"{kind.removesuffix('_type')} of {describe(inner)}"


def first_case_for_each_type():
    """Inputs and outputs count apart, because they travel in opposite directions."""
    chosen = {}
    for case in CASES:
        if not left_out_operators(case):
            graph = onnx.load(case / "model.onnx").graph
            for side, ports in (("in", graph.input), ("out", graph.output)):
                for port in ports:
                    chosen.setdefault((side, describe(port.type)), case)
    return chosen


def test_every_case_passes_or_is_refused_by_name():
    verdicts = judge_all(CASES)
    failures = {
        case.name: verdict
        for case, verdict in verdicts.items()
        if verdict.kind != "passed"
        if verdict.kind != "refused"
        or not any(operator in verdict.reason for operator in left_out_operators(case))
    }
    assert failures == {}
    assert sum(verdict.kind == "passed" for verdict in verdicts.values()) >= LEAST_PASSES


def test_a_sample_with_every_type_passes_over_workers():
    by_type = first_case_for_each_type()
    kinds = {kind for _, kind in by_type}
    # No node test has complex inputs or outputs, so they have a test below.
    assert kinds >= set(onnx.TensorProto.DataType.keys()) - {"UNDEFINED", "COMPLEX64", "COMPLEX128"}
    assert kinds >= {"sequence of FLOAT", "optional of FLOAT", "optional of sequence of FLOAT"}

    spread = [case for case in CASES[::SAMPLE_EVERY] if not left_out_operators(case)]
    sample = sorted({*by_type.values(), *spread})
    verdicts = judge_all(sample, ["--local", 2, "--placement", "random:1"])
    assert {case.name: v for case, v in verdicts.items() if v.kind != "passed"} == {}


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers_cross_workers(dtype):
    x = np.array([[1 + 2j, 3 - 4j, 5j]], dtype)
    kind = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    x_port, y_port = (onnx.helper.make_tensor_value_info(name, kind, [None, None]) for name in "xy")
    node = onnx.helper.make_node("Transpose", ["x"], ["y"])
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "turn", [x_port], [y_port]))
    assert_agree(run_troupe(model, {"x": x}, ["--local", 2]), [x.T], rtol=0, atol=0)


def test_shape_rules_are_sound():
    done = subprocess.run(
        [built_program("check_operators"), NODE_TESTS], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= LEAST_PASSES
