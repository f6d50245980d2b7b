"""Writes a Llama with ONNX Runtime's extra operators, as its model builder lays one out."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import ml_dtypes
import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from tools.published_models import hugging_face_file

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXTRA = "com.microsoft"
BLOCK = 32

Array = NDArray[Any]


@dataclass(frozen=True)
class Llama:
    """A configuration and its weights, named as in `transformers`. The embedding is tied."""

    config: Mapping[str, Any]
    weights: Mapping[str, Array]

    @classmethod
    def published(cls, repository: str = SMOLLM) -> Self:
        config = json.loads(hugging_face_file(repository, "config.json").read_text())
        return cls(config, read_safetensors(hugging_face_file(repository, "model.safetensors")))

    @classmethod
    def random(
        cls, width: int, heads: int, key_heads: int, layers: int, words: int, inner: int = 0
    ) -> Self:
        """With seeded weights. Its feed-forward layers are by default in TinyLlama's proportion."""
        config = {
            "hidden_size": width,
            "num_attention_heads": heads,
            "num_key_value_heads": key_heads,
            "num_hidden_layers": layers,
            "vocab_size": words,
            "rms_norm_eps": 1e-5,
            "rope_theta": 1e4,
            "max_position_embeddings": 4096,
        }
        keys, inner = width // heads * key_heads, inner or width * 11 // 4
        shapes = {f"self_attn.{kind}": (keys if kind in "kv" else width, width) for kind in "qkvo"}
        shapes |= {"mlp.gate": (inner, width), "mlp.up": (inner, width), "mlp.down": (width, inner)}
        random = np.random.default_rng(0)

        def matrix(rows: int, columns: int) -> Array:
            values: Array = random.standard_normal((rows, columns), np.float32)
            values *= columns**-0.5
            return values

        weights = {"embed_tokens": matrix(words, width), "norm": np.ones(width)}
        for layer in range(layers):
            for name, shape in shapes.items():
                weights[f"layers.{layer}.{name}_proj"] = matrix(*shape)
            for name in ("input", "post_attention"):
                weights[f"layers.{layer}.{name}_layernorm"] = random.uniform(0.5, 1.5, width)
        return cls(config, {f"model.{name}.weight": array for name, array in weights.items()})

    @property
    def head_size(self) -> int:
        return int(self.config["hidden_size"] // self.config["num_attention_heads"])

    def first_inputs(self, tokens: list[int], dtype: DTypeLike = np.float32) -> dict[str, Any]:
        empty = np.zeros((1, self.config["num_key_value_heads"], 0, self.head_size), dtype)
        ids = np.array([tokens], np.int64)
        caches = {f"past_key_values.{name}": empty for name in self.cache_names()}
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), **caches}

    def cache_names(self) -> list[str]:
        layers = range(self.config["num_hidden_layers"])
        return [f"{layer}.{kind}" for layer in layers for kind in ("key", "value")]

    def to_onnx(
        self, dtype: DTypeLike = np.float32, bits: int | None = None, accuracy_level: int = 0
    ) -> onnx.ModelProto:
        """With `bits`, every product is a MatMulNBits."""
        return _Writer(self, np.dtype(dtype), bits, accuracy_level).model()


