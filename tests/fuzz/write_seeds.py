"""Writes small valid inputs for each reader, into FOLDER/READER. Usage: write_seeds.py FOLDER"""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy as np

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


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for reader, seeds in {
        "data": training_data(),
        "model": models(folder),
        "template": templates(),
        "tensors": tensor_files(folder),
        "tokenizer": tokenizers(),
    }.items():
        (folder / reader).mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(seeds):
            (folder / reader / f"seed-{index}").write_bytes(seed)
