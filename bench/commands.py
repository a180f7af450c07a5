"""Runs the programs that a benchmark calls, and reports progress."""

import shlex
import subprocess
import sys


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
