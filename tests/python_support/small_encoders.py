"""Small seeded encoders, and what they compute, with NumPy alone."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.python_support.byte_tokenizer import write_byte_tokenizer
from tools import small_checkpoints as small

Array = NDArray[Any]
Module = tuple[str, dict[str, Any]]  # the class in sentence-transformers, and its settings

VOCABULARY, WIDTH, HEADS, INNER, LAYERS, POSITIONS = 256, 64, 4, 96, 2, 160
PADDING_ID = 1
CLASSES = {"bert": "Bert", "roberta": "Roberta", "xlm-roberta": "XLMRoberta", "mpnet": "MPNet"}
BERT_ATTENTION = ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm")
MPNET_ATTENTION = ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm")
OLD_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "relu": lambda x: np.maximum(x, 0),
    "torch.nn.modules.activation.Tanh": np.tanh,
    "torch.nn.modules.linear.Identity": lambda x: x,
}


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def pooling(**settings: object) -> Module:
    return "Pooling", {"word_embedding_dimension": WIDTH, **settings}


def dense(inputs: int, outputs: int, **settings: object) -> Module:
    return "Dense", {"in_features": inputs, "out_features": outputs, **settings}


def affine_shapes(name: str, *shape: int) -> dict[str, tuple[int, ...]]:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def dense_tensors(settings: dict[str, Any]) -> small.Tensors:
    shapes = affine_shapes("linear", settings["out_features"], settings["in_features"])
    if not settings.get("bias", True):
        del shapes["linear.bias"]
    return small.random_tensors(shapes)


def pooled(mode: str, x: Array) -> Array:
    """Of one sequence's tokens, with NaN for its padding."""
    (places,) = np.nonzero(~np.isnan(x[:, 0]))
    tokens = x[places]
    results: dict[str, Array] = {
        "cls": tokens[0],
        "max": tokens.max(0),
        "mean": tokens.mean(0),
        "mean_sqrt_len_tokens": tokens.sum(0) / np.sqrt(len(tokens)),
        "weightedmean": np.average(tokens, 0, places + 1),
        "lasttoken": tokens[-1],
    }
    return results[mode]


def distance_buckets(length: int) -> Array:
    offsets = np.arange(length) - np.arange(length)[:, None]
    starts = [0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91]
    return np.searchsorted(starts, abs(offsets), "right") - 1 + 16 * (offsets > 0)


