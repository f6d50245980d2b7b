"""Runs `troupe serve`, and talks to it."""

import contextlib
import http.client
import json
import re
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from tests.python_support.processes import wait_until
from tests.python_support.program import Argument
from tools.places import built_program

PATIENCE_SECONDS = 60
INFER = "/v2/models/m/infer"
POST = f"POST {INFER} HTTP/1.1\r\n".encode()
FOR_EVER = 2**62


def sized(body: bytes, headers: bytes = b"") -> bytes:
    """A whole request to INFER, as it goes on the wire."""
    return POST + headers + b"Content-Length: %d\r\n\r\n" % len(body) + body


def swapping_request(trips: int, **parameters: object) -> dict[str, object]:
    """For cluster_models.SWAPPING_LOOP."""
    inputs = [
        {"name": "trips", "datatype": "INT64", "shape": [], "data": [trips]},
        {"name": "x", "datatype": "FP32", "shape": [2], "data": [1, 2]},
    ]
    return {"inputs": inputs, "parameters": parameters}


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        """Strictly: UTF-8, and no bare NaN."""

        def refuse(word: str) -> None:
            raise AssertionError(f"{word} is not JSON")

        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body.decode(), parse_constant=refuse)


def answer_on(connection: http.client.HTTPConnection | socket.socket) -> Answer:
    if isinstance(connection, socket.socket):
        response = http.client.HTTPResponse(connection)
        response.begin()
    else:
        response = connection.getresponse()
    with response:
        return Answer(response.status, response.headers, response.read())


class Server:
    """A server on a free port of loopback, for the length of a `with` block."""

    def __init__(
        self,
        model: Path,
        *flags: Argument,
        name: str | bytes | None = "m",
        under: Sequence[Argument] = (),
    ) -> None:
        command = [*under, built_program(), "serve", model, "--listen=127.0.0.1:0", *flags]
        self._cleanup = contextlib.ExitStack()
        self._log = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        naming = [] if name is None else ["--name", name]
        self.process = subprocess.Popen(
            [*map(str, command), *naming], stdout=subprocess.PIPE, stderr=self._log
        )
        self._cleanup.enter_context(self.process)
        self._cleanup.callback(self.process.kill)
        assert self.process.stdout is not None
        announced = re.search(rb"127\.0\.0\.1:(\d+)", self.process.stdout.readline())
        assert announced, self.log()
        self.address = announced[0].decode()
        self.port = int(announced[1])

    def log(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def connect(self) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)
        return self._cleanup.enter_context(connection)

    def send(
        self, path: str, body: object = None, headers: Mapping[str, str] = {}
    ) -> http.client.HTTPConnection:
        """A dictionary goes as JSON, and an iterator in chunks. The caller must close it."""
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE_SECONDS)
        content = body if isinstance(body, str | bytes | Iterator | None) else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, content, headers)
        return connection

    def begin(
        self, path: str, body: object = None, headers: Mapping[str, str] = {}
    ) -> http.client.HTTPConnection:
        """As send(), on a connection that ends with the server."""
        return self._cleanup.enter_context(contextlib.closing(self.send(path, body, headers)))

    def ask(self, path: str, body: object = None, headers: Mapping[str, str] = {}) -> Answer:
        with contextlib.closing(self.send(path, body, headers)) as connection:
            return answer_on(connection)

    def wait_until_ready(self, ready: bool = True) -> None:
        status = 200 if ready else 503
        wait_until(lambda: self.ask("/v2/health/ready").status == status, f"ready is {ready}")

    def metric(self, name: str, **labels: object) -> float:
        """The sum of the series that have these labels."""
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(
            float(line.rpartition(" ")[2])
            for line in self.ask("/metrics").body.decode().split("\n")
            if re.match(name + "[{ ]", line) and all(label in line for label in wanted)
        )

    def wait_for_load(self, running: int, waiting: int) -> None:
        def load() -> list[float]:
            return [self.metric(f"troupe_requests_{state}") for state in ("running", "waiting")]

        wait_until(lambda: load() == [running, waiting], f"{running} run and {waiting} wait")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._cleanup:
            assert (self.process.poll() or 0) >= 0, f"the server died of a signal: {self.log()}"
