import os
import subprocess
import sys
import textwrap
import zlib
from pathlib import Path

import numpy as np
import pytest

import nybble as ny
from support.tiny_llama import write_tiny_llama


@pytest.fixture(autouse=True)
def _quiet_and_offline(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path_factory.getbasetemp() / "hub"))
    monkeypatch.setenv("PYTHONPATH", str(Path(ny.__file__).parents[1]))
    with np.errstate(all="ignore"):  # References meet infinities on purpose.
        yield


@pytest.fixture
def rng(request):
    """Seeded by the test's name, and by NYBBLE_TEST_SEED for other cases than the usual."""
    name = zlib.crc32(request.node.name.encode())
    return np.random.default_rng([name, int(os.environ.get("NYBBLE_TEST_SEED", "0"))])


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-llama")
    write_tiny_llama(folder)
    return folder


@pytest.fixture
def run_python():
    """Runs code in a new interpreter, which must end well and write nothing to standard error."""

    def run(code):
        command = [sys.executable, "-c", "import nybble as ny\n" + textwrap.dedent(code)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run
