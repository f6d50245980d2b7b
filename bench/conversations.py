#!/usr/bin/env python3
"""Measures what sharing steps, pages and guesses gains, and prints a Markdown table.

PYTHONPATH=build/python python -m bench.conversations [--format 4bit] [--rows REGEX]

The wide model has random weights: eight layers as wide as a 1B Llama's, too large for any cache.
The rows on real text download SmolLM2-135M-Instruct.
"""

import argparse
import contextlib
import itertools
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import troupe

from bench.tables import Cells, print_table, ratio_cells, with_unit
from tools.fused_llama import SMOLLM, Llama
from tools.places import DEV_CACHE

STREAMS = 8
LONG_PROMPT = 2000
VOCABULARY = 49152
PIPELINE: dict[str, Any] = {"local": 2, "threads": 1, "placement": "pipeline"}
FORMATS: dict[str, dict[str, Any]] = {
    "float16": {"dtype": np.float16},
    "4bit": {"bits": 4, "accuracy_level": 4},
}
TO_REWRITE = (
    "The harbour wakes before the town does. Boats that went out at dusk come back heavy, and the "
    "gulls follow them in. On the quay, the buyers walk along the crates with their collars turned "
    "up, saying little. By the time the bakery opens, the catch has been weighed, sold and packed "
    "in ice, and the crews have gone home to sleep. Only the nets remain, spread over the railings "
    "to dry, and the smell of salt and diesel that never quite leaves the street."
)


def wide_model(form: str) -> Path:
    path = DEV_CACHE / "models" / f"wide_{form}.onnx"
    if not path.exists():
        llama = Llama.random(2048, heads=32, key_heads=8, layers=8, words=VOCABULARY, inner=8192)
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(llama.to_onnx(**FORMATS[form]), path.with_suffix(".part"), "protobuf")
        path.with_suffix(".part").rename(path)
    return path


def arrivals(tokens: Iterable[object]) -> list[float]:
    return [time.perf_counter() for _ in tokens]


def rate_of(times: Sequence[float]) -> float:
    return (len(times) - 1) / (times[-1] - times[0])


class Bench(contextlib.ExitStack):
    def __init__(self, model: Path, rounds: int, tokens: int) -> None:
        super().__init__()
        self.model, self.rounds, self.tokens = model, rounds, tokens
        self.random = np.random.default_rng(0)

    def generator(self, model: Path | str | None = None, **options: Any) -> troupe.Generator:
        """Guessing is off unless asked for, since random weights may repeat themselves."""
        options = {"threads": 2, "speculation": False} | options
        generator = self.enter_context(troupe.Generator(model or self.model, **options))
        list(generator.generate(self.prompt(64), max_tokens=4))
        return generator

    def prompt(self, length: int) -> list[int]:
        """One that is in no cache."""
        return [int(token) for token in self.random.integers(VOCABULARY, size=length)]

    def rate(self, generator: troupe.Generator, streams: int, **sampling: Any) -> float:
        """Of all streams together, while all of them run."""
        answers = [
            generator.generate(self.prompt(16), max_tokens=self.tokens, stop_ids=[], **sampling)
            for _ in range(streams)
        ]
        with ThreadPoolExecutor(streams) as threads:
            times = list(threads.map(arrivals, answers))
        begin, end = max(own[0] for own in times), min(own[-1] for own in times)
        return sum(rate_of([at for at in own if begin <= at <= end]) for own in times)

    def seconds_to_answer(self, generator: troupe.Generator, prompt: list[int]) -> float:
        start = time.perf_counter()
        list(generator.generate(prompt, max_tokens=1))
        return time.perf_counter() - start

    def prompt_rate(self, generator: troupe.Generator) -> float:
        return LONG_PROMPT / self.seconds_to_answer(generator, self.prompt(LONG_PROMPT))

    def compare(self, both: Callable[[], tuple[float, float]], unit: str, goal: float) -> Cells:
        left, right = zip(*(both() for _ in range(self.rounds)))
        return [with_unit(left, unit), with_unit(right, unit), *ratio_cells(left, right, goal)]


def streams_against_one(bench: Bench) -> Cells:
    one = bench.generator()
    return bench.compare(lambda: (bench.rate(one, STREAMS), bench.rate(one, 1)), "/s", 4)


