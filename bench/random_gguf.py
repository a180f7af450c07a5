"""Writes GGUF files with random weights in the shapes of real models.

Speed depends on shapes and not on values, so these stand in for large or gated downloads.
"""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

# A matrix repeats this many rows, which spares searching for the scales of all.
DISTINCT_ROWS = 61


@dataclass(frozen=True)
class LlamaShape:
    """A Llama decoder with tied embeddings."""

    vocabulary: int
    width: int
    mlp_width: int
    layers: int
    heads: int
    kv_heads: int

    def tensors(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        kv_width = self.width // self.heads * self.kv_heads
        yield "token_embd", (self.vocabulary, self.width)
        for layer in range(self.layers):
            yield f"blk.{layer}.attn_norm", (self.width,)
            yield f"blk.{layer}.attn_q", (self.width, self.width)
            yield f"blk.{layer}.attn_k", (kv_width, self.width)
            yield f"blk.{layer}.attn_v", (kv_width, self.width)
            yield f"blk.{layer}.attn_output", (self.width, self.width)
            yield f"blk.{layer}.ffn_norm", (self.width,)
            yield f"blk.{layer}.ffn_gate", (self.mlp_width, self.width)
            yield f"blk.{layer}.ffn_up", (self.mlp_width, self.width)
            yield f"blk.{layer}.ffn_down", (self.width, self.mlp_width)
        yield "output_norm", (self.width,)


SHAPES = {
    "smollm2-135m-shape": LlamaShape(
        vocabulary=49152, width=576, mlp_width=1536, layers=30, heads=9, kv_heads=3
    ),
    "llama-3.2-1b-shape": LlamaShape(
        vocabulary=128256, width=2048, mlp_width=8192, layers=16, heads=32, kv_heads=8
    ),
    "mistral-7b-shape": LlamaShape(
        vocabulary=32000, width=4096, mlp_width=14336, layers=32, heads=32, kv_heads=8
    ),
}


def is_gguf_type(format_name: str) -> bool:
    """Whether a file holds nybble's codes of that format as they are."""
    is_ggml_block = format_name.startswith(("q", "iq"))
    is_named = format_name.upper() in gguf.GGMLQuantizationType.__members__
    return format_name == "f16" or (is_ggml_block and is_named)


def random_matrix(rng: np.random.Generator, size: tuple[int, ...], name: str) -> NDArray[Any]:
    # Unit gain keeps activations clear of overflow and of slow subnormals.
    values = rng.standard_normal((DISTINCT_ROWS, size[1]), np.float32) * size[1] ** -0.5
    if name == "f16":
        rows = values.astype(np.float16)
    else:
        ny = importlib.import_module("nybble")
        rows = ny.quantize(ny.tensor(values), name).codes.numpy().reshape(DISTINCT_ROWS, -1)
    return np.take(rows, rng.integers(DISTINCT_ROWS, size=size[0]), axis=0)


def write_random_gguf(shape: LlamaShape, format_name: str, path: Path) -> None:
    # The temporary file keeps all but one tensor out of memory.
    writer = gguf.GGUFWriter(path, "llama", use_temp_file=True)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(8192)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.mlp_width)
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_rope_dimension_count(shape.width // shape.heads)
    writer.add_rope_freq_base(500000.0)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("none")

    rng = np.random.default_rng(0)
    for name, size in shape.tensors():
        if len(size) == 1:
            writer.add_tensor(f"{name}.weight", np.ones(size, np.float32))
        else:
            stored = gguf.GGMLQuantizationType[format_name.upper()]
            matrix = random_matrix(rng, size, format_name)
            writer.add_tensor(f"{name}.weight", matrix, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
