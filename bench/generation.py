#!/usr/bin/env python3
"""Measures `troupe generate` in tokens per second, and prints a Markdown table.

    bench/generation.py MODEL.onnx                                  everything
    bench/generation.py MODEL.onnx --rows float32 -- FLAG...        with more flags for Troupe

A rate runs from the first new token to the last, so it leaves out loading and the prompt.
The 4-bit rows download SmolLM2-135M-Instruct, and write it with ONNX Runtime's operators.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
import onnx

from bench.models import SMALLEST_VOCABULARY, Model, Size
from bench.runtimes import Failed, Flags, OnnxRuntime, Troupe, machine_limits
from bench.tables import Cells, print_machine, print_table, ratio_cells, with_unit
from tools.fused_llama import Llama
from tools.places import built_program
from tools.published_models import Unavailable

SHORT_CONTEXT = 128
LONG_CONTEXT = 2048
PROMPT = 256
ONE_THREAD: Flags = ["--threads", 1]
BFLOAT16: Flags = [*ONE_THREAD, "--weights", "bf16"]
TWO_WORKERS: Flags = [*ONE_THREAD, "--local", 2, "--placement", "pipeline"]


@dataclass(frozen=True)
class Bench:
    model: Model
    tokens: int
    rounds: int
    flags: Flags
    folder: Path = Path()  # for the rows that write files

    def in_four_bits(self, accuracy_level: int) -> "Bench":
        path = self.folder / f"four_bits_{accuracy_level}.onnx"
        if not path.exists():
            onnx.save(Llama.published().to_onnx(bits=4, accuracy_level=accuracy_level), path)
        return replace(self, model=Model("published", path))

    def arrivals(self, context: int, flags: Flags, streams: int = 1) -> list[float]:
        """When each token of the first stream came, and then when the last stream ended."""
        prompt = np.random.default_rng(0).integers(SMALLEST_VOCABULARY, size=context)
        words: list[object] = [built_program(), "generate", self.model.path, "--stop-ids", ""]
        words += ["--prompt-ids", ",".join(map(str, prompt))] * streams
        # Random weights may repeat themselves, which guessing would make look like speed.
        words += ["--no-speculation", "--max-tokens", self.tokens + 1, *flags, *self.flags]
        times: list[float] = []
        with subprocess.Popen([str(word) for word in words], stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            while text := os.read(process.stdout.fileno(), 1 << 16):
                times += [time.perf_counter()] * text.count(b" ")
        if process.returncode != 0:
            raise Failed(f"troupe ended with status {process.returncode}")
        return [*times[: self.tokens + 1], times[-1]]

    def rate(self, context: int, flags: Flags, streams: int = 1) -> float:
        """Of all streams together."""
        times = self.arrivals(context, flags, streams)
        return streams * self.tokens / (times[-1] - times[0])

    def compare(self, ours: Callable[[], float], theirs: Callable[[], float], goal: float) -> Cells:
        left, right = zip(*((ours(), theirs()) for _ in range(self.rounds)))
        return [with_unit(left, "/s"), with_unit(right, "/s"), *ratio_cells(left, right, goal)]


def against_onnxruntime(bench: Bench, context: int, flags: Flags, goal: float) -> Cells:
    inputs = bench.model.inputs(Size(past=context))
    with OnnxRuntime(bench.model, threads=1) as rival:
        return bench.compare(
            lambda: bench.rate(context, flags),
            lambda: rival.tokens_per_second(inputs, bench.tokens),
            goal,
        )


def prompt_against_onnxruntime(bench: Bench) -> Cells:
    """Both sides run the file as it is, and so compute every position's logits."""
    inputs, requests = bench.model.inputs(Size(tokens=PROMPT)), 2
    troupe = Troupe(bench.model, inputs, bench.folder)
    with OnnxRuntime(bench.model, threads=1) as rival:
        rival.median_ms(inputs, 1)
        return bench.compare(
            lambda: (
                1000 * PROMPT / troupe.bench(requests, [*ONE_THREAD, *bench.flags])["median_ms"]
            ),
            lambda: 1000 * PROMPT / rival.median_ms(inputs, requests),
            goal=1,
        )


