"""The troupe command, which the package carries."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from troupe import _core

PROGRAM = Path(_core.__file__).absolute().parent / "bin" / "troupe"


def main() -> NoReturn:
    os.execv(PROGRAM, [str(PROGRAM), *sys.argv[1:]])


def chat() -> NoReturn:
    """troupe-chat is `troupe chat`, and greedy unless told otherwise."""
    os.execv(PROGRAM, [str(PROGRAM), "chat", "--no-generation-config", *sys.argv[1:]])
