"""Turns measured speeds into Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from model_files import TokenCost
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


def spread(values: list[float], digits: int, unit: str = "") -> str:
    middle, least, most = (f"{pick(values):.{digits}f}" for pick in (median, min, max))
    return f"{middle}{unit} ({least} to {most})"


def describe(work: Work) -> str:
    kind = f"prompt of {work.prompt}" if work.prompt else f"generating {work.generate}"
    return f"{kind} at depth {work.depth}" if work.depth else kind


def machine_rate(comparison: Comparison) -> str:
    """nybble's speed in the unit of the limit that bounds it."""
    billions = median(comparison.ours) / 1e9
    if comparison.work.prompt:
        return f"{billions * comparison.cost.prompt_operations:.0f} GOPS"
    return f"{billions * comparison.cost.generate_bytes:.1f} GB/s"


def speed_row(comparison: Comparison, peer_names: Sequence[str]) -> list[str]:
    row = [comparison.model, comparison.format_name, describe(comparison.work)]
    row += [spread(comparison.ours, 1), machine_rate(comparison)]
    for name in peer_names:
        settings = [peer for peer in comparison.peers if peer.name == name]
        best = max(settings, key=lambda peer: median(comparison.peers[peer]))
        theirs = comparison.peers[best]
        # A machine's speed drifts, so only neighbours in time are divided.
        ratios = [a / b for a, b in zip(comparison.ours, theirs, strict=True)]
        row += [f"{spread(theirs, 1)}, {best.setting}", spread(ratios, 2, "×")]
    return row


def speed_table(comparisons: Iterable[Comparison], peer_names: Sequence[str]) -> str:
    header = ["Model", "Format", "Work", "nybble", "nybble's rate"]
    for name in peer_names:
        header += [name, f"nybble / {name}"]
    return table(header, (speed_row(comparison, peer_names) for comparison in comparisons))
