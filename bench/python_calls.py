#!/usr/bin/env python3
"""Prints what a small call from Python costs, beside ONNX Runtime's and PyTorch's.

PYTHONPATH=build/python python -m bench.python_calls

The row for PyTorch needs a Python that can import it.
"""

import argparse
import functools
import importlib
import statistics
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime
import troupe

from bench.tables import Cells, print_row, print_table

Call = Callable[[], Any]

CALLS_IN_ROUND = 2000
ADD = """<ir_version: 10, opset_import: ["" : 21]>
add (float[n] a, float[n] b) => (float[n] y) { y = Add (a, b) }"""


def session_call(runtime: Any, threads: int, x: Any) -> Call:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    session = runtime.InferenceSession(onnx.parser.parse_model(ADD).SerializeToString(), options)
    return functools.partial(session.run, None, {"a": x, "b": x})


def contests() -> Iterator[tuple[str, Call, Call, float]]:
    """Each is a name, Troupe's call, the other's, and the most that their ratio should be."""
    x = np.arange(16, dtype=np.float32)
    for threads, name in ((1, "one thread"), (0, "default threads")):
        ours, theirs = (session_call(runtime, threads, x) for runtime in (troupe, onnxruntime))
        yield f"one-node model, {name}; ONNX Runtime", ours, theirs, 1.5
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        print_row(["eager Add; PyTorch is not installed", "", "", "", ""])
        return
    tensor = torch.from_numpy(x)
    theirs = functools.partial(torch.add, tensor, tensor)
    yield "eager Add; PyTorch", functools.partial(troupe.ops.Add, x, x), theirs, 1


def microseconds(call: Call) -> float:
    return 1e6 * timeit.timeit(call, number=CALLS_IN_ROUND) / CALLS_IN_ROUND


def compare(ours: Call, theirs: Call, goal: float, rounds: int) -> Cells:
    assert np.array_equal(ours(), theirs())
    # Ratios are taken round by round, because a machine's speed drifts.
    pairs = [(microseconds(ours), microseconds(theirs)) for _ in range(rounds)]
    low, ratio, high = statistics.quantiles(our / their for our, their in pairs)
    times = [f"{statistics.median(side):.2f} us" for side in zip(*pairs)]
    verdict = f"at most {goal:g}x" + ("" if ratio <= goal else ", missed")
    return [*times, f"**{ratio:.2f}x** ({low:.2f}-{high:.2f})", verdict]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=101)
    rounds = parser.parse_args().rounds
    rows = ([name, *compare(ours, theirs, goal, rounds)] for name, ours, theirs, goal in contests())
    print_table(["call; rival", "Troupe", "rival", "ratio (quartiles)", "goal"], rows)


if __name__ == "__main__":
    main()
