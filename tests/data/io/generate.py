"""Writes the files in this folder with the formats' own Python packages.

Needs numpy, ml_dtypes, safetensors and gguf. The tests in tests/io repeat the values.
"""

import json
import zipfile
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


def write_npz() -> None:
    arrays = {dtype: MATRIX.astype(dtype) for dtype in SHARED_DTYPES}
    arrays["uint8"] = MATRIX.astype(np.uint8)
    arrays["bool"] = MATRIX > 0
    arrays["complex64"] = np.array([1 - 2j], ">c8")
    arrays["complex128"] = np.array([1 - 2j], ">c16")
    arrays["big_endian"] = MATRIX.astype(">i4")
    arrays["fortran"] = np.asfortranarray(np.arange(24, dtype=np.int16).reshape(2, 3, 4))
    arrays["scalar"] = np.array(2.5, np.float32)
    arrays["empty"] = np.zeros((0, 3), np.float32)
    np.savez_compressed(FOLDER / "arrays.npz", allow_pickle=False, **arrays)
    with zipfile.ZipFile(FOLDER / "arrays.npz", "a") as archive:
        for major in (2, 3):
            with archive.open(f"version{major}.npy", "w") as member:
                np.lib.format.write_array(member, MATRIX, version=(major, 0))


def write_version_1() -> None:
    """Follows docs/files.md, without nybble. The file stands for those that users have saved."""
    arrays = {"plain": MATRIX.astype(np.float32), "complex.pairs": np.array([[1.0, -2.0]])}
    tensors = {
        "complex": {"shape": [1], "dtype": "complex128", "parts": {"pairs": "complex.pairs"}}
    }

    def describe(name, shape, fields, options, **parts):
        defaults = {"pow2": False, "eps": 0.0, "rule": "floor"}
        defaults |= {"hadamard": False, "stochastic": False, "refine": False}
        arrays.update({f"{name}.{role}": array for role, array in parts.items()})
        return {
            "shape": shape,
            "dtype": "float32",
            "tensor_scale": "none",
            "zero_points": "zero_points" in parts,
            **fields,
            "options": defaults | options,
            "parts": {role: f"{name}.{role}" for role in parts},
        }

    def add(name, shape, fields, options, **parts):
        tensors[name] = describe(name, shape, {"format": name, **fields}, options, **parts)

    u8, f32 = (lambda v: np.array(v, np.uint8)), (lambda v: np.array(v, np.float32))
    fp8 = {"format": "fp8_e4m3", "element": "e4m3", "block": [0, 0], "dtype": "bfloat16"}
    add("fp8_e4m3", [1, 2], fp8, {}, codes=u8([[0x38, 0xC0]]), scales=f32([0.5]))
    tensors["fp8_e4m3"]["columnwise"] = describe(
        "fp8_e4m3.columnwise", [2, 1], fp8, {}, codes=u8([[0x38], [0xC0]]), scales=f32([0.5])
    )
    tiles = {"element": "e5m2", "block": [2, 2]}
    codes, scales = u8([[0x3C, 0x40, 0x3C]] * 2), f32([[1, 4]])
    add("fp8_block2d", [2, 3], tiles, {"pow2": True, "eps": 0.5}, codes=codes, scales=scales)
    # 1, -2 and 7.5 in six bits each, from the lowest, and a fourth code of padding.
    codes = u8([list((0x08 | 0x30 << 6 | 0x1F << 12).to_bytes(3, "little"))])
    six_bits = {"element": "e2m3", "block": [1, 32]}
    add("mxfp6_e2m3", [1, 3], six_bits, {"rule": "up"}, codes=codes, scales=u8([[128]]))
    divided = {"element": "e2m1", "block": [1, 16], "tensor_scale": "divides"}
    codes, scales = u8([[0xF1, 0x02]]), u8([[0x40]])
    add("nvfp4", [1, 3], divided, {}, codes=codes, scales=scales, tensor_scale=f32([4]))
    rows = {"element": "int4", "block": [1, 0]}
    codes, scales = u8([[0xF0], [0x98]]), f32([1, 2])
    add("int4", [2, 2], rows, {}, codes=codes, scales=scales, zero_points=f32([0, 1]))
    # Sixteen float32 entries, then the indices 1 and 15, the first in the high nibble.
    blob = np.concatenate([(np.arange(16, dtype=np.float32) / 2).view(np.uint8), u8([0x1F])])
    add("palette4", [2], {"block": [1, 2]}, {}, codes=blob)
    blob = np.concatenate([np.array([0.5], np.float16).view(np.uint8), u8(range(32))])
    add("q8_0", [32], {"block": [1, 32], "dtype": "float16"}, {}, codes=blob)

    metadata = {"nybble.format_version": "1", "nybble.tensors": json.dumps(tensors), "step": "7"}
    save_file(arrays, FOLDER / "version1.safetensors", metadata=metadata)


if __name__ == "__main__":
    write_npz()
    write_version_1()
    write_safetensors()
    write_gguf()
