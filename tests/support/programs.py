"""Runs the programs of a build: build/dev, unless NYBBLE_BIN names another folder."""

import json
import os
import subprocess
from pathlib import Path

BIN = Path(os.environ.get("NYBBLE_BIN", Path(__file__).parents[2] / "build/dev/bin"))


def run(program, *arguments, status=0, env=None):
    """Runs a program and checks its exit status. `env` adds to the environment."""
    result = subprocess.run(
        [BIN / program, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={**os.environ, **(env or {})},
        timeout=600,
    )
    # Strict, and without newline translation: output must be UTF-8, byte for byte.
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, (
        f"{program} exited with {result.returncode}: {result.stderr}"
    )
    return result


def nybble(*arguments, **options):
    return run("nybble", *arguments, **options)


def nybble_json(*arguments, **options):
    """The one object that a command prints with --json."""
    report = json.loads(nybble(*arguments, "--json", **options).stdout)
    assert isinstance(report, dict)
    return report
