"""Graphviz can draw any plan, in few shapes, and no traffic between workers is left out."""

import json
import subprocess

import pytest

from tests.python_support import TEST_DATA, troupe

LLAMA = TEST_DATA / "models/llama_legacy/model.onnx"
FIBONACCI = TEST_DATA / "programs/fibonacci.onnxtxt"
MOST_SHAPES = 40
UNITS = {"B": 1, "kB": 1e3, "MB": 1e6}


def drawn_traffic(picture):
    """The bytes on arrows from one lane to another."""
    lanes = {node: lane["name"] for lane in picture["objects"] for node in lane_nodes(lane)}
    total = 0
    for edge in picture["edges"]:
        if edge.get("label") and lanes[edge["tail"]] != lanes[edge["head"]]:
            amount, unit = edge["label"].rpartition("\\n")[2].split()
            total += float(amount) * UNITS[unit]
    return total


def lane_nodes(group):
    return group["nodes"] if group["name"].startswith("cluster") else []


def planned_traffic(plan):
    """The bytes of all arrows between workers, and those of each value once for each worker."""
    arrows = [
        ((actor["id"], arrow["branch"], arrow["value"], arrow["worker"]), arrow["bytes"])
        for number, worker in enumerate(plan["workers"])
        for actor in worker["actors"]
        if actor["kind"] != "switch"
        for arrow in actor.get("returns", actor["arrows"])
        if arrow["worker"] not in (number, -1)
    ]
    return sum(size for _, size in arrows), sum(dict(arrows).values())


@pytest.mark.parametrize(
    ("model", "workers", "placement", "words"),
    [
        (LLAMA, 3, "pipeline", ["#1: ", "Linear", " exit"]),
        (LLAMA, 4, "tensor", [" stages: ", "Linear", " exit"]),
        (LLAMA, 3, "random:1", [" stages: ", " exit"]),
        (FIBONACCI, 2, "random:1", [" switch", " gate", " exit", "if true"]),
    ],
)
def test_draws_every_worker_and_its_traffic(model, workers, placement, words):
    where = ["--local", workers, "--placement", placement]
    drawing = troupe("plan", model, *where, "--dot").stdout
    assert [word for word in words if word not in drawing] == []
    done = subprocess.run(["dot", "-Tjson0"], input=drawing, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")

    picture = json.loads(done.stdout)
    names = [item["name"] for item in picture["objects"]]
    assert sum(name.startswith("cluster") for name in names) == workers
    assert workers <= sum(name.startswith("a") for name in names) <= MOST_SHAPES
    most, least = planned_traffic(json.loads(troupe("plan", model, *where, "--json").stdout))
    assert 0 < 0.99 * least <= drawn_traffic(picture) <= 1.01 * most
