"""Times the recording of a tiny operation in nybble, from C++ and from Python, and in PyTorch."""

import importlib
import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

from commands import BIN, output_of
from rounds import in_turn
from target_row import Goal, Row

CHAIN = 1000
CHAINS = 200


def nanoseconds_an_op(x: Any) -> float:
    """The same work as record_op.cpp."""
    times = []
    for _ in range(CHAINS):
        start = time.perf_counter_ns()
        y = x
        for _ in range(CHAIN):
            y = y * x
        del y
        times.append(time.perf_counter_ns() - start)
    return median(times) / CHAIN


def from_python(module_name: str) -> Callable[[], float]:
    x = importlib.import_module(module_name).tensor([1.0] * 4, requires_grad=True)
    return lambda: nanoseconds_an_op(x)


def overhead_rows(rounds: int) -> Iterator[Row]:
    runs = {
        "C++": lambda: float(output_of(BIN / "record_op")),
        "Python": from_python("nybble"),
        "PyTorch": from_python("torch"),
    }
    times = in_turn(runs, rounds)
    for caller, goal in (("C++", 0.25), ("Python", 0.5)):
        work = f"Recording a tiny op from {caller}"
        yield Row(Goal(12, goal, True), work, "ns", times[caller], "PyTorch", times["PyTorch"])
