import pytest

from support.model_config import edit_config
from support.programs import nybble, nybble_json
from support.small_tokenizer import read_tokenizer
from support.tiny_llama import CONTEXT

PROMPT = "Why is the sky blue?"
GREEDY = ("--temperature", 0)


def generate(model, *options, count=16):
    return nybble_json("generate", model, "-p", PROMPT, "--max-tokens", count, *options)


def tokens(model, *options):
    return generate(model, *options)["tokens"]


def test_reports_the_prompt_and_only_the_new_tokens(model):
    tokenizer = read_tokenizer(model)
    report = generate(model, "--raw", *GREEDY)
    assert report["prompt_tokens"] == tokenizer.encode(PROMPT).ids
    assert len(report["tokens"]) == 16
    assert report["text"] == tokenizer.decode(report["tokens"])


def test_applies_the_chat_template_unless_raw(model):
    chat = f"<|start|>user\n{PROMPT}<|end|>\n<|start|>assistant\n"
    assert generate(model, *GREEDY)["prompt_tokens"] == read_tokenizer(model).encode(chat).ids


def test_streams_only_the_text_to_standard_output(model):
    result = nybble("generate", model, "-p", PROMPT, "--max-tokens", 16, *GREEDY)
    assert result.stdout.rstrip("\n") == generate(model, *GREEDY)["text"].rstrip("\n")
    assert "tokens" in result.stderr


def test_a_seed_fixes_the_sample(model):
    first, again, other = (tokens(model, "--temperature", 1, "--seed", s) for s in (1, 1, 2))
    assert first == again
    assert first != other


@pytest.mark.parametrize(
    "options",
    [
        ("--temperature", 0, "--seed", 5),
        ("--temperature", 1, "--top-k", 1),
        ("--temperature", 1, "--top-p", 1e-6),
    ],
    ids=["temperature", "top-k", "top-p"],
)
def test_sampling_from_one_candidate_is_greedy(model, options):
    assert tokens(model, *options) == tokens(model, *GREEDY)


@pytest.mark.parametrize("format_name", ["f32", "f16", "bf16", "int8", "q8_0", "Q4_0"])
def test_threads_and_batches_change_no_token(model, format_name):
    options = ("--format", format_name, "--temperature", 1, "--seed", 3)
    assert tokens(model, *options, "--threads", 1) == tokens(
        model, *options, "--threads", 3, "--batch", 5
    )


def test_quantizing_takes_effect(model):
    # Four bits are coarse enough to turn a random model to another token.
    assert (
        generate(model, *GREEDY, "--raw", count=64)["tokens"]
        != (generate(model, *GREEDY, "--raw", "--format", "q4_0", count=64)["tokens"])
    )


def test_stops_at_the_end_token(model, model_copy):
    unstopped = tokens(model, *GREEDY)
    end = unstopped[5]
    edit_config(model_copy, eos_token_id=end)
    stopped = tokens(model_copy, *GREEDY)
    assert [token for token in stopped if token != end] == unstopped[: unstopped.index(end)]


def test_stops_when_the_context_is_full(model):
    report = generate(model, "--raw", *GREEDY, count=10 * CONTEXT)
    # The last token is never fed back, so it needs no position.
    assert len(report["prompt_tokens"]) + len(report["tokens"]) in (CONTEXT, CONTEXT + 1)


# P-7
def test_every_format_generates_and_reports_its_real_bits(model):
    listed = {row["name"]: row["bits_per_value"] for row in nybble_json("formats")["formats"]}
    real = {
        name: generate(model, *GREEDY, "--format", name, count=2)["bits_per_weight"]
        for name in listed
    }
    # Norms stay float32, and rows too short for a block of 256 get a wider format.
    assert all(real[name] > listed[name] - 0.01 for name in listed)
    assert real["q4_0"] == pytest.approx(4.5, abs=0.2)
    assert real["q2_k"] > 4
