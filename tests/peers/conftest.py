import json
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from pydoc_data.topics import topics

import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

import nybble as ny
from llama_tools import SOURCE
from reference import gpt2_config, llama_config, load_model, random_model, save_model

# Each real model, with the configuration of its stand-in.
REAL_MODELS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": llama_config,
    "openai-community/gpt2": gpt2_config,
}
FILES = ("model.safetensors", "tokenizer.json", "tokenizer_config.json", "config.json")


@pytest.fixture(scope="session", params=REAL_MODELS, ids=lambda name: name.partition("/")[2])
def real_model(request, tmp_path_factory):
    """The folder of a model from the hub, or of a small random one if the hub does not serve it."""
    name = request.param
    try:
        paths = [hf_hub_download(name, file) for file in FILES]
    except (EntryNotFoundError, HfHubHTTPError) as error:
        warnings.warn(
            f"The hub did not serve {name} ({type(error).__name__}), so a small random model "
            "written by transformers STANDS IN for it.",
            stacklevel=1,
        )
        return save_model(random_model(REAL_MODELS[name]()), tmp_path_factory.mktemp("stand-in"))
    return Path(paths[0]).parent


@pytest.fixture(scope="session")
def convert():
    """llama.cpp's converter, in one process for all tests, since it takes long to start."""
    command = [sys.executable, Path(__file__).with_name("converter_process.py"), SOURCE]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as process:

        def run(folder, path, *options):
            arguments = [str(folder), "--outtype", "f32", "--outfile", str(path), *options]
            print(json.dumps(arguments), file=process.stdin, flush=True)
            error = json.loads(process.stdout.readline())
            assert error is None, error
            return path

        yield run


@pytest.fixture(scope="session")
def real_gguf(real_model, convert, tmp_path_factory):
    # Saving again drops the masks among GPT-2's tensors, which the converter refuses.
    folder = tmp_path_factory.mktemp("real-gguf")
    load_model(real_model).save_pretrained(folder)
    for path in real_model.glob("tokenizer*.json"):
        shutil.copy(path, folder)
    yield convert(folder, folder / "model.gguf")
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def prose(tmp_path_factory):
    """Pages of Python's language reference."""
    path = tmp_path_factory.mktemp("prose") / "reference.txt"
    path.write_text(topics["objects"] + topics["naming"] + topics["exceptions"], encoding="utf-8")
    return path


@pytest.fixture
def nybble_logits():
    """Computes nybble's [len(ids), vocabulary] logits. Keywords are the command line's options."""

    def compute(model, ids, threads=0, batch=None, **options):
        ny.set_threads(threads)
        return ny.Model.load(model, **options).logits(ids, batch).numpy()

    yield compute
    ny.set_threads(0)
