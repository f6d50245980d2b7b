"""Answers fit their schemas, as the jsonschema package judges."""

import json
from concurrent.futures import ThreadPoolExecutor

import jsonschema

from tests.python_support.random_schemas import RandomSchemas
from tests.python_support.scripted_model import PIECES

SCHEMAS = 200


def test_every_finished_answer_validates(client):
    # A model that knows nothing must be coaxed to end its strings, and not to think.
    bias = {ord('"'): 3, PIECES.index(b"<think>"): -100}

    def finishes(seed):
        schema, _ = RandomSchemas(seed).document()
        (choice,) = client.chat.completions.create(
            model="m",
            messages=[{"role": "user", "content": "Hello"}],
            response_format={"type": "json_schema", "json_schema": {"name": "s", "schema": schema}},
            temperature=1,
            seed=seed,
            logit_bias=bias,
        ).choices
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
    (choice,) = client.chat.completions.create(
        model="m",
        messages=[{"role": "user", "content": "Hello"}],
        response_format={"type": "json_schema", "json_schema": {"name": "s", "schema": schema}},
        logit_bias={ord("\n"): 100, ord(" "): 90},
    ).choices
    assert (choice.finish_reason, json.loads(choice.message.content)) == ("stop", {"a": None})
