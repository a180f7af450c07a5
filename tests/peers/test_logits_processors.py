"""The sampler against the logits processors of transformers."""

import numpy as np
import pytest
import torch
from transformers import (
    LogitsProcessorList,
    MinPLogitsWarper,
    RepetitionPenaltyLogitsProcessor,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

import nybble as ny
from support.tiny_llama import write_tiny_llama

DRAWS = 3000
PROMPT = "The quick brown fox jumps over the lazy dog, and asks why the sky is blue: 0123456789"


@pytest.mark.parametrize(
    ("penalty", "temperature", "top_k", "top_p", "min_p"),
    [(1.0, 1.0, 288, 1.0, 0.2), (1.7, 0.8, 12, 0.9, 0.1), (0.5, 1.5, 30, 0.7, 0.05)],
    ids=["min-p", "all together", "a reward"],
)
def test_draws_from_the_same_distribution(tmp_path, penalty, temperature, top_k, top_p, min_p):
    write_tiny_llama(tmp_path)
    model = ny.Model.load(tmp_path)
    ids = model.tokenizer.encode(PROMPT)
    processors = [
        RepetitionPenaltyLogitsProcessor(penalty),
        TemperatureLogitsWarper(temperature),
        TopKLogitsWarper(top_k),
        TopPLogitsWarper(top_p),
        MinPLogitsWarper(min_p),
    ]
    logits = torch.tensor(model.logits(ids).numpy()[-1:])
    want = LogitsProcessorList(processors)(torch.tensor([ids]), logits).softmax(-1)[0].numpy()

    options = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    options |= {"repeat_penalty": penalty, "repeat_window": 0, "max_tokens": 1, "raw": True}
    session = ny.Session(model)
    draws = [session.generate(PROMPT, seed=seed, **options).tokens[0] for seed in range(DRAWS)]
    got = np.bincount(draws, minlength=len(want)) / DRAWS
    assert np.count_nonzero(want) > 1
    assert np.array_equal(got > 0, want > 0)
    assert np.all(np.abs(got - want) <= 4 * np.sqrt(want * (1 - want) / DRAWS))
