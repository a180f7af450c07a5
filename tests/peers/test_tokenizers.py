"""Token ids and decoded text, against `tokenizers`, transformers and SentencePiece."""

import json

import gguf
import pytest
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer
from transformers.integrations.gguf.gguf_tokenizer_mapping import GGUF_PRE_TOKENIZER_SPLITS

import nybble as ny
from reference import llama_config, random_model
from vocabularies import (
    PLAIN_TEXTS,
    TEXTS,
    added_token,
    gguf_keys,
    json_of,
    llama2_json,
    metaspace,
    real_vocabulary,
    train_sentencepiece,
    write_json,
)

FAMILIES = ["llama-spm", "llama-bpe", "qwen2", "gpt-2"]


def assert_same(ours, theirs, add_special=False, skips=(False, True)):
    for text in TEXTS:
        ids = theirs.encode(text, add_special_tokens=add_special).ids
        assert ours.encode(text, add_special) == ids, repr(text)
        for skip in skips:
            assert ours.decode(ids, skip) == theirs.decode(ids, skip), repr(text)
    theirs.encode_special_tokens = True
    for text in TEXTS:
        ids = theirs.encode(text, add_special_tokens=False).ids
        assert ours.encode(text, parse_special=False) == ids, repr(text)
    theirs.encode_special_tokens = False


def byte_level_steps(family):
    """With the pattern that transformers has for the family, or else GPT-2's."""
    words = GGUF_PRE_TOKENIZER_SPLITS.get(family)
    steps = [pre_tokenizers.Split(Regex(words), "isolated")] if words else []
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not words)
    return pre_tokenizers.Sequence([*steps, to_bytes])


def original_tokenizer(family):
    """What the family's tokenizer.json does, rebuilt around its real vocabulary."""
    keys = gguf_keys(real_vocabulary(family))
    if family == "llama-spm":
        return Tokenizer.from_str(json.dumps(llama2_json(keys["tokens"], keys["scores"])))
    vocab = {token: index for index, token in enumerate(keys["tokens"])}
    merges = [tuple(merge.split(" ")) for merge in keys["merges"]]
    tokenizer = Tokenizer(models.BPE(vocab, merges, ignore_merges=family == "llama-bpe"))
    if family == "qwen2":
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = byte_level_steps(family)
    tokenizer.decoder = decoders.ByteLevel()
    kinds = zip(keys["tokens"], keys["token_type"], strict=True)
    tokenizer.add_special_tokens([token for token, kind in kinds if kind == gguf.TokenType.CONTROL])
    return tokenizer


