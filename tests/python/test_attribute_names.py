"""Every attribute of an operator's schema is accepted, and no other is ignored."""

import re

import numpy as np
import onnx
import pytest
import troupe
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema
from troupe import _core, ops

from tests.python_support import succeed

X = np.array([[1, 2], [3, 5]], np.float32)


def refuses(name, opset, attribute):
    """Reading the file decides it, before anything else can be wrong with the node."""
    domain, _, kind = name.rpartition(".")
    node = helper.make_node(kind, [], ["y"], domain=domain, **{attribute: 1})
    graph = helper.make_graph([node], "g", [], [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(domain, opset)])
    try:
        _core.Model.from_bytes(model.SerializeToString())
    except troupe.ModelError as error:
        return f'has no attribute "{attribute}"' in str(error)
    return False


def name_of(schema):
    return f"{schema.domain}.{schema.name}".lstrip(".")


def test_each_operator_takes_the_attributes_of_its_schemas_in_every_opset():
    supported = set(re.findall(r"^\| (\S+) \| \d+ \|", succeed("operators").stdout, re.MULTILINE))
    assert [name for name in supported if not refuses(name, _core.DEFAULT_OPSET, "other")] == []

    schemas = onnx.defs.get_all_schemas_with_history()
    standard = set(map(name_of, schemas))
    schemas += [each for each in get_all_operator_schema() if name_of(each) not in standard]
    schemas.sort(key=lambda schema: schema.since_version)
    in_force = {
        (name_of(schema), opset): schema
        for schema in schemas
        if name_of(schema) in supported
        for opset in range(schema.since_version, _core.DEFAULT_OPSET + 1)
    }
    assert {name for name, _ in in_force} == supported
    cases = [(*key, attribute) for key, each in in_force.items() for attribute in each.attributes]
    assert [case for case in cases if refuses(*case)] == []


def test_a_file_may_hold_the_notes_of_a_tool():
    assert not refuses("Relu", 21, "__note")


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda ops, x: ops.Clip(x, min=2.0), "min is input 1"),
        (lambda ops, x: ops.TopK(x, k=1), "k is input 1"),
        (lambda ops, x: ops.ReduceSum(x, axis=0), "it has axes, keepdims, noop_with_empty_axes"),
        (lambda ops, x: ops.Relu(x, alpha=0.1), "it has no attributes"),
        (lambda ops, x: ops.Add(x, x, axis=0), "it had that up to opset 6"),
        (lambda ops, x: ops.Resize(x, x, antialias=1, opset=10), "it has that from opset 11 on"),
    ],
)
def test_an_unknown_keyword_is_refused_at_once_and_in_a_program(call, hint):
    main = troupe.ProgramBuilder({"x": (np.float32, [2, 2])}, ["y"]).main
    for arguments in ((ops, X), (main.ops, *main.parameters)):
        with pytest.raises(troupe.ModelError, match=f"has no attribute .*\n  hint: {hint}"):
            call(*arguments)


def test_a_keyword_counts_in_the_opsets_that_have_it():
    assert ops.Clip(X, min=2.0, max=3.0, opset=10).tolist() == [[2, 2], [3, 3]]
