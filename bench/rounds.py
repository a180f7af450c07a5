"""Takes measurements in turn, since a machine's pace drifts."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

Name = TypeVar("Name", bound=Hashable)
Result = TypeVar("Result")


def in_turn(runs: Mapping[Name, Callable[[], Result]], rounds: int) -> dict[Name, list[Result]]:
    """What each run gave in each round."""
    names = list(runs)
    results: dict[Name, list[Result]] = {name: [] for name in names}
    for index in range(rounds):
        # Rotated, so that none always has the cool or the hot machine.
        first = index % len(names)
        for name in (*names[first:], *names[:first]):
            results[name].append(runs[name]())
    return results


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """Only neighbours in time are divided."""
    return [a / b for a, b in zip(ours, theirs, strict=True)]
