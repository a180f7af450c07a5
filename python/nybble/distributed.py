"""The processes that mpirun starts. Without it there is one, and these functions still work.

Every rank must make the same calls in the same order. If their tensors differ in shape or dtype,
all raise ShapeError. A rank that exits with an error, or is killed, ends the job.
"""

from . import _core
from ._module import Parameters, named

__all__ = [
    "all_gather",
    "all_reduce",
    "average_gradients",
    "broadcast",
    "local_size",
    "rank",
    "size",
]

all_gather = _core._all_gather
all_reduce = _core._all_reduce
broadcast = _core._broadcast
local_size = _core._local_size
rank = _core._rank
size = _core._size


def average_gradients(parameters: Parameters) -> None:
    """Replaces each gradient with its mean over the ranks. A missing one counts as zeros."""
    _core._average_gradients(named(parameters))
