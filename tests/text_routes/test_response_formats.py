"""Answers fit their schemas, as the jsonschema package judges."""

import json
from concurrent.futures import ThreadPoolExecutor

import jsonschema

from tests.python_support.random_schemas import RandomSchemas
from tests.python_support.scripted_model import PIECES

SCHEMAS = 200


def answer_to(client, schema, **options):
    form = {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}
    request = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
    return client.chat.completions.create(**request, response_format=form, **options).choices[0]


def test_every_finished_answer_validates(client):
    # A model that knows nothing must be coaxed to end its strings, and not to think.
    bias = {ord('"'): 3, PIECES.index(b"<think>"): -100}

    def finishes(seed):
        schema, _ = RandomSchemas(seed).document()
        choice = answer_to(client, schema, temperature=1, seed=seed, logit_bias=bias)
        if choice.finish_reason != "stop":
            return False
        validator = jsonschema.Draft202012Validator
        validator(schema, format_checker=validator.FORMAT_CHECKER).validate(
            json.loads(choice.message.content)
        )
        return True

    with ThreadPoolExecutor(8) as clients:
        assert sum(clients.map(finishes, range(SCHEMAS))) > 0.9 * SCHEMAS


def test_a_model_that_favours_new_lines_still_finishes(client):
    schema = {"type": "object", "properties": {"a": {"type": "null"}}, "required": ["a"]}
    choice = answer_to(client, schema, logit_bias={ord("\n"): 100, ord(" "): 90})
    assert (choice.finish_reason, json.loads(choice.message.content)) == ("stop", {"a": None})


def test_a_reference_may_come_before_its_definition(client):
    def holding(name, schema):
        return {"type": "object", "properties": {name: schema}, "required": [name]}

    definitions = {"a": holding("z", {"$ref": "#/$defs/b"}), "b": {"const": 7}}
    schema = holding("y", {"$ref": "#/$defs/a"}) | {"$defs": definitions}
    assert json.loads(answer_to(client, schema).message.content) == {"y": {"z": 7}}
