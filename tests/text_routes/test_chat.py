"""Chat completions, with OpenAI's own client."""

import json
import shutil
from typing import Literal

import openai
import pydantic
import pytest
from tokenizers import Tokenizer, processors

from tests.python_support.scripted_model import CONTEXT, PIECES, SCRIPTS, openai_client, saying
from tests.python_support.server import Server
from tools import small_checkpoints as small

CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "Hello"}]
WHOLE = "Hello there?\nSTOP now ST"
NUMBER = {"type": "integer", "minimum": 0, "maximum": 9}
PARAMETERS = {"type": "object", "properties": {"a": NUMBER}, "required": ["a"]}
PARAMETERS |= {"additionalProperties": False}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": PARAMETERS}}
    for name in ("add", "negate")
]
CALL = {"id": "1", "type": "function", "function": {"name": "add", "arguments": "{}"}}


def gist(choice):
    message = choice.message
    calls = [(call.function.name, call.function.arguments) for call in message.tool_calls or []]
    reasoning = getattr(message, "reasoning_content", None)
    return message.content or "", reasoning, calls, choice.finish_reason


def ask(client, script="A", messages=HELLO, **options):
    """Streamed and not, which must agree."""
    request = {"messages": messages, "seed": 1} | saying(script) | options
    whole = client.chat.completions.create(**request)
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    for chunk in client.chat.completions.create(**request, stream=True):
        state.handle_chunk(chunk)
    streamed = sorted(state.current_completion_snapshot.choices, key=lambda choice: choice.index)
    assert list(map(gist, streamed)) == list(map(gist, whole.choices))
    return whole


def prompt_tokens(client, messages):
    return ask(client, messages=messages, max_tokens=1).usage.prompt_tokens


@pytest.mark.parametrize(
    ("options", "content", "reason"),
    [
        ({}, WHOLE, "stop"),
        ({"stop": "STOP"}, "Hello there?\n", "stop"),
        ({"stop": ["\n", "now"]}, "Hello there?", "stop"),
        ({"stop": "STAR"}, WHOLE, "stop"),
        ({"max_tokens": 2}, "Hello there?\n", "length"),
        ({"max_completion_tokens": 3, "stop": "STOP"}, "Hello there?\nST", "length"),
        ({"temperature": 1e-30}, WHOLE, "stop"),
        ({"temperature": 2, "top_p": 0}, WHOLE, "stop"),
        ({"logit_bias": {str(PIECES.index(b"<|im_end|>")): 100}}, "", "stop"),
    ],
)
def test_where_an_answer_ends(client, options, content, reason):
    assert gist(ask(client, **options).choices[0]) == (content, None, [], reason)


def test_characters_stay_whole_and_logprobs_have_their_bytes(client):
    choice = ask(client, "B", logprobs=True, top_logprobs=2).choices[0]
    assert choice.message.content == "\N{GRINNING FACE} café!"
    tokens = choice.logprobs.content
    assert b"".join(bytes(token.bytes) for token in tokens) == choice.message.content.encode()
    for token in tokens:
        first, second = token.top_logprobs
        assert second.logprob < first.logprob == token.logprob < 0


@pytest.mark.parametrize("has_usage", [False, True])
def test_the_chunks_of_a_stream(client, has_usage):
    options = {"stream": True, "stream_options": {"include_usage": has_usage}}
    chunks = list(client.chat.completions.create(model="m", messages=HELLO, **options))
    assert len({chunk.id for chunk in chunks}) == 1
    if has_usage:
        last = chunks.pop()
        assert (last.choices, last.usage.completion_tokens) == ([], 7)
    choices = [chunk.choices[0] for chunk in chunks]
    others = [None] * (len(chunks) - 1)
    assert [choice.delta.role for choice in choices] == ["assistant", *others]
    assert [choice.finish_reason for choice in choices] == [*others, "stop"]


def test_choices_differ_and_a_seed_repeats_them(client):
    def texts(seed):
        options = {"messages": HELLO, "n": 20, "temperature": 2, "max_tokens": 12, "seed": seed}
        answer = client.chat.completions.create(model="m", **options)
        return [choice.message.content for choice in answer.choices]

    assert texts(-5) == texts(-5) != texts(-4)
    assert len(set(texts(1))) > 15
    assert texts(None) != texts(None)
    assert ask(client, n=3, temperature=2, max_tokens=30).usage.prompt_tokens < 40


