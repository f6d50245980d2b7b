"""GGUF files, as the gguf package reads and writes them."""

from collections.abc import Mapping
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

BLOCK_TYPES = (
    *("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0"),
    *("Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"),
    *("IQ4_NL", "IQ4_XS", "MXFP4"),
)
VOCABULARY = 256
HEAD_SIZE = 64


def llama_shapes(layers: int, width: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {"output_norm": (width,)}
    shapes |= dict.fromkeys(["token_embd", "output"], (VOCABULARY, width))
    in_layer = {
        **dict.fromkeys(["attn_norm", "ffn_norm"], (width,)),
        **dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], (width, width)),
        **dict.fromkeys(["ffn_gate", "ffn_up"], (2 * width, width)),
        "ffn_down": (width, 2 * width),
    }
    for layer in range(layers):
        shapes |= {f"blk.{layer}.{name}": shape for name, shape in in_layer.items()}
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def random_llama(layers: int, width: int) -> dict[str, NDArray[np.float32]]:
    random = np.random.default_rng(0)
    tensors: dict[str, NDArray[np.float32]] = {}
    for name, shape in llama_shapes(layers, width).items():
        noise = random.standard_normal(shape, np.float32)
        values = 1 + noise / 8 if len(shape) == 1 else noise * shape[-1] ** -0.5
        tensors[name] = values.astype(np.float32)
    return tensors


def write_llama(path: Path, tensors: Mapping[str, NDArray[np.float32]]) -> Path:
    width = tensors["output_norm.weight"].size
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(sum(name.endswith("attn_q.weight") for name in tensors))
    writer.add_context_length(256)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(2 * width)
    writer.add_head_count(width // HEAD_SIZE)
    writer.add_head_count_kv(width // HEAD_SIZE)
    writer.add_rope_dimension_count(HEAD_SIZE)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("no_vocab")
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def decoded_tensors(path: Path) -> dict[str, NDArray[np.float32]]:
    tensors = gguf.GGUFReader(path).tensors
    return {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in tensors}


def types_in(path: Path) -> set[str]:
    return {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}
