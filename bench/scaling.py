"""Shows how time and memory grow with the prompt, the model, the batch and the threads, in q4_0.
Prints Markdown. Run it on an otherwise idle machine, with 5 GB of memory and of disk to spare."""

import argparse
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

from commands import progress
from machine import add_turn_options, processor
from model_files import DEFAULT_MODEL, ModelFiles, token_cost
from report import spread, table
from rounds import in_turn
from runners import Nybble, Work, add_folder_options


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench scaling", description=__doc__)
    add_turn_options(parser, rounds=3)
    add_folder_options(parser)
    return parser.parse_args()


def row(model: str, work: Work, reports: list[dict[str, Any]]) -> list[str]:
    speeds = [report[work.speed_key] for report in reports]
    cost = token_cost(work.file)
    return [
        model,
        str(work),
        str(work.threads),
        spread(speeds, 1),
        work.machine_rate(median(speeds)),
        f"{median(report['peak_rss_bytes'] for report in reports) / 1e6:.0f} MB",
        f"{cost.held_bytes(work.prompt + work.generate) / 1e6:.0f} MB",
    ]


def main() -> None:
    args = parse_arguments()
    files = ModelFiles(args.model_folder, args.llama_cpp)
    with files.temporary("mistral-7b-shape", "q4_0") as large:
        prompt = Work(files.get(DEFAULT_MODEL, "q4_0"), 512, 0, 0, args.threads, repeat=1)
        generating = replace(prompt, prompt=0, generate=16)
        medium = files.get("llama-3.2-1b-shape", "q4_0")
        works = [
            *(("135M", replace(prompt, prompt=count)) for count in (512, 5120)),
            ("135M", replace(prompt, threads=64)),
            *(("135M", replace(generating, threads=n, repeat=5)) for n in (args.threads, 8, 64)),
            ("1B", replace(generating, file=medium)),
            *(("1B", replace(prompt, file=medium, prompt=n, repeat=5)) for n in (2, 4, 8, 16)),
            *(
                (name, replace(prompt, file=file, prompt=256))
                for name, file in (("1B", medium), ("7B", large))
            ),
            ("7B", replace(generating, file=large, generate=8)),
        ]

        def run(model: str, work: Work) -> dict[str, Any]:
            progress(f"{model}: {work}, on {work.threads} threads")
            return Nybble().report(work)

        reports = in_turn({pair: partial(run, *pair) for pair in works}, args.rounds)
        rows = [row(*pair, reports[pair]) for pair in reports]
    header = ["Model", "Work", "Threads", "Tokens a second", "Rate", "Peak memory"]
    print(f"{processor()}; {args.rounds} rounds.\n\n{table([*header, 'Weights and cache'], rows)}")


if __name__ == "__main__":
    main()
