#!/usr/bin/env python3
"""Measures `troupe generate` in tokens per second, and prints a Markdown table.

    bench/generation.py MODEL.onnx                                  everything
    bench/generation.py MODEL.onnx --rows onnxruntime -- FLAG...    with more flags for Troupe

A rate runs from the first new token to the last, so it leaves out loading and the prompt.
"""

import argparse
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
import onnxruntime

from bench.compare import print_machine, print_row
from bench.measurements import Cells, ratio_cells, with_unit
from bench.models import SMALLEST_VOCABULARY, Model, Size
from bench.runtimes import Failed, Flags, machine_limits
from tools.places import built_program

SHORT_CONTEXT = 128
LONG_CONTEXT = 2048
ONE_THREAD: Flags = ["--threads", 1]
TWO_WORKERS: Flags = [*ONE_THREAD, "--local", 2, "--placement", "pipeline"]


@dataclass(frozen=True)
class Bench:
    model: Model
    tokens: int
    rounds: int
    flags: Flags

    def arrivals(self, context: int, flags: Flags, streams: int = 1) -> list[float]:
        """When each token of the first stream came, and then when the last stream ended."""
        prompt = np.random.default_rng(0).integers(SMALLEST_VOCABULARY, size=context)
        words: list[object] = [built_program(), "generate", self.model.path, "--stop-ids", ""]
        words += ["--prompt-ids", ",".join(map(str, prompt))] * streams
        words += ["--max-tokens", self.tokens + 1, *flags, *self.flags]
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


def onnxruntime_rate(model: Model, context: int, tokens: int) -> float:
    """A greedy loop from a cache of that length. Each step's outputs are the next one's inputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.path, options, providers=["CPUExecutionProvider"])
    names = [port.name.replace("present", "past_key_values") for port in session.get_outputs()]
    inputs = model.inputs(Size(past=context))
    times = []
    for length in range(context + 1, context + tokens + 2):
        outputs = dict(zip(names, session.run(None, inputs)))
        outputs["input_ids"] = outputs["logits"][:, -1:].argmax(-1)
        outputs["attention_mask"] = np.ones((1, length + 1), np.int64)
        outputs["position_ids"] = np.array([[length]])
        inputs = {name: outputs[name] for name in inputs}
        times.append(time.perf_counter())
    return tokens / (times[-1] - times[0])


def against_onnxruntime(bench: Bench, context: int) -> Cells:
    def theirs() -> float:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            model = Model(bench.model.source, bench.model.path)
            return process.submit(onnxruntime_rate, model, context, bench.tokens).result()

    return bench.compare(lambda: bench.rate(context, ONE_THREAD), theirs, goal=1.5)


def against_bandwidth(bench: Bench) -> Cells:
    caches = bench.model.inputs(Size(past=SHORT_CONTEXT + bench.tokens // 2)).values()
    bytes_read = bench.model.bytes_read + sum(np.asarray(cache).nbytes for cache in caches)
    limit = machine_limits(2)["bytes_per_second"] / bytes_read
    return bench.compare(lambda: bench.rate(SHORT_CONTEXT, ["--threads", 2]), lambda: limit, 0.85)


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
    "onnxruntime-128": lambda bench: against_onnxruntime(bench, SHORT_CONTEXT),
    "onnxruntime-2048": lambda bench: against_onnxruntime(bench, LONG_CONTEXT),
    "bandwidth-two-threads": against_bandwidth,
    "one-worker": against_one_worker,
    "two-processes": against_two_processes,
}


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows, by what Troupe is compared with:\n  " + "\n  ".join(ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("--rows", default="", metavar="REGEX", help="matches a name's start")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side")
    parser.add_argument("--tokens", type=int, default=48, help="how many a turn times")
    end = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_args(words[:end])
    arguments.flags = words[end + 1 :]
    arguments.rows = [name for name in ROWS if re.match(arguments.rows, name)]
    if not arguments.rows or min(arguments.rounds, arguments.tokens) < 1:
        parser.error("that leaves nothing to measure; --help lists the rows")
    return arguments


def table(arguments: argparse.Namespace) -> Iterator[Cells]:
    headings = ["against", "Troupe", "the other", "speed (spread)", "goal"]
    yield headings
    yield ["---"] * len(headings)
    model = Model("legacy", arguments.model)
    bench = Bench(model, arguments.tokens, arguments.rounds, arguments.flags)
    for name in arguments.rows:
        yield [name, *ROWS[name](bench)]


def main() -> int:
    arguments = parse_arguments(sys.argv[1:])
    print_machine()
    print()
    # A cache of its own unless one is named: neither filled by an earlier build, nor left behind.
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as cache:
        os.environ.setdefault("TROUPE_CACHE", cache)
        try:
            for cells in table(arguments):
                print_row(cells)
        except Failed as failure:
            print(f"error: {failure}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
