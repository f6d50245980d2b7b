"""Watches processes through /proc, for events that they do not announce."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
LOOK_EVERY_SECONDS = 0.05


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s in vain until {what}"
        time.sleep(LOOK_EVERY_SECONDS)


def _status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on; none if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def is_running(pid: int) -> bool:
    return _status(pid)[:1] not in ([], ["Z"])


def children_of(parent: int) -> list[int]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if _status(pid)[1:2] == [str(parent)]]


def cpu_seconds(pids: Sequence[int]) -> float:
    return sum(int(ticks) for pid in pids for ticks in _status(pid)[11:13]) / TICKS_PER_SECOND


def own_memory_bytes(pid: int) -> int:
    """Without the files that it maps."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.partition("RssAnon:")[2].split()[0])


def wait_until_busy(pids: Sequence[int]) -> None:
    """Until they have computed for longer than starting and loading a small model take."""
    enough = cpu_seconds(pids) + 0.5
    wait_until(lambda: cpu_seconds(pids) > enough, "the request runs")


def wait_until_idle(pids: Sequence[int]) -> None:
    looks: list[float] = []

    def has_rested() -> bool:
        looks.append(cpu_seconds(pids))
        return len(looks) >= 5 and looks[-5] == looks[-1]

    wait_until(has_rested, "the work has stopped")
