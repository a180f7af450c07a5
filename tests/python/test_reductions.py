"""Reductions, scans, sorts and products against NumPy, over random shapes, strides and dtypes."""

import numpy as np
import pytest

import nybble as ny
from arrays import (
    COMPLEX,
    DTYPES,
    FLOATS,
    REALS,
    assert_close,
    assert_same,
    broadcastable,
    random_array,
    random_axes,
    random_axis,
    random_shape,
    widen,
)

INEXACT = FLOATS + COMPLEX


def cases(rng, dtypes, low=-4, high=4, **shape):
    for dtype in dtypes:
        for _ in range(8):
            a = random_array(rng, random_shape(rng, **shape), dtype, low, high)
            yield a, ny.from_numpy(a), dtype


def reduction_options(rng, a):
    return {"axis": random_axes(rng, a), "keepdims": bool(rng.integers(2))}


def near_one(rng, a):
    """Keeps long products of floats in range."""
    if a.dtype.name in INEXACT:
        a[...] = (1 + widen(a) / 64) * rng.choice([-1, 1], a.shape)


def test_sum_and_cumsum(rng):
    for a, x, dtype in cases(rng, DTYPES):
        result = dtype if dtype in INEXACT else "int64"
        options = reduction_options(rng, a)
        size = abs(a.astype(complex))
        assert_close(x.sum(**options), widen(a).sum(**options), result, 8, size.sum(**options))
        axis = random_axis(rng, a) if a.ndim and rng.random() < 0.8 else None
        assert_close(ny.cumsum(x, axis), widen(a).cumsum(axis), result, 16, size.cumsum(axis))


def test_prod_and_cumprod(rng):
    for a, x, dtype in cases(rng, DTYPES, most=3):
        near_one(rng, a)
        result = dtype if dtype in INEXACT else "int64"
        ulps = 2 if dtype in ("float16", "bfloat16") else 2 + a.size
        options = reduction_options(rng, a)
        assert_close(x.prod(**options), widen(a).prod(**options), result, ulps)
        axis = random_axis(rng, a) if a.ndim else None
        assert_close(ny.cumprod(x, axis), widen(a).cumprod(axis), result, ulps)


@pytest.mark.parametrize("name", ["mean", "var", "std"])
def test_statistics(rng, name):
    for a, x, dtype in cases(rng, DTYPES, empty=False):
        options = reduction_options(rng, a)
        result = dtype if dtype in INEXACT else "float32"
        if name != "mean" and dtype in COMPLEX:
            result = a.real.dtype.name
        want = getattr(np, name)(widen(a), **options)
        assert_close(getattr(ny, name)(x, **options), want, result, 8, scale=4.0)


def test_options_of_statistics():
    assert ny.var([1.0, 2.0, 6.0], ddof=1).item() == 7
    assert_same(ny.sum([1, 2], dtype="float64"), np.float64(3))


@pytest.mark.parametrize("name", ["max", "min", "all", "any"])
def test_exact_reductions(rng, name):
    for a, x, dtype in cases(rng, REALS, empty=name in ("all", "any")):
        if dtype in FLOATS and a.size and rng.random() < 0.3:
            a.flat[rng.integers(a.size)] = np.nan
        options = reduction_options(rng, a)
        want = np.asarray(getattr(np, name)(widen(a), **options))
        assert_same(
            getattr(ny, name)(x, **options), want if want.dtype == bool else want.astype(dtype)
        )


def test_logsumexp_and_softmax(rng):
    for a, x, dtype in cases(rng, FLOATS, least=1, empty=False):
        axis = random_axis(rng, a)
        total = np.log(np.exp(widen(a)).sum(axis, keepdims=True))
        assert_close(ny.logsumexp(x, axis, keepdims=True), total, dtype, scale=4.0)
        assert_close(ny.log_softmax(x, axis), widen(a) - total, dtype, scale=4.0)
        assert_close(ny.softmax(x, axis), np.exp(widen(a) - total), dtype, ulps=16)


