"""The targets for single operations: T7 to T11."""

from collections.abc import Iterator
from statistics import median

from commands import progress
from kernel_case import rates_in_turn
from machine import Limits
from single_ops import family
from target_row import Row

FAMILY_OF = {7: "gemm", 8: "gemm", 9: "gemm", 10: "attention", 11: "quantize"}


def kernel_rows(target: int, limits: Limits, rounds: int) -> Iterator[Row]:
    for case in family(FAMILY_OF[target]).cases(limits.threads):
        if case.goal is None or case.goal.target != target:
            continue
        progress(case.name)
        ours, peers = rates_in_turn(case, rounds)
        best = max(peers, key=lambda name: median(peers[name]))
        limit = limits[case.limit] if case.limit else None
        yield Row(case.goal, case.name, case.unit, ours, best, peers[best], limit)
