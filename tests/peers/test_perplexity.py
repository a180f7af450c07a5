"""Perplexity on files that llama.cpp quantized, against its own on the same text and windows."""

import re
from pydoc_data.topics import topics

import pytest

import nybble as ny
from llama_tools import llama

CONTEXT, WINDOWS = 256, 4


@pytest.fixture(scope="session")
def prose(tmp_path_factory):
    """Pages of Python's language reference."""
    path = tmp_path_factory.mktemp("prose") / "reference.txt"
    path.write_text(topics["objects"] + topics["naming"] + topics["exceptions"], encoding="utf-8")
    return path


def llama_perplexity(model, text):
    windows = ("--ctx-size", CONTEXT, "--batch-size", CONTEXT, "--chunks", WINDOWS)
    output = llama("perplexity", "--model", model, "--file", text, "--no-warmup", *windows)
    return map(float, re.search(r"Final estimate: PPL = (\S+) \+/- (\S+)", output).groups())


@pytest.mark.parametrize("mix", ["Q4_0", "Q4_K_M"])
def test_perplexity_of_llama_cpp_files(real_gguf, prose, tmp_path, mix):
    quantized = tmp_path / "model.gguf"
    llama("quantize", real_gguf, quantized, mix)
    perplexity, error = llama_perplexity(quantized, prose)
    got = ny.evaluate(quantized, prose, context=CONTEXT, max_tokens=CONTEXT * WINDOWS)
    assert got.perplexity == pytest.approx(perplexity, rel=0.01)
    assert got.perplexity_error == pytest.approx(error, rel=0.02)
