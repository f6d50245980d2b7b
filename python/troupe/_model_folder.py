"""Finds things in a Hugging Face model folder."""

import json
from pathlib import Path
from typing import Any

from troupe._errors import InputError, ModelError

_USUAL_NAMES = ("model.onnx", "decoder_model_merged.onnx")


def find_decoder(path: Path) -> Path:
    """The file itself, or the one in the folder or in its onnx/ subfolder."""
    if not path.is_dir():
        return path
    files = [*sorted(path.glob("*.onnx")), *sorted(path.glob("onnx/*.onnx"))]
    usual = [file for name in _USUAL_NAMES for file in files if file.name == name]
    if usual or len(files) == 1:
        return (usual or files)[0]
    if not files:
        raise InputError(f"there is no .onnx file in {path} or in its onnx folder")
    raise InputError(f"name one of the models in {path}: {', '.join(f.name for f in files)}")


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
