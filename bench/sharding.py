#!/usr/bin/env python3
"""Compares one stream sharded over two one-thread workers with one process, in tokens per second.

    bench/sharding.py               a Llama of hidden size 2048, with random weights
    bench/sharding.py MODEL.onnx    any other decoder

The Llama and the weight cache take 4 GB in the temporary folder while it runs.
"""

import argparse
import functools
import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import onnx

from bench.generation import ONE_THREAD, SHORT_CONTEXT, Bench, scratch_folder
from bench.models import Model
from bench.runtimes import Flags
from bench.tables import Cells, print_machine, print_table
from tools.fused_llama import Llama

SHARDED: Flags = [*ONE_THREAD, "--local", 2, "--placement", "tensor"]
# What it is compared with, and the ratio that it should reach.
RIVALS: dict[str, tuple[Flags, float]] = {
    "one process of two threads": (["--threads", 2], 0.8),
    "one process of one thread": (ONE_THREAD, 1.0),
}


def write_wide_llama(path: Path) -> Path:
    """Four of the 22 layers of TinyLlama."""
    llama = Llama.random(width=2048, heads=32, key_heads=4, layers=4, words=32000)
    onnx.save(llama.to_onnx(), path)
    return path


def rows(bench: Bench) -> Iterator[Cells]:
    sharded = functools.partial(bench.rate, SHORT_CONTEXT, SHARDED)
    for name, (flags, goal) in RIVALS.items():
        rival = functools.partial(bench.rate, SHORT_CONTEXT, flags)
        yield [name, *bench.compare(sharded, rival, goal)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path, nargs="?", metavar="MODEL")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side")
    parser.add_argument("--tokens", type=int, default=32, help="how many a turn times")
    arguments = parser.parse_args()
    print_machine()
    with scratch_folder() as folder:
        path = arguments.model or write_wide_llama(folder / "model.onnx")
        bench = Bench(Model("legacy", path), arguments.tokens, arguments.rounds, [])
        print_table(["against", "sharded", "the other", "speed (spread)", "goal"], rows(bench))


if __name__ == "__main__":
    main()
