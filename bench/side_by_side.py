"""Times nybble and a native llama.cpp in turn on the same GGUF files. Prints Markdown. Run it on
an otherwise idle machine."""

import argparse
import os
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

from commands import at_least, progress
from machine import add_turn_options, processor
from model_files import DEFAULT_MODEL, ModelFiles
from random_gguf import SHAPES
from report import spread, table
from rounds import in_turn, ratios
from runners import LlamaBench, Nybble, Runner, Work, add_peer_options, peers_of


@dataclass(frozen=True)
class Comparison:
    """Tokens a second on one piece of work. Each list has one entry for each round."""

    model: str
    format_name: str
    work: Work
    ours: list[float]
    peers: dict[LlamaBench, list[float]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench models", description=__doc__)

    def add(flag: str, default: object, kind: Callable[[str], object], text: str) -> None:
        parser.add_argument(flag, default=default, type=kind, help=f"{text} (default: {default})")

    shapes = ", ".join(SHAPES)
    add("--models", DEFAULT_MODEL, lambda text: text.split(","), f"hub names or random {shapes}")
    add("--formats", "q4_0,q8_0,f16", lambda text: text.lower().split(","), "GGUF types")
    add("--prompt", 512, at_least(0), "tokens in the prompt; 0 skips it")
    add("--generate", 128, at_least(0), "tokens to generate; 0 skips it")
    add("--depth", 0, at_least(0), "tokens already in the cache")
    add_turn_options(parser, rounds=5)
    add("--repeat", 2, at_least(1), "timings in a turn")
    add_peer_options(parser)
    return parser.parse_args()


def timed(runner: Runner, work: Work) -> float:
    speed = runner.tokens_per_second(work)
    progress(f"  {speed:7.1f}  {runner}")
    return speed


def compare(args: argparse.Namespace, peers: Sequence[LlamaBench]) -> Iterator[Comparison]:
    store = ModelFiles(args.model_folder, args.llama_cpp)
    # Every file first, so that a wrong name fails before minutes of timing.
    files = {(m, f): store.get(m, f) for m in args.models for f in args.formats}
    counts = [pair for pair in ((args.prompt, 0), (0, args.generate)) if any(pair)]
    nybble = Nybble()
    for (model, format_name), file in files.items():
        for prompt, generate in counts:
            work = Work(file, prompt, generate, args.depth, args.threads, args.repeat)
            progress(f"{model}, {format_name}, {work}, in tokens a second")
            runners: list[Runner] = [nybble, *peers]
            speeds = in_turn({x: partial(timed, x, work) for x in runners}, args.rounds)
            theirs = {peer: speeds[peer] for peer in peers}
            name = model.rpartition("/")[2]
            yield Comparison(name, format_name, work, speeds[nybble], theirs)


def speed_row(comparison: Comparison, peer_names: Sequence[str]) -> list[str]:
    row = [comparison.model, comparison.format_name, str(comparison.work)]
    rate = comparison.work.machine_rate(median(comparison.ours))
    row += [spread(comparison.ours, 1), rate]
    for name in peer_names:
        settings = [peer for peer in comparison.peers if peer.name == name]
        best = max(settings, key=lambda peer: median(comparison.peers[peer]))
        theirs = comparison.peers[best]
        gain = spread(ratios(comparison.ours, theirs), 2, "×")
        row += [f"{spread(theirs, 1)}, {best.setting}", gain]
    return row


def speed_table(comparisons: Iterable[Comparison], peer_names: Sequence[str]) -> str:
    header = ["Model", "Format", "Work", "nybble", "nybble's rate"]
    for name in peer_names:
        header += [name, f"nybble / {name}"]
    return table(header, (speed_row(comparison, peer_names) for comparison in comparisons))


def main() -> None:
    args = parse_arguments()
    peers = peers_of(args)
    load = os.getloadavg()[0]
    speeds = speed_table(compare(args, peers), list(dict.fromkeys(peer.name for peer in peers)))

    print(f"- Machine: {processor()}; {platform.system()}; load average {load:.1f} at the start.")
    print(f"- Threads: {args.threads}. Rounds: {args.rounds}. Timings a turn: {args.repeat}.")
    print(f"- llama.cpp: the copy in {args.llama_cpp.name}, built with GGML_NATIVE=ON.")
    print("\nTokens a second, as median (least to most) of the rounds.", end=" ")
    print("A peer has the faster of its settings.")
    print(f"\n{speeds}")


if __name__ == "__main__":
    main()
