#!/usr/bin/env python3
"""Runs Troupe, ONNX Runtime and OpenVINO in turns on the same models, and prints Markdown tables.

    bench/compare.py --models DIR                                    everything
    bench/compare.py --models DIR --rows '^resnet$' --threads 1 --sources legacy
    bench/compare.py --models DIR --rows zoo                         against both, many kinds

DIR is what `tools/export_models.py DIR --size full` and `tools/export_zoo.py DIR` wrote. The exit
status is 1 if a run failed or the outputs differed; a missed goal is only marked.
"""

import argparse
import itertools
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measurements import (
    Growth,
    Load,
    Measurement,
    Memory,
    Pipeline,
    Speed,
    SpeedOfBest,
    Trial,
)
from bench.models import SOURCES, ZOO, ZOO_TOKENS, Size, find_model
from bench.runtimes import Failed, machine_limits
from bench.tables import Cells, print_machine, print_table
from tools.places import DEV_CACHE
from tools.published_models import Unavailable


@dataclass(frozen=True)
class Row:
    name: str
    family: str
    measurement: Measurement
    threads: tuple[int, ...] = (1, 2)
    sources: tuple[str, ...] = SOURCES


AFTER_128 = Size(past=128)
ONE_SOURCE = ("legacy",)
ZOO_FAMILIES = (
    *("resnet50", "resnet50-qdq", "resnet50-qop", "resnet50-f16"),
    *("mobilenet", "mobilenet-qdq", "mobilenet-qop", "mobilenet-f16"),
    *("efficientnet", "efficientnet-qdq", "regnet", "convnext", "swin"),
    *("minilm", "minilm-qdq", "minilm-dynamic", "whisper", "wav2vec2", "lstm", "gru"),
)
OCR_SHAPES = {"ocr_det": (1, 3, 640, 640), "ocr_rec": (1, 3, 48, 320)}


def zoo_row(family: str) -> Row:
    size = Size(tokens=ZOO_TOKENS, shape=OCR_SHAPES.get(family, ()))
    # OpenVINO lacks some of ONNX Runtime's quantised operators.
    measurement = SpeedOfBest(size, has_openvino=not family.endswith("-qop"))
    source = "published" if family in OCR_SHAPES else ZOO
    return Row(f"zoo-{family}", family, measurement, sources=(source,))


ROWS = (
    Row("minilm-1x128", "bert", Speed(Size(1, 128), goal=1.15)),
    Row("minilm-1x16", "bert", Speed(Size(1, 16), goal=1.1)),
    Row("minilm-8x128", "bert", Speed(Size(8, 128), goal=1.1)),
    Row("resnet", "resnet", Speed(Size(), goal=1.1)),
    Row("gpt2-token", "gpt2", Speed(AFTER_128, goal=1.3)),
    Row("llama-token", "llama", Speed(AFTER_128, goal=1.5)),
    Row("llama-prefill-256", "llama", Speed(Size(1, 256), goal=1.1)),
    Row("silero-chunk", "silero", Speed(Size(), goal=1.3), threads=(1,)),
    *map(zoo_row, (*ZOO_FAMILIES, *OCR_SHAPES)),
    Row("load-llama", "llama", Load(AFTER_128, first_goal=3, cached_goal=10)),
    Row("memory-llama", "llama", Memory(AFTER_128, factor=1.15, allowance=50e6), threads=(2,)),
    Row("pipeline-minilm-1x128", "bert", Pipeline(Size(1, 128), goal=1.6), (1,), ("published",)),
    Row("growth-minilm-1x48", "bert", Growth(Size(1, 48)), (1,), ONE_SOURCE),
    Row("growth-resnet", "resnet", Growth(Size()), (1,), ONE_SOURCE),
    Row("growth-gpt2-token-after-100", "gpt2", Growth(Size(past=100)), (1,), ONE_SOURCE),
    Row("growth-llama-token-after-128", "llama", Growth(AFTER_128), (1,), ONE_SOURCE),
    Row("growth-llama-prefill-32", "llama", Growth(Size(1, 32)), (1,), ONE_SOURCE),
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows:\n  " + "\n  ".join(row.name for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--models", type=Path, default=DEV_CACHE / "models", metavar="DIR")
    parser.add_argument("--rows", default="", metavar="REGEX", help="matches a name's start")
    parser.add_argument("--threads", type=int, nargs="+", help="default: 1 and 2")
    parser.add_argument("--sources", "--exporters", nargs="+", choices=SOURCES)
    parser.add_argument("--rounds", type=int, default=5, help="turns for each runtime")
    parser.add_argument("--seconds", type=float, default=0.4, help="the length of a turn")
    arguments = parser.parse_args()
    arguments.rows = [row for row in ROWS if re.match(arguments.rows, row.name)]
    if not arguments.rows or arguments.rounds < 1:
        parser.error("that leaves nothing to measure; --help lists the rows")
    return arguments


def print_limits(thread_counts: Iterable[int]) -> None:
    print()
    for threads in thread_counts:
        limits = machine_limits(threads)
        arithmetic = f"{limits['flops_per_second'] / 1e9:.0f} GFLOP/s"
        print(f"Limits on {threads}: {arithmetic}, {limits['bytes_per_second'] / 1e9:.1f} GB/s.")


def measure(row: Row, arguments: argparse.Namespace, problems: list[str]) -> Iterator[Cells]:
    for source in arguments.sources or row.sources:
        try:
            model = find_model(row.family, source, arguments.models)
        except Unavailable as reason:
            print(f"skipped {row.name}: {reason}", file=sys.stderr)
            continue
        if model is None:
            continue
        # A cache of its own: neither filled by an earlier build, nor left behind.
        with tempfile.TemporaryDirectory(prefix="troupe-bench-") as folder:
            for threads in arguments.threads or row.threads:
                trial = Trial(model, threads, arguments.rounds, arguments.seconds, Path(folder))
                try:
                    for cells in row.measurement.measure(trial):
                        yield [row.name, source, str(threads), *cells]
                except Failed as failure:
                    problems.append(f"{row.name}, {source}, {threads} threads: {failure}")


def main() -> int:
    arguments = parse_arguments()
    problems: list[str] = []
    print_machine()
    for headings, rows in itertools.groupby(arguments.rows, lambda row: row.measurement.HEADINGS):
        lines = (cells for row in rows for cells in measure(row, arguments, problems))
        print_table(["work", "model", "threads", *headings], lines)
    print_limits(arguments.threads or (1, 2))
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
