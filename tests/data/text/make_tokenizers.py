"""Writes tokenizers.json: what `tokenizers` makes of some texts, with many pipelines."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

Json = dict[str, Any]

TEXTS = [
    "",
    "Hello, world! It's the theatre; they'LL say we'Ve paid 1234567 or 3.14.",
    "  two  spaces\t\ttabs \r\n\r\n  \n end  ",
    "no\u00a0break \u180e\u180e mongolian \u3000\u3000wide \x85\x85next \x1c\x1cfile \0",
    "caf\u00e9 cafe\u0301 q\u0307\u0323 \ufb01n \u212b İstanbul \u1112\u1161\u11ab \ud558\u11a7",
    "Привет, 世界。こんにちは ١٢٣ ½² 🙂👩‍👩‍👧",
    "--a--b-c - d-",
    "<s>a<s><s>x <s </s>",
    "a  <left>  b  <right> \n c <right> <left> word swordfish word_ (word) LOUD loud",
]

LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]


def train_model() -> Json:
    """Merges that cross every kind of boundary, so that a wrong cut changes the ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        initial_alphabet=alphabet, max_token_length=6, show_progress=False
    )
    plain = [text.replace("s>", "") for text in TEXTS]  # <s> and </s> are added tokens only.
    tokenizer.train_from_iterator([*plain, "\n" * 8, "a" * 8], trainer)
    model = json.loads(tokenizer.to_str())["model"]
    model["vocab"]["Ġtheatre"] = len(model["vocab"])  # No merge makes it.
    return model


def byte_level(use_regex: bool = True, add_prefix_space: bool = False) -> Json:
    flags = {"add_prefix_space": add_prefix_space, "trim_offsets": True, "use_regex": use_regex}
    return {"type": "ByteLevel", **flags}


def before_bytes(step: Json, use_regex: bool = False) -> Json:
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [step, byte_level(use_regex)]}}


def split(pattern: Json, behavior: str = "Isolated", invert: bool = False) -> Json:
    step = {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}
    return before_bytes(step)


def digits(individually: bool, use_regex: bool) -> Json:
    return before_bytes({"type": "Digits", "individual_digits": individually}, use_regex)


def added(content: str, token_id: int, *flags: str) -> Json:
    names = ["special", "normalized", "single_word", "lstrip", "rstrip"]
    return {"id": token_id, "content": content} | {name: name in flags for name in names}


def template(before: Json, after: Json) -> Json:
    def specials(ids: Json) -> list[Json]:
        return [{"SpecialToken": {"id": name, "type_id": 0}} for name in ids]

    single = [*specials(before), {"Sequence": {"id": "A", "type_id": 0}}, *specials(after)]
    table = {
        name: {"id": name, "ids": [i], "tokens": [name]} for name, i in (before | after).items()
    }
    return {"type": "TemplateProcessing", "single": single, "pair": single, "special_tokens": table}


def pipelines(model: Json) -> dict[str, Json]:
    """Each is a JSON merge patch of the base tokenizer."""
    bos = len(model["vocab"])
    processors = [byte_level(), template({"<s>": bos}, {})]
    lowercase = {"type": "Sequence", "normalizers": [{"type": "NFKD"}, {"type": "Lowercase"}]}
    return {
        "gpt-2": {},
        "smollm": digits(individually=True, use_regex=True),
        "llama-bpe": split({"Regex": LLAMA3_WORDS})
        | {"model": {"ignore_merges": True}}
        | {"post_processor": {"type": "Sequence", "processors": processors}},
        "qwen2": split({"Regex": LLAMA3_WORDS.replace("{1,3}", "")})
        | {"normalizer": {"type": "NFC"}},
        "tokens on both sides": {"post_processor": template({"<s>": bos}, {"</s>": bos + 1})},
        "prefix space": {"pre_tokenizer": byte_level(add_prefix_space=True)},
        "runs of digits": digits(individually=False, use_regex=False),
        "empty matches": split({"Regex": "[a-e]*"}, "MergedWithNext"),
        "scripts and word characters": split({"Regex": r"\p{Han}+|\w+"}, "Removed", invert=True),
        "a literal that looks like a pattern": split({"String": "."}),
        "characters outside the vocabulary": {"pre_tokenizer": None},
        "an unknown token": {"pre_tokenizer": None, "model": {"unk_token": "?"}},
        "fused unknowns": {"pre_tokenizer": None, "model": {"unk_token": "?", "fuse_unk": True}},
        "added tokens": {
            "normalizer": lowercase,
            "added_tokens": [
                added("<s>", bos, "special"),
                added("<s>x", bos + 1),
                added("<left>", bos + 2, "lstrip"),
                added("<right>", bos + 3, "rstrip", "special"),
                added("word", model["vocab"].get("word", bos + 4), "single_word"),
                added("Loud", bos + 99, "normalized"),  # The id in the file does not count.
            ],
        },
        **{form: {"normalizer": {"type": form}} for form in ["NFD", "NFKC"]},
        **{name: split({"String": "-"}, name) for name in BEHAVIORS},
        **{f"{name}, inverted": split({"Regex": "-"}, name, invert=True) for name in BEHAVIORS},
    }


def patched(base: Any, patch: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(patch, dict):
        return patch
    return base | {key: patched(base.get(key), value) for key, value in patch.items()}


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def main() -> None:
    model = train_model()
    size = len(model["vocab"])
    base = {
        "added_tokens": [added("<s>", size, "special"), added("</s>", size + 1, "special")],
        "pre_tokenizer": byte_level(),
        "decoder": byte_level(),
        "model": model,
    }
    rows = []
    for name, patch in pipelines(model).items():
        tokenizer = Tokenizer.from_str(json.dumps(patched(base, patch)))
        ids = [tokenizer.encode(text, add_special_tokens=True).ids for text in TEXTS]
        case = {"patch": patch, "ids": ids}
        if name == "added tokens":
            case["without_special"] = tokenizer.decode_batch(ids, skip_special_tokens=True)
        rows.append(f"{compact(name)}:{compact(case)}")
    head = f'{{"texts":{json.dumps(TEXTS)},\n"base":{compact(base)},\n"pipelines":{{\n'
    output = Path(__file__).with_name("tokenizers.json")
    output.write_text(head + ",\n".join(rows) + "\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
