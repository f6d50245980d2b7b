"""Many clients at once, well-behaved or not, while a worker dies and comes back."""

import contextlib
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.python_support import Worker
from tests.python_support.processes import own_memory_bytes, wait_until
from tests.python_support.server import Server
from tools import small_checkpoints as small

COMPLETIONS = "/v1/completions"
CLIENTS = 64


def greedy_requests():
    """They share starts of several lengths, so that they meet in the cache."""
    choose = random.Random(0)
    starts = [choose.choices(range(small.VOCABULARY), k=70) for _ in range(3)]
    prompts = [
        choose.choice(starts)[: choose.randint(0, 70)]
        + choose.choices(range(small.VOCABULARY), k=5)
        for _ in range(40)
    ]
    options = {"max_tokens": 40, "ignore_eos": True, "return_token_ids": True}
    return [{"prompt": prompt, **options} for prompt in prompts]


def read_stream(server, request, habit):
    """Its tokens, or None for a client that hangs up."""
    with contextlib.closing(server.send(COMPLETIONS, request | {"stream": True})) as connection:
        response = connection.getresponse()
        assert response.status == 200, response.read()
        tokens = []
        for line in response:
            if line == b"data: [DONE]\n":
                return tokens
            if line.startswith(b"data: "):
                tokens += json.loads(line.removeprefix(b"data: "))["choices"][0]["token_ids"]
            if habit == "hangs up" and len(tokens) >= 3:
                return None
            if habit == "dawdles":
                time.sleep(0.01)
    raise AssertionError("the stream broke off")


class Crowd:
    def __init__(self, server, requests, answers):
        self.server, self.cases = server, list(zip(requests, answers))
        self.whole_streams = []
        self.has_left = False

    def visit(self, seed):
        choose = random.Random(seed)
        while not self.has_left:
            request, answer = choose.choice(self.cases)
            habit = choose.choice(["reads", "reads", "dawdles", "hangs up"])
            if (tokens := read_stream(self.server, request, habit)) is not None:
                assert tokens == answer
                self.whole_streams.append(seed)


@pytest.mark.parametrize("seconds", [0, pytest.param(75, marks=pytest.mark.full)])
def test_every_stream_is_whole_and_its_own(tmp_path, seconds):
    """The clients stay for `seconds` before and during a worker's absence, and twice after it."""
    config, tensors = small.parts_of("llama")
    small.write_folder(tmp_path, config | {"max_position_embeddings": 128}, tensors)
    requests = greedy_requests()
    with Server(tmp_path, "--no-speculation") as quiet:
        answers = [
            quiet.ask(COMPLETIONS, each).json["choices"][0]["token_ids"] for each in requests
        ]

    with contextlib.ExitStack() as stack:
        first, second = (stack.enter_context(Worker("--threads=1")) for _ in range(2))
        where = [f"--workers={first.address},{second.address}", "--placement=pipeline"]
        server = stack.enter_context(Server(tmp_path, *where, "--queue=128"))
        crowd = Crowd(server, requests, answers)
        threads = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        stack.callback(setattr, crowd, "has_left", True)
        visits = [threads.submit(crowd.visit, seed) for seed in range(CLIENTS)]

        def memory_after_a_while():
            time.sleep(seconds)
            enough = len(crowd.whole_streams) + 2 * CLIENTS
            wait_until(
                lambda: len(crowd.whole_streams) > enough or any(each.done() for each in visits),
                "streams are answered",
            )
            return [own_memory_bytes(each.process.pid) for each in (server, first)]

        memory_after_a_while()
        second.kill()
        memory_after_a_while()
        stack.enter_context(Worker("--threads=1", address=second.address))
        wait_until(
            lambda: server.metric("troupe_worker_weight_bytes", worker=second.address),
            "the worker has its part again",
        )
        before, after = memory_after_a_while(), memory_after_a_while()
        crowd.has_left = True
        for visit in visits:
            visit.result()

        server.wait_for_load(0, 0)
        wait_until(lambda: server.metric("troupe_pages_in_use") == 0, "no page is in use")
        assert server.metric("troupe_cached_prompt_tokens_total") > 0
        print(f"{len(crowd.whole_streams)} whole streams; bytes: {before}, then {after}")
        if seconds:
            assert all(late < 1.1 * early for early, late in zip(before, after))
