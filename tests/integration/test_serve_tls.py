"""troupe serve with --tls-cert and --tls-key."""

import http.client
import json
import socket
import ssl
import subprocess

import numpy as np
import pytest

from tests.python_support import TEST_DATA, troupe
from tests.python_support.generation import exported_decoder
from tests.python_support.processes import wait_until
from tests.python_support.server import INFER, PATIENCE_SECONDS, Server, answer_on

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
negate (float[N] x) => (float[N] y) { y = Neg (x) }"""
LLAMA, PROMPT, _ = exported_decoder(TEST_DATA / "models/llama_legacy")
LIVE = b"GET /v2/health/live HTTP/1.1\r\n\r\n"
NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
OPENSSL_COMMANDS = [
    f"req -x509 {NEW_KEY} -subj /CN=root -keyout root.key -out root.pem",
    f"req -x509 {NEW_KEY} -subj /CN=middle -keyout middle.key -out middle.pem"
    " -CA root.pem -CAkey root.key",
    f"req -x509 {NEW_KEY} -subj /CN=server -keyout server.key -out server.pem"
    " -CA middle.pem -CAkey middle.key -addext subjectAltName=IP:127.0.0.1",
    "pkey -in server.key -aes128 -passout pass:word -out encrypted.key",
    "genpkey -algorithm ed25519 -out other_kind.key",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    (folder / "negate.onnxtxt").write_text(MODEL)
    for command in OPENSSL_COMMANDS:
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    chain = (folder / "server.pem").read_text() + (folder / "middle.pem").read_text()
    (folder / "chain.pem").write_text(chain)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder / "negate.onnxtxt", *tls_flags(folder)) as running:
        yield running


def tls_flags(folder, certificate="chain.pem", key="server.key"):
    return ["--tls-cert", folder / certificate, "--tls-key", folder / key]


def connect(server, folder, version=ssl.TLSVersion.TLSv1_3):
    """Over a connection that buffers little, and takes a close without notice for an error."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(folder / "root.pem")
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    context.minimum_version = context.maximum_version = version
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    with socket.socket() as plain:
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 14)
        plain.settimeout(PATIENCE_SECONDS)
        plain.connect(("127.0.0.1", server.port))
        return context.wrap_socket(plain, server_hostname="127.0.0.1", suppress_ragged_eofs=False)


def post(path, body, headers=""):
    return f"POST {path} HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


def ask(server, folder, request):
    with connect(server, folder) as connection:
        connection.sendall(request)
        return answer_on(connection)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_megabytes_go_both_ways_twice_on_one_connection(server, folder, version):
    x = np.random.default_rng(0).random(2_000_000, np.float32)
    with connect(server, folder, version) as connection:
        for _ in range(2):
            connection.sendall(post(INFER, x.tobytes(), "Inference-Header-Content-Length: 0\r\n"))
            answer = answer_on(connection)
            assert (answer.status, answer.body.endswith((-x).tobytes())) == (200, True)


def test_requests_sent_ahead_are_answered_and_the_close_is_announced(server, folder):
    with connect(server, folder) as connection:
        connection.sendall(LIVE * 1000 + LIVE.replace(b"1.1", b"1.0"))
        heard = b"".join(iter(lambda: connection.recv(4096), b""))
    assert heard.count(b'{"live":true}') == 1001


def test_a_stream_waits_for_its_reader_and_ends_when_that_leaves(folder):
    def has_metric(line):
        return line in ask(server, folder, b"GET /metrics HTTP/1.1\r\n\r\n").body.decode()

    body = json.dumps({"input_ids": PROMPT, "max_tokens": 200, "id": "padding" * 300}).encode()
    with Server(LLAMA, "--threads", 1, *tls_flags(folder)) as server:
        whole = ask(server, folder, post("/v2/models/m/generate", body)).json["output_ids"]
        with connect(server, folder) as connection:
            connection.sendall(post("/v2/models/m/generate_stream", body))
            with http.client.HTTPResponse(connection) as response:
                response.begin()
                wait_until(lambda: has_metric('waiting{model="m"} 1'), "the stream has paused")
                lines = response.read().split()[1::2]
            assert [token for line in lines for token in json.loads(line)["output_ids"]] == whole
            connection.sendall(post("/v2/models/m/generate_stream", body))
            assert connection.recv(12) == b"HTTP/1.1 200"
        wait_until(lambda: has_metric('code="499"'), "its client has left")


def test_plain_http_hears_that_the_port_speaks_tls(server):
    for answer in (server.ask("/v2/health/live"), server.ask(INFER, bytes(100_000))):
        assert (answer.status, "use https://" in answer.json["error"]) == (400, True)


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1_1 is deprecated")
def test_an_older_version_is_refused(server, folder):
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        connect(server, folder, ssl.TLSVersion.TLSv1_1)


BEGINNINGS = [b"", b"\x16\x03\x01\x02\x00\x01"]


def test_stalled_handshakes_hold_no_thread(folder):
    one_place = ["--concurrency", 1, "--queue", 0]
    with Server(folder / "negate.onnxtxt", *one_place, *tls_flags(folder)) as server:
        for beginning in BEGINNINGS * 50:
            server.connect().sendall(beginning)
        assert ask(server, folder, LIVE).status == 200


@pytest.mark.parametrize("beginning", BEGINNINGS)
def test_a_handshake_that_stalls_is_given_up(folder, beginning):
    with Server(folder / "negate.onnxtxt", "--timeout", 0.2, *tls_flags(folder)) as server:
        connection = server.connect()
        connection.sendall(beginning)
        assert connection.recv(1) == b""


def test_one_file_may_hold_both_as_windows_saves_it(folder):
    text = (folder / "server.key").read_text() + (folder / "chain.pem").read_text()
    (folder / "both.pem").write_text(text, "utf-8-sig", newline="\r\n")
    with Server(folder / "negate.onnxtxt", *tls_flags(folder, "both.pem", "both.pem")) as server:
        assert ask(server, folder, LIVE).status == 200


@pytest.mark.parametrize(
    ("certificate", "key", "cause"),
    [
        ("absent.pem", "server.key", "absent.pem: No such file"),
        ("chain.pem", "absent.key", "absent.key: No such file"),
        ("server.key", "server.key", "server.key: it holds no usable certificate"),
        ("chain.pem", "chain.pem", "chain.pem: it holds no usable private key"),
        ("chain.pem", "encrypted.key", "encrypted.key: it is encrypted"),
        ("chain.pem", "middle.key", "middle.key: it is not the key of the first certificate"),
        ("chain.pem", "other_kind.key", "other_kind.key: it is not the key of the first"),
    ],
)
def test_bad_files_keep_the_server_from_starting(folder, certificate, key, cause):
    flags = tls_flags(folder, certificate, key)
    done = troupe("serve", folder / "negate.onnxtxt", "--listen=127.0.0.1:0", *flags)
    assert (done.returncode, done.stdout, cause in done.stderr) == (1, "", True), done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tls-cert", "a"], "requires --tls-key"),
        (["--tls-key", "a"], "requires --tls-cert"),
        (["--tls-cert", "", "--tls-key", ""], "empty"),
    ],
)
def test_half_of_the_flags_never_means_plain_http(folder, flags, cause):
    done = troupe("serve", folder / "negate.onnxtxt", "--listen=127.0.0.1:0", *flags)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
