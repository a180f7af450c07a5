"""Shows what int8 activations cost and buy: the KL divergence from the same weights with float
activations, in nybble and in llama.cpp, and nybble's gain in speed. Prints Markdown."""

import argparse
import importlib
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import output_of, progress
from model_files import DEFAULT_MODEL, ModelFiles
from model_targets import feeder
from report import spread, table
from rounds import in_turn, ratios
from runners import add_folder_options

CONTEXT, WINDOWS = 512, 8


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench activations", description=__doc__)
    parser.add_argument("text", type=Path, help=f"of at least {CONTEXT * WINDOWS} tokens")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--formats", default="q4_0,q4_k_m,q8_0")
    add_folder_options(parser)
    return parser.parse_args()


def llama_divergence(programs: Path, file: Path, text: Path) -> str:
    with TemporaryDirectory() as folder:
        decoded = Path(folder, "f32.gguf")
        # llama.cpp rounds no activations for float32 weights.
        output_of(programs / "llama-quantize", "--allow-requantize", file, decoded, "F32")
        sizes = ("-c", CONTEXT, "-b", CONTEXT, "--chunks", WINDOWS)
        call = (programs / "llama-perplexity", "-f", text, *sizes, "--kl-divergence-base")
        output_of(*call, Path(folder, "logits"), "-m", decoded)
        output = output_of(*call, Path(folder, "logits"), "-m", file, "--kl-divergence")
    [(mean, error)] = re.findall(r"Mean +KLD: +(\S+) ± +(\S+)", output)
    return f"{float(mean):.5f} ± {float(error):.5f}"


def row(file: Path, args: argparse.Namespace) -> list[str]:
    ny = importlib.import_module("nybble")
    models = [ny.Model.load(file, activations=name) for name in ("int8", "float")]
    ours = ny.evaluate(
        models[0], args.text, models[1], context=CONTEXT, max_tokens=CONTEXT * WINDOWS
    )

    def gain(counts: list[int]) -> str:
        rounded, exact = in_turn({i: feeder(x, counts) for i, x in enumerate(models)}, 3).values()
        return spread(ratios(rounded, exact), 1, "×")

    return [
        f"{ours.kl_divergence:.5f} ± {ours.kl_divergence_error:.5f}",
        llama_divergence(args.llama_cpp / "build/bin", file, args.text),
        gain([CONTEXT]),
        gain([1] * 32),
    ]


def main() -> None:
    args = parse_arguments()
    files = ModelFiles(args.model_folder, args.llama_cpp)
    rows = []
    for name in args.formats.split(","):
        progress(name)
        rows.append([f"`{name}`", *row(files.get(args.model, name), args)])
    header = ["Format", "KL, nybble", "KL, llama.cpp", "Gain on a prompt", "Gain when generating"]
    print(table(header, rows))


if __name__ == "__main__":
    main()
