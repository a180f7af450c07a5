"""Copies and pickles. They keep a tensor's format and whether it is tracked, but no history."""

from typing import Any

from . import _core
from ._autodiff import no_grad
from ._core import Tensor
from ._creation import tensor


def duplicate(x: Tensor, _memo: object = None) -> Tensor:
    with no_grad():
        return x.copy().requires_grad_(x.requires_grad)


def reduce(x: Tensor) -> tuple[Any, ...]:
    if x.format is None:
        values, scales = x.numpy(), None
    else:
        values, scales = x.codes.numpy(), None if x.scales is None else x.scales.numpy()
    layout = (x.format, x.shape, str(x.dtype), x.is_packed)
    return rebuild, (values, scales, *layout, x.device, x.requires_grad)


def rebuild(
    values: Any,
    scales: Any,
    format: str | None,
    shape: tuple[int, ...],
    dtype: str,
    is_packed: bool,
    device: str,
    requires_grad: bool,
) -> Tensor:
    with no_grad():
        x = (
            tensor(values)
            if format is None
            else _core.from_codes(format, shape, values, scales, dtype)
        )
        x = x.to(device)
        return (_core.pack(x) if is_packed else x).requires_grad_(requires_grad)