@dataclass
class SmallEncoder:
    model_type: str = "bert"
    modules: list[Module] = field(default_factory=list)
    labels: int = 0
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        is_bert, is_mpnet = self.model_type == "bert", self.model_type == "mpnet"
        head = "ForSequenceClassification" if self.labels else "Model"
        self.config: dict[str, Any] = {
            "model_type": self.model_type,
            "architectures": [CLASSES[self.model_type] + head],
            "id2label": {str(label): f"L{label}" for label in range(self.labels or 2)},
            "vocab_size": VOCABULARY,
            "hidden_size": WIDTH,
            "num_attention_heads": HEADS,
            "intermediate_size": INNER,
            "num_hidden_layers": LAYERS,
            "max_position_embeddings": POSITIONS,
            "type_vocab_size": 2 if is_bert else 1,
            "pad_token_id": PADDING_ID,
            "hidden_act": "gelu",
            "layer_norm_eps": 1e-3,
            **self.settings,
        }
        first_position: int = 0 if is_bert else self.config["pad_token_id"] + 1
        self.longest = POSITIONS - first_position
        self.attention = MPNET_ATTENTION if is_mpnet else BERT_ATTENTION
        self.head = (
            ("pooler.dense", "classifier")
            if is_bert
            else ("classifier.dense", "classifier.out_proj")
        )
        self.tensors = small.random_tensors(self._shapes())

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = affine_shapes("embeddings.LayerNorm", WIDTH)
        shapes["embeddings.word_embeddings.weight"] = VOCABULARY, WIDTH
        shapes["embeddings.position_embeddings.weight"] = POSITIONS, WIDTH
        if self.model_type == "mpnet":
            shapes["encoder.relative_attention_bias.weight"] = 32, HEADS
        else:
            shapes["embeddings.token_type_embeddings.weight"] = (
                self.config["type_vocab_size"],
                WIDTH,
            )
        for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
            for name in self.attention[:-1]:
                shapes |= affine_shapes(f"{layer}.attention.{name}", WIDTH, WIDTH)
            shapes |= affine_shapes(f"{layer}.attention.{self.attention[-1]}", WIDTH)
            shapes |= affine_shapes(f"{layer}.intermediate.dense", INNER, WIDTH)
            shapes |= affine_shapes(f"{layer}.output.dense", WIDTH, INNER)
            shapes |= affine_shapes(f"{layer}.output.LayerNorm", WIDTH)
        if not self.labels:
            return shapes | affine_shapes("pooler.dense", WIDTH, WIDTH)
        shapes |= affine_shapes(self.head[0], WIDTH, WIDTH)
        return shapes | affine_shapes(self.head[1], self.labels, WIDTH)

    def write(self, folder: Path) -> Path:
        prefix = self.model_type.removeprefix("xlm-") + "." if self.labels else ""
        stored = {
            name if name.startswith("classifier") else prefix + name: tensor
            for name, tensor in self.tensors.items()
        }
        small.write_folder(folder, self.config, stored)
        write_byte_tokenizer(folder)
        write_json(folder / "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast"})
        listed = []
        for index, (kind, settings) in enumerate([("Transformer", {}), *self.modules]):
            path = f"{index}_{kind}" if index else ""
            type_name = f"sentence_transformers.models.{kind}"
            listed.append({"idx": index, "name": str(index), "path": path, "type": type_name})
            if settings:
                write_json(folder / path / "config.json", settings)
            if kind == "Dense":
                small.write_safetensors(
                    folder / path / "model.safetensors", dense_tensors(settings)
                )
        if self.modules:
            write_json(folder / "modules.json", listed)
        return folder

    def inputs(self, length: int) -> dict[str, Array]:
        """A whole sequence, one that is padded at its end, and one at its start."""
        random = np.random.default_rng(length)
        places = np.arange(length)
        mask = np.array([places >= 0, places <= length // 2, places >= length // 3], np.int64)
        ids = random.integers(VOCABULARY, size=mask.shape)
        return {
            "input_ids": np.where(mask, ids, self.config["pad_token_id"]),
            "attention_mask": mask,
            "token_type_ids": random.integers(self.config["type_vocab_size"], size=mask.shape),
        }

    def outputs(self, inputs: dict[str, Array]) -> dict[str, Array]:
        x = self._hidden_states(**inputs)
        if self.labels:
            return {
                "logits": self._project(np.tanh(self._project(x[:, 0], self.head[0])), self.head[1])
            }
        if not self.modules:
            return {"last_hidden_state": x}
        tokens = np.where(inputs["attention_mask"][..., None], x, np.nan)
        return {"last_hidden_state": x, "sentence_embedding": self._embedding(tokens)}

    def _project(self, x: Array, name: str) -> Array:
        return x @ self.tensors[f"{name}.weight"].T + self.tensors[f"{name}.bias"]

    def _norm(self, x: Array, name: str) -> Array:
        deviation = np.sqrt(x.var(-1, keepdims=True) + self.config["layer_norm_eps"])
        x = (x - x.mean(-1, keepdims=True)) / deviation
        return np.asarray(x * self.tensors[f"{name}.weight"] + self.tensors[f"{name}.bias"])

    def _hidden_states(
        self, input_ids: Array, attention_mask: Array, token_type_ids: Array
    ) -> Array:
        def table(name: str) -> Array:
            return self.tensors[f"{name}.weight"].astype(np.float64)

        batch, length = input_ids.shape
        positions = np.arange(length)
        if self.model_type != "bert":
            counts = input_ids != self.config["pad_token_id"]
            positions = counts.cumsum(1) * counts + self.config["pad_token_id"]
        x = table("embeddings.word_embeddings")[input_ids]
        x += table("embeddings.position_embeddings")[positions]
        bias = np.where(attention_mask, 0, -np.inf)[:, None, None]
        if self.model_type == "mpnet":
            by_distance = table("encoder.relative_attention_bias").T[:, distance_buckets(length)]
            bias = bias + by_distance
        else:
            x += table("embeddings.token_type_embeddings")[token_type_ids]
        x = self._norm(x, "embeddings.LayerNorm")

        activate = ACTIVATIONS[self.config["hidden_act"]]
        for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
            *projections, output, norm = (f"{layer}.attention.{name}" for name in self.attention)
            q, k, v = (
                self._project(x, name).reshape(batch, length, HEADS, -1) for name in projections
            )
            weights = np.exp(np.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(WIDTH / HEADS) + bias)
            sums = np.einsum("bhqk,bkhd->bqhd", weights / weights.sum(-1, keepdims=True), v)
            x = self._norm(x + self._project(sums.reshape(x.shape), output), norm)
            inner = activate(self._project(x, f"{layer}.intermediate.dense"))
            x = self._norm(
                x + self._project(inner, f"{layer}.output.dense"), f"{layer}.output.LayerNorm"
            )
        return x

    def _embedding(self, x: Array) -> Array:
        for kind, settings in self.modules:
            if kind == "Pooling":
                flagged = [mode for flag, mode in OLD_FLAGS.items() if settings.get(flag)]
                modes = np.atleast_1d(settings.get("pooling_mode", flagged or "mean"))
                x = np.array([np.concatenate([pooled(mode, row) for mode in modes]) for row in x])
            elif kind == "Dense":
                tensors = dense_tensors(settings)
                x = x @ tensors["linear.weight"].T + tensors.get("linear.bias", 0)
                x = ACTIVATIONS.get(settings.get("activation_function", ""), np.tanh)(x)
            else:
                x = x / np.linalg.norm(x, axis=1, keepdims=True)
        return x


NORMALIZE: Module = "Normalize", {}
ENCODERS = {
    "bert": SmallEncoder("bert", [pooling(pooling_mode_mean_tokens=True), NORMALIZE]),
    "bert_bare": SmallEncoder("bert", settings={"hidden_act": "relu"}),
    "bert_old_flags": SmallEncoder("bert", [pooling(**dict.fromkeys(reversed(OLD_FLAGS), True))]),
    "bert_reranker": SmallEncoder("bert", labels=1),
    "roberta": SmallEncoder(
        "roberta",
        [pooling(pooling_mode="cls"), dense(WIDTH, 48), NORMALIZE],
        settings={"pad_token_id": 3},
    ),
    "roberta_classifier": SmallEncoder("roberta", labels=3),
    "xlm_roberta": SmallEncoder(
        "xlm-roberta",
        [
            pooling(pooling_mode=["lasttoken", "max"]),
            NORMALIZE,
            dense(
                2 * WIDTH, 10, bias=False, activation_function="torch.nn.modules.linear.Identity"
            ),
        ],
    ),
    "xlm_roberta_reranker": SmallEncoder("xlm-roberta", labels=1),
    "mpnet": SmallEncoder("mpnet", [pooling()]),
    "mpnet_classifier": SmallEncoder("mpnet", labels=2),
}
