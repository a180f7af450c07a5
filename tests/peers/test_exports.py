"""What `quantize` writes, as llama.cpp and transformers read it."""

import gguf
import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, CompressedTensorsConfig

import nybble as ny
from llama_tools import WINDOWS, llama, llama_perplexity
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
from test_architectures import CONVERTIBLE, FLOAT32, MIXTRAL, make


def assert_llama_cpp_agrees(path, text):
    perplexity, _ = llama_perplexity(path, text)
    assert ny.evaluate(path, text, **WINDOWS).perplexity == pytest.approx(perplexity, rel=0.01)


def types_in(path):
    return {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}


def test_llama_cpp_runs_a_real_model(real_model, prose, tmp_path):
    ny.quantize_model(real_model, tmp_path / "model.gguf", "q4_k_m", search=False)
    assert_llama_cpp_agrees(tmp_path / "model.gguf", prose)


@pytest.mark.parametrize("name", CONVERTIBLE)
def test_every_family_is_written_as_by_the_converter(tmp_path, convert, prose, name):
    folder = save_model(make(*CONVERTIBLE[name]), tmp_path / "model")
    ours, theirs = tmp_path / "ours.gguf", convert(folder, tmp_path / "theirs.gguf")
    ny.quantize_model(folder, ours, "f32")
    got, want = ({x.name: x.data for x in gguf.GGUFReader(path).tensors} for path in (ours, theirs))
    assert got.keys() == want.keys()
    for key, values in want.items():
        np.testing.assert_allclose(got[key], values, rtol=1e-6, err_msg=key)
    assert_llama_cpp_agrees(ours, prose)


@pytest.mark.parametrize("format_name", ["nvfp4", "mxfp4", "iq4_nl", "bf16"])
@pytest.mark.parametrize("name", ["llama 3", "qwen3"])
def test_llama_cpp_runs_other_formats(tmp_path, prose, name, format_name):
    family, changes = CONVERTIBLE[name]
    folder = save_model(make(family, changes | {"intermediate_size": 128}), tmp_path / "model")
    ny.quantize_model(folder, tmp_path / "model.gguf", format_name)
    assert format_name.upper() in types_in(tmp_path / "model.gguf").values()
    assert_llama_cpp_agrees(tmp_path / "model.gguf", prose)


WIDE = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 16}
MIXES = "q2_k q3_k_s q3_k_m q3_k_l q4_0 q4_k_s q4_k_m q5_k_s q5_k_m q6_k q8_0 iq4_nl iq4_xs"


@pytest.mark.parametrize(
    "config",
    [
        decoder_config("llama", **WIDE, num_key_value_heads=1),
        decoder_config("llama", **WIDE | {"hidden_size": 96}, tie_word_embeddings=True),
        decoder_config(
            "mixtral", **WIDE | MIXTRAL | {"num_local_experts": 8, "num_hidden_layers": 2}
        ),
        gpt2_config(n_embd=256, n_layer=4, n_inner=256),
    ],
    ids=["grouped", "narrow and tied", "eight experts", "gpt2"],
)
def test_mixes_are_those_of_llama_quantize(tmp_path, config):
    folder = save_model(random_model(config), tmp_path / "model")
    edit_config(folder, n_ctx=1024)
    plain, ours, theirs = (tmp_path / f"{name}.gguf" for name in ("plain", "ours", "theirs"))
    ny.quantize_model(folder, plain, "f32")
    for mix in MIXES.split():
        llama("quantize", plain, theirs, mix, 2)
        ny.quantize_model(folder, ours, mix, search=False, overwrite=True)
        assert types_in(ours) == types_in(theirs), mix


def load_compressed(folder):
    settings = CompressedTensorsConfig(run_compressed=False)
    return AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, quantization_config=settings
    ).eval()


COMPRESSED = "fp8_e4m3 fp8_block fp8_block2d mxfp8 mxfp4 nvfp4 nvfp4_2d int8 int8_g128 int4"


@pytest.mark.parametrize(
    ("family", "changes", "format_name"),
    [
        *(("llama", {}, name) for name in COMPRESSED.split()),
        ("qwen2", {"hidden_size": 192, "tie_word_embeddings": True}, "fp8_block2d"),
        ("mixtral", MIXTRAL, "fp8_e4m3"),
        ("mixtral", MIXTRAL, "int8"),
    ],
)
def test_transformers_loads_the_same_weights(tmp_path, family, changes, format_name):
    model = make(family, {"hidden_size": 128, "intermediate_size": 256} | changes)
    folder, output = save_model(model, tmp_path / "model"), tmp_path / "quantized"
    assert ny.quantize_model(folder, output, format_name).notices == []
    ny.quantize_model(output, tmp_path / "decoded", "f32")
    got = load_compressed(output).state_dict()
    for name, want in load_model(tmp_path / "decoded").state_dict().items():
        # compressed-tensors decodes NVFP4 to bfloat16.
        is_rounded = format_name.startswith("nvfp4") and name.endswith("_proj.weight")
        assert torch.equal(got[name], want.bfloat16().float() if is_rounded else want), name
        assert torch.dist(want, model.state_dict()[name]) < 0.2 * want.norm(), name


@pytest.mark.parametrize("config", [gpt2_config(), decoder_config("mixtral", **MIXTRAL)])
def test_transformers_loads_plain_folders(tmp_path, nybble_logits, config):
    folder = save_model(random_model(config), tmp_path / "model")
    ny.quantize_model(folder, tmp_path / "half", "f16")
    ids = random_ids(20)
    want = nybble_logits(folder, ids, format="f16", **FLOAT32)
    assert relative_error(reference_logits(load_model(tmp_path / "half"), ids), want) < 1e-4