def pipelined_streams(bench: Bench) -> Cells:
    two, one = bench.generator(**PIPELINE), bench.generator()
    return bench.compare(lambda: (bench.rate(two, STREAMS), bench.rate(one, STREAMS)), "/s", 0.85)


def pipelined_prompt(bench: Bench) -> Cells:
    two, one = bench.generator(**PIPELINE), bench.generator()
    return bench.compare(lambda: (bench.prompt_rate(two), bench.prompt_rate(one)), "/s", 0.85)


def prompt_against_gap(bench: Bench, **where: Any) -> Cells:
    """A long prompt's time, against the longest wait of a stream that runs meanwhile."""
    generator = bench.generator(**where)

    def both() -> tuple[float, float]:
        is_read = threading.Event()
        stream = generator.generate(bench.prompt(16), stop_ids=[])
        times = arrivals([next(stream)])
        with contextlib.closing(stream), ThreadPoolExecutor(1) as thread:
            later = thread.submit(
                arrivals, itertools.takewhile(lambda _: not is_read.is_set(), stream)
            )
            seconds = bench.seconds_to_answer(generator, bench.prompt(LONG_PROMPT))
            is_read.set()
            times += later.result()
        return seconds, float(np.diff(times).max())

    return bench.compare(both, "s", 10)


def first_turn_against_second(bench: Bench) -> Cells:
    generator = bench.generator()

    def both() -> tuple[float, float]:
        shared = bench.prompt(1000)
        first = bench.seconds_to_answer(generator, shared + bench.prompt(20))
        return first, bench.seconds_to_answer(generator, shared + bench.prompt(20))

    return bench.compare(both, "s", 10)


def guessing_at_random_text(bench: Bench) -> Cells:
    on, off = bench.generator(speculation=True), bench.generator()
    return bench.compare(
        lambda: (bench.rate(on, 1, temperature=1), bench.rate(off, 1, temperature=1)), "/s", 0.97
    )


def guessing_at_repeated_text(bench: Bench) -> Cells:
    """Random weights cannot copy a text, so a bias makes them repeat one token."""
    on, off = bench.generator(speculation=True), bench.generator()
    bias = {"logit_bias": {7: 100}}
    return bench.compare(lambda: (bench.rate(on, 1, **bias), bench.rate(off, 1, **bias)), "/s", 1.8)


def guessing_at_answer(bench: Bench, question: str, goal: float, **sampling: Any) -> Cells:
    on, off = bench.generator(SMOLLM, speculation=True), bench.generator(SMOLLM)
    prompt = on.apply_chat_template([{"role": "user", "content": question}])

    def rate(generator: troupe.Generator) -> float:
        return rate_of(arrivals(generator.generate(prompt, max_tokens=128, **sampling)))

    return bench.compare(lambda: (rate(on), rate(off)), "/s", goal)


ROWS: dict[str, Callable[[Bench], Cells]] = {
    "streams": streams_against_one,
    "pipelined-streams": pipelined_streams,
    "pipelined-prompt": pipelined_prompt,
    "gap": prompt_against_gap,
    "pipelined-gap": lambda bench: prompt_against_gap(bench, **PIPELINE),
    "second-turn": first_turn_against_second,
    "guessing-random": guessing_at_random_text,
    "guessing-repeated": guessing_at_repeated_text,
    "text-rewritten": lambda bench: guessing_at_answer(
        bench, f"Correct the spelling of this text, and change nothing else:\n\n{TO_REWRITE}", 1.8
    ),
    "text-free": lambda bench: guessing_at_answer(
        bench, "Write a long story about a lighthouse keeper.", 0.97, temperature=0.7, seed=1
    ),
}


def measured_rows(arguments: argparse.Namespace) -> Iterator[Cells]:
    for name, measure in ROWS.items():
        if re.match(arguments.rows, name):
            with Bench(wide_model(arguments.format), arguments.rounds, arguments.tokens) as bench:
                yield [name, *measure(bench)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows:\n  " + "\n  ".join(ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--format", choices=FORMATS, default="float16", help="of the wide model")
    parser.add_argument("--rows", default="", metavar="REGEX", help="matches a name's start")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side")
    parser.add_argument("--tokens", type=int, default=48, help="how many each stream makes")
    rows = measured_rows(parser.parse_args())
    print_table(["row", "this", "the other", "ratio (spread)", "goal"], rows)


if __name__ == "__main__":
    main()
