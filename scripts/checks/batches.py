"""Groups C++ files that can be compiled as one, which saves reading their headers again.

Run on some files, it prints each batch on a line, as a CMake list.
"""

import re
import sys
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TypeVar

# A larger batch would slow the rebuild after an edit.
BUILD_BATCH_FILES = 8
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
    size: int,
    source_of: Callable[[Item], Path],
    flags_of: Callable[[Item], Hashable] = lambda _: None,
) -> list[list[Item]]:
    """Groups of up to `size` files, with the same flags and no private name in common."""
    batches: list[tuple[Hashable, list[Item], set[str]]] = []
    for item in items:
        flags, names = flags_of(item), private_names(source_of(item))
        for other_flags, members, taken in batches:
            if flags == other_flags and len(members) < size and taken.isdisjoint(names):
                members.append(item)
                taken |= names
                break
        else:
            batches.append((flags, [item], names))
    return [members for _, members, _ in batches]


if __name__ == "__main__":
    for batch in batches_of(sorted(sys.argv[1:]), BUILD_BATCH_FILES, Path):
        print(";".join(batch))
