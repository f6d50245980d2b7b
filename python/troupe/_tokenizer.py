"""Between text and token ids."""

import functools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from troupe import _core
from troupe._errors import InputError

Messages = Sequence[Mapping[str, Any]]

# A chat request has these at its top, and other variables under "chat_template_kwargs".
_REQUEST_MEMBERS = ("tools", "documents", "add_generation_prompt", "continue_final_message")


class Tokenizer:
    def __init__(self, model: Path) -> None:
        self._model = model
        self._tokenizer = _core.Tokenizer(model)

    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        try:
            utf8 = text.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"the text is not valid Unicode: {error}") from None
        return self._tokenizer.encode([(utf8, True)], add_special_tokens)

    def encode_chat(self, messages: Messages, variables: Mapping[str, Any]) -> list[int]:
        keywords = dict(variables)
        request = {name: keywords.pop(name, None) for name in _REQUEST_MEMBERS}
        request |= {"messages": messages, "chat_template_kwargs": keywords}
        try:
            body = json.dumps(request, allow_nan=False, default=_plain_container)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"the chat cannot be written as JSON: {error}") from None
        return self._tokenizer.encode(self._template.render(body), False)

    def decode_as_they_come(self, tokens: Iterable[int], context: Sequence[int]) -> Iterator[str]:
        """The text that the tokens add to `context`, without special tokens."""
        decoder = _core.StreamDecoder(self._tokenizer, True, context)
        yield from filter(None, map(decoder.push, tokens))
        if rest := decoder.finish():
            yield rest

    @functools.cached_property
    def _template(self) -> _core.ChatTemplate:
        return _core.ChatTemplate(self._model, self._tokenizer)


def _plain_container(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"it holds a {type(value).__name__}")
