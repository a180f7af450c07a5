"""Prepares the environment for wgpu-native, which the library loads at the first use of WebGPU."""

import importlib.util
import os
from pathlib import Path


def packaged_library() -> Path | None:
    """The library in the `webgpu` extra's package, which is found without being imported."""
    spec = importlib.util.find_spec("wgpu")
    if spec is None or spec.origin is None:
        return None
    return next((Path(spec.origin).parent / "resources").glob("libwgpu_native-release.*"), None)


def prepare() -> None:
    if library := packaged_library():
        os.environ.setdefault("NYBBLE_WGPU_LIBRARY", str(library))
    # Outside a desktop session, Mesa's layer for choosing a display's GPU prints an error.
    if "XDG_RUNTIME_DIR" not in os.environ:
        os.environ.setdefault("NODEVICE_SELECT", "1")
