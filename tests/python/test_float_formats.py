"""FP8, MX and NVFP4 against their formulas, bit for bit."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest

import format_rules as rules
import nybble as ny
from arrays import assert_bits, assert_same, assert_same_parts, normal

F = np.float32
SHAPES = [(1, 1), (3, 31), (17, 33), (16, 64), (5, 257), (130, 131)]
MX = {
    "mxfp8": ("e4m3", "up"),
    "mxfp8_e5m2": ("e5m2", "up"),
    "mxfp6_e2m3": ("e2m3", "floor"),
    "mxfp6_e3m2": ("e3m2", "floor"),
    "mxfp4": ("e2m1", "floor"),
}


@pytest.fixture(params=["float32", "bfloat16", "float16"])
def samples(request, rng):
    """Ragged matrices over the dtype's whole range, with zeros of both signs and many ties."""
    info = ml_dtypes.finfo(request.param)
    low, high = info.minexp - info.nmant, info.maxexp
    matrices = []
    for shape in SHAPES:
        for exponents in (
            0,
            low + 4,
            high - 2,
            rng.integers(low, high),
            rng.integers(low, high, (shape[0], 1)),
            rng.integers(-12, 12, shape),
        ):
            x = normal(rng, *shape)
            x = np.ldexp(np.round(x * 8) / 8 if rng.random() < 0.5 else x, exponents)
            x[rng.random(shape[0]) < 0.1] *= 0
            matrices.append(np.nan_to_num(x).clip(-F(info.max), F(info.max)).astype(request.param))
    return matrices


def check(q, want):
    assert_same(q.codes, want.codes)
    assert_same(q.scales, want.scales.reshape(1) if q.block == (0, 0) else want.scales)
    assert_bits(q.dequantize("float32"), want.values)
    assert_bits(q.dequantize(), want.values.astype(q.dtype))


@pytest.mark.parametrize("options", [{}, {"pow2": True}, {"eps": 0.3}], ids=str)
@pytest.mark.parametrize("element", ["e4m3", "e5m2"])
def test_fp8(samples, element, options):
    for x in samples:
        want = rules.fp8(x.astype(F), element, x.shape, **{"pow2": False, **options})
        check(ny.quantize(x, f"fp8_{element}", **options), want)


def test_fp8_with_a_multiplier(samples):
    for x in samples:
        want = rules.fp8_by(x.astype(F), F([[37.3]]), "e4m3", x.shape)
        check(ny.quantize(x, "fp8_e4m3", multiplier=37.3), want)


@pytest.mark.parametrize(
    "options", [{}, {"pow2": False, "element": "e5m2"}, {"eps": 0.3, "block": (3, 20)}], ids=str
)
@pytest.mark.parametrize(("name", "block"), [("fp8_block", (1, 128)), ("fp8_block2d", (128, 128))])
def test_blockwise_fp8(samples, name, block, options):
    chosen = {"element": "e4m3", "block": block, "pow2": True, **options}
    for x in samples:
        q = ny.quantize(x, name, columnwise=True, **options)
        ceiling = F(ml_dtypes.finfo(x.dtype).max)
        check(q, rules.fp8(x.astype(F), ceiling=ceiling, **chosen))
        check(q.columnwise, rules.fp8(x.astype(F).T.copy(), ceiling=ceiling, **chosen))


@pytest.mark.parametrize("rule", [None, "floor", "up"])
@pytest.mark.parametrize("name", MX)
def test_mx(samples, name, rule):
    element, default = MX[name]
    for x in samples:
        check(ny.quantize(x, name, rule=rule), rules.mx(x.astype(F), element, rule or default))


