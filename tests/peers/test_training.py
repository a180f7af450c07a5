"""Optimizers and layers against PyTorch, and fine-tuning against PEFT."""

import json

import numpy as np
import peft
import pytest
import torch
from transformers.models.llama import modeling_llama

import nybble as ny
from reference import (
    decoder_config,
    load_model,
    random_ids,
    random_model,
    reference_logits,
    relative_error,
    save_model,
)
from support.small_tokenizer import read_tokenizer
from test_architectures import FLOAT32, MIXTRAL

TEXTS = ["The sky is blue because air scatters short waves.", "Cats purr."]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"momentum": 0.9, "weight_decay": 0.1}),
        ("SGD", {"momentum": 0.9, "nesterov": True}),
        ("AdamW", {}),
        ("AdamW", {"betas": (0.5, 0.9), "eps": 0.01, "weight_decay": 0.3}),
    ],
)
def test_optimizers(name, options):
    start = np.random.default_rng(7).standard_normal((2, 5))
    results = []
    for library in (ny, torch):
        weights = [library.tensor(row, requires_grad=True) for row in start]
        optimizer = getattr(library.optim, name)(weights, lr=0.1, **options)
        clip = ny.optim.clip_gradients if library is ny else torch.nn.utils.clip_grad_norm_
        for step in range(8):
            # The second has no gradient in some steps.
            sum((x**4).sum() for x in weights[: 1 + step % 2]).backward()
            clip(weights, 5.0)
            optimizer.step()
            optimizer.zero_grad()
        results.append([x.detach().numpy() for x in weights])
    np.testing.assert_allclose(*results, rtol=1e-5)


def test_attention_is_that_of_llama():
    config = decoder_config("llama", attn_implementation="sdpa")
    theirs = modeling_llama.LlamaAttention(config, 0)
    names = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "o_proj"}
    state = {f"{a}.weight": getattr(theirs, b).weight.detach().numpy() for a, b in names.items()}
    for name in ("query.weight", "key.weight"):  # transformers turns halves, and nybble pairs.
        state[name] = state[name].reshape(-1, 2, 8, 64).swapaxes(1, 2).reshape(-1, 64)
    ours = ny.nn.Attention(64, 4, 2)
    ours.load_state(state)
    x = 3 * torch.randn(2, 9, 64)
    angles = modeling_llama.LlamaRotaryEmbedding(config)(x, torch.arange(9)[None])
    want = theirs(x, angles, None)[0].detach().numpy()
    assert relative_error(ours(ny.tensor(x.numpy())).numpy(), want) < 1e-5


def losses_of_peft(model, folder, steps):
    end = model.config.eos_token_id
    examples = [torch.tensor([[*read_tokenizer(folder).encode(text).ids, end]]) for text in TEXTS]
    batch = torch.nn.utils.rnn.pad_sequence([x[0] for x in examples], True, -100)
    trained = [x for x in model.parameters() if x.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=2e-4, weight_decay=0)
    losses = []
    for _ in range(steps):
        loss = model(batch.clamp(min=0), labels=batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def assert_follows_peft(folder, tmp_path, nybble_logits, steps, **settings):
    torch.manual_seed(7)
    config = peft.LoraConfig(
        **{"r": 8, "lora_alpha": 16, "target_modules": "all-linear"} | settings
    )
    model = peft.get_peft_model(load_model(folder), config).eval()
    model.save_pretrained(tmp_path / "start")
    data = tmp_path / "data.jsonl"
    data.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))

    options = {"format": "f32", "steps": steps, "examples": 2, "validation": 0}
    got = ny.finetune(folder, data, tmp_path / "out", adapter=tmp_path / "start", **options).losses
    assert got == pytest.approx(losses_of_peft(model, folder, steps), rel=0.01)
    assert got[-1] < got[0] - 0.05

    ids = random_ids(20)
    loaded = peft.PeftModel.from_pretrained(model.unload(), tmp_path / "out").eval()
    ours = nybble_logits(folder, ids, format="f32", adapter=tmp_path / "out", **FLOAT32)
    assert relative_error(ours, reference_logits(loaded, ids)) < 1e-4
    assert relative_error(ours, nybble_logits(folder, ids, format="f32", **FLOAT32)) > 1e-3


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_a_real_model_follows_peft(real_model, tmp_path, nybble_logits):
    assert_follows_peft(real_model, tmp_path, nybble_logits, steps=20)


def test_a_mixture_with_mixed_ranks_follows_peft(tmp_path, nybble_logits):
    folder = save_model(random_model(decoder_config("mixtral", **MIXTRAL)), tmp_path / "model")
    settings = {"target_modules": ["q_proj", "v_proj"], "rank_pattern": {"v_proj": 2}}
    assert_follows_peft(folder, tmp_path, nybble_logits, steps=10, use_rslora=True, **settings)
