"""Each type of GGUF decodes to the very values that the gguf package gives."""

import gguf
import numpy as np
import pytest
import troupe
from onnx import TensorProto, helper, numpy_helper

from tests.python_support.gguf_files import BLOCK_TYPES

ROWS, DEPTH = 37, 2048


def decoded_by_troupe(blocks, name):
    nodes = [
        helper.make_node("PackBlocks", ["blocks"], ["packed"], domain="troupe", format=name),
        helper.make_node("GatherColumns", ["packed", "rows"], ["y"], domain="troupe", columns=ROWS),
    ]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    constants = {"blocks": blocks, "rows": np.arange(ROWS)}
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "decode", [], [output], tensors)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("troupe", 1)]
    model = helper.make_model(graph, opset_imports=opsets)
    return troupe.InferenceSession(model.SerializeToString()).run(None, {})[0]


@pytest.mark.parametrize("name", BLOCK_TYPES)
def test_random_blocks_decode_as_the_gguf_package_has_them(name):
    kind = gguf.GGMLQuantizationType[name]
    shape = gguf.quant_shape_to_byte_shape((ROWS, DEPTH), kind)
    blocks = np.random.default_rng(kind.value).integers(256, size=shape, dtype=np.uint8)
    with np.errstate(all="ignore"):
        want = gguf.dequantize(blocks, kind)
    assert np.isfinite(want).mean() > 0.9
    np.testing.assert_array_equal(decoded_by_troupe(blocks, name), want)
