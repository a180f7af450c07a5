"""The targets for whole models: T1 to T6, and T14."""

import importlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from commands import progress
from machine import Limits
from model_files import DEFAULT_MODEL, ModelFiles, token_cost
from random_gguf import is_gguf_type
from rounds import in_turn
from runners import LlamaBench, Nybble, Runner, Work, fastest_setting
from target_row import Goal, Row

SMALL, LARGE = DEFAULT_MODEL, "llama-3.2-1b-shape"
NAMES = {SMALL: "135M", LARGE: "1B"}
PROMPT = 512
TOKENS = "tokens/s"

# Target, model, format, (prompt, generate, depth), and the goal beside each peer.
BESIDE_PEERS = (
    (1, SMALL, "q4_0", (PROMPT, 0, 0), {"llama.cpp": 2.5, "ik_llama.cpp": 1.8}),
    (1, LARGE, "q4_0", (PROMPT, 0, 0), {"llama.cpp": 2.5, "ik_llama.cpp": 1.8}),
    (1, LARGE, "q4_k_m", (PROMPT, 0, 0), {"llama.cpp": 2.5}),
    (2, SMALL, "q8_0", (PROMPT, 0, 0), {"llama.cpp": 1.9}),
    (2, LARGE, "q8_0", (PROMPT, 0, 0), {"llama.cpp": 1.9}),
    (3, SMALL, "q4_0", (0, 128, 0), {"llama.cpp": 2.0}),
    (3, LARGE, "q4_0", (0, 32, 0), {"llama.cpp": 1.5}),
    (5, SMALL, "q4_0", (0, 64, 2048), {"llama.cpp": 2.3}),
)

# One format for each kernel, by its share of the read bandwidth.
GENERATING = {
    0.75: "q4_0 q4_1 q5_0 q5_1 q8_0 q4_k q5_k q6_k iq4_nl iq4_xs int4 int8 int8_g128 mxfp6_e2m3"
    " f16 bf16",
    0.65: "mxfp4 nvfp4 fp8_e4m3 fp8_e5m2 mxfp8",
}


@dataclass(frozen=True)
class ModelTargets:
    files: ModelFiles
    nybble: Nybble
    peers: Sequence[LlamaBench]
    limits: Limits
    rounds: int

    def beside_peers(self, target: int) -> Iterator[Row]:
        for _, model, format_name, counts, goals in (x for x in BESIDE_PEERS if x[0] == target):
            work = Work(self.files.get(model, format_name), *counts, self.limits.threads, repeat=1)
            name = f"{work}, {NAMES[model]} `{format_name}`"
            progress(name)
            peers = fastest_setting(self.peers, work)
            runners: list[Runner] = [self.nybble, *peers]
            runs = {x: partial(x.tokens_per_second, work) for x in runners}
            speeds = in_turn(runs, self.rounds)
            ours, limit = speeds[self.nybble], self.limit_of(work)
            for peer in peers:
                goal = Goal(target, goals.get(peer.name))
                yield Row(goal, name, TOKENS, ours, peer.name, speeds[peer], limit)

    def generating(self) -> Iterator[Row]:
        for share, names in GENERATING.items():
            for name in names.split():
                progress(f"Generating in {name}")
                model = self.load(name, None if name.endswith("f16") or "fp" in name else "int8")
                step = feeder(model, [1] * 12)
                runs = {"ours": step, "read": lambda: self.limits.measure("read_1gb")}
                ours, read = in_turn(runs, self.rounds).values()
                rates = [speed * model.info.weight_bytes / 1e9 for speed in ours]
                work = f"Generating, 1B `{name}`"
                limit = max(self.limits["read_1gb"], *read)
                yield Row(Goal(4, share), work, "GB/s", rates, "reading", read, limit)

    def prompts(self) -> Iterator[Row]:
        operations = token_cost(self.files.get(LARGE, "f16")).prompt_operations(PROMPT) / 1e9
        references = {
            "int8": (0.65, "nybble's `q4_0`", feeder(self.load("q4_0", "int8"), [PROMPT])),
            "float": (0.8, "float32 limit", lambda: self.limits.measure("float32") / operations),
        }
        for activations, names in (("int8", "mxfp4 nvfp4 int8"), ("float", "fp8_e4m3 f16")):
            share, peer, reference = references[activations]
            limit = self.limits["int8" if activations == "int8" else "float32"] / operations
            for name in names.split():
                work = f"Prompt of {PROMPT}, 1B `{name}`"
                progress(work)
                step = feeder(self.load(name, activations), [PROMPT])
                ours, theirs = in_turn({"ours": step, peer: reference}, self.rounds).values()
                yield Row(Goal(6, share), work, TOKENS, ours, peer, theirs, limit)

    def memory(self) -> Iterator[Row]:
        for model, format_name, depth in (
            (SMALL, "q4_0", PROMPT),
            (SMALL, "q4_0", 10 * PROMPT),
            (LARGE, "q4_0", PROMPT),
            (LARGE, "q4_k_m", PROMPT),
        ):
            work = Work(self.files.get(model, format_name), 0, 32, depth, self.limits.threads, 1)
            name = f"Peak memory at depth {depth}, {NAMES[model]} `{format_name}`"
            progress(name)
            peaks = [self.nybble.report(work)["peak_rss_bytes"] / 1e6 for _ in range(2)]
            allowed = 1.15 * token_cost(work.file).held_bytes(depth + 32) / 1e6 + 64
            yield Row(Goal(14, 1, is_cost=True), name, "MB", peaks, "allowed", [allowed] * 2)

    def limit_of(self, work: Work) -> float:
        """In tokens a second."""
        amount = work.billions_a_token
        reading = "read_80mb" if amount < 0.2 else "read_1gb"
        return self.limits["int8" if work.prompt else reading] / amount

    def load(self, format_name: str, activations: str | None) -> Any:
        load = importlib.import_module("nybble").Model.load
        if not is_gguf_type(format_name):
            return load(self.files.get(LARGE, "f16"), format_name, activations)
        with self.files.temporary(LARGE, format_name) as file:
            return load(file, None, activations)


def feeder(model: Any, counts: Sequence[int]) -> Callable[[], float]:
    """Gives the tokens a second of feeding that many tokens at a time."""
    session = importlib.import_module("nybble").Session(model)
    session.feed([0])

    def run() -> float:
        session.truncate(0)
        start = time.perf_counter()
        for count in counts:
            session.feed(list(range(count)))
        return sum(counts) / (time.perf_counter() - start)

    return run
