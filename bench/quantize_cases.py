"""Quantizing float32, scales included, beside PyTorch's bare cast to E4M3, in GB/s of input."""

import importlib
from collections.abc import Iterator
from functools import partial

from kernel_case import Case

SHAPE = (4096, 4096)
FORMATS = ("fp8_e4m3", "fp8_block", "mxfp8", "mxfp4", "nvfp4")


def cases(_threads: int) -> Iterator[Case]:
    ny, torch = map(importlib.import_module, ("nybble", "torch"))
    theirs = torch.randn(SHAPE, generator=torch.Generator().manual_seed(0))
    # One buffer for both, so that neither has the better pages.
    ours = ny.from_dlpack(theirs)
    peers = {"PyTorch": partial(theirs.to, torch.float8_e4m3fn)}
    for name in FORMATS:
        work = f"`{name}`, {SHAPE[0]}×{SHAPE[1]}"
        yield Case(work, theirs.nbytes / 1e9, "GB/s", partial(ny.quantize, ours, name), peers)
