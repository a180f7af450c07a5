"""Runs clang-tidy in parallel, on a build that may have been configured for GCC.

A file costs several seconds, nearly all spent in system headers. So neighbouring files are checked
as one, and a file that passed is not checked again until it, a header it includes, its flags or the
checks change. The checks for unused using-declarations and aliases see only a batch's last file.
"""

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from batches import batches_of

ROOT = Path(__file__).resolve().parents[2]
BATCH_FILES = 20
# The compiler reports its own warnings, and clang does not know all of GCC's.
WARNING_PREFIX = "-W"
GCC_ONLY_PREFIXES = (
    "-fno-schedule-",
    "-fschedule-",
    "-fsched-",
    "-fno-tree-",
    "-ftree-",
    "-fno-ipa-",
    "-fno-gcse",
    "-fira-",
    "-fvect-cost-model",
    "--param",
)


def portable_flags(command: str, source: str) -> list[str]:
    """The flags of a compile command, less its files, precompiled header and GCC's own options."""
    flags: list[str] = []
    for word in shlex.split(command)[1:]:
        if "cmake_pch" in word or flags[-1:] == ["-o"]:
            flags.pop()
        elif word in ("-c", "-Xclang", source):
            continue
        elif not word.startswith((WARNING_PREFIX, *GCC_ONLY_PREFIXES)):
            flags.append(word)
    return flags


@cache
def file_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


@dataclass(frozen=True, eq=False)
class Unit:
    """One compilation of a source file. A kernel has one for each instruction set."""

    source: Path
    directory: Path
    compiler: str
    flags: list[str]

    def configs(self) -> list[Path]:
        candidates = (folder / ".clang-tidy" for folder in self.source.parents)
        return [path for path in candidates if path.exists()]

    def settings(self) -> tuple[str | Path, ...]:
        """What the files of a batch must share."""
        return (*self.flags, *self.configs())

    def inputs(self) -> list[Path]:
        """The source and every header it reaches, or the source alone if one is missing."""
        command = [self.compiler, *self.flags, "-M", str(self.source)]
        rule = subprocess.run(command, cwd=self.directory, capture_output=True, text=True).stdout
        names = shlex.split(rule.replace("\\\n", " "))[1:]
        return [(self.directory / name).resolve() for name in names] or [self.source]


def sources_in(file: Path) -> list[Path]:
    """The file itself, or those that it includes if CMake wrote it for a batch."""
    if file.parent.name != "Unity":
        return [file]
    return [Path(name) for name in re.findall(r'^#include "(.+)"$', file.read_text(), re.M)]


def read_units(build: Path) -> list[Unit]:
    return [
        Unit(
            source=source.resolve(),
            directory=Path(entry["directory"]),
            compiler=shlex.split(entry["command"])[0],
            flags=portable_flags(entry["command"], entry["file"]),
        )
        for entry in json.loads((build / "compile_commands.json").read_text())
        if "cmake_pch" not in entry["file"]
        for source in sources_in(Path(entry["file"]))
    ]


class Tidy:
    def __init__(self, program: str, passed_folder: Path, fix: bool) -> None:
        self.command = [program, "--quiet", *(["--fix"] if fix else [])]
        self.version = subprocess.check_output([program, "--version"])
        self.passed_folder = passed_folder
        passed_folder.mkdir(parents=True, exist_ok=True)

    def passed_marker(self, unit: Unit, inputs: list[Path]) -> Path:
        # Without the checkout's own path, so that every clone shares the markers.
        digest = hashlib.sha256(self.version + repr(unit).replace(str(ROOT), "").encode())
        for path in (*unit.configs(), *inputs):
            digest.update(file_digest(path))
        return self.passed_folder / digest.hexdigest()

    def check(self, batch: list[Unit], markers: dict[Unit, Path]) -> int:
        """How many of the files fail."""
        *others, last = batch
        included = [word for unit in others for word in ("-include", str(unit.source))]
        command = [*self.command, str(last.source), "--", *last.flags, *included]
        result = subprocess.run(command, cwd=last.directory, capture_output=True, text=True)
        if result.returncode == 0:
            for unit in batch:
                markers[unit].touch()
                print(f"ok {unit.source.relative_to(ROOT)}", flush=True)
            return 0
        if others and "clang-diagnostic-error" in result.stdout:
            # Perhaps the files only clash with each other.
            half = len(batch) // 2
            return self.check(batch[:half], markers) + self.check(batch[half:], markers)
        print("FAILED", *(unit.source.relative_to(ROOT) for unit in batch), flush=True)
        print(result.stdout or result.stderr, flush=True)
        return len(batch)


def units_covering(files: set[Path], inputs: list[list[Path]], units: list[Unit]) -> list[int]:
    """Indices of the units that compile `files`, and of one more for each header still unseen."""
    chosen = [i for i, unit in enumerate(units) if unit.source in files]
    unseen = files.difference(*(inputs[i] for i in chosen))
    for i in sorted(range(len(units)), key=lambda i: len(inputs[i])):
        if not unseen.isdisjoint(inputs[i]):
            chosen.append(i)
            unseen.difference_update(inputs[i])
    for path in sorted(unseen):
        print(f"not checked, as this build does not compile it: {path.relative_to(ROOT)}")
    return chosen


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", required=True, help="the clang-tidy command")
    parser.add_argument("--build", type=Path, required=True, help="has compile_commands.json")
    parser.add_argument("--passed", type=Path, required=True, help="remembers what passed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--fix", action="store_true")
    parser.add_argument("files", type=Path, nargs="+", help="sources and headers")
    args = parser.parse_args()

    files = {file.resolve() for file in args.files}
    units = read_units(args.build)
    if files <= {unit.source for unit in units}:
        units = [unit for unit in units if unit.source in files]
    tidy = Tidy(args.program, args.passed, args.fix)
    # Two processes that fix one header at once would garble it.
    with ThreadPoolExecutor(1 if args.fix else args.jobs) as pool:
        inputs = list(pool.map(Unit.inputs, units))
        chosen = units_covering(files, inputs, units)
        markers = {units[i]: tidy.passed_marker(units[i], inputs[i]) for i in chosen}
        due = [unit for unit, marker in markers.items() if not marker.exists()]
        due.sort(key=lambda unit: unit.source)
        batches = batches_of(due, BATCH_FILES, lambda unit: unit.source, Unit.settings)
        failed = sum(pool.map(lambda batch: tidy.check(batch, markers), batches))
    print(f"clang-tidy: {len(chosen) - failed} of {len(chosen)} compilations pass")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
