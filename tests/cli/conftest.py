import shutil
import signal

import pytest

from support.fixtures import model, no_hub

__all__ = ["model", "no_hub"]

# A background job ignores Ctrl-C, and the commands that it starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def model_copy(model, tmp_path):
    """A model that the test may damage."""
    return shutil.copytree(model, tmp_path / "model")
