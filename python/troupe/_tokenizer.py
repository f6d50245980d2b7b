"""Between text and token ids, through the tokenizers library."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from troupe._errors import InputError, ModelError
from troupe._extras import extra
from troupe._model_folder import read_object

with extra("text"):
    import tokenizers

# What the first bytes of a character decode to.
_INCOMPLETE = "\N{REPLACEMENT CHARACTER}"


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        file = folder / "tokenizer.json"
        # A file may keep these from training, but a prompt must be neither cut nor padded.
        settings = read_object(file) | {"truncation": None, "padding": None}
        try:
            loaded = tokenizers.Tokenizer.from_str(json.dumps(settings))
            # Since the library's version 1, only a compiled tokenizer encodes.
            self._tokenizer: Any = loaded.compile() if hasattr(loaded, "compile") else loaded
        except Exception as error:  # The library has no class of its own.
            raise ModelError(f"cannot read {file}: {error}") from None

    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"the text is not valid Unicode: {error}") from None
        return list(self._tokenizer.encode(text, add_special_tokens=add_special_tokens).ids)

    def decode_as_they_come(self, tokens: Iterable[int], context: Sequence[int]) -> Iterator[str]:
        """The text that the tokens add to `context`, without special tokens.

        A character may span tokens, and a token's leading space may depend on the one before. So
        the tokens that wait are decoded behind those last shown.
        """
        shown = list(context)
        waiting: list[int] = []
        for token in tokens:
            waiting.append(token)
            piece = self._added(shown, waiting)
            if piece and not piece.endswith(_INCOMPLETE):
                yield piece
                shown, waiting = waiting, []
        if piece := self._added(shown, waiting):
            yield piece

    def _added(self, shown: list[int], waiting: list[int]) -> str:
        whole: str = self._tokenizer.decode(shown + waiting)
        return whole[len(self._tokenizer.decode(shown)) :]
