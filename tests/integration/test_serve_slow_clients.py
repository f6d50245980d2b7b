"""Clients that send or read slowly keep nobody else out, and take bounded memory."""

import gzip
import json
import select
import socket

import numpy as np
import pytest

from tests.python_support.processes import wait_until
from tests.python_support.server import INFER, PATIENCE_SECONDS, POST, Server, answer_on, sized

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
fill (int64[1] size) => (float[?] y) { y = ConstantOfShape <value = float[1] {7}> (size) }"""
MEGABYTE = 1 << 20
ONE_PLACE = ["--threads", 1, "--concurrency", 1, "--queue", 0]


@pytest.fixture
def model(tmp_path):
    (tmp_path / "fill.onnxtxt").write_text(MODEL)
    return tmp_path / "fill.onnxtxt"


def body_for(size, binary=False):
    inputs = [{"name": "size", "datatype": "INT64", "shape": [1], "data": [size]}]
    return json.dumps({"inputs": inputs, "parameters": {"binary_data_output": binary}}).encode()


def chunked(body, headers=b""):
    pieces = [body[start : start + 20] for start in range(0, len(body), 20)]
    chunks = b"".join(b"%X;a=b\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
    return POST + headers + b"Transfer-Encoding: chunked\r\n\r\n" + chunks + b"0\r\nA: b\r\n\r\n"


def assert_filled(answer):
    assert (answer.status, answer.json["outputs"][0]["data"]) == (200, [7, 7]), answer.body


GZIP = b"Content-Encoding: gzip\r\n"
FORMS = {
    "sized": sized(body_for(2)),
    "chunked": chunked(body_for(2)),
    "packed": sized(gzip.compress(body_for(2)), GZIP),
    "both": chunked(gzip.compress(body_for(2)), GZIP),
}


@pytest.mark.parametrize("form", FORMS)
def test_uploads_hold_no_place_wherever_they_stall(model, form):
    request = FORMS[form]
    cuts = range(request.index(b"\r\n\r\n") + 4, len(request))
    with Server(model, *ONE_PLACE) as server:
        slow = {cut: server.connect() for cut in cuts}
        for cut, connection in slow.items():
            connection.sendall(request[:cut])
        server.wait_for_load(0, len(slow))
        assert_filled(server.ask(INFER, body_for(2)))
        for cut, connection in slow.items():
            for rest in (request[cut:], request):
                connection.sendall(rest)
                assert_filled(answer_on(connection))


def test_uploads_make_room_at_the_limit_of_connections(model):
    with Server(model, *ONE_PLACE, under=["prlimit", "--nofile=128"]) as server:
        for _ in range(200):
            slow = server.connect()
            slow.sendall(POST + b"Expect: 100-continue\r\nContent-Length: 9\r\n\r\n")
            assert slow.recv(100).startswith(b"HTTP/1.1 100")
        assert_filled(server.ask(INFER, body_for(2)))


def test_stalled_uploads_give_their_memory_to_one_that_moves(model):
    request = sized(body_for(2).ljust(MEGABYTE))
    with Server(model, "--concurrency", 1, "--queue", 3, "--max-body", "1M") as server:
        assert_filled(server.ask(INFER, body_for(2)))
        before = server.metric("process_resident_memory_bytes")
        stalled = [server.connect() for _ in range(100)]
        for count, connection in enumerate(stalled, 1):
            connection.sendall(request[:-1])
            cut = max(count - 4, 0)
            wait_until(
                lambda cut=cut: len(select.select(stalled, [], [], 0)[0]) == cut, "the rest are cut"
            )
        assert server.metric("process_resident_memory_bytes") - before < 40 * MEGABYTE
        assert answer_on(stalled[0]).status == 408
        assert_filled(server.ask(INFER, body_for(2).ljust(MEGABYTE)))
        stalled[-1].sendall(request[-1:])
        assert_filled(answer_on(stalled[-1]))


@pytest.mark.parametrize(("max_body", "first_is_cut"), [("1G", False), ("1M", True)])
def test_unread_answers_hold_no_place(model, max_body, first_is_cut):
    size = 2 * MEGABYTE
    with Server(model, *ONE_PLACE, "--max-body", max_body) as server:
        readers = [socket.socket() for _ in range(4)]
        for reader in readers:
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            reader.settimeout(PATIENCE_SECONDS)
            reader.connect(("127.0.0.1", server.port))
            reader.sendall(sized(body_for(size, binary=True), b"Connection: close\r\n"))
            assert reader.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
        assert_filled(server.ask(INFER, body_for(2)))
        whole = []
        for reader in reversed(readers):
            with reader, reader.makefile("rb") as file:
                whole.insert(0, file.read().endswith(np.full(size, 7, np.float32).tobytes()))
        assert (whole[0], whole[-1]) == (not first_is_cut, True)
