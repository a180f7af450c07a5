"""Measures each speed target in turn with its peer, and this machine's limits. Prints Markdown.
Run it on an otherwise idle machine; on two cores it takes up to half an hour."""

import argparse
import os
import platform
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from commands import progress
from finetuning import finetuning_rows
from kernel_targets import FAMILY_OF, kernel_rows
from machine import Limits, add_turn_options, processor
from model_files import ModelFiles
from model_targets import ModelTargets
from op_overhead import overhead_rows
from runners import Nybble, add_peer_options, peers_of
from single_ops import use_threads
from target_chart import target_chart
from target_row import Row, target_table

DOCS = Path(__file__).resolve().parents[1] / "docs"
TARGETS = range(1, 15)


def target_numbers(text: str) -> list[int]:
    numbers = {f"T{number}": number for number in TARGETS}
    if any(name.strip() not in numbers for name in text.upper().split(",")):
        raise argparse.ArgumentTypeError(f"got {text}; expected some of T1 to T14, such as T1,T3")
    return [numbers[name.strip()] for name in text.upper().split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--only", default=TARGETS, type=target_numbers, help="such as T1,T3")
    either.add_argument("--write", action="store_true", help="update docs/performance.md")
    add_turn_options(parser, rounds=5)
    add_peer_options(parser)
    return parser.parse_args()


def sources(args: argparse.Namespace, limits: Limits) -> dict[int, Callable[[], Iterable[Row]]]:
    files = ModelFiles(args.model_folder, args.llama_cpp)
    models = ModelTargets(files, Nybble(), peers_of(args), limits, args.rounds)
    return {
        **{target: partial(models.beside_peers, target) for target in (1, 2, 3, 5)},
        4: models.generating,
        6: models.prompts,
        **{target: partial(kernel_rows, target, limits, args.rounds) for target in FAMILY_OF},
        12: partial(overhead_rows, args.rounds),
        13: partial(finetuning_rows, args.threads, args.rounds),
        14: models.memory,
    }


def write_docs(results: str, rows: list[Row]) -> None:
    page = DOCS / "performance.md"
    before, _, after = re.split(r"(?m)^<!-- (?:start|end) of scripts/bench -->$", page.read_text())
    start, end = (f"<!-- {edge} of scripts/bench -->" for edge in ("start", "end"))
    chart = "![Each row's ratio as a share of its goal](images/targets.svg)"
    page.write_text(f"{before}{start}\n{chart}\n\n{results}\n{end}{after}")
    (DOCS / "images/targets.svg").write_text(target_chart(rows))


def main() -> None:
    args = parse_arguments()
    load = os.getloadavg()[0]
    use_threads(args.threads)
    limits = Limits(args.threads)
    rows_of = sources(args, limits)
    rows = []
    for target in args.only:
        for row in rows_of[target]():
            progress(" | ".join(row.cells()))
            rows.append(row)
    results = (
        f"{processor()}; {platform.system()}; {args.threads} threads; {args.rounds} rounds;"
        f" load average {load:.1f} at the start.\n\n{limits.table()}\n\n{target_table(rows)}"
    )
    print(results)
    if args.write:
        write_docs(results, rows)


if __name__ == "__main__":
    main()
