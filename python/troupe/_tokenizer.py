"""Between text and token ids."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from troupe import _core
from troupe._errors import InputError


class Tokenizer:
    def __init__(self, model: Path) -> None:
        self._tokenizer = _core.Tokenizer(model)

    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        try:
            utf8 = text.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"the text is not valid Unicode: {error}") from None
        return self._tokenizer.encode([(utf8, True)], add_special_tokens)

    def decode_as_they_come(self, tokens: Iterable[int], context: Sequence[int]) -> Iterator[str]:
        """The text that the tokens add to `context`, without special tokens."""
        decoder = _core.StreamDecoder(self._tokenizer, True, context)
        yield from filter(None, map(decoder.push, tokens))
        if rest := decoder.finish():
            yield rest
