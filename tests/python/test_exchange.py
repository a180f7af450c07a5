"""Tensors to and from Python's types, NumPy and DLPack."""

import copy
import gc
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import nybble as ny
from arrays import DTYPES, assert_same, random_array, random_shape, widen


class Producer:
    """Offers DLPack alone. An old one knows no max_version."""

    def __init__(self, array, old=False):
        self.array, self.old = array, old

    def __dlpack__(self, **options):
        if self.old and options:
            raise TypeError
        return self.array.__dlpack__(**options)


@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trip(rng, dtype):
    for _ in range(10):
        a = random_array(rng, random_shape(rng), dtype)
        copied, shared = ny.tensor(a), ny.from_numpy(a)
        for x in (
            copied,
            shared,
            ny.from_dlpack(Producer(copied)),
            pickle.loads(pickle.dumps(shared)),
        ):
            assert_same(x, a)
        assert copied.is_contiguous
        assert copied.tolist() == widen(a).tolist()
        assert not np.shares_memory(copied.numpy(), a)
        assert np.shares_memory(np.asarray(shared), a) == (a.size > 0)


@pytest.mark.parametrize(
    "borrow",
    [
        ny.from_numpy,
        lambda a: ny.from_dlpack(Producer(a)),
        lambda a: ny.from_dlpack(Producer(a, old=True)),
    ],
)
def test_writes_are_shared_both_ways(borrow):
    a = np.zeros((2, 3), "float32")
    x = borrow(a.T)
    x[2, 0] = 1
    x.numpy()[0, 1] = 2
    np.from_dlpack(x)[1, 1] = 3
    assert a.tolist() == [[0, 0, 1], [2, 3, 0]]


def test_memory_lives_as_long_as_its_last_user():
    a = np.arange(4.0)
    alive = weakref.ref(a)
    view = ny.from_numpy(a)[1:].numpy()
    del a
    gc.collect()
    assert alive() is not None
    assert view.tolist() == [1, 2, 3]
    del view
    assert alive() is None


def test_read_only_memory_stays_so(tmp_path):
    a = np.zeros(3, "float32")
    a.flags.writeable = False
    save_file({"a": a}, tmp_path / "a.safetensors")
    mapped = ny.load(tmp_path / "a.safetensors")["a"]
    for x in (ny.from_numpy(a), ny.from_dlpack(Producer(a)), mapped, ny.broadcast_to(0.0, 3)):
        with pytest.raises(ny.ValueError, match="read-only"):
            x[0] = 1
        with pytest.raises(ValueError, match="WRITEABLE"):
            x.numpy().flags.writeable = True
        assert not np.from_dlpack(x).flags.writeable
        assert np.shares_memory(np.from_dlpack(x, copy=False), x.numpy())
    assert ny.tensor(a).is_writable


def test_a_tracked_tensor_gives_a_read_only_array():
    x = ny.tensor([1.0], requires_grad=True)
    assert (x * 2).numpy().tolist() == [2]
    assert not x.numpy().flags.writeable
    assert np.array(x).flags.writeable


@pytest.mark.parametrize(
    "a",
    [
        np.arange(3, dtype=">f4"),
        np.frombuffer(b"\0" + np.arange(3.0).tobytes(), offset=1),
        np.array([(0, 9), (1, 9), (2, 9)], "c8,f4")["f0"],
    ],
    ids=["big-endian", "misaligned", "strides of part of an element"],
)
def test_awkward_arrays_are_copied_but_not_shared(a):
    assert ny.tensor(a).tolist() == [0, 1, 2]
    assert ny.tensor(a).dtype == a.dtype.name
    with pytest.raises(ny.Error):
        ny.from_numpy(a)


@pytest.mark.parametrize("dtype", [np.uint16, np.uint64, np.longdouble, ml_dtypes.float8_e4m3fnuz])
def test_other_dtypes_need_one_to_convert_to(dtype):
    a = np.array([1, 2], dtype)
    with pytest.raises(ny.DTypeError):
        ny.tensor(a)
    assert_same(ny.tensor(a, "int32"), np.array([1, 2], "int32"))


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (True, "bool"),
        ([1, True], "int64"),
        ([[1, 2.5]], "float32"),
        ([1j], "complex64"),
        ([], "float32"),
        (range(3), "int64"),
        (np.float64(1), "float64"),
        ([np.zeros(2)], "float64"),
        ([ny.ones(2, "int8")] * 2, "int8"),
    ],
)
def test_default_dtypes(data, dtype):
    assert ny.tensor(data).dtype == dtype


def test_numbers_are_rounded_once():
    assert ny.tensor([0.1], "float64").item() == 0.1
    assert ny.tensor(2**62 + 1).item() == 2**62 + 1
    assert ny.tensor(10**30, "float64").item() == 1e30
    assert ny.tensor([-1, 2**63], "float64").tolist() == [-1, 2**63]


