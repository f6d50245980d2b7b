"""Runs programs other than Troupe's own."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from tests.python_support.needs import lacks
from tools.places import DEV_CACHE


def run_command(
    *words: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> str:
    """Its standard output. If it fails, the test fails with the end of all that it printed."""
    done = subprocess.run(
        words, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )
    assert done.returncode == 0, f"{words[0]} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout


def torch_python() -> Path:
    """A Python that has PyTorch."""
    python = Path(os.environ.get("TROUPE_TORCH_PYTHON", DEV_CACHE / "torch/bin/python"))
    if not python.exists():
        lacks("pytorch", "TROUPE_TORCH_PYTHON must name a Python with PyTorch and transformers")
    return python
