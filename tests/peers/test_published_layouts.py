"""Quantized checkpoints, written and dequantized by the libraries that define their layouts."""

import copy
import json

import modelopt.torch.quantization as mtq
import numpy as np
import pytest
import torch
from compressed_tensors.compressors import BaseCompressor, ModelCompressor
from compressed_tensors.compressors.mx_utils import decompress_mx_scale
from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
from compressed_tensors.quantization import (
    QuantizationArgs,
    QuantizationConfig,
    QuantizationScheme,
    apply_quantization_config,
    dequantize,
    preset_name_to_scheme,
)
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from modelopt.torch.export import export_hf_checkpoint
from modelopt.torch.quantization.qtensor import FP8QTensor, MXFP8QTensor, NVFP4QTensor
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, FineGrainedFP8Config, MixtralConfig
from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize
from transformers.quantizers.quantizer_finegrained_fp8 import FineGrainedFP8HfQuantizer

import nybble as ny
from reference import (
    COMMON,
    llama_config,
    load_model,
    random_ids,
    random_model,
    reference_logits,
    relative_error,
    save_model,
)
from support.model_config import edit_config

IDS = random_ids(12)
EXACT = {"activations": "float", "kv": "f32"}
RAGGED = {"hidden_size": 72, "intermediate_size": 101}


def new_model(**changes):
    sizes = {"intermediate_size": 256, "num_hidden_layers": 1, "tie_word_embeddings": False}
    return random_model(llama_config(architectures=["LlamaForCausalLM"], **sizes | changes))


def parts_of(tensors, module):
    prefix = f"{module}."
    return {key.removeprefix(prefix): x for key, x in tensors.items() if key.startswith(prefix)}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "quantized"


@pytest.fixture
def assert_same_weights(folder, tmp_path, nybble_logits):
    """Checks `folder` against `plain`, a model that holds its library's dequantized weights."""

    def check(plain, webgpu=False):
        plain_folder = save_model(plain, tmp_path / "plain")
        # The same kernels on the same float32 weights, so any weight that differs shows.
        np.testing.assert_array_equal(
            nybble_logits(folder, IDS, format="f32", **EXACT),
            nybble_logits(plain_folder, IDS, format="f32", **EXACT),
        )
        want = reference_logits(plain, IDS)
        assert relative_error(nybble_logits(folder, IDS, **EXACT), want) < 1e-4
        # By default activations may be int8, each within 1/254 of its row's largest.
        assert relative_error(nybble_logits(folder, IDS), want) < 0.1
        if webgpu:
            assert relative_error(nybble_logits(folder, IDS, device="webgpu", **EXACT), want) < 1e-4
        held, plain_bytes = (ny.Model.load(x).info.weight_bytes for x in (folder, plain_folder))
        assert held < 0.7 * plain_bytes

    return check


def weights(kind, bits, strategy, **options):
    return {"weights": QuantizationArgs(type=kind, num_bits=bits, strategy=strategy, **options)}


# Each is a preset's name or a scheme's arguments, for all layers or else for attention and MLP.
SCHEMES = {
    "fp8 tensor": ["FP8"],
    "fp8 channel": ["FP8_DYNAMIC"],
    "fp8 block": ["FP8_BLOCK"],
    "fp8 group": [weights("float", 8, "group", group_size=32)],
    "fp8 ragged block": [weights("float", 8, "block", block_structure=[16, 32])],
    "int8 channel": ["W8A8"],
    "int8 tensor": [weights("int", 8, "tensor") | {"format": "int-quantized"}],
    "int8 group zeros": [
        weights("int", 8, "group", group_size=64, symmetric=False) | {"format": "int-quantized"}
    ],
    "int8 ragged block zeros": [
        weights("int", 8, "block", block_structure=[16, 32], symmetric=False)
        | {"format": "naive-quantized"}
    ],
    "int4 in bytes": ["W4AFP8"],
    "packed int8": ["W8A16"],
    "packed int8 ragged zeros": [weights("int", 8, "channel", symmetric=False)],
    "packed int4": ["W4A16"],
    "packed int4 zeros": ["W4A16_ASYM"],
    "packed int4 ragged zeros": [weights("int", 4, "channel", symmetric=False)],
    "packed int4 tensor zeros": [weights("int", 4, "tensor", symmetric=False)],
    "nvfp4": ["NVFP4"],
    "mxfp4": ["MXFP4A16"],
    "mxfp8": ["MXFP8"],
    "mixed": ["FP8_DYNAMIC", "NVFP4A16"],
}


def block_extremes(weight, args):
    blocks = {
        "tensor": weight.shape,
        "channel": (1, weight.shape[1]),
        "block": args.block_structure,
    }
    block = blocks.get(args.strategy, (1, args.group_size))
    low, high = (
        sign * torch.nn.functional.max_pool2d(sign * weight[None], tuple(block), ceil_mode=True)[0]
        for sign in (-1, 1)
    )
    return low, high


