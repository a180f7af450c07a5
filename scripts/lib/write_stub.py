"""Usage: write_stub.py FILE. Writes the type stub of the nybble._core that Python finds."""

import importlib
import re
import sys
from pathlib import Path

HEADER = "# Generated from python/src by `cmake --build build/dev --target stubs`.\n"


def stub_text() -> str:
    core = importlib.import_module("nybble._core")
    stubgen = importlib.import_module("nanobind.stubgen")
    generator = stubgen.StubGen(core, include_private=True, quiet=True)
    generator.put(core)
    # nanobind gives keyword arguments no type.
    text = re.sub(r"(, \*\*\w+)\) ->", r"\1: object) ->", generator.get())
    return HEADER + re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(stub_text())
