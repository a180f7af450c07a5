"""Creation, views and arrangements against NumPy, over random shapes, strides and dtypes."""

import math

import numpy as np
import pytest

import nybble as ny
from arrays import (
    DTYPES,
    assert_close,
    assert_same,
    random_array,
    random_axes,
    random_axis,
    random_shape,
)


def integers(rng, low, high, count=None):
    return rng.integers(low, high, count).tolist()


def new_shape(rng, a):
    first = math.gcd(a.size, int(rng.choice([2, 3, 4, 6])))
    return (first, 1, -1) if a.size else (0, 3)


def two_axes(rng, a):
    return [int(axis) for axis in rng.permutation(a.ndim)[:2]]


def along_axis(rng, a, make):
    axis = random_axis(rng, a)
    return make(a.shape[axis], axis), axis


def line_indices(rng, a, size, axis):
    shape = list(a.shape)
    shape[axis] = 3 if size else 0
    return rng.integers(-size, max(size, 1), shape)


# name: (the least rank, the arguments after the array). NumPy has the same name and arguments.
CASES = {
    "reshape": (0, lambda rng, a: [new_shape(rng, a)]),
    "ravel": (0, lambda rng, a: []),
    "transpose": (0, lambda rng, a: [tuple(rng.permutation(a.ndim))]),
    "squeeze": (0, lambda rng, a: []),
    "expand_dims": (0, lambda rng, a: [integers(rng, -a.ndim - 1, a.ndim + 1)]),
    "swapaxes": (2, two_axes),
    "moveaxis": (2, lambda rng, a: [two_axes(rng, a), two_axes(rng, a)]),
    "flip": (0, lambda rng, a: [random_axes(rng, a)]),
    "broadcast_to": (0, lambda rng, a: [(2, *(3 if size == 1 else size for size in a.shape))]),
    "tile": (0, lambda rng, a: [integers(rng, 0, 3, rng.integers(1, 4))]),
    "repeat": (
        1,
        lambda rng, a: along_axis(
            rng, a, lambda n, _: rng.integers(0, 3, n) if rng.random() < 0.5 else 2
        ),
    ),
    "roll": (
        1,
        lambda rng, a: [integers(rng, -9, 9), random_axis(rng, a) if rng.random() < 0.7 else None],
    ),
    "pad": (1, lambda rng, a: [[2, (1, 2), integers(rng, 0, 3, (a.ndim, 2))][rng.integers(3)]]),
    "diagonal": (2, lambda rng, a: [integers(rng, -3, 4), *two_axes(rng, a)]),
    "tril": (2, lambda rng, a: [integers(rng, -3, 4)]),
    "triu": (2, lambda rng, a: [integers(rng, -3, 4)]),
    "take": (
        1,
        lambda rng, a: along_axis(
            rng, a, lambda n, _: rng.integers(-n, max(n, 1), (2, 3 if n else 0))
        ),
    ),
    "take_along_axis": (
        1,
        lambda rng, a: along_axis(rng, a, lambda n, axis: line_indices(rng, a, n, axis)),
    ),
    "split": (
        1,
        lambda rng, a: along_axis(
            rng,
            a,
            lambda n, _: integers(rng, -2, n + 3, 2) if rng.random() < 0.5 else math.gcd(n, 6),
        ),
    ),
    "nonzero": (1, lambda rng, a: []),
    "unstack": (1, lambda rng, a: []),
}
VIEWS = {
    "transpose",
    "squeeze",
    "expand_dims",
    "swapaxes",
    "moveaxis",
    "broadcast_to",
    "flip",
    "diagonal",
}


@pytest.mark.parametrize("name", CASES)
def test_rearrangement(rng, name):
    least, make_arguments = CASES[name]
    for dtype in DTYPES * 4:
        a = random_array(rng, random_shape(rng, least), dtype)
        arguments = make_arguments(rng, a)
        got, want = (
            getattr(ny, name)(ny.from_numpy(a), *arguments),
            getattr(np, name)(a, *arguments),
        )
        if isinstance(got, ny.Tensor):
            got, want = [got], [want]
        for part, wanted in zip(got, want, strict=True):
            assert_same(part, wanted)
            if name in VIEWS and part.size:
                assert np.shares_memory(part.numpy(), a)


@pytest.mark.parametrize("dtype", DTYPES)
def test_joining(rng, dtype):
    for _ in range(5):
        a = random_array(rng, random_shape(rng, 1), dtype)
        axis = random_axis(rng, a)
        same = [a, random_array(rng, a.shape, dtype)]
        assert_same(ny.stack([ny.from_numpy(part) for part in same], axis), np.stack(same, axis))
        parts = [*same, np.repeat(a, 2, axis)]
        got = ny.concatenate([ny.from_numpy(part) for part in parts], axis=axis)
        assert_same(got, np.concatenate(parts, axis))


