"""Conversions between tensors and lists, NumPy's arrays and DLPack."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _core, _errors, _narrow
from ._core import Tensor
from ._dtypes import DType

if TYPE_CHECKING:
    from ._typing import DTypeLike

MOST_AXES = 64
DLPACK_CPU = (1, 0)
DLPACK_CUDA = 2
CUDA_DEFAULT_STREAM = 1
NUMPY_DTYPES = {
    np.dtype(ml_dtypes.bfloat16 if dtype is DType.bfloat16 else str(dtype)): dtype
    for dtype in DType
}
PYTHON_TYPES = {bool, int, float, complex, list, tuple, range}
NARROWED = {"f": DType.float32, "c": DType.complex64}
NEEDS_COPY = "a tensor that is quantized, packed or on a GPU needs a copy"


def borrow_array(array: object) -> Tensor:
    if not isinstance(array, np.ndarray) or isinstance(array, np.ma.MaskedArray):
        raise _errors.DTypeError(f"from_numpy: got {type(array).__name__}; expected an ndarray")
    if array.dtype not in NUMPY_DTYPES:
        raise _errors.DTypeError(
            f"from_numpy: got dtype {array.dtype}; expected one of {', '.join(DType)}, in this "
            "machine's byte order. nybble.tensor can convert it"
        )
    return _core._borrow_buffer(array, NUMPY_DTYPES[array.dtype])


def borrow(op: str, source: Any) -> Tensor:
    x = view_of(op, source)
    if not isinstance(x, Tensor):
        raise _errors.DTypeError(f"{op}: cannot share {x.dtype} values; nybble.tensor copies them")
    return x


def view_of(op: str, source: Any) -> Tensor | NDArray[Any]:
    """The memory of `source`: as a tensor, or as an array if it holds floats of one byte."""
    if isinstance(source, Tensor):
        return source.detach()  # Shares the count of in-place writes too.
    if isinstance(source, np.ndarray):
        return borrow_array(source)  # NumPy's DLPack has no bfloat16.
    if type(source).__name__ == "PyCapsule":
        capsule = source
    elif not hasattr(type(source), "__dlpack__"):
        raise _errors.DTypeError(f"{op}: got {type(source).__name__}; expected an array")
    else:
        # The back end's own stream runs in order with the default one.
        device = getattr(source, "__dlpack_device__", lambda: DLPACK_CPU)()
        order = {"stream": CUDA_DEFAULT_STREAM} if device[0] == DLPACK_CUDA else {}
        try:
            capsule = source.__dlpack__(max_version=(1, 0), **order)
        except TypeError:  # A producer from before DLPack 1.0.
            capsule = source.__dlpack__(**order)
    x, narrow = _core._borrow_dlpack(capsule)
    return x if narrow is None else to_numpy(x).view(narrow)


def imported(op: str, data: Any) -> Any:
    """Another library's array as `view_of` gives it, and anything else as it is."""
    is_foreign = hasattr(type(data), "__dlpack__") and not isinstance(data, np.ndarray | np.generic)
    return view_of(op, data) if is_foreign else data


def nested_types(op: str, data: object) -> set[type]:
    """The types in nested lists. NumPy would not return from a list that holds itself twice."""
    found: set[type] = set()
    level: Iterable[Any] = [[data]]
    for _ in range(MOST_AXES + 1):
        items = list(itertools.chain.from_iterable(level))
        types = set(map(type, items))
        found |= types
        if not any(issubclass(kind, list | tuple) for kind in types):
            return found
        level = {id(item): item for item in items if isinstance(item, list | tuple)}.values()
    raise _errors.ShapeError(f"{op}: the lists nest more than {MOST_AXES} deep, or hold themselves")


def holds_tensors(op: str, data: object) -> bool:
    return isinstance(data, list | tuple) and Tensor in nested_types(op, data)


def dtypes_of_tensors(data: object) -> Iterator[DType]:
    if isinstance(data, Tensor):
        yield data.dtype
    for item in data if isinstance(data, list | tuple) else ():
        yield from dtypes_of_tensors(item)


