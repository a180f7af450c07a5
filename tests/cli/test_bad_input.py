"""A wrong call exits with 2 and a failure with 1. Both name their cause."""

import json
import os

import pytest
from safetensors.numpy import load_file, save_file

from support.model_config import edit_config
from support.programs import nybble, nybble_json
from support.small_tokenizer import VOCABULARY_SIZE
from support.tiny_llama import CONTEXT


def assert_fails(model, *causes, prompt="Hello", env=None):
    """Checks that `generate` reports the causes, as text and as JSON. Returns the error's type."""
    call = ("generate", model, "--raw", "-p", prompt)
    error = nybble_json(*call, status=1, env=env)["error"]
    for cause in causes:
        assert str(cause) in error["message"]
    result = nybble(*call, status=1, env=env)
    assert result.stdout == ""
    assert f"nybble: {error['type']}: {error['message']}" in result.stderr
    return error["type"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("", "command"),
        ("translate", "translate"),
        ("generate -p Hello", "model"),
        ("generate MODEL -p Hello --colour", "--colour"),
        ("generate MODEL -p Hello --max-tokens many", "--max-tokens"),
        ("generate MODEL -p Hello --max-tokens -1", "--max-tokens"),
        ("generate MODEL -p Hello --temperature -1", "--temperature"),
        ("generate MODEL -p Hello --top-p 1.5", "--top-p"),
        ("generate MODEL -p Hello --threads -2", "--threads"),
        ("generate MODEL -p Hello --kv f8", "f8"),
        ("generate MODEL -p Hello --activations int4", "int4"),
        ("bench MODEL --repeat 0", "--repeat"),
        ("compare MODEL --text - --formats q4_0,q9_9", "q9_9"),
        ("compare MODEL --text - --formats 0", "above 0"),
        ("compare MODEL --text - --formats ,", "--formats"),
        ("finetune MODEL --data - -o out --targets ,", "--targets"),
        ("finetune MODEL --data - -o out --resume --force", "--resume"),
        ("finetune MODEL --data - -o out --rank 5000", "--rank"),
        ("finetune MODEL --data - -o out --examples 100000", "--examples"),
        ("compare MODEL --text - --plot plot.png", ".svg"),
        ("generate MODEL -p Hello --raw --system Brief", "--raw"),
        ("generate MODEL -p Hello --raw --no-think", "--raw"),
        ("generate MODEL -p Hello --set enable_thinking=true --no-think", "--no-think"),
    ],
)
def test_wrong_call(model, call, cause):
    result = nybble(*(model if word == "MODEL" else word for word in call.split()), status=2)
    assert result.stdout == ""
    assert cause in result.stderr.lower()


def test_unknown_format_lists_the_known_ones(model):
    message = nybble("generate", model, "-p", "Hello", "--format", "q9_9", status=2).stderr
    assert "q9_9" in message
    assert "q4_0" in message


@pytest.mark.parametrize("name", ["absent", "absent.gguf"])
def test_missing_model(tmp_path, name):
    assert_fails(tmp_path / name, tmp_path / name)


def test_hub_model_while_offline():
    assert assert_fails("nobody/nothing", "nobody/nothing", "HF_HUB_OFFLINE") == "HubUnreachable"


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_missing_file(model_copy, name):
    (model_copy / name).unlink()
    assert_fails(model_copy, name)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("end", [0, 100, -1], ids=["empty", "in the header", "one byte short"])
def test_cut_off_file(model_copy, name, end):
    path = model_copy / name
    path.write_bytes(path.read_bytes()[:end])
    assert assert_fails(model_copy, path) in ("FormatError", "IoError")


@pytest.mark.parametrize("contents", [b"GGUF\x03\0\0\0\x09", b"<html>Not found</html>" * 4])
def test_broken_gguf(tmp_path, contents):
    path = tmp_path / "model.gguf"
    path.write_bytes(contents)
    assert assert_fails(path, path) == "FormatError"


FAILED_DOWNLOADS = {
    "git lfs pull": "version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 269060552\n",
    "is a web page": "\n<!DOCTYPE html>\n<html><body>model.safetensors at main</body></html>",
    "accept its licence": "Access to model owner/model is restricted. Please log in.",
}


def shard(folder):
    """Makes the weights the one shard of an index, and returns its path."""
    path = (folder / "model.safetensors").rename(folder / "model-00001-of-00001.safetensors")
    index = {"weight_map": dict.fromkeys(load_file(path), path.name)}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
    return path


@pytest.mark.parametrize("advice", FAILED_DOWNLOADS)
@pytest.mark.parametrize(
    "name", ["model.safetensors", "shard", "model.gguf", "tokenizer.json", "config.json"]
)
def test_failed_download(model_copy, name, advice):
    path = shard(model_copy) if name == "shard" else model_copy / name
    path.write_text(FAILED_DOWNLOADS[advice])
    assert assert_fails(path if name == "model.gguf" else model_copy, path, advice) == "FormatError"


