"""Arrays of the FP8, FP6, FP4 and E8M0 types of ml_dtypes, which keep one code in each byte."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _core
from ._core import Tensor

FP4 = np.dtype(ml_dtypes.float4_e2m1fn)
E8M0 = np.dtype(ml_dtypes.float8_e8m0fnu)
FP8_FORMATS = {
    np.dtype(ml_dtypes.float8_e4m3fn): "fp8_e4m3",
    np.dtype(ml_dtypes.float8_e5m2): "fp8_e5m2",
}
MX_FORMATS = {
    np.dtype(ml_dtypes.float6_e2m3fn): "mxfp6_e2m3",
    np.dtype(ml_dtypes.float6_e3m2fn): "mxfp6_e3m2",
    FP4: "mxfp4",
}
E8M0_ONE = 127


def is_narrow(data: object) -> bool:
    if not isinstance(data, np.ndarray | np.generic) or isinstance(data, np.ma.MaskedArray):
        return False
    return data.dtype in FP8_FORMATS or data.dtype in MX_FORMATS or data.dtype == E8M0


def has_format(array: NDArray[Any]) -> bool:
    """E8M0 is no format's element, and MX needs rows."""
    return array.dtype in FP8_FORMATS or (array.dtype in MX_FORMATS and array.ndim > 0)


def stored_codes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """The bytes as `Tensor.codes` has them, where two FP4 codes share one."""
    codes = array.view(np.uint8)
    if array.dtype != FP4 or array.ndim == 0:
        return codes
    pairs = codes[..., 0::2].copy()
    pairs[..., : array.shape[-1] // 2] |= codes[..., 1::2] << 4
    return pairs


def wrap(array: NDArray[Any]) -> Tensor:
    """A quantized tensor with the codes of `array`, and scales of 1."""
    codes = stored_codes(array)
    if array.dtype in FP8_FORMATS:
        return _core.from_codes(FP8_FORMATS[array.dtype], array.shape, codes, 1.0)
    format = MX_FORMATS[array.dtype]
    blocks = -(-array.shape[-1] // _core.format_info(format).block_size)
    scales = np.full((*array.shape[:-1], blocks), E8M0_ONE, np.uint8)
    return _core.from_codes(format, array.shape, codes, scales)
