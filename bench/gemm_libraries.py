"""oneDNN and OpenBLAS through their C interfaces. Each product is x @ w.T, into a reused output."""

import ctypes
import sys
from ctypes import byref, c_float, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernel_case import Run

Matrix = NDArray[Any]


def find_library(name: str) -> ctypes.CDLL | None:
    """The one that scripts/setup put in this Python's environment, if it could."""
    paths = sorted(Path(sys.prefix, "lib").glob(f"lib{name}.*"))
    return ctypes.CDLL(str(paths[0])) if paths else None


def aligned(x: Matrix) -> Matrix:
    """A copy that starts on a cache line, as PyTorch's and nybble's tensors do."""
    memory = np.empty(x.nbytes + 64, np.uint8)
    copy = memory[-memory.ctypes.data % 64 :][: x.nbytes].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


def address(x: Matrix) -> c_void_p:
    """Keeps `x` alive."""
    return x.ctypes.data_as(c_void_p)


class OpenBlas:
    ROW_MAJOR, AS_STORED, TRANSPOSED = 101, 111, 112

    def __init__(self, library: ctypes.CDLL, threads: int) -> None:
        self.library = library
        library.openblas_set_num_threads(threads)

    def product(self, x: Matrix, w: Matrix, out: Matrix) -> Run:
        (m, k), n = x.shape, len(w)
        one, zero, a, b, c = c_float(1), c_float(0), address(x), address(w), address(out)
        if m == 1:
            return lambda: self.library.cblas_sgemv(
                self.ROW_MAJOR, self.AS_STORED, n, k, one, b, k, a, 1, zero, c, 1
            )
        return lambda: self.library.cblas_sgemm(
            self.ROW_MAJOR, self.AS_STORED, self.TRANSPOSED, m, n, k, one, a, k, b, k, zero, c, n
        )


class _Argument(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


class OneDnn:
    """Takes its thread count from OpenMP, which PyTorch has set. Its handles are never freed."""

    CPU, IN_ORDER, ANY_LAYOUT, WEIGHTS_LAYOUT = 1, 1, 1, 131
    SOURCE, DESTINATION, WEIGHTS = 1, 17, 33

    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = library
        library.dnnl_primitive_desc_query_md.restype = c_void_p
        library.dnnl_memory_desc_get_size.restype = ctypes.c_size_t
        self.engine = self._create("engine_create", self.CPU, ctypes.c_size_t(0))
        self.stream = self._create("stream_create", self.engine, self.IN_ORDER)

    def product(self, x: Matrix, w: Matrix, out: Matrix, packed: bool) -> Run:
        """If `packed`, `w` is first reordered into the layout that oneDNN likes best."""
        a, b, c = self._layout(x), self._layout(w.T), self._layout(out)
        wanted = self._layout(w.T, strided=False) if packed else b
        plan = self._create("matmul_primitive_desc_create", self.engine, a, wanted, None, c, None)
        if packed:
            wanted = c_void_p(
                self.library.dnnl_primitive_desc_query_md(plan, self.WEIGHTS_LAYOUT, 0)
            )
            w = self._reordered(w, b, wanted)
        return self._bind(
            plan, {self.SOURCE: (a, x), self.WEIGHTS: (wanted, w), self.DESTINATION: (c, out)}
        )

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, f"dnnl_{name}")(*arguments):
            raise RuntimeError(f"dnnl_{name} failed with status {status}")

    def _create(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self._call(name, byref(handle), *arguments)
        return handle

    def _layout(self, x: Matrix, strided: bool = True) -> c_void_p:
        dtype = {"float32": 3, "int32": 4, "int8": 5}[x.dtype.name]
        shape = (c_int64 * 2)(*x.shape)
        if not strided:
            return self._create("memory_desc_create_with_tag", 2, shape, dtype, self.ANY_LAYOUT)
        strides = (c_int64 * 2)(*(stride // x.itemsize for stride in x.strides))
        return self._create("memory_desc_create_with_strides", 2, shape, dtype, strides)

    def _reordered(self, x: Matrix, old: c_void_p, new: c_void_p) -> Matrix:
        out = aligned(np.zeros(self.library.dnnl_memory_desc_get_size(new), np.uint8))
        engine = self.engine
        plan = self._create("reorder_primitive_desc_create", old, engine, new, engine, None)
        self._bind(plan, {self.SOURCE: (old, x), self.DESTINATION: (new, out)})()
        return out

    def _bind(self, plan: c_void_p, operands: dict[int, tuple[c_void_p, Matrix]]) -> Run:
        primitive = self._create("primitive_create", plan)
        arguments = (_Argument * len(operands))(
            *(
                _Argument(role, self._create("memory_create", layout, self.engine, address(data)))
                for role, (layout, data) in operands.items()
            )
        )

        def run() -> None:
            # Naming `operands` here keeps the arrays alive.
            self._call("primitive_execute", primitive, self.stream, len(operands), arguments)
            self._call("stream_wait", self.stream)

        return run
