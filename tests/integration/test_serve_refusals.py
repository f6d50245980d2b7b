"""Whatever is wrong with a request, it gets a status and a reason, and the server goes on."""

import gzip
import json
import re
import struct

import pytest

from tests.python_support import troupe
from tests.python_support.server import INFER, POST, Server, answer_on, sized

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
pick (float[N] x, int32[1] at = {0}, string BYTES = {""}, bool BOOL = {0}, uint64 UINT64 = {0},
      int64 INT64 = {0}) => (float[1] y) {
  two = Constant <value_ints = [2]> ()
  pair = Reshape (x, two)
  y = Gather (pair, at)
}"""
MAX_BODY = 1 << 20
JSON_LENGTH = "Inference-Header-Content-Length"
X = {"name": "x", "datatype": "FP32", "shape": [2], "data": [1, 2]}
AT = {"name": "at", "datatype": "INT32", "shape": [1]}
GOOD = json.dumps({"inputs": [X]}).encode()
LIVE = b"GET /v2/health/live HTTP/1.1\r\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("serve") / "pick.onnxtxt"
    path.write_text(MODEL)
    return path


@pytest.fixture(scope="module")
def server(model):
    with Server(model, "--max-body", "1M", "--concurrency", 1, "--queue", 0) as running:
        yield running


def assert_refused(server, answer, status, cause):
    assert (answer.status, list(answer.json)) == (status, ["error"]), answer.body
    assert cause in answer.json["error"]
    # There is one place, so this also shows that it was given back.
    assert server.ask(INFER, GOOD).json["outputs"][0]["data"] == [1]


def with_x(**members):
    return {"inputs": [X | members]}


def with_data(text):
    return GOOD.replace(b"[1, 2]", text)


BAD_JSON = [
    (b"", 400, "not JSON"),
    (b"[]", 400, "must be a JSON object"),
    (GOOD + b"x", 400, "not JSON"),
    (GOOD[:-5], 400, "not JSON"),
    (b'{"id": "\xff"}', 400, "UTF-8"),
    (b'{"id": "\\', 400, "not JSON"),
    (b'{"id": 1e999}', 400, "overflow"),
    (b"[" * 100_000, 400, "nested more than 16 deep"),
    ({"inputs": [X], "other": [0] * 200_000}, 413, "262144 bytes"),
    ({}, 400, '"inputs" is missing'),
    ({"inputs": {}}, 400, '"inputs" must be a list'),
    ({"inputs": [1]}, 400, "must be a JSON object"),
    ({"inputs": []}, 400, 'missing input "x"'),
    ({"inputs": [X, X]}, 400, "given twice"),
    ({"inputs": [X, X | {"name": "ta"}]}, 400, 'no input "ta"'),
    ({"inputs": [X], "id": 7}, 400, '"id" must be a string'),
    ({"inputs": [X], "outputs": [{"name": "z"}]}, 400, 'no output "z"'),
    ({"inputs": [X], "outputs": [{"name": "y"}] * 2}, 400, "asked for twice"),
    ({"inputs": [X], "parameters": {"timeout": -1}}, 400, '"timeout" must be'),
    ({"inputs": [X], "parameters": {"sequence_id": 1}}, 400, "not supported"),
    ({"inputs": [X], "parameters": {"sequence_id": "0"}}, 400, "not supported"),
    ({"inputs": [X], "parameters": {"binary_data_output": 1}}, 400, "true or false"),
    (with_x(name=None), 400, '"name" is missing'),
    (with_x(data=None), 400, 'input "x": "data" is missing'),
    (with_x(datatype="float32"), 400, "none of BOOL"),
    (with_x(datatype="FP64"), 400, "its datatype must be FP32, not FP64"),
    (with_x(shape=[1.5]), 400, '"shape" must be'),
    (with_x(shape=[-1]), 400, '"shape" must be'),
    (with_x(shape=[2**63]), 400, '"shape" must be'),
    (with_x(shape=[1, 2]), 400, "but is float32[1,2]"),
    (with_x(shape=[2**50]), 400, "2 elements do not fill"),
    (with_x(shape=[2**32, 2**32], data=[]), 400, "overflows"),
    (with_x(shape=[1] * 13, data=[1]), 400, "at most 12 axes"),
    (with_x(data=[[1], [2]]), 400, "nested as [2,1], but its shape is [2]"),
    (with_x(data=[1, [2]]), 400, "rows differ"),
    (with_x(data=[[], 2]), 400, "rows differ"),
    (with_x(data=[[1, 2], []]), 400, "rows differ"),
    (with_x(data=[1, "2"]), 400, '"2" is not of type float32'),
    (with_x(data=[1, None]), 400, "null is not of type"),
    (with_x(data=[1, {}]), 400, "an object"),
    (with_x(name="BYTES", datatype="BYTES"), 400, "1 is not of type"),
    (with_x(name="BOOL", datatype="BOOL"), 400, "2 is out of range for bool"),
    (with_x(name="UINT64", datatype="UINT64", data=[0, -1]), 400, "-1 is not of type uint64"),
    (with_x(name="INT64", datatype="INT64", data=[0, 2**63]), 400, f"{2**63} is out of range"),
    (with_data(b"[1, 2,]"), 400, "an element is missing"),
    (with_data(b"[1 2]"), 400, "2 is out of place"),
    (with_data(b"[" * 100_000 + b"]" * 100_000), 400, "nested too deeply"),
    ({"inputs": [X, AT | {"data": [2**31]}]}, 400, f"{2**31} is out of range for int32"),
    ({"inputs": [X, AT | {"data": [0.5]}]}, 400, "0.5 is not of type int32"),
    ({"inputs": [X, AT | {"data": [2]}]}, 400, "index 2 is out of range"),
    (with_x(shape=[3], data=[1, 2, 3]), 422, "(Reshape)"),
]


@pytest.mark.parametrize(("body", "status", "cause"), BAD_JSON, ids=[row[2] for row in BAD_JSON])
def test_bad_json(server, body, status, cause):
    assert_refused(server, server.ask(INFER, body), status, cause)


@pytest.mark.parametrize(
    ("members", "size", "data", "json_length", "cause"),
    [
        ({}, 8, bytes(7), None, "7 bytes are left"),
        ({}, 8, bytes(9), None, "1 bytes of the body belong to no input"),
        ({}, 7, bytes(7), None, "takes 8 bytes, not 7"),
        ({}, -8, bytes(8), None, '"binary_data_size" must be'),
        ({"shape": [2**62]}, 0, b"", None, "overflows"),
        ({"data": [1, 2]}, 8, bytes(8), None, "both"),
        ({"name": "BOOL", "datatype": "BOOL"}, 2, b"\1\2", None, "neither 0 nor 1"),
        ({"name": "BYTES", "datatype": "BYTES"}, 6, bytes(6), None, "string 1 runs past the end"),
        (
            {"name": "BYTES", "datatype": "BYTES"},
            4,
            struct.pack("<I", 2**32 - 1),
            None,
            "string 0 runs past",
        ),
        (
            {"name": "BYTES", "datatype": "BYTES", "shape": [2**50]},
            4,
            bytes(4),
            None,
            "1 elements do not fill",
        ),
        ({}, 8, bytes(8), "9" * 30, JSON_LENGTH),
        ({}, 8, bytes(8), "-1", JSON_LENGTH),
        ({}, 8, bytes(8), "20", "not JSON"),
    ],
)
def test_bad_binary_data(server, members, size, data, json_length, cause):
    members = {"data": None, "parameters": {"binary_data_size": size}} | members
    text = json.dumps(with_x(**members)).encode()
    answer = server.ask(INFER, text + data, {JSON_LENGTH: json_length or str(len(text))})
    assert_refused(server, answer, 400, cause)


CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
GZIP = b"Content-Encoding: gzip\r\n"
# Those over the limit are answered before they have all been sent.
BAD_HTTP = [
    (b"GET /v2/models/other HTTP/1.1\r\n\r\n", 404, "the model is at /v2/models/m"),
    (b"GET /v2/models/m/versions/11 HTTP/1.1\r\n\r\n", 404, "there is no"),
    (b"GET /" + b"a" * 8000 + b" HTTP/1.1\r\n\r\n", 404, "there is no /aaa"),
    (b"GET /" + b"a" * 9000 + b" HTTP/1.1\r\n\r\n", 414, "path is too long"),
    (f"GET {INFER} HTTP/1.1\r\n\r\n".encode(), 405, "does not take GET"),
    (b"DELETE /v2/models/m HTTP/1.1\r\n\r\n", 405, "does not take DELETE"),
    (b"POST /v2/models/m/generate HTTP/1.1\r\n\r\n", 400, "cannot generate"),
    (b"hello\r\n\r\n", 400, "not an HTTP/1.1 request"),
    (b"GET /v2 HTTP/1.1\n\n", 400, "CR LF"),
    (LIVE + b"Cookie: " + b"a" * 9000 + b"\r\n\r\n", 400, "a header is too long"),
    (LIVE + b"A: b\r\n" * 3000, 431, "16384 bytes"),
    (POST + b"\r\n", 400, "not JSON"),
    (POST + b"Content-Length : 2\r\n\r\n{}", 400, "NAME: VALUE"),
    (POST + b"Content-Length: -1\r\n\r\n", 400, "not a number"),
    (sized(GOOD, b"Transfer-Encoding: chunked\r\n"), 400, "given twice"),
    (POST + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "given twice"),
    (sized(b"{}", b"Content-Length: 2\r\n"), 400, "given twice"),
    (POST + b"Transfer-Encoding: gzip\r\n\r\n", 400, "only be chunked"),
    (CHUNKED + b"zz\r\n", 400, "not chunked or packed"),
    (CHUNKED + b"1\r\n{}\r\n", 400, "not chunked or packed"),
    (CHUNKED + b"1\n", 400, "not chunked or packed"),
    (CHUNKED + b"1" * 17 + b"\r\n", 400, "not chunked or packed"),
    (sized(gzip.compress(GOOD)[:-4], GZIP), 400, "not chunked or packed"),
    (sized(GOOD, GZIP), 400, "not chunked or packed"),
    (sized(GOOD, b"Content-Encoding: br\r\n"), 415, "gzip or deflate"),
    (POST + b"Content-Length: %d\r\n\r\n" % (MAX_BODY + 1), 413, f"{MAX_BODY} bytes"),
    (POST + b"Expect: 100-continue\r\nContent-Length: " + b"9" * 30 + b"\r\n\r\n", 413, "limit"),
    (CHUNKED + b"fffffff\r\n" + b" " * (MAX_BODY + 1), 413, "--max-body"),
    (CHUNKED + b"0" * (3 * MAX_BODY), 413, "over the limit"),
    (sized(gzip.compress(b" " * 20 * MAX_BODY), GZIP)[:-100], 413, "the body is over"),
]


@pytest.mark.parametrize(("sent", "status", "cause"), BAD_HTTP, ids=[row[2] for row in BAD_HTTP])
def test_bad_http(server, sent, status, cause):
    with server.connect() as connection:
        connection.sendall(sent)
        assert_refused(server, answer_on(connection), status, cause)


def test_the_limit_is_exact_and_a_client_that_sends_all_first_still_hears_of_it(server):
    assert server.ask(INFER, GOOD.ljust(MAX_BODY)).status == 200
    assert_refused(server, server.ask(INFER, GOOD.ljust(20 * MAX_BODY)), 413, "limit")


def test_a_connection_keeps_in_step_through_refusals(server):
    looks_like_a_request = (LIVE + b"\r\n") * 2000
    unread = sized(looks_like_a_request).replace(b"/infer", b"/other")
    with server.connect() as connection:
        connection.sendall(unread + sized(b"{") + sized(GOOD) + b"\r\nHEAD /v2 HTTP/1.0\r\n\r\n")
        heard = b"".join(iter(lambda: connection.recv(4096), b""))
    assert re.findall(rb"HTTP/1.1 (\d+)", heard) == [b"404", b"400", b"200", b"200"]
    assert heard.endswith(b"\r\n\r\n")


def test_a_trailer_is_no_header(server):
    trailer = f"{JSON_LENGTH}: 1\r\n".encode()
    with server.connect() as connection:
        connection.sendall(CHUNKED + b"%x\r\n%s\r\n0\r\n%s\r\n" % (len(GOOD), GOOD, trailer))
        assert answer_on(connection).status == 200


def test_every_member_of_a_gzip_body_counts(server):
    members = gzip.compress(GOOD[:9]) + gzip.compress(GOOD[9:])
    assert server.ask(INFER, members, {"Content-Encoding": "gzip"}).status == 200


def test_a_body_is_asked_for_only_if_it_is_wanted(server):
    head = sized(GOOD, b"Expect: 100-continue\r\n").removesuffix(GOOD)
    with server.connect() as first, server.connect() as second:
        first.sendall(head)
        assert first.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        second.sendall(head.replace(b"/infer", b"/other"))
        assert second.recv(100).startswith(b"HTTP/1.1 404")
        first.sendall(GOOD)
        assert answer_on(first).status == 200


def test_a_body_that_stalls_is_given_up(model):
    with Server(model, "--timeout", 0.2) as running, running.connect() as connection:
        connection.sendall(sized(GOOD)[:-1])
        assert answer_on(connection).status == 408
        running.wait_for_load(0, 0)


def test_metrics_count_by_route_and_status_alone(model):
    with Server(model) as running:
        for index in range(5):
            running.ask(f"/v2/models/{index}")
            running.ask(INFER, GOOD if index < 3 else b"{")
        assert running.metric("troupe_requests_total", route="unknown", code=404) == 5
        assert running.metric("troupe_requests_total", route="infer", code=200) == 3
        assert running.metric("troupe_requests_total", route="infer", code=400) == 2
        assert running.metric("troupe_request_duration_seconds_count") == 3
        assert running.metric("troupe_request_duration_seconds_bucket", le=100) == 3
        assert running.metric("troupe_ready") == 1
        text = running.ask("/metrics").body.decode()
    assert set(re.findall(r'route="(.*?)"', text)) == {"unknown", "infer", "metrics"}
    for line in text.splitlines():
        assert re.fullmatch(r'# (HELP|TYPE) \w+ .+|\w+(\{(\w+="[^"]*",?)+\})? [\d.e-]+', line)


TOKEN = "s3cret/%41+=="


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TOKEN, "ascii"),
        (f"\n {TOKEN}\t\r\n\r\n", "utf-8-sig"),
        (f"{TOKEN}\r\n", "utf-16"),
        (f"\ufeff{TOKEN}\n", "utf-16-be"),
    ],
)
def test_the_token_opens_all_but_the_probes_which_are_open(model, text, encoding, tmp_path):
    (tmp_path / "token").write_bytes(text.encode(encoding))
    wrong = ["", "Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}="]
    wrong.append("Bearer " + TOKEN.replace("%41", "A"))
    with Server(model, "--token-file", tmp_path / "token") as running:
        running.wait_until_ready()
        assert running.ask("/v2/health/live").json == {"live": True}
        for path, body in [
            (INFER, GOOD),
            ("/v2", None),
            ("/v2/models/m", None),
            ("/metrics", None),
        ]:
            for headers in [{}, *({"Authorization": each} for each in wrong)]:
                answer = running.ask(path, body, headers)
                assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
            for right in (f"Bearer {TOKEN}", f"bearer  {TOKEN}"):
                assert running.ask(path, body, {"authorization": right}).status == 200
        assert running.ask("/v2/models/other").status == 401


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        (" \r\n", "empty"),
        ("s3cret\nanother\n", "one word"),
        ('"s3cret"', "without quotes"),
        ("s3cret\u00a0", "ASCII"),
        ("s3cret" * 1000, "over 2048 bytes"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_a_bad_token_file_keeps_the_server_from_starting(model, text, cause, tmp_path):
    if text is not None:
        (tmp_path / "token").write_text(text)
    done = troupe("serve", model, "--listen", "127.0.0.1:0", "--token-file", tmp_path / "token")
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
    assert "s3cret" not in done.stderr.replace(str(tmp_path), "")
