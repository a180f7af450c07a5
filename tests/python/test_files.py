"""Files to and from the safetensors, gguf and numpy packages."""

import json
import os

import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors
from safetensors.numpy import load_file, save_file

import nybble as ny
from arrays import DTYPES, assert_same, assert_same_parts, normal, random_array, random_shape
from test_gguf_formats import TYPES, ggml_type

NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype != "bfloat16"]
GGUF_DTYPES = ["int8", "int16", "int32", "int64", "float16", "float32", "float64"]
METADATA = {"source": 'naïve "test"\n', "empty": ""}


def random_arrays(rng, dtypes, **limits):
    return {
        f"{dtype}.é{i}": random_array(rng, random_shape(rng, **limits), dtype)
        for dtype in dtypes
        for i in range(3)
    }


def assert_holds(got, arrays):
    assert set(got) == set(arrays)
    for name, a in arrays.items():
        assert_same(ny.asarray(got[name]), a)


@pytest.mark.parametrize("kind", ["safetensors", "npz"])
def test_round_trip(rng, tmp_path, kind):
    arrays, path = random_arrays(rng, DTYPES), tmp_path / f"a.{kind}"
    ny.save(path, {name: ny.from_numpy(a) for name, a in arrays.items()}, METADATA)
    for spelling in (path, str(path), os.fsencode(path)):
        assert_holds(ny.load(spelling), arrays)
    assert ny.load_metadata(path) == METADATA
    assert ny.inspect(path) == ny.FileInfo(
        [
            ny.TensorInfo(n, a.shape, a.dtype.name, None, a.dtype.name, a.nbytes)
            for n, a in sorted(arrays.items())
        ],
        METADATA,
    )
    contents = ny.save_bytes(arrays, METADATA, kind.upper())
    assert contents == path.read_bytes()
    for buffer in (contents, bytearray(contents), memoryview(contents)):
        assert_holds(ny.load_bytes(buffer), arrays)


def test_safetensors_both_ways(rng, tmp_path):
    arrays = random_arrays(rng, [dtype for dtype in DTYPES if dtype != "complex128"])
    ours, theirs = tmp_path / "ours.safetensors", tmp_path / "theirs.safetensors"
    ny.save(ours, arrays, METADATA)
    assert_holds(load_file(ours), arrays)
    with safetensors.safe_open(ours, "numpy") as file:
        assert file.metadata().items() >= METADATA.items()
    save_file({name: a.copy() for name, a in arrays.items()}, theirs, METADATA)
    assert_holds(ny.load(theirs), arrays)
    assert ny.load_metadata(theirs) == METADATA


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_fp8_safetensors_from_numpy(tmp_path, dtype):
    a = np.arange(256).astype(np.uint8).reshape(4, 64).view(dtype)
    save_file({"a": a}, tmp_path / "a.safetensors")
    assert_same_parts(ny.load(tmp_path / "a.safetensors")["a"], ny.tensor(a))


@pytest.mark.parametrize("name", ny.formats())
def test_other_readers_find_the_parts(rng, tmp_path, name):
    q = ny.quantize(normal(rng, 2, 256), name)
    parts = {"w.codes": q.codes, "w.scales": q.scales, "w.tensor_scale": q.amax}
    want = {key: part.numpy() for key, part in parts.items() if part is not None}
    if q.element in ("e2m3", "e3m2"):  # Files hold these in six bits.
        bits = np.unpackbits(want["w.codes"][..., None], -1, 6, bitorder="little")
        want["w.codes"] = np.packbits(bits.reshape(2, -1), -1, bitorder="little")
    for path in (tmp_path / "w.safetensors", tmp_path / "w.npz"):
        ny.save(path, {"w": q})
        [listed] = ny.inspect(path).tensors
        assert listed == ny.TensorInfo("w", q.shape, "float32", name, name, q.nbytes)
    assert_holds(load_file(tmp_path / "w.safetensors"), want)
    with np.load(tmp_path / "w.npz") as file:
        assert_holds({key: file[key] for key in file if key != "__metadata__"}, want)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz_both_ways(rng, tmp_path, write):
    arrays = random_arrays(rng, NUMPY_DTYPES)
    ny.save(tmp_path / "ours.npz", arrays)
    with np.load(tmp_path / "ours.npz") as file:
        assert_holds(file, arrays)
    write(tmp_path / "theirs.npz", **arrays)
    assert_holds(ny.load(tmp_path / "theirs.npz"), arrays)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_npy_both_ways(rng, tmp_path, dtype):
    a = random_array(rng, (3, 4, 5), dtype)
    ny.save(tmp_path / "ours.npy", {"a": a})
    assert_same(ny.tensor(np.load(tmp_path / "ours.npy")), a)
    for layout in (a, np.asfortranarray(a), a.astype(a.dtype.newbyteorder(">"))):
        np.save(tmp_path / "theirs.npy", layout)
        assert_holds(ny.load(tmp_path / "theirs.npy"), {"theirs": a})


