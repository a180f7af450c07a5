"""What an earlier version stored still opens, whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import nybble as ny
from write_stored import STEPS, TRAINING, logits, values

STORED = Path(__file__).parents[1] / "data/stored"


@pytest.fixture(params=["version1"])
def folder(request):
    return STORED / request.param


@pytest.fixture
def held(folder):
    return dict(np.load(folder / "held.npz"))


@pytest.mark.parametrize(("kind", "count"), [("safetensors", 46), ("npz", 46), ("gguf", 6)])
def test_tensors(folder, held, kind, count):
    tensors = ny.load(folder / f"tensors.{kind}")
    assert len(tensors) == count
    assert ny.load_metadata(folder / f"tensors.{kind}")["note"] == "é"
    if kind != "gguf":
        both = tensors.pop("both_ways")
        np.testing.assert_array_equal(values(both), held["both_ways"])
        np.testing.assert_array_equal(values(both.columnwise), held["both_ways.columnwise"])
    for name, tensor in tensors.items():
        assert (tensor.format or str(tensor.dtype)) == name.removesuffix(".weight")
        np.testing.assert_array_equal(values(tensor), held[name], err_msg=name)


# Instruction sets differ in the last bits.
@pytest.mark.parametrize("name", ["model.gguf", "model"])
def test_quantized_models(folder, held, name):
    np.testing.assert_allclose(logits(folder / name), held[name], atol=1e-4)
    tokenizer = ny.Tokenizer.load(folder / name)
    assert tokenizer.decode(tokenizer.encode("the lazy dög")) == "the lazy dög"


def test_an_adapter(folder, held):
    assert np.abs(held["adapter"] - held["model.gguf"]).max() > 0.1
    got = logits(folder / "model.gguf", adapter=folder / "adapter")
    np.testing.assert_allclose(got, held["adapter"], atol=1e-4)


def test_a_checkpoint_resumes(folder, held, tmp_path):
    output = shutil.copytree(folder / "adapter", tmp_path / "adapter")
    steps = []
    arguments = (folder / "model.gguf", folder / "data.jsonl", output)
    run = ny.finetune(*arguments, steps=2 * STEPS, resume=True, on_step=steps.append, **TRAINING)
    assert steps[0].step == STEPS + 1
    np.testing.assert_allclose(run.losses, held["losses"], rtol=1e-4)
