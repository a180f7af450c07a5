"""What stands for a quantized tensor's codes and scales."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _arrays, _core, _narrow
from ._core import Tensor
from ._dtypes import DType


def is_bare_fp8(x: Tensor) -> bool:
    """Whether `x` is just FP8 codes, as `tensor` and `load` give an FP8 array."""
    if x.format not in _narrow.FP8_FORMATS.values() or x.requires_grad:
        return False
    return x.tensor_scale is None and x.scales is not None and x.scales.item() == 1


def to_bytes(op: str, data: Any) -> Tensor:
    """uint8 or int8 for whatever can stand for bytes. The caller refuses any other result."""
    if isinstance(data, Tensor):
        return data.codes if is_bare_fp8(data) else data
    if isinstance(data, bytes | bytearray | memoryview):
        return _arrays.copy_of(op, np.frombuffer(bytes(data), np.uint8), None)
    if _arrays.nested_types(op, data) <= {int, list, tuple}:
        is_signed = (_arrays.copy_of(op, data, DType.int64) < 0).any()
        return _arrays.copy_of(op, data, DType.int8 if is_signed else DType.uint8)
    data = _arrays.imported(op, data)
    if _narrow.is_narrow(data):
        data = np.asarray(data).view(np.uint8)
    return _arrays.to_operand(op, data, False)


def to_codes(op: str, data: Any) -> Tensor:
    return to_bytes(op, _narrow.stored_codes(np.asarray(data)) if _narrow.is_narrow(data) else data)


def to_floats(op: str, data: Any) -> Tensor:
    """Python's integers count as floats here."""
    if isinstance(data, Tensor):
        return data
    if _arrays.nested_types(op, data) <= {bool, int, float, list, tuple}:
        return _arrays.copy_of(op, data, DType.float32)
    return _arrays.to_operand(op, data, False)


def to_scales(op: str, data: Any, format: str) -> Tensor:
    # An empty tensor shows how the format keeps its scales.
    own = _core.quantize(_core.zeros((0, 0)), format).scales
    return to_bytes(op, data) if own is not None and own.dtype == "uint8" else to_floats(op, data)
