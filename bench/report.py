"""Turns measurements into Markdown."""

from collections.abc import Iterable, Sequence
from statistics import median


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def spread(values: Sequence[float], digits: int, unit: str = "") -> str:
    middle, least, most = (f"{pick(values):.{digits}f}" for pick in (median, min, max))
    return f"{middle}{unit} ({least} to {most})"
