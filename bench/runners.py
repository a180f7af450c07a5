"""Timed calls of nybble and of its peers."""

import argparse
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from commands import BIN, output_of
from model_files import token_cost


@dataclass(frozen=True)
class Work:
    """A prompt or a generation: one of the two counts is zero."""

    file: Path
    prompt: int
    generate: int
    depth: int
    threads: int
    repeat: int

    def __str__(self) -> str:
        kind = f"Prompt of {self.prompt}" if self.prompt else f"Generating {self.generate}"
        return f"{kind} at depth {self.depth}" if self.depth else kind

    @property
    def speed_key(self) -> str:
        return f"{'prompt' if self.prompt else 'generate'}_tokens_per_second"

    @property
    def billions_a_token(self) -> float:
        """Of what bounds it: operations for a prompt, and bytes read when generating."""
        cost = token_cost(self.file)
        if self.prompt:
            return cost.prompt_operations(self.prompt) / 1e9
        return cost.generate_bytes(self.depth + self.generate // 2) / 1e9

    def machine_rate(self, speed: float) -> str:
        """Tokens a second, in the unit of the limit that bounds them."""
        rate = speed * self.billions_a_token
        return f"{rate:.0f} GOPS" if self.prompt else f"{rate:.1f} GB/s"


@dataclass(frozen=True)
class Nybble:
    program: Path = BIN / "nybble"

    def __str__(self) -> str:
        return "nybble"

    def report(self, work: Work) -> dict[str, Any]:
        counts = ("--prompt", work.prompt, "--generate", work.generate, "--depth", work.depth)
        options = ("--threads", work.threads, "--repeat", work.repeat, "--json")
        return dict(json.loads(output_of(self.program, "bench", work.file, *counts, *options)))

    def tokens_per_second(self, work: Work) -> float:
        return float(self.report(work)[work.speed_key])


@dataclass(frozen=True)
class LlamaBench:
    """The llama-bench of llama.cpp or of a fork, in one of its settings."""

    name: str
    program: Path
    flash_attention: bool
    #: ik_llama.cpp lays its weights out for its kernels only when asked.
    repacks: bool = False

    @property
    def setting(self) -> str:
        flash = f"flash attention {'on' if self.flash_attention else 'off'}"
        return f"{flash}, repacked" if self.repacks else flash

    def __str__(self) -> str:
        return f"{self.name}, {self.setting}"

    def tokens_per_second(self, work: Work) -> float:
        counts: tuple[object, ...] = ("-p", work.prompt, "-n", work.generate)
        if work.depth and has_option(self.program, "--n-depth"):
            counts += ("-d", work.depth)
        elif work.depth:
            counts = ("-p", 0, "-n", 0, "-gp", f"{work.depth},{work.generate}")
        options = ("-t", work.threads, "-r", work.repeat, "-fa", int(self.flash_attention))
        layout = ("-rtr", 1) if self.repacks else ()
        call = (self.program, "-m", work.file, *counts, *options, *layout, "-ngl", 0, "-o", "json")
        [samples] = re.findall(r'"samples_ts": (\[.*?\])', output_of(*call), re.DOTALL)
        # The median, as nybble reports.
        return float(median(json.loads(samples)))


@cache
def has_option(program: Path, option: str) -> bool:
    return option in output_of(program, "--help")


def fastest_setting(peers: Sequence[LlamaBench], work: Work) -> list[LlamaBench]:
    """Of each program. All its settings get one trial, and the best two another."""

    def best_of(name: str) -> LlamaBench:
        speeds = {peer: peer.tokens_per_second(work) for peer in peers if peer.name == name}
        finalists = sorted(speeds, key=speeds.__getitem__)[-2:]
        return max(finalists, key=lambda peer: max(speeds[peer], peer.tokens_per_second(work)))

    return [best_of(name) for name in dict.fromkeys(peer.name for peer in peers)]


def named_program(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"got {text}; expected NAME=PATH of a llama-bench")
    return name, Path(path).resolve()


def add_folder_options(parser: argparse.ArgumentParser) -> None:
    # scripts/bench passes the folders that it has set up.
    parser.add_argument("--llama-cpp", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--model-folder", type=Path, help=argparse.SUPPRESS)


def add_peer_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        type=named_program,
        metavar="NAME=PATH",
        help="another llama-bench to time, such as ik_llama.cpp's",
    )
    add_folder_options(parser)


def peers_of(args: argparse.Namespace) -> list[LlamaBench]:
    """Each program in each of its settings."""
    programs = {"llama.cpp": args.llama_cpp / "build/bin/llama-bench", **dict(args.peer)}
    return [
        LlamaBench(name, program, flash, repacks)
        for name, program in programs.items()
        for repacks in {False, has_option(program, "--run-time-repack")}
        for flash in (True, False)
    ]


Runner = Nybble | LlamaBench
