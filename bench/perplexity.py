#!/usr/bin/env python3
"""Prints what each weight format does to the perplexity of SmolLM2-135M-Instruct on a text.

    bench/perplexity.py [--text FILE] [--tokens N]

The model is published in bfloat16, so `--weights bf16` loses nothing of it.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
import onnx
import tokenizers
from numpy.typing import DTypeLike

from bench.runtimes import run_program
from bench.tables import Cells, print_table
from tools.fused_llama import SMOLLM, Array, Llama
from tools.published_models import hugging_face_file
from tools.values import write_inputs

# The file's float type, bits and accuracy level, and the flags that it is run with.
FILES: dict[str, tuple[DTypeLike, int | None, int, list[str]]] = {
    "float32": (np.float32, None, 0, ["", "--weights bf16", "--weights int8"]),
    "float16": (np.float16, None, 0, [""]),
    "4 bits": (np.float32, 4, 0, [""]),
    "4 bits, accuracy_level 4": (np.float32, 4, 4, [""]),
}


def log_probabilities(folder: Path, flags: str) -> Array:
    """Of the token after each but the last, for the model and inputs in the folder."""
    where = ["--inputs", str(folder), "--outputs", str(folder / "outputs"), *flags.split()]
    run_program("troupe", ["run", folder / "model.onnx", *where], cache=folder / "cache")
    logits = np.load(folder / "outputs" / "logits.npy")[0, :-1].astype(np.float32)
    logits -= logits.max(axis=1, keepdims=True)
    result: Array = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return result


def rows(llama: Llama, tokens: list[int]) -> Iterator[Cells]:
    choices: list[Array] = []
    for name, (dtype, bits, level, runs) in FILES.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder, model = Path(temporary), llama.to_onnx(dtype, bits, level)
            onnx.save(model, folder / "model.onnx")
            write_inputs(folder, model, llama.first_inputs(tokens, dtype))
            for flags in runs:
                logs = log_probabilities(folder, flags)
                perplexity = np.exp(-logs[np.arange(len(logs)), tokens[1:]].mean())
                choices.append(logs.argmax(axis=1))
                same = np.mean(choices[-1] == choices[0])
                yield [name, flags, f"{perplexity:.3f}", f"{same:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--text", type=Path, default=Path("/usr/share/common-licenses/Artistic"))
    parser.add_argument("--tokens", type=int, default=512)
    arguments = parser.parse_args()
    tokenizer = tokenizers.Tokenizer.from_file(str(hugging_face_file(SMOLLM, "tokenizer.json")))
    text = " ".join(arguments.text.read_text().split())
    tokens = tokenizer.encode(text).ids[: arguments.tokens]
    headings = ["file", "flags", "perplexity", "same likeliest token as float32"]
    print_table(headings, rows(Llama.published(), tokens))


if __name__ == "__main__":
    main()
