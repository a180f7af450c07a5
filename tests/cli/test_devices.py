import pytest

from support.programs import nybble, nybble_json

GREEDY = ("-p", "Hi", "--temperature", 0, "--max-tokens", 4, "--format", "f32")
WITHOUT = {
    "a library": ({"NYBBLE_WGPU_LIBRARY": "/nowhere.so"}, "NYBBLE_WGPU_LIBRARY cannot be loaded"),
    "the right library": ({"NYBBLE_WGPU_LIBRARY": "libm.so.6"}, "has no wgpuGetVersion"),
    "a driver": ({"VK_DRIVER_FILES": "/nowhere.json"}, "found no adapter"),
}


def test_generates_the_tokens_of_the_cpu(model):
    on_gpu = nybble_json("generate", model, *GREEDY, "--device", "WebGPU")
    assert on_gpu["tokens"] == nybble_json("generate", model, *GREEDY)["tokens"]


def test_a_software_driver_is_called_one(model):
    listed = nybble("devices")
    assert listed.stderr == ""
    (device,) = (row for row in nybble_json("devices")["devices"] if row["name"] == "webgpu")
    counts = ("--prompt", 2, "--generate", 1, "--repeat", 1)
    report = nybble("bench", model, *counts, "--device", "webgpu").stdout
    assert ("not a GPU's speeds" in report) == device["is_software"]
    assert ("software" in device["description"]) == device["is_software"]


@pytest.mark.parametrize(("env", "reason"), WITHOUT.values(), ids=WITHOUT)
def test_without(model, env, reason):
    report = nybble_json("devices", env=env)
    assert [row["name"] for row in report["devices"] if "cuda" not in row["name"]] == ["cpu"]
    assert reason in report["missing"][0]["reason"]
    assert reason in nybble("devices", env=env).stdout
    refused = nybble("generate", model, *GREEDY, "--device", "webgpu", status=1, env=env)
    assert reason in refused.stderr
    assert nybble_json("generate", model, *GREEDY, env=env)["tokens"]
