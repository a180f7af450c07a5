"""The GGUF files that every runner is timed on, made once by llama.cpp's own tools."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import gguf

from commands import output_of, progress
from random_gguf import SHAPES, write_random_gguf

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HUB_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


@dataclass(frozen=True)
class TokenCost:
    """The least work that one token needs."""

    # In the layers' products. A prompt needs logits only for its last token.
    prompt_operations: int
    # Generating reads every weight, but only one row of an untied embedding.
    generate_bytes: int


def token_cost(file: Path) -> TokenCost:
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}
    if "output.weight" in tensors:
        del tensors["token_embd.weight"]
    layers = [tensor for name, tensor in tensors.items() if name.startswith("blk.")]
    return TokenCost(
        prompt_operations=2 * sum(int(tensor.n_elements) for tensor in layers),
        generate_bytes=sum(int(tensor.n_bytes) for tensor in tensors.values()),
    )


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Gives a temporary name, so that an interrupted file is never taken for a whole one."""
    progress(f"Writing {path}")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    yield partial
    partial.rename(path)


def download(name: str) -> Path:
    # Imported late, as only the peers' environment has it.
    from huggingface_hub import hf_hub_download

    try:
        paths = [hf_hub_download(name, file) for file in HUB_FILES]
    except Exception as error:  # The client's errors have no common base.
        sys.exit(f"cannot download {name}: {error}\nThese need no download: {', '.join(SHAPES)}")
    return Path(paths[0]).parent


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    llama_cpp: Path

    def get(self, model: str, format_name: str) -> Path:
        """The file of `model`, a hub name or one of SHAPES, with all matrices in one format."""
        path = self.folder / f"{model.replace('/', '--')}-{format_name}.gguf"
        if path.exists():
            return path
        if format_name == "f16":
            with writing(path) as partial:
                self.write_f16(model, partial)
        else:
            source = self.get(model, "f16")
            quantize = self.llama_cpp / "build/bin/llama-quantize"
            with writing(path) as partial:
                output_of(quantize, "--pure", source, partial, format_name)
        return path

    def write_f16(self, model: str, path: Path) -> None:
        if model in SHAPES:
            write_random_gguf(SHAPES[model], path)
        else:
            convert = self.llama_cpp / "source/convert_hf_to_gguf.py"
            options = ("--outtype", "f16", "--outfile", path)
            output_of(sys.executable, convert, download(model), *options)
