"""The workers of --local serve only their user, survive a pause, and come back when they die."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.python_support import TEST_DATA, built_program, start_troupe, succeed, troupe
from tests.python_support.needs import lacks
from tests.python_support.processes import (
    children_of,
    wait_until,
    wait_until_busy,
    wait_until_idle,
)
from tests.python_support.program import PATIENCE_SECONDS
from tests.python_support.server import INFER, Server, swapping_request

PIPELINE = ["--local", 2, "--threads", 1, "--placement", "pipeline"]
NOBODY = 65534


def swapped_by(server):
    answer = server.ask(INFER, swapping_request(3))
    assert answer.status == 200, answer.body
    return answer.json["outputs"][0]["data"]


def sockets_of(pid, table):
    """The rows of /proc/net/TABLE that are this process's."""
    held = {os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()}
    rows = (line.split() for line in Path("/proc/net", table).read_text().splitlines())
    return [row for row in rows if f"socket:[{row[6 if table == 'unix' else 9]}]" in held]


def test_a_request_goes_on_after_a_pause_that_made_the_workers_drop_it(loop):
    endless = ["run", loop, "-i", "x=[1,2]", "-i", f"trips={2**62}"]
    with start_troupe(*endless, *PIPELINE) as launcher:
        wait_until(lambda: len(children_of(launcher.pid)) == 2, "the workers have started")
        workers = children_of(launcher.pid)
        wait_until_busy(workers)
        launcher.send_signal(signal.SIGSTOP)
        wait_until_idle(workers)
        launcher.send_signal(signal.SIGCONT)
        for worker in workers:
            wait_until_busy([worker])
        assert launcher.poll() is None


def test_workers_that_die_are_started_again_and_no_request_fails(loop):
    with Server(loop, *PIPELINE) as server:
        for _ in range(3):
            assert swapped_by(server) == [2, 1]
            wait_until(lambda: len(children_of(server.process.pid)) == 2, "both run")
            for worker in children_of(server.process.pid):
                os.kill(worker, signal.SIGKILL)
        assert swapped_by(server) == [2, 1]
        assert "worker local-1 ended with status 137; starting it again" in server.log()


def first_byte_for(user, name):
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE_SECONDS)
        os.seteuid(user)
        try:
            client.connect("\0" + name.removeprefix("@"))
        finally:
            os.seteuid(0)
        return client.recv(1)


def test_another_user_finds_no_port_and_is_told_nothing(loop):
    if os.geteuid() != 0:
        lacks("root", "acting as another user takes root")
    with Server(loop, "--local", 1) as server:
        assert swapped_by(server) == [2, 1]
        (worker,) = children_of(server.process.pid)
        assert sockets_of(worker, "tcp") == []
        (name,) = {row[7] for row in sockets_of(worker, "unix") if len(row) > 7}
        assert first_byte_for(0, name) == b"\xff"  # of ZeroMQ's greeting
        assert first_byte_for(NOBODY, name) == b""
        assert swapped_by(server) == [2, 1]


def run_after(prelude, loop, workers):
    command = [built_program(), "run", loop, "-i", "x=[1,2]", "-i", "trips=3", "--local", workers]
    command += ["--threads=1", "--placement=random:1", "--outputs", loop.parent]
    words = ["sh", "-c", f'{prelude} && exec "$@"', "sh", *map(str, command)]
    return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE_SECONDS)


@pytest.mark.parametrize("prelude", ["ulimit -Sn 32", "exec <&-"])
def test_few_descriptors_at_the_start_are_no_obstacle(prelude, loop):
    done = run_after(prelude, loop, workers=6)
    assert done.returncode == 0, done.stderr
    assert np.load(loop.parent / "y.npy").tolist() == [2, 1]


@pytest.mark.parametrize("limit", [40, 80])
def test_a_hard_limit_on_descriptors_is_named(limit, loop):
    done = run_after(f"ulimit -n {limit}", loop, workers=8)
    assert done.returncode == 1
    assert f"this process may open {limit} files" in done.stderr


def test_a_plan_is_refused_for_memory_as_a_run_is(tmp_path):
    model = tmp_path / "huge.onnxtxt"
    model.write_text("""<ir_version: 8, opset_import: ["" : 17]>
        g (float x) => (y) <int64[2] shape = {16777216, 16777216}> {
          wide = Expand (x, shape)
          y = Softmax (wide) }""")
    planned = troupe("plan", model, "--local", 2)
    assert (planned.returncode, "does not fit" in planned.stderr) == (1, True)
    assert planned.stderr == troupe("run", model, "-i", "x=1", "--local", 2).stderr


@pytest.mark.parametrize("placement", ["pipeline", "tensor"])
def test_a_plan_shows_the_cuts_that_a_run_makes(placement, tmp_path):
    case = TEST_DATA / "models/bert_dynamo"
    flags = [case / "model.onnx", "--local", 3, "--placement", placement, "--shape=input_ids=2x9"]
    plan = json.loads(succeed("plan", *flags, "--json").stdout)
    report = tmp_path / "report.json"
    succeed("run", *flags, "--inputs", case / "test_data_set_0", "--report", report)
    workers = json.loads(report.read_text())["workers"]
    assert [each["address"] for each in workers] == ["local-0", "local-1", "local-2"]
    assert [each["weight_bytes"] for each in workers] == [
        each["weight_bytes"] for each in plan["workers"]
    ]
