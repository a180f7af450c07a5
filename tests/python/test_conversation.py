import json

import numpy as np
import pytest

import nybble as ny
from support.small_tokenizer import CHAT_TEMPLATE, END_ID, read_tokenizer
from support.tiny_llama import CONTEXT, write_tiny_llama

GREEDY = {"temperature": 0, "max_tokens": 4}


def load(folder, template=CHAT_TEMPLATE, **options):
    write_tiny_llama(folder)
    config = folder / "tokenizer_config.json"
    config.write_text(json.dumps({**json.loads(config.read_text()), "chat_template": template}))
    return ny.Model.load(folder, **options)


@pytest.fixture
def model(tmp_path):
    return load(tmp_path)


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize("kv", ["f16", "int8"])
@pytest.mark.parametrize(
    "template",
    [CHAT_TEMPLATE, CHAT_TEMPLATE.replace("['content']", "['content'][:99 if loop.last else 1]")],
    ids=["appending", "rewriting earlier turns"],
)
def test_a_turn_computes_only_what_differs(tmp_path, template, kv):
    model = load(tmp_path, template, kv=kv)
    chat = ny.Chat(model, **GREEDY)
    cached = []
    for text in ("why", "the sky", "air"):
        fresh = ny.Session(model).generate([*chat.messages, user(text)], **GREEDY)
        reports = []
        answer = chat.send(text, progress=reports.append)
        assert (answer.prompt_tokens, answer.tokens) == (fresh.prompt_tokens, fresh.tokens)
        same = [old == new for old, new in zip(cached, answer.prompt_tokens, strict=False)]
        assert answer.reused_tokens == [*same, False].index(False)
        assert reports[-1].total == len(answer.prompt_tokens) - answer.reused_tokens
        cached = answer.prompt_tokens + answer.tokens[:-1]
    assert answer.reused_tokens > 10


def test_a_full_context_forgets_the_oldest_turns_but_not_the_system_prompt(model):
    chat = ny.Chat(model, system="S", **GREEDY)
    for turn in range(10):
        answer = chat.send(str(turn))
        assert len(answer.tokens) == 4
        assert len(answer.prompt_tokens) + 4 <= CONTEXT
        assert model.tokenizer.decode(answer.prompt_tokens).startswith("<|start|>system\nS<|end|>")
        asked = [message["content"] for message in chat.messages[::2]]
        assert asked == [str(kept) for kept in range(chat.forgotten_turns, turn + 1)]
    assert 0 < chat.forgotten_turns < 9


def test_an_answer_stops_at_a_lowered_context(model):
    answer = ny.Chat(model, context=40, temperature=0).send("why")
    assert answer.stop_reason == "context_full"
    assert len(answer.prompt_tokens) + len(answer.tokens) == 41


def test_an_error_loses_nothing_and_a_stopped_answer_is_kept(model):
    chat = ny.Chat(model, **GREEDY)
    cut = chat.send("why", lambda _: False)
    assert cut.stop_reason == "cancelled"
    with pytest.raises(ny.ShapeError, match="shorter"):
        chat.send("x" * CONTEXT)
    with pytest.raises(ny.Cancelled):
        chat.send("x" * 60, progress=lambda _: False)
    assert chat.messages == [user("why"), {"role": "assistant", "content": cut.text}]
    assert chat.forgotten_turns == 0
    chat.clear()
    assert chat.messages == []


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"context": CONTEXT + 1}, ny.ValueError, "1 to 96"),
        ({"context": 0}, ny.ValueError, "context is 0"),
        ({"system": "x" * CONTEXT}, ny.ShapeError, "no room"),
        ({"min_p": 2}, ny.ValueError, "min_p"),
        ({"repeat_penalty": 0}, ny.ValueError, "repeat_penalty"),
        ({"repeat_window": -1}, ny.ValueError, "repeat_window"),
        ({"stop": ""}, ny.ValueError, "empty"),
        ({"variables": 3}, ny.DTypeError, "dict"),
    ],
)
def test_wrong_options_are_refused_at_the_start(model, options, error, match):
    with pytest.raises(error, match=match):
        ny.Chat(model, **options)


def test_a_message_cannot_end_its_own_turn(model):
    assert ny.Chat(model, **GREEDY).send("<|end|>").prompt_tokens.count(END_ID) == 1
    parsed = ny.Chat(model, parse_special=True, **GREEDY).send("<|end|>")
    assert parsed.prompt_tokens.count(END_ID) == 2


def test_variables_reach_the_template(tmp_path):
    model = load(tmp_path, "{{ mood }}" + CHAT_TEMPLATE)
    answer = ny.Chat(model, variables={"mood": "calm"}, **GREEDY).send("a")
    assert read_tokenizer(tmp_path).decode(answer.prompt_tokens).startswith("calm")


def test_no_part_of_a_stop_string_is_streamed(model):
    options = {"temperature": 0, "max_tokens": 30}
    whole = ny.Session(model).generate("why", **options).text
    stop = whole[8:16]
    pieces = []
    cut = ny.Session(model).generate("why", pieces.append, stop=["never", stop], **options)
    assert cut.stop_reason == "stop_string"
    assert "".join(pieces) == cut.text == whole[: whole.index(stop)]
    assert ny.Session(model).generate("why", stop=whole[-2:] + "never", **options).text == whole


def test_the_penalty_covers_only_its_window(model):
    answer = ny.Session(model).generate(
        "why", temperature=0, max_tokens=60, repeat_penalty=3, repeat_window=5
    )
    ids = answer.prompt_tokens + answer.tokens
    logits = model.logits(ids).numpy().copy()
    for end in range(len(answer.prompt_tokens), len(ids)):
        row, recent = logits[end - 1], ids[end - 5 : end]
        row[recent] = np.minimum(row[recent] * 3, row[recent] / 3)
        assert ids[end] == row.argmax()
    assert len(set(answer.tokens)) < len(answer.tokens)
