"""The GGUF files that Troupe and llama.cpp are compared on, made by llama.cpp's own tools."""

import functools
import math
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import gguf

from tools import llama_cpp, newer_transformers
from tools.fused_llama import SMOLLM
from tools.places import DEV_CACHE
from tools.published_models import hugging_face_file

FOLDER = DEV_CACHE / "ggufs"
TYPES = ("Q4_0", "Q4_K_M", "Q8_0", "F16")
TORCH_PYTHON = DEV_CACHE / "torch/bin/python"


def convert_to_gguf(checkpoint: Path, path: Path) -> None:
    converter = llama_cpp.source() / "convert_hf_to_gguf.py"
    arguments = [str(checkpoint), "--outtype", "f16", "--outfile", str(path)]
    environment = newer_transformers.environment_for(TORCH_PYTHON)
    subprocess.run([TORCH_PYTHON, converter, *arguments], env=environment, check=True)


def _convert(model: str, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        copied = ["tokenizer.json", "tokenizer_config.json"]
        if model == "smol":
            copied += ["config.json", "model.safetensors"]
        else:
            newer_transformers.run(TORCH_PYTHON, "tools.wide_checkpoints", model, folder)
        for name in copied:
            shutil.copy(hugging_face_file(SMOLLM, name), folder)
        convert_to_gguf(Path(folder), path)


def gguf_file(model: str, type_name: str, folder: Path = FOLDER) -> Path:
    """`model` is smol, for SmolLM2-135M-Instruct, or one of tools/wide_checkpoints.py."""
    path = folder / f"{model}-{type_name}.gguf"
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    if type_name == "F16":
        _convert(model, unfinished)
    else:
        halves = gguf_file(model, "F16", folder)
        quantize = llama_cpp.program("llama-quantize")
        subprocess.run([quantize, halves, unfinished, type_name], check=True)
    return unfinished.rename(path)


@dataclass(frozen=True)
class TokenCost:
    """What a token needs of a file's matrices, without attention."""

    bytes_read: float
    operations_in_layers: float


@functools.cache
def token_cost(path: Path) -> TokenCost:
    """The embedding table counts as the head, which these models tie to it."""
    reader = gguf.GGUFReader(path)
    counts = {name.split(".")[-1]: field for name, field in reader.fields.items()}
    bytes_read = operations = 0.0
    for tensor in reader.tensors:
        share = 1.0
        if "_exps" in tensor.name:
            share = counts["expert_used_count"].contents() / counts["expert_count"].contents()
        bytes_read += share * tensor.n_bytes
        if tensor.name.startswith("blk."):
            operations += 2 * share * math.prod(tensor.shape.tolist())
    return TokenCost(bytes_read, operations)