def read_array(op: str, data: Any, dtype: DType | None, is_python: bool) -> NDArray[Any]:
    """`data` as an array that a tensor can wrap. `dtype` is what that will be cast to."""
    if isinstance(data, np.ma.MaskedArray):
        raise _errors.DTypeError(f"{op}: got a masked array; expected its filled() values")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise _errors.ShapeError(f"{op}: the rows differ in length or depth") from error

    own = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if own in NUMPY_DTYPES:
        return np.require(array, own, "A") if has_whole_strides(array) else array.astype(own, "C")
    # Python's numbers come this far only if an integer is huge.
    if not is_python and (dtype is None or not np.can_cast(own, np.complex128, "same_kind")):
        raise _errors.DTypeError(
            f"{op}: got {type(data).__name__} of dtype {own}; expected numbers of one of the "
            f"dtypes {', '.join(DType)}, or a dtype to convert other numbers to"
        )
    return widened(op, array, wants_floats=dtype is not None and not dtype.is_integer)


def widened(op: str, array: NDArray[Any], wants_floats: bool) -> NDArray[Any]:
    """Numbers of a dtype that nybble lacks, in the widest one that it has."""
    if array.dtype.kind in "uO" and not wants_floats:
        if array.dtype.kind == "O" or array.max(initial=0) > np.iinfo(np.int64).max:
            raise _errors.ValueError(f"{op}: got an integer that does not fit int64")
        return array.astype(np.int64)
    is_complex = array.dtype.kind == "c" or (
        array.dtype.kind == "O" and any(isinstance(item, complex) for item in array.flat)
    )
    try:
        return array.astype(np.complex128 if is_complex else np.float64)
    except OverflowError:
        raise _errors.ValueError(f"{op}: got an integer that does not fit float64") from None


def has_whole_strides(array: NDArray[Any]) -> bool:
    return all(stride % array.itemsize == 0 for stride in array.strides)


def check_integers(op: str, array: NDArray[Any], dtype: DType | None) -> None:
    """NumPy makes floats of Python's integers if some fit only int64, and others only uint64."""
    if array.dtype.kind == "f" and array.size > 0 and (dtype is None or dtype.is_integer):
        raise _errors.ValueError(f"{op}: got an integer that does not fit int64")


def check_range(op: str, array: NDArray[Any], dtype: DType) -> None:
    """A cast between integer arrays wraps around, but a number that was written out must fit."""
    if array.dtype.kind == "c" and (dtype.is_integer or dtype.is_floating):
        raise _errors.DTypeError(f"{op}: a complex number does not fit {dtype}")
    if array.dtype.kind == "i" and dtype.is_integer and array.size > 0:
        limits = np.iinfo(str(dtype))
        for value in (array.min(), array.max()):
            if not limits.min <= value <= limits.max:
                raise _errors.ValueError(f"{op}: {value} does not fit {dtype}")


def copy_of(op: str, data: Any, dtype: DTypeLike | None, *, wide: bool = False) -> Tensor:
    """A new tensor. `wide` keeps Python's floats at their full precision."""
    target = None if dtype is None else _core.promote_types(dtype, dtype)
    data = imported(op, data)
    if isinstance(data, Tensor):
        source = data
    elif _narrow.is_narrow(data):
        values = np.asarray(data)
        is_kept = target is None and _narrow.has_format(values)
        source = _narrow.wrap(values) if is_kept else borrow_array(values.astype(np.float32))
    else:
        types = nested_types(op, data)
        is_python = types <= PYTHON_TYPES
        array = read_array(op, data, target, is_python)
        if is_python and not types & {float, complex}:
            check_integers(op, array, target)
        source = borrow_array(array)
        if is_python and target is not None:
            check_range(op, array, target)
        elif is_python and not wide:
            target = NARROWED.get(array.dtype.kind)
    _core._enter_no_grad()  # Under `trace`, the copy would be a recorded result.
    try:
        return source.astype(source.dtype if target is None else target)
    finally:
        _core._leave_no_grad()


def to_operand(op: str, data: Any, wide: bool) -> Tensor:
    """What stands where a tensor is expected. It is copied, since a derivative may keep it."""
    if holds_tensors(op, data):
        wide = wide or not {DType.float64, DType.complex128}.isdisjoint(dtypes_of_tensors(data))
        # Through NumPy, they would lose their gradients.
        rows = [row if isinstance(row, Tensor) else to_operand(op, row, wide) for row in data]
        return _core.stack(rows)
    is_wide_unsigned = isinstance(data, np.ndarray) and data.dtype.kind == "u" and data.itemsize > 1
    return copy_of(op, data, DType.int64 if is_wide_unsigned else None, wide=wide)


