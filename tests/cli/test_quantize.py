import json
import resource
import signal
import subprocess
from xml.etree import ElementTree

import gguf
import pytest

import nybble as ny
from support.programs import BIN, nybble, nybble_json

TEXT = "The café's quick brown fox.\n\nIt jumps over 12 lazy dogs!\n" * 40


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text(TEXT, encoding="utf-8")
    return path


@pytest.fixture
def out(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    return folder


def split_in_two(whole, name):
    reader = gguf.GGUFReader(whole)
    writer = gguf.GGUFWriter(name, "llama", split_max_tensors=len(reader.tensors) - 1)
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key != "general.architecture":
            writer.add_key_value(key, field.contents(), *field.types)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return writer.format_shard_names(name)


def test_the_command_and_the_package_agree(model, text, out):
    options = ("--format", "Q4_0", "--calibrate", text)
    report = nybble_json("quantize", model, *options, "-o", out / "a.GGUF")
    with pytest.warns(UserWarning, match="calibration text gives only"):
        result = ny.quantize_model(model, out / "b.gguf", "q4_0", calibrate=text)
    assert (out / "a.GGUF").read_bytes() == (out / "b.gguf").read_bytes()
    assert report["bytes"] == result.bytes == (out / "b.gguf").stat().st_size
    stored = nybble_json("inspect", out / "b.gguf")
    assert report["bits_per_weight"] == pytest.approx(stored["bits_per_weight"])
    assert sum(tensor["bytes"] for tensor in report["tensors"]) == stored["bytes"]


def test_calibration_text_as_windows_saves_it(model, text, out):
    command = ("quantize", model, "--format", "int4", "--calibrate", text, "-o")
    nybble(*command, out / "clean")
    text.write_text(TEXT, encoding="utf-16", newline="\r\n")
    nybble(*command, f"{out}/windows/")
    clean, windows = (out / name / "model.safetensors" for name in ("clean", "windows"))
    assert clean.read_bytes() == windows.read_bytes()


def test_a_budget_states_its_memory_and_its_choice(model, out):
    result = nybble("quantize", model, "--bits", 6, "-o", out / "model.gguf")
    assert "MB of memory" in result.stderr.splitlines()[0]
    assert "model.layers.1.mlp.down_proj.weight" in result.stdout
    assert 5.8 < nybble_json("inspect", out / "model.gguf")["bits_per_weight"] <= 6
    refusal = nybble("quantize", model, "--bits", 1, "-o", out / "small.gguf", status=1)
    assert "the smallest that can is 4.3" in refusal.stderr


@pytest.mark.parametrize("name", ["model.gguf", "model"])
def test_an_output_is_replaced_only_if_asked(model, out, name):
    command = ("quantize", model, "-o", out / name, "--format")
    nybble(*command, "q8_0")
    assert "--force" in nybble(*command, "q4_0", status=1).stderr
    assert nybble_json("inspect", out / name)["bits_per_weight"] > 8
    nybble(*command, "q4_0", "--force")
    assert nybble_json("inspect", out / name)["bits_per_weight"] < 7
    assert [path.name for path in out.iterdir()] == [name]


def test_force_deletes_nothing_else(model_copy, out):
    command = ("quantize", model_copy, "--format", "q8_0", "--force", "-o")
    (out / "thesis.txt").write_text("mine")
    assert "thesis.txt" in nybble(*command, out, status=1).stderr
    assert "expected a folder" in nybble(*command, out / "thesis.txt", status=1).stderr
    assert "the model itself" in nybble(*command, f"{model_copy}/", status=1).stderr
    assert (out / "thesis.txt").read_text() == "mine"


@pytest.mark.parametrize("detour", ["absent/../out", "out/thesis.txt/../../out", "out/absent/.."])
@pytest.mark.parametrize("force", [(), ("--force",)])
def test_a_detour_deletes_nothing(model, out, detour, force):
    (out / "thesis.txt").write_text("mine")
    command = ("quantize", model, "--format", "q8_0", *force, "-o", out.parent / detour)
    assert "cannot create" in nybble(*command, status=1).stderr
    assert [path.name for path in out.iterdir()] == ["thesis.txt"]


def test_a_path_may_go_up_from_a_folder(model, out):
    nybble("quantize", model, "--format", "q8_0", "-o", out / ".." / "new")
    assert (out.parent / "new" / "config.json").exists()


def test_force_keeps_the_files_that_a_model_links_to(model_copy, out):
    for path in model_copy.iterdir():
        (out / path.name).symlink_to(path)
    command = ("quantize", out, "--format", "q8_0", "--force", "-o")
    assert "the model itself" in nybble(*command, model_copy, status=1).stderr
    for _ in range(2):  # A file that merely lies in the model's folder may be replaced.
        nybble(*command, out / "beside.gguf")


def test_force_keeps_every_part_of_a_split_model(model, out):
    ny.quantize_model(model, out / "whole.gguf", "f16")
    first, second = split_in_two(out / "whole.gguf", out / "part.gguf")
    command = ("quantize", first, "--format", "q8_0", "--force", "-o", second)
    assert "the model itself" in nybble(*command, status=1).stderr


def test_calibrating_a_float_format_gets_a_warning(model, text, out):
    with pytest.warns(UserWarning, match="f16 is never calibrated"):
        ny.quantize_model(model, out / "a.gguf", "f16", calibrate=text)


@pytest.mark.parametrize("name", ["model.gguf", "model"])
def test_a_full_disk_leaves_nothing(model, out, name):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = [BIN / "nybble", "quantize", model, "--format", "f32", "-o", out / name]
    result = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"{out / name}" in result.stderr
    assert list(out.iterdir()) == []


@pytest.mark.parametrize("name", ["model.gguf", "model"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing(model, out, name, stop):
    command = [BIN / "nybble", "quantize", model, "--bits", "6", "-o", out / name]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "memory" in process.stderr.readline()
        process.send_signal(stop)
        process.send_signal(stop)
        assert process.wait(60) == -stop
    assert list(out.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("-o x.gguf", 2, "either --format or --bits"),
        ("--format q4_0 --bits 5 -o x.gguf", 2, "either --format or --bits"),
        ("--format q4_0 -o x.safetensors", 1, "name a folder"),
        ("--format fp8_e4m3 -o x.gguf", 1, "GGUF has no type for fp8_e4m3"),
        ("--format q4_0 -o absent/x.gguf", 1, "absent/x.gguf: cannot create"),
        ("--format q4_0 -o x --calibrate absent.txt", 1, "absent.txt"),
    ],
)
def test_wrong_calls(model, out, monkeypatch, arguments, status, words):
    monkeypatch.chdir(out)
    assert words in nybble("quantize", model, *arguments.split(), status=status).stderr
    assert list(out.iterdir()) == []


def test_a_folder_has_clean_settings(model_copy, out):
    config = model_copy / "config.json"
    config.write_text(config.read_text(), encoding="utf-16")
    nybble("quantize", model_copy, "--format", "fp8_e4m3", "-o", out)
    written = json.loads((out / "config.json").read_text(encoding="utf-8"))
    assert written["quantization_config"]["quant_method"] == "compressed-tensors"


def test_compare_measures_what_quantize_writes(model, text, out):
    outputs = {"q4_0": "a.gguf", "int8": "b", "6": "c.gguf"}
    calibrated = ("--calibrate", text)
    options = ("--text", text, "--formats", "Q4_0, int8,6,")
    stored, *rows = nybble_json("compare", model, *options, *calibrated)["rows"]
    assert (stored["format"], stored["kl_divergence"]) == ("f32", 0)
    for row, (entry, name) in zip(rows, outputs.items(), strict=True):
        choice = "--bits" if entry.isdigit() else "--format"
        written = nybble_json("quantize", model, choice, entry, *calibrated, "-o", out / name)
        measured = nybble_json("eval", out / name, "--text", text, "--against", model)
        assert row["bits_per_weight"] == pytest.approx(written["bits_per_weight"])
        assert row["kl_divergence"] == pytest.approx(measured["kl_divergence"], rel=0.02)
        assert len(row["worst_tensors"]) == 3


def test_the_plot_keeps_a_name_as_text(model_copy, text, out):
    model = model_copy.rename(model_copy.with_name("a<b>&\x1b"))
    printed = nybble("compare", model, "--text", text, "--plot", out / "plot.svg").stdout
    labels = {node.text for node in ElementTree.parse(out / "plot.svg").iter()}
    assert {"q4_0", "nvfp4", str(model).replace("\x1b", "\ufffd")} <= labels
    assert "suffers most" in printed
    again = nybble("compare", model, "--text", text, "--plot", out / "plot.svg", status=1)
    assert "--force" in again.stderr
    comparison = ny.compare_formats(model, TEXT, ["q8_0", "q4_0"])
    assert [row.format for row in comparison.rows] == ["f32", "q8_0", "q4_0"]
    assert (comparison.model, comparison.is_calibrated) == (str(model), False)
    assert ElementTree.fromstring(comparison.svg).tag.endswith("svg")


def test_an_empty_list_of_formats_is_not_the_default(model):
    with pytest.raises(ny.ValueError, match="is empty"):
        ny.compare_formats(model, TEXT, [])
