"""Checks that every C++ file includes only the headers that its layer may see."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of src/. Each may include the private headers of itself and those before it.
LAYERS = (
    "core",
    "formats",
    "backends",
    "tensor",
    "ops",
    "autodiff",
    "graph",
    "io",
    "nn",
    "text",
    "lm",
)
# Folders that use the library as any outside program would.
CLIENTS = ("cli", "examples", "python")

SUFFIXES = (".h", ".cpp", ".inc", ".cu", ".cuh")
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
STANDARD_HEADER = re.compile(r"[a-z_]+")
INTRINSIC = re.compile(
    r"\b(__m(64|128|256|512)\w*|_mm(256|512)?_\w+|(u?int|b?float)\d+x\d+_t|xsimd)\b"
)


def resolve(root: Path, file: Path, header: str) -> Path | None:
    """The project's file that `header` names, relative to `root`, if there is one."""
    for folder in (file.parent, Path("include"), Path("src"), Path()):
        candidate = (root / folder / header).resolve()
        if candidate.is_file() and candidate.is_relative_to(root):
            return candidate.relative_to(root)
    return None


def include_fault(file: Path, header: str, target: Path | None) -> str | None:
    """Why `file` may not include `header`, which is the project's `target` or else not ours."""
    area = file.parts[0]
    if target is None:
        if area == "include" and not STANDARD_HEADER.fullmatch(header):
            return "a public header may include only public and standard C++ headers"
        return None
    if target.parts[0] == "include":
        return None
    if target.parts[0] != area:
        return f"{target} is private to {target.parts[0]}/"
    if area == "src" and target.parts[1] not in LAYERS[: LAYERS.index(file.parts[1]) + 1]:
        return f"layer {file.parts[1]} comes before {target.parts[1]} and may not depend on it"
    return None


def file_faults(root: Path, file: Path) -> Iterator[str]:
    if file.parts[0] == "src" and file.parts[1] not in LAYERS:
        yield f"{file}: not in a layer; expected src/ and one of {', '.join(LAYERS)}"
        return
    for number, line in enumerate((root / file).read_text("utf-8").splitlines(), start=1):
        if include := INCLUDE.match(line):
            header = include[1]
            if fault := include_fault(file, header, resolve(root, file, header)):
                yield f"{file}:{number}: includes {header}: {fault}"
        elif file.parts[0] == "include" and (found := INTRINSIC.search(line.partition("//")[0])):
            yield f"{file}:{number}: uses {found[0]}: a public header may not use intrinsics"


def project_faults(root: Path) -> list[str]:
    root = root.resolve()
    return [
        fault
        for area in ("include", "src", *CLIENTS)
        for path in sorted((root / area).rglob("*"))
        if path.suffix in SUFFIXES
        for fault in file_faults(root, path.relative_to(root))
    ]


if __name__ == "__main__":
    sys.exit("\n".join(project_faults(Path(__file__).parents[2])) or 0)
