"""Subscripts against NumPy's, and the windowed gathers."""

import numpy as np
import pytest

import nybble as ny
from arrays import DTYPES, assert_same, broadcastable, random_array, random_shape


def random_slice(rng, size):
    start, stop = (
        None if rng.random() < 0.3 else int(rng.integers(-size - 2, size + 3)) for _ in range(2)
    )
    return slice(start, stop, [None, 1, 2, 3, -1, -2][rng.integers(6)])


def random_key(rng, shape, advanced):
    """Subscripts for `shape`. NumPy refuses some, whose index arrays do not broadcast."""
    key, axis = [], 0
    while axis < len(shape) and rng.random() < 0.85:
        size, taken = shape[axis], 1
        kinds = ["slice", "slice", "integer", "new", "rest"]
        match rng.choice(kinds + ["array", "array", "list", "mask", "flag"] * advanced):
            case "integer" if size:
                key.append(int(rng.integers(-size, size)))
            case "array" if size:
                indices = rng.integers(-size, size, broadcastable(rng, (2, 3)))
                key.append(np.asarray(indices, rng.choice(["int8", "int32", "int64"])))
            case "list" if size:
                key.append(rng.integers(-size, size, 3).tolist())
            case "mask":
                taken = int(rng.integers(1, min(2, len(shape) - axis) + 1))
                key.append(rng.random(shape[axis : axis + taken]) < 0.5)
            case "flag":
                key.append(bool(rng.random() < 0.8))
                taken = 0
            case "new":
                key.append(None)
                taken = 0
            case "rest" if not any(entry is ... for entry in key):
                taken = int(rng.integers(len(shape) - axis + 1))
                key += [..., *(random_slice(rng, n) for n in shape[axis + taken :])]
                break
            case _:
                key.append(random_slice(rng, size))
        axis += taken
    return tuple(key)


def with_tensors(rng, key):
    return tuple(
        ny.tensor(k) if isinstance(k, np.ndarray) and rng.random() < 0.5 else k for k in key
    )


@pytest.mark.parametrize("advanced", [False, True], ids=["basic", "advanced"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_reading_and_writing(rng, dtype, advanced):
    for _ in range(60):
        a = random_array(rng, random_shape(rng), dtype)
        x, key = ny.from_numpy(a), random_key(rng, a.shape, advanced)
        try:
            want = a[key]
        except IndexError:
            with pytest.raises(IndexError):
                x[key]
            continue
        got = x[with_tensors(rng, key)]
        assert_same(got, want)
        if not advanced and got.size:
            assert np.shares_memory(got.numpy(), a)

        value, written = random_array(rng, broadcastable(rng, got.shape), dtype), a.copy()
        written[key] = value.copy()
        x[with_tensors(rng, key)] = ny.from_numpy(value)
        assert_same(x, written)


def test_overlapping_assignment():
    x = ny.arange(6)
    x[1:] = x[:-1]
    assert x.tolist() == [0, 0, 1, 2, 3, 4]
    x[::-1] += x
    assert x.tolist() == [4, 3, 3, 3, 3, 4]


def test_unusual_subscripts():
    a = np.arange(6).reshape(2, 3)
    huge = 10**30
    for key in [
        [],
        (),
        None,
        np.int8(1),
        range(2),
        np.array([1], "uint32"),
        slice(-huge, huge),
        slice(None, None, -huge),
        (0, (2, 1)),
    ]:
        assert_same(ny.tensor(a)[key], a[key])


@pytest.mark.parametrize(
    "key",
    [2, -3, 10**30, -(10**30), [0, 2], (0, 0, 0), (..., ...), 1.0, "a", [0.5], [True], {}],
    ids=repr,
)
def test_bad_subscripts(key):
    x = ny.zeros((2, 3))
    with pytest.raises(ny.IndexError):
        x[key]
    with pytest.raises(ny.IndexError):
        x[key] = 1
    assert not x.any()


def test_windows():
    a = np.arange(12).reshape(4, 3)
    assert_same(ny.gather(a, [[2], [0]]), a[[2, 0]])
    axes = ny.WindowAxes(window=(1, 2), indexed=[0])
    assert_same(ny.gather(a, [[9], [0]], axes, (2, 3)), np.stack([a[2:], a[:2]]))
    assert ny.scatter([0, 0, 0], [[1], [1]], [5, 7]).tolist() == [0, 12, 0]
    assert_same(ny.scatter(a, [[0]], a[None, :2], axes), a * [[2], [2], [1], [1]])
    assert_same(ny.dynamic_slice(a, [3, 1], (2, 2)), a[2:, 1:])
    assert ny.dynamic_update_slice([1, 2, 3], [9], [1]).tolist() == [1, 9, 3]


def test_managed_storage():
    growing = ny.GrowingTensor((0, 2), capacity=2, dtype="int64")
    growing.append([1, 2])
    growing.append([[3, 4]])
    with pytest.raises(ny.ShapeError):
        growing.append([5, 6])
    assert (growing.tensor.tolist(), growing.capacity) == ([[1, 2], [3, 4]], 2)
    target = ny.zeros(3, "int64")
    ny.copy_elements(target, growing.tensor, (0, 1), 2)
    assert target.tolist() == [2, 3, 0]
    assert ny.element_offset(growing.tensor.T, (0, 1)) == 2
