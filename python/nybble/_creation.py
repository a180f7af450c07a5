"""Tensors from lists and from other libraries' arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from ._core import Tensor, stack

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._typing import DTypeLike, SupportsDLPack, TensorLike

__all__ = ["array", "asarray", "from_dlpack", "from_numpy", "tensor"]

# _arrays is imported at first use, so that the command line starts without NumPy.


def tensor(
    data: TensorLike,
    dtype: DTypeLike | None = None,
    device: str = "cpu",
    requires_grad: bool = False,
) -> Tensor:
    """Copies numbers, nested lists or an array into a new tensor, which has no history.

    An array keeps its dtype. Python's numbers give bool, int64, float32 or complex64. Without
    `dtype`, FP8, FP6 and FP4 arrays give quantized tensors with the same codes and scales of 1.
    """
    from . import _arrays

    return _arrays.copy_of("tensor", data, dtype).to(device).requires_grad_(requires_grad)


array = tensor


def asarray(data: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """As `tensor`, except that a tensor, or a list of them, is only cast and keeps its history."""
    if isinstance(data, Tensor):
        return data if dtype is None else data.cast(dtype)
    from . import _arrays

    if _arrays.holds_tensors("asarray", data):
        if dtype is None:
            return _arrays.to_operand("asarray", data, wide=False)
        return stack([asarray(row, dtype) for row in cast("Sequence[TensorLike]", data)])
    return tensor(data, dtype)


def from_numpy(array: NDArray[Any]) -> Tensor:
    """A tensor on the memory of `array`. It is read-only if the array is.

    nybble cannot see writes to the array, so make none while a derivative needs its values.
    """
    from . import _arrays

    return _arrays.borrow_array(array)


def from_dlpack(x: SupportsDLPack) -> Tensor:
    """A tensor on the memory of another library's array, such as PyTorch's. See `from_numpy`."""
    from . import _arrays

    return _arrays.borrow("from_dlpack", x)
