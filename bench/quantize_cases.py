"""Quantizing float32, scales included, beside PyTorch's bare cast to E4M3, in GB/s of input."""

import importlib
from collections.abc import Iterator
from functools import partial

from kernel_case import Case
from target_row import Goal

SHAPE = (4096, 4096)
GOALS = {"fp8_e4m3": 1.5, "fp8_block": 1.5, "mxfp8": 1.5, "mxfp4": 1.3, "nvfp4": 1.3}


def cases(_threads: int) -> Iterator[Case]:
    ny, torch = map(importlib.import_module, ("nybble", "torch"))
    theirs = torch.randn(SHAPE, generator=torch.Generator().manual_seed(0))
    # One buffer for both, so that neither has the better pages.
    ours = ny.from_dlpack(theirs)
    peers = {"PyTorch": partial(theirs.to, torch.float8_e4m3fn)}
    for name, goal in GOALS.items():
        work = f"Quantizing {SHAPE[0]}×{SHAPE[1]} to `{name}`"
        run = partial(ny.quantize, ours, name)
        yield Case(work, theirs.nbytes / 1e9, "GB/s", run, peers, Goal(11, goal), "read_80mb")
