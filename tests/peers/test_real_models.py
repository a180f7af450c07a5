"""Real models against tokenizers and transformers."""

import numpy as np
import pytest
from transformers import AutoTokenizer

from reference import load_model, reference_greedy, reference_logits, relative_error, round_weights
from support.programs import nybble_json
from support.small_tokenizer import read_tokenizer
from texts import HARD_TEXTS, PROSE

FLOAT32 = ("--format", "f32", "--kv", "f32")
QUESTION = "Write a long story about a lighthouse keeper."


@pytest.fixture(scope="session")
def peer_model(real_model):
    return load_model(real_model)


@pytest.fixture(scope="session")
def tokenizer(real_model):
    return read_tokenizer(real_model)


def prompt_ids(model, text, *options):
    return nybble_json("generate", model, "-p", text, "--max-tokens", 1, *options)["prompt_tokens"]


@pytest.mark.parametrize("text", HARD_TEXTS.values(), ids=HARD_TEXTS)
def test_token_ids(real_model, tokenizer, text):
    assert prompt_ids(real_model, text, "--raw") == tokenizer.encode(text).ids


@pytest.mark.parametrize("text", [QUESTION, " {{ 'é' }}\n"], ids=["plain", "like a template"])
def test_chat_prompt_ids(real_model, text):
    peer = AutoTokenizer.from_pretrained(real_model)
    prompt = text
    # GPT-2 has no template, and takes the text as it is.
    if peer.chat_template:
        messages = [{"role": "user", "content": text}]
        prompt = peer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    assert prompt_ids(real_model, text) == peer.encode(prompt, add_special_tokens=False)


def test_float32_logits(real_model, peer_model, tokenizer, nybble_logits):
    # More than one tile of keys.
    ids = tokenizer.encode(PROSE * 4).ids[:300]
    got = nybble_logits(real_model, ids, format="f32", kv="f32")
    assert relative_error(got, reference_logits(peer_model, ids)) < 1e-3


@pytest.mark.parametrize(
    "prompt", [("-p", "Once upon a time, a", "--raw"), ("-p", QUESTION)], ids=["raw", "chat"]
)
def test_greedy_tokens(real_model, peer_model, tokenizer, prompt):
    greedy = ("--temperature", 0, "--max-tokens", 32)
    report = nybble_json("generate", real_model, *prompt, *greedy, *FLOAT32)
    assert len(report["tokens"]) == 32
    assert report["tokens"] == reference_greedy(peer_model, report["prompt_tokens"], 32)
    assert report["text"] == tokenizer.decode(report["tokens"])


@pytest.mark.parametrize("format_name", ["q8_0", "q4_0"])
def test_quantized_logits(real_model, tokenizer, nybble_logits, format_name):
    ids = tokenizer.encode(PROSE).ids
    want = reference_logits(round_weights(load_model(real_model), format_name), ids)
    options = {"format": format_name, "kv": "f32"}
    with_floats = nybble_logits(real_model, ids, activations="float", **options)
    assert relative_error(with_floats, want) < 1e-3
    # Rounded activations turn up to one token in ten; after a fault next to none would agree.
    with_int8 = nybble_logits(real_model, ids, activations="int8", **options)
    assert np.mean(with_int8.argmax(-1) == want.argmax(-1)) > 0.8


@pytest.mark.parametrize("format_name", ["f32", "q8_0", "q4_0"])
def test_threads_and_batches_change_no_bit(real_model, tokenizer, nybble_logits, format_name):
    # Past two tiles of keys, and no multiple of a batch or a register tile.
    ids = tokenizer.encode(PROSE * 8).ids[:601]
    assert len(ids) == 601
    whole = nybble_logits(real_model, ids, format=format_name, threads=1, batch=len(ids))
    assert np.isfinite(whole).all()
    for threads, batch in [(8, 7), (3, 1)]:
        got = nybble_logits(real_model, ids, format=format_name, threads=threads, batch=batch)
        positions = np.flatnonzero((got.view(np.uint32) != whole.view(np.uint32)).any(axis=-1))
        assert positions.size == 0, f"{threads} threads, batches of {batch}: differs at {positions}"


@pytest.mark.parametrize("format_name", ["q4_0", "nvfp4"])
def test_webgpu_logits(real_model, tokenizer, nybble_logits, format_name):
    ids = tokenizer.encode(PROSE).ids[:13]
    options = {"format": format_name, "activations": "float"}
    want = nybble_logits(real_model, ids, **options)
    # A prompt, and then one token as generation feeds it.
    got = nybble_logits(real_model, ids, device="webgpu", batch=12, **options)
    assert max(map(relative_error, got, want)) < 1e-2
