"""Workers in containers of their own, as the shipped image starts them."""

import json
import re

import numpy as np
import onnx
import pytest

from tests.python_support import TEST_DATA, assert_agree, troupe
from tests.python_support.cluster_models import layers_command, write_layers
from tests.python_support.containers import memory_limit, podman
from tests.python_support.processes import wait_until, wait_until_busy
from tools.values import read_outputs

MEGABYTE = 2**20
FIBONACCI = ["run", TEST_DATA / "programs/fibonacci.onnxtxt", "-i", "n=10"]

# The three products cost alike, and far more than counting trips, so a pipeline gives each worker
# one of them. Each moves the columns one place on.
LOOP = """
<ir_version: 8, opset_import: ["" : 17]>
spin (int64 trips, float[16, 256] x, float[256, 256] w) => (float[16, 256] y) {
  y = Loop (trips, "", x) <body = step (int64 i, bool go, float[16, 256] a)
                                    => (bool on, float[16, 256] d) {
    on = Identity (go)
    b = MatMul (a, w)
    c = MatMul (b, w)
    d = MatMul (c, w)
  }>
}"""


def run_with_report(cluster, workers, command, *flags):
    report = cluster.folder / "report.json"
    status, log = cluster.run(workers, [*command, "--report", report], *flags)
    assert status == 0, log
    return json.loads(report.read_text())


def test_a_model_runs_on_three_workers_and_its_weights_move_once(cluster, tmp_path):
    case = TEST_DATA / "models/bert_dynamo"
    data = case / "test_data_set_0"
    command = ["run", case / "model.onnx", "--inputs", data, "--placement=pipeline"]
    command += ["--outputs", tmp_path, "--format=pb"]
    workers = cluster.start_workers(3)

    first, second = (run_with_report(cluster, workers, command)["workers"] for _ in range(2))
    model = onnx.load(case / "model.onnx")
    for got, want in zip(read_outputs(tmp_path, model), read_outputs(data, model), strict=True):
        assert_agree(got, want, rtol=1e-3, atol=1e-5)
    assert [each["kernels_run"] > 0 for each in first] == [True] * 3
    assert [each["weight_bytes_received"] > 0 for each in first] == [True] * 3
    assert [each["weight_bytes_received"] for each in second] == [0] * 3


def test_a_loop_goes_round_three_workers_without_the_launcher(cluster, tmp_path):
    trips = 500
    (tmp_path / "loop.onnxtxt").write_text(LOOP)
    x = np.arange(16 * 256, dtype=np.float32).reshape(16, 256)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "w.npy", np.roll(np.eye(256, dtype=np.float32), 1, axis=1))
    command = ["run", tmp_path / "loop.onnxtxt", "-i", f"trips={trips}", "--placement=pipeline"]
    command += ["-i", f"x={tmp_path}/x.npy", "-i", f"w={tmp_path}/w.npy", "--outputs", tmp_path]

    report = run_with_report(cluster, cluster.start_workers(3), command)
    assert np.array_equal(np.load(tmp_path / "y.npy"), np.roll(x, 3 * trips, axis=1))
    assert [each["messages_sent"] >= trips for each in report["workers"]] == [True] * 3
    assert report["launcher"]["messages_received"] < trips / 5


def test_a_wrong_key_and_no_key_are_refused_while_the_worker_goes_on_serving(cluster, tmp_path):
    (worker,) = workers = cluster.start_workers(1)
    assert troupe("keygen", tmp_path / "other.key").returncode == 0
    for flags, cause in [(["--key", tmp_path / "other.key"], "this key"), ([], "without a key")]:
        status, log = cluster.run(workers, [*FIBONACCI, *flags], key=False)
        assert status == 1
        assert re.search(f"{worker.ip}:7070: it refused .*{cause}", log)

    status, log = cluster.run(workers, FIBONACCI)
    assert status == 0
    assert "55" in log
    podman("stop", worker.name)
    assert podman("wait", worker.name) == "0"


def test_a_worker_needs_a_key_or_to_be_told_that_it_is_insecure(cluster):
    command = ["worker", "--listen=0.0.0.0:7070"]
    status, log = cluster.finish(cluster.network.start(cluster.image, command))
    assert status == 1
    assert "--insecure" in log

    worker = cluster.network.start(cluster.image, [*command, "--insecure"])
    wait_until(lambda: "listening on" in worker.log(), "it listens")
    status, log = cluster.run([worker], FIBONACCI, key=False)
    assert status == 0, log


def test_a_worker_has_as_many_threads_as_its_quota_can_keep_busy(cluster):
    workers = cluster.start_workers(1, "--cpus=0.5")
    status, log = cluster.run(workers, ["plan", FIBONACCI[1], "--json"])
    assert status == 0, log
    assert json.loads(log)["workers"][0]["threads"] == 1


def test_the_image_changes_the_case_of_any_letter(cluster, tmp_path):
    (tmp_path / "upper.onnxtxt").write_text("""<ir_version: 8, opset_import: ["" : 17]>
        g (string[1] x) => (y) { y = StringNormalizer <case_change_action = "UPPER"> (x) }""")
    command = ["run", tmp_path / "upper.onnxtxt", "-i", 'x=["été"]', "--outputs", tmp_path]
    status, log = cluster.run(cluster.start_workers(1), command)
    assert status == 0, log
    assert np.load(tmp_path / "y.npy").tolist() == ["ÉTÉ"]


def test_a_model_larger_than_any_machine_runs_on_four_and_is_refused_on_two(cluster, tmp_path):
    layers, width = 96, 2048
    write_layers(tmp_path, layers, width, rows=1)
    try:
        workers = cluster.start_workers(4, *memory_limit(512))
        command = [word for word in layers_command(tmp_path, 5) if word != "--placement=pipeline"]
        status, log = cluster.run(workers[:2], command, *memory_limit(256))
        assert status == 1, log
        assert re.search(r"does not fit.* [\d.]+ MB short", log), log

        report = run_with_report(cluster, workers, command, *memory_limit(256))
    finally:
        (tmp_path / "weights.bin").unlink()
    assert report["launcher"]["peak_rss_bytes"] < 256 * MEGABYTE
    received = sum(each["weight_bytes_received"] for each in report["workers"])
    assert received == layers * width * width * 4 == 1536 * MEGABYTE
    for each in report["workers"]:
        assert each["weight_bytes"] < each["peak_rss_bytes"] < 512 * MEGABYTE


@pytest.mark.parametrize("fault", ["kill", "pause", "disconnect"])
def test_every_request_is_answered_although_a_worker_is_lost_under_load(cluster, tmp_path, fault):
    write_layers(tmp_path, layers=12, width=512, rows=64)
    workers = cluster.start_workers(3, "--cpus=1")
    victim = workers[1]
    launcher = cluster.start_launcher(workers, [*layers_command(tmp_path, 1000), "--concurrency=8"])
    wait_until_busy([victim.pid()])
    action = ["network", fault, cluster.network.name] if fault == "disconnect" else [fault]
    podman(*action, victim.name)

    status, log = cluster.finish(launcher)
    assert status == 0, log
    assert re.search(f"{victim.ip}:7070: .*; planning again", log), log
