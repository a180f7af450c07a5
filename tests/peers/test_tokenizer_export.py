"""Tokenizers written as GGUF, against llama.cpp's converter and its tokenizer."""

import json
import sys
from pathlib import Path

import pytest
from tokenizers import Tokenizer

import nybble as ny
from llama_tools import PROGRAMS, SOURCE, output_of
from reference import llama_config
from texts import HARD_TEXTS, PROSE
from vocabularies import (
    TEXTS,
    gguf_keys,
    json_of,
    metaspace,
    real_vocabulary,
    train_sentencepiece,
    write_json,
)

EXPORTER = Path(ny.__file__).parents[2] / "bin/export_tokenizer"
TEXT = PROSE + " ".join(HARD_TEXTS.values())


def export(source, size, path):
    output_of(EXPORTER, source, size, path)
    return path


def converted_keys(folder, path):
    converter = SOURCE / "convert_hf_to_gguf.py"
    output_of(sys.executable, converter, folder, "--vocab-only", "--outfile", path)
    return gguf_keys(path)


def llama_cpp_ids(path):
    text = path.with_suffix(".txt")
    text.write_bytes(TEXT.encode())
    options = ("--ids", "--no-escape", "--log-disable")
    output = output_of(PROGRAMS / "llama-tokenize", "-m", path, "-f", text, *options)
    return json.loads(output.splitlines()[0])


def assert_reads_back(source, path):
    before, after = ny.Tokenizer.load(source), ny.Tokenizer.load(path)
    for text in TEXTS:
        assert after.encode(text, add_special=True) == before.encode(text, add_special=True)
    assert set(before.end_tokens) <= set(after.end_tokens)


def assert_same_keys(ours, theirs, *more):
    for key in ("model", "pre", "tokens", "token_type", "bos_token_id", "eos_token_id", *more):
        assert ours[key] == theirs[key], key
    assert ours.get("chat_template") == theirs.get("chat_template")


def test_byte_level(real_model, tmp_path):
    size = json.loads((real_model / "config.json").read_text())["vocab_size"]
    path = export(real_model, size, tmp_path / "ours.gguf")
    assert_reads_back(real_model, path)
    assert (
        llama_cpp_ids(path)
        == Tokenizer.from_file(str(real_model / "tokenizer.json")).encode(TEXT).ids
    )
    if size > 1000:  # The converter knows no stand-in's pre-tokenizer.
        assert_same_keys(
            gguf_keys(path), converted_keys(real_model, tmp_path / "theirs.gguf"), "merges"
        )


@pytest.mark.parametrize("family", ["llama-spm", "llama-bpe", "qwen2"])
def test_real_vocabulary_is_written_as_it_was_read(family, tmp_path):
    theirs = gguf_keys(real_vocabulary(family))
    path = export(real_vocabulary(family), len(theirs["tokens"]), tmp_path / "ours.gguf")
    assert_same_keys(gguf_keys(path), theirs, *{"merges"} & set(theirs))
    assert_reads_back(real_vocabulary(family), path)


def test_sentencepiece(tmp_path):
    folder = tmp_path / "model"
    llama_config(
        vocab_size=648, bos_token_id=1, eos_token_id=2, architectures=["LlamaForCausalLM"]
    ).save_pretrained(folder)
    processor = train_sentencepiece(folder)
    write_json(folder / "added_tokens.json", {"<extra>": 641})
    write_json(folder / "tokenizer_config.json", {"chat_template": "{{ bos_token }}"})
    path = export(folder, 648, tmp_path / "ours.gguf")
    assert_reads_back(folder, path)
    assert llama_cpp_ids(path) == processor.encode(TEXT, add_bos=True)
    assert_same_keys(gguf_keys(path), converted_keys(folder, tmp_path / "theirs.gguf"))

    # From merges, where the converter gives every piece the same score.
    for form in ({}, metaspace("first")):
        source = write_json(tmp_path / "tokenizer.json", json_of(processor) | form)
        assert_reads_back(source, export(source, 640, path))
        assert llama_cpp_ids(path) == processor.encode(TEXT, add_bos=True)