def test_orders(rng):
    for a, x, dtype in cases(rng, REALS, least=1, empty=False):
        if dtype in FLOATS and rng.random() < 0.3:
            a.flat[rng.integers(a.size)] = np.nan
        axis = random_axis(rng, a)
        for chosen in (axis, None):
            assert_same(ny.argmax(x, chosen), np.argmax(widen(a), chosen))
            assert_same(x.argmin(chosen, keepdims=True), widen(a).argmin(chosen, keepdims=True))
            assert_same(ny.argsort(x, chosen), np.argsort(widen(a), chosen, kind="stable"))
        ordered = np.sort(widen(a), axis).astype(dtype)
        assert_same(ny.sort(x, axis), ordered)
        assert_same(ny.sort(x, axis, descending=True), np.flip(ordered, axis))
        k = int(rng.integers(a.shape[axis] + 1))
        top = ny.topk(x, k, axis)
        assert_same(top.values, np.flip(ordered, axis).take(np.arange(k), axis))
        assert_same(top.values, np.take_along_axis(a, top.indices.numpy(), axis))


def check_product(product, reference, *arrays):
    dtype = arrays[0].dtype.name
    result = "int32" if dtype == "int8" else dtype
    wide = [a.astype("int64") if dtype == "int8" else widen(a) for a in arrays]
    got = product(*map(ny.from_numpy, arrays))
    assert_close(got, reference(*wide), result, 16, reference(*map(abs, wide)))


PRODUCT_DTYPES = ["int8", "int32", "int64", *INEXACT]


@pytest.mark.parametrize("dtype", PRODUCT_DTYPES)
def test_matmul(rng, dtype):
    for _ in range(20):
        m, k, n = random_shape(rng, 3, 3)
        batch = random_shape(rng, 0, 2)
        left = (*broadcastable(rng, batch), m, k) if rng.random() < 0.8 else (k,)
        right = (*broadcastable(rng, batch), k, n) if rng.random() < 0.8 else (k,)
        a, b = random_array(rng, left, dtype), random_array(rng, right, dtype)
        check_product(lambda x, y: x @ y, np.matmul, a, b)
        check_product(ny.dot, np.dot, a, b)


@pytest.mark.parametrize("dtype", PRODUCT_DTYPES)
def test_other_products(rng, dtype):
    for _ in range(5):
        i, j, k, m = random_shape(rng, 4, 4)
        a, b = random_array(rng, (i, j, k), dtype), random_array(rng, (k, m, j), dtype)
        axes = ([1, 2], [2, 0])
        check_product(
            lambda x, y, axes=axes: ny.tensordot(x, y, axes),
            lambda x, y, axes=axes: np.tensordot(x, y, axes),
            a,
            b,
        )
        check_product(lambda x, y: ny.tensordot(x, y, 1), lambda x, y: np.tensordot(x, y, 1), a, b)
        check_product(ny.vdot, np.vdot, a, a)
        check_product(ny.outer, np.outer, a, b[:2, :2])
        check_product(
            lambda x, y: ny.dot_general(x, y, ([2], [0]), ([1], [2]), conjugate=(True, False)),
            lambda x, y: np.einsum("ijk,kmj->jim", x.conj(), y),
            a,
            b,
        )


@pytest.mark.parametrize(
    "equation",
    [
        "ij,jk",
        "bij,bjk->bki",
        "ii",
        "ii->i",
        "ijk->kj",
        "i,j->ij",
        "ij,jk,kl->li",
        "iij,jk->ik",
        "...i,...i",
        "a...b,b->...a",
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "int64", "complex128"])
def test_einsum(rng, equation, dtype):
    for _ in range(4):
        sizes = dict(zip("abijkl.", rng.integers(0, 5, 7), strict=True))
        terms = equation.partition("->")[0].replace("...", "..").split(",")
        arrays = [random_array(rng, tuple(sizes[name] for name in term), dtype) for term in terms]
        check_product(
            lambda *xs: ny.einsum(equation, *xs), lambda *xs: np.einsum(equation, *xs), *arrays
        )
