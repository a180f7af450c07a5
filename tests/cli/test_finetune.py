import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import nybble as ny
from support.model_config import edit_config
from support.mpi import mpirun
from support.programs import BIN, nybble, nybble_json
from support.small_tokenizer import read_tokenizer

WORDS = ["quick", "brown", "fox", "jumps", "over", "lazy", "dog", "sky", "blue", "air"]
RECORDS = [{"prompt": f"{a} {b}?", "completion": f"[{b}]"} for a in WORDS for b in WORDS[:4]]
QUICK = ("--lr", 0.01, "--rank", 4, "--threads", 1)
WEIGHTS = "adapter_model.safetensors"


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("data") / "data.jsonl", RECORDS)


@pytest.fixture(scope="module")
def adapter(model, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    tune(model, data, folder, "--steps", 30)
    return folder


def command(model, data, output, *options):
    return ["finetune", model, "--data", data, "-o", output, *QUICK, *options]


def tune(*arguments):
    return nybble_json(*command(*arguments))


def logits(model, **options):
    return ny.Model.load(model, activations="float", kv="f32", **options).logits(range(40)).numpy()


@pytest.mark.parametrize("format_name", ["q4_0", "nvfp4"])
def test_the_held_out_loss_falls(model, data, tmp_path, format_name):
    options = ("--format", format_name, "--steps", 40, "--validation", 0.1)
    report = tune(model, data, tmp_path, *options)
    assert (len(report["losses"]), report["validation_steps"]) == (40, [0, 25, 40])
    assert report["validation_losses"][-1] < 0.6 * report["validation_losses"][0]
    assert "held out" in {node.text for node in ElementTree.parse(tmp_path / "loss.svg").iter()}


def expected_loss(model, pieces):
    """The mean loss of every second piece of text, by NumPy."""
    total, count = 0, 0
    for example in pieces:
        parts = [read_tokenizer(model).encode(piece).ids for piece in example]
        ids = np.concatenate(parts).astype(int)
        scored = np.concatenate([[i % 2 == 1] * len(part) for i, part in enumerate(parts)])[1:]
        x = ny.Model.load(model, kv="f32").logits(ids).numpy()[:-1].astype(np.float64)
        losses = np.log(np.exp(x).sum(axis=1)) - x[np.arange(len(x)), ids[1:]]
        total, count = total + losses[scored.astype(bool)].sum(), count + scored.sum()
    return total / count


@pytest.mark.parametrize("batch", [1, 512])
def test_the_loss_is_the_mean_over_all_answer_tokens(model, tmp_path, batch):  # P-20 (b)
    turns = [("system", "s"), ("user", "a"), ("Assistant", "b"), ("user", "c"), ("assistant", "d")]
    records = [
        {"messages": [{"role": role, "content": content} for role, content in turns]},
        {"prompt": "why", "completion": "The quick brown fox jumps over the lazy dog", "id": 7},
        {"text": "the sky"},
    ]
    records[0]["messages"][1:1] = [{"role": "assistant", "content": "no", "weight": 0}]
    asks = "<|start|>user\n{}<|end|>\n<|start|>assistant\n".format
    pieces = [
        [
            "<|start|>system\ns<|end|>\n<|start|>assistant\nno<|end|>\n" + asks("a"),
            "b<|end|>",
            "\n" + asks("c"),
            "d<|end|>",
        ],
        [asks("why"), records[1]["completion"] + "<|end|>"],
        ["", "the sky<|end|>"],
    ]
    data = write_lines(tmp_path / "data.jsonl", records)
    report = tune(model, data, tmp_path / "out", "--examples", 3, "--batch", batch)
    assert report["losses"] == [pytest.approx(expected_loss(model, pieces), rel=1e-5)]


def test_neither_grouping_nor_recomputing_changes_the_course(model, data, tmp_path):  # P-20 (b)
    def losses(*options):
        return tune(model, data, tmp_path, "--force", "--steps", 8, *options)["losses"]

    assert losses("--batch", 1) == pytest.approx(losses(), rel=1e-5)
    assert losses("--activation-memory", 0) == losses()
    assert losses("--device", "webgpu") == pytest.approx(losses(), rel=1e-4)


def test_the_command_and_the_package_agree(model, tmp_path):
    text = tmp_path / "book.txt"
    text.write_text("The quick brown fox jumps over the lazy dog.\n" * 20)
    report = tune(model, text, tmp_path / "a", "--context", 32, "--targets", "Q_proj, v_proj")
    steps = []
    options = {"lr": 0.01, "rank": 4, "context": 32, "targets": ["q_proj", "v_proj"]}
    result = ny.finetune(model, text, tmp_path / "b", on_step=steps.append, **options)
    assert report["losses"] == result.losses == [step.loss for step in steps]
    assert len(ny.load(tmp_path / "b" / WEIGHTS)) == 8


def test_data_as_people_save_it(model, data, tmp_path):
    clean = tune(model, data, tmp_path / "out", "--steps", 2)["losses"]
    saved = tmp_path / "DATA.TXT"
    for encoding in ("utf-8-sig", "utf-16"):
        text = "\n" + data.read_text().replace("\n", "\n \n").rstrip()
        saved.write_text(text, encoding=encoding, newline="\r\n")
        assert tune(model, saved, tmp_path / "out", "--steps", 2, "--force")["losses"] == clean


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"prompt": "a", ', "not valid JSON"),
        ('{"prompt": "a"}', '"completion" is missing'),
        ('{"text": 3}', '"text" is number'),
        ('{"question": "a"}', 'expected "text"'),
        ("[1]", "expected a JSON object"),
        ('{"messages": [3]}', '"role" is missing'),
        ('{"messages": [{"role": "user", "content": "a"}]}', "no message is the assistant's"),
    ],
)
def test_a_bad_line_is_named_before_the_model_is_opened(tmp_path, line, words):
    data = tmp_path / "data.jsonl"
    data.write_text(f'{{"text": "a"}}\n\n{line}\n')
    error = nybble(*command("no/model", data, tmp_path / "out"), status=1).stderr
    assert f"data.jsonl: line 3: {words}" in error
    assert not (tmp_path / "out").exists()


