"""Decoders behind troupe serve."""

import http.client
import json
import os
import re
import signal
import socket

import numpy as np
import pytest
import tritonclient.http as triton

from tests.python_support import TEST_DATA, assert_agree, run_onnxruntime
from tests.python_support.generation import exported_decoder, generate
from tests.python_support.processes import children_of
from tests.python_support.server import PATIENCE_SECONDS, Server
from tests.python_support.small_decoders import write_decoder

LLAMA, PROMPT, GREEDY = exported_decoder(TEST_DATA / "models/llama_legacy")
GENERATE = "/v2/models/m/generate"
STREAM = "/v2/models/m/generate_stream"
PLACES = {"one process": [], "workers": ["--local", 2, "--placement", "pipeline"]}


@pytest.fixture(scope="module", params=PLACES.values(), ids=PLACES)
def server(request):
    with Server(LLAMA, "--max-context", 100, *request.param) as running:
        yield running


def events_in(body):
    *events, rest = body.decode().split("\n\n")
    assert rest == ""
    assert all(event.startswith("data: ") for event in events)
    return [json.loads(event.removeprefix("data: ")) for event in events]


def tokens_of(events):
    return [token for event in events for token in event["output_ids"]]


def open_stream(server, request, version="1.1"):
    """Over a connection that buffers little."""
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect(("127.0.0.1", server.port))
        body = json.dumps(request)
        head = f"POST {STREAM} HTTP/{version}\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        response = http.client.HTTPResponse(connection)
    response.begin()
    return response


def test_each_token_is_an_event(server):
    request = {"id": "7", "input_ids": PROMPT, "parameters": {"max_tokens": len(GREEDY)}}
    answer = server.ask(STREAM, request, {"Accept-Encoding": "gzip"})
    assert answer.headers["Content-Type"] == "text/event-stream; charset=utf-8"
    common = {"model_name": "m", "model_version": "1", "id": "7"}
    last = common | {"finish_reason": "length"}
    tokens = [common | {"output_ids": [token]} for token in GREEDY]
    assert events_in(answer.body) == [*tokens, last | {"output_ids": []}]
    assert server.ask(GENERATE, request).json == last | {"output_ids": GREEDY}
    # As nginx asks by default.
    with open_stream(server, request, "1.0") as response:
        assert (response.chunked, response.read()) == (False, answer.body)


@pytest.mark.parametrize(
    ("parameters", "count", "reason"),
    [
        ({"stop_ids": [GREEDY[4], GREEDY[9]]}, 5, "stop"),
        ({"max_tokens": 0}, 0, "length"),
        ({"max_tokens": 2, "sequence_id": 0}, 2, "length"),
        ({"stream": True}, 100 - len(PROMPT), "length"),
    ],
)
def test_where_it_ends(server, parameters, count, reason):
    events = events_in(server.ask(STREAM, {"input_ids": PROMPT} | parameters).body)
    assert len(tokens_of(events)) == count
    assert tokens_of(events)[: len(GREEDY)] == GREEDY[:count]
    assert events[-1]["finish_reason"] == reason


def test_sampling_is_that_of_the_command(server):
    parameters = {"temperature": 1.5, "top_k": 50, "top_p": 0.95, "seed": 3}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in parameters.items()]
    answer = server.ask(
        GENERATE, {"input_ids": PROMPT, "parameters": parameters | {"max_tokens": 16}}
    )
    assert answer.json["output_ids"] == generate(LLAMA, PROMPT, 16, *flags) != GREEDY[:16]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"text_input": "hello"}, "token ids"),
        ({"input_ids": []}, "the prompt is empty"),
        ({"input_ids": [[1]]}, "one flat list"),
        ({"input_ids": [1.5]}, "1.5 is not of type int64"),
        ({"input_ids": [256]}, "outside the vocabulary"),
        ({"input_ids": [1] * 100}, "no room"),
        ({"input_ids": [1], "max_tokens": 100}, "do not fit the --max-context of 100"),
        ({"input_ids": [1], "parameters": {"top_p": 0}}, "top_p is 0"),
        ({"input_ids": [1], "parameters": {"temperature": "hot"}}, "must be a number"),
        ({"input_ids": [1], "parameters": {"max_new_tokens": 1}}, "is none of max_tokens"),
    ],
)
def test_a_bad_request_is_refused_before_the_stream_starts(server, request_, cause):
    answer = server.ask(STREAM, request_)
    assert (answer.status, cause in answer.json["error"]) == (400, True), answer.body


