"""Usage: write_stored.py FOLDER

Writes one of each thing that users store, with what it holds as plain NumPy arrays. Run it once for
each new format version, into a new folder of tests/data/stored. Never rewrite an old one.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import nybble as ny
from support.tiny_llama import write_tiny_llama

IDS = range(5, 8)
TRAINING = {"rank": 2, "targets": ["q_proj", "down_proj"], "lr": 0.01, "activations": "float"}
STEPS = 3


def values(x):
    wide = "complex128" if "complex" in str(x.dtype) else "float64"
    return x.dequantize("float32").numpy() if x.format else x.cast(wide).numpy()


def logits(model, **options):
    return ny.Model.load(model, activations="float", kv="f32", **options).logits(IDS).numpy()


def write_tensors(folder):
    x = ny.tensor(np.random.default_rng(1).standard_normal((2, 256), np.float32))
    dtypes = (
        "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
    )
    tensors = {dtype: (abs(x[:, :4]) * 9).cast(dtype) for dtype in dtypes.split()}
    tensors |= {f"{name}.weight": ny.quantize(x, name) for name in ny.formats()}
    tensors["both_ways"] = ny.quantize(x[:, :32], "nvfp4", hadamard=True)
    for kind in ("safetensors", "npz"):
        ny.save(folder / f"tensors.{kind}", tensors, metadata={"note": "é"})
    in_gguf = ["float32", "bfloat16", "q4_0.weight", "q6_k.weight", "mxfp4.weight", "nvfp4.weight"]
    ny.save(folder / "tensors.gguf", {n: tensors[n] for n in in_gguf}, metadata={"note": "é"})
    held = {name: values(tensor) for name, tensor in tensors.items()}
    return held | {"both_ways.columnwise": values(tensors["both_ways"].columnwise)}


def write_models(folder):
    with TemporaryDirectory() as source:
        write_tiny_llama(Path(source))
        ny.quantize_model(source, folder / "model.gguf", "q4_0")
        ny.quantize_model(source, folder / "model", "nvfp4")
    records = [{"prompt": f"{i} and one?", "completion": str(i + 1)} for i in range(24)]
    (folder / "data.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    base, data = folder / "model.gguf", folder / "data.jsonl"
    ny.finetune(base, data, folder / "adapter", steps=STEPS, **TRAINING)
    (folder / "adapter/loss.svg").unlink()
    with TemporaryDirectory() as unbroken:
        losses = ny.finetune(base, data, unbroken, steps=2 * STEPS, **TRAINING).losses
    return {
        "model.gguf": logits(base),
        "model": logits(folder / "model"),
        "adapter": logits(base, adapter=folder / "adapter"),
        "losses": np.array(losses),
    }


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True)
    np.savez_compressed(target / "held.npz", **write_tensors(target), **write_models(target))