def to_assigned(data: object, dtype: DType) -> Tensor | None:
    """Python's numbers go straight to the target's dtype. None for anything else."""
    return copy_of("assign", data, dtype) if nested_types("assign", data) <= PYTHON_TYPES else None


def to_index(data: object) -> Tensor:
    try:
        index = to_operand("index", data, False)
    except _errors.DTypeError:
        index = None
    if index is not None and index.size == 0 and not isinstance(data, np.ndarray):
        return index.cast(DType.int64)
    if index is None or not (index.dtype is DType.bool or index.dtype.is_integer):
        raise _errors.IndexError(
            f"index: got {type(data).__name__}; expected an integer, a slice, None, ..., or an "
            "array of integers or bools"
        )
    return index


def is_encoded(x: Tensor) -> bool:
    """Whether the values must be computed or moved before the CPU can address them."""
    return x.format is not None or x.is_packed or x.device != "cpu"


def may_write(x: Tensor) -> bool:
    """Writes from outside are not counted, so `backward` could not notice them."""
    return not x.requires_grad and not _core.is_saved(x)


def to_numpy(x: Tensor) -> NDArray[Any]:
    if is_encoded(x):
        x = x.detach().to("cpu").dequantize().detach()
    is_bfloat = x.dtype is DType.bfloat16
    dtype = DType.int16 if is_bfloat else x.dtype
    array: Any = _core._lend_to_numpy(x, dtype, may_write(x), DLPACK_CPU)
    result: NDArray[Any] = array.view(ml_dtypes.bfloat16) if is_bfloat else array
    return result


def to_list(x: Tensor) -> Any:
    array = to_numpy(x)
    return (array.astype(np.float32) if x.dtype is DType.bfloat16 else array).tolist()


def to_array(x: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    if copy is False and is_encoded(x):
        raise _errors.ValueError(f"__array__: {NEEDS_COPY}")
    return np.array(to_numpy(x), dtype, copy=copy)


def call_on_arrays(
    _: Tensor, func: Callable[..., Any], types: object, args: Any, kwargs: dict[str, Any]
) -> Any:
    """Lets np.sum(x) and its like work on the values. They would call x.sum(out=None)."""

    def convert(value: object) -> object:
        if isinstance(value, list | tuple):
            items = [convert(item) for item in value]
            return items if isinstance(value, list) else tuple(items)
        return to_numpy(value) if isinstance(value, Tensor) else value

    # The undispatched form, or a tensor in some other container would bring the call back here.
    implementation = getattr(func, "_implementation", func)
    return implementation(*map(convert, args), **{k: convert(v) for k, v in kwargs.items()})


def to_dlpack(
    x: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    own = dlpack_device(x)
    target = dl_device or own
    if target not in (own, DLPACK_CPU) or (target == DLPACK_CPU and stream is not None):
        raise BufferError(
            "__dlpack__: a tensor is exported only to its own CUDA device, or to the CPU without a "
            "stream"
        )
    device = "cpu" if target == DLPACK_CPU else x.device
    must_convert = x.format is not None or x.is_packed or x.device != device
    if copy is False and must_convert:
        raise BufferError(f"__dlpack__: {NEEDS_COPY}")
    writable = bool(copy) or must_convert or (x.is_writable and may_write(x))
    # PyTorch ignores the read-only flag and cannot take negative strides. Either would crash it.
    is_hazard = not x.is_writable or min(x.strides, default=0) < 0
    if must_convert:
        x = x.detach().to(device).dequantize()
    elif copy or (is_hazard and copy is None):
        x = x.detach().copy()
    # Lending waits for the device, so any stream may read the values.
    lent: Any = _core._lend_to_dlpack(x, x.dtype, writable, target)
    return lent.__dlpack__(max_version=max_version)


def dlpack_device(x: Tensor) -> tuple[int, int]:
    """DLPack has no way to share WebGPU's memory, so such a tensor is exported as a copy."""
    kind, _, number = x.device.partition(":")
    return (DLPACK_CUDA, int(number or 0)) if kind == "cuda" else DLPACK_CPU
