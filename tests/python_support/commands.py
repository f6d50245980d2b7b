"""Runs programs other than Troupe's own."""

import subprocess
from collections.abc import Mapping
from pathlib import Path


def run_command(
    *words: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> str:
    """Its standard output. If it fails, the test fails with the end of all that it printed."""
    done = subprocess.run(
        words, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )
    assert done.returncode == 0, f"{words[0]} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout
