"""Llama's options that the real models do not use, on random weights."""

import pytest
import torch

from reference import (
    llama_config,
    load_model,
    random_ids,
    random_model,
    reference_logits,
    relative_error,
    save_model,
)
from support.model_config import edit_config

LINEAR_ROPE = {"rope_type": "linear", "factor": 4.0}
# Wavelengths fall in all three bands: kept, blended and stretched.
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}
CONFIGS = {
    "tied embeddings": {},
    "untied embeddings": {"tie_word_embeddings": False},
    "explicit head_dim": {"head_dim": 48},
    "one key head": {"num_key_value_heads": 1},
    "no grouping": {"num_key_value_heads": 4},
    "ragged sizes": {"hidden_size": 72, "intermediate_size": 101},
    "attention biases": {"attention_bias": True},
    "mlp biases": {"mlp_bias": True},
    "large epsilon": {"rms_norm_eps": 0.01},
    "rope base": {"rope_parameters": {"rope_type": "default", "rope_theta": 500.0}},
    "linear rope": {"rope_parameters": LINEAR_ROPE | {"rope_theta": 500.0}},
    "llama3 rope": {"rope_parameters": LLAMA3_ROPE | {"rope_theta": 500.0}},
}


@pytest.fixture
def assert_matches(nybble_logits):
    def check(folder):
        ids = random_ids(70)
        got = nybble_logits(folder, ids, activations="float", kv="f32")
        # Two layers leave only float32's rounding, about 1e-6.
        assert relative_error(got, reference_logits(load_model(folder), ids)) < 1e-4

    return check


@pytest.mark.parametrize("changes", CONFIGS.values(), ids=CONFIGS)
def test_config(tmp_path, assert_matches, changes):
    assert_matches(save_model(random_model(llama_config(**changes)), tmp_path))


@pytest.mark.parametrize(
    "scaling",
    [None, LLAMA3_ROPE, {"type": "linear", "factor": 4.0}],
    ids=["no", "llama3", "linear"],
)
def test_rope_as_transformers_4_wrote_it(tmp_path, assert_matches, scaling):
    save_model(random_model(llama_config()), tmp_path)
    edit_config(tmp_path, remove=["rope_parameters"], rope_theta=500.0, rope_scaling=scaling)
    assert_matches(tmp_path)


def test_sharded_weights(tmp_path, assert_matches):
    save_model(random_model(llama_config()), tmp_path, max_shard_size="300KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    assert_matches(tmp_path)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_16_bit_weights(tmp_path, assert_matches, dtype):
    assert_matches(save_model(random_model(llama_config()).to(dtype), tmp_path))
