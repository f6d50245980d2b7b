"""OpenAI's Responses and Anthropic's Messages, each with its maker's client."""

import json

import anthropic
import openai
import pydantic
import pytest

from tests.python_support.scripted_model import anthropic_client, saying
from tests.python_support.server import Server

HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {"type": "object", "properties": {"a": {"enum": [1, 2]}}, "required": ["a"]}
SCHEMA |= {"additionalProperties": False}
FUNCTION = {"type": "function", "name": "add", "parameters": SCHEMA}
TOOL = {"name": "add", "input_schema": SCHEMA}


class Flag(pydantic.BaseModel):
    is_up: bool


def respond(client, script="A", **options):
    """Streamed and not, which must agree."""

    def gist(response):
        return response.status, response.output_text, [item.type for item in response.output]

    request = {"input": "Hello"} | saying(script) | options
    whole = client.responses.create(**request)
    with client.responses.stream(**request) as stream:
        events = list(stream)
    assert [event.sequence_number for event in events] == list(range(len(events)))
    deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
    assert "".join(deltas) == whole.output_text
    assert gist(events[-1].response) == gist(whole)
    return openai.types.responses.Response.model_validate(whole.to_dict())


def test_a_response_with_reasoning(client):
    response = respond(client, "C", instructions="Be brief.")
    assert (response.status, response.output_text) == ("completed", "Yes indeed")
    assert response.output[0].content[0].text == "Hm, STOP"
    again = respond(client, input=[*HELLO, *response.output, *HELLO], max_output_tokens=1)
    assert (again.output_text, again.incomplete_details.reason) == ("Hello", "max_output_tokens")


def test_a_response_calls_and_follows_up(client):
    (call,) = respond(client, "D", tools=[FUNCTION]).output
    assert (call.name, json.loads(call.arguments)) == ("add", {"a": 1})
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "2"}
    assert respond(client, input=[*HELLO, call, result], tools=[FUNCTION]).status == "completed"
    assert client.responses.parse(input="Hello", text_format=Flag, **saying("C")).output_parsed


@pytest.mark.parametrize(
    "field",
    [
        {"previous_response_id": "resp_1"},
        {"truncation": "auto"},
        {"tools": [{"type": "web_search"}]},
    ],
)
def test_a_response_needs_no_stored_state_and_no_tool_of_the_server(client, field):
    with pytest.raises(openai.BadRequestError, match=next(iter(field))):
        client.responses.create(model="m", input="Hello", **field)


@pytest.fixture
def messages(server):
    with anthropic_client(server) as opened:
        yield opened.messages


def say(messages, /, script="A", **options):
    """Streamed and not, which must agree."""

    def gist(message):
        names = {"type", "text", "thinking", "name", "input"}
        return message.stop_reason, [block.model_dump(include=names) for block in message.content]

    request = {"messages": HELLO, "max_tokens": 5000} | saying(script) | options
    whole = messages.create(**request)
    with messages.stream(**request) as stream:
        assert gist(stream.get_final_message()) == gist(whole)
    return anthropic.types.Message.model_validate(whole.to_dict())


def test_how_a_message_stops(messages):
    stopped = say(messages, stop_sequences=["STOP"], system=[{"type": "text", "text": "Be brief."}])
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", "STOP")
    assert stopped.content[0].text == "Hello there?\n"
    assert say(messages, max_tokens=1).stop_reason == "max_tokens"
    thought = say(messages, "C")
    assert (thought.content[0].thinking, thought.stop_reason) == ("Hm, STOP", "end_turn")
    counted = messages.count_tokens(messages=HELLO, **saying("C")).input_tokens
    assert counted == thought.usage.input_tokens + thought.usage.cache_read_input_tokens


def test_a_last_message_of_the_assistant_is_continued(messages):
    begun = {"role": "assistant", "content": "It is B"}
    assert say(messages, messages=[*HELLO, begun]).content[0].text.endswith("café!")


def test_a_message_calls_and_follows_up(messages):
    called = say(messages, "D", tools=[TOOL])
    (call,) = called.content
    assert (called.stop_reason, call.name, call.input) == ("tool_use", "add", {"a": 1})
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "2"}
    turns = [
        {"role": "assistant", "content": called.content},
        {"role": "user", "content": [result]},
    ]
    assert say(messages, messages=HELLO + turns, tools=[TOOL]).stop_reason == "end_turn"
    forced = say(messages, "C", tools=[TOOL], tool_choice={"type": "tool", "name": "add"})
    assert [block.type for block in forced.content] == ["thinking", "tool_use"]


def test_the_errors_of_messages(model, tmp_path):
    (tmp_path / "token").write_text("secret")
    request = {"model": "m", "messages": HELLO, "max_tokens": 1}
    with Server(model, "--token-file", tmp_path / "token") as server:
        with anthropic_client(server) as client, pytest.raises(anthropic.AuthenticationError):
            client.messages.create(**request)
        with anthropic_client(server, "secret") as client:
            with pytest.raises(anthropic.NotFoundError, match="not_found_error"):
                client.messages.create(**request | {"model": "other"})
            with pytest.raises(anthropic.BadRequestError, match="container"):
                client.messages.create(**request, container="x")
