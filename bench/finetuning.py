"""Times LoRA steps of 512 tokens beside PyTorch with PEFT, in turn. Prints Markdown. Run it on an
otherwise idle machine."""

import argparse
import importlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from statistics import mean, median
from typing import Any

from commands import BIN, at_least, output_of, progress
from machine import add_turn_options, peak_rss_bytes, processor
from report import spread, table
from rounds import in_turn, ratios
from target_row import Goal, Row

TOKENS, RANK, RATE = 512, 8, 2e-4
PEER = "PyTorch with PEFT, float32"
OURS = {
    "nybble, q4_0, int8 activations": ("--format", "q4_0", "--activations", "int8"),
    "nybble, q4_0, float activations": ("--format", "q4_0", "--activations", "float"),
}

Report = dict[str, Any]


def parse_arguments(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench finetune", description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", default=4, type=at_least(1))
    add_turn_options(parser, rounds=3)
    parser.add_argument("--peer-on", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args(words)


def train_with_peft(args: argparse.Namespace) -> Report:
    """Runs in a process of its own, so that its memory can be measured."""
    torch, peft, transformers = map(importlib.import_module, ("torch", "peft", "transformers"))
    torch.set_num_threads(args.threads)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    ids = torch.tensor([tokenizer.encode(json.loads(args.peer_on.read_text())["text"])[:TOKENS]])
    base = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    settings = peft.LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear")
    model = peft.get_peft_model(base, settings)
    trained = [x for x in model.parameters() if x.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=RATE, weight_decay=0)
    losses, seconds = [], []
    for _ in range(1 + args.steps):  # The first warms PyTorch up.
        start = time.perf_counter()
        loss = model(ids, labels=ids, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
    return {
        "losses": losses[:-1],
        "tokens_per_second": TOKENS / mean(seconds[1:]),
        "peak_rss_bytes": peak_rss_bytes(),
    }


def measure(args: argparse.Namespace, folder: Path) -> dict[str, list[Report]]:
    data = folder / "data.jsonl"
    data.write_text(json.dumps({"text": " ".join(topics["objects"].split())}))
    shared = ("--threads", args.threads, "--steps", args.steps)
    ours = (
        BIN / "nybble",
        "finetune",
        args.model,
        "--data",
        data,
        "-o",
        folder / "out",
        "--force",
        *shared,
    )
    settings = ("--context", TOKENS, "--rank", RANK, "--lr", RATE, "--examples", 1, "--json")
    commands: dict[str, tuple[object, ...]] = {x: (*ours, *settings, *OURS[x]) for x in OURS}
    commands[PEER] = (sys.executable, __file__, "--model", args.model, "--peer-on", data, *shared)

    def run(name: str) -> Report:
        progress(name)
        return dict(json.loads(output_of(*commands[name])))

    return in_turn({name: partial(run, name) for name in commands}, args.rounds)


def finetuning_rows(threads: int, rounds: int) -> Iterator[Row]:
    args = parse_arguments(["--threads", str(threads), "--rounds", str(min(rounds, 3))])
    with tempfile.TemporaryDirectory() as folder:
        rounded, exact, peer = measure(args, Path(folder)).values()
    for name, own, goal in (("int8", rounded, 1.8), ("float", exact, None)):
        work = f"LoRA on 135M `q4_0`, {name} activations, last loss {own[0]['losses'][-1]:.3f}"
        ours, theirs = ([report["tokens_per_second"] for report in x] for x in (own, peer))
        yield Row(Goal(13, goal), work, "tokens/s", ours, "PyTorch", theirs)
    ours, theirs = ([report["peak_rss_bytes"] / 1e6 for report in x] for x in (rounded, peer))
    yield Row(Goal(13, 1 / 3, is_cost=True), "LoRA's peak memory", "MB", ours, "PyTorch", theirs)


def row(name: str, own: list[Report], peer: list[Report]) -> list[str]:
    speeds = [report["tokens_per_second"] for report in own]
    gains = ratios(speeds, [report["tokens_per_second"] for report in peer])
    memory, theirs = (median(report["peak_rss_bytes"] for report in x) for x in (own, peer))
    losses = own[0]["losses"]
    return [
        name,
        spread(speeds, 0),
        spread(gains, 2, "×"),
        f"{memory / 1e6:.0f} MB, {memory / theirs:.2f}×",
        f"{losses[0]:.4f}, {losses[-1]:.4f}",
    ]


def main() -> None:
    args = parse_arguments()
    if args.peer_on:
        print(json.dumps(train_with_peft(args)))
        return
    print(f"- Machine: {processor()}; load average {os.getloadavg()[0]:.1f} at the start.")
    print(f"- {args.model}. Threads: {args.threads}. Steps: {args.steps}. Rounds: {args.rounds}.\n")
    with tempfile.TemporaryDirectory() as folder:
        reports = measure(args, Path(folder))
    header = ["Trainer", "Tokens a second", "To PyTorch", "Peak memory", "First and last loss"]
    print(table(header, (row(name, own, reports[PEER]) for name, own in reports.items())))


if __name__ == "__main__":
    main()
