"""Text completions, and what becomes of slow and vanished clients."""

import contextlib
import re

import openai
import pytest

from tests.python_support import TEST_DATA, Worker
from tests.python_support.generation import exported_decoder
from tests.python_support.processes import wait_until
from tests.python_support.scripted_model import PIECES, SCRIPTED_LOGPROB, openai_client
from tests.python_support.server import Server, answer_on

COMPLETIONS = "/v1/completions"
LOGGED = r'\S+Z model="m" route=completions status=200 seconds=\S+\n'
ENDLESS = {"prompt": "A", "n": 128, "max_tokens": 2000, "ignore_eos": True}


def test_prompts_as_text_and_as_ids(client):
    def texts(prompt):
        answer = client.completions.create(model="m", prompt=prompt, max_tokens=1)
        return [choice.text for choice in answer.choices]

    assert texts("A") == texts([ord("A")]) == ["Hello"]
    assert texts(["xA", "A"]) == texts([[1, ord("A")], [ord("A")]]) == ["Hello"] * 2
    for empty in ("", [], [[]]):
        with pytest.raises(openai.BadRequestError, match="empty"):
            texts(empty)


@pytest.mark.parametrize("new", [0, 1])
def test_echo_scores_the_prompt_whether_or_not_it_is_cached(client, new):
    prompt = [*range(100 + new, 200), ord("A"), PIECES.index(b"Hello")]
    request = {"model": "m", "prompt": prompt, "max_tokens": new, "echo": True, "logprobs": 1}
    first, second = (client.completions.create(**request).choices[0] for _ in range(2))
    assert first == second
    assert first.text.endswith("AHello" + " there?\n" * new)
    scores = first.logprobs.token_logprobs
    assert len(scores) == len(prompt) + new
    assert scores[0] is None
    assert scores[len(prompt) - 1] == pytest.approx(SCRIPTED_LOGPROB, abs=1e-4)
    chunks = [chunk.choices[0] for chunk in client.completions.create(**request, stream=True)]
    assert [score for chunk in chunks for score in chunk.logprobs.token_logprobs] == scores
    assert "".join(chunk.text for chunk in chunks) == first.text


def test_a_decoder_without_a_tokenizer_completes_ids():
    model, prompt, greedy = exported_decoder(TEST_DATA / "models/llama_legacy")
    request = {"model": "m", "prompt": prompt, "max_tokens": len(greedy)}
    request |= {"extra_body": {"return_token_ids": True}}
    with Server(model) as server, openai_client(server) as client:
        assert client.completions.create(**request).choices[0].token_ids == greedy
        chunks = client.completions.create(**request, stream=True)
        assert [chunk.choices[0].token_ids for chunk in chunks] == [*([i] for i in greedy), []]
        with pytest.raises(openai.BadRequestError, match=r"tokenizer\.json"):
            client.completions.create(model="m", prompt="Hello")


@pytest.mark.parametrize("streams", [False, True])
def test_a_client_that_hangs_up_stops_its_work(model, streams):
    with Server(model, "--concurrency=1") as server:
        running = server.begin(COMPLETIONS, ENDLESS | {"stream": streams})
        server.wait_for_load(1, 0)
        queued = server.begin(COMPLETIONS, ENDLESS | {"stream": streams})
        server.wait_for_load(1, 1)
        queued.close()
        server.wait_for_load(1, 0)
        running.close()
        server.wait_for_load(0, 0)
        assert server.metric("troupe_requests_total", code=499) == 2


def test_a_client_that_hangs_up_during_its_prompt_gets_no_more_steps(model):
    with Worker() as worker, Server(model, "--workers", worker.address) as server:
        server.wait_until_ready()
        with worker.frozen():
            reading = server.begin(COMPLETIONS, {"prompt": [1] * 2000})
            server.wait_for_load(1, 0)
            reading.close()
            server.wait_for_load(0, 0)
        wait_until(lambda: server.metric("troupe_pages_in_use") == 0, "its pages are free")
        usage = server.ask(COMPLETIONS, {"prompt": [1] * 2000}).json["usage"]
        assert usage["prompt_tokens_details"]["cached_tokens"] < 1000


def test_a_stream_that_is_not_read_holds_no_turn_and_stays_whole(model):
    request = ENDLESS | {"n": 4, "stream": True, "logprobs": 20}
    with (
        Server(model, "--concurrency=1", "--queue=0") as server,
        contextlib.closing(server.begin(COMPLETIONS, request)) as unread,
    ):
        server.wait_for_load(1, 0)
        server.wait_for_load(0, 1)
        assert server.ask(COMPLETIONS, {"prompt": "A"}).status == 200
        body = answer_on(unread).body
        assert body.count(b'"token_logprobs":[-') == 4 * 2000
        assert body.endswith(b"data: [DONE]\n\n")


def test_a_stream_that_waits_sends_comments(model):
    with Server(model, "--concurrency=1") as server:
        ahead = [server.begin(COMPLETIONS, ENDLESS) for _ in range(30)]
        server.wait_for_load(1, len(ahead) - 1)
        waiting = server.begin(COMPLETIONS, {"prompt": "A", "stream": True}).getresponse()
        assert b": waiting\n" in waiting
        for connection in ahead:
            connection.close()
        assert waiting.read().endswith(b"data: [DONE]\n\n")


def test_a_failure_in_mid_stream_is_raised_by_the_client(model):
    with (
        Worker() as worker,
        Server(model, "--workers", worker.address) as server,
        openai_client(server) as client,
    ):
        chunks = client.completions.create(model="m", prompt="A", stream=True, extra_body=ENDLESS)
        next(chunks)
        worker.kill()
        with pytest.raises(openai.APIError, match="lost worker"):
            list(chunks)
        with pytest.raises(openai.InternalServerError, match="lost worker"):
            list(client.completions.create(model="m", prompt="A"))


def test_metrics_and_the_log(model):
    prompt = "secret " * 5 + "A"
    with Server(model) as server, openai_client(server) as client:
        for _ in range(2):
            client.completions.create(model="m", prompt=prompt, max_tokens=3)
        expected = {
            "generated_tokens_total": 6,
            "prompt_tokens_total": 2 * len(prompt),
            "cached_prompt_tokens_total": 32,
            "time_to_first_token_seconds_count": 2,
            "time_between_tokens_seconds_count": 4,
        }
        assert {name: server.metric(f"troupe_{name}") for name in expected} == expected
        assert re.fullmatch(f"ready\n({LOGGED}){{2}}", server.log())
