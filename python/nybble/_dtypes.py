"""The types of a tensor's elements."""

import builtins
import enum

__all__ = [
    "DType",
    "bfloat16",
    "bool",
    "bool_",
    "complex64",
    "complex128",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
]


class DType(enum.StrEnum):
    """A dtype. It is the string of its name, and also equals NumPy's dtype of that name."""

    # In the order of the C++ enum.
    bool = "bool"
    uint8 = "uint8"
    int8 = "int8"
    int16 = "int16"
    int32 = "int32"
    int64 = "int64"
    float16 = "float16"
    bfloat16 = "bfloat16"
    float32 = "float32"
    float64 = "float64"
    complex64 = "complex64"
    complex128 = "complex128"

    @property
    def is_integer(self) -> builtins.bool:
        return "int" in self

    @property
    def is_floating(self) -> builtins.bool:
        return "float" in self

    @property
    def is_complex(self) -> builtins.bool:
        return "complex" in self

    def __eq__(self, other: object) -> builtins.bool:
        return str.__eq__(self, other if isinstance(other, str) else name_of(other) or "")

    def __ne__(self, other: object) -> builtins.bool:
        return not self == other

    __hash__ = str.__hash__

    def __repr__(self) -> str:
        return f"nybble.{self}"


def name_of(dtype: object) -> str | None:
    """The name of a dtype of NumPy's or PyTorch's, or of a type of number. None for all else."""
    import numpy as np

    if type(dtype).__module__ == "torch" and type(dtype).__name__ == "dtype":
        return str(dtype).removeprefix("torch.")
    if not isinstance(dtype, np.dtype | type):
        return None
    try:
        return str(np.dtype(dtype).name)
    except TypeError:
        return None


bool = bool_ = DType.bool
uint8 = DType.uint8
int8 = DType.int8
int16 = DType.int16
int32 = DType.int32
int64 = DType.int64
float16 = DType.float16
bfloat16 = DType.bfloat16
float32 = DType.float32
float64 = DType.float64
complex64 = DType.complex64
complex128 = DType.complex128