def test_dtype_objects():
    for spelling in ("bfloat16", "BF16", ny.bfloat16, ml_dtypes.bfloat16, np.dtype("bfloat16")):
        assert ny.zeros(1, spelling).dtype is ny.bfloat16
    dtype = ny.zeros(1).dtype
    assert (str(dtype), f"{dtype}", np.dtype(dtype)) == ("float32", "float32", np.float32)
    assert all(dtype == same for same in ("float32", np.float32, np.dtype("f4"), ny.float32))
    assert all(dtype != other for other in ("float64", np.float64, None, 4))
    assert (dtype.is_integer, dtype.is_floating, dtype.is_complex) == (False, True, False)
    assert {"float32": 1}[dtype] == 1
    assert [ny.zeros(1, name).dtype for name in DTYPES] == DTYPES


def test_python_protocols():
    x = ny.tensor([[1.5, 2.0], [3.0, 4.0]])
    assert (x.shape, x.ndim, x.size, x.nbytes, x.device, x.format) == (
        (2, 2),
        2,
        4,
        16,
        "cpu",
        None,
    )
    assert [row.tolist() for row in x] == x.tolist()
    assert (len(x), float(x[0, 0]), int(x[0, 0]), complex(x[0, 0]), bool(x[0, 0])) == (
        2,
        1.5,
        1,
        1.5,
        True,
    )
    assert "abc"[ny.tensor(1)] == "b"
    assert f"{x[0, 0]:.2f} {x[1, 1]}" == "1.50 4.0"
    assert repr(x[0]) == f"{x[0]}" == "tensor([1.5,  2.], dtype=float32)"
    assert (3 in x, 5 in x) == (True, False)
    assert len({x, x, x.copy()}) == 2
    assert (x == None, x != "text") == (False, True)  # noqa: E711
    assert (np.sum(x), np.concatenate([x, x]).shape) == (10.5, (4, 2))


def test_the_functions_that_stored_pickles_name_stay():
    saved = ny.save_bytes({"x": [1.5]})
    x = pickle.loads(b"cnybble._pickling\nrebuild\n.")(saved, False, "cpu", True)
    assert (x.tolist(), x.requires_grad) == ([1.5], True)
    rebuild = pickle.loads(b"cnybble._pickling\nrebuild_scaling\n.")
    scaling = rebuild("fp8_e5m2", 2, "max", ny.tensor([3.0]), ny.tensor([4.0, 5.0]))
    assert (scaling.margin, scaling.multiplier.item(), scaling.history.tolist()) == (2, 3, [4, 5])


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_keep_all_but_history(duplicate):
    plain = ny.random.default_rng(0).standard_normal((4, 256))
    quantized = [ny.quantize(plain, name) for name in ny.formats()]
    for x in (plain, ny.pack(plain), *quantized, ny.pack(quantized[0]), ny.variable(plain) * 2):
        y = duplicate(x)
        assert (y.format, y.is_packed, y.requires_grad) == (x.format, x.is_packed, x.requires_grad)
        assert_same(y, x.numpy())
        assert not np.shares_memory(x.numpy(), y.numpy())


def test_asarray_keeps_the_history_of_a_list():
    x = ny.ones(2).requires_grad_()
    (ny.asarray([x[0] * 3, x[1] * 2]).sum() + x.sum()).backward()
    assert x.grad.tolist() == [4, 3]


@pytest.mark.parametrize(
    ("dtype", "value", "error"),
    [
        ("int8", [300], ny.ValueError),
        ("int8", range(300, 301), ny.ValueError),
        ("float32", [1j], ny.DTypeError),
        ("int8", 1j, ny.DTypeError),
    ],
)
def test_a_number_that_is_written_out_must_fit(dtype, value, error):
    x = ny.zeros(1, dtype)
    with pytest.raises(error, match="does not fit"):
        x[:] = value
    assert x.tolist() == [0]
    with pytest.raises(error, match="does not fit"):
        ny.tensor(value, dtype)


def test_a_list_among_float64_tensors_keeps_its_precision():
    x = ny.ones(1, "float64")
    assert ny.concatenate([[0.1], x]).tolist() == [0.1, 1]
    assert ny.stack([x, [0.1]]).tolist() == [[1], [0.1]]
    assert ny.einsum("i,i", x, [0.1]).item() == 0.1
    assert ny.asarray([[x[0], 1e300], [0.1, 2]]).tolist() == [[1, 1e300], [0.1, 2]]


def test_lists_are_not_rounded_on_their_way_to_a_dtype():
    odd = 2**24 + 1
    assert ny.asarray([ny.tensor(odd), ny.tensor(0.5)], "float64").tolist() == [odd, 0.5]
    assert ny.asarray([ny.tensor(1.0), odd], "int64").tolist() == [1, odd]
    x = ny.zeros(2, "int64")
    x[:] = [1.0, odd]
    assert x.tolist() == [1, odd]
