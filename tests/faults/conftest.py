import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import nybble as ny
from support.fixtures import model, no_hub

__all__ = ["model", "no_hub"]

# A write past the limit fails, as on a full disk, or else its signal ends the process there.
LIMITED_CALL = """
import resource, signal, nybble as ny
signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))
ny.{function}(*{arguments!r}, **{options!r})
"""


@pytest.fixture(params=["full disk", "kill"])
def fault(request):
    return request.param


@pytest.fixture
def stop_at(fault):
    """Calls a function of the package in a process where `fault` strikes at `size` bytes of a file.

    On a full disk, the error must name `file`.
    """

    def call(size, file, function, *arguments, **options):
        code = LIMITED_CALL.format(
            action="SIG_DFL" if fault == "kill" else "SIG_IGN",
            size=size,
            function=function,
            arguments=[str(x) if isinstance(x, Path) else x for x in arguments],
            options=options,
        )
        result = subprocess.run(
            [sys.executable, "-B", "-c", code],
            env={**os.environ, "PYTHONPATH": str(Path(ny.__file__).parents[1])},
            capture_output=True,
            text=True,
            timeout=120,
        )
        if fault == "kill":
            assert result.returncode == -signal.SIGXFSZ, result.stderr
        else:
            error = result.stderr.splitlines()[-1]
            assert "IoError" in error
            assert str(file) in error
            assert "cannot write: File too large" in error

    return call
