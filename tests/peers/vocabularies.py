"""Real vocabularies from llama.cpp's source, small trained ones, and texts to try them on."""

import io
import json
import random

import sentencepiece
from transformers.integrations.gguf.reader import read_gguf_metadata
from transformers.tokenization_utils_base import generate_merges

from llama_tools import SOURCE
from texts import HARD_TEXTS, PROSE


def _shuffled_texts():
    """Fragments of the hard texts in any order, so that each kind of character meets each other."""
    rng = random.Random(7)
    whole = " ".join(HARD_TEXTS.values()) + PROSE
    fragments = [whole[i : i + rng.randint(1, 6)] for i in range(0, len(whole), 3)]
    return ["".join(rng.choices(fragments, k=12)) for _ in range(150)]


PLAIN_TEXTS = [*HARD_TEXTS.values(), PROSE, "", " ", " a", "▁a ▁", "<0x0A>", *_shuffled_texts()]
MARKED_TEXTS = ["<s>[INST] a [/INST] b</s><s> c", "a </s> b<unk>", "<s></s>", " <s>  a"]
TEXTS = PLAIN_TEXTS + MARKED_TEXTS


def real_vocabulary(name):
    return SOURCE / f"models/ggml-vocab-{name}.gguf"


def gguf_keys(path):
    """A file's keys "tokenizer.*", without that prefix or "ggml."."""
    metadata, _ = read_gguf_metadata(str(path), ("tokenizer.ggml.tokens", "tokenizer.ggml.merges"))
    return {
        key.removeprefix("tokenizer.").removeprefix("ggml."): value
        for key, value in metadata.items()
        if key.startswith("tokenizer.")
    }


def write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")
    return path


def train_sentencepiece(folder, **changes):
    """Writes a tokenizer.model with Llama 2's settings."""
    settings = {
        "model_type": "bpe",
        "vocab_size": 640,
        "byte_fallback": True,
        "character_coverage": 0.98,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
        "split_digits": True,
        "num_threads": 1,
        "minloglevel": 2,
    }
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([PROSE, *HARD_TEXTS.values()]),
        model_writer=model,
        **settings | changes,
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def added_token(content, id_=0, **flags):
    names = ("special", "normalized", "lstrip", "rstrip", "single_word")
    return {"id": id_, "content": content} | dict.fromkeys(names, False) | flags


def llama2_json(pieces, scores):
    """A tokenizer.json laid out as Llama 2's is."""
    vocab = {piece: index for index, piece in enumerate(pieces)}
    bos, text = (
        {"SpecialToken": {"id": "<s>", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    )
    return {
        "added_tokens": [added_token(pieces[i], i, special=True) for i in range(3)],
        "normalizer": {
            "type": "Sequence",
            "normalizers": [
                {"type": "Prepend", "prepend": "▁"},
                {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
            ],
        },
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [bos, text],
            "pair": [bos, text],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
        },
        "decoder": {
            "type": "Sequence",
            "decoders": [
                {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
                {"type": "ByteFallback"},
                {"type": "Fuse"},
                {"type": "Strip", "content": " ", "start": 1, "stop": 0},
            ],
        },
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "fuse_unk": True,
            "byte_fallback": True,
            "vocab": vocab,
            "merges": generate_merges(vocab, dict(zip(pieces, scores, strict=True))),
        },
    }


def json_of(processor):
    ids = range(processor.vocab_size())
    return llama2_json(
        [processor.id_to_piece(i) for i in ids], [processor.get_score(i) for i in ids]
    )


def metaspace(scheme, split=False):
    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}
    return {"normalizer": None, "pre_tokenizer": step}
