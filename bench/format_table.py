"""Prints the table of formats in docs/formats.md, with the errors that it measures."""

import importlib
from typing import Any

from report import table

SHAPE = (128, 1024)
SHARED_OPTIONS = {"columnwise", "search", "importance", "input_moments"}


def samples(ny: Any) -> dict[str, Any]:
    rng = ny.random.Generator(0)
    normal = rng.normal(size=SHAPE)
    # Student's t with four degrees of freedom.
    spread = ny.sqrt(ny.mean(rng.normal(size=(4, *SHAPE)) ** 2, axis=0))
    return {"Error, normal": normal, "Error, heavy tails": normal / spread}


def format_table() -> str:
    ny = importlib.import_module("nybble")
    data = samples(ny)
    rows = []
    for info in map(ny.format_info, ny.formats()):
        options = [f"`{name}`" for name in info.options if name not in SHARED_OPTIONS]
        errors = [
            ny.sqrt(ny.sum((ny.quantize(x, info.name) - x) ** 2) / ny.sum(x * x)).item()
            for x in data.values()
        ]
        row = [f"`{info.name}`", f"{info.bits_per_value:.2f}"]
        rows.append([*row, *(f"{e:.2%}" for e in errors), info.description, ", ".join(options)])
    return table(["Format", "Bits", *data, "Stores", "Options"], rows)


if __name__ == "__main__":
    print(format_table())
