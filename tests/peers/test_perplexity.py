"""Perplexity on files that llama.cpp quantized, against its own on the same text and windows."""

import re

import pytest

import nybble as ny
from llama_tools import WINDOWS, llama, llama_perplexity, llama_scores


@pytest.mark.parametrize("mix", ["Q4_0", "Q4_K_M"])
def test_perplexity_of_llama_cpp_files(real_gguf, prose, tmp_path, mix):
    quantized = tmp_path / "model.gguf"
    llama("quantize", real_gguf, quantized, mix)
    perplexity, error = llama_perplexity(quantized, prose)
    got = ny.evaluate(quantized, prose, **WINDOWS)
    assert got.perplexity == pytest.approx(perplexity, rel=0.01)
    assert got.perplexity_error == pytest.approx(error, rel=0.02)


def test_int8_activations_cost_no_more_than_llama_cpps(real_gguf, prose, tmp_path):
    quantized, decoded, logits = (tmp_path / name for name in ("q.gguf", "f32.gguf", "logits"))
    llama("quantize", real_gguf, quantized, "Q4_0")
    # llama.cpp rounds no activations for float32 weights, nor for batches that it gives to BLAS.
    llama("quantize", "--allow-requantize", quantized, decoded, "F32")
    options = (prose, "--kl-divergence-base", logits)
    llama_scores(decoded, *options)
    output = llama_scores(quantized, *options, "--kl-divergence", "--ubatch-size", 16)
    theirs = float(re.search(r"Mean +KLD: +(\S+)", output).group(1))
    rounded, exact = (ny.Model.load(quantized, activations=name) for name in ("int8", "float"))
    ours = ny.evaluate(rounded, prose, exact, **WINDOWS)
    print(ours, theirs)
    # For most matrices both round by one rule, so they differ by chance.
    assert 0 < ours.kl_divergence < theirs + 3 * ours.kl_divergence_error
