"""The processes that mpirun starts. Without it there is one, and these functions still work.

Every rank must make the same calls in the same order. If their tensors differ in shape or dtype,
all raise ShapeError. A rank that exits with an error, or is killed, ends the job.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from . import _core, _errors
from ._core import Tensor
from ._module import Parameters, named

if TYPE_CHECKING:
    from ._typing import TensorLike

__all__ = [
    "all_gather",
    "all_reduce",
    "average_gradients",
    "broadcast",
    "local_size",
    "rank",
    "size",
]

_OPS = ("sum", "mean", "max", "min")

all_gather = _core._all_gather
broadcast = _core._broadcast
local_size = _core._local_size
rank = _core._rank
size = _core._size


def all_reduce(x: TensorLike, op: Literal["sum", "mean", "max", "min"] = "sum") -> Tensor:
    """Combines the ranks' real tensors. Only the sum and the mean have a derivative."""
    if str(op).lower() not in _OPS:
        raise _errors.ValueError(f"all_reduce: got {op!r}; expected one of {', '.join(_OPS)}")
    return _core._all_reduce(x, _OPS.index(op.lower()))


def average_gradients(parameters: Parameters) -> None:
    """Replaces each gradient with its mean over the ranks. A missing one counts as zeros."""
    _core._average_gradients(named(parameters))