def test_methods_take_sizes_spread_or_together():
    a = np.arange(24).reshape(2, 3, 4)
    x = ny.tensor(a)
    assert_same(x.reshape(6, -1), a.reshape(6, -1))
    assert_same(x.reshape((6, -1)), a.reshape(6, -1))
    assert_same(x.reshape(-1), a.reshape(-1))
    assert_same(x.transpose(1, 0, 2), a.transpose(1, 0, 2))
    assert_same(x.permute([1, 0, 2]), a.transpose(1, 0, 2))
    assert_same(x.transpose(), a.T)
    assert_same(x.T, a.T)
    assert_same(x.mT, a.mT)
    assert_same(x.flatten(1), a.reshape(2, 12))
    assert_same(x.trace(1, 1, 2), a.trace(1, 1, 2))
    assert_same(ny.matrix_trace(x), a.trace())
    assert_same(ny.diag(x[0, 0], 1), np.diag(a[0, 0], 1))
    assert_same(ny.diag_embed(x[0])[2], np.diag(a[0, 2]))
    assert_same(ny.roll(x, (1, 2), (0, 2)), np.roll(a, (1, 2), (0, 2)))
    assert_same(ny.slice(x, [0, 1, 0], [1, 3, 4], [1, 1, 2]), a[:1, 1:, ::2])


def test_slice_refuses_what_is_an_axis_and_a_range_in_cpp():
    with pytest.raises(ny.DTypeError, match="slice"):
        ny.slice(ny.arange(8), 0, 2, 6)


def test_pad_with_interior_and_value():
    assert ny.pad([1, 2], (1, 1, 1), constant_values=9).tolist() == [9, 1, 9, 2, 9]
    assert ny.pad([1, 2, 3], (-1, 1)).tolist() == [2, 3, 0]


def test_creation():
    assert_same(ny.zeros((2, 3)), np.zeros((2, 3), "float32"))
    assert_same(ny.ones(3, dtype=np.int8), np.ones(3, "int8"))
    assert_same(ny.full([2], 7), np.full(2, 7))
    assert_same(ny.full_like(np.zeros(2, "int16"), 7), np.full(2, 7, "int16"))
    assert_same(ny.ones_like([0, 0], dtype=ny.bool), np.ones(2, bool))
    assert_same(ny.eye(2, 3, k=1), np.eye(2, 3, 1, "float32"))
    for arguments in [(5,), (2, 5), (5, -3, -2), (3, 3)]:
        assert_same(ny.arange(*arguments), np.arange(*arguments))
    assert_close(ny.arange(0, 1, 0.3), np.arange(0, 1, 0.3), "float32")
    assert_close(ny.linspace(-1, 2, 7), np.linspace(-1, 2, 7), "float32")


@pytest.mark.parametrize("draw", [ny.random.normal, ny.random.uniform])
def test_random_parameters_are_numbers(draw):
    assert len(set(draw(np.float32(1), 2, 5).tolist())) == 5
    for parameters in ([(3, 4)], [ny.zeros(5), 1.0], [0.0, np.ones(5)]):
        with pytest.raises(ny.DTypeError, match="expected a real number"):
            draw(*parameters)
    with pytest.raises(ny.ValueError, match="finite"):
        draw(0, ny.inf)


def test_random_parameters_at_their_edges():
    wide = ny.random.default_rng(0).uniform(-6e4, 6e4, 1000, "float16")
    assert wide.dtype == "float16"
    assert -6e4 <= wide.min().item() < -5e4
    assert 5e4 < wide.max().item() <= 6e4
    assert abs(ny.random.uniform(np.int8(-100), np.int8(100), 100)).max().item() <= 100
    with pytest.raises(ny.ValueError, match="scale is -1"):
        ny.random.normal(0, -1)
    with pytest.raises(TypeError):  # It would be NumPy's axis.
        ny.random.permutation(ny.eye(2), 1)
    assert ny.random.permutation(ny.eye(2), device="webgpu").device.startswith("webgpu")


def test_seeds_fix_random_values():
    ny.random.seed(3)
    first, second = ny.random.randn(5), ny.random.randn(5)
    assert not ny.array_equal(first, second)
    own = ny.random.default_rng(3)
    assert ny.array_equal(own.standard_normal(5), first)
    assert ny.array_equal(own.standard_normal(5), second)
    assert not ny.array_equal(ny.random.default_rng().random(5), ny.random.default_rng().random(5))


def test_distributions():
    source, count = ny.random.default_rng(1), 40_000
    for sample, mean, deviation in [
        (source.normal(3, 2, count), 3, 2),
        (source.uniform(-1, 5, count), 2, 6 / 12**0.5),
        (source.integers(10, size=count), 4.5, (99 / 12) ** 0.5),
        (source.bernoulli(0.2, count), 0.2, 0.4),
    ]:
        assert sample.numpy().mean() == pytest.approx(mean, abs=5 * deviation / count**0.5)
        assert sample.numpy().std() == pytest.approx(deviation, rel=0.02)
    shuffled = source.permutation(ny.arange(50)).tolist()
    assert shuffled != sorted(shuffled) == list(range(50))
