"""Published models. A test that cannot get one is skipped, and says why."""

from pathlib import Path

import pytest

from tools import published_models


def hugging_face_file(repository: str, name: str) -> Path:
    try:
        return published_models.hugging_face_file(repository, name)
    except published_models.Unavailable as reason:
        pytest.skip(str(reason))


def silero_vad(version: str = published_models.SILERO_VERSION) -> Path:
    try:
        return published_models.silero_vad(version)
    except published_models.Unavailable as reason:
        pytest.skip(str(reason))
