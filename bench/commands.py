"""Runs the programs that a benchmark calls, and reports progress."""

import argparse
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

BIN = Path(__file__).resolve().parents[1] / "build/dev/bin"


def progress(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def output_of(*command: object) -> str:
    """A command's standard output. Its messages are shown only if it fails, which ends the run."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        last_lines = "\n".join((result.stderr + result.stdout).splitlines()[-20:])
        sys.exit(f"{last_lines}\n{shlex.join(words)} exited with {result.returncode}")
    return result.stdout


def at_least(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"got {text}; expected at least {least}")
        return int(text)

    return count
