"""Writes a random Llama small enough to load in milliseconds."""

import json

import numpy as np
from safetensors.numpy import save_file

from support.small_tokenizer import END_ID, VOCABULARY_SIZE, write_tokenizer

CONTEXT = 96
WIDTH, KV_WIDTH, MLP_WIDTH, LAYERS = 64, 32, 96, 2
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_act": "silu",
    "hidden_size": WIDTH,
    "intermediate_size": MLP_WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": CONTEXT,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000.0,
    "tie_word_embeddings": False,
    "vocab_size": VOCABULARY_SIZE,
    "eos_token_id": END_ID,
}
LAYER_MATRICES = {
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (KV_WIDTH, WIDTH),
    "self_attn.v_proj": (KV_WIDTH, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "mlp.gate_proj": (MLP_WIDTH, WIDTH),
    "mlp.up_proj": (MLP_WIDTH, WIDTH),
    "mlp.down_proj": (WIDTH, MLP_WIDTH),
}


def write_tiny_llama(folder):
    rng = np.random.default_rng(7)

    def matrix(rows, columns):
        return rng.standard_normal((rows, columns), np.float32) * columns**-0.5

    weights = {
        "model.embed_tokens.weight": matrix(VOCABULARY_SIZE, WIDTH),
        "model.norm.weight": np.ones(WIDTH, np.float32),
        "lm_head.weight": 2 * matrix(VOCABULARY_SIZE, WIDTH),
    }
    # The end token's logit stays zero, so greedy generation runs to its limit.
    weights["lm_head.weight"][END_ID] = 0
    for layer in range(LAYERS):
        for name, shape in LAYER_MATRICES.items():
            weights[f"model.layers.{layer}.{name}.weight"] = matrix(*shape)
        for name in ("input_layernorm", "post_attention_layernorm"):
            weights[f"model.layers.{layer}.{name}.weight"] = np.ones(WIDTH, np.float32)
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))
    write_tokenizer(folder)
