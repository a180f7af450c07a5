"""The GGUF files that every runner is timed on, made once."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf

from commands import output_of, progress
from random_gguf import SHAPES, is_gguf_type, write_random_gguf

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HUB_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


@dataclass(frozen=True)
class TokenCost:
    """The least work that one token needs."""

    #: Without the last layer's, but for its keys and values: only a prompt's end needs the rest.
    prompt_weights: int
    #: All but an untied embedding, of which a token needs one row.
    read_bytes: int
    weight_bytes: int
    #: The widths of the queries of all layers but the last, and of all keys.
    queries: int
    keys: int

    def prompt_operations(self, length: int) -> int:
        """On average. A prompt needs logits only for its last token."""
        return 2 * self.prompt_weights + 2 * self.queries * length

    def cache_bytes(self, tokens: int) -> int:
        return 4 * self.keys * tokens

    def generate_bytes(self, depth: int) -> int:
        return self.read_bytes + self.cache_bytes(depth)

    def held_bytes(self, tokens: int) -> int:
        return self.weight_bytes + self.cache_bytes(tokens)


@cache
def token_cost(file: Path) -> TokenCost:
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}
    weight_bytes = sum(int(tensor.n_bytes) for tensor in tensors.values())
    unread = int(tensors["token_embd.weight"].n_bytes) if "output.weight" in tensors else 0
    layers = [tensor for name, tensor in tensors.items() if name.startswith("blk.")]
    last = max(int(tensor.name.split(".")[1]) for tensor in layers)
    spared = re.compile(rf"blk\.{last}\.(?!attn_[kv]\.)")
    needed = [tensor for tensor in layers if not spared.match(tensor.name)]

    def outputs(matrix: str) -> int:
        return sum(int(x.shape[1]) for x in needed if x.name.endswith(f".{matrix}.weight"))

    return TokenCost(
        prompt_weights=sum(int(tensor.n_elements) for tensor in needed),
        read_bytes=weight_bytes - unread,
        weight_bytes=weight_bytes,
        queries=outputs("attn_q"),
        keys=outputs("attn_k"),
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
        """The file of `model`, a hub name or one of SHAPES, all in one type or in a named mix."""
        path = self.folder / f"{model.replace('/', '--')}-{format_name}.gguf"
        if not path.exists():
            with writing(path) as partial:
                self.write(model, format_name, partial)
        return path

    @contextmanager
    def temporary(self, model: str, format_name: str) -> Iterator[Path]:
        """The same, for a file that is not worth keeping."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.folder) as folder:
            path = Path(folder, "model.gguf")
            self.write(model, format_name, path)
            yield path

    def write(self, model: str, format_name: str, path: Path) -> None:
        if model in SHAPES and is_gguf_type(format_name):
            write_random_gguf(SHAPES[model], format_name, path)
        elif format_name == "f16":
            convert = self.llama_cpp / "source/convert_hf_to_gguf.py"
            options = ("--outtype", "f16", "--outfile", path)
            output_of(sys.executable, convert, download(model), *options)
        else:
            quantize = self.llama_cpp / "build/bin/llama-quantize"
            pure = ("--pure",) if is_gguf_type(format_name) else ()
            output_of(quantize, *pure, self.get(model, "f16"), path, format_name)
