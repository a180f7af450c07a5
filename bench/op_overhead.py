"""Times the recording of a tiny operation in nybble, from C++ and from Python, and in PyTorch."""

import importlib
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from commands import output_of, progress
from report import spread, table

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


def overhead_table(record_op: Path, rounds: int) -> str:
    peer = f"PyTorch {importlib.import_module('torch').__version__}, from Python"
    runners = {
        "nybble, from C++": lambda: float(output_of(record_op)),
        "nybble, from Python": from_python("nybble"),
        peer: from_python("torch"),
    }
    times: dict[str, list[float]] = {name: [] for name in runners}
    for index in range(rounds):
        progress(f"Recording a tiny op: round {index + 1} of {rounds}")
        for name, run in runners.items():
            times[name].append(run())
    rows = []
    for name, ours in times.items():
        ratios = [a / b for a, b in zip(ours, times[peer], strict=True)]
        rows.append([name, spread(ours, 0), spread(ratios, 2, "×")])
    return table(["Caller", "Nanoseconds an op", "Against PyTorch's time"], rows)