# P-24
def test_missing_shard(model_copy):
    path = shard(model_copy)
    path.rename(model_copy / "model.safetensors")
    assert_fails(model_copy, path, "download it")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("pytorch_model.bin", "save_pretrained"),
        ("pytorch_model-00001-of-00002.bin", "save_pretrained"),
        ("model-00001-of-00002.safetensors", "download the index"),
        ("snapshot/model.safetensors", "did you mean"),
    ],
)
def test_folder_without_weights_that_open(tmp_path, name, advice):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("x")
    assert_fails(tmp_path, advice)


def test_mistyped_path(model_copy):
    assert_fails(model_copy.with_name("Modal"), f"Did you mean {model_copy}?")


@pytest.mark.parametrize(
    ("changes", "causes"),
    [
        ({"model_type": "mamba", "architectures": ["MambaForCausalLM"]}, ["mamba", "llama"]),
        ({"rope_scaling": {"rope_type": "spiral", "factor": 2.0}}, ["spiral"]),
        ({"quantization_config": {"quant_method": "awq"}}, ["quant_method", "awq"]),
        ({"hidden_act": "mish"}, ["mish"]),
        ({"remove": ["hidden_size"]}, ["hidden_size"]),
        ({"hidden_size": "wide"}, ["hidden_size"]),
        ({"num_attention_heads": 0}, ["num_attention_heads"]),
        ({"intermediate_size": 128}, ["mlp", "[96, 64]", "[128, 64]"]),
    ],
    ids=lambda value: ",".join(value),
)
def test_config_that_cannot_be_honoured(model_copy, changes, causes):
    edit_config(model_copy, **changes)
    assert_fails(model_copy, *causes)


def test_missing_tensor(model_copy):
    path, name = model_copy / "model.safetensors", "model.layers.1.mlp.up_proj.weight"
    save_file({key: value for key, value in load_file(path).items() if key != name}, path)
    assert_fails(model_copy, name)


@pytest.mark.parametrize(
    "call",
    [
        "generate MODEL --raw -p <new>",
        "eval MODEL --text TEXT",
        "finetune MODEL --data TEXT -o OUT",
        "finetune MODEL --data LINES -o OUT",
        "quantize MODEL --format q4_0 --calibrate TEXT -o OUT",
        "compare MODEL --text TEXT --formats q8_0",
    ],
)
def test_tokenizer_with_more_tokens_than_the_model(model_copy, tmp_path, call):
    path = model_copy / "tokenizer.json"
    tokenizer = json.loads(path.read_text("utf-8"))
    tokenizer["added_tokens"].append({"content": "<new>"})
    path.write_text(json.dumps(tokenizer))
    nybble("generate", model_copy, "--raw", "-p", "Hello", "--max-tokens", 1)

    names = {"MODEL": model_copy} | {name: tmp_path / name for name in ("TEXT", "LINES", "OUT")}
    names["TEXT"].write_text("7777777777<new>")  # The last token is only ever a target.
    names["LINES"].write_text('{"text": "a<new>"}')
    error = nybble_json(*(names.get(word, word) for word in call.split()), status=1)["error"]
    assert error["type"] == "FormatError"
    assert f"{model_copy}: the tokenizer has {VOCABULARY_SIZE + 1} tokens" in error["message"]
    assert f"token {VOCABULARY_SIZE} ('<new>')" in error["message"]


def test_an_error_cannot_command_the_terminal(model_copy):
    controls = "\x1b]0;title\x07\x9b2J\x7f"
    template = "{{ raise_exception('" + controls + "') }}"
    (model_copy / "chat_template.jinja").write_text(template, "utf-8")
    result = nybble("generate", model_copy, "-p", "a", "--json", status=1)
    assert result.stderr.endswith(r"\x1b]0;title\x07\x9b2J\x7f" + "\n")
    assert result.stdout.rstrip().isprintable()
    assert json.loads(result.stdout)["error"]["message"].endswith(controls)
    # To some terminals, this one byte is a control too.
    assert "a\ufffd2J" in nybble("inspect", os.fsdecode(b"a\x9b2J"), status=1).stderr


def test_prompt_past_the_context(model):
    # No merge joins digits, so each is a token.
    assert_fails(model, CONTEXT + 1, CONTEXT, "context", prompt="7" * (CONTEXT + 1))


def test_bench_past_the_context(model):
    error = nybble_json("bench", model, "--prompt", CONTEXT + 1, "--generate", 0, status=1)["error"]
    assert str(CONTEXT) in error["message"]


def test_unknown_instruction_set(model):
    assert assert_fails(model, "mmx", env={"NYBBLE_ISA": "mmx"}) == "DeviceError"