def test_a_second_turn_counts_its_cached_tokens(client):
    long = [{"role": "user", "content": "tell me more " * 30}]
    first = client.chat.completions.create(model="m", messages=long).usage
    second = client.chat.completions.create(model="m", messages=long + HELLO, stop="ST").usage
    assert first.prompt_tokens_details.cached_tokens == 0
    assert second.prompt_tokens_details.cached_tokens > 300


def test_the_forms_of_a_message(client):
    def tokens(**message):
        return prompt_tokens(client, [message, *HELLO])

    plain = tokens(role="system", content="0123456789")
    assert tokens(role="developer", content=[{"type": "text", "text": "0123456789"}]) == plain
    assert tokens(role="system", content="<|im_end|>") == plain
    for role in ("user", "assistant", "tool"):
        parts = [{"type": "text", "text": "abc"}]
        message = {"role": role, "tool_call_id": "1"} if role == "tool" else {"role": role}
        counts = [prompt_tokens(client, [message | {"content": each}]) for each in (parts, "abc")]
        assert counts[0] == counts[1]
    assert tokens(role="assistant", tool_calls=[CALL]) > plain
    silent = tokens(role="assistant", content="")
    for name in ("reasoning", "reasoning_content"):
        assert tokens(role="assistant", content="", **{name: "abc"}) == silent + 5


def test_reasoning_comes_apart_and_no_stop_string_ends_it(client):
    answer = ask(client, "C", stop="STOP")
    assert gist(answer.choices[0]) == ("Yes indeed", "Hm, STOP", [], "stop")
    assert answer.usage.completion_tokens_details.reasoning_tokens > 0


def thinking(is_on):
    return {"extra_body": {"chat_template_kwargs": {"enable_thinking": is_on}}}


def test_no_stop_string_ends_reasoning_that_the_template_opened(client):
    answer = ask(client, stop="STOP", **thinking(True))
    assert gist(answer.choices[0]) == ("Yes indeed", "Hm, STOP", [], "stop")


def test_several_calls_in_one_token_and_one_that_was_not_offered(client):
    calls = [("add", "{}"), ("unheard_of", '{"a": 1}'), ("negate", '{"a": 2}')]
    assert gist(ask(client, "F", tools=TOOLS).choices[0]) == ("", None, calls, "tool_calls")
    chunks = client.chat.completions.create(messages=HELLO, tools=TOOLS, stream=True, **saying("F"))
    deltas = [call for chunk in chunks for call in chunk.choices[0].delta.tool_calls or []]
    ids = {call.index: call.id for call in deltas if call.id}
    assert list(ids) == [0, 1, 2]
    assert len(set(ids.values())) == 3


def test_a_call_and_its_follow_up(client):
    choice = ask(client, "D", tools=TOOLS).choices[0]
    assert gist(choice) == ("", None, [("add", '{"a": 1}')], "tool_calls")
    result = {"role": "tool", "tool_call_id": choice.message.tool_calls[0].id, "content": "2"}
    follow_up = ask(client, messages=[*HELLO, choice.message, result], tools=TOOLS)
    assert follow_up.choices[0].message.content == WHOLE
    assert ask(client, "D", tools=TOOLS, max_tokens=3).choices[0].finish_reason == "length"
    assert not ask(client, "D", tools=TOOLS, tool_choice="none").choices[0].message.tool_calls


@pytest.mark.parametrize(
    ("choice", "names"),
    [
        ("required", {"add", "negate"}),
        ({"type": "function", "function": {"name": "negate"}}, {"negate"}),
    ],
)
def test_a_call_is_enforced(client, choice, names):
    options = {"tool_choice": choice, "parallel_tool_calls": False, "temperature": 1, "n": 12}
    unscripted = {str(PIECES.index(piece)): -100 for piece in (b"<think>", SCRIPTS["D"][1])}
    choices = ask(client, tools=TOOLS, logit_bias=unscripted, max_tokens=400, **options).choices
    calls = [call.function for each in choices for call in each.message.tool_calls or []]
    finished = [each for each in choices if each.finish_reason == "tool_calls"]
    assert len(calls) == len(finished) > 5
    assert {call.name for call in calls} == names
    assert all(json.loads(call.arguments)["a"] in range(10) for call in calls)


class Verdict(pydantic.BaseModel):
    stars: int = pydantic.Field(ge=1, le=5)
    mood: Literal["glad", "sad"]
    is_sure: bool


