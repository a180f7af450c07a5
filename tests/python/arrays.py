"""Seeded arrays of any dtype and layout, and comparisons with NumPy's results."""

import ml_dtypes
import numpy as np

import nybble as ny

INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
REALS = ["bool", *INTEGERS, *FLOATS]
DTYPES = [*REALS, *COMPLEX]


def random_shape(rng, least=0, most=4, empty=True):
    """Mostly short axes, with some empty and some long enough for the vector loops."""
    sizes = [1, 1, 2, 2, 3, 3, 4, 5, 7, *([0] if empty else [])]
    shape = [int(size) for size in rng.choice(sizes, rng.integers(least, most + 1))]
    if shape and rng.random() < 0.25:
        shape[rng.integers(len(shape))] = int(rng.integers(17, 70))
    return tuple(shape)


def broadcastable(rng, shape):
    """A shape that broadcasts to `shape`."""
    kept = shape[rng.integers(len(shape) + 1) :] if rng.random() < 0.5 else shape
    return tuple(1 if rng.random() < 0.3 else size for size in kept)


def random_axis(rng, array):
    return int(rng.integers(-array.ndim, array.ndim))


def random_axes(rng, array):
    """None, one axis, or a tuple of some."""
    if array.ndim == 0 or rng.random() < 0.2:
        return None
    if rng.random() < 0.4:
        return random_axis(rng, array)
    return tuple(int(axis) for axis in rng.permutation(array.ndim)[: rng.integers(array.ndim + 1)])


def random_values(rng, shape, dtype, low=-4, high=4):
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    values = rng.uniform(max(low, 0) if dtype == "uint8" else low, high, shape)
    if dtype in COMPLEX:
        values = values + 1j * rng.uniform(low, high, shape)
    return np.asarray(values).astype(dtype)


def random_array(rng, shape, dtype, low=-4, high=4):
    """A writable array whose axes are permuted, reversed and spaced at random in memory."""
    if not shape or rng.random() < 0.3:
        return random_values(rng, shape, dtype, low, high)
    order = rng.permutation(len(shape))
    steps = rng.choice([1, 1, 2, -1, -2], len(shape))
    sizes = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    spaced = random_values(rng, sizes, dtype, low, high)[tuple(slice(None, None, s) for s in steps)]
    return spaced.transpose(np.argsort(order))


def widen(array):
    """Floats in double precision, for references."""
    name = array.dtype.name
    return array.astype("complex128" if name in COMPLEX else "float64" if name in FLOATS else name)


def epsilon(dtype):
    return float(ml_dtypes.finfo(np.dtype(str(dtype))).eps)


def assert_same(got, want):
    """The same shape, dtype and values."""
    want = np.asarray(want)
    assert isinstance(got, ny.Tensor)
    assert (got.shape, str(got.dtype)) == (want.shape, want.dtype.name)
    np.testing.assert_array_equal(widen(got.numpy()), widen(want))


def assert_close(got, want, dtype, ulps=4, scale=0.0):
    """`got` has `dtype`, and is `want` within `ulps` of the larger of itself and `scale`."""
    want = np.asarray(want)
    assert (got.shape, str(got.dtype)) == (want.shape, dtype)
    rounded = widen(want.astype(dtype))
    if dtype not in FLOATS + COMPLEX:
        np.testing.assert_array_equal(got.numpy(), rounded)
        return
    values = widen(got.numpy())
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(values[~finite], rounded[~finite])
    floor = float(ml_dtypes.finfo(np.dtype(dtype)).smallest_normal)
    bound = ulps * epsilon(dtype) * np.maximum(np.maximum(abs(rounded), scale), floor)
    wrong = finite & ~(abs(values - want) <= bound)
    assert not wrong.any(), f"got {values[wrong][:5]}; expected {want[wrong][:5]}"


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def assert_bits(got, want):
    """As `assert_same`, but zeros keep their signs too."""
    assert_same(got, want)
    numbers = ~np.isnan(widen(np.asarray(want)))
    np.testing.assert_array_equal(np.signbit(got.numpy())[numbers], np.signbit(want)[numbers])


def assert_same_parts(got, want):
    """Two quantized tensors store the same."""
    for name in ("format", "shape", "dtype", "block", "element", "nbytes"):
        assert getattr(got, name) == getattr(want, name), name
    for name in ("codes", "scales", "tensor_scale", "tensor_divisor", "amax", "zero_points"):
        if getattr(want, name) is None:
            assert getattr(got, name) is None, name
        else:
            assert_same(getattr(got, name), getattr(want, name).numpy())
    assert (got.columnwise is None) == (want.columnwise is None)
    if want.columnwise is not None:
        assert_same_parts(got.columnwise, want.columnwise)
    assert_same(got, want.numpy())
