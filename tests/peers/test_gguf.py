"""Llama files written by the gguf package, against transformers on the values that they hold."""

import gguf
import pytest
import torch

from reference import llama_config, random_ids, random_model, reference_logits, relative_error

Type = gguf.GGMLQuantizationType


def interleave_rope_halves(weight, heads):
    """Reorders each head's rows as llama.cpp's converter does, whose RoPE pairs neighbours."""
    return weight.reshape(heads, 2, -1, weight.shape[-1]).swapaxes(1, 2).reshape(weight.shape)


def write_gguf(model, path, matrix_type):
    """Writes `model`, and rounds its weights to those in the file."""
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("none")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    rotated_heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for name, parameter in model.named_parameters():
        stored_type = matrix_type if parameter.ndim == 2 else Type.F32
        stored = gguf.quantize(parameter.detach().numpy(), stored_type)
        parameter.data = torch.tensor(gguf.dequantize(stored, stored_type))
        if heads := rotated_heads.get(name.split(".")[-2]):
            stored = interleave_rope_halves(stored, heads)
        writer.add_tensor(names.get_name(name, [".weight"]), stored, raw_dtype=stored_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize("matrix_type", ["F32", "F16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1"])
@pytest.mark.parametrize(
    "changes",
    [{}, {"tie_word_embeddings": False, "head_dim": 64}],
    ids=["tied", "untied with wide heads"],
)
def test_logits(tmp_path, nybble_logits, matrix_type, changes):
    rope = {"rope_type": "default", "rope_theta": 500.0}
    model = random_model(llama_config(rope_parameters=rope, **changes))
    path = tmp_path / "model.gguf"
    write_gguf(model, path, Type[matrix_type])
    ids = random_ids(70)
    got = nybble_logits(path, ids, activations="float", kv="f32")
    assert relative_error(got, reference_logits(model, ids)) < 1e-4
