import json
import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from support.programs import nybble, nybble_json

DATA = Path(__file__).parents[1] / "data/io"


def test_reports_real_bits_for_whole_tensors():
    report = nybble_json("inspect", DATA / "version1.safetensors")
    rows = {row["name"]: row for row in report["tensors"]}
    assert rows["q8_0"] == {
        "name": "q8_0",
        "shape": [32],
        "type": "q8_0",
        "dtype": "float16",
        "format": "q8_0",
        "bytes": 34,
        "bits_per_weight": 8.5,
    }
    assert rows["nvfp4"]["bytes"] == 2 + 1 + 4
    assert rows["plain"]["format"] is None
    assert report["bytes"] == sum(row["bytes"] for row in rows.values())
    assert report["metadata"] == {"step": "7"}


def test_prints_a_table_with_totals_and_metadata():
    lines = [line.split() for line in nybble("inspect", DATA / "types.gguf").stdout.splitlines()]
    assert ["q4_0", "[2,", "64]", "q4_0", "72", "4.50"] in lines
    assert ["total", "12", "560", "1418", "20.26"] in lines
    assert ["nested", "[[1,2],[3]]"] in lines


def test_takes_a_folder_or_a_shard_index(model, tmp_path):
    tensors = nybble_json("inspect", model)["tensors"]
    shutil.copy(model / "model.safetensors", tmp_path / "1.safetensors")
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {row["name"]: "1.safetensors" for row in tensors}}))
    assert tensors
    assert nybble_json("inspect", index)["tensors"] == tensors
    assert nybble_json("inspect", tmp_path)["tensors"] == tensors


def test_lists_what_cannot_be_loaded(tmp_path):
    path = tmp_path / "x.npz"
    np.savez(path, ids=np.zeros(3, np.uint16), empty=np.zeros(0))
    empty, ids = nybble_json("inspect", path)["tensors"]
    assert (ids["type"], ids["dtype"], ids["bits_per_weight"]) == ("uint16", None, 16)
    assert empty["bits_per_weight"] is None
    assert "uint16 (cannot be loaded)" in nybble("inspect", path).stdout


def test_escapes_control_characters_and_shortens_values(tmp_path):
    name = "é\x1b[2J\x9b\x7f\r\n"
    path = tmp_path / "x.safetensors"
    save_file({name: np.zeros(1)}, path, metadata={name: name + "ü" * 1000})
    text = nybble("inspect", path).stdout
    assert r"é\x1b[2J\x9b\x7f\x0d\n" in text
    assert all(line.isprintable() and len(line) < 160 for line in text.split("\n"))

    output = nybble("inspect", path, "--json").stdout
    assert output.rstrip("\n").isprintable()
    assert json.loads(output)["metadata"] == {name: name + "ü" * 1000}


def test_names_a_bad_file(tmp_path):
    path = tmp_path / "x.gguf"
    assert nybble_json("inspect", path, status=1)["error"]["type"] == "IoError"
    path.write_bytes((DATA / "types.gguf").read_bytes()[:-1])
    error = nybble_json("inspect", path, status=1)["error"]
    assert error["type"] == "FormatError"
    assert f"{path}: tensor 'q8_0.values' is cut off" in error["message"]
