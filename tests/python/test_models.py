"""Tokenizers, models, sessions and the command, on a tiny random Llama."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import nybble as ny
from support.programs import nybble_json
from support.small_tokenizer import END_ID, VOCABULARY_SIZE, read_tokenizer
from support.tiny_llama import CONTEXT

GREEDY = {"temperature": 0, "max_tokens": 12}
COMMAND = [sys.executable, "-m", "nybble"]


@pytest.fixture(scope="module")
def model(model_folder):
    return ny.Model.load(model_folder)


def test_tokenizer(model_folder):
    tokenizer, text = ny.Tokenizer.load(model_folder), "The fox\0 says héllo 🦊"
    ids = tokenizer.encode(text)
    assert ids == read_tokenizer(model_folder).encode(text).ids
    assert all(tokenizer.decode(same) == text for same in (ids, np.array(ids), ny.tensor(ids)))
    stream = ny.TextStream(tokenizer)
    assert "".join(map(stream.push, ids)) + stream.finish() == text
    assert (tokenizer.vocabulary_size, tokenizer.end_tokens) == (VOCABULARY_SIZE, [END_ID])

    messages = [{"role": "user", "content": "Hi"}]
    chat = tokenizer.apply_chat_template(messages)
    assert chat == "<|start|>user\nHi<|end|>\n<|start|>assistant\n"
    assert tokenizer.encode_chat(messages) == tokenizer.encode(chat)


def test_options_that_would_be_ignored_are_refused(model):
    messages, render = [{"role": "user", "content": "Hi"}], model.tokenizer.apply_chat_template
    assert render(messages, tokenize=False) == render(messages)
    for name, value in [("tokenize", True), ("return_tensors", "pt")]:
        with pytest.raises(ny.ValueError, match=name):
            render(messages, **{name: value})
        with pytest.raises(ny.ValueError, match=name):
            ny.Session(model).generate(messages, variables={name: value})
    assert render([{**messages[0], "tool_calls": None}]) == render(messages)
    with pytest.raises(ny.ValueError, match="tool_calls"):
        render([{**messages[0], "tool_calls": [{"name": "clock"}]}])
    with pytest.raises(ny.ValueError, match="got raw"):
        ny.Session(model).generate(messages, raw=True)


def test_logits_agree_with_a_session(model):
    ids, session = [5, 9, 200, 7], ny.Session(model)
    logits = model.logits(ids, batch=3)
    assert (logits.shape, logits.dtype) == ((4, VOCABULARY_SIZE), "float32")
    assert ny.array_equal(session.feed(ids), logits[-1])
    session.truncate(1)
    assert ny.array_equal(session.feed([9]), logits[1])
    assert session.tokens == [5, 9]
    assert model.info.context_length == CONTEXT


def test_generation_is_the_commands(model_folder):
    pieces = []
    session = ny.Session(ny.Model.load(model_folder, format="q8_0", activations="float", kv="f32"))
    result = session.generate(
        "Why?", pieces.append, seed=4, temperature=1.5, top_k=9, top_p=0.9, max_tokens=12
    )
    options = "--format q8_0 --activations float --kv f32 --seed 4"
    options += " --temperature 1.5 --top-k 9 --top-p 0.9 --max-tokens 12"
    report = nybble_json("generate", model_folder, "-p", "Why?", *options.split())
    assert (result.tokens, result.prompt_tokens) == (report["tokens"], report["prompt_tokens"])
    assert "".join(pieces) == result.text == str(result) == report["text"]
    as_messages = session.generate([{"role": "user", "content": "Why?"}], max_tokens=1)
    assert as_messages.prompt_tokens == result.prompt_tokens


@pytest.mark.parametrize(
    ("answer", "reason"), [(False, "cancelled"), (0, "max_tokens"), (None, "max_tokens")]
)
def test_only_false_cancels(model, answer, reason):
    assert ny.Session(model).generate("Hi", lambda _: answer, **GREEDY).stop_reason == reason


def test_progress(model, model_folder):
    heard = []
    model.logits([1, 2, 3], batch=2, progress=heard.append)
    assert [(step.done, step.total) for step in heard] == [(2, 3), (3, 3)]
    with pytest.raises(ny.Cancelled):
        ny.Model.load(model_folder, progress=lambda _: False)


def test_a_session_survives_its_callback(model):
    session = ny.Session(model)
    want = session.generate("Hi", **GREEDY).tokens
    for callback, error in [
        (lambda _: 1 / 0, ZeroDivisionError),
        (lambda _: session.truncate(0), ny.ContextError),
        (lambda _: session.generate("Hi"), ny.ContextError),
    ]:
        for keyword in ("on_token", "progress"):
            with pytest.raises(error):
                session.generate("Hi", **GREEDY, **{keyword: callback})
            assert session.generate("Hi", **GREEDY).tokens == want


def test_ctrl_c_stops_a_model(model_folder, run_python):
    # Neither callback runs Python code, so only nybble can notice the signal.
    output = run_python(f"""
        import signal
        session = ny.Session(ny.Model.load({str(model_folder)!r}))
        pieces = []
        signal.signal(signal.SIGALRM, lambda *_: pieces and signal.default_int_handler(0, None))
        signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
        try:
            session.generate("Hi", pieces.append, raw=True, temperature=0)
        except KeyboardInterrupt:
            pieces.clear()
            signal.setitimer(signal.ITIMER_REAL, 0)
            print(len(session.tokens))
    """)
    assert int(output) < CONTEXT


def test_command(model_folder):
    arguments = ["generate", str(model_folder), "-p", "é", "--seed", "1", "--max-tokens", "4"]
    report = json.loads(subprocess.check_output([*COMMAND, *arguments, "--json"]))
    assert report["tokens"] == nybble_json(*arguments)["tokens"]
    assert subprocess.run([*COMMAND, "nonsense"], capture_output=True).returncode == 2
    assert (
        subprocess.run([*COMMAND, "generate", b"\xff", "-p", "a"], capture_output=True).returncode
        == 1
    )


def test_ctrl_c_stops_the_command(model_folder):
    endless = ["bench", model_folder, "--prompt", "8", "--generate", "8", "--repeat", "100000000"]
    with subprocess.Popen(
        [*COMMAND, *endless],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stderr.readline()  # Its first report of progress.
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()
