"""Generates tokens and text with a language model."""

from __future__ import annotations

import collections.abc
import functools
import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypedDict

from troupe import _core
from troupe._errors import InputError
from troupe._launch import StrPath, Where, launch_options
from troupe._options import SessionOptions
from troupe._tokenizer import Messages, Tokenizer

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Tokens = collections.abc.Generator[int, None, None]
Text = collections.abc.Generator[str, None, None]

_SEED_BITS = 64


class Sampling(TypedDict, total=False):
    """The keywords of Generator.generate()."""

    max_tokens: int | None
    temperature: float
    top_k: int
    top_p: float
    seed: int | None
    stop_ids: Iterable[int] | None
    timeout: float | None


class Generator:
    """A decoder with Hugging Face's past_key_values.* inputs, from a file, a folder or the hub.

    Memory is counted for `streams` generations at once, each of `max_context` tokens with its
    prompt; a further one waits its turn. The other keywords are InferenceSession's.
    """

    def __init__(
        self, model: StrPath, *, max_context: int = 2048, streams: int = 1, **where: Unpack[Where]
    ) -> None:
        launch = launch_options(SessionOptions(), where)
        self._file = _core.find_model(model).absolute()
        self._max_context = max_context
        self._streams = streams
        self._stop_ids = _core.read_stop_ids(self._file)
        self._unfinished: set[_core.TokenQueue] = set()
        self._generator = _core.Generator(
            _core.Model.load(self._file), launch, max_context, streams
        )

    @property
    def longest_context(self) -> int | None:
        """The most tokens that the model itself takes, or None if that is more than max_context."""
        return self._generator.longest_context()

    def generate(
        self,
        prompt_ids: Iterable[int],
        *,
        max_tokens: int | None = None,
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        seed: int | None = None,
        stop_ids: Iterable[int] | None = None,
        timeout: float | None = None,
    ) -> Tokens:
        """Yields the new ids as they come. Closing or dropping the iterator cancels the rest.

        It is greedy unless given a temperature. It ends after `max_tokens`, by default when the
        context is full, or after one of `stop_ids`, by default the end ids of the folder's config.
        If the model's own longest context cuts it short, a warning says so.
        """
        if isinstance(prompt_ids, str):
            raise InputError("generate() takes token ids; complete() and chat() take text")
        if seed is not None and not 0 <= seed < 2**_SEED_BITS:
            raise InputError(f"the seed is {seed}, not a number of {_SEED_BITS} bits from 0 up")
        prompt = list(prompt_ids)
        if max_tokens is None:
            max_tokens = self.longest_context or max(self._max_context - len(prompt), 1)
        generation = self._generator.start(
            prompt,
            max_tokens,
            temperature,
            top_k,
            top_p,
            secrets.randbits(_SEED_BITS) if seed is None else seed,
            self._stop_ids if stop_ids is None else list(stop_ids),
            timeout,
        )
        try:
            self._unfinished.add(generation)
            # A slow reader holds its stream. The one that waits for it may be that same reader.
            if len(unfinished := list(self._unfinished)) > self._streams:
                for other in unfinished:
                    other.run_ahead()
            while (token := generation.next()) is not None:
                yield token
        finally:
            self._unfinished.discard(generation)
            generation.close()

    def complete(self, text: str, **sampling: Unpack[Sampling]) -> Text:
        """Yields what follows the text, in pieces of whole characters."""
        prompt = self._tokenizer.encode(text, add_special_tokens=True)
        return self._text_after(prompt, prompt, sampling)

    def chat(self, messages: Messages, **sampling: Unpack[Sampling]) -> Text:
        """Yields the assistant's reply to messages like {"role": "user", "content": "Hello"}."""
        return self._text_after(self.apply_chat_template(messages), [], sampling)

    def apply_chat_template(self, messages: Messages, **variables: Any) -> list[int]:
        """The prompt that chat() uses. The template also sees `variables`, such as tools."""
        return self._tokenizer.encode_chat(messages, variables)

    def report(self) -> dict[str, Any]:
        """What each worker has counted, as `troupe generate --report` writes it."""
        return self._generator.report()

    def close(self) -> None:
        """Cancels its generations, and ends its threads and local workers."""
        for generation in list(self._unfinished):
            generation.close()
        self._generator.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _text_after(self, prompt: list[int], context: list[int], sampling: Sampling) -> Text:
        given = sampling.get("stop_ids")
        stop_ids = sampling["stop_ids"] = self._stop_ids if given is None else list(given)
        tokens = self.generate(prompt, **sampling)
        try:
            spoken = (token for token in tokens if token not in stop_ids)
            yield from self._tokenizer.decode_as_they_come(spoken, context)
        finally:
            tokens.close()

    @functools.cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._file)