def test_data_past_a_limit_is_refused(tmp_path):
    data = tmp_path / "data.jsonl"

    def error():
        return nybble(*command("no/model", data, tmp_path / "out"), status=1).stderr

    write_lines(data, [{"messages": [{"role": "assistant", "content": "a"}] * 10_001}])
    assert "data.jsonl: line 1: has 10001 messages; the limit is 10000" in error()
    write_lines(data, [{"text": "a"}, {"text": "a" * 2**24}])
    assert f"data.jsonl: line 2 is longer than {2**24} bytes" in error()
    os.truncate(data, 2**32 + 1)
    assert f"data.jsonl: has {2**32 + 1} bytes; the limit is {2**32}" in error()
    data.unlink()


def test_turns_past_the_context_are_not_tokenized(model_copy, tmp_path):
    (model_copy / "chat_template.jinja").write_text(
        "{{ raise_exception('too far') if messages | length > 200 }}"
        "{% for message in messages %}{{ message.content }}{% endfor %}"
    )
    turns = [{"role": role, "content": "7"} for role in ("user", "assistant")] * 5000
    data = write_lines(tmp_path / "data.jsonl", [{"messages": turns}])
    report = tune(model_copy, data, tmp_path / "out")
    assert (report["long_examples"], report["examples"]) == (1, 1)


def test_long_examples_are_counted(model, tmp_path):
    long = "fox " * 99
    records = [RECORDS[0], {"prompt": "a", "completion": long}, {"prompt": long, "completion": "a"}]
    report = tune(model, write_lines(tmp_path / "data.jsonl", records), tmp_path / "out")
    assert (report["long_examples"], report["examples"]) == (2, 2)
    assert "2, the first on line 2" in report["notices"][0]


