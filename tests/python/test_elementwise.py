"""Elementwise operations against NumPy, over random shapes, strides and dtypes."""

import math
import operator

import numpy as np
import pytest

import nybble as ny
from arrays import (
    COMPLEX,
    DTYPES,
    FLOATS,
    INTEGERS,
    REALS,
    assert_close,
    assert_same,
    broadcastable,
    random_array,
    random_shape,
    widen,
)

NUMBERS = INTEGERS + FLOATS + COMPLEX
REAL_NUMBERS = INTEGERS + FLOATS
REFERENCES = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf, otypes=[float]),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
}
# These give floats, whatever they take.
FLOAT_FUNCTIONS = {
    **dict.fromkeys(["sqrt", "rsqrt", "reciprocal", "exp", "expm1"], DTYPES),
    **dict.fromkeys(["log", "log2", "log10", "log1p", "sinh", "cosh", "tanh"], DTYPES),
    **dict.fromkeys(["sin", "cos", "tan", "arcsin", "arccos", "arctan"], DTYPES),
    **dict.fromkeys(["erf", "sigmoid", "silu"], FLOATS),
}
# These keep the dtype, or give bool or a complex dtype's real one, as NumPy's do.
OTHER_FUNCTIONS = {
    **dict.fromkeys(["negative", "abs", "sign", "square", "conj", "real", "imag"], NUMBERS),
    **dict.fromkeys(["floor", "ceil", "trunc", "round", "relu"], REAL_NUMBERS),
    **dict.fromkeys(["isnan", "isinf", "isfinite", "logical_not"], DTYPES),
    "angle": FLOATS + COMPLEX,
    "invert": ["bool", *INTEGERS],
}
BINARY_FUNCTIONS = {
    **dict.fromkeys(["add", "multiply", "equal", "not_equal"], DTYPES),
    **dict.fromkeys(["logical_and", "logical_or", "logical_xor"], DTYPES),
    **dict.fromkeys(["less", "less_equal", "greater", "greater_equal"], REALS),
    **dict.fromkeys(["maximum", "minimum"], REALS),
    **dict.fromkeys(["floor_divide", "mod", "fmod"], REAL_NUMBERS),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], ("bool", *INTEGERS)),
    **dict.fromkeys(["left_shift", "right_shift"], INTEGERS),
    **dict.fromkeys(["subtract", "power"], NUMBERS),
    **dict.fromkeys(["divide"], FLOATS + COMPLEX),
    "arctan2": FLOATS,
}
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -2.5, np.inf, -np.inf, np.nan]


def reference(name):
    return REFERENCES.get(name) or getattr(np, name)


def operands(rng, dtypes):
    for dtype in dtypes:
        for _ in range(4):
            yield random_array(rng, random_shape(rng), dtype)
        if dtype in FLOATS:
            yield np.array(SPECIAL * 3).astype(dtype)


def dtype_like_numpy(want, operand):
    """The dtype of `want`, had it been computed from `operand` without widening."""
    if want.dtype.kind not in "fc":
        return want.dtype.name
    return operand.real.dtype.name if want.dtype.kind == "f" else operand.dtype.name


@pytest.mark.parametrize("name", FLOAT_FUNCTIONS)
def test_float_function(rng, name):
    for x in operands(rng, FLOAT_FUNCTIONS[name]):
        is_complex = x.dtype.name in COMPLEX
        want = reference(name)(x.astype(complex if is_complex else float))
        dtype = x.dtype.name if x.dtype.name in FLOATS + COMPLEX else "float32"
        got = getattr(ny, name)(ny.from_numpy(x))
        assert_close(got, want, dtype, ulps=8, scale=1.0 if is_complex else 0.0)


@pytest.mark.parametrize("name", OTHER_FUNCTIONS)
def test_other_function(rng, name):
    for x in operands(rng, OTHER_FUNCTIONS[name]):
        want = np.asarray(reference(name)(widen(x)))
        assert_close(getattr(ny, name)(ny.from_numpy(x)), want, dtype_like_numpy(want, x))


@pytest.mark.parametrize("name", BINARY_FUNCTIONS)
def test_binary_function(rng, name):
    for a in operands(rng, BINARY_FUNCTIONS[name]):
        b = random_array(rng, broadcastable(rng, a.shape), a.dtype.name)
        a, b = (a, b) if rng.random() < 0.5 else (b, a)
        if a.dtype.name in INTEGERS and name in ("floor_divide", "mod", "fmod", "power"):
            b = np.asarray(abs(b) + 1 if name == "power" else np.where(b == 0, 3, b), b.dtype)
        want = np.asarray(reference(name)(widen(a), widen(b)))
        got = getattr(ny, name)(ny.from_numpy(a), ny.from_numpy(b))
        # A complex power's error grows with its logarithm.
        ulps = 64 if name == "power" and a.dtype.name in COMPLEX else 4
        assert_close(got, want, dtype_like_numpy(want, a), ulps)