def against_bandwidth(bench: Bench) -> Cells:
    caches = bench.model.inputs(Size(past=SHORT_CONTEXT + bench.tokens // 2)).values()
    bytes_read = bench.model.bytes_read + sum(np.asarray(cache).nbytes for cache in caches)

    def limit() -> float:
        machine_limits.cache_clear()  # It drifts, as the other side does.
        return float(machine_limits(2)["bytes_per_second"] / bytes_read)

    return bench.compare(lambda: bench.rate(SHORT_CONTEXT, ["--threads", 2]), limit, goal=0.85)


def against_one_worker(bench: Bench) -> Cells:
    return bench.compare(
        lambda: bench.rate(SHORT_CONTEXT, TWO_WORKERS),
        lambda: bench.rate(SHORT_CONTEXT, [*ONE_THREAD, "--local", 1]),
        goal=0.95,
    )


def against_two_processes(bench: Bench) -> Cells:
    context = 1  # One stream's prompt would hold up the other's first tokens.

    def theirs() -> float:
        with ThreadPoolExecutor(2) as threads:
            return sum(threads.map(lambda _: bench.rate(context, ONE_THREAD), range(2)))

    return bench.compare(lambda: bench.rate(context, TWO_WORKERS, 2), theirs, goal=0.9)


ROWS: dict[str, Callable[[Bench], Cells]] = {
    "float32-128": lambda bench: against_onnxruntime(bench, SHORT_CONTEXT, ONE_THREAD, 1.5),
    "float32-2048": lambda bench: against_onnxruntime(bench, LONG_CONTEXT, ONE_THREAD, 1.5),
    "bf16-128": lambda bench: against_onnxruntime(bench, SHORT_CONTEXT, BFLOAT16, 2.5),
    "bf16-2048": lambda bench: against_onnxruntime(bench, LONG_CONTEXT, BFLOAT16, 2.5),
    "4bit-level0-128": lambda bench: against_onnxruntime(
        bench.in_four_bits(0), SHORT_CONTEXT, ONE_THREAD, 1
    ),
    "4bit-level4-128": lambda bench: against_onnxruntime(
        bench.in_four_bits(4), SHORT_CONTEXT, ONE_THREAD, 1
    ),
    "4bit-level0-prompt": lambda bench: prompt_against_onnxruntime(bench.in_four_bits(0)),
    "4bit-level4-prompt": lambda bench: prompt_against_onnxruntime(bench.in_four_bits(4)),
    "bandwidth-two-threads": against_bandwidth,
    "one-worker": against_one_worker,
    "two-processes": against_two_processes,
}


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows; those with a format are against ONNX Runtime:\n  " + "\n  ".join(ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("--rows", default="", metavar="REGEX", help="matches a name's start")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side")
    parser.add_argument("--tokens", type=int, default=32, help="how many a turn times")
    end = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_args(words[:end])
    arguments.flags = words[end + 1 :]
    arguments.rows = [name for name in ROWS if re.match(arguments.rows, name)]
    if not arguments.rows or min(arguments.rounds, arguments.tokens) < 1:
        parser.error("that leaves nothing to measure; --help lists the rows")
    return arguments


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Unless a cache is named, it holds one that no earlier build has filled."""
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as folder:
        os.environ.setdefault("TROUPE_CACHE", str(Path(folder, "cache")))
        yield Path(folder)


def main() -> int:
    arguments = parse_arguments(sys.argv[1:])
    print_machine()
    with scratch_folder() as folder:
        model = Model("legacy", arguments.model)
        bench = Bench(model, arguments.tokens, arguments.rounds, arguments.flags, folder)
        rows = ([name, *ROWS[name](bench)] for name in arguments.rows)
        try:
            print_table(["row", "Troupe", "the other", "speed (spread)", "goal"], rows)
        except (Failed, Unavailable) as failure:
            print(f"error: {failure}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
