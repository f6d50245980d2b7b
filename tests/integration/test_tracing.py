"""--trace, and the profile that bench prints."""

import json
import signal
import socket
from collections import Counter

import pytest

from tests.python_support import TEST_DATA, Worker, start_troupe, succeed, troupe
from tests.python_support.processes import wait_until_busy
from tests.python_support.traces import Trace, end_of

LAUNCHER = 1
EVENT_LIMIT = 200_000
FOR_EVER = f"n={2**62}"
APART = ["--placement", "pipeline", "--pin", "v=0", "--pin", "w=1"]
TWO_WORKERS = ["--local", 2, "--threads", 1, *APART]

# Each trip runs one Softmax and one Gather, which fails for an index out of range.
LOOP = """
<ir_version: 8, opset_import: ["" : 17]>
bounce (int64 n, float[2] x, int64[2] order) => (float[2] y) {
  y = Loop (n, "", x) <body = step (int64 i, bool go, float[2] u) => (bool on, float[2] w) {
    on = Identity (go)
    v = Softmax (u)
    w = Gather (v, order)
  }>
}"""


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace.json"


@pytest.fixture
def loop(tmp_path):
    def arguments(trips, order="[1,0]"):
        return [tmp_path / "loop.onnxtxt", "-i", trips, "-i", "x=[1,2]", "-i", f"order={order}"]

    (tmp_path / "loop.onnxtxt").write_text(LOOP)
    return arguments


def test_shows_each_kernel_message_and_wait(loop, trace, tmp_path):
    report = tmp_path / "report.json"
    succeed("run", *loop("n=20"), *TWO_WORKERS, "--trace", trace, "--report", report)
    seen = Trace(trace)
    assert [name[:8] for name in seen.processes.values()] == ["the laun", "worker 0", "worker 1"]
    for pid, operator, node in ((2, "Softmax", "v"), (3, "Gather", "w")):
        assert len(seen.where(pid=pid, name=operator, args={"node": node})) == 20
        assert seen.where(pid=pid, cat="wait")
    links = Counter((tail["pid"], head["pid"]) for tail, head in seen.arrows)
    assert links[2, 3] >= 20 and links[3, 2] >= 19
    assert links[LAUNCHER, 2] and links[2, LAUNCHER] + links[3, LAUNCHER]
    assert len(seen.arrows) == len(seen.where(name="receive"))

    for pid, counted in enumerate(json.loads(report.read_text())["workers"], 2):
        sent = seen.where(pid=pid, name="send")
        assert len(sent) == counted["messages_sent"]
        assert sum(event["args"]["tensor_bytes"] for event in sent) == counted["tensor_bytes_sent"]
        for wait in seen.where(pid=pid, cat="wait"):
            stages = seen.where(pid=pid, cat="stage")
            assert all(end_of(s) <= wait["ts"] or s["ts"] >= end_of(wait) for s in stages)


@pytest.mark.parametrize(
    "where", [["--threads", 2], ["--local", 3, "--threads", 2, "--placement", "random:1"]]
)
def test_a_recursion_that_forks_still_nests(where, trace):
    succeed("run", TEST_DATA / "programs/fibonacci.onnxtxt", "-i", "n=12", *where, "--trace", trace)
    assert len(Trace(trace).where(cat="kernel", name="Add")) == 232


def test_generate_and_bench_write_one(loop, trace):
    decoder = TEST_DATA / "models/llama_legacy/model.onnx"
    where = ["--local", 2, "--placement", "pipeline", "--no-speculation", "--trace", trace]
    succeed("generate", decoder, "--prompt-ids", "1,2", "--max-tokens", 5, *where)
    steps = Trace(trace)
    assert len(steps.where(cat="request")) == 5
    answers = [tail["args"]["message"] for tail, head in steps.arrows if head["pid"] == LAUNCHER]
    assert answers.count("packets") == 5

    succeed("bench", *loop("n=2"), "--requests", 8, "--concurrency", 3, "--trace", trace)
    assert len(Trace(trace).where(cat="request")) == 1 + 8


