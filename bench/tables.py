"""Prints measurements as Markdown tables, each row as soon as it is known."""

import re
import statistics
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

Cells = list[str]


def with_unit(values: Sequence[float], unit: str) -> str:
    middle = statistics.median(values)
    return f"{middle:.0f} {unit}" if middle >= 100 else f"{middle:#.3g} {unit}"


def ratio_cells(above: Sequence[float], below: Sequence[float], goal: float) -> Cells:
    """Ratios are taken round by round, because a machine's speed drifts."""
    ratios = [a / b for a, b in zip(above, below)]
    middle = statistics.median(ratios)
    verdict = f"{goal:g}x" if middle >= goal else f"{goal:g}x, missed"
    return [f"**{middle:.2f}x** ({min(ratios):.2f}-{max(ratios):.2f})", verdict]


def print_machine() -> None:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"ONNX Runtime {version('onnxruntime')}; {cpu[1] if cpu else 'unknown CPU'}")


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Cells]) -> None:
    print()
    print_row(headings)
    print_row("---" for _ in headings)
    for row in rows:
        print_row(row)
