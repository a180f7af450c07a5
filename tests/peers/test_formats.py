"""FP8 casts, tensors and files against PyTorch."""

import pytest
import torch
from safetensors.torch import load_file, save_file

import nybble as ny

FP8 = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}


@pytest.fixture(params=FP8)
def element(request):
    return request.param


def every_value(element):
    return torch.arange(256).to(torch.uint8).reshape(8, 32).view(FP8[element])


def assert_same(got, want):
    torch.testing.assert_close(torch.from_dlpack(got), want, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_casts(element, dtype):
    if dtype is torch.float32:
        generator = torch.Generator().manual_seed(0)
        x = torch.randint(-(2**31), 2**31, (2**18,), generator=generator).int().view(dtype)
    else:
        x = torch.arange(-(2**15), 2**15).short().view(dtype)
    x = x[~x.isnan()]
    top = torch.finfo(FP8[element]).max
    want = x.float().clamp(-top, top).to(FP8[element]).view(torch.uint8)
    assert_same(ny.encode_elements(x, element), want)
    assert_same(ny.quantize(x, f"fp8_{element}", multiplier=1).codes, want)
    if element == "e5m2":  # What an overflow gives in E4M3 depends on PyTorch's version.
        got = ny.encode_elements(x, FP8[element], saturate=False)
        assert_same(got, x.to(FP8[element]).view(torch.uint8))


def test_fp8_tensors_keep_their_bytes(element):
    t = every_value(element).T
    x = ny.tensor(t)
    assert x.format == f"fp8_{element}"
    assert_same(x.codes, t.view(torch.uint8))
    assert_same(x, t.float())
    assert_same(ny.decode_elements(t, element), t.float())
    assert_same(ny.from_codes(x.format, t.shape, t, torch.tensor(0.5)), t.float() / 2)
    with pytest.raises(ny.DTypeError, match=r"nybble\.tensor"):
        ny.from_dlpack(t)


def test_e8m0_scales(element):
    t = every_value(element)
    scales = torch.arange(120, 128).to(torch.uint8).reshape(8, 1).view(torch.float8_e8m0fnu)
    assert_same(ny.tensor(scales), scales.float())
    name = "mxfp8" if element == "e4m3" else "mxfp8_e5m2"
    assert_same(ny.from_codes(name, t.shape, t, scales), t.float() * scales.float())


def test_safetensors_both_ways(element, tmp_path):
    t = every_value(element)
    save_file({"w": t}, tmp_path / "theirs.safetensors")
    x = ny.load(tmp_path / "theirs.safetensors")["w"]
    assert x.format == f"fp8_{element}"
    assert_same(x.codes, t.view(torch.uint8))
    assert_same(x, t.float())

    ny.save(tmp_path / "ours.safetensors", {"w": x})
    parts = load_file(tmp_path / "ours.safetensors")
    assert_same(x, parts["w.codes"].view(t.dtype).float() * parts["w.scales"])
