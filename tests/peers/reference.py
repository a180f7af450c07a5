"""What transformers computes, and random models written by it."""

import gguf
import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM, GPT2Config, LlamaConfig
from transformers.pytorch_utils import Conv1D

from support.small_tokenizer import END_ID, VOCABULARY_SIZE, write_tokenizer

COMMON = {"vocab_size": VOCABULARY_SIZE, "bos_token_id": END_ID, "eos_token_id": END_ID}


def llama_config(**changes):
    sizes = {
        "hidden_size": 128,
        "intermediate_size": 160,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 1024,
        "tie_word_embeddings": True,
    }
    return LlamaConfig(**COMMON | sizes | changes)


def decoder_config(family, **changes):
    sizes = {
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
    }
    context = {"max_position_embeddings": 8192} if family == "llama" else {}
    return AutoConfig.for_model(family, **COMMON | sizes | context | changes)


def gpt2_config(**changes):
    return GPT2Config(**COMMON | {"n_embd": 128, "n_layer": 2, "n_head": 4} | changes)


@torch.no_grad()
def random_model(config):
    """A model in which every parameter matters.

    transformers starts biases at zero, norms at one and attention nearly uniform, which would hide
    a dropped bias or a wrong rotation.
    """
    torch.manual_seed(7)
    model = AutoModelForCausalLM.from_config(config).eval()
    for name, parameter in model.named_parameters():
        if parameter.ndim >= 2:
            parameter.normal_(0, config.hidden_size**-0.5)
        else:
            parameter.normal_(0 if name.endswith("bias") else 1, 0.2)
    # The end token's logit stays zero, so greedy generation runs to its limit.
    model.lm_head.weight[END_ID] = 0
    return model


def save_model(model, folder, **options):
    model.save_pretrained(folder, **options)
    write_tokenizer(folder)
    return folder


def load_model(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()


def round_weights(model, format_name):
    """Rounds the matrix of every product, so a tied embedding too, with the gguf package."""
    stored_type = gguf.GGMLQuantizationType[format_name.upper()]
    for module in model.modules():
        if isinstance(module, torch.nn.Linear | Conv1D):
            weight = module.weight.detach().numpy()
            # Blocks run along the inputs, which are the rows of GPT-2's Conv1D.
            rows = weight.T if isinstance(module, Conv1D) else weight
            stored = gguf.quantize(np.ascontiguousarray(rows), stored_type)
            rows[:] = gguf.dequantize(stored, stored_type)
    return model


def random_ids(count):
    return np.random.default_rng(7).integers(VOCABULARY_SIZE, size=count).tolist()


@torch.no_grad()
def reference_logits(model, ids):
    return model(torch.tensor([ids])).logits[0].numpy()


def reference_greedy(model, ids, count):
    prompt = torch.tensor([ids])
    output = model.generate(
        prompt, attention_mask=torch.ones_like(prompt), do_sample=False, max_new_tokens=count
    )
    return output[0, len(ids) :].tolist()


def relative_error(got, want):
    """The relative L2 error of the worst position, which bounds that of the whole."""
    assert got.shape == want.shape
    return np.max(np.linalg.norm(got - want, axis=-1) / np.linalg.norm(want, axis=-1))
