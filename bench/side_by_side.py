"""Times nybble and a native llama.cpp in turn on the same GGUF files, compares the cost of a
tiny operation with PyTorch's, and measures this machine's limits. Prints Markdown. Run it on an
otherwise idle machine."""

import argparse
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from commands import at_least, progress
from machine import core_count, limits_table, processor
from model_files import DEFAULT_MODEL, ModelFiles, token_cost
from op_overhead import overhead_table
from random_gguf import SHAPES
from report import Comparison, describe, speed_table
from runners import LlamaBench, Nybble, Runner, Work

BIN = Path(__file__).resolve().parents[1] / "build/release/bin"


def named_program(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"got {text}; expected NAME=PATH of a llama-bench")
    return name, Path(path).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)

    def add(flag: str, default: object, kind: Callable[[str], object], text: str) -> None:
        parser.add_argument(flag, default=default, type=kind, help=f"{text} (default: {default})")

    shapes = ", ".join(SHAPES)
    add("--models", DEFAULT_MODEL, lambda text: text.split(","), f"hub names or random {shapes}")
    add("--formats", "q4_0,q8_0,f16", lambda text: text.lower().split(","), "GGUF types")
    add("--prompt", 512, at_least(0), "tokens in the prompt; 0 skips it")
    add("--generate", 128, at_least(0), "tokens to generate; 0 skips it")
    add("--depth", 0, at_least(0), "tokens already in the cache")
    add("--threads", core_count(), at_least(1), "threads of every runner")
    add("--rounds", 5, at_least(1), "turns that each runner takes")
    add("--repeat", 2, at_least(1), "timings in a turn")
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        type=named_program,
        metavar="NAME=PATH",
        help="another llama-bench to time, such as ik_llama.cpp's",
    )
    # scripts/bench passes the folders that it has set up.
    parser.add_argument("--llama-cpp", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--model-folder", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def time_in_turn(runners: Sequence[Runner], work: Work, rounds: int) -> dict[Runner, list[float]]:
    speeds: dict[Runner, list[float]] = {runner: [] for runner in runners}
    for index in range(rounds):
        # Rotated, so that no runner always has the cool or the hot machine.
        first = index % len(runners)
        for runner in (*runners[first:], *runners[:first]):
            speeds[runner].append(runner.tokens_per_second(work))
            progress(f"  round {index + 1} of {rounds}: {speeds[runner][-1]:7.1f}  {runner}")
    return speeds


def compare(args: argparse.Namespace, peers: Sequence[LlamaBench]) -> Iterator[Comparison]:
    store = ModelFiles(args.model_folder, args.llama_cpp)
    # Every file first, so that a wrong name fails before minutes of timing.
    files = {(m, f): store.get(m, f) for m in args.models for f in args.formats}
    counts = [pair for pair in ((args.prompt, 0), (0, args.generate)) if any(pair)]
    nybble = Nybble(BIN / "nybble")
    for (model, format_name), file in files.items():
        cost = token_cost(file)
        for prompt, generate in counts:
            work = Work(file, prompt, generate, args.depth, args.threads, args.repeat)
            progress(f"{model}, {format_name}, {describe(work)}, in tokens a second")
            speeds = time_in_turn([nybble, *peers], work, args.rounds)
            theirs = {peer: speeds[peer] for peer in peers}
            name = model.rpartition("/")[2]
            yield Comparison(name, format_name, work, cost, speeds[nybble], theirs)


def main() -> None:
    args = parse_arguments()
    programs = {"llama.cpp": args.llama_cpp / "build/bin/llama-bench", **dict(args.peer)}
    peers = [LlamaBench(*program, flash) for program in programs.items() for flash in (True, False)]
    load = os.getloadavg()[0]
    speeds = speed_table(compare(args, peers), list(programs))
    progress("Measuring the machine's limits")
    limits = limits_table(BIN / "machine_limits", args.threads)
    overhead = overhead_table(BIN / "record_op", args.rounds)

    print(f"- Machine: {processor()}; {platform.system()}; load average {load:.1f} at the start.")
    print(f"- Threads: {args.threads}. Rounds: {args.rounds}. Timings a turn: {args.repeat}.")
    print(f"- llama.cpp: the copy in {args.llama_cpp.name}, built with GGML_NATIVE=ON.")
    print("\nTokens a second, as median (least to most) of the rounds.", end=" ")
    print("A peer has the faster of its settings.")
    print(f"\n{speeds}\n\nThe machine's limits:\n\n{limits}")
    print(f"\nRecording a tiny operation:\n\n{overhead}")


if __name__ == "__main__":
    main()
