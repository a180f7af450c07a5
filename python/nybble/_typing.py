"""The types that signatures name. Only type checkers import this."""

import os
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, Protocol, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._core import Tensor


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


Array: TypeAlias = NDArray[Any]
TensorLike: TypeAlias = (
    Tensor | complex | Array | np.generic | SupportsDLPack | Sequence["TensorLike"]
)
Buffer: TypeAlias = bytes | bytearray | memoryview
BytesLike: TypeAlias = TensorLike | Buffer
DTypeLike: TypeAlias = str | np.dtype[Any] | type
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Ids: TypeAlias = Sequence[SupportsIndex] | Array | Tensor
PadWidth: TypeAlias = Ints | Sequence[Ints]
PathLike: TypeAlias = str | bytes | os.PathLike[str]
Subscript: TypeAlias = SupportsIndex | slice | EllipsisType | TensorLike | None
Subscripts: TypeAlias = Subscript | tuple[Subscript, ...]
