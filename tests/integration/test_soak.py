"""Memory and descriptors stay flat over many requests, and over many launchers."""

import os
import re
import time
from pathlib import Path

import pytest

from tests.python_support import Worker, start_troupe, succeed
from tests.python_support.cluster_models import layers_command, write_layers
from tests.python_support.processes import wait_until

REQUESTS = 100_000
# Over half of the requests, this is about 40 bytes for each.
ALLOWED_GROWTH_KB = 2048
SAMPLE_SECONDS = 0.1


def usage(pid):
    """Kilobytes of its own memory, and descriptors. None once it ends."""
    try:
        descriptors = len(os.listdir(f"/proc/{pid}/fd"))
        memory = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return None
    return (int(memory[1]), descriptors) if memory else None


@pytest.fixture
def keyed_workers(tmp_path):
    """Their process ids, and the flags that reach them."""
    write_layers(tmp_path, layers=6, width=32, rows=4)
    succeed("keygen", tmp_path / "key")
    flags = ["--key", tmp_path / "key", "--threads=1"]
    with Worker(*flags) as a, Worker(*flags) as b, Worker(*flags) as c:
        where = [f"--workers={a.address},{b.address},{c.address}", "--key", tmp_path / "key"]
        yield [each.process.pid for each in (a, b, c)], where


@pytest.mark.full
def test_a_hundred_thousand_requests_leave_no_trace(keyed_workers, tmp_path):
    pids, where = keyed_workers
    samples = []
    with start_troupe(*layers_command(tmp_path, REQUESTS), "--concurrency=8", *where) as launcher:
        while launcher.poll() is None:
            samples.append([usage(pid) for pid in (launcher.pid, *pids)])
            time.sleep(SAMPLE_SECONDS)
        assert launcher.returncode == 0, launcher.stderr.read()

    assert len(samples) >= 20
    early, late = samples[len(samples) * 3 // 10], samples[len(samples) * 8 // 10]
    print(f"kilobytes and descriptors: {early}, then {late}")
    for (memory, descriptors), (later_memory, later_descriptors) in zip(early, late):
        assert later_memory - memory < ALLOWED_GROWTH_KB
        assert later_descriptors == descriptors


def test_launchers_that_come_and_go_leave_workers_serving_with_no_more_descriptors(
    keyed_workers, tmp_path
):
    pids, where = keyed_workers
    idle = [usage(pid)[1] for pid in pids]
    for _ in range(50):
        succeed(*layers_command(tmp_path, 1), *where)
    # Links between the workers stay: to each of two peers, two connections with their sockets.
    links = 2 * 8
    wait_until(
        lambda: all(usage(pid)[1] <= before + links for pid, before in zip(pids, idle)),
        "the launchers' descriptors are closed",
    )
