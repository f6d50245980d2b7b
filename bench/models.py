"""The models that are compared, and inputs of any size for them."""

import functools
import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from bench.model_forms import model_in_form
from tools import published_models
from tools.values import Value, fed_inputs

EXPORTERS = ("legacy", "dynamo")
SOURCES = (*EXPORTERS, "published")
ZOO = "zoo"  # the source of what tools/export_zoo.py writes
ZOO_TOKENS = 128
PUBLISHED_TOLERANCE = 1e-4
SMALLEST_VOCABULARY = 30_000
SILERO_SAMPLE_RATE = 16_000
SILERO_CHUNK = 64 + 512  # the end of the last chunk, then 32 ms


@dataclass(frozen=True)
class Size:
    batch: int = 1
    tokens: int = 1
    past: int = 0
    shape: tuple[int, ...] = ()  # of a float input that the model leaves open


@dataclass(frozen=True)
class Model:
    source: str
    path: Path

    @functools.cached_property
    def outline(self) -> onnx.ModelProto:
        """Its graph, with the sizes of its weights but not their elements."""
        graph = onnx.load(self.path, load_external_data=False).graph
        weights = [
            onnx.TensorProto(name=weight.name, data_type=weight.data_type, dims=weight.dims)
            for weight in graph.initializer
        ]
        outline = onnx.GraphProto(
            node=graph.node, input=graph.input, output=graph.output, initializer=weights
        )
        return onnx.ModelProto(graph=outline)

    @property
    def weight_bytes(self) -> int:
        return sum(map(byte_size, self.outline.graph.initializer))

    @property
    def bytes_read(self) -> int:
        """The weights that a request must read whole. Of a table it reads only a few rows."""
        graph = self.outline.graph
        read = {name for node in graph.node if node.op_type != "Gather" for name in node.input}
        return sum(byte_size(weight) for weight in graph.initializer if weight.name in read)

    @property
    def tolerance(self) -> float:
        if self.source == "published":
            return PUBLISHED_TOLERANCE
        return float(json.loads(self.path.with_name("data.json").read_text())["atol"])

    def inputs(self, size: Size) -> dict[str, Value]:
        random = np.random.default_rng(0)
        return {port.name: make_input(port, size, random) for port in fed_inputs(self.outline)}


def byte_size(weight: onnx.TensorProto) -> int:
    return math.prod(weight.dims) * onnx.helper.tensor_dtype_to_np_dtype(weight.data_type).itemsize


def make_input(port: onnx.ValueInfoProto, size: Size, random: np.random.Generator) -> Value:
    tokens = (size.batch, size.tokens)
    shape = [size.batch, *(dim.dim_value for dim in port.type.tensor_type.shape.dim[1:])]
    match port.name.split(".")[0]:
        case "input_ids":
            return random.integers(SMALLEST_VOCABULARY, size=tokens)
        case "token_type_ids":
            return np.zeros(tokens, np.int64)
        case "attention_mask":
            return np.ones((size.batch, size.past + size.tokens), np.int64)
        case "position_ids":
            return np.tile(size.past + np.arange(size.tokens), (size.batch, 1))
        case "past_key_values":
            shape[2] = size.past
        case "sr":
            return np.array(SILERO_SAMPLE_RATE)
        case "state":
            return np.zeros((2, size.batch, shape[2]), np.float32)
        case "x":
            sizes = size.shape or [dim.dim_value for dim in port.type.tensor_type.shape.dim]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            return random.standard_normal(sizes).astype(dtype)
        case "input":
            shape[1] = SILERO_CHUNK
    return random.standard_normal(shape, np.float32)


@functools.cache
def find_model(family: str, source: str, folder: Path) -> Model | None:
    """None if the family has no model from that source. Raises Unavailable for a missing one.

    A family such as "resnet50-qdq" is a form of another; see model_forms.py.
    """
    network, _, form = family.partition("-")
    if form:
        plain = find_model(network, source, folder)
        if plain is None:
            return None
        path = model_in_form(plain.path, form, plain.inputs(Size(tokens=ZOO_TOKENS)))
    elif family.startswith("ocr_") and source == "published":
        path = published_models.paddle_ocr(family.removeprefix("ocr_"))
    elif (family, source) == ("bert", "published"):
        path = published_models.hugging_face_file(published_models.MINILM, "onnx/model.onnx")
    elif (family, source) == ("silero", "published"):
        path = published_models.silero_vad()
    elif source == "published" or family == "silero":
        return None
    else:
        path = folder / f"{family}_{source}" / "model.onnx"
    if not path.exists():
        maker = "export_zoo.py DIR" if source == ZOO else "export_models.py DIR --size full"
        raise published_models.Unavailable(f"{path} is not there; tools/{maker} makes it")
    return Model(source, path)