def start_and_wait_for_a_checkpoint(output, *words):
    process = subprocess.Popen(
        list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    while not (output / "checkpoint.safetensors").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    return process


def assert_resumes_as_if_unbroken(model, data, tmp_path, *options):
    steps = ny.load(tmp_path / "out/checkpoint.safetensors")["losses"].size + 5
    resumed = tune(model, data, tmp_path / "out", "--steps", steps, "--resume", *options)
    unbroken = tune(model, data, tmp_path / "unbroken", "--steps", steps, *options)
    assert f"Going on after step {steps - 5}" in resumed["notices"]
    assert resumed["losses"] == unbroken["losses"]
    files = [tmp_path / name / WEIGHTS for name in ("out", "unbroken")]
    assert files[0].read_bytes() == files[1].read_bytes()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_resuming_gives_the_bits_of_an_unbroken_run(model, data, tmp_path, stop):
    endless = command(model, data, tmp_path / "out", "--steps", 10**6, "--save-every", 3)
    with start_and_wait_for_a_checkpoint(tmp_path / "out", BIN / "nybble", *endless) as process:
        busy = nybble(*endless, "--resume", status=1).stderr
        process.send_signal(stop)
        assert process.wait(60) == -stop
    assert "another run" in busy
    assert_resumes_as_if_unbroken(model, data, tmp_path)


def test_an_exception_in_a_callback_saves_first(model, data, tmp_path):
    def on_step(step):
        if step.step == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ny.finetune(model, data, tmp_path / "out", lr=0.01, rank=4, on_step=on_step)
    assert_resumes_as_if_unbroken(model, data, tmp_path)


def test_a_run_is_not_replaced_or_changed_by_mistake(model, data, adapter, tmp_path):
    before = (adapter / WEIGHTS).read_bytes()
    assert "--resume" in nybble(*command(model, data, adapter), status=1).stderr
    error = nybble(*command(model, data, adapter, "--resume", "--examples", 2), status=1).stderr
    assert "examples was 4" in error
    other = write_lines(tmp_path / "other.jsonl", RECORDS[1:])
    assert "data" in nybble(*command(model, other, adapter, "--resume"), status=1).stderr
    for change, words in (
        (("--targets", "q_proj"), "adapter is not"),
        (("--steps", 2), "has taken"),
    ):
        assert words in nybble(*command(model, data, adapter, "--resume", *change), status=1).stderr
    assert (adapter / WEIGHTS).read_bytes() == before

    tune(model, data, tmp_path / "out", "--format", "mxfp8", "--steps", 1)
    same_size = command(model, data, tmp_path / "out", "--format", "mxfp8_e5m2", "--resume")
    assert "the model is not as" in nybble(*same_size, status=1).stderr


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(model, data, tmp_path):
    # Each step multiplies the adapter by about -1000.
    options = ("--weight-decay", 10**5, "--save-every", 1, "--steps", 99, "--validation", 0)
    error = nybble(*command(model, data, tmp_path, *options), status=1).stderr
    assert "not finite" in error
    assert "is kept" in error
    assert np.isfinite(logits(model, adapter=tmp_path)).all()


@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_match_one(model, data, tmp_path, ranks):
    options = ("--format", "q4_0", "--examples", 6, "--batch", 1, "--steps")
    alone = tune(model, data, tmp_path / "alone", *options, 10)
    for more in ((5,), (10, "--resume")):
        words = [*mpirun(ranks), BIN / "nybble", *command(model, data, tmp_path / "all", *options)]
        result = subprocess.run(list(map(str, [*words, *more, "--json"])), capture_output=True)
        assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["ranks"] == ranks
    assert report["losses"] == pytest.approx(alone["losses"], rel=1e-6)
    for name, x in ny.load(tmp_path / "alone" / WEIGHTS).items():
        np.testing.assert_allclose(ny.load(tmp_path / "all" / WEIGHTS)[name], x, atol=1e-6)


def test_an_error_of_rank_0_reaches_the_others(model, data, adapter):
    words = [*mpirun(2), BIN / "nybble", *command(model, data, adapter, "--json")]
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    assert "is not empty" in json.loads(result.stdout)["error"]["message"]


def test_a_dead_rank_ends_the_job(model, data, tmp_path):
    out = tmp_path / "out"
    endless = command(model, data, out, "--steps", 10**6, "--save-every", 2, "--batch", 1)
    with start_and_wait_for_a_checkpoint(out, *mpirun(2), BIN / "nybble", *endless) as process:
        tasks = Path(f"/proc/{process.pid}/task")
        ranks = " ".join(path.read_text() for path in tasks.glob("*/children")).split()
        os.kill(int(ranks[-1]), signal.SIGKILL)
        assert process.wait(60) != 0
    assert_resumes_as_if_unbroken(model, data, tmp_path, "--batch", 1)


def test_an_adapter_serves_a_folder_and_its_gguf_alike(model, data, adapter, tmp_path):
    gguf = tmp_path / "model.gguf"
    ny.quantize_model(model, gguf, "f32")
    want = logits(model, adapter=adapter)
    assert np.abs(want - logits(model)).max() > 1
    np.testing.assert_allclose(logits(gguf, adapter=adapter), want, atol=1e-4)
    tune(gguf, data, tmp_path / "from-gguf", "--steps", 30)
    np.testing.assert_allclose(logits(model, adapter=tmp_path / "from-gguf"), want, atol=0.05)

    adapted = ny.Model.load(model, "q4_0", adapter=adapter)
    assert np.array_equal(adapted.logits(range(40), 1), adapted.logits(range(40)))
    options = ("-p", "sky fox?", "--temperature", 0, "--adapter", adapter)
    assert nybble_json("generate", model, *options)["text"].startswith("[")


def test_a_merge_says_what_survived(model, data, adapter, tmp_path):  # P-20 (a)
    merge = ("quantize", "--format", "f32", "-o", tmp_path / "merged", "--adapter", adapter)
    assert nybble_json(*merge, model)["adapter_survival"] == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(
        logits(tmp_path / "merged"), logits(model, adapter=adapter), atol=1e-4
    )

    base = tmp_path / "base.gguf"
    ny.quantize_model(model, base, "q4_0")
    ny.finetune(base, data, tmp_path / "slight", steps=2)
    merge = (
        "quantize",
        base,
        "--adapter",
        tmp_path / "slight",
        "--force",
        "-o",
        tmp_path / "m.gguf",
    )
    lost = nybble_json(*merge, "--format", "q4_0")
    assert lost["adapter_survival"] < 0.2
    assert "rounding left only" in lost["notices"][-1]
    assert nybble_json(*merge, "--format", "f16")["adapter_survival"] > 0.9


def test_an_adapter_of_another_model_is_refused(model_copy, adapter):
    weights = {name: x.copy() for name, x in ny.load(model_copy).items()}
    name = "model.embed_tokens.weight"
    ny.save(model_copy / "model.safetensors", weights | {name: weights[name][::-1]})
    with pytest.raises(ny.FormatError, match=r"another model.*other weights"):
        ny.Model.load(model_copy, adapter=adapter)

    ny.save(model_copy / "model.safetensors", {k: x for k, x in weights.items() if ".1." not in k})
    edit_config(model_copy, num_hidden_layers=1)
    error = nybble("generate", model_copy, "-p", "a", "--adapter", adapter, status=1).stderr
    assert "another model" in error


def test_an_adapter_lacking_a_target_is_refused(model, adapter, tmp_path):
    folder = shutil.copytree(adapter, tmp_path / "adapter")
    kept = {k: x.copy() for k, x in ny.load(folder / WEIGHTS).items() if ".1.mlp.up" not in k}
    ny.save(folder / WEIGHTS, kept)
    path = folder / "adapter_config.json"
    settings = json.loads(path.read_text())
    call = ("generate", model, "-p", "a", "--max-tokens", 1, "--adapter", folder)
    for target in ("up_proj", "1.mlp.up_proj", "model.layers.1.mlp.up_proj"):
        path.write_text(json.dumps(settings | {"target_modules": [target]}))
        assert "nothing for model.layers.1.mlp.up_proj" in nybble(*call, status=1).stderr
    # The base's name is only ever quoted, never opened.
    changes = {"target_modules": ["p_proj"], "base_model_name_or_path": "../absent"}
    path.write_text(json.dumps(settings | changes))
    nybble(*call)


@pytest.mark.parametrize("change", [{"use_dora": True}, {"init_lora_weights": "pissa"}, {"r": 16}])
def test_settings_that_change_the_result_are_refused(model, adapter, tmp_path, change):
    path = shutil.copytree(adapter, tmp_path / "adapter") / "adapter_config.json"
    settings = json.loads(path.read_text())
    path.write_text(json.dumps(settings, indent=1), encoding="utf-16", newline="\r\n")
    assert np.array_equal(logits(model, adapter=path.parent), logits(model, adapter=adapter))
    path.write_text(json.dumps(settings | change))
    with pytest.raises(ny.FormatError, match=next(iter(change))):
        ny.Model.load(model, adapter=path.parent)


def test_an_adapter_is_not_overwritten_by_another_name(model, data, adapter, tmp_path):
    own = shutil.copytree(adapter, tmp_path / "own")
    detour = command(model, data, tmp_path / "absent/../own", "--steps", 1)
    assert "cannot create" in nybble(*detour, status=1).stderr
    itself = command(model, data, own, "--steps", 1, "--adapter", f"{own}/", "--force")
    assert "the adapter to start from" in nybble(*itself, status=1).stderr
    links = shutil.copytree(own, tmp_path / "links", copy_function=os.symlink)
    linked = command(model, data, links, "--steps", 1, "--adapter", own, "--force")
    assert "the adapter to start from" in nybble(*linked, status=1).stderr
    assert (own / WEIGHTS).read_bytes() == (adapter / WEIGHTS).read_bytes()


def test_an_empty_name_is_not_the_current_folder(model, data, adapter, monkeypatch):
    monkeypatch.chdir(adapter)
    with pytest.raises(ny.ValueError, match="no name"):
        ny.Model.load(model, adapter="")
    with pytest.raises(ny.ValueError, match="no name"):
        ny.finetune(model, data, "", overwrite=True)


@pytest.mark.parametrize(("option", "value"), [("alpha", 0), ("targets", [])])
def test_the_package_refuses_what_the_command_does(model, data, tmp_path, option, value):
    with pytest.raises(ny.ValueError, match=option):
        ny.finetune(model, data, tmp_path, **{option: value})


def test_messages_cannot_be_raw(model, tmp_path):
    turns = [{"role": "user", "content": "sky?"}, {"role": "assistant", "content": "blue"}]
    data = write_lines(tmp_path / "data.jsonl", [RECORDS[0], {"messages": turns}])
    with pytest.raises(ny.FormatError, match="line 2: messages need the chat template"):
        ny.finetune(model, data, tmp_path / "out", raw=True)
