"""Who may use a server that has no token."""

import subprocess

import pytest

from tests.python_support import built_program, troupe
from tests.python_support.cluster_models import SWAPPING_LOOP
from tests.python_support.server import INFER, Server, answer_on, swapping_request


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("serve") / "loop.onnxtxt"
    path.write_text(SWAPPING_LOOP)
    return path


@pytest.fixture(scope="module")
def server(model):
    with Server(model, "--allow-host", "Models.invalid:443", "--allow-host=a,[fd00::2]") as running:
        running.wait_until_ready()
        yield running


# Only the headers name these hosts. Every socket is on loopback.
@pytest.mark.parametrize(
    ("host", "origin", "refused"),
    [
        ("localhost:8000", None, None),
        ("LOCALHOST.", "http://localhost:5173", None),
        ("[::1]:8000", "http://[::1]:3000", None),
        ("192.0.2.7:8000", None, None),
        ("[fe80::1%25eth0]:8000", None, None),
        ("192.0.2.7:8000", "http://192.0.2.7:8000", None),
        ("models.invalid", "https://models.invalid", None),
        ("a:1", "http://[fd00::2]", None),
        ("page.invalid:8000", None, "Host"),
        ("page.invalid:8000", "http://page.invalid:8000", "Host"),
        ("localhost.page.invalid", None, "Host"),
        ("127.0.0.1.page.invalid", None, "Host"),
        ("sub.models.invalid", None, "Host"),
        ("localhost:1@page.invalid", None, "Host"),
        ("[::1].page.invalid", None, "Host"),
        ("[::1", None, "Host"),
        ("localhost", "https://page.invalid", "Origin"),
        ("localhost", "http://localhost.page.invalid", "Origin"),
        ("localhost", "http://192.0.2.9", "Origin"),
        ("192.0.2.7:8000", "http://192.0.2.7:81", "Origin"),
        ("localhost", "null", "Origin"),
    ],
)
def test_a_foreign_host_or_origin_is_refused(server, host, origin, refused):
    headers = {"Host": host, "Content-Type": "text/plain"} | ({"Origin": origin} if origin else {})
    for path, body in [
        (INFER, swapping_request(1)),
        ("/metrics", None),
        ("/v2/health/ready", None),
    ]:
        answer = server.ask(path, body, headers)
        assert answer.status == (403 if refused else 200)
        if refused:
            assert f'{refused} "{headers[refused]}" is not allowed' in answer.json["error"]


def test_a_second_host_hides_nothing(server):
    with server.connect() as connection:
        connection.sendall(b"GET /v2 HTTP/1.1\r\nHost: localhost\r\nHost: page.invalid\r\n\r\n")
        assert answer_on(connection).status == 400


def test_with_a_token_any_name_will_do(model, tmp_path):
    (tmp_path / "token").write_text("word")
    headers = {"Host": "page.invalid", "Origin": "null", "Authorization": "Bearer word"}
    with Server(model, "--token-file", tmp_path / "token") as running:
        assert running.ask(INFER, swapping_request(1), headers).status == 200


@pytest.mark.parametrize("name", ["", "*", "https://page.invalid", "fd00::2"])
def test_only_a_name_can_be_allowed(model, name):
    done = troupe("serve", model, "--listen=127.0.0.1:0", "--allow-host", name)
    assert (done.returncode, "is not a name" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("flag", [None, "--insecure", "--token-file=token"])
@pytest.mark.parametrize("address", ["0.0.0.0:8000", "0:8000"])
def test_beyond_loopback_it_needs_a_token_or_to_be_told(model, address, flag, tmp_path):
    (tmp_path / "token").write_text("word")
    # In a network of its own, which nothing can reach.
    command = ["unshare", "-rn", built_program(), "serve", model, "--listen", address]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*command, *filter(None, [flag])], cwd=tmp_path, text=True, **pipes
    ) as it:
        announced = it.stdout.readline()
        if announced:
            it.kill()
        errors = it.stderr.read()
    assert announced == ("listening on 0.0.0.0:8000\n" if flag else ""), errors
    assert flag or (it.returncode == 1 and "--token-file" in errors and "--insecure" in errors)
