#!/usr/bin/env python3
"""Measures what the partitioner's choices are worth, and prints Markdown tables.

    bench/placement.py --models DIR                 everything
    bench/placement.py --models DIR pipeline auto   some parts

DIR is what `tools/export_models.py DIR --size full` wrote. The part `slow-link` runs in a network
namespace of its own, and needs `unshare`, `ip` and `tc`. The exit status is 1 if a run failed or
the outputs differed; a missed goal is only marked.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
import onnx

from bench.measurements import FEWEST_REQUESTS, Pipeline, Trial
from bench.models import Size, find_model
from bench.runtimes import Failed, Flags, Troupe, run_program
from bench.tables import Cells, print_table, ratio_cells, with_unit
from tools.places import DEV_CACHE, built_program
from tools.published_models import Unavailable

WORK = {
    "minilm-1x128": ("bert", Size(1, 128)),
    "resnet": ("resnet", Size()),
    "gpt2-token": ("gpt2", Size(past=128)),
    "llama-token": ("llama", Size(past=128)),
    "llama-prefill-64": ("llama", Size(1, 64)),
}
ENCODERS = ("minilm-1x128", "resnet")

PLANNED_NODES = 10_000
PLANNED_WORKERS = 64
MANY_WORKERS = 32

# Slows every connection in a new network namespace, and then runs its arguments there.
SLOW_LOOPBACK = (
    "ip link set lo mtu 1500 up && "
    'tc qdisc add dev lo root tbf rate 100mbit burst 16kb latency 200ms && exec "$@"'
)


def latencies(trial: Trial, troupe: Troupe, places: Sequence[Flags]) -> list[list[float]]:
    """The median milliseconds of each round, for each place. The places take turns."""
    requests = trial.requests_in_round(troupe.bench(FEWEST_REQUESTS, places[0])["median_ms"])
    rounds = [
        [troupe.bench(requests, place)["median_ms"] for place in places]
        for _ in range(trial.rounds)
    ]
    return [list(times) for times in zip(*rounds)]


def speed_cells(ours: Sequence[float], reference: Sequence[float], goal: float) -> Cells:
    return [with_unit(ours, "ms"), with_unit(reference, "ms"), *ratio_cells(reference, ours, goal)]


@contextlib.contextmanager
def running_worker(threads: int, cache: Path) -> Iterator[str]:
    flags = ["--listen=127.0.0.1:0", "--insecure", f"--threads={threads}", f"--cache={cache}"]
    command = [str(built_program()), "worker", *flags, "--until-input-ends"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert worker.stdout
        if not (announcement := worker.stdout.readline().split()):
            raise Failed("a worker did not start")
        yield announcement[-1].decode()


def pipeline(trial: Trial, size: Size) -> Iterator[Cells]:
    return Pipeline(size, goal=1.8).measure(trial)


def split(trial: Trial, size: Size) -> Iterator[Cells]:
    one: Flags = [*trial.flags, "--local", 1]
    two: Flags = [*trial.flags, "--local", 2, "--placement", "pipeline"]
    ones, twos = latencies(trial, trial.troupe(size), [one, two])
    yield speed_cells(twos, ones, goal=0.97)


def auto(trial: Trial, size: Size) -> Iterator[Cells]:
    """On a worker of one thread and a worker of two."""
    troupe = trial.troupe(size)
    cache = trial.folder / "cache"
    with running_worker(1, cache) as slow, running_worker(2, cache) as fast:
        places = [["--workers", where] for where in (f"{slow},{fast}", slow, fast)]
        both, *alone = latencies(trial, troupe, places)
    yield speed_cells(both, min(alone, key=statistics.median), goal=0.95)


def prediction(trial: Trial, size: Size) -> Iterator[Cells]:
    troupe = trial.troupe(size)
    shapes = [
        f"--shape={name}={'x'.join(map(str, np.shape(value)))}"
        for name, value in trial.model.inputs(size).items()
    ]
    for place in ("--threads 1", "--threads 2", "--threads 1 --local 2 --placement pipeline"):
        flags = [*place.split(), *shapes]
        predicted: list[float] = []
        measured: list[float] = []
        for _ in range(trial.rounds):
            plan = json.loads(run_program("troupe", ["plan", trial.model.path, *flags, "--json"]))
            predicted.append(1000 * plan["latency_seconds"])
            requests = trial.requests_in_round(predicted[-1])
            measured.append(troupe.bench(requests, flags)["median_ms"])
        error = statistics.median(predicted) / statistics.median(measured) - 1
        verdict = "25%" if abs(error) <= 0.25 else "25%, missed"
        times = [with_unit(predicted, "ms"), with_unit(measured, "ms")]
        yield [f"`{place}`", *times, f"**{error:+.0%}**", verdict]


def many_workers(trial: Trial, size: Size) -> Iterator[Cells]:
    troupe = trial.troupe(size)
    want = troupe.outputs(trial.flags)
    for placement in ("auto", "pipeline", "random:1"):
        flags: Flags = [*trial.flags, "--local", MANY_WORKERS, "--placement", placement]
        trial.check(troupe.outputs(flags), want)
        yield [str(MANY_WORKERS), placement, "as in one process"]


def write_long_model(path: Path) -> None:
    """Residual layers of three nodes, each with weights of its own."""
    width = 64
    random = np.random.default_rng(0)
    nodes = []
    weights = []
    layers = -(-PLANNED_NODES // 3)
    for k in range(layers):
        weight = random.standard_normal((width, width), np.float32)
        weights.append(onnx.numpy_helper.from_array(weight, f"w{k}"))
        nodes.append(onnx.helper.make_node("MatMul", [f"x{k}", f"w{k}"], [f"p{k}"]))
        nodes.append(onnx.helper.make_node("Softmax", [f"p{k}"], [f"s{k}"]))
        nodes.append(onnx.helper.make_node("Add", [f"s{k}", f"x{k}"], [f"x{k + 1}"]))
    first, last = (
        onnx.helper.make_tensor_value_info(f"x{k}", onnx.TensorProto.FLOAT, [256, width])
        for k in (0, layers)
    )
    graph = onnx.helper.make_graph(nodes, "long", [first], [last], weights)
    onnx.save(onnx.helper.make_model(graph), path)


def write_unequal_cluster(path: Path, least_megabytes: int) -> None:
    """With its speeds on paper, so nothing is dialled."""
    hosts = (
        f'[[hosts]]\nname = "w{k}"\naddress = "127.0.0.1:{7000 + k}"\n'
        f'gflops = {50 + 37 * k % 200}\nmemory = "{least_megabytes * (4 + k % 5) // 4}M"\n'
        for k in range(PLANNED_WORKERS)
    )
    path.write_text("link_gbits = 10\n" + "".join(hosts))


def planning(folder: Path) -> Iterator[Cells]:
    model = folder / "long.onnx"
    cluster = folder / "cluster.toml"
    write_long_model(model)
    for memory, megabytes in (("all", 1000), ("a third", 28), ("a twentieth", 4)):
        write_unequal_cluster(cluster, megabytes)
        for choice in ("--goal latency", "--goal throughput", "--placement pipeline"):
            flags: Flags = ["--cluster", cluster, "--no-rewrites", "--json", *choice.split()]
            start = time.perf_counter()
            plan = json.loads(run_program("troupe", ["plan", model, *flags]))
            whole = time.perf_counter() - start
            seconds = plan["planning_seconds"]
            verdict = "2 s" if seconds < 2 else "2 s, missed"
            times = [f"**{seconds:.2f} s**", f"{whole:.2f} s"]
            yield [memory, f"`{choice}`", str(len(plan["replicas"])), *times, verdict]


@dataclass(frozen=True)
class Part:
    headings: Sequence[str]
    measure: Callable[[Trial, Size], Iterator[Cells]]
    work: Sequence[str] = ENCODERS


SPEED = ("speed (spread)", "goal")
PARTS = {
    "pipeline": Part(Pipeline.HEADINGS, pipeline),
    "split": Part(("two workers", "one worker", *SPEED), split),
    "auto": Part(("auto", "best worker alone", *SPEED), auto),
    "slow-link": Part(("auto at 100 Mbit/s", "best worker alone", *SPEED), auto),
    "prediction": Part(("where", "predicted", "measured", "error", "goal"), prediction, [*WORK]),
    "many": Part(("workers", "placement", "answers"), many_workers, ENCODERS[:1]),
}
PLANNING = ("a worker holds", "choice", "replicas", "planning", "whole command", "goal")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = [*PARTS, "planning"]
    parser.add_argument("parts", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--models", type=Path, default=DEV_CACHE / "models", metavar="DIR")
    parser.add_argument("--work", nargs="+", choices=WORK, help="default: what suits each part")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each side")
    parser.add_argument("--seconds", type=float, default=0.4, help="the length of a turn")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(names) or arguments.rounds < 1:
        parser.error("that leaves nothing to measure; --help lists the parts")
    return arguments


def trials(
    part: Part, arguments: argparse.Namespace, folder: Path
) -> Iterator[tuple[str, Trial, Size]]:
    for work in arguments.work or part.work:
        family, size = WORK[work]
        model = find_model(family, "legacy", arguments.models)
        assert model
        yield work, Trial(model, 1, arguments.rounds, arguments.seconds, folder), size


def print_part(part: Part, arguments: argparse.Namespace, folder: Path) -> None:
    rows = (
        [work, *cells]
        for work, trial, size in trials(part, arguments, folder)
        for cells in part.measure(trial, size)
    )
    print_table(["work", *part.headings], rows)


def run_on_slow_link(arguments: argparse.Namespace, folder: Path) -> None:
    # The workers will find their weights in this cache, and need not wait for them.
    for _, trial, size in trials(PARTS["slow-link"], arguments, folder):
        trial.troupe(size).outputs(["--local", 1])
    namespace = ["unshare", "--net", "--map-root-user", "sh", "-c", SLOW_LOOPBACK, "sh"]
    if subprocess.run([*namespace, sys.executable, *sys.argv, f"--inside={folder}"]).returncode:
        raise Failed("the run in a network namespace failed")


def main() -> int:
    arguments = parse_arguments()
    if arguments.inside:
        print_part(PARTS["slow-link"], arguments, arguments.inside)
        return 0
    status = 0
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as folder:
        for name in arguments.parts:
            try:
                if name == "planning":
                    print_table(PLANNING, planning(Path(folder)))
                elif name == "slow-link":
                    run_on_slow_link(arguments, Path(folder))
                else:
                    print_part(PARTS[name], arguments, Path(folder))
            except (Failed, Unavailable) as failure:
                print(f"error: {name}: {failure}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
