"""What a schema's mask lets through is judged by the jsonschema package."""

import datetime
import enum
import ipaddress
import json
import random
import subprocess
import uuid
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest

from tests.python_support.byte_tokenizer import write_byte_tokenizer
from tests.python_support.random_schemas import RandomSchemas
from tools.places import built_program

WALKS = 5


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """With a token for each byte, and longer ones that straddle JSON's own tokens."""
    folder = tmp_path_factory.mktemp("tokenizer")
    write_byte_tokenizer(folder)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    letters = list(vocabulary)
    choose = random.Random(0).choices
    for size in [2, 2, 3, 4] * 60:
        piece = choose('{}[]"",,:: \n\\uab019.-é'.encode(), k=size)
        vocabulary.setdefault("".join(letters[byte] for byte in piece), len(vocabulary))
    tokenizer["added_tokens"] = [
        {"id": len(vocabulary) + index, "content": content, "special": True}
        for index, content in enumerate(["<think>", "<end>"])
    ]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    def answers(requests):
        lines = "\n".join(
            json.dumps({"schema": schema, "texts": texts}) for schema, texts in requests
        )
        command = [built_program("walk_schemas"), folder]
        output = subprocess.run(command, input=lines.encode(), stdout=subprocess.PIPE, check=True)
        return [json.loads(line) for line in output.stdout.splitlines()]

    return answers


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def test_every_walk_validates_and_a_valid_value_is_matched(walk):
    samples = [RandomSchemas(seed).document() for seed in range(200)]
    answers = walk([(schema, [compact(value)]) for schema, value in samples])
    for (schema, value), answer in zip(samples, answers, strict=True):
        assert answer.get("matches") == [True], (schema, value, answer)
        validator = jsonschema.Draft202012Validator(
            schema, format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER
        )
        validator.validate(value)
        assert answer["walks"], schema
        for text in answer["walks"]:
            validator.validate(json.loads(text))


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = pydantic.Field(gt=0, le=9)


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"
    puppies: list["Dog"] = pydantic.Field(max_length=1)


class Household(pydantic.BaseModel):
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    colour: Colour | None
    place: tuple[float, float]
    rooms: dict[Colour, bool]
    since: datetime.datetime
    wakes: datetime.time
    lease: datetime.timedelta
    key: uuid.UUID
    router: ipaddress.IPv4Address
    page: pydantic.AnyUrl
    code: str = pydantic.Field(pattern=r"^[A-Z]{2}\d+$", max_length=6)


def test_pydantic_reads_what_its_schema_lets_through(walk):
    answers = walk([(Household.model_json_schema(), [])] * 10)
    texts = [text for answer in answers for text in answer["walks"]]
    assert len(texts) == 10 * WALKS
    for text in texts:
        Household.model_validate_json(text)
