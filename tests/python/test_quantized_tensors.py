"""What holds for a tensor in any format, and what stands for its parts."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose

import nybble as ny
from arrays import assert_same, assert_same_parts, normal

# A value other than the default for each option.
OPTIONS = {
    "pow2": False,
    "eps": 7.0,
    "multiplier": 3.0,
    "element": "E5M2",
    "rule": "UP",
    "hadamard": True,
    "stochastic": True,
    "seed": 5,
    "refine": True,
    "block": 48,
    "importance": 1.0,
    "columnwise": True,
    "search": True,
    "input_moments": 1.0,
}


@pytest.fixture(params=ny.formats())
def name(request):
    return request.param


def options_of(name):
    """As many as go together and leave `requantize` repeatable."""
    one_time = {"multiplier", "stochastic", "seed", "search", "importance", "input_moments"}
    taken = set(ny.format_info(name).options) - one_time
    return {option: OPTIONS[option] for option in taken}


def shape_for(name, rows=5):
    """Ragged where the format allows it."""
    multiple = ny.format_info(name).row_multiple
    return (rows, 261) if multiple == 1 else (-(-rows // multiple) * multiple, 256)


def rebuilt(q, convert):
    parts = {
        part: convert(getattr(q, part))
        for part in ("codes", "scales", "amax")
        if getattr(q, part) is not None
    }
    return ny.from_codes(
        q.format, q.shape, dtype=q.dtype, block=q.block, element=q.element, **parts
    )


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_parts_make_the_tensor_again(rng, name, dtype):
    options = options_of(name) | {"columnwise": False, "hadamard": False}
    x = ny.tensor(normal(rng, 2, 3, shape_for(name)[1]), dtype)
    assert x.quantize(name).nbytes == ny.format_info(name).nbytes(x.shape, dtype)
    assert x.quantize(name).block == ny.format_info(name).block
    assert ny.why_unavailable(name) is None
    for q in (x.quantize(name), x.quantize(name, **options)):
        for convert in (lambda part: part, ny.Tensor.numpy, ny.Tensor.tolist):
            assert_same_parts(rebuilt(q, convert), q)


def test_copies_and_files_keep_every_part_and_option(rng, name, tmp_path):
    x, y = normal(rng, 2, *shape_for(name)).astype(np.float16)
    q, later = (ny.quantize(values, name, **options_of(name)) for values in (x, y))
    copies = [copy.copy(q), copy.deepcopy(q), pickle.loads(pickle.dumps(q))]
    for path in (tmp_path / "q.safetensors", tmp_path / "q.npz"):
        ny.save(path, {"q": q})
        copies.append(ny.load(path)["q"].copy())
    for duplicate in copies:
        assert_same_parts(duplicate, q)
        ny.requantize(duplicate, y)  # Only this shows the options.
        assert_same_parts(duplicate, later)
    assert_same_parts(q, ny.quantize(x, name, **options_of(name)))


def test_views_have_the_exact_values(rng, name):
    q = ny.quantize(normal(rng, 4, shape_for(name)[1]), name)
    for view in (
        lambda x: x[1],
        lambda x: x[1:3],
        lambda x: x[::-2],
        lambda x: x[:, 128:],
        lambda x: x[2:, 3:70],
        lambda x: x[[3, 0]],
        lambda x: x.T,
        lambda x: x.reshape(2, 2, -1),
        lambda x: x.reshape(-1),
    ):
        assert_same(view(q), view(q.numpy()))
    if q.block[0] <= 1 and q.element is not None:
        assert q[1:3].format == name


def test_products_and_their_gradients(rng, name):
    columns = shape_for(name)[1]
    x, w = (ny.tensor(normal(rng, rows, columns), requires_grad=True) for rows in (3, 5))
    q, cotangent = ny.quantize(w, name), normal(rng, 3, 5)
    y = ny.linear(x, q)
    y.backward(cotangent)
    assert_allclose(y, x.numpy() @ q.numpy().T, atol=1e-4)
    assert_allclose(x.grad, cotangent @ q.numpy(), atol=1e-4)
    assert_allclose(w.grad, cotangent.T @ x.numpy(), atol=1e-4)
    assert_same(ny.linear(x, ny.pack(q)), y.numpy())


def test_set_data_keeps_the_format(rng, name):
    q, x = ny.quantize(normal(rng, 1, 256), name), normal(rng, 3, 512)
    ny.set_data(q, x)
    assert_same_parts(q, ny.quantize(x, name))


def test_an_option_of_another_format_is_refused(name):
    for option in OPTIONS.keys() - set(ny.format_info(name).options):
        with pytest.raises(ny.FormatError, match=f"{name} has no option '{option}'"):
            ny.quantize(ny.ones((1, 256)), name, **{option: OPTIONS[option]})


def test_narrow_arrays_stand_for_their_codes(rng):
    elements = normal(rng, 3, 33).astype(ml_dtypes.float4_e2m1fn)
    powers = np.float32([[0.5, 4]] * 3).astype(ml_dtypes.float8_e8m0fnu)
    want = elements.astype(np.float32) * np.float32([0.5] * 32 + [4])
    assert_same(ny.from_codes("mxfp4", (3, 33), elements, powers), want)

    elements = normal(rng, 3, 130).astype(ml_dtypes.float8_e4m3fn)
    want = elements.astype(np.float32) * np.float32([0.5] * 128 + [4] * 2)
    for codes in (elements, ny.tensor(elements), bytearray(elements.tobytes())):
        # These scales are floats, so the array stands for its values.
        assert_same(ny.from_codes("fp8_block", (3, 130), codes, powers), want)


@pytest.mark.parametrize(
    "option", [{"tensor_scale": 2}, {"tensor_divisor": 0.5}, {"amax": np.float32([5376])}], ids=str
)
def test_a_tensor_scale_in_each_form(option):
    scales = np.array([[1.5]], ml_dtypes.float8_e4m3fn)
    q = ny.from_codes("nvfp4", (1, 2), b"\xf2", scales, **option)
    assert (q.tolist(), q.tensor_scale.item()) == ([[3, -18]], 2)
    assert_same_parts(pickle.loads(pickle.dumps(q)), q)


def test_integers_with_zero_points():
    q = ny.from_codes("int8", (2, 2), [[-128, 1], [5, 127]], [2, 3], zero_points=[1, -1])
    assert (q.tolist(), q.zero_points.tolist()) == ([[-258, 0], [18, 384]], [1, -1])
    assert_same_parts(pickle.loads(pickle.dumps(q)), q)


def test_ccv_blob(rng):
    q = ny.quantize(normal(rng, 3, 7).astype(np.float16), "int8", refine=True)
    blob = q.codes.numpy().tobytes().ljust(128, b"\0") + q.scales.cast("float16").numpy().tobytes()
    assert ny.to_ccv_blob(q).numpy().tobytes() == blob
    assert_same_parts(ny.from_ccv_blob(blob, q.shape, "float16"), q)


X = ny.ones((2, 32))
WRONG = {
    "rule": (lambda: X.quantize("mxfp4", rule="down"), ny.FormatError, "floor or up"),
    "element": (lambda: X.quantize("fp8_block", element="e2m1"), ny.FormatError, "e4m3 or e5m2"),
    "element's type": (lambda: ny.encode_elements(X, 4), ny.DTypeError, "element"),
    "eps": (lambda: X.quantize("fp8_e4m3", eps=-1), ny.FormatError, "eps"),
    "multiplier": (lambda: X.quantize("fp8_e4m3", multiplier=1e300), ny.Error, "multiplier"),
    "block's length": (lambda: X.quantize("int8", block=(1, 2, 3)), ny.FormatError, "rows, col"),
    "block's size": (lambda: X.quantize("palette5", block=3), ny.FormatError, "multiple of 8"),
    "seed": (lambda: X.quantize("nvfp4", seed=-1), ny.ValueError, "seed"),
    "importance": (lambda: X.quantize("q4_0", importance=[1, 2]), ny.ShapeError, "importance"),
    "rows": (lambda: X.quantize("q4_k"), ny.ShapeError, "256"),
    "integers": (lambda: ny.quantize([1, 2], "int8"), ny.DTypeError, "int64"),
    "infinity": (lambda: ny.quantize(X / 0, "int8"), ny.FormatError, "int8"),
    "plain": (lambda: X.block, ny.FormatError, "quantize it first"),
    "float codes": (lambda: ny.from_codes("int8", 1, [1.5], 1), ny.DTypeError, "uint8"),
    "wide codes": (lambda: ny.from_codes("int8", 1, [256], 1), ny.ValueError, "256"),
    "few codes": (lambda: ny.from_codes("q4_0", 32, b"abc"), ny.FormatError, "18"),
    "no scales": (lambda: ny.from_codes("mxfp4", 2, b"a"), ny.FormatError, "scales"),
    "float scales": (lambda: ny.from_codes("mxfp4", 2, b"a", 1.0), ny.DTypeError, "uint8"),
    "target": (lambda: ny.requantize(X, X), ny.FormatError, "plain"),
    "array as target": (lambda: ny.set_data(X.numpy(), X), ny.DTypeError, "Tensor"),
    "delayed format": (lambda: ny.DelayedScaling("mxfp8"), ny.FormatError, "fp8_e4m3"),
    "history": (lambda: ny.DelayedScaling(history=0), ny.ValueError, "history"),
    "algorithm": (lambda: ny.DelayedScaling(algorithm="mean"), ny.ValueError, "most_recent"),
}


@pytest.mark.parametrize(("action", "error", "text"), WRONG.values(), ids=WRONG)
def test_error(action, error, text):
    with pytest.raises(error, match=text):
        action()
