"""The server under overload, deadlines, lost workers and SIGTERM."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.python_support import Worker, built_program, start_troupe, succeed
from tests.python_support.processes import children_of, is_running, wait_until, wait_until_idle
from tests.python_support.server import (
    FOR_EVER,
    INFER,
    PATIENCE_SECONDS,
    Server,
    answer_on,
    swapping_request,
)

MEGABYTE = 1 << 20
ONE_AT_A_TIME = ["--threads", 1, "--concurrency", 1]

# Counts the answers that are right, and those that are refusals.
WRK_SCRIPT = """
wrk.method = "POST"
wrk.body = [==[%s]==] .. string.rep(" ", %d)
right, full, other = 0, 0, 0
function response(status, headers, body)
  if status == 200 and body:find('"data":[2.0,1.0]', 1, true) then right = right + 1
  elseif status == 503 and body:find("queue is full") then full = full + 1
  else other = other + 1 end
end
function setup(thread) only = thread end
function done(summary)
  local errors = summary.errors
  print(string.format('{"right": %%d, "full": %%d, "other": %%d}', only:get("right"),
    only:get("full"), only:get("other") + errors.connect + errors.read + errors.write))
end
"""


def assert_swapped(answer):
    assert answer.status == 200, answer.body
    assert answer.json["outputs"][0]["data"] == [2, 1]


@contextlib.contextmanager
def under_wrk(server, folder, connections, trips, padding=0):
    """Loads the server for the length of the block, and then fills the dictionary with counts."""
    script = folder / "post.lua"
    script.write_text(WRK_SCRIPT % (json.dumps(swapping_request(trips)), padding))
    limits = ["-d", str(PATIENCE_SECONDS), "--timeout", str(PATIENCE_SECONDS)]
    command = ["wrk", "-t1", f"-c{connections}", *limits, "-s", script]
    counts = {}
    with subprocess.Popen(
        [*command, f"http://{server.address}{INFER}"], stdout=subprocess.PIPE, text=True
    ) as wrk:
        try:
            yield counts
        finally:
            wrk.send_signal(signal.SIGINT)
        counts |= json.loads(wrk.communicate()[0].splitlines()[-1])


def wait_for_more(server, count, code):
    def answered():
        return server.metric("troupe_requests_total", route="infer", code=code)

    enough = answered() + count
    wait_until(lambda: answered() >= enough, f"{count} more answers are {code}")


def test_overload_gives_503s_and_flat_memory(loop, tmp_path):
    resident = {}
    with Server(loop, *ONE_AT_A_TIME, "--queue", 4) as server:
        server.wait_until_ready()
        for connections, refusals in [(30, 2000), (800, 20_000)]:
            with under_wrk(server, tmp_path, connections, 20_001, padding=50_000) as counts:
                wait_for_more(server, refusals, 503)
                wait_for_more(server, 5, 200)
                assert server.ask("/v2/health/ready").status == 200
                resident[connections] = server.metric("process_resident_memory_bytes")
            assert counts["other"] == 0
            assert counts["full"] >= refusals - connections
            assert counts["right"] > 0
    # A body for each connection would be 40 MB.
    assert resident[800] - resident[30] < 4 * MEGABYTE


@pytest.mark.parametrize("plan", [["--placement", "pipeline"], ["--goal", "throughput"]])
def test_a_worker_killed_under_load_costs_no_request(loop, plan, tmp_path):
    with (
        Worker("--threads", 1) as first,
        Worker("--threads", 1) as second,
        Server(loop, "--workers", f"{first.address},{second.address}", *plan) as server,
    ):
        server.wait_until_ready()
        with under_wrk(server, tmp_path, 16, 11) as counts:
            wait_for_more(server, 200, 200)
            first.kill()
            wait_for_more(server, 200, 200)
        assert "planning again" in server.log()
    assert counts["right"] >= 400 - 16
    assert (counts["full"], counts["other"]) == (0, 0)


def test_the_queue_is_bounded_and_a_client_that_leaves_frees_its_place(loop):
    with Server(loop, *ONE_AT_A_TIME, "--queue", 2) as server:
        endless = server.begin(INFER, swapping_request(FOR_EVER))
        server.wait_for_load(1, 0)
        leaving, staying = (server.begin(INFER, swapping_request(1)) for _ in range(2))
        server.wait_for_load(1, 2)
        refused = server.ask(INFER, swapping_request(1))
        assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
        unasked = server.begin(INFER, b"", {"Expect": "100-continue", "Content-Length": "9"})
        assert unasked.sock.recv(100).startswith(b"HTTP/1.1 503")
        assert server.ask("/v2/health/ready").json == {"ready": True}
        leaving.close()
        server.wait_for_load(1, 1)
        endless.close()
        assert_swapped(answer_on(staying))
        wait_until(lambda: server.metric("troupe_requests_total", code=499) == 2, "both have left")
        wait_until_idle([server.process.pid])


def test_every_place_can_block_and_health_is_still_answered(loop):
    with Server(loop, *ONE_AT_A_TIME, "--queue", 39) as server:
        for _ in range(2):
            endless = [server.begin(INFER, swapping_request(FOR_EVER)) for _ in range(40)]
            server.wait_for_load(1, 39)
            assert server.ask("/v2/health/ready").status == 200
            for each in endless:
                each.close()
            server.wait_for_load(0, 0)


def test_idle_and_slow_connections_hold_no_thread(loop):
    beginnings = [b"", b"GET /v2/hea", b"POST /other HTTP/1.1\r\nContent-Length: 9\r\n\r\n"]
    with Server(loop, *ONE_AT_A_TIME, "--queue", 0) as server:
        for beginning in beginnings * 50:
            server.connect().sendall(beginning)
        # These ask for megabytes, and read none of it.
        for _ in range(4):
            server.connect().sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 2000)
        assert_swapped(server.ask(INFER, swapping_request(1)))


def test_the_longest_idle_connection_makes_room(loop):
    with Server(loop, *ONE_AT_A_TIME, under=["prlimit", "--nofile=128"]) as server:
        working = server.begin(INFER, swapping_request(FOR_EVER))
        server.wait_for_load(1, 0)
        idle = [server.connect() for _ in range(300)]
        assert idle[0].recv(1) == b""
        server.wait_for_load(1, 0)
        working.close()
        assert_swapped(server.ask(INFER, swapping_request(1)))


def test_deadlines_count_the_time_in_the_queue(loop):
    with Server(loop, *ONE_AT_A_TIME) as server:
        running = server.ask(INFER, swapping_request(FOR_EVER, timeout=50_000))
        server.begin(INFER, swapping_request(FOR_EVER))
        server.wait_for_load(1, 0)
        waiting = server.ask(INFER, swapping_request(1, timeout=50_000))
        for answer in (running, waiting):
            assert (answer.status, answer.json) == (
                504,
                {"error": "the request timed out after 0.05 s"},
            )


@pytest.mark.parametrize("parameters", [{}, {"timeout": 0}, {"timeout": 2**62}])
def test_no_request_outlasts_the_servers_timeout(loop, parameters):
    with Server(loop, "--threads", 1, "--timeout", 0.2) as server:
        answer = server.ask(INFER, swapping_request(FOR_EVER, **parameters))
        assert (answer.status, "after 0.2 s" in answer.json["error"]) == (504, True)


@pytest.mark.parametrize("where", [[], ["--local", 2, "--placement", "pipeline"]])
def test_sigterm_lets_accepted_requests_finish(loop, where):
    with Server(loop, *ONE_AT_A_TIME, *where) as server:
        server.connect()
        endless = server.begin(INFER, swapping_request(FOR_EVER))
        server.wait_for_load(1, 0)
        queued = server.begin(INFER, swapping_request(3))
        # Its deadline is past the time that other commands are given to end.
        body = json.dumps(swapping_request(5, timeout=1_500_000)).encode()
        uploading = server.begin(INFER, body[:9], {"Content-Length": str(len(body))})
        server.wait_for_load(1, 2)
        workers = children_of(server.process.pid)

        server.process.terminate()
        server.wait_until_ready(False)
        assert server.ask("/v2/health/live").status == 200
        late = server.ask(INFER, swapping_request(1))
        assert (late.status, late.headers["Connection"]) == (503, "close")
        uploading.send(body[9:])
        assert answer_on(uploading).status == 504
        endless.close()
        assert_swapped(answer_on(queued))
        assert server.process.wait(PATIENCE_SECONDS) == 0
        assert not any(map(is_running, workers))


def test_launch_keeps_the_workers_until_the_server_has_drained(loop, tmp_path):
    hosts = ["--hosts=localhost,localhost", "--start=local", "--port=0", "--cache", tmp_path]
    with Server(loop, *ONE_AT_A_TIME, under=[built_program(), "launch", *hosts, "--"]) as server:
        server.wait_until_ready()
        endless = server.begin(INFER, swapping_request(FOR_EVER))
        server.wait_for_load(1, 0)
        queued = server.begin(INFER, swapping_request(3))
        # Its deadline is past the time that other commands are given to end.
        body = json.dumps(swapping_request(5, timeout=2_000_000)).encode()
        long = server.begin(INFER, body[:9], {"Content-Length": str(len(body))})
        server.wait_for_load(1, 2)

        server.process.terminate()
        server.wait_until_ready(False)
        long.send(body[9:])
        assert answer_on(long).status == 504
        endless.close()
        assert_swapped(answer_on(queued))
        assert server.process.wait(PATIENCE_SECONDS) == 0


def test_workers_inherit_no_socket_of_the_server(loop):
    with Server(loop, "--local", 1) as server:
        server.connect()
        assert_swapped(server.ask(INFER, swapping_request(1)))
        [first] = children_of(server.process.pid)
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: server.ask(INFER, swapping_request(1)).status == 200, "it is back")
        [second] = set(children_of(server.process.pid)) - {first}
        rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
        ours = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{server.port:04X}")}
        held = {os.path.realpath(file) for file in Path(f"/proc/{second}/fd").iterdir()}
        assert len(ours) >= 2
        assert ours.isdisjoint(Path(file).name for file in held)


def test_a_second_ctrl_c_does_not_wait(loop):
    with Server(loop, "--threads", 1) as server:
        server.begin(INFER, swapping_request(FOR_EVER))
        server.wait_for_load(1, 0)
        server.process.send_signal(signal.SIGINT)
        server.wait_until_ready(False)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE_SECONDS) == 1


@pytest.fixture
def absent_worker():
    """An address on which nothing listens."""
    with Worker("--threads", 1) as worker:
        return worker.address


def test_ready_follows_the_workers(loop, absent_worker):
    with Server(loop, "--workers", absent_worker) as server:
        for _ in range(2):
            server.wait_until_ready(False)
            assert server.ask("/v2/health/live").status == 200
            refused = server.ask(INFER, swapping_request(1))
            assert (refused.status, absent_worker in refused.json["error"]) == (503, True)
            assert server.ask("/v2/models/m/ready").json["ready"] is False
            assert server.metric("troupe_ready") == 0
            with start_troupe("worker", "--listen", absent_worker, "--threads", 1, "--insecure"):
                server.wait_until_ready()
                assert server.ask("/v2/models/m/ready").json == {"name": "m", "ready": True}
                assert_swapped(server.ask(INFER, swapping_request(1)))
        assert len(re.findall("^ready$", server.log(), re.MULTILINE)) == 2


def test_a_key_from_standard_input_serves_every_attempt(loop, absent_worker, tmp_path):
    key = tmp_path / "key"
    succeed("keygen", key)
    with_key_as_input = ["sh", "-c", 'exec "$@" < "$0"', key]
    with Server(loop, "--workers", absent_worker, "--key=-", under=with_key_as_input) as server:
        assert server.ask(INFER, swapping_request(1)).status == 503
        with start_troupe("worker", "--listen", absent_worker, "--threads", 1, "--key", key):
            server.wait_until_ready()
            assert_swapped(server.ask(INFER, swapping_request(1)))


def test_sigterm_while_workers_are_awaited(loop, absent_worker):
    with Server(loop, "--workers", absent_worker) as server:
        server.wait_until_ready(False)
        server.process.terminate()
        assert server.process.wait(PATIENCE_SECONDS) == 0
