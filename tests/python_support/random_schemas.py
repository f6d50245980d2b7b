"""Random JSON schemas, each with a value that fits it and has its properties in order."""

import random
from typing import Any

Sample = tuple[dict[str, Any], Any]

NAMES = ["a", "ab", "b", "name", "", 'q"', "é", "a/b", "😀", "line\n"]
CONSTANTS = [None, True, 0, 1, 12, -2.5, "", "a", "ab", "é\n", "<think>", [1, "a"], {"b": 1}]
PATTERNS = {
    r"^[a-z]+$": "abc",
    r"^\d{3}-\d{2,4}$": "123-45",
    r"^(ab|c)*d?$": "abcab",
    r"x.y": "ax-yb",
    r"^[^\s,]+(, \S+)*$": "é, b",
    r"^\W\D\w$": "-a_",
    r'^["\\\n]+[β-ω😀]$': '"\\\n😀',
    r"^(?!\.)(?!.*\.\.)[a-c.]+$": "a.b",
    r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$": "-1.5",
}
FORMATS = {
    "date": "2024-02-29",
    "time": "23:59:01Z",
    "date-time": "1999-12-31T00:00:00.25+01:00",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
    "email": "first.last@mail.example",
    "ipv4": "192.0.2.255",
    "ipv6": "2001:db8::1",
}


class RandomSchemas:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.definitions: dict[str, Any] = {}

    def document(self) -> Sample:
        schema, value = self.any(depth=3)
        definitions = list(self.definitions.items())
        self.random.shuffle(definitions)
        return {**schema, "$defs": dict(definitions)}, value

    def any(self, depth: int) -> Sample:
        if depth == 0 or self.random.random() < 0.2:
            return self.random.choice([self.number, self.string, self.listed, self.typed])()
        makers = [self.object, self.object, self.array, self.any_of, self.tagged, self.referred]
        return self.random.choice(makers)(depth - 1)

    def some_of(self, **keywords: Any) -> dict[str, Any]:
        return {name: value for name, value in keywords.items() if self.random.random() < 0.5}

    def number(self) -> Sample:
        value = self.random.randint(-200, 200) * self.random.choice([1, 1, 1000, 0.125, 0.01])
        below, above = (self.random.choice([0.001, 0.5, 1, 37, 1e6]) for _ in range(2))
        bounds = self.some_of(
            minimum=value - self.random.choice([0, below]),
            maximum=value + self.random.choice([0, above]),
            exclusiveMinimum=value - below,
            exclusiveMaximum=value + above,
        )
        return {"type": "integer" if isinstance(value, int) else "number", **bounds}, value

    def string(self) -> Sample:
        free = "".join(self.random.choices('ab "\\\n\x01é€😀', k=self.random.randint(0, 8)))
        pattern = self.random.choice(list(PATTERNS))
        name = self.random.choice(list(FORMATS))
        keywords, value = self.random.choice(
            [
                ({}, free),
                ({"pattern": pattern}, PATTERNS[pattern]),
                ({"format": name}, FORMATS[name]),
            ]
        )
        least, most = self.counts_around(len(value))
        return {
            "type": "string",
            **keywords,
            **self.some_of(minLength=least, maxLength=most),
        }, value

    def counts_around(self, count: int) -> tuple[int, int]:
        return max(count - self.random.randint(0, 2), 0), count + self.random.randint(0, 2)

    def listed(self) -> Sample:
        values = self.random.sample(CONSTANTS, self.random.randint(1, 4))
        return ({"enum": values} if len(values) > 1 else {"const": values[0]}), values[0]

    def typed(self) -> Sample:
        values = {"null": None, "boolean": False, "number": 1e-7, "array": [[]], "object": {"a": 1}}
        types = self.random.sample(list(values), 2)
        return self.some_of(type=types, description="anything"), values[types[0]]

    def array(self, depth: int) -> Sample:
        first = [self.any(depth) for _ in range(self.random.choice([0, 0, 1, 2]))]
        item, value = self.any(depth)
        values = [value for _, value in first] + [value] * self.random.randint(0, 2)
        least, most = self.counts_around(len(values))
        schema = {"type": "array", "items": item, **self.some_of(minItems=least, maxItems=most)}
        if first:
            schema["prefixItems"] = [schema for schema, _ in first]
        return schema, values

    def object(self, depth: int) -> Sample:
        names = self.random.sample(NAMES, self.random.randint(0, 4))
        samples = {name: self.any(depth) for name in names}
        value = {name: samples[name][1] for name in names if self.random.random() < 0.7}
        schema = {
            "type": "object",
            "properties": {name: samples[name][0] for name in names},
            "required": [name for name in reversed(value) if self.random.random() < 0.7],
            **self.some_of(additionalProperties=False),
        }
        if self.random.random() < 0.25:
            others = self.random.choice([(True, [1]), self.any(0)])
            schema["additionalProperties"], value["other"] = others
        return schema, value

    def any_of(self, depth: int) -> Sample:
        samples = [self.any(depth) for _ in range(self.random.randint(1, 3))]
        return {"anyOf": [schema for schema, _ in samples]}, self.random.choice(samples)[1]

    def tagged(self, depth: int) -> Sample:
        branches = []
        for tag in ["cat", "catfish"]:
            schema, value = self.object(depth)
            schema["properties"]["kind"] = {"const": tag}
            schema["required"].append("kind")
            branches.append(schema)
        value["kind"] = tag
        value.pop("other", None)
        return {"oneOf": branches}, value

    def referred(self, depth: int) -> Sample:
        schema, value = self.any(depth)
        name = f"d{len(self.definitions)}"
        reference = {"$ref": f"#/$defs/{name}"}
        if self.random.random() < 0.5:
            schema = {"anyOf": [schema, {"type": "array", "items": reference, "maxItems": 2}]}
            value = [[value], value]
        self.definitions[name] = schema
        return self.random.choice([reference, {"allOf": [reference]}]), value
