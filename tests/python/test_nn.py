import subprocess
import sys
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from xml.etree import ElementTree

import numpy as np
import pytest

import nybble as ny
from nybble import nn
from support.programs import run

ROOT = Path(__file__).parents[2]


class Net(nn.Module):
    def __init__(self):
        self.embedding = nn.Embedding(10, 32)
        self.layers = [nn.Attention(32, 4, 2), {"experts": nn.Experts(32, 16, 4, 2)}]
        self.head = nn.LoRA(nn.Linear(32, 10), rank=2)
        self.tied = self.embedding.weight
        self.itself = self
        self._cache = ny.ones(3)

    def forward(self, ids):
        return self.head(self.layers[1]["experts"](self.layers[0](self.embedding(ids))))


def test_a_module_finds_its_tensors():
    net = Net()
    assert {"layers.1.experts.router", "head.a", "embedding.weight"} < net.parameters().keys()
    assert net.state().keys() - net.parameters().keys() == {
        "head.base.weight",
        "head.base.bias",
        "tied",
    }


def test_a_module_loses_no_tensor():
    @dataclass(slots=True)
    class Slotted(nn.Module):
        layers: object

    module = Slotted(deque([nn.Linear(2, 2)]))
    assert module.parameters().keys() == {"layers.0.weight", "layers.0.bias"}
    module.extra = ny.ones(1)
    assert module.state().keys() == {"layers.0.weight", "layers.0.bias", "extra"}
    assert nn.Module().state() == {}
    with pytest.raises(ny.ValueError, match=r"two tensors have the name 'layers\.1'"):
        Slotted({1: ny.ones(1), "1": ny.ones(1)}).state()


def test_an_optimizer_refuses_what_gets_no_gradient():
    with pytest.raises(ny.ContextError, match="recorded result"):
        ny.optim.SGD([ny.ones(2).requires_grad_() * 2], 0.1)


@pytest.mark.parametrize("make", [ny.optim.SGD, ny.optim.AdamW])
def test_an_optimizer_does_not_step_in_a_graph(make):
    w = ny.ones(1).requires_grad_()
    optimizer = make([w], 0.25)

    def step():
        (w * w).sum().backward()
        optimizer.step()

    with pytest.raises(ny.ContextError, match="optimizer's state"):
        ny.compile(step, state=[w])
    assert (optimizer.steps, w.item()) == (0, 1)


@pytest.mark.parametrize("device", ["cpu", "webgpu"])
def test_training_goes_on_from_files(tmp_path, device):
    ids = ny.arange(10, device=device).reshape(2, 5)

    def train(net, optimizer, steps):
        for _ in range(steps):
            with nn.autocast("delayed"):
                loss = ny.cross_entropy(net(ids), ids)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return float(loss)

    net, other = Net().to(device), Net().to(device)
    optimizer, resumed = (ny.optim.AdamW(x, lambda step: 0.01 / (1 + step)) for x in (net, other))
    train(net, optimizer, 2)
    for saved, loaded in ((net, other), (optimizer, resumed)):
        ny.save(tmp_path / "state.safetensors", saved.state())
        loaded.load_state(ny.load(tmp_path / "state.safetensors"))
    assert train(other, resumed, 2) == train(net, optimizer, 2)


def test_recipes_may_end_in_any_order():
    layer, x = nn.Linear(32, 32), ny.random.default_rng(0).standard_normal((4, 32))
    first, second = nn.autocast("mxfp8"), nn.autocast("bfloat16")
    plain = layer(x).tolist()
    with second:
        rounded = layer(x).tolist()
    first.__enter__()
    with second:
        first.__exit__()
        assert layer(x).tolist() == rounded != plain
    assert layer(x).tolist() == plain


def test_quantization_aware_training_takes_the_options_of_quantize():
    layer, x = nn.Linear(64, 8), ny.random.default_rng(0).standard_normal((4, 64))
    with nn.autocast(nn.Recipe.quantization_aware("int4", refine=True)):
        got = layer(x).numpy()
    weights = [ny.quantize(layer.weight, "int4", refine=on).numpy() for on in (True, False)]
    refined, plain = (x.numpy() @ w.T + layer.bias.numpy() for w in weights)
    np.testing.assert_allclose(got, refined, atol=1e-5)
    assert np.abs(got - plain).max() > 1e-3


def test_bad_arguments():
    with pytest.raises(ny.ValueError, match="unknown recipe"):
        nn.autocast("fp8")
    with pytest.raises(ny.ValueError, match="must divide"):
        nn.Attention(30, 4)
    with pytest.raises(ny.DTypeError):
        ny.optim.SGD([np.ones(3)], 0.1)
    with pytest.raises(ny.ValueError, match="learning rate is nan"):
        ny.optim.SGD(nn.Linear(2, 2), ny.nan).step()


def test_both_examples_train_alike(tmp_path):
    text = tmp_path / "text.txt"
    text.write_text(topics["objects"] + topics["naming"], encoding="utf-8")
    printed = run("example_train_transformer", text, 1, tmp_path / "a.svg").stdout
    command = [
        sys.executable,
        ROOT / "examples/train_transformer.py",
        text,
        "1",
        tmp_path / "b.svg",
    ]
    from_python = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    first, second = (
        {name: float(loss) for name, loss in map(str.split, x.splitlines())}
        for x in (printed, from_python)
    )
    assert len(first) == 7
    assert first == pytest.approx(second, rel=2e-3)
    assert first["nvfp4"] < np.log(256)
    for name in ("a.svg", "b.svg"):
        assert "mxfp8" in {node.text for node in ElementTree.parse(tmp_path / name).iter()}


def test_a_module_that_is_there_already_keeps_its_gradients():
    layer = nn.Linear(2, 3)
    layer(ny.ones(2)).sum().backward()
    assert layer.to("cpu").bias.grad.tolist() == [1, 1, 1]


@pytest.mark.parametrize("recipe", ["delayed", "nvfp4"])
def test_checkpoint_replays_a_gradient_under_a_recipe(recipe):
    def trained(run):
        ny.random.seed(0)
        layer, x = nn.Linear(32, 32), ny.random.randn(32, 32).requires_grad_()
        with nn.autocast(recipe):
            y = run(lambda v: ny.grad((layer(v) ** 2).sum(), v), x)
        (y**2).sum().backward()
        return layer.weight.grad.tolist(), layer.scaling.tolist(), ny.random.rand().item()

    assert trained(ny.checkpoint) == trained(lambda function, x: function(x))
