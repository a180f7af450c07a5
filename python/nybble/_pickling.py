"""Copies and pickles. They keep all that is stored, and `requires_grad`, but no history.

Pickles name this module, `rebuild` and `rebuild_scaling`, so those and their parameters must stay.
"""

from typing import Any

from . import _core
from ._autodiff import no_grad
from ._core import DelayedScaling, Tensor


def duplicate(x: Tensor, _memo: object = None) -> Tensor:
    with no_grad():
        return x.copy().requires_grad_(x.requires_grad)


def reduce(x: Tensor) -> tuple[Any, ...]:
    return rebuild, (_core.save_bytes({"x": x}), x.is_packed, x.device, x.requires_grad)


def rebuild(saved: bytes, is_packed: bool, device: str, requires_grad: bool) -> Tensor:
    with no_grad():
        x = _core.load_bytes(saved)["x"].to(device)
        return (_core.pack(x) if is_packed else x).requires_grad_(requires_grad)


def reduce_scaling(s: DelayedScaling) -> tuple[Any, ...]:
    return rebuild_scaling, (s.format, s.margin, s.algorithm, s.multiplier, s.history)


def rebuild_scaling(
    format: str, margin: int, algorithm: str, multiplier: Tensor, history: Tensor
) -> DelayedScaling:
    scaling = DelayedScaling(
        format, history=history.size, margin=margin, algorithm=algorithm, device=history.device
    )
    with no_grad():
        scaling.multiplier.copy_(multiplier)
        scaling.history.copy_(history)
    return scaling