@pytest.mark.parametrize(("name", "rows"), [("nvfp4", 1), ("nvfp4_2d", 16)])
def test_nvfp4(samples, name, rows):
    for x in samples:
        want = rules.nvfp4(x.astype(F), rows)
        if not np.isfinite(want.values).all():
            with pytest.raises(ny.FormatError, match="overflows the scales"):
                ny.quantize(x, name)
            continue
        q = ny.quantize(x, name)
        check(q, want)
        assert q.amax.item() == abs(x.astype(F)).max()


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_columnwise_copy_gets_the_hadamard_transform(rng, shape):
    x = rng.integers(-200, 200, shape).astype(F)
    mixed = rules.hadamard(x.T)
    assert_same(ny.hadamard_transform(x.T), mixed)
    q = ny.quantize(x, "nvfp4", hadamard=True)
    check(q, rules.nvfp4(x, 1))
    assert_same(q.columnwise, rules.nvfp4(mixed.astype(F), 1).values)


def test_stochastic_rounding_is_seeded_and_unbiased():
    x = np.tile(F([6, *[2.25] * 15]), (1000, 1))
    first, again, other = (ny.quantize(x, "nvfp4", stochastic=True, seed=s) for s in (1, 1, 2**63))
    assert_same_parts(again, first)
    assert (other.codes != first.codes).any()
    # Each value is 2 or 3, with a deviation of 0.43; this allows six standard errors.
    assert first[:, 1:].mean().item() == pytest.approx(2.25, abs=6 * 0.43 / 15000**0.5)


@pytest.mark.parametrize("shape", [(1, 32), (130, 170)])
def test_layouts_for_nvidia(rng, shape):
    x = normal(rng, *shape)
    for q in (ny.quantize(x, "mxfp4"), ny.quantize(x, "nvfp4")):
        scales = q.scales.numpy()
        assert_same(ny.gemm_scales(q), rules.swizzle(scales))
        assert_same(ny.swizzle_scales(scales), rules.swizzle(scales))
        assert_same(ny.unswizzle_scales(rules.swizzle(scales), *scales.shape), scales)
    q = ny.quantize(x, "fp8_block")
    assert_same(ny.gemm_scales(q), np.pad(q.scales.numpy().T, [(0, 0), (0, -len(x) % 4)]))


@pytest.mark.parametrize("algorithm", ["max", "MOST_RECENT"])
@pytest.mark.parametrize("length", [1, 3])
def test_delayed_scaling(rng, algorithm, length):
    scaling = ny.DelayedScaling(
        "fp8_e5m2", history=length, margin=2, algorithm=algorithm, multiplier=3
    )
    multiplier, history = F(3), np.zeros(length, F)
    duplicates = [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
    for step, size in enumerate([1, 100, 0, 0.01, 5, 2, 1]):
        x = normal(rng, 3, 5) * F(size)
        check(scaling.quantize(x), rules.fp8_by(x, F([[multiplier]]), "e5m2", x.shape))
        history[0] = abs(x).max()
        original, scaling = scaling, duplicates[step % 3](scaling)
        scaling.update()
        assert_same(original.amax, history[:1])
        if history[0] != 0:
            multiplier = F(57344 / 4) / (history.max() if algorithm == "max" else history[0])
            history = np.roll(history, -1)
            history[0] = 0
        assert_same(scaling.history, history)
        assert scaling.multiplier.item() == multiplier


def test_requantizing_with_a_multiplier_or_not_at_all(rng):
    x, y = normal(rng, 2, 3, 5)
    scaling = ny.DelayedScaling(multiplier=8)
    q = scaling.quantize(x)
    for skipped in (
        lambda: ny.requantize(q, y, skip=True),
        lambda: scaling.requantize(q, 100 * y, skip=ny.ones(1)),
    ):
        skipped()
        assert_same_parts(q, ny.quantize(x, "fp8_e4m3", multiplier=8))
    assert scaling.amax.item() == abs(x).max()
    scaling.requantize(q, y)
    assert_same_parts(q, ny.quantize(y, "fp8_e4m3", multiplier=8))
    ny.requantize(q, x, skip=0, multiplier=3)
    assert_same_parts(q, ny.quantize(x, "fp8_e4m3", multiplier=3))
