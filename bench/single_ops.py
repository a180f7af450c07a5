"""Times single operations of nybble's Python package and of its peers, in turn. Prints Markdown.
Run it on an otherwise idle machine."""

import argparse
import importlib
import os
from pathlib import Path
from statistics import median
from types import ModuleType

from commands import progress
from kernel_case import Case, rates_in_turn
from machine import add_turn_options, processor
from report import spread, table
from rounds import ratios

# Each is a module FAMILY_cases.py, with a docstring and `cases(threads) -> Iterator[Case]`.
FAMILIES = sorted(p.stem.removesuffix("_cases") for p in Path(__file__).parent.glob("*_cases.py"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench kernels", description=__doc__)
    parser.add_argument(
        "--family", action="append", choices=FAMILIES, help="may be repeated (default: all)"
    )
    parser.add_argument("--match", default="", help="only the rows whose name holds this text")
    add_turn_options(parser, rounds=7)
    return parser.parse_args()


def measured_row(case: Case, rounds: int) -> list[str]:
    progress(case.name)
    ours, peers = rates_in_turn(case, rounds)
    best = max(peers.values(), key=median)
    theirs = ", ".join(f"{name} {median(rates):.1f}" for name, rates in peers.items())
    return [
        case.name,
        f"{median(ours):.1f} {case.unit}",
        theirs,
        spread(ratios(ours, best), 2, "×"),
    ]


def family(name: str) -> ModuleType:
    return importlib.import_module(f"{name}_cases")


def use_threads(count: int) -> None:
    # Idle OpenMP threads would otherwise spin for 200 ms, well into the next library's turn.
    os.environ.setdefault("KMP_BLOCKTIME", "20")
    importlib.import_module("nybble").set_threads(count)
    importlib.import_module("torch").set_num_threads(count)


def main() -> None:
    args = parse_arguments()
    use_threads(args.threads)
    print(f"- Machine: {processor()}; load average {os.getloadavg()[0]:.1f} at the start.")
    print(f"- Threads: {args.threads}. Rounds: {args.rounds}.")
    for module in map(family, args.family or FAMILIES):
        cases = (case for case in module.cases(args.threads) if args.match in case.name)
        rows = [measured_row(case, args.rounds) for case in cases]
        print(f"\n{module.__doc__}\n\n{table(['Work', 'nybble', 'Peers', 'To the best'], rows)}")


if __name__ == "__main__":
    main()