@torch.no_grad()
def compress(model, schemes, folder, **options):
    """Saves `model` as llm-compressor would. Returns the scheme of each quantized module."""
    targets = (
        ["Linear"] if len(schemes) == 1 else [r"re:.*self_attn\..*_proj", r"re:.*mlp\..*_proj"]
    )
    groups = {
        f"group_{i}": preset_name_to_scheme(scheme, [target])
        if isinstance(scheme, str)
        else QuantizationScheme(targets=[target], **scheme)
        for i, (target, scheme) in enumerate(zip(targets, schemes, strict=True))
    }
    config = QuantizationConfig(config_groups=groups, ignore=["lm_head"], **options)
    apply_quantization_config(model, config, show_progress=False)
    for name, parameter in model.named_parameters():
        if name.endswith("scale"):
            parameter.fill_(0.5)
    modules = {name: x for name, x in model.named_modules() if hasattr(x, "weight_scale")}
    for module in modules.values():
        args = module.quantization_scheme.weights
        low, high = block_extremes(module.weight, args)
        if hasattr(module, "weight_global_scale"):
            module.weight_global_scale.copy_(generate_gparam(low.min(), high.max()))
        found = calculate_qparams(low, high, args, getattr(module, "weight_global_scale", None))
        for part, values in zip(
            (module.weight_scale, module.weight_zero_point), found, strict=True
        ):
            part.data = values.reshape(part.shape)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    save_model(model, folder)
    compressor.update_config(folder)
    return {name: module.quantization_scheme for name, module in modules.items()}


def decompress(parts, scheme):
    """The library's own steps, but in float32, where it would choose bfloat16 for FP4 and MX."""
    scale = parts["weight_scale"]
    scale = (decompress_mx_scale(scale) if scale.dtype == torch.uint8 else scale).float()
    if scheme.weights.type == "float":
        codes = parts.get("weight")
        if codes is None:
            rows, pairs = parts["weight_packed"].shape
            codes = unpack_fp4_from_uint8(parts["weight_packed"], rows, 2 * pairs, torch.float32)
        divisor = parts.get("weight_global_scale")
        return dequantize(codes, scale, args=scheme.weights, global_scale=divisor)
    compressor = BaseCompressor.get_value_from_registry(
        getattr(scheme.format, "value", scheme.format)
    )
    return compressor.decompress(parts | {"weight_scale": scale}, scheme)["weight"]


def compress_and_decompress(model, schemes, folder, **options):
    plain = copy.deepcopy(model).float()
    found = compress(model, schemes, folder, **options)
    tensors = load_file(folder / "model.safetensors")
    for name, scheme in found.items():
        plain.get_submodule(name).weight.data = decompress(parts_of(tensors, name), scheme)
    return plain


@pytest.mark.parametrize("name", SCHEMES)
def test_compressed_tensors(folder, assert_same_weights, name):
    model = new_model(**RAGGED) if "ragged" in name else new_model()
    assert_same_weights(compress_and_decompress(model, SCHEMES[name], folder), webgpu=True)


def test_compressed_tensors_in_bfloat16_with_a_quantized_cache(folder, assert_same_weights):
    cache = QuantizationArgs(type="float", num_bits=8)
    model = new_model().to(torch.bfloat16)
    plain = compress_and_decompress(model, ["W8A16"], folder, kv_cache_scheme=cache)
    # Casting to bfloat16 also rounded the RoPE frequencies, which no file holds.
    plain.model.rotary_emb = new_model().model.rotary_emb
    assert_same_weights(plain)
    (notice,) = ny.Model.load(folder).info.notices
    assert "KV cache are not rounded" in notice


@pytest.mark.parametrize("scheme", ["W4A16", "NVFP4A16"])
def test_as_transformers_loads_it(folder, nybble_logits, scheme):
    compress(new_model().to(torch.bfloat16), [scheme], folder)
    model = AutoModelForCausalLM.from_pretrained(folder)
    with torch.no_grad():
        want = model(torch.tensor([IDS])).logits[0].float().numpy()
    # transformers rounds each weight and activation to bfloat16, by up to 0.4%.
    assert relative_error(nybble_logits(folder, IDS, **EXACT), want) < 0.03
    assert ny.Model.load(folder).info.notices == []


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weight_block_size": (16, 64)},
        {"weight_block_size": None},
        {"scale_fmt": "ue8m0"},
        {"scale_fmt": "ue8m0", "weight_block_size": (1, 32)},
    ],
    ids=str,
)
def test_fp8(folder, assert_same_weights, options):
    config = FineGrainedFP8Config(modules_to_not_convert=["lm_head"], **options)
    save_model(new_model(num_key_value_heads=4), folder)
    tensors = load_file(folder / "model.safetensors")
    projections = {name: x for name, x in tensors.items() if name.endswith("proj.weight")}
    tensors |= Fp8Quantize(FineGrainedFP8HfQuantizer(config)).convert(projections)
    save_file(tensors, folder / "model.safetensors")
    edit_config(folder, quantization_config=config.to_dict())

    loaded = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, quantization_config=FineGrainedFP8Config(dequantize=True)
    )
    plain = new_model(num_key_value_heads=4)
    plain.load_state_dict(loaded.state_dict())
    assert_same_weights(plain, webgpu=not options)


