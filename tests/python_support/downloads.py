"""Published models."""

from pathlib import Path

from tests.python_support.commands import run_command, torch_python
from tests.python_support.needs import lacks
from tools import llama_cpp, published_models
from tools.places import DEV_CACHE, ROOT


def hugging_face_file(repository: str, name: str) -> Path:
    try:
        return published_models.hugging_face_file(repository, name)
    except published_models.Unavailable as reason:
        lacks("downloads", reason)


def silero_vad(version: str = published_models.SILERO_VERSION) -> Path:
    try:
        return published_models.silero_vad(version)
    except published_models.Unavailable as reason:
        lacks("downloads", reason)


def llama_cpp_source() -> Path:
    try:
        return llama_cpp.source()
    except published_models.Unavailable as reason:
        lacks("downloads", reason)


def exported_smollm() -> Path:
    """A trained decoder's folder, with what transformers generates from it in generation.json."""
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    folder = DEV_CACHE / "models" / repository.split("/")[1]
    if not (folder / "generation.json").exists():
        python = torch_python()
        hugging_face_file(repository, "model.safetensors")
        run_command(python, ROOT / "tools/export_decoder.py", repository, folder)
    return folder
