"""Groups C++ files that can be compiled as one, which saves reading their headers again.

Run on some files, it prints each batch on a line, as a CMake list.
"""

import re
import sys
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TypeVar

BATCH_FILES = 8
# What an unindented line declares: a type, or else the name before its first bracket or `=`.
DECLARATION = re.compile(
    r"^(?:(?:struct|class|enum class|using) (\w+)|NYBBLE_\w+\((\w+)"
    r"|\w[^(={;\n]*[ *&](\w+) ?[({=;[])",
    re.MULTILINE,
)

Item = TypeVar("Item")


def private_names(source: Path) -> set[str]:
    """Roughly, the names in its unnamed namespaces, which another file may use too."""
    parts = re.findall(r"^namespace \{$(.*?)^\}  // namespace$", source.read_text(), re.M | re.S)
    return {"".join(names) for part in parts for names in DECLARATION.findall(part)}


def batches_of(
    items: Iterable[Item],
    source_of: Callable[[Item], Path],
    flags_of: Callable[[Item], Hashable] = lambda _: None,
) -> list[list[Item]]:
    """Groups of files of one folder, with the same flags and no private name in common."""
    batches: list[tuple[Hashable, list[Item], set[str]]] = []
    for item in items:
        kind, names = (source_of(item).parent, flags_of(item)), private_names(source_of(item))
        for other_kind, members, taken in batches:
            if kind == other_kind and len(members) < BATCH_FILES and taken.isdisjoint(names):
                members.append(item)
                taken |= names
                break
        else:
            batches.append((kind, [item], names))
    return [members for _, members, _ in batches]


if __name__ == "__main__":
    for batch in batches_of(sys.argv[1:], Path):
        print(";".join(batch))
