"""Runs a module with PyTorch and a transformers that knows all the families of decoders.

The exporters need an older one, so this one lies in a folder of its own.

python -m tools.newer_transformers MODULE ARGUMENT...
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.places import DEV_CACHE, ROOT

VERSION = "5.27.1"
# llama.cpp's converter imports the second.
PACKAGES = [f"transformers=={VERSION}", "sentencepiece==0.2.3"]


def packages_for(python: Path) -> Path:
    folder = DEV_CACHE / f"transformers-{VERSION}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=DEV_CACHE) as scratch:
            target = Path(scratch, "packages")
            install = [str(python), "-m", "pip", "install", "--quiet", "--target", str(target)]
            subprocess.run([*install, *PACKAGES], check=True)
            target.rename(folder)
    return folder


def environment_for(python: Path) -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": str(packages_for(python)), "HF_HUB_OFFLINE": "1"}


def run(python: Path, module: str, *arguments: str | Path) -> None:
    environment = environment_for(python)
    subprocess.run([python, "-m", module, *arguments], cwd=ROOT, env=environment, check=True)


if __name__ == "__main__":
    run(DEV_CACHE / "torch/bin/python", *sys.argv[1:])
