"""The kinds of comparison. Each yields the cells of Markdown rows."""

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.models import Model, Size
from bench.runtimes import Failed, Flags, OnnxRuntime, OpenVino, Troupe, machine_limits
from bench.tables import Cells, ratio_cells, with_unit
from tools.values import Value, difference

FEWEST_REQUESTS = 3
MEGABYTE = 1e6


@dataclass(frozen=True)
class Trial:
    """One model on one number of threads."""

    model: Model
    threads: int
    rounds: int
    round_seconds: float
    folder: Path

    @property
    def flags(self) -> Flags:
        return ["--threads", self.threads]

    def troupe(self, size: Size) -> Troupe:
        return Troupe(self.model, self.model.inputs(size), self.folder)

    def requests_in_round(self, milliseconds: float) -> int:
        return max(FEWEST_REQUESTS, round(1000 * self.round_seconds / milliseconds))

    def check(self, got: list[Value], want: list[Value]) -> None:
        if problem := difference(got, want, self.model.tolerance, self.model.tolerance):
            raise Failed(f"the outputs differ: {problem}")


def share_of_limit(trial: Trial, flops: float, milliseconds: float) -> str:
    """Over 100% where weights stay in a CPU cache, or an algorithm saves multiplications."""
    limits = machine_limits(trial.threads)
    seconds, limit = max(
        (flops / limits["flops_per_second"], "arithmetic"),
        (trial.model.bytes_read / limits["bytes_per_second"], "bandwidth"),
    )
    return f"{1000 * seconds / milliseconds:.0%} of {limit}"


@dataclass(frozen=True)
class Speed:
    HEADINGS = ("Troupe", "ONNX Runtime", "speed (spread)", "goal", "share of the limit")

    size: Size
    goal: float

    def measure(self, trial: Trial) -> Iterator[Cells]:
        inputs = trial.model.inputs(self.size)
        troupe = trial.troupe(self.size)
        ours: list[float] = []
        theirs: list[float] = []
        with OnnxRuntime(trial.model, trial.threads) as rival:
            want = rival.outputs(inputs)
            trial.check(troupe.outputs(trial.flags), want)
            requests = trial.requests_in_round(rival.median_ms(inputs, 2))
            for _ in range(trial.rounds):
                figures = troupe.bench(requests, trial.flags)
                ours.append(figures["median_ms"])
                theirs.append(rival.median_ms(inputs, requests))
        share = share_of_limit(trial, figures["flops"], statistics.median(ours))
        times = [with_unit(ours, "ms"), with_unit(theirs, "ms")]
        yield [*times, *ratio_cells(theirs, ours, self.goal), share]


def check_direction(got: Value, want: Value, least_cosine: float) -> None:
    a, b = (np.asarray(value, np.float64).ravel() for value in (got, want))
    if a.shape != b.shape or not a @ b >= least_cosine * np.linalg.norm(a) * np.linalg.norm(b):
        raise Failed(f"the outputs' cosine is below {least_cosine}")


@dataclass(frozen=True)
class SpeedOfBest:
    """Against whichever of ONNX Runtime and OpenVINO is faster in each round."""

    HEADINGS = (
        "Troupe",
        "ONNX Runtime",
        "OpenVINO",
        "speed (spread)",
        "goal",
        "share of the limit",
    )
    GOAL = 1.0
    # One step of quantisation in an early layer moves all that follows it a little.
    LEAST_COSINE = 0.99

    size: Size
    has_openvino: bool = True

    def measure(self, trial: Trial) -> Iterator[Cells]:
        inputs = trial.model.inputs(self.size)
        troupe = trial.troupe(self.size)
        kinds = (OnnxRuntime, OpenVino) if self.has_openvino else (OnnxRuntime,)
        ours: list[float] = []
        rounds: list[list[float]] = []
        with ExitStack() as stack:
            peers = [stack.enter_context(kind(trial.model, trial.threads)) for kind in kinds]
            want = peers[0].outputs(inputs)[0]
            check_direction(troupe.outputs(trial.flags)[0], want, self.LEAST_COSINE)
            requests = trial.requests_in_round(min(peer.median_ms(inputs, 2) for peer in peers))
            for _ in range(trial.rounds):
                figures = troupe.bench(requests, trial.flags)
                ours.append(figures["median_ms"])
                rounds.append([peer.median_ms(inputs, requests) for peer in peers])
        times = [with_unit(column, "ms") for column in (ours, *zip(*rounds))]
        if not self.has_openvino:
            times.append("")
        share = share_of_limit(trial, figures["flops"], statistics.median(ours))
        yield [*times, *ratio_cells([min(each) for each in rounds], ours, self.GOAL), share]


@dataclass(frozen=True)
class Load:
    """The model's file is in the system's page cache for both."""

    HEADINGS = ("cache", "Troupe", "ONNX Runtime", "speed (spread)", "goal")
    MOST_ROUNDS = 3

    size: Size
    first_goal: float
    cached_goal: float

    def measure(self, trial: Trial) -> Iterator[Cells]:
        troupe = trial.troupe(self.size)
        first: list[float] = []
        cached: list[float] = []
        theirs: list[float] = []
        for _ in range(min(trial.rounds, self.MOST_ROUNDS)):
            with OnnxRuntime(trial.model, trial.threads) as rival:
                theirs.append(rival.load_seconds)
            with tempfile.TemporaryDirectory(dir=trial.folder) as cache:
                for ours in (first, cached):
                    ours.append(troupe.bench(1, trial.flags, Path(cache))["load_seconds"])
        rows = (("empty", first, self.first_goal), ("filled", cached, self.cached_goal))
        for name, ours, goal in rows:
            times = [with_unit(ours, "s"), with_unit(theirs, "s")]
            yield [name, *times, *ratio_cells(theirs, ours, goal)]


@dataclass(frozen=True)
class Memory:
    HEADINGS = ("peak, cached", "weights", "goal")

    size: Size
    factor: float
    allowance: float

    def measure(self, trial: Trial) -> Iterator[Cells]:
        troupe = trial.troupe(self.size)
        troupe.peak_bytes(trial.flags)
        peak = troupe.peak_bytes(trial.flags)
        weights = trial.model.weight_bytes
        most = self.factor * weights + self.allowance
        cells = [with_unit([amount / MEGABYTE], "MB") for amount in (peak, weights, most)]
        yield cells if peak <= most else [*cells[:-1], f"{cells[-1]}, missed"]


@dataclass(frozen=True)
class Pipeline:
    HEADINGS = ("two workers", "one worker", "throughput (spread)", "goal")
    IN_FLIGHT = 4

    size: Size
    goal: float

    def measure(self, trial: Trial) -> Iterator[Cells]:
        troupe = trial.troupe(self.size)
        one: Flags = [*trial.flags, "--local", 1]
        two: Flags = [*trial.flags, "--local", 2, "--placement", "pipeline"]
        trial.check(troupe.outputs(two), troupe.outputs(one))
        # Enough that filling and draining the pipeline is a small part.
        requests = 3 * trial.requests_in_round(troupe.bench(FEWEST_REQUESTS, one)["median_ms"])
        twos: list[float] = []
        ones: list[float] = []
        for _ in range(trial.rounds):
            for where, rates in ((two, twos), (one, ones)):
                figures = troupe.bench(requests, [*where, "--concurrency", self.IN_FLIGHT])
                rates.append(figures["requests_per_second"])
        yield [with_unit(twos, "/s"), with_unit(ones, "/s"), *ratio_cells(twos, ones, self.goal)]


@dataclass(frozen=True)
class Growth:
    HEADINGS = ("Troupe", "at ten times the batch", "at ten times the length")

    size: Size

    def measure(self, trial: Trial) -> Iterator[Cells]:
        def milliseconds(size: Size) -> float:
            return float(trial.troupe(size).bench(FEWEST_REQUESTS, trial.flags)["median_ms"])

        base = milliseconds(self.size)
        wider = replace(self.size, batch=10 * self.size.batch)
        tokens = self.size.tokens if self.size.tokens == 1 else 10 * self.size.tokens
        longer = replace(self.size, tokens=tokens, past=10 * self.size.past)
        costs = [
            "" if size == self.size else f"{milliseconds(size) / base:.1f}x the time"
            for size in (wider, longer)
        ]
        yield [with_unit([base], "ms"), *costs]


Measurement = Speed | SpeedOfBest | Load | Memory | Pipeline | Growth
