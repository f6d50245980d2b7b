"""Watches processes through /proc, for events that they do not announce."""

import contextlib
import fcntl
import os
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from tools.places import built_program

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


@contextlib.contextmanager
def stalled_troupe(*arguments: object) -> Iterator[tuple[subprocess.Popen[str], TextIO]]:
    """A generation whose reader has left room for only a few tokens, once those have come."""
    room = 48
    reader, writer = os.pipe()
    size = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1)
    os.write(writer, b" " * (size - room))
    words = [str(word) for word in (built_program(), *arguments)]
    process = subprocess.Popen(words, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)

    def is_full() -> bool:
        waiting = fcntl.ioctl(reader, termios.FIONREAD, bytes(4))
        return int.from_bytes(waiting, sys.byteorder) > size - len("255 ")

    with process, open(reader) as output:
        try:
            wait_until(is_full, "the pipe is full")
            yield process, output
        finally:
            process.kill()
