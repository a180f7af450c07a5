"""The package, built with the emulator, and the command, built for real GPUs."""

import json
import os
import subprocess

import numpy as np
import pytest

import nybble as ny


class Foreign:
    """Another library's array on the device."""

    def __init__(self, x):
        self.x = x
        self.streams = []

    def __dlpack_device__(self):
        return self.x.__dlpack_device__()

    def __dlpack__(self, *, stream=None, **options):
        self.streams.append(stream)
        return self.x.__dlpack__(stream=stream, **options)


def test_dlpack_shares_device_memory():
    x = ny.arange(6.0).reshape(2, 3).to("cuda") + 1
    foreign = Foreign(x.T)
    assert foreign.__dlpack_device__() == (2, 0)
    shared = ny.from_dlpack(foreign)
    assert (shared.device, shared.strides, foreign.streams) == ("cuda", (1, 3), [1])
    shared *= 2
    assert x.tolist() == [[2, 4, 6], [8, 10, 12]]
    del x, foreign
    assert shared.tolist() == [[2, 8], [4, 10], [6, 12]]


def test_a_quantized_tensor_is_decoded_on_the_device():
    q = ny.quantize(ny.ones((2, 32)), "q4_0").to("cuda")
    shared = ny.from_dlpack(Foreign(q))
    assert (shared.device, shared.format, shared.tolist()) == ("cuda", None, [[1] * 32] * 2)
    with pytest.raises(BufferError, match="needs a copy"):
        q.__dlpack__(copy=False)


def test_the_cpu_gets_a_copy_if_it_asks():
    x = ny.arange(3.0).to("cuda")
    assert np.from_dlpack(x, device="cpu").tolist() == x.numpy().tolist() == [0, 1, 2]
    with pytest.raises(BufferError, match="its own CUDA device"):
        x.__dlpack__(dl_device=(2, 1))


def test_the_command_says_why_cuda_is_absent():
    command = [os.environ["NYBBLE_WITH_CUDA"], "devices", "--json"]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    report = json.loads(subprocess.check_output(command, env=hidden))
    (reason,) = (row["reason"] for row in report["missing"] if row["name"] == "cuda")
    assert "NVIDIA's driver" in reason or "no CUDA-capable device" in reason
