"""One piece of work for the kernel benchmark, and how it is timed."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median

Run = Callable[[], object]

# Long enough for the idle threads of the previous library to stop spinning.
PAUSE_SECONDS = 0.05
TURN_SECONDS = 0.1


@dataclass(frozen=True)
class Case:
    """`amount` is in billions of what `unit` counts each second: bytes or operations."""

    name: str
    amount: float
    unit: str
    ours: Run
    peers: Mapping[str, Run]


def seconds_a_run(run: Run) -> float:
    """The median of one turn, after a run that warms the caches and wakes the threads."""
    time.sleep(PAUSE_SECONDS)
    run()
    times: list[float] = []
    while len(times) < 3 or sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return median(times)


def rates_in_turn(case: Case, rounds: int) -> tuple[list[float], dict[str, list[float]]]:
    """Our rate in each round, and each peer's."""
    runs = [case.ours, *case.peers.values()]
    rates: list[list[float]] = [[] for _ in runs]
    for first in range(rounds):
        # Rotated, so that no library always has the cool or the hot machine.
        for turn in range(first, first + len(runs)):
            index = turn % len(runs)
            rates[index].append(case.amount / seconds_a_run(runs[index]))
    return rates[0], dict(zip(case.peers, rates[1:], strict=True))