@pytest.mark.parametrize("where", [[], TWO_WORKERS])
def test_a_failed_run_has_one_that_says_why(where, loop, trace):
    done = troupe("run", *loop("n=3", "[0,5]"), *where, "--trace", trace)
    assert done.returncode == 1
    seen = Trace(trace)
    assert seen.where(name="Softmax")
    failures = seen.where(cat="failure")
    assert {failure["pid"] for failure in failures} == {LAUNCHER, len(seen.processes)}
    assert all('node "w" (Gather)' in failure["args"]["reason"] for failure in failures)


def test_a_run_that_times_out_has_one(loop, trace):
    done = troupe("run", *loop(FOR_EVER), *TWO_WORKERS, "--timeout", 2, "--trace", trace)
    assert (done.returncode, done.stderr.count("timed out after 2 s")) == (1, 1)
    seen = Trace(trace)
    assert seen.where(name="Gather")
    assert "timed out" in seen.where(pid=LAUNCHER, cat="failure")[0]["args"]["reason"]


def test_an_interrupted_run_has_a_whole_one(loop, trace):
    with start_troupe("run", *loop(FOR_EVER), "--trace", trace) as launcher:
        wait_until_busy([launcher.pid])
        launcher.send_signal(signal.SIGINT)
        _, errors = launcher.communicate()
    assert launcher.returncode == 1 and "interrupted" in errors
    assert json.loads(trace.read_text())["otherData"]["processes"][1]["events"] > 0


def test_a_timeout_covers_the_load(loop):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        done = troupe("run", *loop("n=1"), "--workers", address, "--timeout", 0.2)
    assert done.returncode == 1
    assert "timed out after 0.2 s, before the model was ready" in done.stderr


def test_keeps_what_a_lost_worker_had_handed_over(loop, trace):
    with Worker("--threads", 1) as first, Worker("--threads", 1) as second:
        where = ["--workers", f"{first.address},{second.address}", *APART, "--trace", trace]
        with start_troupe("run", *loop(FOR_EVER), *where) as launcher:
            wait_until_busy([second.process.pid])
            second.process.send_signal(signal.SIGKILL)
            _, errors = launcher.communicate()
    assert f"lacks the last events of worker 1 ({second.address})" in errors
    seen = Trace(trace)
    assert [process["lost"] for process in seen.about["processes"]] == [False, False, True]
    assert seen.where(pid=3, name="Gather") and seen.where(pid=3, cat="gap")


def test_is_bounded_and_says_so(loop, trace):
    trips = 1_000_000
    done = succeed("run", *loop(f"n={trips}"), "--trace", trace)
    assert f"the trace is full: it has the first {EVENT_LIMIT} events of worker 0" in done.stderr
    seen = Trace(trace)
    worker = seen.about["processes"][1]
    assert worker["events"] == seen.about["event_limit"] == EVENT_LIMIT
    assert worker["events"] + worker["events_left_out"] > 2 * trips
    assert len(seen.where(name="the trace is full")) == 1


def test_a_bad_path_is_an_error_that_hides_no_other(loop, tmp_path):
    nowhere = tmp_path / "missing/trace.json"
    done = troupe("run", *loop("n=1"), "--trace", nowhere)
    assert done.returncode == 1 and f"error: cannot write {nowhere}" in done.stderr
    done = troupe("run", *loop("n=1", "[0,5]"), "--trace", nowhere)
    assert f"warning: cannot write {nowhere}" in done.stderr and 'error: node "w"' in done.stderr


@pytest.mark.parametrize(("where", "workers"), [([], 1), (TWO_WORKERS, 2)])
def test_bench_profiles_in_requests_of_its_own(where, workers, loop, tmp_path):
    report = tmp_path / "report.json"
    command = ["bench", *loop("n=30"), *where, "--requests", 4]
    figures = json.loads(succeed(*command, "--json", "--report", report).stdout)
    assert figures["profiled_requests"] == 1
    calls = {row["name"]: row["calls"] for row in figures["operators"]}
    assert calls["Softmax"] == calls["Gather"] == 30
    shares = [row["share"] for row in figures["operators"]]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1)
    assert [0 < worker["busy"] <= 1 for worker in figures["workers"]] == [True] * workers
    # The report has the first request and the timed ones.
    kernels = sum(worker["kernels_run"] for worker in json.loads(report.read_text())["workers"])
    assert kernels // sum(calls.values()) == 1 + 4

    text = succeed(*command).stdout
    assert " 30  Softmax\n" in text and text.partition("busy  worker\n")[2].count("%") == workers
