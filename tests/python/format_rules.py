"""The formulas of the FP8, MX and NVFP4 formats in NumPy and ml_dtypes, for matrices.

Every operation is one float32 operation, so the results hold bit for bit.
"""

from typing import NamedTuple

import ml_dtypes
import numpy as np

F = np.float32
FMAX = np.finfo(F).max
ELEMENTS = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
}


class Quantized(NamedTuple):
    codes: np.ndarray
    scales: np.ndarray
    values: np.ndarray


def largest(element):
    return F(ml_dtypes.finfo(ELEMENTS[element]).max)


def cast(x, element):
    return np.clip(x, -largest(element), largest(element)).astype(ELEMENTS[element])


def stored(elements):
    codes = elements.view(np.uint8)
    if elements.dtype != ELEMENTS["e2m1"]:
        return codes
    even = np.pad(codes, [(0, 0), (0, codes.shape[1] % 2)])
    return even[:, 0::2] | even[:, 1::2] << 4


def block_amax(x, block):
    padded = np.pad(abs(x), [(0, -size % step) for size, step in zip(x.shape, block, strict=True)])
    return padded.reshape(-1, block[0], padded.shape[1] // block[1], block[1]).max((1, 3))


def spread(grid, block, shape):
    """Each block's entry at each of its elements."""
    return grid.repeat(block[0], 0).repeat(block[1], 1)[: shape[0], : shape[1]]


def fp8_by(x, multipliers, element, block):
    elements = cast(x * spread(multipliers, block, x.shape), element)
    scales = 1 / multipliers
    return Quantized(stored(elements), scales, elements.astype(F) * spread(scales, block, x.shape))


def fp8(x, element, block, pow2, eps=0, ceiling=FMAX):
    amax = np.maximum(block_amax(x, block), F(eps))
    multipliers = np.where(amax == 0, F(1), largest(element) / amax)
    multipliers[np.isinf(multipliers)] = ceiling
    if pow2:
        multipliers = (multipliers.view(np.uint32) & 0xFF800000).view(F)
    return fp8_by(x, multipliers, element, block)


def mx(x, element, rule):
    block, top = (1, 32), largest(element)
    amax = block_amax(x, block)
    if rule == "floor":
        scales = np.maximum(0, (amax.view(np.int32) >> 23) - int(np.log2(top)))
    else:
        scales = np.searchsorted(2.0 ** np.arange(-127, 127), amax * (1 / top))
    exponents = spread(scales - 127, block, x.shape)
    elements = cast(np.ldexp(x, -exponents), element)
    values = np.ldexp(elements.astype(F), exponents)
    return Quantized(stored(elements), scales.astype(np.uint8), values)


def nvfp4(x, rows):
    amax = abs(x).max()
    whole = min(F(2688) / amax, FMAX) if amax else F(1)
    tiles = block_amax(x, (rows, 16)).repeat(rows, 0)[: len(x)]
    scales = cast(tiles * (whole * (1 / F(6))), "e4m3")
    steps = spread(scales.astype(F), (1, 16), x.shape)
    elements = cast(x * np.minimum(1 / (steps * (1 / whole)), FMAX), "e2m1")
    values = elements.astype(F) * (steps * amax * (1 / F(2688)))
    return Quantized(stored(elements), scales.view(np.uint8), values)


def hadamard(x):
    """Exact only where the sums are."""
    signs = np.array([1 if sign == "+" else -1 for sign in "+++-+------+-+--"])
    matrix = signs[:, None] * (-1.0) ** np.bitwise_count(np.arange(16)[:, None] & np.arange(16))
    runs = np.pad(x, [(0, 0), (0, -x.shape[1] % 16)]).reshape(len(x), -1, 16)
    return (runs @ matrix / 4).reshape(len(x), -1).astype(F).astype(ml_dtypes.bfloat16)


def swizzle(scales):
    rows, columns = scales.shape
    tiles = -(-columns // 4)
    r, c = np.indices(scales.shape)
    swizzled = np.zeros(-(-rows // 128) * tiles * 512, np.uint8)
    swizzled[512 * (r // 128 * tiles + c // 4) + 16 * (r % 32) + 4 * (r % 128 // 32) + c % 4] = (
        scales
    )
    return swizzled