def train_byte_level(**options):
    """Trained on uncut text, so that a wrong cut changes the ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        initial_alphabet=alphabet, max_token_length=6, show_progress=False, **options
    )
    tokenizer.train_from_iterator(PLAIN_TEXTS, trainer)
    return tokenizer


@pytest.mark.parametrize("family", FAMILIES)
def test_real_vocabulary(family, tmp_path):
    path = real_vocabulary(family)
    from_gguf = ny.Tokenizer.load(path)

    # The model's own tokenizer wrote these ids.
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = path.with_suffix(".gguf.out").read_text().splitlines()
    assert len(lines) > 40
    for text, line in zip(texts[:-1], lines, strict=True):
        assert from_gguf.encode(text) == list(map(int, line.split())), repr(text)

    original = original_tokenizer(family)
    original.save(str(tmp_path / "tokenizer.json"), pretty=False)
    assert_same(from_gguf, original)
    assert_same(ny.Tokenizer.load(tmp_path), original, add_special=True)


def test_tekken(tmp_path):
    theirs = train_byte_level()
    theirs.pre_tokenizer = byte_level_steps("tekken")
    theirs.model.ignore_merges = True
    model = json.loads(theirs.to_str())["model"]

    writer = gguf.GGUFWriter(tmp_path / "tekken.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("tekken")
    writer.add_token_list(sorted(model["vocab"], key=model["vocab"].get))
    writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    writer.add_bos_token_id(0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert_same(ny.Tokenizer.load(tmp_path / "tekken.gguf"), theirs)


@pytest.fixture(scope="module")
def small_json(tmp_path_factory):
    return json_of(train_sentencepiece(tmp_path_factory.mktemp("sentencepiece")))


def specials(**flags):
    tokens = ("<unk>", "<s>", "</s>")
    return {
        "added_tokens": [added_token(t, i, special=True, **flags) for i, t in enumerate(tokens)]
    }


FORMS = {
    "prepend and replace": {},
    "normalized special tokens": specials(normalized=True),
    "stripping special tokens": specials(lstrip=True, rstrip=True),
    "stripping, with the first space only": specials(rstrip=True) | metaspace("first"),
    "no byte fallback": {"model": {"byte_fallback": False}},
    "unfused unknowns": {"model": {"byte_fallback": False, "fuse_unk": False}},
    "old Metaspace": {
        "normalizer": {"type": "Strip", "strip_left": False, "strip_right": True},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True},
    },
    "Metaspace decoder": metaspace("first", True)
    | {"decoder": metaspace("first", True)["pre_tokenizer"]},
    **{
        f"{scheme}, split {split}": metaspace(scheme, split)
        for scheme in ("first", "always", "never")
        for split in (False, True)
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_sentencepiece_json(form, small_json, tmp_path):
    description = small_json | FORMS[form]
    description["model"] = small_json["model"] | description["model"]
    path = write_json(tmp_path / "tokenizer.json", description)
    ours, theirs = ny.Tokenizer.load(path), Tokenizer.from_file(str(path))
    # `tokenizers` fails to skip a special token that its normalizer has respelled.
    skips = (False,) if form == "normalized special tokens" else (False, True)
    assert_same(ours, theirs, add_special=True, skips=skips)
    assert ours.decode([1, 2], skip_special=True) == ""


def assert_loads_as_transformers(folder):
    ours, theirs = ny.Tokenizer.load(folder), AutoTokenizer.from_pretrained(folder)
    assert_same(ours, theirs.backend_tokenizer, add_special=True)
    assert theirs.eos_token_id in ours.end_tokens


@pytest.mark.parametrize("model_type", ["llama", "mistral"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"legacy": True, "add_prefix_space": None},
        {"legacy": False, "add_bos_token": False, "add_eos_token": True},
        {"add_prefix_space": False},
        {
            "added_tokens_decoder": {
                "2": {"content": "</s>", "special": True, "rstrip": True, "normalized": False}
            }
        },
    ],
    ids=str,
)
def test_llama_settings(model_type, settings, small_json, tmp_path):
    write_json(tmp_path / "tokenizer.json", small_json)
    write_json(tmp_path / "config.json", {"model_type": model_type})
    common = {"tokenizer_class": "LlamaTokenizer", "eos_token": "</s>"}
    write_json(tmp_path / "tokenizer_config.json", common | settings)
    assert_loads_as_transformers(tmp_path)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"add_dummy_prefix": False},
        {"remove_extra_whitespaces": True},
        {"byte_fallback": False, "vocab_size": 400},
        {"bos_id": 2, "eos_id": 0, "unk_id": 1, "control_symbols": ["[INST]"]},
    ],
    ids=str,
)
def test_tokenizer_model_alone(changes, tmp_path):
    theirs = train_sentencepiece(tmp_path, **changes)
    ours = ny.Tokenizer.load(tmp_path)
    assert ours.end_tokens == [theirs.eos_id()]
    # SentencePiece reads no special token in a text, and has its own rules for a literal ▁.
    for text in (text for text in TEXTS if "▁" not in text):
        ids = theirs.encode(text, add_bos=True)
        assert ours.encode(text, add_special=True, parse_special=False) == ids, repr(text)
        if theirs.unk_id() not in ids:
            assert ours.decode(ids, skip_special=True) == theirs.decode(ids), repr(text)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "unigram", "hard_vocab_limit": False}, "Unigram"),
        ({"normalization_rule_name": "nmt_nfkc"}, "precompiled_charsmap"),
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
    ],
)
def test_other_tokenizer_models_are_refused(changes, cause, tmp_path):
    train_sentencepiece(tmp_path, **changes)
    with pytest.raises(ny.FormatError, match=cause):
        ny.Tokenizer.load(tmp_path)


@pytest.mark.parametrize(
    "config",
    [
        {"tokenizer_class": "GPT2Tokenizer"},
        {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True, "add_bos_token": True},
        {"tokenizer_class": "Qwen2Tokenizer", "additional_special_tokens": ["<|im_end|>"]},
    ],
    ids=str,
)
def test_vocab_and_merges_alone(config, tmp_path):
    trained = train_byte_level(special_tokens=["<|endoftext|>", "<|im_end|>"])
    trained.model.save(str(tmp_path))
    write_json(tmp_path / "tokenizer_config.json", config)
    assert_loads_as_transformers(tmp_path)


def test_a_continuation_keeps_its_first_space_and_an_answer_drops_it(small_json, tmp_path):
    vocab = small_json["model"]["vocab"]
    model = random_model(llama_config(vocab_size=len(vocab), tie_word_embeddings=False))
    # One of these two always has the highest logit.
    rows = model.lm_head.weight.detach()
    direction = rows[vocab["▁the"]].clone()
    rows.zero_()
    rows[vocab["▁the"]], rows[vocab["▁a"]] = direction, -direction
    model.save_pretrained(tmp_path)
    theirs = Tokenizer.from_file(str(write_json(tmp_path / "tokenizer.json", small_json)))
    (tmp_path / "chat_template.jinja").write_text("{{ messages[0].content }}:")

    session = ny.Session(ny.Model.load(tmp_path))
    raw = session.generate("Once", raw=True, temperature=0, max_tokens=3)
    assert "Once" + raw.text == theirs.decode(raw.prompt_tokens + raw.tokens)
    answer = session.generate("Once", temperature=0, max_tokens=3)
    assert answer.text == theirs.decode(answer.tokens)
