"""Runs `troupe generate`, and knows what the exported decoders should give."""

import contextlib
import fcntl
import json
import os
import subprocess
import sys
import termios
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from tests.python_support.processes import wait_until
from tests.python_support.program import Argument, succeed
from tools.places import built_program


def exported_decoder(folder: Path) -> tuple[Path, list[int], list[int]]:
    """Its file, a prompt, and the ids that PyTorch gave for that greedily."""
    expected = json.loads((folder / "generation.json").read_text())
    return folder / "model.onnx", expected["prompt"], expected["greedy"]


def generate_command(model: Path, prompt: Sequence[int], count: int) -> list[Argument]:
    return ["generate", model, "--prompt-ids", ",".join(map(str, prompt)), "--max-tokens", count]


def generate(model: Path, prompt: Sequence[int], count: int, *flags: Argument) -> list[int]:
    printed = succeed(*generate_command(model, prompt, count), *flags).stdout
    return [int(word) for word in printed.split()]


@contextlib.contextmanager
def stalled_troupe(*arguments: Argument) -> Iterator[tuple[subprocess.Popen[str], TextIO]]:
    """A generation whose reader has left room for only a few tokens, once those have come."""
    room = 48
    reader, writer = os.pipe()
    size = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1)
    os.write(writer, b" " * (size - room))
    words = [str(word) for word in (built_program(), *arguments)]
    process = subprocess.Popen(words, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)

    def is_full() -> bool:
        waiting = fcntl.ioctl(reader, termios.FIONREAD, bytes(4))
        return int.from_bytes(waiting, sys.byteorder) > size - len("255 ")

    with process, open(reader) as output:
        try:
            wait_until(is_full, "the pipe is full")
            yield process, output
        finally:
            process.kill()