def test_gguf_reads_ours(rng, tmp_path):
    arrays = random_arrays(rng, GGUF_DTYPES, least=1, empty=False)
    x = normal(rng, 2, 3, 256)
    encoded = {name: ny.quantize(x, name) for name in [*TYPES, "mxfp4"]}
    encoded["bf16"] = ny.tensor(x, "bfloat16")
    ny.save(tmp_path / "a.gguf", arrays | encoded, METADATA)

    file = gguf.GGUFReader(tmp_path / "a.gguf")
    found = {tensor.name: tensor for tensor in file.tensors}
    assert {key: file.fields[key].contents() for key in METADATA} == METADATA
    for name, want in encoded.items():
        tensor = found.pop(name)
        assert tensor.tensor_type == ggml_type(name)
        assert_same(want.cast("float32"), gguf.dequantize(tensor.data, tensor.tensor_type))
    assert_holds({name: tensor.data for name, tensor in found.items()}, arrays)


def test_we_read_ggufs(rng, tmp_path):
    arrays = random_arrays(rng, GGUF_DTYPES, least=1, empty=False)
    x = normal(rng, 2, 3, 256)
    blobs = {name: ny.quantize(x, name).codes.numpy() for name in TYPES}
    blobs["mxfp4"] = gguf.quantize(x, ggml_type("mxfp4"))
    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "none")
    writer.add_array("sizes", [1, 2])
    for name, a in arrays.items():
        writer.add_tensor(name, a.copy())
    for name, blob in blobs.items():
        writer.add_tensor(name, blob, raw_dtype=ggml_type(name))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    loaded = ny.load(tmp_path / "a.gguf")
    decoded = {name: gguf.dequantize(blob, ggml_type(name)) for name, blob in blobs.items()}
    assert_holds(loaded, arrays | decoded)
    assert [loaded[name].format for name in blobs] == list(blobs)
    metadata = ny.load_metadata(tmp_path / "a.gguf")
    assert (metadata["general.architecture"], json.loads(metadata["sizes"])) == ("none", [1, 2])


def test_progress_can_cancel(tmp_path):
    seen, tensors = [], {"a": ny.ones(1000)}
    ny.save(tmp_path / "a.npz", tensors, progress=seen.append)
    assert (seen[-1].done, seen[-1].total, seen[-1].unit) == (4000, 4000, "bytes")
    with pytest.raises(ny.Cancelled):
        ny.save(tmp_path / "b.npz", tensors, progress=lambda _: False)
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


X = ny.ones((2, 32))
WRONG = {
    "extension": (("a.txt", {"x": X}), ny.FormatError, "a.txt"),
    "folder": (("missing/a.npz", {"x": X}), ny.IoError, "missing"),
    "not a dict": (("a.npz", X), ny.DTypeError, "dict"),
    "name": (("a.npz", {1: X}), ny.DTypeError, "str"),
    "value": (("a.npz", {"x": "text"}), ny.DTypeError, "str"),
    "metadata": (("a.npz", {"x": X}, {"step": 1}), ny.DTypeError, "str"),
    "format": (("a.gguf", {"x": X.quantize("int4")}), ny.FormatError, "int4"),
}


@pytest.mark.parametrize(("arguments", "error", "text"), WRONG.values(), ids=WRONG)
def test_a_refused_save_leaves_no_file(tmp_path, arguments, error, text):
    with pytest.raises(error, match=text):
        ny.save(tmp_path / arguments[0], *arguments[1:])
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["safetensors", "gguf", "npz", "npy"])
def test_a_file_that_is_cut_off(tmp_path, kind):
    contents, path = ny.save_bytes({"x": X}, type=kind), tmp_path / f"cut.{kind}"
    path.write_bytes(contents[:-1])
    with pytest.raises(ny.FormatError, match=path.name):
        ny.load(path)
    with pytest.raises(ny.FormatError):
        ny.load_bytes(contents[:-1])
