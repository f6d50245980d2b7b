"""Starts Troupe's server and llama.cpp's on loopback."""

import contextlib
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.runtimes import Failed, Flags
from tools import llama_cpp
from tools.places import built_program

NAME = "timed"
PATIENCE_SECONDS = 300


class Running(NamedTuple):
    port: int
    process_id: int


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def _started(command: Flags, port: int, health_path: str) -> Iterator[Running]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.ExitStack() as cleanup:
        log = cleanup.enter_context(tempfile.NamedTemporaryFile())
        process = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            if process.poll() is not None or time.monotonic() > deadline:
                raise Failed(f"{command[0]} did not start: {Path(log.name).read_text()}")
            with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{port}{health_path}"):
                break
            time.sleep(0.2)
        yield Running(port, process.pid)


def serve_troupe(model: Path | str, flags: Flags) -> contextlib.AbstractContextManager[Running]:
    port = _free_port()
    where: Flags = ["--name", NAME, "--listen", f"127.0.0.1:{port}"]
    return _started([built_program(), "serve", model, *where, *flags], port, "/v2/health/ready")


def serve_llama(model: Path, flags: Flags) -> contextlib.AbstractContextManager[Running]:
    port = _free_port()
    where: Flags = ["--model", model, "--alias", NAME, "--host", "127.0.0.1", "--port", port]
    return _started([llama_cpp.program("llama-server"), *where, *flags], port, "/health")
