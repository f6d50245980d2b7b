"""Finds things in a Hugging Face model folder."""

import json
from pathlib import Path
from typing import Any

from troupe._errors import InputError, ModelError


def find_tokenizer_folder(decoder: Path) -> Path:
    # Links are not followed: in Hugging Face's cache they lead out of the folder.
    for folder in (decoder.parent, decoder.parent / ".."):
        if (folder / "tokenizer.json").is_file():
            return folder
    raise InputError(f"there is no tokenizer.json beside {decoder}, or one folder up")


def read_object(file: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not file.is_file():
        return {}
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ModelError(f"cannot read {file}: {error}") from None
    if not isinstance(content, dict):
        raise ModelError(f"{file} is not a JSON object")
    return content
