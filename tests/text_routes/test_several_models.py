"""One server with several models, and what it shows of them and of its workers."""

import re

import openai
import pytest

from tests.python_support import Worker, troupe
from tests.python_support.cluster_models import SWAPPING_LOOP
from tests.python_support.processes import children_of, wait_until
from tests.python_support.scripted_model import openai_client
from tests.python_support.server import Server, swapping_request
from tests.python_support.small_encoders import ENCODERS
from tools import small_checkpoints as small

NAMES = ["chat", "org/embed", "org/embed/ready"]
ENDLESS = {"model": "chat", "prompt": "A", "n": 128, "max_tokens": 2000, "ignore_eos": True}


@pytest.fixture(scope="module")
def three(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("others")
    (folder / "loop.onnxtxt").write_text(SWAPPING_LOOP)
    models = [model, ENCODERS["bert"].write(folder / "embed"), folder / "loop.onnxtxt"]
    return [*models, *(f"--name={name}" for name in NAMES)]


def test_each_answers_by_its_name_from_the_same_workers(three):
    with Server(*three, "--local=2", name=None) as server, openai_client(server) as client:
        assert [each.id for each in client.models.list()] == NAMES
        assert client.completions.create(model="chat", prompt="A", max_tokens=1).choices[0].text
        assert len(client.embeddings.create(model="org/embed", input="A").data) == 1
        swapped = server.ask("/v2/models/org/embed/ready/infer", swapping_request(1))
        assert swapped.json["outputs"][0]["data"] == [2, 1]
        assert len(children_of(server.process.pid)) == 2

        with pytest.raises(openai.NotFoundError, match=", ".join(NAMES)):
            client.embeddings.create(model="m", input="A")
        assert server.ask("/v1/completions", {"prompt": "A"}).json["error"]["param"] == "model"
        counts = [server.metric("troupe_requests_total", model=name, code=200) for name in NAMES]
        assert counts == [1, 1, 1]
        families = re.findall(r"# TYPE (\S+)", server.ask("/metrics").body.decode())
        assert len(families) == len(set(families))


def test_a_busy_model_leaves_the_others_their_turns(three):
    with Server(*three, "--concurrency=1", name=None) as server:
        server.begin("/v1/completions", ENDLESS)
        wait_until(lambda: server.metric("troupe_pages_in_use", model="chat"), "it has pages")
        assert server.ask("/v1/embeddings", {"model": "org/embed", "input": "A"}).status == 200
        assert server.metric("troupe_requests_running", model="chat") == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "two models are called"),
        (["--name=a"], "once for each model"),
        (["--name=a", "--name=b", "--pin=x=0"], "--pin is for a server of one model"),
    ],
)
def test_what_would_be_ambiguous_is_refused(model, flags, message):
    done = troupe("serve", model, model, "--listen=127.0.0.1:0", *flags)
    assert done.returncode != 0
    assert message in done.stderr


def test_two_decoders_divide_the_room_that_one_would_have(tmp_path):
    config, tensors = small.parts_of("llama")
    small.write_folder(tmp_path, config | {"max_position_embeddings": 2**24}, tensors)

    def contexts(count):
        names = [f"--name={index}" for index in range(count)]
        with Server(*[tmp_path] * count, *names, "--workers", worker.address, name=None) as server:
            return [int(server.process.stdout.readline().split()[-2]) for _ in names]

    with Worker("--memory=1G") as worker:
        (alone,) = contexts(1)
        assert 256 < max(contexts(2)) <= alone / 2


def test_the_state_of_each_worker(model):
    with Worker() as first, Worker() as second:
        where = [f"--workers={first.address},{second.address}", "--placement=pipeline"]
        with Server(model, *where) as server:

            def layers():
                (status,) = server.ask("/status").json["models"]
                return {part["worker"]: part["layers"] for part in status["parts"]}

            server.wait_until_ready()
            wait_until(lambda: len(layers()) == 2, "both have weights")
            assert {layer for part in layers().values() for layer in part} == {0, 1}
            assert server.metric("troupe_worker_resident_memory_bytes", worker=first.address) > 1e6
            assert server.metric("troupe_worker_up") == 2
            second.kill()
            wait_until(lambda: layers() == {first.address: [0, 1]}, "the first has all layers")
            assert server.metric("troupe_worker_up", worker=second.address) == 0
            assert server.metric("troupe_worker_up") == 1
