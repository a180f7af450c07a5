"""Fixtures that several folders of tests import. The peers' tests need the hub, and do not."""

import pytest

from support.tiny_llama import write_tiny_llama


@pytest.fixture(autouse=True)
def no_hub(monkeypatch, tmp_path):
    """Keeps every call from the network and from the user's models."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-llama")
    write_tiny_llama(folder)
    return folder
