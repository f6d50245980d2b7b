"""Writes the tests' small checkpoints from seeds, with NumPy alone.

tools/record_checkpoints.py has noted, for each, its tensors and what transformers makes of it.
"""

import json
import struct
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.places import ROOT

RECORDS = ROOT / "tests/data/checkpoints"
VOCABULARY = 96
# The second is longer than the cases' windows and trained lengths, and than several pages.
PROMPTS = [np.random.RandomState(size).randint(VOCABULARY, size=size).tolist() for size in (7, 70)]
GREEDY_TOKENS = 8
TYPES = {"float32": "F32", "bfloat16": "BF16", "float8_e4m3fn": "F8_E4M3", "uint8": "U8"}

Tensors = dict[str, NDArray[np.float32]]


def names() -> list[str]:
    return sorted(path.stem for path in RECORDS.glob("*.json"))


def record(name: str) -> dict[str, Any]:
    return dict(json.loads((RECORDS / f"{name}.json").read_text()))


def random_tensors(shapes: Mapping[str, Sequence[int]], seed: int = 0) -> Tensors:
    """No weight is near 0 or 1 throughout, so each of them shows in the logits."""
    tensors = {}
    for name, shape in shapes.items():
        noise = np.random.RandomState(zlib.crc32(name.encode()) ^ seed).standard_normal(shape)
        if name.endswith(("bias", "A_log", "sinks")):
            values = 0.5 * noise
        elif len(shape) == 1:
            values = 0.8 + 0.2 * noise
        else:
            values = noise / np.sqrt(shape[-1])
        tensors[name] = values.astype(np.float32)
    return tensors


def write_safetensors(path: Path, tensors: Mapping[str, NDArray[Any]]) -> None:
    header = {}
    end = 0
    for name, tensor in tensors.items():
        start, end = end, end + tensor.nbytes
        header[name] = {
            "dtype": TYPES[tensor.dtype.name],
            "shape": tensor.shape,
            "data_offsets": [start, end],
        }
    text = json.dumps(header).encode()
    data = b"".join(tensor.tobytes() for tensor in tensors.values())
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_folder(
    folder: Path, config: Mapping[str, Any], tensors: Mapping[str, NDArray[Any]]
) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    write_safetensors(folder / "model.safetensors", tensors)
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def parts_of(name: str) -> tuple[dict[str, Any], Tensors]:
    recorded = record(name)
    return recorded["config"], random_tensors(recorded["tensors"])


def write(name: str, folder: Path) -> Path:
    return write_folder(folder, *parts_of(name))


def next_token_scores(logits: NDArray[np.float32], tokens: Sequence[int]) -> NDArray[np.float64]:
    """The log-probability of each token after the first."""
    wide = logits[:-1].astype(np.float64)
    return np.asarray(wide[range(len(wide)), tokens[1:]] - np.logaddexp.reduce(wide, axis=1))
