"""Every family against transformers: from its folder, and from llama.cpp's conversion of that."""

import json

import gguf
import numpy as np
import pytest
import torch

import nybble as ny
from llama_tools import llama
from reference import (
    decoder_config,
    gpt2_config,
    load_model,
    random_ids,
    random_model,
    reference_logits,
    relative_error,
    save_model,
)
from support.model_config import edit_config
from support.small_tokenizer import VOCABULARY_SIZE, read_tokenizer
from texts import PROSE

# Past the default window, and the original length of the llama3 scaling below.
LONG = 4200
FLOAT32 = {"activations": "float", "kv": "f32"}
MIXTRAL = {"num_local_experts": 4, "num_experts_per_tok": 2}
QWEN3_MOE = {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 32}
WINDOW = {"use_sliding_window": True, "sliding_window": 20}
# Qwen2's tokenizer class adds a token of its own.
PADDED = {"vocab_size": VOCABULARY_SIZE + 8}
ALTERNATING = {"layer_types": ["sliding_attention", "full_attention"]}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 2048,
}
LINEAR_ROPE = {"rope_type": "linear", "rope_theta": 10000.0, "factor": 2.0}

# What llama.cpp's converter keeps whole. It drops windows, and norm_topk_prob.
CONVERTIBLE = {
    "llama 2": ("llama", {"num_key_value_heads": 4, "rope_parameters": LINEAR_ROPE}),
    "llama 3": ("llama", {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True}),
    "llama with biases": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "mistral": ("mistral", {"sliding_window": None, "head_dim": 32}),
    "mixtral": ("mixtral", MIXTRAL),
    "qwen2": ("qwen2", PADDED | {"tie_word_embeddings": True}),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "qwen3 moe": ("qwen3_moe", QWEN3_MOE | {"norm_topk_prob": True}),
}
VARIANTS = {
    "mistral window": ("mistral", {"sliding_window": 20}),
    "ministral": ("ministral", {"sliding_window": 20, "head_dim": 16} | ALTERNATING),
    "mixtral window": ("mixtral", MIXTRAL | {"sliding_window": 20}),
    "qwen2 unused window": ("qwen2", {"sliding_window": 20, "max_window_layers": 0}),
    "qwen2 upper window": ("qwen2", WINDOW | {"max_window_layers": 1}),
    "qwen2 layer types": ("qwen2", WINDOW | ALTERNATING),
    "qwen3 biases and window": ("qwen3", WINDOW | {"attention_bias": True, "max_window_layers": 0}),
    "qwen3 moe window": ("qwen3_moe", QWEN3_MOE | WINDOW),
    "qwen3 moe sparse step": ("qwen3_moe", QWEN3_MOE | {"decoder_sparse_step": 2}),
    "qwen3 moe single mlp": ("qwen3_moe", QWEN3_MOE | {"mlp_only_layers": [1]}),
    "qwen3 moe one choice": ("qwen3_moe", QWEN3_MOE | {"num_experts_per_tok": 1}),
}


def make(family, changes):
    return random_model(decoder_config(family, **changes))


@pytest.mark.parametrize(("family", "changes"), CONVERTIBLE.values(), ids=CONVERTIBLE)
def test_long_logits(tmp_path, nybble_logits, convert, family, changes):  # P-25 (a, b), P-26
    model = make(family, changes)
    ids = random_ids(LONG)
    want = reference_logits(model, ids)
    folder = save_model(model, tmp_path / "model")
    for path in (folder, convert(folder, tmp_path / "model.gguf")):
        assert relative_error(nybble_logits(path, ids, **FLOAT32), want) < 1e-3, path


def test_gpt2_from_gguf(tmp_path, nybble_logits, convert):
    model = random_model(gpt2_config())
    folder = save_model(model, tmp_path / "model")
    edit_config(folder, n_ctx=1024)  # The converter reads this older name.
    ids = random_ids(1024)
    got = nybble_logits(convert(folder, tmp_path / "model.gguf"), ids, **FLOAT32)
    assert relative_error(got, reference_logits(model, ids)) < 1e-4


def test_real_models_at_long_positions(real_model, real_gguf):
    model = load_model(real_model)
    ids = read_tokenizer(real_model).encode(PROSE * 60).ids
    ids = ids[: min(2100, model.config.max_position_embeddings)]
    assert len(ids) in (1024, 2100)
    with torch.no_grad():
        want = model(torch.tensor([ids]), logits_to_keep=8).logits[0].numpy()
    for path in (real_model, real_gguf):
        session = ny.Session(ny.Model.load(path, format="f32", kv="f32"))
        session.feed(ids[:-8])
        got = np.stack([session.feed([token]).numpy() for token in ids[-8:]])
        assert relative_error(got, want) < 1e-3, path


