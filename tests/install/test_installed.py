"""What scripts/test --install has installed, run from another folder and with no environment."""

import importlib.util
import json
import subprocess
import zipfile
from pathlib import Path

import pytest

from support.programs import nybble_json
from support.tiny_llama import write_tiny_llama

FOLDER = Path(__file__).resolve().parents[2] / "build/installed"
GENERATE = ["--format", "q8_0", "-p", "Hi", "--temperature", "0", "--max-tokens", "8"]


def run(folder, program, *arguments):
    return subprocess.check_output([FOLDER / program, *arguments], cwd=folder, env={}, text=True)


@pytest.fixture
def expected_ids(tmp_path):
    write_tiny_llama(tmp_path)
    return nybble_json("generate", tmp_path, *GENERATE)["tokens"]


@pytest.mark.parametrize("way", ["prefix", "wheel", "git"])
def test_command(tmp_path, expected_ids, way):
    report = run(tmp_path, f"{way}/bin/nybble", "generate", ".", *GENERATE, "--json")
    assert json.loads(report)["tokens"] == expected_ids


@pytest.mark.parametrize("way", ["find_package", "add_subdirectory"])
def test_outside_project(tmp_path, expected_ids, way):
    assert list(map(int, run(tmp_path, f"{way}/generate", ".").split())) == expected_ids


def test_a_program_that_only_wants_tensors(tmp_path):
    assert "gradient: " in run(tmp_path, "examples/example_quantized_linear")


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_import(tmp_path, way):
    code = "import nybble as ny; print(ny.tensor([1.5], 'bfloat16').numpy(), ny.__file__)"
    assert run(tmp_path, f"{way}/bin/python", "-c", code).startswith(f"[1.5] {FOLDER / way}")


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_webgpu_is_an_extra(tmp_path, way):
    missing = json.loads(run(tmp_path, f"{way}/bin/nybble", "devices", "--json"))["missing"]
    assert "nybble[webgpu]" in {device["name"]: device["reason"] for device in missing}["webgpu"]
    # As if the extra were installed.
    (tmp_path / "wgpu").symlink_to(Path(importlib.util.find_spec("wgpu").origin).parent)
    code = "import nybble as ny; print((ny.ones(2, device='webgpu') + 1).tolist())"
    assert run(tmp_path, f"{way}/bin/python", "-c", code) == "[2.0, 2.0]\n"


def test_a_wheel_holds_the_package_alone():
    (wheel,) = FOLDER.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        files = [Path(name) for name in archive.namelist() if ".dist-info/" not in name]
    assert {file.parent for file in files} == {Path("nybble")}
    assert {file.suffix for file in files} == {".py", ".pyi", ".so", ".typed"}
