"""Writes the files in this folder with the formats' own Python packages.

Needs numpy, ml_dtypes, safetensors and gguf. The tests in tests/io repeat the values.
"""

from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

FOLDER = Path(__file__).parent

# Exact in every dtype, and not square, so that swapped axes show.
MATRIX = np.array([[-3, -2, -1], [0, 1, 100]])
SHARED_DTYPES = ("int8", "int16", "int32", "int64", "float16", "float32", "float64")


def write_safetensors() -> None:
    tensors = {dtype: MATRIX.astype(dtype) for dtype in SHARED_DTYPES}
    tensors["bfloat16"] = MATRIX.astype(ml_dtypes.bfloat16)
    tensors["uint8"] = MATRIX.astype(np.uint8)
    tensors["bool"] = MATRIX > 0
    tensors["complex64"] = np.array([1 - 2j], np.complex64)
    tensors["scalar"] = np.array(2.5, np.float32)
    tensors["empty"] = np.zeros((0, 3), np.float32)
    save_file(tensors, FOLDER / "dtypes.safetensors", metadata={"format": "np"})


def add_metadata(writer: gguf.GGUFWriter) -> None:
    writer.add_uint8("u8", 255)
    writer.add_int8("i8", -128)
    writer.add_uint16("u16", 65535)
    writer.add_int16("i16", -32768)
    writer.add_uint32("u32", 2**32 - 1)
    writer.add_int32("i32", -(2**31))
    writer.add_uint64("u64", 2**64 - 1)
    writer.add_int64("i64", -(2**63))
    writer.add_float32("f32", 0.25)
    writer.add_float64("f64", 0.1)
    writer.add_bool("bool", True)
    writer.add_array("strings", ["é", "", "a b"])
    writer.add_array("nested", [[1, 2], [3]])


def add_tensors(writer: gguf.GGUFWriter) -> None:
    types = gguf.GGMLQuantizationType
    for dtype in SHARED_DTYPES:
        writer.add_tensor(dtype, MATRIX.astype(dtype))
    bfloat16 = gguf.quantize(MATRIX.astype(np.float32), types.BF16)
    writer.add_tensor("bfloat16", bfloat16, raw_dtype=types.BF16)

    values = np.random.default_rng(seed=7).standard_normal((2, 64), np.float32)
    for kind in (types.Q4_0, types.Q8_0):
        codes = gguf.quantize(values, kind)
        writer.add_tensor(kind.name.lower(), codes, raw_dtype=kind)
        # The last of these needs no padding, so every shorter file is cut off.
        writer.add_tensor(f"{kind.name.lower()}.values", gguf.dequantize(codes, kind))


def write_gguf() -> None:
    writer = gguf.GGUFWriter(FOLDER / "types.gguf", arch="test")
    writer.add_custom_alignment(64)
    add_metadata(writer)
    add_tensors(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write_safetensors()
    write_gguf()
