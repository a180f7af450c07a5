"""Writes small valid inputs for each reader, into FOLDER/READER. Usage: write_seeds.py FOLDER"""

import json
import struct
import sys
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import safetensors.numpy

import nybble as ny

DATA = Path(__file__).parents[1] / "data"


def tensor_files(scratch):
    stored = ny.load(DATA / "stored/version1/tensors.safetensors")
    for index, (name, tensor) in enumerate(stored.items()):
        path = scratch / ("x.safetensors" if index % 4 else "x.npz")
        ny.save(path, {name: tensor}, metadata={"key": "value"})
        yield path.read_bytes()
    np.save(scratch / "x.npy", np.asfortranarray(np.ones((2, 3), ">f4")))
    yield (scratch / "x.npy").read_bytes()
    for path in ("io/types.gguf", "io/arrays.npz", "stored/version1/tensors.gguf"):
        yield (DATA / path).read_bytes()


def sentencepiece_model():
    def field(number, content):
        return bytes([number * 8 + 2, len(content)]) + content

    kinds = {"<unk>": 2, "<s>": 3, "</s>": 3, "▁": 1, "a": 1, "aa": 1, "▁a": 1, "12": 4}
    kinds |= {f"<0x{byte:02X}>": 6 for byte in range(256)}
    pieces = (
        field(1, field(1, text.encode()) + struct.pack("<BfBB", 0x15, -len(text), 0x18, kind))
        for text, kind in kinds.items()
    )
    return b"".join(pieces) + field(2, b"\x18\x02") + field(3, b"\x20\x00")


def tokenizers():
    cases = json.loads((DATA / "text/tokenizers.json").read_text("utf-8"))
    for case in cases["pipelines"].values():
        parts = cases["base"] | case["patch"]
        parts["model"] = cases["base"]["model"] | parts["model"]
        yield json.dumps(parts, separators=(",", ":")).encode()
    yield sentencepiece_model()


def templates():
    cases = json.loads((DATA / "text/templates.json").read_text("utf-8"))
    return (case["source"].encode() for case in cases["templates"].values())


def training_data():
    turns = [{"role": "user", "content": "é"}, {"role": "assistant", "content": "b", "weight": 1}]
    for line in ({"text": "a"}, {"prompt": "a", "completion": "b"}, {"messages": turns}):
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            yield (2 * f"{json.dumps(line, ensure_ascii=False)}\r\n").encode(encoding)


def models(scratch):
    # Small enough for most changes to fall on its settings, and not on its weights.
    width = 4
    vectors = ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"]
    parts = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    for architecture in ("llama", "qwen3"):
        path = scratch / "x.gguf"
        writer = gguf.GGUFWriter(path, architecture)
        writer.add_block_count(1)
        writer.add_context_length(8)
        writer.add_embedding_length(width)
        writer.add_feed_forward_length(width)
        writer.add_head_count(1)
        writer.add_head_count_kv(1)
        writer.add_key_length(width)
        writer.add_rope_freq_base(100)
        writer.add_layer_norm_rms_eps(1e-5)
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("gpt-2")
        writer.add_token_list(["a", "aa", "l", "<s>"])
        writer.add_token_types([1, 1, 1, 3])
        writer.add_token_merges(["a a"])
        writer.add_eos_token_id(3)
        heads = ["blk.0.attn_q_norm", "blk.0.attn_k_norm"] if architecture == "qwen3" else []
        for name in vectors + heads:
            writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
        for name in ["token_embd", *(f"blk.0.{part}" for part in parts)]:
            writer.add_tensor(f"{name}.weight", np.eye(width, dtype=np.float16))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        yield path.read_bytes()


def decoder_tensors(kind, width):
    layer = "model.layers.0."
    vectors = ["model.norm", layer + "input_layernorm", layer + "post_attention_layernorm"]
    matrices = ["model.embed_tokens", *(f"{layer}self_attn.{part}_proj" for part in "qkvo")]
    if kind == "qwen3_moe":
        vectors += [f"{layer}self_attn.{part}_norm" for part in "qk"]
    mlp = layer + ("mlp.experts.0." if kind == "qwen3_moe" else "mlp.")
    matrices += [f"{mlp}{part}_proj" for part in ("gate", "up", "down")]
    tensors = {f"{name}.weight": np.ones(width, np.float16) for name in vectors}
    if kind == "qwen3_moe":
        tensors[layer + "mlp.gate.weight"] = np.ones((1, width), np.float16)
    return tensors | {f"{name}.weight": np.eye(width, dtype=np.float16) for name in matrices}


