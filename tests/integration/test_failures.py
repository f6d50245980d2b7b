"""Lost workers, lost launchers and endless requests end in a message, and leave nothing running."""

import contextlib
import signal
import socket

import numpy as np
import pytest

from tests.python_support import Worker, start_troupe, succeed
from tests.python_support.processes import (
    children_of,
    is_running,
    wait_until,
    wait_until_busy,
    wait_until_idle,
)

NOTICE_SECONDS = 5
FOR_EVER = f"trips={2**62}"


@pytest.fixture
def loop(loop, tmp_path):
    """The arguments that run the loop, less the number of trips."""
    return ["run", loop, "-i", "x=[1,2]", "--outputs", tmp_path]


@pytest.fixture
def workers():
    with Worker("--threads", 1) as first, Worker("--threads", 1) as second:
        yield first, second


def over(workers, placement="pipeline"):
    return ["--workers", ",".join(each.address for each in workers), "--placement", placement]


def pids_of(workers):
    return [worker.process.pid for worker in workers]


def assert_rest_and_serve(workers, loop):
    wait_until_idle(pids_of(workers))
    succeed(*loop, "-i", "trips=3", *over(workers))
    assert np.load(loop[-1] / "y.npy").tolist() == [2, 1]


def assert_ends(launcher, cause):
    _, errors = launcher.communicate(timeout=NOTICE_SECONDS)
    assert launcher.returncode == 1, errors
    assert cause in errors


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "silent"])
def test_an_unreachable_worker_is_named(listens, loop):
    with socket.create_server(("127.0.0.1", 0)) if listens else socket.socket() as port:
        if not listens:
            port.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{port.getsockname()[1]}"
        with start_troupe(*loop, "-i", "trips=1", "--workers", address) as launcher:
            assert_ends(launcher, address)


@pytest.mark.parametrize("victim", [0, 1])
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_request_goes_on_without_a_lost_worker_and_ends_with_the_last(
    fate, victim, workers, loop
):
    with start_troupe(*loop, "-i", FOR_EVER, *over(workers)) as launcher:
        wait_until_busy(pids_of(workers))
        workers[victim].process.send_signal(fate)
        warning = launcher.stderr.readline()
        assert workers[victim].address in warning and "planning again" in warning
        wait_until_busy(pids_of([workers[1 - victim]]))
        workers[1 - victim].process.send_signal(fate)
        assert_ends(launcher, f"lost worker {workers[1 - victim].address}")


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_local_workers_go_away_with_their_launcher(fate, loop):
    with start_troupe(*loop, "-i", FOR_EVER, "--local", 2, "--placement", "pipeline") as launcher:
        wait_until(lambda: len(children_of(launcher.pid)) == 2, "the workers have started")
        children = children_of(launcher.pid)
        wait_until_busy(children)
        launcher.send_signal(fate)
        wait_until(lambda: not any(map(is_running, children)), "they are gone", NOTICE_SECONDS)


def test_workers_drop_the_request_of_a_killed_launcher(workers, loop):
    with start_troupe(*loop, "-i", FOR_EVER, *over(workers)):
        wait_until_busy(pids_of(workers))
    assert_rest_and_serve(workers, loop)


def test_a_timeout_stops_an_endless_loop_in_this_process(loop):
    with start_troupe(*loop, "-i", FOR_EVER, "--timeout", "0.3") as launcher:
        assert_ends(launcher, "0.3 s")


def test_ctrl_c_stops_an_endless_loop_in_this_process(loop):
    with start_troupe(*loop, "-i", FOR_EVER) as launcher:
        wait_until_busy([launcher.pid])
        launcher.send_signal(signal.SIGINT)
        assert_ends(launcher, "interrupted")


@pytest.mark.parametrize("placement", ["auto", "pipeline", "random:1"])
def test_a_timeout_stops_an_endless_loop_on_every_worker(placement, workers, loop):
    flags = [*over(workers, placement), "--timeout", "0.3"]
    with start_troupe(*loop, "-i", FOR_EVER, *flags) as launcher:
        assert_ends(launcher, "0.3 s")
    assert_rest_and_serve(workers, loop)


@pytest.mark.parametrize("placement", ["auto", "pipeline", "random:1"])
def test_ctrl_c_stops_an_endless_loop_on_every_worker(placement, workers, loop):
    with start_troupe(*loop, "-i", FOR_EVER, *over(workers, placement)) as launcher:
        wait_until_busy(pids_of(workers))
        launcher.send_signal(signal.SIGINT)
        assert_ends(launcher, "interrupted")
    assert_rest_and_serve(workers, loop)


def test_strangers_cannot_use_up_the_connections_of_a_worker(loop, tmp_path):
    key = ["--key", tmp_path / "key"]
    succeed("keygen", key[1])
    with Worker(*key, under=["prlimit", "--nofile=128"]) as worker, contextlib.ExitStack() as held:
        host, port = worker.address.split(":")
        for _ in range(500):
            held.enter_context(socket.create_connection((host, int(port))))
        succeed(*loop, "-i", "trips=1", "--workers", worker.address, *key)