@pytest.mark.parametrize(("family", "changes"), VARIANTS.values(), ids=VARIANTS)
def test_variants(tmp_path, nybble_logits, family, changes):
    model = make(family, changes)
    ids = random_ids(70)
    got = nybble_logits(save_model(model, tmp_path), ids, batch=16, **FLOAT32)
    assert relative_error(got, reference_logits(model, ids)) < 1e-4


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("mistral", {"num_attention_heads": 16, "num_key_value_heads": 8}),
        ("mixtral", {"num_attention_heads": 16, "num_key_value_heads": 8}),
        ("qwen2", {"use_sliding_window": True, "num_hidden_layers": 29}),
        ("qwen3", {}),
        ("qwen3_moe", {"num_key_value_heads": 4, "num_hidden_layers": 1}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_defaults(tmp_path, nybble_logits, family, changes):
    """Leaves out of config.json all that transformers would assume."""
    thin = {"hidden_size": 32, "intermediate_size": 16}
    if family in ("mistral", "qwen2"):
        thin |= {"head_dim": 2}
    model = make(family, thin | changes)
    save_model(model, tmp_path)
    assumed = type(model.config)().to_dict()
    written = json.loads((tmp_path / "config.json").read_text())
    same = [key for key, value in written.items() if assumed.get(key, ...) == value]
    derived = ["layer_types"] if "layer_types" in written else []
    edit_config(tmp_path, remove=set(same + derived) - {"model_type"})
    ids = random_ids(LONG if family == "mistral" else 70)
    got = nybble_logits(tmp_path, ids, **FLOAT32)
    assert relative_error(got, reference_logits(model, ids)) < 1e-4


@pytest.mark.parametrize("name", ["mixtral", "qwen3 moe"])
def test_fused_experts(tmp_path, nybble_logits, name):
    model = make(*CONVERTIBLE[name])
    save_model(model, tmp_path, save_original_format=False)
    assert "model.layers.0.mlp.experts.gate_up_proj" in ny.load(tmp_path)
    ids = random_ids(70)
    got = nybble_logits(tmp_path, ids, **FLOAT32)
    assert relative_error(got, reference_logits(model, ids)) < 1e-4


@pytest.fixture(scope="module")
def wide(tmp_path_factory, convert):
    """A mixture whose rows fit every block type, with its GGUF file."""
    sizes = {"hidden_size": 256, "moe_intermediate_size": 256, "num_hidden_layers": 1}
    model = make("qwen3_moe", QWEN3_MOE | sizes | {"num_experts": 4, "norm_topk_prob": True})
    folder = save_model(model, tmp_path_factory.mktemp("wide"))
    return folder, convert(folder, tmp_path_factory.mktemp("wide-gguf") / "model.gguf")


@torch.no_grad()
def with_weights_of(model, path):
    """Gives `model` the values that the gguf package decodes from a file, and lists its types."""
    tensors = gguf.GGUFReader(path).tensors
    values = {x.name: torch.tensor(gguf.dequantize(x.data, x.tensor_type)) for x in tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3MOE, 1)
    for name, parameter in model.named_parameters():
        if name.endswith("gate_up_proj"):
            parts = [values[f"blk.0.ffn_{part}_exps.weight"] for part in ("gate", "up")]
            parameter.copy_(torch.cat(parts, dim=1))
        else:
            parameter.copy_(values[names.get_name(name.removesuffix(".weight")) + ".weight"])
    return {x.tensor_type.name for x in tensors}


BLOCK_TYPES = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS"


@pytest.mark.parametrize("kind", ["F16", "BF16", *BLOCK_TYPES.split(), "MXFP4_MOE", "Q4_K_M"])
def test_quantized_by_llama_cpp(tmp_path, nybble_logits, wide, kind):
    folder, source = wide
    path = tmp_path / "model.gguf"
    is_mix = kind in ("MXFP4_MOE", "Q4_K_M")
    llama("quantize", *([] if is_mix else ["--pure"]), source, path, kind, 1)
    model = load_model(folder)
    assert (kind.rpartition("_")[0] if is_mix else kind) in with_weights_of(model, path)
    ids = random_ids(40)
    assert relative_error(nybble_logits(path, ids, **FLOAT32), reference_logits(model, ids)) < 1e-4


def test_unsupported_type_is_named(tmp_path, wide):
    llama("quantize", "--pure", wide[1], tmp_path / "model.gguf", "TQ2_0", 1)
    with pytest.raises(ny.FormatError, match=r"tensor '\S+\.weight' has type TQ2_0; supported"):
        ny.Model.load(tmp_path / "model.gguf")


def test_yarn_is_named(tmp_path, convert):
    rope = LINEAR_ROPE | {"rope_type": "yarn", "original_max_position_embeddings": 4096}
    folder = save_model(make("qwen2", PADDED | {"rope_parameters": rope}), tmp_path / "model")
    for path in (folder, convert(folder, tmp_path / "model.gguf")):
        with pytest.raises(ny.FormatError, match='type is "yarn"'):
            ny.Model.load(path)


def test_split_by_llama_cpp(tmp_path, nybble_logits, wide):
    source = wide[1]
    llama("gguf-split", "--split-max-tensors", 6, "--no-tensor-first-split", source, tmp_path / "m")
    parts = sorted(tmp_path.glob("m-*.gguf"))
    assert len(parts) > 2
    ids = random_ids(20)
    want = nybble_logits(source, ids)
    for path in (parts[0], parts[-1], tmp_path):
        assert np.array_equal(nybble_logits(path, ids), want)
        assert ny.load(path).keys() == ny.load(source).keys()
        assert (
            ny.Model.load(path).tokenizer.encode("sky") == read_tokenizer(wide[0]).encode("sky").ids
        )
    parts[1].unlink()
    with pytest.raises(OSError, match=parts[1].name):
        ny.Model.load(parts[0])


def test_fused_by_the_converter(tmp_path, nybble_logits, convert, wide):
    path = convert(wide[0], tmp_path / "model.gguf", "--fuse-qkv")
    assert "blk.0.attn_qkv.weight" in ny.load(path)
    ids = random_ids(20)
    assert np.array_equal(nybble_logits(path, ids), nybble_logits(wide[1], ids))
