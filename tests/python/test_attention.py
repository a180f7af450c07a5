"""Attention, against NumPy."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nybble as ny
from arrays import normal


def weights_of(q, k, visible):
    return np.exp(0.5 * np.einsum("brhd,bchd->bhrc", q, k)) * visible


def mixed(weights, v):
    return np.einsum("bhrc,bchd->brhd", weights / weights.sum(-1, keepdims=True), v)


@pytest.fixture
def operands(rng):
    return normal(rng, 1, 3, 2, 8), normal(rng, 1, 5, 2, 8), normal(rng, 1, 5, 2, 4)


@pytest.mark.parametrize("window", [None, 2])
def test_causal_mask_and_cache_agree(operands, window):
    q, k, v = operands
    visible = np.tri(3, 5, 2, dtype=bool) & ~np.tri(3, 5, 2 - (window or 5), dtype=bool)
    want = mixed(weights_of(q, k, visible), v)
    options = {"causal": True, "scale": 0.5, "window": window}
    assert_allclose(ny.attention(q, k, v, **options), want, atol=1e-5)
    assert_allclose(ny.attention(q, k, v, mask=visible, scale=0.5), want, atol=1e-5)

    cache = ny.KvCache("float32")
    cache.append(k, v)
    cache.truncate(2)
    cache.append(k[:, 2:], v[:, 2:])
    assert len(cache) == 5
    assert_allclose(ny.attention(q, cache, **options), want, atol=1e-5)


def test_logsumexp(operands):  # G-42
    q, k, v = operands
    weights = weights_of(q, k, True)
    output, logsumexp = ny.attention_with_logsumexp(q, k, v, scale=0.5)
    assert_allclose(output, mixed(weights, v), atol=1e-5)
    assert_allclose(logsumexp, np.log(weights.sum(-1)), atol=1e-5)


def test_projection(operands, rng):  # G-50
    q, k, v = operands
    w, bias = normal(rng, 7, 8), normal(rng, 7)
    want = mixed(weights_of(q, k, True), v)
    output, heads = ny.projected_attention(q, k, v, w, bias, scale=0.5)
    assert_allclose(heads, want, atol=1e-5)
    assert_allclose(output, want.reshape(1, 3, 8) @ w.T + bias, atol=1e-5)


def test_int8_is_near_but_rounded(operands):  # G-45
    q, k, v = operands
    want = mixed(weights_of(q, k, True), v)
    got = ny.attention(q, k, v, scale=0.5, precision="int8").numpy()
    assert 1e-4 < np.linalg.norm(got - want) / np.linalg.norm(want) < 2e-2


@pytest.mark.parametrize(("name", "value"), [("precision", "int4"), ("window", -1)])
def test_bad_options_are_named(operands, name, value):
    with pytest.raises(ny.ValueError, match=str(value)):
        ny.attention(*operands, **{name: value})


def test_memory_is_linear_in_the_length(run_python, monkeypatch):
    """One byte for each score would be 64 MiB."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2] / "bench"), prepend=os.pathsep)
    growth = run_python("""
        from machine import peak_rss_bytes

        def peak_after(length):
            x = ny.ones((1, length, 1, 4)).requires_grad_()
            bias = ny.zeros(length).requires_grad_()
            repeated = ny.broadcast_to(ny.zeros(length, "float16"), (length, length))
            for mask, wanted in ((bias, [x, bias]), (repeated, [x])):
                ny.grad(ny.attention(x, x, x, mask, causal=True, window=512).sum(), wanted)
            return peak_rss_bytes()

        before = peak_after(600)
        print(peak_after(8192) - before)
    """)
    assert int(growth) < 32 << 20
