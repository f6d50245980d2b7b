import pytest

from tests.python_support.cluster_models import SWAPPING_LOOP


@pytest.fixture
def loop(tmp_path):
    (tmp_path / "loop.onnxtxt").write_text(SWAPPING_LOOP)
    return tmp_path / "loop.onnxtxt"
