"""A wheel, and the environment that scripts/test has installed it into."""

import importlib.util
import json
import os
import subprocess
import zipfile
from pathlib import Path

from support.tiny_llama import write_tiny_llama

FOLDER = Path(os.environ["NYBBLE_WHEEL_CHECK"])


def run(folder, program, *arguments):
    command = [FOLDER / "venv/bin" / program, *arguments]
    return subprocess.check_output(command, cwd=folder, env={}, text=True)


def test_contents():
    (wheel,) = FOLDER.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        files = [Path(name) for name in archive.namelist() if ".dist-info/" not in name]
    assert {file.parent for file in files} == {Path("nybble")}
    assert {file.suffix for file in files} == {".py", ".pyi", ".so", ".typed"}


def test_command(tmp_path):
    write_tiny_llama(tmp_path)
    options = ["-p", "Hi", "--temperature", "0", "--max-tokens", "3", "--json"]
    assert len(json.loads(run(tmp_path, "nybble", "generate", ".", *options))["tokens"]) == 3


def test_webgpu_is_an_extra(tmp_path):
    missing = json.loads(run(tmp_path, "nybble", "devices", "--json"))["missing"]
    assert "nybble[webgpu]" in {device["name"]: device["reason"] for device in missing}["webgpu"]
    # As if the extra were installed.
    (tmp_path / "wgpu").symlink_to(Path(importlib.util.find_spec("wgpu").origin).parent)
    code = "import nybble as ny; print((ny.ones(2, device='webgpu') + 1).tolist())"
    assert run(tmp_path, "python", "-c", code) == "[2.0, 2.0]\n"


def test_import(tmp_path):
    code = "import nybble as ny; print(ny.tensor([1.5], 'bfloat16').numpy(), ny.__file__)"
    assert run(tmp_path, "python", "-c", code).startswith(f"[1.5] {FOLDER}")
