"""Models for tests that span machines, with answers from NumPy."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# Each trip swaps the two numbers. The halves of the body cost alike, so a pipeline cuts it.
SWAPPING_LOOP = """
<ir_version: 8, opset_import: ["" : 17]>
spin (int64 trips, float[2] x) => (float[2] y) {
  y = Loop (trips, "", x) <body = step (int64 i, bool go, float[2] a) => (bool on, float[2] e) {
    on = Identity (go)
    swap = Constant <value = float[2, 2] {0, 1, 1, 0}> ()
    flip = Constant <value = float[2, 2] {-1, 0, 0, 1}> ()
    b = MatMul (a, swap)
    c = Abs (b)
    d = MatMul (c, flip)
    e = Abs (d)
  }>
}"""


def write_layers(folder: Path, layers: int, width: int, rows: int) -> None:
    """Dense layers with external weights, laid out as a test case with its data beside it."""
    random = np.random.default_rng(1)
    value = random.standard_normal((rows, width), np.float32)
    onnx.save_tensor(numpy_helper.from_array(value), folder / "input_0.pb")
    nodes, weights = [], []
    with (folder / "weights.bin").open("wb") as file:
        for i in range(layers):
            matrix = random.random((width, width), np.float32)
            matrix -= 0.5
            matrix *= 4 / width**0.5
            value = np.tanh(value @ matrix)
            weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=matrix.shape)
            weight.data_location = TensorProto.EXTERNAL
            place = {"location": "weights.bin", "offset": file.tell(), "length": matrix.nbytes}
            for key, text in place.items():
                weight.external_data.add(key=key, value=str(text))
            matrix.tofile(file)
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"product{i}"]))
            nodes.append(helper.make_node("Tanh", [f"product{i}"], [f"x{i + 1}"]))
    first, last = (
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, value.shape) for i in (0, layers)
    )
    graph = helper.make_graph(nodes, "layers", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    onnx.save_tensor(numpy_helper.from_array(value), folder / "output_0.pb")


def layers_command(folder: Path, requests: int) -> list[str | int | Path]:
    """Runs what write_layers() wrote on every worker, and fails for any wrong answer."""
    data: list[str | Path] = ["--inputs", folder, "--expect", folder]
    return ["bench", folder / "model.onnx", *data, "--placement=pipeline", "--requests", requests]
