"""A model whose text files were saved by a Windows editor works like a clean one."""

import json

import pytest

from support.programs import nybble_json

TEMPLATE = "{% for message in messages %}\né: {{ message.content }}\n{% endfor %}\n"


@pytest.mark.parametrize(
    ("encoding", "mark"),
    [("utf-8", ""), ("utf-8", "\ufeff")]
    + [(encoding, mark) for encoding in ("utf-16-le", "utf-16-be") for mark in ("", "\ufeff")],
    ids=ascii,
)
def test_same_answer(model_copy, encoding, mark):
    call = ("generate", model_copy, "-p", "Hello", "--temperature", 0, "--max-tokens", 8)
    (model_copy / "chat_template.jinja").write_text(TEMPLATE, "utf-8")
    end = nybble_json(*call)["tokens"][2]
    (model_copy / "generation_config.json").write_text(json.dumps({"eos_token_id": end}, indent=2))
    want = nybble_json(*call)
    assert want["tokens"][-1] == end

    for path in [*model_copy.glob("*.json"), model_copy / "chat_template.jinja"]:
        path.write_text(mark + path.read_text("utf-8"), encoding, newline="\r\n")
    got = nybble_json(*call)
    assert (got["prompt_tokens"], got["tokens"]) == (want["prompt_tokens"], want["tokens"])
