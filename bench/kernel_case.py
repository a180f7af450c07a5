"""One piece of work for the kernel benchmark, and how it is timed."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from statistics import median

from rounds import in_turn
from target_row import Goal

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
    goal: Goal | None = None
    #: The name of the machine's limit that is in the same unit.
    limit: str | None = None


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
    runs = {"": case.ours, **case.peers}
    seconds = in_turn({name: partial(seconds_a_run, run) for name, run in runs.items()}, rounds)
    rates = {name: [case.amount / x for x in times] for name, times in seconds.items()}
    return rates.pop(""), rates
