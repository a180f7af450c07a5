"""One timed call of nybble or of a peer."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from commands import output_of


@dataclass(frozen=True)
class Work:
    """A prompt or a generation: one of the two counts is zero."""

    file: Path
    prompt: int
    generate: int
    depth: int
    threads: int
    repeat: int


@dataclass(frozen=True)
class Nybble:
    program: Path

    def __str__(self) -> str:
        return "nybble"

    def tokens_per_second(self, work: Work) -> float:
        counts = ("--prompt", work.prompt, "--generate", work.generate, "--depth", work.depth)
        options = ("--threads", work.threads, "--repeat", work.repeat, "--json")
        report = json.loads(output_of(self.program, "bench", work.file, *counts, *options))
        return float(report[f"{'prompt' if work.prompt else 'generate'}_tokens_per_second"])


@dataclass(frozen=True)
class LlamaBench:
    """The llama-bench of llama.cpp or of a fork, in one of its settings."""

    name: str
    program: Path
    flash_attention: bool

    @property
    def setting(self) -> str:
        return f"flash attention {'on' if self.flash_attention else 'off'}"

    def __str__(self) -> str:
        return f"{self.name}, {self.setting}"

    def tokens_per_second(self, work: Work) -> float:
        # Some forks have no depth option.
        depth = ("-d", work.depth) if work.depth else ()
        counts = ("-p", work.prompt, "-n", work.generate, *depth)
        options = ("-t", work.threads, "-r", work.repeat, "-fa", int(self.flash_attention))
        call = (self.program, "-m", work.file, *counts, *options, "-ngl", 0, "-o", "json")
        [report] = json.loads(output_of(*call))
        # The median, as nybble reports.
        return float(median(report["samples_ts"]))


Runner = Nybble | LlamaBench
