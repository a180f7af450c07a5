"""llama.cpp's converter and programs, which scripts/setup links into this environment."""

import re
import sys
from pathlib import Path
from subprocess import run

SOURCE = Path(sys.prefix) / "llama.cpp/source"
PROGRAMS = Path(sys.prefix) / "llama.cpp/bin"
# As `ny.evaluate` takes them. Over fewer, the noise of int8 activations alone can reach 1%.
WINDOWS = {"context": 256, "max_tokens": 3072}


def output_of(*command):
    result = run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout + result.stderr


def llama(program, *arguments):
    """All that `llama-PROGRAM` printed."""
    return output_of(PROGRAMS / f"llama-{program}", *arguments)


def convert(folder, path, outtype="f32"):
    """Writes a Hugging Face folder as GGUF."""
    converter = SOURCE / "convert_hf_to_gguf.py"
    output_of(sys.executable, converter, folder, "--outtype", outtype, "--outfile", path)
    return path


def llama_perplexity(model, text):
    """With its standard error, over WINDOWS of the file `text`."""
    context = WINDOWS["context"]
    sizes = ("-c", context, "-b", context, "--chunks", WINDOWS["max_tokens"] // context)
    output = llama("perplexity", "--model", model, "--file", text, "--no-warmup", *sizes)
    return map(float, re.search(r"Final estimate: PPL = (\S+) \+/- (\S+)", output).groups())