def test_an_error_in_mid_stream_is_the_last_event(tmp_path):
    # The root is not a number from the twelfth position on.
    failing = """cos = Identity (short_cos)
    sin = Identity (short_sin)
    left = Sub (limit, position_ids)
    real = Cast <to = 1> (left)
    root = Sqrt (real)
    last_axis = Constant <value_ints = [2]> ()
    column = Unsqueeze (root, last_axis)
    x0 = Add (words, column)"""
    with Server(write_decoder(tmp_path, failing, 10)) as running:
        answer = running.ask(STREAM, {"input_ids": [1]})
        *tokens, last = events_in(answer.body)
        assert (answer.status, list(last)) == (200, ["error"])
        assert "NaN" in last["error"]
        assert len(tokens_of(tokens)) == running.metric("troupe_generated_tokens_total") == 11
        assert running.metric("troupe_requests_total", route="generate_stream", code=422) == 1


def test_the_models_own_context_ends_an_answer_and_refuses_a_prompt():
    with Server(TEST_DATA / "models/gpt2_legacy/model.onnx") as running:
        request = {"input_ids": [1] * 250, "max_tokens": 5000}
        events = events_in(running.ask(STREAM, request).body)
        assert (len(tokens_of(events)), events[-1]["finish_reason"]) == (6, "length")
        assert "longest context of 256 tokens" in events[-1]["warning"]
        assert running.ask(GENERATE, request).json == events[-1] | {"output_ids": tokens_of(events)}
        assert "warning" not in running.ask(GENERATE, request | {"max_tokens": 6}).json
        refused = running.ask(STREAM, {"input_ids": [1] * 300})
        assert (refused.status, re.findall(r"\d+", refused.json["error"])) == (400, ["300", "256"])


def test_unread_streams_give_up_their_turns_and_go_on_later():
    request = {"input_ids": PROMPT, "max_tokens": 200, "id": "padding" * 300, "temperature": 1}
    with Server(LLAMA, "--threads", 1, "--concurrency", 1, "--queue", 0) as running:
        undisturbed = running.ask(GENERATE, request).json["output_ids"]
        unread = []
        for count in range(1, 6):
            unread.append(open_stream(running, request))
            running.wait_for_load(0, count)
        assert running.metric("troupe_generated_tokens_total") < 3 * len(undisturbed)
        assert running.ask(GENERATE, request).json["output_ids"] == undisturbed
        for response in unread:
            with response:
                assert tokens_of(events_in(response.read())) == undisturbed


def test_a_slow_reader_holds_generation_back_and_a_vanished_one_ends_it():
    count = 1000
    request = {"input_ids": PROMPT, "max_tokens": count, "id": "padding" * 30}
    with Server(LLAMA, "--threads", 1) as running:

        def generated():
            return running.metric("troupe_generated_tokens_total")

        with open_stream(running, request) as response:
            running.wait_for_load(0, 1)
            assert 0 < generated() < count / 2
            assert len(tokens_of(events_in(response.read()))) == generated() == count
        with open_stream(running, request) as response:
            response.readline()
        running.wait_for_load(0, 0)
        assert generated() < 1.5 * count
        assert running.metric("troupe_requests_total", code=499) == 1


def test_a_stream_outlives_a_worker_and_sigterm():
    request = {"input_ids": PROMPT, "max_tokens": 400, "id": "padding" * 30}
    with Server(LLAMA, *PLACES["workers"]) as running:
        undisturbed = running.ask(GENERATE, request).json["output_ids"]
        with open_stream(running, request) as response:
            first = response.readline()
            running.wait_for_load(0, 1)
            os.kill(children_of(running.process.pid)[0], signal.SIGKILL)
            running.process.terminate()
            running.wait_until_ready(False)
            assert tokens_of(events_in(first + response.read())) == undisturbed
        assert "planning again" in running.log()
        assert running.process.wait(PATIENCE_SECONDS) == 0


def test_a_decoder_is_placed_for_single_steps_only_when_one_is_asked_for():
    with (
        Server(LLAMA, "--local", 1) as running,
        triton.InferenceServerClient(running.address) as client,
    ):
        assert running.ask(GENERATE, {"input_ids": PROMPT, "max_tokens": 1}).status == 200
        assert len(children_of(running.process.pid)) == 1

        ports = client.get_model_metadata("m")["inputs"]
        ids = np.array([PROMPT])
        feed = {port["name"]: np.zeros((1, 2, 0, 8), np.float32) for port in ports}
        feed |= {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed["position_ids"] = np.arange(ids.size)[None]
        inputs = [
            triton.InferInput(name, list(array.shape), port["datatype"]).set_data_from_numpy(array)
            for port, (name, array) in zip(ports, feed.items(), strict=True)
        ]
        logits = client.infer("m", inputs).as_numpy("logits")
        assert_agree([logits], run_onnxruntime(LLAMA, feed)[:1])
