"""Generates tokens and text with a language model."""

from __future__ import annotations

import collections.abc
import contextlib
import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from troupe import _core
from troupe._errors import InputError
from troupe._launch import StrPath, Where, launch_options
from troupe._options import SessionOptions
from troupe._sampling import Sampling, generate_options
from troupe._tokenizer import Messages, Tokenizer

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Tokens = collections.abc.Generator[int, None, None]
Text = collections.abc.Generator[str, None, None]


class Token(NamedTuple):
    """The log-probabilities are the model's own, before the temperature and all other settings."""

    id: int
    position: int
    logprob: float
    likeliest: dict[int, float]


class Generator:
    """A decoder with Hugging Face's past_key_values.* inputs, from a file, a folder or the hub.

    Up to `streams` generations share each step, and a further one waits its turn. `max_context` is
    by default the model's own, as far as memory allows. `draft` is a small model that guesses the
    next tokens. The other keywords are InferenceSession's.
    """

    def __init__(
        self,
        model: StrPath,
        *,
        max_context: int | None = None,
        streams: int | None = None,
        kv_cache: str | None = None,
        speculation: bool = True,
        draft: StrPath | None = None,
        **where: Unpack[Where],
    ) -> None:
        launch = launch_options(SessionOptions(), where)
        self._file = _core.find_model(model).absolute()
        self._streams = streams or 1
        self._stop_ids = _core.read_stop_ids(self._file)
        self._unfinished: set[_core.TokenQueue] = set()
        options = _core.GeneratorOptions()
        options.max_context = max_context or 0
        options.streams = streams or 0
        options.kv_cache = kv_cache or ""
        options.speculation = speculation
        options.draft = None if draft is None else _core.Model.load(_core.find_model(draft))
        self._generator = _core.Generator(_core.Model.load(self._file), launch, options)

    @property
    def max_context(self) -> int:
        """The most tokens that a generation may have, with its prompt."""
        return self._generator.max_context()

    @property
    def longest_context(self) -> int | None:
        """The most tokens that the model itself takes, or None if that is more than max_context."""
        return self._generator.longest_context()

    def generate(self, prompt_ids: Iterable[int], **sampling: Unpack[Sampling]) -> Tokens:
        """Yields the new ids as they come. Closing or dropping the iterator cancels the rest.

        It is greedy unless given a temperature. It ends after `max_tokens`, by default when the
        context is full, or after one of `stop_ids`, by default the end ids of the folder's config.
        If the model's own longest context cuts it short, a warning says so.
        """
        with contextlib.closing(self._tokens(prompt_ids, sampling)) as tokens:
            yield from (token.id for token in tokens)

    def generate_with_logprobs(
        self,
        prompt_ids: Iterable[int],
        *,
        likeliest: int = 0,
        score_prompt: bool = False,
        **sampling: Unpack[Sampling],
    ) -> collections.abc.Generator[Token, None, None]:
        """As generate(), with each token's log-probability and those of the `likeliest` ids.

        With `score_prompt`, the prompt's own tokens come first, from the second on.
        """
        with contextlib.closing(
            self._tokens(prompt_ids, sampling, likeliest, score_prompt)
        ) as tokens:
            for token in tokens:
                yield Token(token.id, token.position, token.logprob, dict(token.likeliest))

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

    def _tokens(
        self,
        prompt_ids: Iterable[int],
        sampling: Sampling,
        likeliest: int | None = None,
        score_prompt: bool = False,
    ) -> collections.abc.Generator[_core.Token, None, None]:
        if isinstance(prompt_ids, str):
            raise InputError("generate() takes token ids; complete() and chat() take text")
        prompt = list(prompt_ids)
        room = self.longest_context or max(self.max_context - len(prompt), 1)
        options = generate_options(sampling, room, self._stop_ids)
        options.logprobs = likeliest
        options.prompt_logprobs = score_prompt
        generation = self._generator.start(prompt, options)
        try:
            self._unfinished.add(generation)
            # A loop holds its stream for a slow reader, who may be the one that waits for it.
            unfinished = list(self._unfinished)
            if len(unfinished) > self._streams and not self._generator.runs_in_steps():
                for other in unfinished:
                    other.run_ahead()
            while (token := generation.next()) is not None:
                yield token
        finally:
            self._unfinished.discard(generation)
            generation.close()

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