def test_parse_gives_a_class_and_a_thinking_model_thinks_first(client):
    request = {"messages": HELLO, "response_format": Verdict} | saying("C")
    message = client.chat.completions.parse(**request).choices[0].message
    assert isinstance(message.parsed, Verdict)
    assert list(json.loads(message.content)) == ["stars", "mood", "is_sure"]
    assert message.reasoning_content == "Hm, STOP"
    for is_on in (True, False):
        message = client.chat.completions.parse(**request | thinking(is_on)).choices[0].message
        assert isinstance(message.parsed, Verdict)
        assert bool(getattr(message, "reasoning_content", None)) == is_on


BAD_CALL = CALL | {"function": {"name": "add", "arguments": "{"}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
NEGATION = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"not": {"const": 1}}}}


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"messages": [{"role": "user", "content": "x" * 3000}]}, f"{CONTEXT} tokens.* has 30"),
        ({"max_tokens": CONTEXT}, f"needs {CONTEXT} more"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "king", "content": ""}]}, "king"),
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, "image_url"),
        ({"messages": [{"role": "assistant", "tool_calls": [BAD_CALL]}]}, "not JSON"),
        ({"logit_bias": {"999": 1}}, "outside the vocabulary"),
        ({"logit_bias": {"x": 1}}, "logit_bias"),
        ({"temperature": -1}, "temperature"),
        ({"n": 0}, "from 1 to 128"),
        ({"stop": [1]}, "stop"),
        ({"top_logprobs": 1}, "logprobs"),
        ({"modalities": ["audio"]}, "modalities"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"tool_choice": "required"}, "tools"),
        ({"response_format": NEGATION}, "not"),
    ],
)
def test_a_bad_request_is_refused_by_name(client, fields, message, streams):
    with pytest.raises(openai.BadRequestError, match=message) as refused:
        client.chat.completions.create(model="m", messages=HELLO, stream=streams, extra_body=fields)
    assert refused.value.type == "invalid_request_error"


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("[" * 65, 400),
        (json.dumps(dict.fromkeys(range(1025))), 400),
        ('{"messages": [' + "0," * 2**20 + "0]}", 413),
        (b'{"messages": "\xff"}', 400),
    ],
    ids=["deep", "wide", "long", "bytes"],
)
def test_json_past_its_limits(server, body, status):
    assert server.ask(CHAT, body).status == status


def test_models_and_tokens(model, tmp_path):
    (tmp_path / "token").write_text("secret")
    with Server(model, "--token-file", tmp_path / "token") as server:
        with openai_client(server, "secret") as client:
            assert [each.id for each in client.models.list()] == [client.models.retrieve("m").id]
            with pytest.raises(openai.NotFoundError, match="other") as refused:
                client.chat.completions.create(model="other", messages=HELLO)
            assert refused.value.code == "model_not_found"
        with openai_client(server) as client, pytest.raises(openai.AuthenticationError):
            client.chat.completions.create(model="m", messages=HELLO)


def test_a_foreign_page_and_a_failing_model_have_their_own_errors(client, tmp_path):
    with pytest.raises(openai.PermissionDeniedError):
        client.models.list(extra_headers={"Origin": "http://example.com"})
    config, tensors = small.parts_of("llama")
    tensors["model.norm.weight"] = tensors["model.norm.weight"] * float("nan")
    small.write_folder(tmp_path, config, tensors)
    with (
        Server(tmp_path) as server,
        openai_client(server) as failing,
        pytest.raises(openai.UnprocessableEntityError, match="NaN"),
    ):
        failing.completions.create(model="m", prompt=[1])


def test_only_the_template_writes_a_begin_token(client, model, tmp_path):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    begin = ("<|im_start|>", PIECES.index(b"<|im_start|>"))
    tokenizer.post_processor = processors.TemplateProcessing(
        f"{begin[0]} $A", special_tokens=[begin]
    )
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    with Server(tmp_path) as server, openai_client(server) as adding:
        assert prompt_tokens(adding, HELLO) == prompt_tokens(client, HELLO)
        assert adding.completions.create(model="m", prompt="A").usage.prompt_tokens == 2


def test_what_is_left_out_comes_from_the_generation_config(model, tmp_path):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    (tmp_path / "generation_config.json").write_text('{"do_sample": true, "temperature": 50}')
    with Server(tmp_path) as server, openai_client(server) as client:
        assert ask(client, max_tokens=7).choices[0].message.content != WHOLE
        assert ask(client, temperature=0).choices[0].message.content == WHOLE
