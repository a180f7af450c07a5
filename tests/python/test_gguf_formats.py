"""GGUF's block types, against the gguf package."""

import gguf
import numpy as np
import pytest

import nybble as ny
from arrays import assert_same, normal

DIRECT = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0"]
TYPES = [*DIRECT, "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"]


def ggml_type(name):
    return gguf.GGMLQuantizationType[name.upper()]


def weights(rng):
    """Rows of many sizes, among them zeros, a constant, one sign alone and ties."""
    x = np.ldexp(normal(rng, 24, 512), rng.integers(-20, 10, (24, 1)))
    x[0], x[1], x[2], x[3] = 0, -0.7, abs(x[2]), rng.integers(-16, 17, 512)
    return x


@pytest.mark.parametrize("name", TYPES)
def test_our_codes_decode_alike(rng, name):
    q = ny.quantize(weights(rng), name)
    assert_same(q, gguf.dequantize(q.codes.numpy(), ggml_type(name)))


@pytest.mark.parametrize("name", TYPES)
def test_any_bytes_decode_alike(rng, name):
    values, size = gguf.GGML_QUANT_SIZES[ggml_type(name)]
    info = ny.format_info(name)
    assert (info.row_multiple, info.nbytes(values)) == (values, size)
    codes = rng.integers(256, size=(40, 3 * size), dtype=np.uint8)
    q = ny.from_codes(name, (40, 3 * values), codes.tobytes())
    assert_same(q, gguf.dequantize(codes, ggml_type(name)))


@pytest.mark.parametrize("name", DIRECT)
def test_direct_encoders(rng, name):
    x = weights(rng)
    assert_same(ny.quantize(x, name).codes, gguf.quantize(x, ggml_type(name)))


@pytest.mark.parametrize("name", sorted(set(TYPES) - {"q8_0"}))
def test_importance_lowers_the_weighted_error(rng, name):
    x, importance = normal(rng, 16, 256), rng.choice([1, 100], 256, p=[0.9, 0.1])
    plain, weighted = ny.quantize(x, name), ny.quantize(x, name, importance=importance.tolist())
    errors = [(importance * (q.numpy() - x) ** 2).sum() for q in (weighted, plain)]
    assert errors[0] < errors[1]
    assert_same(ny.quantize(x, name, importance=importance).codes, weighted.codes.numpy())
