"""Perplexity on files that llama.cpp quantized, against its own on the same text and windows."""

import pytest

import nybble as ny
from llama_tools import WINDOWS, llama, llama_perplexity


@pytest.mark.parametrize("mix", ["Q4_0", "Q4_K_M"])
def test_perplexity_of_llama_cpp_files(real_gguf, prose, tmp_path, mix):
    quantized = tmp_path / "model.gguf"
    llama("quantize", real_gguf, quantized, mix)
    perplexity, error = llama_perplexity(quantized, prose)
    got = ny.evaluate(quantized, prose, **WINDOWS)
    assert got.perplexity == pytest.approx(perplexity, rel=0.01)
    assert got.perplexity_error == pytest.approx(error, rel=0.02)
