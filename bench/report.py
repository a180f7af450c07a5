"""Turns measured speeds into Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from model_files import TokenCost
from rounds import ratios
from runners import LlamaBench, Work


@dataclass(frozen=True)
class Comparison:
    """Tokens a second on one piece of work. Each list has one entry for each round."""

    model: str
    format_name: str
    work: Work
    cost: TokenCost
    ours: list[float]
    peers: dict[LlamaBench, list[float]]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def spread(values: Sequence[float], digits: int, unit: str = "") -> str:
    middle, least, most = (f"{pick(values):.{digits}f}" for pick in (median, min, max))
    return f"{middle}{unit} ({least} to {most})"


def machine_rate(work: Work, cost: TokenCost, speed: float) -> str:
    """Tokens a second, in the unit of the limit that bounds them."""
    if work.prompt:
        return f"{speed * cost.prompt_operations(work.prompt) / 1e9:.0f} GOPS"
    return f"{speed * cost.generate_bytes(work.depth + work.generate // 2) / 1e9:.1f} GB/s"


def speed_row(comparison: Comparison, peer_names: Sequence[str]) -> list[str]:
    row = [comparison.model, comparison.format_name, str(comparison.work)]
    rate = machine_rate(comparison.work, comparison.cost, median(comparison.ours))
    row += [spread(comparison.ours, 1), rate]
    for name in peer_names:
        settings = [peer for peer in comparison.peers if peer.name == name]
        best = max(settings, key=lambda peer: median(comparison.peers[peer]))
        theirs = comparison.peers[best]
        gain = spread(ratios(comparison.ours, theirs), 2, "×")
        row += [f"{spread(theirs, 1)}, {best.setting}", gain]
    return row


def speed_table(comparisons: Iterable[Comparison], peer_names: Sequence[str]) -> str:
    header = ["Model", "Format", "Work", "nybble", "nybble's rate"]
    for name in peer_names:
        header += [name, f"nybble / {name}"]
    return table(header, (speed_row(comparison, peer_names) for comparison in comparisons))
