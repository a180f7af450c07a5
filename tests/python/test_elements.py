"""Numbers of eight bits or fewer, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import nybble as ny
from arrays import FLOATS, assert_bits, assert_same, random_array, random_shape
from format_rules import ELEMENTS, cast, largest

E8M0 = ml_dtypes.float8_e8m0fnu
NARROW = {**ELEMENTS, "e8m0": E8M0}
FP8 = ["e4m3", "e5m2"]


def every_code(element):
    return np.arange(2 ** ml_dtypes.finfo(NARROW[element]).bits).astype(np.uint8)


def inputs(rng, dtype, element):
    """Every 16-bit value, or random bit patterns and the neighbours of every tie."""
    if dtype != "float32":
        return np.arange(2**16).astype(np.uint16).view(dtype)
    grid = np.unique(every_code(element).view(NARROW[element]).astype(np.float32))
    ties = grid[1:] / 2 + grid[:-1] / 2
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    return np.concatenate(
        [rng.integers(2**32, size=2**16, dtype=np.uint32).view(dtype), ties, *near]
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("element", NARROW)
def test_every_code_decodes(element, dtype):
    codes = every_code(element)
    want = codes.view(NARROW[element]).astype(np.float32).astype(dtype)
    assert_bits(ny.decode_elements(codes, element.upper(), dtype), want)
    assert_bits(ny.decode_elements(codes.tobytes(), NARROW[element], dtype), want)


@pytest.mark.parametrize("saturate", [True, False])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize("element", ELEMENTS)
def test_encoding(rng, element, dtype, saturate):
    x = inputs(rng, dtype, element)
    if element not in FP8:  # These have no code for NaN or for an overflow.
        x = x[abs(x.astype(np.float32)) <= (np.inf if saturate else largest(element))]
    wide = x.astype(np.float32)
    want = cast(wide, element) if saturate else wide.astype(ELEMENTS[element])
    got = ny.encode_elements(x, element, saturate).numpy()
    is_nan = np.isnan(want)
    np.testing.assert_array_equal(np.isnan(got.view(want.dtype)), is_nan)
    np.testing.assert_array_equal(got[~is_nan], want.view(np.uint8)[~is_nan])


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_e8m0_rounds_up(rng, dtype):
    x = abs(inputs(rng, dtype, "e8m0"))
    powers = every_code("e8m0")[:254].view(E8M0).astype(np.float32)
    want = np.where(np.isnan(x), 255, np.searchsorted(powers, x.astype(np.float32)))
    assert_same(ny.encode_elements(x, "e8m0"), want.astype(np.uint8))


@pytest.mark.parametrize("element", sorted(ELEMENTS.keys() - FP8))
def test_what_has_no_code_is_refused(element):
    with pytest.raises(ny.FormatError):
        ny.encode_elements([np.nan], element)
    with pytest.raises(ny.FormatError):
        ny.encode_elements([2 * largest(element)], element, saturate=False)
    with pytest.raises(ny.FormatError):
        ny.decode_elements([64], element)


@pytest.mark.parametrize("element", FP8)
def test_an_fp8_array_keeps_its_bytes(rng, element):
    strided = [random_array(rng, random_shape(rng), "uint8", 0, 256) for _ in range(10)]
    for codes in (every_code(element), *strided):
        x = ny.tensor(codes.view(ELEMENTS[element]))
        assert (x.format, x.scales.tolist()) == (f"fp8_{element}", [1])
        assert_same(x.codes, codes)
        assert not np.shares_memory(x.codes.numpy(), codes)


@pytest.mark.parametrize("element", NARROW)
def test_a_narrow_array_keeps_its_values(rng, element):
    codes = every_code(element)
    for shape in [(), (0,), (1,), (3, 33), (2, 0, 5), (2, 3, 64)]:
        a = np.asarray(rng.choice(codes, shape)).view(NARROW[element]).T
        assert_bits(ny.tensor(a), a.astype(np.float32))
        assert_same(ny.tensor(1.0) * a, a.astype(np.float32))
        assert ny.tensor(a, "float32").format is None
    assert ny.tensor(codes.view(NARROW[element]), requires_grad=True).requires_grad


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "FP8_E5M2", "mxfp4", *NARROW.values()])
def test_a_format_is_not_a_dtype(dtype):
    for action in (ny.ones(2).cast, lambda to: ny.tensor([1.0], to)):
        with pytest.raises(ny.DTypeError, match=r"quantize.*encode_elements"):
            action(dtype)
