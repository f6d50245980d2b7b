"""ONNX's own test runner drives troupe.backend."""

import unittest

import numpy as np
import onnx
import onnx.backend.test
import pytest
import troupe.backend

from tests.conformance.test_node_tests import CASES, LEAST_PASSES, left_out_operators
from tests.python.support import model
from tests.python_support.cases import DEFAULT_TOLERANCE

# Where the exact answer is 0, these expect NumPy's rounding error, which is over the runner's atol.
NOISY = dict.fromkeys(["test_dft_inverse", "test_dft_inverse_opset19"], DEFAULT_TOLERANCE)


class Runner(onnx.backend.test.BackendTest):
    @classmethod
    def assert_similar_outputs(cls, want, got, *arguments, **keywords):
        """The runner takes the length of a sequence's items, which fails for a scalar."""
        if isinstance(want, np.ndarray) and want.ndim == 0:
            want, got = [want], [got]
        super().assert_similar_outputs(want, got, *arguments, **keywords)


def test_onnxs_runner_passes_every_case_that_is_not_refused_by_name():
    suite = Runner(troupe.backend, test_kwargs=NOISY).test_cases["OnnxBackendNodeModelTest"]
    passes, failures = 0, {}
    for case in CASES:
        result = unittest.TestResult()
        suite(f"{case.name}_cpu").run(result)
        problems = "".join(text for _, text in result.errors + result.failures + result.skipped)
        if not problems:
            passes += 1
            continue
        refusal = problems.partition("troupe.ModelError: ")[2]
        if not any(operator in refusal for operator in left_out_operators(case)):
            failures[case.name] = problems
    assert failures == {}
    assert passes >= LEAST_PASSES


def test_inputs_and_outputs_go_by_position_or_name():
    x = np.array([1, -2], np.float32)
    proto = onnx.load_from_string(model("g (float[2] x) => (float[2] y) { y = Neg (x) }"))
    for inputs in (x, [x], {"x": x}):
        outputs = troupe.backend.run_model(proto, inputs)
        assert outputs[0].tolist() == outputs["y"].tolist() == [-1, 2]
    with pytest.raises(troupe.InputError, match="2 values"):
        troupe.backend.run_model(proto, [x, x])
    with pytest.raises(troupe.InputError, match="CUDA"):
        troupe.backend.prepare(proto, "CUDA")


def test_one_node_runs():
    node = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    outputs = troupe.backend.run_node(node, [np.array([1, 5]), np.array(3)], opset_version=13)
    assert outputs["y"].tolist() == [1, 3]
