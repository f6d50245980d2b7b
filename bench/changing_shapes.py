#!/usr/bin/env python3
"""Compares the peak memory of Troupe and ONNX Runtime where every request has other sizes.

Each runs the same requests on one thread, in a Python process of its own.
"""

import importlib
import multiprocessing
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.tables import Cells, print_table, with_unit
from tools import published_models
from tools.places import ROOT

REQUESTS = 25
Request = Callable[[np.random.Generator], dict[str, Any]]


def phonemes(random: np.random.Generator) -> dict[str, Any]:
    length = random.integers(20, 160)
    return {
        "input": random.integers(1, 100, (1, length)),
        "input_lengths": np.array([length]),
        "scales": np.array([0, 1, 0], np.float32),  # no noise, so that both speak alike
    }


def page(random: np.random.Generator) -> dict[str, Any]:
    return {"x": random.standard_normal((1, 3, *(32 * random.integers(10, 30, 2))), np.float32)}


def lines(random: np.random.Generator) -> dict[str, Any]:
    shape = (random.integers(1, 7), 3, 48, random.integers(100, 900))
    return {"x": random.standard_normal(shape, np.float32)}


def serve(runtime: str, model: Path, request: Request) -> tuple[float, float]:
    """Gives the peak in megabytes, and the seconds that all requests took."""
    sys.path.insert(0, str(ROOT / "build" / "python"))
    module = importlib.import_module(runtime)
    options = module.SessionOptions()
    options.intra_op_num_threads = 1
    session = module.InferenceSession(str(model), options)
    random = np.random.default_rng(0)
    start = time.process_time()
    for _ in range(REQUESTS):
        session.run(None, request(random))
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(peak) * 1024 / 1e6, time.process_time() - start


def rows() -> Iterator[Cells]:
    works = (
        ("Piper", published_models.hugging_face_file(*published_models.PIPER), phonemes),
        ("PP-OCRv4, detection", published_models.paddle_ocr("det"), page),
        ("PP-OCRv4, recognition", published_models.paddle_ocr("rec"), lines),
    )
    for name, model, request in works:
        cells = [name]
        for runtime in ("troupe", "onnxruntime"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                peak, seconds = process.submit(serve, runtime, model, request).result()
            cells.append(f"{with_unit([peak], 'MB')}, {with_unit([seconds], 's')}")
        yield cells


if __name__ == "__main__":
    print_table(["model", "Troupe", "ONNX Runtime"], rows())
