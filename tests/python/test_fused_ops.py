"""Quantized tensors and the fused operations, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nybble as ny
from arrays import assert_same, normal


@pytest.mark.parametrize("name", ny.formats())
def test_quantized_tensor(rng, name):
    w, x, bias = normal(rng, 5, 256), normal(rng, 3, 256), normal(rng, 5)
    q = ny.quantize(w, name.upper())
    assert (q.format, q.shape, q.dtype, q.codes.dtype) == (name, w.shape, "float32", "uint8")
    assert q.nbytes >= w.size * ny.format_info(name).bits_per_value / 8
    assert 0 < np.abs(q.numpy() - w).mean() < 0.3
    assert_same(q.dequantize(), q.numpy())
    assert_same(ny.from_codes(name, q.shape, q.codes, q.scales, amax=q.amax), q.numpy())

    want = x @ q.numpy().T + bias
    assert_allclose(ny.linear(x, q, bias), want, atol=1e-4)
    rounded = ny.linear(x, ny.pack(q), bias, activations="int8")
    assert 1e-4 < np.abs(rounded.numpy() - want).max() < 1
    with_bias, without = ny.linear_each(x, [q, q], [bias, None])
    assert_allclose(with_bias, want, atol=1e-4)
    assert_allclose(without, want - bias, atol=1e-4)
    assert_same(ny.embedding(q, [4, 0]), q.numpy()[[4, 0]])


def test_matmul_with_a_bias(rng):
    a, b, bias = normal(rng, 2, 3, 4), normal(rng, 4, 5), normal(rng, 2, 1, 5)
    assert_allclose(ny.matmul(a, b, bias=bias), a @ b + bias, atol=1e-5)


def test_segmented_linear(rng):
    x, bias, q = normal(rng, 6, 32), normal(rng, 3, 5), ny.quantize(normal(rng, 3, 5, 32), "q4_0")
    w = q.numpy()
    want = np.concatenate([x[:2] @ w[2].T + bias[2], x[2:5] @ w[0].T + bias[0], np.zeros((1, 5))])
    assert_allclose(ny.segmented_linear(x, q, [2, -1, 0], [2, 7, 3], bias), want, atol=1e-4)
    rounded = ny.segmented_linear(x, q, [2, 0], [2, 3], bias=bias, activations="int8")
    assert 1e-4 < np.abs(rounded.numpy() - want).max() < 1
    with pytest.raises(IndexError, match=r"indices\[1\] is 3"):
        ny.segmented_linear(x, q, [0, 3], [1, 1])


def test_norms_and_activations(rng):
    x, weight, bias = normal(rng, 3, 8), normal(rng, 8), normal(rng, 8)
    want = x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1) * weight
    assert_allclose(ny.rms_norm(x, weight, eps=0.1), want, atol=1e-5)
    want = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    assert_allclose(ny.layer_norm(x, weight, bias), want * weight + bias, atol=1e-5)
    assert_allclose(ny.swiglu(x, weight), x / (1 + np.exp(-x)) * weight, atol=1e-5)
    assert ny.gelu(1.0).item() == pytest.approx(0.841345, abs=1e-6)
    assert ny.gelu(1.0, approximate="tanh").item() == pytest.approx(0.841192, abs=1e-6)


@pytest.mark.parametrize(
    ("pairing", "first", "second"), [("adjacent", [0, 2], [1, 3]), ("halves", [0, 1], [2, 3])]
)
def test_rope(rng, pairing, first, second):
    x, positions = normal(rng, 2, 1, 6), np.array([1, 7])
    turned = (x[..., first] + 1j * x[..., second]) * np.exp(
        1j * positions[:, None, None] * [1, 0.1]
    )
    want = x.copy()
    want[..., first], want[..., second] = turned.real, turned.imag
    assert_allclose(ny.rope(x, positions, base=100, dims=4, pairing=pairing), want, atol=1e-5)
    angles = ny.rope_angles(positions, ny.rope_frequencies(4, 100))
    assert_allclose(ny.apply_rope(x, *angles, pairing), want, atol=1e-5)


def test_named_values():
    ny.set_debug(True)
    ny.named(ny.ones(2), "kept")
    assert ny.find_named("kept").tolist() == [1, 1]
    ny.set_debug(False)
    assert ny.find_named("kept") is None


@pytest.mark.parametrize(
    ("reduction", "reduce"), [("mean", lambda x: x.sum() / 3), ("SUM", np.sum), ("none", np.array)]
)
def test_cross_entropy(rng, reduction, reduce):
    x, w, targets = normal(rng, 4, 6), normal(rng, 9, 6), np.array([8, -100, 0, 3])
    logits = x @ w.T
    losses = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(4), targets.clip(0)]
    want = reduce(np.where(targets >= 0, losses, 0))
    assert_allclose(ny.cross_entropy(logits, targets, reduction=reduction), want, atol=1e-5)
    assert_allclose(ny.linear_cross_entropy(x, w, targets, reduction=reduction), want, atol=1e-5)
    with pytest.raises(ValueError, match="expected 'mean', 'sum' or 'none'"):
        ny.cross_entropy(logits, targets, reduction="max")


@pytest.mark.parametrize("product", [ny.matmul, ny.dot, ny.vdot, ny.outer])
def test_products_take_their_operands_by_numpys_names(product):
    assert product(a=[2], b=[3]).item() == 6