def read_safetensors(path: Path) -> dict[str, Array]:
    types: dict[str, DTypeLike] = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "F32": np.float32}
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    entries = json.loads(data[8:start].tobytes())
    entries.pop("__metadata__", None)
    return {
        name: data[start:][slice(*entry["data_offsets"])]
        .view(types[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in entries.items()
    }


def packed_codes(codes: Array, bits: int) -> Array:
    """Along the last axis, low bits first."""
    per_byte = 8 // bits
    padding = [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % per_byte)]
    padded = np.pad(codes.astype(np.uint8), padding)
    packed: Array = np.bitwise_or.reduce(
        [padded[..., i::per_byte] << i * bits for i in range(per_byte)]
    )
    return packed


def quantized(matrix: Array, bits: int) -> tuple[Array, Array]:
    """The codes and scales of a matrix of [N, K], rounded to the nearest."""
    blocks = matrix.astype(np.float32).reshape(len(matrix), -1, BLOCK)
    middle = 1 << (bits - 1)
    extremes = np.take_along_axis(blocks, np.abs(blocks).argmax(2, keepdims=True), 2)
    scales = np.where(extremes == 0, 1, extremes / -middle)
    codes = np.clip(np.rint(blocks / scales) + middle, 0, 2 * middle - 1)
    return packed_codes(codes, bits), scales[..., 0]


class _Writer:
    def __init__(
        self, llama: Llama, dtype: np.dtype[Any], bits: int | None, accuracy_level: int
    ) -> None:
        self.llama = llama
        self.dtype = dtype
        self.bits = bits
        self.accuracy_level = accuracy_level
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, array: Array) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def floats(self, array: Array) -> str:
        return self.constant(np.ascontiguousarray(array, self.dtype))

    def weight(self, name: str) -> Array:
        return self.llama.weights[f"model.{name}.weight"]

    def node(
        self, operator: str, *inputs: str, more: tuple[str, ...] = (), **attributes: Any
    ) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name, *more], name, **attributes))
        return name

    def product(self, x: str, name: str) -> str:
        matrix = self.weight(name)
        if self.bits is None:
            return self.node("MatMul", x, self.floats(matrix.T))
        codes, scales = quantized(matrix, self.bits)
        sizes = {"N": matrix.shape[0], "K": matrix.shape[1], "bits": self.bits, "block_size": BLOCK}
        inputs = (x, self.constant(codes), self.floats(scales))
        return self.node(
            "MatMulNBits", *inputs, domain=EXTRA, accuracy_level=self.accuracy_level, **sizes
        )

    def normalized(self, skip: str, x: str | None, name: str) -> tuple[str, str]:
        """The normalised sum, and the sum."""
        scale = self.floats(self.weight(name))
        epsilon = self.llama.config["rms_norm_eps"]
        if x is None:
            return self.node("SimplifiedLayerNormalization", skip, scale, epsilon=epsilon), skip
        total = f"{name}.sum"
        result = self.node(
            "SkipSimplifiedLayerNormalization",
            skip,
            x,
            scale,
            more=("", "", total),
            domain=EXTRA,
            epsilon=epsilon,
        )
        return result, total

    def positions(self) -> list[str]:
        """GroupQueryAttention's inputs from seqlens_k on."""
        config, size = self.llama.config, self.llama.head_size
        one = self.constant(np.array([1], np.int64))
        last = self.node("Sub", self.node("ReduceSum", "attention_mask", one), one)
        total = self.node(
            "Gather", self.node("Shape", "attention_mask"), self.constant(np.array(1, np.int64))
        )
        speeds = config["rope_theta"] ** -(np.arange(0, size, 2) / size)
        angles = np.outer(np.arange(config["max_position_embeddings"]), speeds)
        counts = [self.node("Cast", count, to=TensorProto.INT32) for count in (last, total)]
        return [*counts, self.floats(np.cos(angles)), self.floats(np.sin(angles))]

    def attention(self, x: str, layer: int, positions: list[str]) -> str:
        prefix = f"layers.{layer}.self_attn"
        caches = (f"{layer}.key", f"{layer}.value")
        attended = self.node(
            "GroupQueryAttention",
            *(self.product(x, f"{prefix}.{kind}_proj") for kind in "qkv"),
            *(f"past_key_values.{name}" for name in caches),
            *positions,
            more=tuple(f"present.{name}" for name in caches),
            domain=EXTRA,
            num_heads=self.llama.config["num_attention_heads"],
            kv_num_heads=self.llama.config["num_key_value_heads"],
            do_rotary=1,
        )
        return self.product(attended, f"{prefix}.o_proj")

    def feed_forward(self, x: str, prefix: str) -> str:
        gate = self.product(x, f"{prefix}.gate_proj")
        gate = self.node("Mul", gate, self.node("Sigmoid", gate))
        gated = self.node("Mul", gate, self.product(x, f"{prefix}.up_proj"))
        return self.product(gated, f"{prefix}.down_proj")

    def logits(self) -> str:
        table = self.floats(self.weight("embed_tokens"))
        positions = self.positions()
        total, added = self.node("Gather", table, "input_ids"), None
        for layer in range(self.llama.config["num_hidden_layers"]):
            x, total = self.normalized(total, added, f"layers.{layer}.input_layernorm")
            added = self.attention(x, layer, positions)
            x, total = self.normalized(total, added, f"layers.{layer}.post_attention_layernorm")
            added = self.feed_forward(x, f"layers.{layer}.mlp")
        x, _ = self.normalized(total, added, "norm")
        if self.bits is None:
            return self.node("MatMul", x, self.node("Transpose", table))
        return self.product(x, "embed_tokens")

    def model(self) -> onnx.ModelProto:
        self.nodes.append(helper.make_node("Identity", [self.logits()], ["logits"]))
        config, port = self.llama.config, helper.make_tensor_value_info
        element = helper.np_dtype_to_tensor_dtype(self.dtype)

        def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
            shape = ["batch", config["num_key_value_heads"], length, self.llama.head_size]
            return [port(f"{prefix}.{name}", element, shape) for name in self.llama.cache_names()]

        inputs = [
            port("input_ids", TensorProto.INT64, ["batch", "length"]),
            port("attention_mask", TensorProto.INT64, ["batch", "total"]),
            *caches("past_key_values", "past"),
        ]
        outputs = [
            port("logits", element, ["batch", "length", config["vocab_size"]]),
            *caches("present", "total"),
        ]
        graph = helper.make_graph(self.nodes, "llama", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(EXTRA, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)