@pytest.mark.parametrize("name", ["maximum", "minimum", "mod", "fmod", "power", "arctan2", "less"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values_in_pairs(name, dtype):
    a = np.array(SPECIAL).astype(dtype)
    want = reference(name)(widen(a)[:, None], widen(a))
    assert_close(getattr(ny, name)(a[:, None], a), want, dtype_like_numpy(want, a))


@pytest.mark.parametrize("dtype", REAL_NUMBERS)
def test_where_and_clip(rng, dtype):
    for a in operands(rng, [dtype]):
        b, c = (random_array(rng, broadcastable(rng, a.shape), dtype) for _ in range(2))
        mask = random_array(rng, broadcastable(rng, a.shape), "bool")
        x, y, z = map(ny.from_numpy, (a, b, c))
        assert_same(ny.where(ny.from_numpy(mask), x, y), np.where(mask, a, b))
        assert_close(ny.clip(x, y, z), np.clip(widen(a), widen(b), widen(c)), dtype, ulps=0)
        assert_close(x.clip(max=2), np.minimum(widen(a), 2), dtype, ulps=0)


@pytest.mark.parametrize("source", DTYPES)
def test_cast(rng, source):
    for target in DTYPES:
        a = random_array(rng, random_shape(rng), source, low=0 if target == "uint8" else -4)
        values = widen(a) if target in ("bool", *COMPLEX) else widen(a).real
        assert_same(ny.from_numpy(a).cast(target), values.astype(target))


def test_isclose():
    a, b = [1.0, 1.0, np.nan, np.inf, 1e-9], [1.000001, 1.1, np.nan, np.inf, 0.0]
    for options in ({}, {"equal_nan": True}, {"rtol": 0.2, "atol": 0}):
        assert_same(ny.isclose(a, b, **options), np.isclose(a, b, **options))
    assert ny.allclose(a, a, equal_nan=True) is True
    assert ny.allclose(a, a) is False
    assert ny.array_equal([1, 2], [[1, 2]]) is False


ARITHMETIC = ["add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]


@pytest.mark.parametrize("name", [*ARITHMETIC, "truediv", "lt", "le", "gt", "ge", "eq", "ne"])
@pytest.mark.parametrize(
    "other", [3, np.int64(3), [3, 1, 2], (3, 1, 2), np.array([3, 1, 2])], ids=repr
)
def test_operators_take_anything_on_either_side(name, other):
    apply = getattr(operator, f"__{name}__")
    a, x = np.array([[1, 2, 4]]), ny.tensor([[1, 2, 4]])
    for got, want in [(apply(x, other), apply(a, other)), (apply(other, x), apply(other, a))]:
        assert_same(got, want.astype("float32") if name == "truediv" else want)


@pytest.mark.parametrize("name", [*ARITHMETIC, "truediv"])
def test_in_place_operators_write_through_views(name):
    apply = getattr(operator, f"__i{name}__")
    a = np.arange(1, 7, dtype="float32" if name == "truediv" else "int32").reshape(2, 3)
    x = ny.tensor(a)
    column = x[:, 1]
    assert apply(column, [2, 4]) is column
    apply(a[:, 1], np.array([2, 4], a.dtype))
    assert_same(x, a)


def test_pytorchs_methods():
    x = ny.zeros(2)
    assert x.fill_(3).add_([1, 5]).sub_(2).mul_(3).div_(2) is x
    assert (x.tolist(), x.numel()) == ([3, 9], 2)
    moved = [x.to("cpu"), x.to("int8"), x.to(np.int16), x.to("BF16"), x.to(dtype="int32")]
    assert [y.dtype for y in moved] == ["float32", "int8", "int16", "bfloat16", "int32"]
    assert x.copy_([7, 8]).tolist() == [7, 8]
    assert x.zero_().tolist() == [0, 0]


def test_assign_and_update():
    x = ny.zeros(2)
    ny.assign(x, [2, 3])
    ny.update(x, ny.square)
    assert x.tolist() == [4, 9]


def test_unary_operators():
    x = ny.tensor([-1, 2])
    assert [y.tolist() for y in (-x, +x, abs(x), ~x)] == [[1, -2], [-1, 2], [1, 2], [0, -3]]


def test_lists_keep_their_precision_beside_float64():
    x = ny.zeros(1, "float64")
    assert (x + [0.1]).item() == 0.1  # noqa: RUF005
    x[:] = [0.3]
    assert x.item() == 0.3


def test_a_huge_integer_is_a_float_beside_floats():
    assert (ny.ones((), "float64") * 10**30).item() == 1e30
