import pytest

from tests.python_support.scripted_model import openai_client, write_scripted_model
from tests.python_support.server import Server


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return write_scripted_model(tmp_path_factory.mktemp("scripted"))


@pytest.fixture(scope="module")
def server(model):
    with Server(model) as running:
        yield running


@pytest.fixture
def client(server):
    with openai_client(server) as opened:
        yield opened
