#!/usr/bin/env python3
"""Measures where the time of a decoder's step goes, and prints a Markdown table.

    python -m bench.step_costs MODEL [--rows REGEX] [-- FLAG...]

It reads a trace of `troupe generate`. The fixed share is all but products and attention, and has
the trace's own readings of the clock in it. Threads' waits for each other count with their kernel.
"""

import argparse
import bisect
import itertools
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.tables import Cells, print_table
from tools.places import built_program

PRODUCTS = re.compile(r"troupe\.(Linear|.*Expert)")
SCALING = ["products", "attention"]
FIXED = ["small kernels", "sampling", "planning", "between kernels", "between steps"]
# The quicker half of such runs count; other processes held up the rest. Each has its share of what
# only some steps do, such as waking the reader.
STEPS_IN_RUN = 8

Event = dict[str, Any]


@dataclass(frozen=True)
class Work:
    prompt: int
    tokens: int
    streams: int = 1
    flags: Sequence[object] = ()


ROWS = {
    "one stream": Work(16, 200),
    "one stream, sampled": Work(16, 200, flags=["--temperature", 0.8, "--top-p", 0.95]),
    "8 streams": Work(4, 48, streams=8),
    "after 4,000": Work(4000, 48),
    "prompts of 512": Work(512, 1, streams=8, flags=["--streams", 1]),
}


def traced_events(model: Path, work: Work, flags: Sequence[str]) -> list[Event]:
    random = np.random.default_rng(0)
    words: list[object] = [built_program(), "generate", model, "--stop-ids", "", "--no-speculation"]
    for _ in range(work.streams):
        words += ["--prompt-ids", ",".join(map(str, random.integers(1000, size=work.prompt)))]
    with tempfile.NamedTemporaryFile(suffix=".json") as trace:
        words += ["--max-tokens", work.tokens, "--trace", trace.name, *work.flags, *flags]
        subprocess.run([str(word) for word in words], check=True, stdout=subprocess.DEVNULL)
        events = json.loads(Path(trace.name).read_text())["traceEvents"]
    return sorted((event for event in events if "dur" in event), key=lambda event: event["ts"])


def part_of(kernel: str) -> str:
    if PRODUCTS.match(kernel):
        return "products"
    others = {"troupe.PagedAttention": "attention", "troupe.SampleTokens": "sampling"}
    return others.get(kernel, "small kernels")


def costs_of_step(events: Sequence[Event], period: float) -> Counter[str]:
    """In nanoseconds. After the last kernel, its stage only writes the trace, which is left out."""
    costs: Counter[str] = Counter()
    kernels = [event for event in events if event["cat"] == "kernel"]
    for kernel in kernels:
        costs[part_of(kernel["name"])] += round(1000 * kernel["dur"])
    for before, after in itertools.pairwise(kernels):
        costs["between kernels"] += round(1000 * (after["ts"] - before["ts"] - before["dur"]))
    planning = sum(event["dur"] for event in events if event["name"] == "infer shapes")
    end = max(event["ts"] + event["dur"] for event in events if event["cat"] == "stage")
    costs["planning"] = round(1000 * planning)
    costs["between steps"] = round(1000 * (period - (end - kernels[0]["ts"]) - planning))
    return costs


def steps_of(events: Sequence[Event]) -> Iterator[Counter[str]]:
    times = [event["ts"] for event in events]
    starts = [event["ts"] for event in events if event["name"] == "step"]
    for start, end in itertools.pairwise(starts):
        own = events[bisect.bisect_left(times, start) : bisect.bisect_left(times, end)]
        yield costs_of_step(own, end - start)


def measure(model: Path, work: Work, flags: Sequence[str]) -> Cells:
    steps = list(steps_of(traced_events(model, work, flags)))
    if work.tokens > 1:
        steps = steps[1 - work.tokens :]
    runs = [steps[first : first + STEPS_IN_RUN] for first in range(0, len(steps), STEPS_IN_RUN)]
    runs.sort(key=lambda run: sum(step.total() for step in run) / len(run))
    quickest = list(itertools.chain(*runs[: (len(runs) + 1) // 2]))
    means = {part: np.mean([step[part] for step in quickest]) for part in SCALING + FIXED}
    # A run that plans is seldom among the quickest.
    means["planning"] = np.mean([step["planning"] for step in steps])
    total = sum(means.values())
    shares = [f"{mean / total:.1%}" for mean in means.values()]
    return [
        f"{total / 1e6:.2f} ms",
        *shares,
        f"**{sum(means[part] for part in FIXED) / total:.1%}**",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--rows", default="", metavar="REGEX", help="matches a name's start")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    arguments, flags = parser.parse_args(words[:split]), words[split + 1 :]
    rows = (
        [name, *measure(arguments.model, work, flags)]
        for name, work in ROWS.items()
        if re.match(arguments.rows, name)
    )
    print_table(["row", "a step", *SCALING, *FIXED, "fixed share"], rows)


if __name__ == "__main__":
    main()
