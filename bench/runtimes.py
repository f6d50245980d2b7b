"""Times each runtime in a process of its own, so that no idle thread of one disturbs the other."""

import functools
import importlib
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnxruntime

from bench.models import Model
from tools.places import built_program
from tools.values import Value, read_outputs, write_inputs

Figures = dict[str, Any]
Flags = Sequence[str | int | Path]


class Failed(Exception):
    """A measurement could not be made."""


def run_program(name: str, arguments: Flags, cache: Path | None = None) -> str:
    environment = os.environ | ({"TROUPE_CACHE": str(cache)} if cache else {})
    command = [str(word) for word in (built_program(name), *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode != 0:
        raise Failed(f"{name} ended with status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


@functools.cache
def machine_limits(threads: int) -> Figures:
    return dict(json.loads(run_program("machine_limits", [threads])))


class Troupe:
    """The troupe command on one model and one request. It keeps its files in `folder`."""

    def __init__(self, model: Model, inputs: dict[str, Value], folder: Path) -> None:
        self.model = model
        self.folder = folder
        self.inputs = Path(tempfile.mkdtemp(dir=folder))
        write_inputs(self.inputs, model.outline, inputs)

    def _run(self, command: str, flags: Flags, cache: Path | None = None) -> str:
        arguments: Flags = [command, self.model.path, "--inputs", self.inputs, *flags]
        return run_program("troupe", arguments, cache or self.folder / "cache")

    def outputs(self, flags: Flags) -> list[Value]:
        with tempfile.TemporaryDirectory(dir=self.folder) as outputs:
            self._run("run", [*flags, "--outputs", outputs, "--format", "pb"])
            return read_outputs(Path(outputs), self.model.outline)

    def bench(self, requests: int, flags: Flags, cache: Path | None = None) -> Figures:
        return dict(
            json.loads(self._run("bench", [*flags, "--requests", requests, "--json"], cache))
        )

    def peak_bytes(self, flags: Flags) -> int:
        report = self.folder / "report.json"
        self._run("run", [*flags, "--report", report])
        return int(json.loads(report.read_text())["workers"][0]["peak_rss_bytes"])


class Peer:
    """Another runtime. It stays loaded, and asleep, while the others run."""

    def __init__(self, load: Callable[[Path, int], float], model: Model, threads: int) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.load_seconds = self._process.submit(load, model.path, threads).result()

    def outputs(self, inputs: dict[str, Value]) -> list[Value]:
        return self._process.submit(_outputs, inputs).result()

    def median_ms(self, inputs: dict[str, Value], requests: int) -> float:
        return self._process.submit(_median_ms, inputs, requests).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.shutdown()


class OnnxRuntime(Peer):
    """A session with all optimisations on."""

    def __init__(self, model: Model, threads: int) -> None:
        super().__init__(_load_onnxruntime, model, threads)

    def tokens_per_second(self, inputs: dict[str, Value], tokens: int) -> float:
        """Of a decoder's greedy loop, after a first step on these inputs."""
        return self._process.submit(_tokens_per_second, inputs, tokens).result()


class OpenVino(Peer):
    """Held to float32, since it would otherwise round to bfloat16 where the processor has that."""

    def __init__(self, model: Model, threads: int) -> None:
        super().__init__(_load_openvino, model, threads)


# The rest runs in the peer's process.

_session: Any = None


def _load_onnxruntime(path: Path, threads: int) -> float:
    global _session
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    start = time.perf_counter()
    _session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return time.perf_counter() - start


class _OpenVinoSession:
    def __init__(self, request: Any) -> None:
        self._request = request

    def run(self, _names: None, inputs: dict[str, Value]) -> Any:
        return self._request.infer(inputs).to_tuple()


def _load_openvino(path: Path, threads: int) -> float:
    global _session
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # no reports of its use
    openvino = importlib.import_module("openvino")
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    start = time.perf_counter()
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    _session = _OpenVinoSession(compiled.create_infer_request())
    return time.perf_counter() - start


def _outputs(inputs: dict[str, Value]) -> list[Value]:
    return list(_session.run(None, inputs))


def _median_ms(inputs: dict[str, Value], requests: int) -> float:
    seconds = []
    for _ in range(requests):
        start = time.perf_counter()
        _session.run(None, inputs)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds)


def _tokens_per_second(inputs: dict[str, Value], tokens: int) -> float:
    names = [port.name.replace("present", "past_key_values") for port in _session.get_outputs()]
    context = np.asarray(inputs["attention_mask"]).size
    times = []
    for length in range(context, context + tokens + 1):
        outputs = dict(zip(names, _session.run(None, inputs)))
        outputs["input_ids"] = outputs["logits"][:, -1:].argmax(-1)
        outputs["attention_mask"] = np.ones((1, length + 1), np.int64)
        outputs["position_ids"] = np.array([[length]])
        inputs = {name: outputs[name] for name in inputs}
        times.append(time.perf_counter())
    return tokens / (times[-1] - times[0])
