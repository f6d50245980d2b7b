"""The troupe-chat command."""

import argparse
import contextlib
import io
import os
import sys
from collections.abc import Iterator, Sequence

from troupe._errors import Error, LimitError
from troupe._generator import Generator
from troupe._sampling import Sampling

_FAILED = 1
_INTERRUPTED = 130
_SAMPLING = ("max_tokens", "temperature", "top_k", "top_p", "seed")


class _Conversation:
    def __init__(
        self, generator: Generator, system: str | None, max_context: int, sampling: Sampling
    ) -> None:
        self._generator = generator
        self._opening = [] if system is None else [{"role": "system", "content": system}]
        self._turns: list[dict[str, str]] = []
        self._max_context = generator.longest_context or max_context
        self._sampling = sampling

    def answer(self, question: str) -> None:
        """Prints the reply as it comes. What there is of it is remembered, however it ends."""
        turns = [*self._turns, {"role": "user", "content": question}]
        room = self._make_room(turns)
        reply = {"role": "assistant", "content": ""}
        self._turns = [*turns, reply]
        sampling = self._sampling.copy()
        # At the model's own limit, the generator ends the reply or refuses it, and says why.
        if (most := sampling.get("max_tokens")) is not None and not self._generator.longest_context:
            sampling["max_tokens"] = min(most, room)
        with contextlib.closing(self._generator.chat(self._opening + turns, **sampling)) as pieces:
            for piece in pieces:
                reply["content"] += piece
                print(piece, end="", flush=True)
        print(flush=True)

    def _make_room(self, turns: list[dict[str, str]]) -> int:
        """Drops the oldest exchanges until a reply fits, and returns how long that may be."""
        wanted = self._sampling.get("max_tokens") or self._max_context // 4
        while True:
            length = len(self._generator.apply_chat_template(self._opening + turns))
            room = self._max_context - length
            if room >= wanted or len(turns) == 1:
                break
            del turns[:2]
        if room < 1 and not self._generator.longest_context:
            raise LimitError(f"a prompt of {length} tokens fills --max-context {self._max_context}")
        return room


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "troupe-chat",
        description="Chat with a language model. Each line of standard input is a message.",
        epilog="At a terminal, Ctrl-C ends a reply and Ctrl-D the chat.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a folder, a file, or owner/name[:TAG] on the hub")
    add("--prompt", metavar="TEXT", help="answer this one message and end")
    add("--system", metavar="TEXT", help="the system message")
    add("--max-tokens", metavar="N", type=int, help="the longest reply; by default, what fits")
    add("--max-context", metavar="N", type=int, default=2048, help="older turns are forgotten")
    add("--temperature", metavar="T", type=float, default=0, help="0, the default, is greedy")
    add("--top-k", metavar="K", type=int, default=0, help="sample among the K likeliest")
    add("--top-p", metavar="P", type=float, default=1, help="and those that have this chance")
    add("--seed", metavar="N", type=int, help="makes sampling repeatable")

    where = parser.add_argument_group("where it runs, as for the troupe command")
    place = where.add_mutually_exclusive_group()
    place.add_argument("--local", metavar="N", type=int)
    place.add_argument("--workers", metavar="HOST:PORT,...", type=lambda text: text.split(","))
    place.add_argument("--cluster", metavar="FILE")
    where.add_argument("--key", metavar="FILE")
    where.add_argument("--threads", metavar="T", type=int)
    where.add_argument("--placement", metavar="auto|pipeline|tensor")
    where.add_argument("--weights", choices=["bf16", "int8"])
    where.add_argument("--cache", metavar="DIR")
    return parser


def _lines_typed() -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (gives input() editing and history)
    with contextlib.suppress(EOFError):
        while True:
            yield input("> ")
    print()


def _chat(conversation: _Conversation) -> None:
    is_typed = sys.stdin.isatty()
    for line in _lines_typed() if is_typed else sys.stdin:
        try:
            if line.strip():
                conversation.answer(line.rstrip("\r\n"))
        except KeyboardInterrupt:
            if not is_typed:
                raise
            print()


def main(arguments: Sequence[str] | None = None) -> int:
    settings = vars(_parser().parse_args(arguments))
    prompt, system = settings.pop("prompt"), settings.pop("system")
    sampling: Sampling = {}
    sampling.update({name: settings.pop(name) for name in _SAMPLING})  # type: ignore[typeddict-item]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with Generator(**settings) as generator:
            # Finds a missing tokenizer or template before anything is typed.
            generator.apply_chat_template([{"role": "user", "content": ""}])
            conversation = _Conversation(generator, system, settings["max_context"], sampling)
            if prompt is None:
                _chat(conversation)
            else:
                conversation.answer(prompt)
    except (Error, UnicodeDecodeError) as error:
        print(f"error: {error}", file=sys.stderr)
        return _FAILED
    except BrokenPipeError:
        # Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