def gpt2_tensors(width):
    tensors = {f"{name}.weight": np.eye(width, dtype=np.float16) for name in ("wte", "wpe")}
    norms = dict.fromkeys(("ln_f", "h.0.ln_1", "h.0.ln_2"), (width,))
    layers = {f"h.0.{name}": (width, width) for name in ("attn.c_proj", "mlp.c_fc", "mlp.c_proj")}
    for name, shape in (norms | layers | {"h.0.attn.c_attn": (width, 3 * width)}).items():
        tensors[f"{name}.weight"] = np.ones(shape, np.float16)
        tensors[f"{name}.bias"] = np.ones(shape[-1], np.float16)
    return tensors


def published_layouts():
    """Each gives its settings, and the parts of a matrix of 16 by 16."""
    one = np.ones((1, 1), np.float32)
    e4m3 = np.ones((16, 16), ml_dtypes.float8_e4m3fn)
    yield (
        {"quant_method": "fp8", "weight_block_size": [16, 16]},
        {"weight": e4m3, "weight_scale_inv": one},
    )
    yield (
        {"quant_method": "modelopt", "quant_algo": "NVFP4", "group_size": 16},
        {
            "weight": np.ones((16, 8), np.uint8),
            "weight_scale": e4m3[:, :1].copy(),
            "weight_scale_2": one,
        },
    )
    weights = {"num_bits": 4, "group_size": -1, "symmetric": False}
    groups = {"g": {"targets": ["Linear"], "weights": weights}}
    yield (
        {"quant_method": "compressed-tensors", "format": "pack-quantized", "config_groups": groups},
        {
            "weight_packed": np.ones((16, 2), np.int32),
            "weight_shape": np.array([16, 16]),
            "weight_zero_point": np.ones((2, 1), np.int32),
            "weight_scale": np.ones((16, 1), np.float32),
        },
    )


def folders():
    def joined(*files):  # In the order of kFolderFiles.
        def contents(index, file):
            if not file:
                return b""
            return safetensors.numpy.save(file) if index in (1, 3) else json.dumps(file).encode()

        return b"\n=====\n".join(contents(*entry) for entry in enumerate(files))

    def config(kind, width, **more):
        sizes = dict.fromkeys(("vocab_size", "hidden_size", "intermediate_size", "head_dim"), width)
        ones = dict.fromkeys(("num_hidden_layers", "num_attention_heads", "num_key_value_heads"), 1)
        return {"model_type": kind, "tie_word_embeddings": True} | sizes | ones | more

    llama = decoder_tensors("llama", 4)
    scaling = {"factor": 2, "original_max_position_embeddings": 4}
    for more in (
        {"rope_type": "llama3", "low_freq_factor": 1, "high_freq_factor": 4},
        {"rope_type": "linear"},
    ):
        yield joined(config("llama", 4, rope_scaling=scaling | more), llama)
    yield joined(config("mistral", 4, sliding_window=2, layer_types=["sliding_attention"]), llama)
    mixture = {"num_experts": 1, "num_experts_per_tok": 1, "moe_intermediate_size": 4}
    yield joined(config("qwen3_moe", 4, **mixture), decoder_tensors("qwen3_moe", 4))
    sizes = dict.fromkeys(("vocab_size", "n_embd", "n_positions", "n_inner"), 4)
    yield joined({"model_type": "gpt2", "n_layer": 1, "n_head": 1} | sizes, gpt2_tensors(4))

    query = "model.layers.0.self_attn.q_proj"
    for settings, parts in published_layouts():
        tensors = decoder_tensors("llama", 16)
        del tensors[f"{query}.weight"]
        tensors |= {f"{query}.{name}": part for name, part in parts.items()}
        yield joined(config("llama", 16, quantization_config=settings), tensors)

    adapter = json.loads((DATA / "stored/version1/adapter/adapter_config.json").read_text())
    adapter |= {"r": 4, "target_modules": ["q_proj"], "rank_pattern": {"q_proj": 4}}
    factors = {
        f"base_model.model.{query}.lora_{part}.weight": np.eye(4, dtype="f4") for part in "AB"
    }
    yield joined(config("llama", 4), llama, adapter, factors)

    vocabulary = {"a": 0, "aa": 1, "l": 2}
    tokenizer = {
        "model": {"type": "BPE", "vocab": vocabulary, "merges": ["a a"]},
        "decoder": {"type": "ByteLevel"},
        "added_tokens": [{"id": 3, "content": "<s>", "special": True}],
    }
    settings = {"eos_token": "<s>", "chat_template": "{{ messages[0].content }}{{ eos_token }}"}
    index = {"weight_map": dict.fromkeys(llama, "model.safetensors")}
    ends = {"eos_token_id": [3]}
    yield joined(config("llama", 4), llama, None, None, tokenizer, settings, ends, index)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for reader, seeds in {
        "data": training_data(),
        "folder": folders(),
        "model": models(folder),
        "template": templates(),
        "tensors": tensor_files(folder),
        "tokenizer": tokenizers(),
    }.items():
        (folder / reader).mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(seeds):
            (folder / reader / f"seed-{index}").write_bytes(seed)
