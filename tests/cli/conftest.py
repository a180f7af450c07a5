import shutil
import signal

import pytest

from support.tiny_llama import write_tiny_llama

# A background job ignores Ctrl-C, and the commands that it starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _no_hub(monkeypatch, tmp_path):
    """Keeps every command from the network and from the user's models."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-llama")
    write_tiny_llama(folder)
    return folder


@pytest.fixture
def model_copy(model, tmp_path):
    """A model that the test may damage."""
    return shutil.copytree(model, tmp_path / "model")
