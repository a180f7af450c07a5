import subprocess
from dataclasses import asdict

import pytest

import nybble as ny
from support.programs import BIN, nybble, nybble_json

TEXT = "The café's quick brown fox.\n\nIt jumps over 12 lazy dogs!\n" * 20


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text(TEXT, encoding="utf-8")
    return path


def test_the_command_and_the_package_agree(model, text):
    options = ("--format", "q4_0", "--against", model, "--context", 32, "--max-tokens", 100)
    report = nybble_json("eval", model, "--text", text, *options)
    assert report["tokens"] == 3 * 15
    assert report["kl_divergence"] > 0
    quantized = ny.Model.load(model, format="q4_0")
    for given in (text, str(text), TEXT):
        assert asdict(ny.evaluate(quantized, given, model, context=32, max_tokens=100)) == report
    printed = nybble("eval", model, "--text", text, *options).stdout
    assert f"{report['perplexity']:.4f} ± {report['perplexity_error']:.4f}" in printed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_text_as_windows_saves_it(model, text, encoding):
    clean = nybble_json("eval", model, "--text", text)
    text.write_text(TEXT, encoding=encoding, newline="\r\n")
    assert nybble_json("eval", model, "--text", text) == clean


def test_an_endless_pipe_is_read_only_as_far_as_needed(model):
    with subprocess.Popen(["yes", "the quick fox"], stdout=subprocess.PIPE) as source:
        command = [BIN / "nybble", "eval", model, "--text", "-", "--max-tokens", "200"]
        result = subprocess.run(command, stdin=source.stdout, capture_output=True, timeout=60)
        source.kill()
    assert b"2 windows of 96" in result.stdout


def test_a_mistyped_path_is_not_scored_as_text(model, tmp_path):
    with pytest.raises(ny.IoError, match=r"wiki\.test\.raw: no such file"):
        ny.evaluate(model, str(tmp_path / "My Data" / "wiki.test.raw"))


@pytest.mark.parametrize(
    "given", ["A short line, with its end.\n", "No line break. " * 20, "狐" * 90]
)
def test_a_string_scores_as_a_file_of_it(model, text, given):
    text.write_text(given, encoding="utf-8")
    assert ny.evaluate(model, given, context=8) == ny.evaluate(model, text, context=8)


def test_bad_text_is_named(model, text, tmp_path):
    absent = tmp_path / "absent.txt"
    assert "absent.txt" in nybble("eval", "no/model", "--text", absent, status=1).stderr
    with pytest.raises(ny.IoError, match=r"absent\.txt"):
        ny.evaluate(model, str(absent))
    text.write_text(TEXT, encoding="latin-1")
    assert "line 1 is neither UTF-8" in nybble("eval", model, "--text", text, status=1).stderr