def modelopt_weight(parts):
    codes, scale = parts["weight"], parts["weight_scale"]
    if codes.dtype == torch.uint8:
        shape = torch.Size([len(codes), 2 * codes.shape[1]])
        return NVFP4QTensor(shape, torch.float32, codes).dequantize(
            scale=scale, double_scale=parts["weight_scale_2"], block_sizes={-1: 16}
        )
    kind = MXFP8QTensor if scale.dtype == torch.uint8 else FP8QTensor
    column = scale[:, None] if scale.ndim == 1 else scale
    return kind(codes.shape, torch.float32, codes).dequantize(scale=column)


def with_rules(config, rules):
    return config | {"quant_cfg": config["quant_cfg"] + rules}


FP8_ATTENTION = [
    {"quantizer_name": f"*self_attn*{kind}_quantizer", "cfg": {"num_bits": (4, 3), "axis": None}}
    for kind in ("weight", "input")
]
ALGORITHMS = {
    "FP8": with_rules(mtq.FP8_DEFAULT_CFG, mtq.FP8_KV_CFG["quant_cfg"]),
    "FP8_PER_CHANNEL_PER_TOKEN": mtq.FP8_PER_CHANNEL_PER_TOKEN_CFG,
    "MXFP8": mtq.MXFP8_DEFAULT_CFG,
    "NVFP4": mtq.NVFP4_DEFAULT_CFG,
    "W4A16_NVFP4": mtq.W4A16_NVFP4_CFG,
    "W8A16": mtq.INT8_WEIGHT_ONLY_CFG,
    "MIXED_PRECISION": with_rules(mtq.NVFP4_DEFAULT_CFG, FP8_ATTENTION),
}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_modelopt(folder, assert_same_weights, algorithm):
    model = new_model().to(torch.bfloat16)
    mtq.quantize(model, ALGORITHMS[algorithm], lambda model: model(torch.tensor([IDS])))
    export_hf_checkpoint(model, export_dir=folder)
    own_file = folder / "hf_quant_config.json"
    assert json.loads(own_file.read_text())["quantization"]["quant_algo"] == algorithm

    plain = new_model()
    tensors = load_file(folder / "model.safetensors")
    for name, parameter in plain.named_parameters():
        parts = parts_of(tensors, name.removesuffix(".weight"))
        parameter.data = (
            modelopt_weight(parts) if "weight_scale" in parts else tensors[name].float()
        )
    assert_same_weights(plain, webgpu=algorithm == "MIXED_PRECISION")
    edit_config(folder, remove=["quantization_config"])  # As older exports have it.
    assert_same_weights(plain)


def modelopt_nvfp4(weight):
    codes, scale, tensor_scale = NVFP4QTensor.quantize(weight, 16)
    parts = {"weight": codes._quantized_data, "weight_scale": scale, "weight_scale_2": tensor_scale}
    return parts, modelopt_weight(parts)


def fp8_blocks(weight):
    quantizer = FineGrainedFP8HfQuantizer(FineGrainedFP8Config(weight_block_size=(32, 32)))
    parts = parts_of(Fp8Quantize(quantizer).convert({"x.weight": weight}), "x")
    return parts, Fp8Dequantize(quantizer).convert(parts)["weight"]


@pytest.mark.parametrize(
    ("settings", "quantize"),
    [
        ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, modelopt_nvfp4),
        ({"quant_method": "fp8", "weight_block_size": [32, 32]}, fp8_blocks),
    ],
    ids=["nvfp4", "fp8"],
)
def test_each_expert_keeps_its_own_scales(folder, assert_same_weights, settings, quantize):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    model = random_model(MixtralConfig(**COMMON | sizes | heads, num_local_experts=4))
    with torch.no_grad():
        for stack in model.model.layers[0].mlp.experts.parameters():
            stack.normal_(0, 0.1).mul_(torch.arange(1, 5)[:, None, None])
    path = save_model(model, folder) / "model.safetensors"
    stored, dequantized = load_file(path), load_file(path)
    experts = [name for name in stored if ".experts." in name]
    assert len(experts) == 12
    for name in experts:
        parts, dequantized[name] = quantize(stored[name])
        stored |= {name.removesuffix("weight") + part: x for part, x in parts.items()}
    plain_folder = save_model(model, folder.with_name("dequantized"))
    save_file(dequantized, plain_folder / "model.safetensors")
    save_file(stored, path)
    edit_config(folder, quantization_config=settings)
    assert_same_weights(load_model(plain_folder), webgpu=True)
