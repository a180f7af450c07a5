# Generated from python/src by `cmake --build build/dev --target stubs`.
"""
The compiled part of nybble. Its public names are all in the package itself.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
import pathlib
from typing import Any, Literal

import nybble._dtypes
import nybble._records
import nybble._typing

class Tensor:
    """An n-dimensional array, plain or quantized. Make one with `tensor`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in elements and not in bytes."""

    @property
    def ndim(self) -> int:
        """The number of axes."""

    @property
    def size(self) -> int:
        """The number of elements."""

    @property
    def dtype(self) -> nybble._dtypes.DType:
        """
        The type of the values. For a quantized tensor, the one that it dequantizes to.
        """

    @property
    def itemsize(self) -> int:
        """Bytes in one element of the dtype."""

    @property
    def nbytes(self) -> int:
        """Bytes as stored: for a quantized tensor, all of its parts."""

    @property
    def device(self) -> str:
        """The name of the device that holds the tensor."""

    @property
    def format(self) -> str | None:
        """The name of a quantized tensor's format, or None."""

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements lie in row-major order without gaps."""

    @property
    def is_packed(self) -> bool:
        """Whether `pack` has laid the tensor out for fast products."""

    @property
    def is_writable(self) -> bool:
        """Whether in-place operations may write to the tensor."""

    def cast(self, dtype: nybble._typing.DTypeLike) -> Tensor:
        """
        Converts to `dtype`, rounding, truncating or dropping the imaginary part. Gives the same storage if it has that dtype already.
        """

    def astype(self, dtype: nybble._typing.DTypeLike) -> Tensor:
        """As `cast`, but always in new storage."""

    def convert(self, dtype: nybble._typing.DTypeLike) -> Tensor:
        """Converts to `dtype` only where NumPy's safe casting would."""

    def copy(self) -> Tensor:
        """
        The same values and format, row-major, in new storage. Gradients pass through.
        """

    clone = copy

    def to(self, device: nybble._typing.DTypeLike | None = None, dtype: nybble._typing.DTypeLike | None = None) -> Tensor:
        """The tensor on `device`, cast to `dtype`. A dtype alone may come first."""

    def numel(self) -> int:
        """The number of elements."""

    def __repr__(self) -> str: ...

    def item(self) -> Any:
        """The only value, as a Python number."""

    def __bool__(self) -> bool: ...

    def __int__(self) -> int: ...

    def __float__(self) -> float: ...

    def __complex__(self) -> complex: ...

    def __index__(self) -> int: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Tensor]: ...

    def __hash__(self) -> int: ...

    def numpy(self) -> nybble._typing.Array:
        """
        The values as a NumPy array, on the same memory unless the tensor is quantized, packed or on a GPU.

        The array is read-only if the tensor is, or if a derivative depends on its values.
        """

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> nybble._typing.Array: ...

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any: ...

    def __dlpack__(self, *, stream: int | None = None, max_version: tuple[int, int] | None = None, dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> Any: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...

    def __copy__(self) -> Tensor: ...

    def __deepcopy__(self, memo: object, /) -> Tensor: ...

    def __reduce__(self) -> tuple[Any, ...]: ...

    __array_priority__: int = 1000

    def __add__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __radd__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __iadd__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def add_(self, other: nybble._typing.TensorLike) -> Tensor:
        """The in-place operator as a method. Returns the tensor."""

    def __sub__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rsub__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __isub__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def sub_(self, other: nybble._typing.TensorLike) -> Tensor:
        """The in-place operator as a method. Returns the tensor."""

    def __mul__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rmul__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __imul__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def mul_(self, other: nybble._typing.TensorLike) -> Tensor:
        """The in-place operator as a method. Returns the tensor."""

    def __truediv__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rtruediv__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __itruediv__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def div_(self, other: nybble._typing.TensorLike) -> Tensor:
        """The in-place operator as a method. Returns the tensor."""

    def __floordiv__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rfloordiv__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __ifloordiv__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __mod__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rmod__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __imod__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __pow__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rpow__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __ipow__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __matmul__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rmatmul__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __and__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rand__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __iand__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __or__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __ror__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __ior__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __xor__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rxor__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __ixor__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __lshift__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rlshift__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __ilshift__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rshift__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __rrshift__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __irshift__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __eq__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __ne__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __lt__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __le__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __gt__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def __ge__(self, arg: nybble._typing.TensorLike, /) -> Tensor: ...

    def copy_(self, value: nybble._typing.TensorLike) -> Tensor:
        """Writes `value`, broadcast and cast, into the tensor, and returns that."""

    def fill_(self, value: nybble._typing.TensorLike) -> Tensor:
        """Writes `value`, broadcast and cast, into the tensor, and returns that."""

    def zero_(self) -> Tensor:
        """Writes zeros into the tensor, and returns it."""

    def __neg__(self) -> Tensor: ...

    def __pos__(self) -> Tensor: ...

    def __abs__(self) -> Tensor: ...

    def __invert__(self) -> Tensor: ...

    def __contains__(self, arg: nybble._typing.TensorLike, /) -> bool: ...

    def negative(self) -> Tensor:
        """-x."""

    def abs(self) -> Tensor:
        """The magnitude, which is real even for complex `x`."""

    def sign(self) -> Tensor:
        """x / |x|, or 0."""

    def square(self) -> Tensor:
        """x * x."""

    def reciprocal(self) -> Tensor:
        """1 / x."""

    def sqrt(self) -> Tensor:
        """The square root."""

    def rsqrt(self) -> Tensor:
        """1 / sqrt(x)."""

    def exp(self) -> Tensor:
        """e to the power `x`."""

    def expm1(self) -> Tensor:
        """exp(x) - 1, accurate near zero."""

    def log(self) -> Tensor:
        """The natural logarithm."""

    def log2(self) -> Tensor:
        """The logarithm to base 2."""

    def log10(self) -> Tensor:
        """The logarithm to base 10."""

    def log1p(self) -> Tensor:
        """log(1 + x), accurate near zero."""

    def sin(self) -> Tensor:
        """The sine."""

    def cos(self) -> Tensor:
        """The cosine."""

    def tan(self) -> Tensor:
        """The tangent."""

    def arcsin(self) -> Tensor:
        """The inverse sine."""

    def arccos(self) -> Tensor:
        """The inverse cosine."""

    def arctan(self) -> Tensor:
        """The inverse tangent."""

    def sinh(self) -> Tensor:
        """The hyperbolic sine."""

    def cosh(self) -> Tensor:
        """The hyperbolic cosine."""

    def tanh(self) -> Tensor:
        """The hyperbolic tangent."""

    def erf(self) -> Tensor:
        """The error function."""

    def floor(self) -> Tensor:
        """Rounds down."""

    def ceil(self) -> Tensor:
        """Rounds up."""

    def trunc(self) -> Tensor:
        """Rounds toward zero."""

    def round(self) -> Tensor:
        """Rounds to the nearest integer, and halves to the even one."""

    def conj(self) -> Tensor:
        """The complex conjugate."""

    def angle(self) -> Tensor:
        """The argument of a complex number, from -pi to pi."""

    def isnan(self) -> Tensor:
        """Where `x` is NaN."""

    def isinf(self) -> Tensor:
        """Where `x` is infinite."""

    def isfinite(self) -> Tensor:
        """Where `x` is neither infinite nor NaN."""

    def logical_not(self) -> Tensor:
        """Where `x` is zero."""

    def bitwise_not(self) -> Tensor:
        """~x, for bool and integer tensors."""

    def relu(self) -> Tensor:
        """max(x, 0), with a gradient of zero at zero."""

    def sigmoid(self) -> Tensor:
        """1 / (1 + exp(-x))."""

    def silu(self) -> Tensor:
        """x * sigmoid(x)."""

    def add(self, b: nybble._typing.TensorLike) -> Tensor:
        """a + b."""

    def subtract(self, b: nybble._typing.TensorLike) -> Tensor:
        """a - b."""

    def multiply(self, b: nybble._typing.TensorLike) -> Tensor:
        """a * b."""

    def divide(self, b: nybble._typing.TensorLike) -> Tensor:
        """a / b, in floats."""

    def floor_divide(self, b: nybble._typing.TensorLike) -> Tensor:
        """a // b."""

    def remainder(self, b: nybble._typing.TensorLike) -> Tensor:
        """a % b, with the sign of `b`."""

    def rem(self, b: nybble._typing.TensorLike) -> Tensor:
        """The remainder with the sign of `a`, as C's fmod."""

    def power(self, b: nybble._typing.TensorLike) -> Tensor:
        """a ** b."""

    def arctan2(self, b: nybble._typing.TensorLike) -> Tensor:
        """The angle of the point (b, a), from -pi to pi."""

    def maximum(self, b: nybble._typing.TensorLike) -> Tensor:
        """The larger of the two. NaN wins, and ties share the gradient."""

    def minimum(self, b: nybble._typing.TensorLike) -> Tensor:
        """The smaller of the two. NaN wins, and ties share the gradient."""

    def equal(self, b: nybble._typing.TensorLike) -> Tensor:
        """a == b."""

    def not_equal(self, b: nybble._typing.TensorLike) -> Tensor:
        """a != b."""

    def less(self, b: nybble._typing.TensorLike) -> Tensor:
        """a < b."""

    def less_equal(self, b: nybble._typing.TensorLike) -> Tensor:
        """a <= b."""

    def greater(self, b: nybble._typing.TensorLike) -> Tensor:
        """a > b."""

    def greater_equal(self, b: nybble._typing.TensorLike) -> Tensor:
        """a >= b."""

    def logical_and(self, b: nybble._typing.TensorLike) -> Tensor:
        """Where neither is zero."""

    def logical_or(self, b: nybble._typing.TensorLike) -> Tensor:
        """Where either is not zero."""

    def logical_xor(self, b: nybble._typing.TensorLike) -> Tensor:
        """Where exactly one is zero."""

    def bitwise_and(self, b: nybble._typing.TensorLike) -> Tensor:
        """a & b."""

    def bitwise_or(self, b: nybble._typing.TensorLike) -> Tensor:
        """a | b."""

    def bitwise_xor(self, b: nybble._typing.TensorLike) -> Tensor:
        """a ^ b."""

    def left_shift(self, b: nybble._typing.TensorLike) -> Tensor:
        """a << b."""

    def right_shift(self, b: nybble._typing.TensorLike) -> Tensor:
        """a >> b."""

    @property
    def real(self) -> Tensor:
        """The real part."""

    @property
    def imag(self) -> Tensor:
        """The imaginary part."""

    def clamp(self, min: nybble._typing.TensorLike | None = None, max: nybble._typing.TensorLike | None = None) -> Tensor:
        """
        Limits `x` to the bounds that are given. The gradient is zero exactly at a bound.
        """

    def scale(self, factor: float) -> Tensor:
        """
        `x` times `factor`, in the dtype of `x`. For an integer tensor the factor is rounded first.
        """

    absolute = abs

    acos = arccos

    asin = arcsin

    atan = arctan

    atan2 = arctan2

    clip = clamp

    conjugate = conj

    fmod = rem

    invert = bitwise_not

    mod = remainder

    neg = negative

    pow = power

    rint = round

    true_divide = divide

    def max(self, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False) -> Tensor:
        """The largest value. NaN wins, and ties share the gradient."""

    def min(self, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False) -> Tensor:
        """The smallest value. NaN wins, and ties share the gradient."""

    def all(self, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False) -> Tensor:
        """Whether no value is zero."""

    def any(self, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False) -> Tensor:
        """Whether some value is not zero."""

    def logsumexp(self, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False) -> Tensor:
        """log(sum(exp(x))), without overflow."""

    def sum(self, axis: nybble._typing.Ints | None = None, dtype: nybble._typing.DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
        """The sum over `axis`, or all axes. Integers and bools give int64."""

    def prod(self, axis: nybble._typing.Ints | None = None, dtype: nybble._typing.DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
        """The product over `axis`, or all axes. Integers and bools give int64."""

    def mean(self, axis: nybble._typing.Ints | None = None, dtype: nybble._typing.DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
        """The mean over `axis`, or all axes."""

    def var(self, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False, ddof: float = 0) -> Tensor:
        """
        The sum of squared deviations from the mean, over the count minus `ddof`.
        """

    def std(self, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False, ddof: float = 0) -> Tensor:
        """The root of `var`."""

    def cumsum(self, axis: int | None = None) -> Tensor:
        """Running sums along `axis`, or the flattened tensor."""

    def cumprod(self, axis: int | None = None) -> Tensor:
        """Running products along `axis`, or the flattened tensor."""

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        """
        Where the first largest value is along `axis`, or in the flattened tensor.
        """

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        """
        Where the first smallest value is along `axis`, or in the flattened tensor.
        """

    def argsort(self, axis: int | None = -1, *, descending: bool = False) -> Tensor:
        """The indices that `sort` puts in order."""

    def topk(self, k: int, axis: int = -1, largest: bool = True) -> nybble._records.TopK:
        """
        The `k` largest or smallest values along `axis`, in order, and their indices.
        """

    def reshape(self, *shape: nybble._typing.Ints) -> Tensor:
        """
        The same elements in another shape, where one size may be -1. A view if the strides allow it.
        """

    def transpose(self, *axes: nybble._typing.Ints) -> Tensor:
        """
        A view whose axis i is axis `axes[i]` of `x`. By default the axes are reversed.
        """

    permute = transpose

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes exchanged."""

    def flatten(self, start_axis: int = 0, end_axis: int = -1) -> Tensor:
        """
        Merges the axes from `start_axis` to `end_axis`. A view if the strides allow it.
        """

    def ravel(self) -> Tensor:
        """The elements as a vector. A view if the strides allow it."""

    def squeeze(self, axis: nybble._typing.Ints | None = None) -> Tensor:
        """A view without `axis`, or without every axis of size 1."""

    def expand_dims(self, axis: nybble._typing.Ints) -> Tensor:
        """A view with new axes of size 1."""

    unsqueeze = expand_dims

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """A view with two axes exchanged."""

    def moveaxis(self, source: nybble._typing.Ints, destination: nybble._typing.Ints) -> Tensor:
        """A view with axes moved to new places."""

    def flip(self, axis: nybble._typing.Ints | None = None) -> Tensor:
        """A view that runs backward along `axis`, or all axes."""

    reverse = flip

    def broadcast_to(self, shape: nybble._typing.Ints, axes: nybble._typing.Ints | None = None) -> Tensor:
        """
        A read-only view that repeats `x` over `shape`. Axis i becomes `axes[i]`, if given.
        """

    def contiguous(self) -> Tensor:
        """
        The same storage if `x` is row-major or quantized, and a row-major copy if not.
        """

    ascontiguousarray = contiguous

    def split(self, indices_or_sections: nybble._typing.Ints, axis: int = 0) -> list[Tensor]:
        """
        Views of so many equal parts of an axis, or of the parts between the given indices.
        """

    def unstack(self, axis: int = 0) -> list[Tensor]:
        """A view of each position along an axis, without that axis."""

    def tile(self, reps: nybble._typing.Ints) -> Tensor:
        """Repeats the whole of `x`, `reps[i]` times along axis i."""

    def repeat(self, repeats: nybble._typing.TensorLike, axis: int | None = None) -> Tensor:
        """
        Repeats each position along `axis`, or each element of the flattened tensor.
        """

    def roll(self, shift: nybble._typing.Ints, axis: nybble._typing.Ints | None = None) -> Tensor:
        """
        Moves elements `shift` places up. Those that leave at the end come back at the start.
        """

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """A view whose last axis runs along a diagonal of two axes."""

    def diag_embed(self, offset: int = 0, axis1: int = -2, axis2: int = -1) -> Tensor:
        """Square matrices with the last axis of `x` on a diagonal."""

    def diag(self, k: int = 0) -> Tensor:
        """The diagonal of a matrix, or a matrix with a vector on its diagonal."""

    def tril(self, k: int = 0) -> Tensor:
        """`x` with zeros above diagonal `k`."""

    def triu(self, k: int = 0) -> Tensor:
        """`x` with zeros below diagonal `k`."""

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """The sum along a diagonal."""

    def __getitem__(self, key: nybble._typing.Subscripts | None) -> Tensor: ...

    def __setitem__(self, key: nybble._typing.Subscripts | None, value: nybble._typing.TensorLike) -> None: ...

    def nonzero(self) -> tuple[Tensor, ...]:
        """For each axis, the indices of the elements that are not zero."""

    def take(self, indices: nybble._typing.TensorLike, axis: int | None = None) -> Tensor:
        """The positions `indices` along `axis`, or of the flattened tensor."""

    def take_along_axis(self, indices: nybble._typing.TensorLike, axis: int = -1) -> Tensor:
        """
        For each line along `axis`, the positions that the same line of `indices` holds.
        """

    def matmul(self, b: nybble._typing.TensorLike, bias: nybble._typing.TensorLike | None = None) -> Tensor:
        """
        The matrix product, as NumPy's. int8 by int8 gives exact int32.

        `bias` broadcasts to the result, and is added before the sums are rounded.
        """

    def dot(self, b: nybble._typing.TensorLike) -> Tensor:
        """
        Sums over the last axis of `a` and the last but one of `b`, or its only one.
        """

    def outer(self, b: nybble._typing.TensorLike) -> Tensor:
        """Every element of `a` times every element of `b`, as a matrix."""

    def vdot(self, b: nybble._typing.TensorLike) -> Tensor:
        """The sum of conj(a) * b, with both flattened."""

    def softmax(self, axis: int = -1) -> Tensor:
        """exp(x), scaled to sum to one along `axis`."""

    def log_softmax(self, axis: int = -1) -> Tensor:
        """log(softmax(x)), without underflow."""

    def quantize(self, format: str, *, pow2: bool | None = None, eps: float | None = None, multiplier: float | None = None, element: nybble._typing.DTypeLike | None = None, rule: str | None = None, hadamard: bool = False, stochastic: bool = False, seed: int | None = None, refine: bool = False, block: nybble._typing.Ints | None = None, importance: nybble._typing.TensorLike | None = None, columnwise: bool = False, search: bool = False, input_moments: nybble._typing.TensorLike | None = None) -> Tensor:
        """
        Rounds `x` to `format` along its last axis. The result is a tensor like any other.

        An option that is not among `format_info(format).options` is a FormatError. One left at None is as the format's origin has it.

        pow2, eps: FP8 rounds each scale up to a power of two, and takes amax to be at least `eps`.
        multiplier: per-tensor FP8 multiplies by this, whatever the data.
        element: 'e4m3' or 'e5m2', for blockwise FP8.
        rule: 'floor' or 'up', for the scales of MX.
        hadamard: NVFP4 keeps a columnwise copy, with `hadamard_transform` applied to it.
        stochastic, seed: NVFP4 rounds at random, without bias.
        refine: fits each scale of an integer format by least squares.
        block: a number of values or (rows, columns), for palettes, blockwise FP8 and integers.
        importance: how much each value's error counts in a search. It broadcasts to `x`.
        columnwise: also keeps the quantized transpose.
        search: tries several scales for each block, and keeps the one with the least error.
        input_moments: `inputs.T @ inputs`, for the inputs that `x` will multiply. Each rounding then makes up for those before it (GPTQ).
        """

    def dequantize(self, dtype: nybble._typing.DTypeLike | None = None) -> Tensor:
        """The exact values of the codes, in `dtype` or else the tensor's own."""

    @property
    def codes(self) -> Tensor:
        """
        A quantized tensor's codes as uint8, in the layout of the format's origin.
        """

    @property
    def scales(self) -> Tensor | None:
        """A quantized tensor's scales, or None where they are among the codes."""

    @property
    def tensor_scale(self) -> Tensor | None:
        """
        One value that multiplies every scale, or None. It is rounded if the tensor stores an `amax` or a `tensor_divisor`.
        """

    @property
    def tensor_divisor(self) -> Tensor | None:
        """One value that divides every scale, if the tensor stores one."""

    @property
    def amax(self) -> Tensor | None:
        """
        The largest magnitude, if the tensor stores its tensor scale so, as NVFP4 does.
        """

    @property
    def zero_points(self) -> Tensor | None:
        """
        What is subtracted from integer codes before each scale applies, or None.
        """

    @property
    def columnwise(self) -> Tensor | None:
        """
        The transpose, quantized from the original values, if `quantize` was asked for it.
        """

    @property
    def block(self) -> tuple[int, int]:
        """
        The rows and columns that share a scale or a palette; 0 stands for all.
        """

    @property
    def element(self) -> str | None:
        """
        The type of the codes, such as 'e4m3'. None for GGUF types and palettes.
        """

    @property
    def requires_grad(self) -> bool:
        """
        Whether operations on the tensor are recorded. Setting it makes a variable.
        """

    @requires_grad.setter
    def requires_grad(self, arg: bool, /) -> None: ...

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        """Sets `requires_grad`, and returns the tensor."""

    @property
    def grad(self) -> Tensor | None:
        """What `backward` has accumulated in a variable, or None."""

    @grad.setter
    def grad(self, gradient: nybble._typing.TensorLike | None) -> None: ...

    def backward(self, gradient: nybble._typing.TensorLike | None = None, retain_graph: bool = False) -> None:
        """
        Adds to the `grad` of every variable that the tensor depends on.

        Without `gradient` the tensor must have one real element. The saved values are freed, unless `retain_graph`.
        """

    def detach(self) -> Tensor:
        """An untracked view of the same values."""

def cast(x: nybble._typing.TensorLike, dtype: nybble._typing.DTypeLike) -> Tensor:
    """
    Converts to `dtype`, rounding, truncating or dropping the imaginary part. Gives the same storage if it has that dtype already.
    """

def astype(x: nybble._typing.TensorLike, dtype: nybble._typing.DTypeLike) -> Tensor:
    """As `cast`, but always in new storage."""

def convert(x: nybble._typing.TensorLike, dtype: nybble._typing.DTypeLike) -> Tensor:
    """Converts to `dtype` only where NumPy's safe casting would."""

def copy(x: nybble._typing.TensorLike) -> Tensor:
    """
    The same values and format, row-major, in new storage. Gradients pass through.
    """

clone = copy

def promote_types(a: nybble._typing.DTypeLike, b: nybble._typing.DTypeLike) -> nybble._dtypes.DType:
    """
    The dtype of arithmetic between tensors of two dtypes, by PyTorch's rules.
    """

def result_type(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> nybble._dtypes.DType:
    """The dtype of arithmetic on two tensors or numbers, by PyTorch's rules."""

def _borrow_buffer(arg0: object, arg1: nybble._typing.DTypeLike, /) -> Tensor: ...

def _borrow_dlpack(capsule: object, /) -> tuple[Tensor, str | None]: ...

def _lend_to_numpy(arg0: Tensor, arg1: nybble._typing.DTypeLike, arg2: bool, arg3: tuple[int, int], /) -> object: ...

def _lend_to_dlpack(arg0: Tensor, arg1: nybble._typing.DTypeLike, arg2: bool, arg3: tuple[int, int], /) -> object: ...

def assign(target: Tensor, value: nybble._typing.TensorLike) -> Tensor:
    """Writes `value`, broadcast and cast, into `target`, and returns that."""

def update(target: Tensor, function: Callable[[Tensor], Tensor]) -> None:
    """Replaces the values of `target` by `function` of them."""

def full(shape: nybble._typing.Ints, fill_value: complex, dtype: nybble._typing.DTypeLike | None = None, device: str = 'cpu') -> Tensor:
    """
    `fill_value` everywhere, by default as bool, int64, float32 or complex64.
    """

def zeros(shape: nybble._typing.Ints, dtype: nybble._typing.DTypeLike | None = None, device: str = 'cpu') -> Tensor:
    """Zeros, in float32 by default."""

def ones(shape: nybble._typing.Ints, dtype: nybble._typing.DTypeLike | None = None, device: str = 'cpu') -> Tensor:
    """Ones, in float32 by default."""

def full_like(x: nybble._typing.TensorLike, fill_value: complex, dtype: nybble._typing.DTypeLike | None = None) -> Tensor:
    """`fill_value` in the shape of `x`, and by default its dtype."""

def zeros_like(x: nybble._typing.TensorLike, dtype: nybble._typing.DTypeLike | None = None) -> Tensor:
    """Zeros in the shape of `x`, and by default its dtype."""

def ones_like(x: nybble._typing.TensorLike, dtype: nybble._typing.DTypeLike | None = None) -> Tensor:
    """Ones in the shape of `x`, and by default its dtype."""

empty = zeros

empty_like = zeros_like

def arange(start: complex, stop: complex | None = None, step: complex = 1, dtype: nybble._typing.DTypeLike | None = None, device: str = 'cpu') -> Tensor:
    """
    start, start + step, ... while short of `stop`. One number alone is the stop.
    """

def linspace(start: float, stop: float, num: int = 50, *, dtype: nybble._typing.DTypeLike | None = None, device: str = 'cpu') -> Tensor:
    """`num` evenly spaced values, from `start` to `stop` inclusive."""

def eye(N: int, M: int | None = None, k: int = 0, dtype: nybble._typing.DTypeLike | None = None, device: str = 'cpu') -> Tensor:
    """
    An N by M matrix with ones on the diagonal that is `k` above the main one.
    """

class _Rng:
    def __init__(self, arg: int, /) -> None: ...

    @staticmethod
    def shared() -> _Rng: ...

    def seed(self, arg: int, /) -> None: ...

    def uniform(self, arg0: nybble._typing.Ints, arg1: nybble._typing.DTypeLike, arg2: str, /) -> Tensor: ...

    def normal(self, arg0: nybble._typing.Ints, arg1: nybble._typing.DTypeLike, arg2: str, /) -> Tensor: ...

    def randint(self, arg0: int, arg1: int, arg2: nybble._typing.Ints, arg3: nybble._typing.DTypeLike, arg4: str, /) -> Tensor: ...

    def bernoulli(self, arg0: float, arg1: nybble._typing.Ints, arg2: str, /) -> Tensor: ...

    def permutation(self, arg0: int, arg1: str, /) -> Tensor: ...

def negative(x: nybble._typing.TensorLike) -> Tensor:
    """-x."""

def abs(x: nybble._typing.TensorLike) -> Tensor:
    """The magnitude, which is real even for complex `x`."""

def sign(x: nybble._typing.TensorLike) -> Tensor:
    """x / |x|, or 0."""

def square(x: nybble._typing.TensorLike) -> Tensor:
    """x * x."""

def reciprocal(x: nybble._typing.TensorLike) -> Tensor:
    """1 / x."""

def sqrt(x: nybble._typing.TensorLike) -> Tensor:
    """The square root."""

def rsqrt(x: nybble._typing.TensorLike) -> Tensor:
    """1 / sqrt(x)."""

def exp(x: nybble._typing.TensorLike) -> Tensor:
    """e to the power `x`."""

def expm1(x: nybble._typing.TensorLike) -> Tensor:
    """exp(x) - 1, accurate near zero."""

def log(x: nybble._typing.TensorLike) -> Tensor:
    """The natural logarithm."""

def log2(x: nybble._typing.TensorLike) -> Tensor:
    """The logarithm to base 2."""

def log10(x: nybble._typing.TensorLike) -> Tensor:
    """The logarithm to base 10."""

def log1p(x: nybble._typing.TensorLike) -> Tensor:
    """log(1 + x), accurate near zero."""

def sin(x: nybble._typing.TensorLike) -> Tensor:
    """The sine."""

def cos(x: nybble._typing.TensorLike) -> Tensor:
    """The cosine."""

def tan(x: nybble._typing.TensorLike) -> Tensor:
    """The tangent."""

def arcsin(x: nybble._typing.TensorLike) -> Tensor:
    """The inverse sine."""

def arccos(x: nybble._typing.TensorLike) -> Tensor:
    """The inverse cosine."""

def arctan(x: nybble._typing.TensorLike) -> Tensor:
    """The inverse tangent."""

def sinh(x: nybble._typing.TensorLike) -> Tensor:
    """The hyperbolic sine."""

def cosh(x: nybble._typing.TensorLike) -> Tensor:
    """The hyperbolic cosine."""

def tanh(x: nybble._typing.TensorLike) -> Tensor:
    """The hyperbolic tangent."""

def erf(x: nybble._typing.TensorLike) -> Tensor:
    """The error function."""

def floor(x: nybble._typing.TensorLike) -> Tensor:
    """Rounds down."""

def ceil(x: nybble._typing.TensorLike) -> Tensor:
    """Rounds up."""

def trunc(x: nybble._typing.TensorLike) -> Tensor:
    """Rounds toward zero."""

def round(x: nybble._typing.TensorLike) -> Tensor:
    """Rounds to the nearest integer, and halves to the even one."""

def conj(x: nybble._typing.TensorLike) -> Tensor:
    """The complex conjugate."""

def angle(x: nybble._typing.TensorLike) -> Tensor:
    """The argument of a complex number, from -pi to pi."""

def isnan(x: nybble._typing.TensorLike) -> Tensor:
    """Where `x` is NaN."""

def isinf(x: nybble._typing.TensorLike) -> Tensor:
    """Where `x` is infinite."""

def isfinite(x: nybble._typing.TensorLike) -> Tensor:
    """Where `x` is neither infinite nor NaN."""

def logical_not(x: nybble._typing.TensorLike) -> Tensor:
    """Where `x` is zero."""

def bitwise_not(x: nybble._typing.TensorLike) -> Tensor:
    """~x, for bool and integer tensors."""

def relu(x: nybble._typing.TensorLike) -> Tensor:
    """max(x, 0), with a gradient of zero at zero."""

def sigmoid(x: nybble._typing.TensorLike) -> Tensor:
    """1 / (1 + exp(-x))."""

def silu(x: nybble._typing.TensorLike) -> Tensor:
    """x * sigmoid(x)."""

def add(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a + b."""

def subtract(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a - b."""

def multiply(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a * b."""

def divide(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a / b, in floats."""

def floor_divide(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a // b."""

def remainder(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a % b, with the sign of `b`."""

def rem(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """The remainder with the sign of `a`, as C's fmod."""

def power(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a ** b."""

def arctan2(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """The angle of the point (b, a), from -pi to pi."""

def maximum(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """The larger of the two. NaN wins, and ties share the gradient."""

def minimum(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """The smaller of the two. NaN wins, and ties share the gradient."""

def equal(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a == b."""

def not_equal(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a != b."""

def less(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a < b."""

def less_equal(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a <= b."""

def greater(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a > b."""

def greater_equal(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a >= b."""

def logical_and(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """Where neither is zero."""

def logical_or(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """Where either is not zero."""

def logical_xor(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """Where exactly one is zero."""

def bitwise_and(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a & b."""

def bitwise_or(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a | b."""

def bitwise_xor(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a ^ b."""

def left_shift(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a << b."""

def right_shift(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """a >> b."""

def real(x: nybble._typing.TensorLike) -> Tensor:
    """The real part."""

def imag(x: nybble._typing.TensorLike) -> Tensor:
    """The imaginary part."""

def clamp(x: nybble._typing.TensorLike, min: nybble._typing.TensorLike | None = None, max: nybble._typing.TensorLike | None = None) -> Tensor:
    """
    Limits `x` to the bounds that are given. The gradient is zero exactly at a bound.
    """

def scale(x: nybble._typing.TensorLike, factor: float) -> Tensor:
    """
    `x` times `factor`, in the dtype of `x`. For an integer tensor the factor is rounded first.
    """

def where(condition: nybble._typing.TensorLike, x: nybble._typing.TensorLike, y: nybble._typing.TensorLike) -> Tensor:
    """`x` where `condition` is not zero, and `y` elsewhere."""

def isclose(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Tensor:
    """Where |a - b| <= atol + rtol * |b|."""

def allclose(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere."""

def array_equal(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> bool:
    """Whether the shapes and all values are equal."""

absolute = abs

acos = arccos

asin = arcsin

atan = arctan

atan2 = arctan2

clip = clamp

conjugate = conj

fmod = rem

invert = bitwise_not

mod = remainder

neg = negative

pow = power

rint = round

true_divide = divide

def max(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """The largest value. NaN wins, and ties share the gradient."""

def min(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """The smallest value. NaN wins, and ties share the gradient."""

def all(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether no value is zero."""

def any(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether some value is not zero."""

def logsumexp(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow."""

amax = max

amin = min

def sum(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None, dtype: nybble._typing.DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
    """The sum over `axis`, or all axes. Integers and bools give int64."""

def prod(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None, dtype: nybble._typing.DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
    """The product over `axis`, or all axes. Integers and bools give int64."""

def mean(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None, dtype: nybble._typing.DTypeLike | None = None, *, keepdims: bool = False) -> Tensor:
    """The mean over `axis`, or all axes."""

def var(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False, ddof: float = 0) -> Tensor:
    """
    The sum of squared deviations from the mean, over the count minus `ddof`.
    """

def std(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None, *, keepdims: bool = False, ddof: float = 0) -> Tensor:
    """The root of `var`."""

def cumsum(x: nybble._typing.TensorLike, axis: int | None = None) -> Tensor:
    """Running sums along `axis`, or the flattened tensor."""

def cumprod(x: nybble._typing.TensorLike, axis: int | None = None) -> Tensor:
    """Running products along `axis`, or the flattened tensor."""

def argmax(x: nybble._typing.TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """
    Where the first largest value is along `axis`, or in the flattened tensor.
    """

def argmin(x: nybble._typing.TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """
    Where the first smallest value is along `axis`, or in the flattened tensor.
    """

def sort(x: nybble._typing.TensorLike, axis: int | None = -1, *, descending: bool = False) -> Tensor:
    """
    A sorted copy. Equal values keep their order, and NaN counts as the largest.
    """

def argsort(x: nybble._typing.TensorLike, axis: int | None = -1, *, descending: bool = False) -> Tensor:
    """The indices that `sort` puts in order."""

def topk(x: nybble._typing.TensorLike, k: int, axis: int = -1, largest: bool = True) -> nybble._records.TopK:
    """
    The `k` largest or smallest values along `axis`, in order, and their indices.
    """

def reshape(x: nybble._typing.TensorLike, shape: nybble._typing.Ints) -> Tensor:
    """
    The same elements in another shape, where one size may be -1. A view if the strides allow it.
    """

def transpose(x: nybble._typing.TensorLike, axes: nybble._typing.Ints | None = None) -> Tensor:
    """
    A view whose axis i is axis `axes[i]` of `x`. By default the axes are reversed.
    """

permute = transpose

def flatten(x: nybble._typing.TensorLike, start_axis: int = 0, end_axis: int = -1) -> Tensor:
    """
    Merges the axes from `start_axis` to `end_axis`. A view if the strides allow it.
    """

def ravel(x: nybble._typing.TensorLike) -> Tensor:
    """The elements as a vector. A view if the strides allow it."""

def squeeze(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None) -> Tensor:
    """A view without `axis`, or without every axis of size 1."""

def expand_dims(x: nybble._typing.TensorLike, axis: nybble._typing.Ints) -> Tensor:
    """A view with new axes of size 1."""

unsqueeze = expand_dims

def swapaxes(x: nybble._typing.TensorLike, axis1: int, axis2: int) -> Tensor:
    """A view with two axes exchanged."""

def moveaxis(x: nybble._typing.TensorLike, source: nybble._typing.Ints, destination: nybble._typing.Ints) -> Tensor:
    """A view with axes moved to new places."""

def flip(x: nybble._typing.TensorLike, axis: nybble._typing.Ints | None = None) -> Tensor:
    """A view that runs backward along `axis`, or all axes."""

reverse = flip

def broadcast_to(x: nybble._typing.TensorLike, shape: nybble._typing.Ints, axes: nybble._typing.Ints | None = None) -> Tensor:
    """
    A read-only view that repeats `x` over `shape`. Axis i becomes `axes[i]`, if given.
    """

def contiguous(x: nybble._typing.TensorLike) -> Tensor:
    """
    The same storage if `x` is row-major or quantized, and a row-major copy if not.
    """

ascontiguousarray = contiguous

def slice(x: nybble._typing.TensorLike, starts: Sequence[int], limits: Sequence[int], steps: Sequence[int] | None = None) -> Tensor:
    """
    A view from `starts` up to `limits`, with one entry for each axis. Nothing is clamped.
    """

def split(x: nybble._typing.TensorLike, indices_or_sections: nybble._typing.Ints, axis: int = 0) -> list[Tensor]:
    """
    Views of so many equal parts of an axis, or of the parts between the given indices.
    """

def unstack(x: nybble._typing.TensorLike, axis: int = 0) -> list[Tensor]:
    """A view of each position along an axis, without that axis."""

def concatenate(tensors: Sequence[nybble._typing.TensorLike], axis: int = 0) -> Tensor:
    """Joins tensors along an axis that they have."""

concat = concatenate

cat = concatenate

def stack(tensors: Sequence[nybble._typing.TensorLike], axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""

def tile(x: nybble._typing.TensorLike, reps: nybble._typing.Ints) -> Tensor:
    """Repeats the whole of `x`, `reps[i]` times along axis i."""

def repeat(x: nybble._typing.TensorLike, repeats: nybble._typing.TensorLike, axis: int | None = None) -> Tensor:
    """
    Repeats each position along `axis`, or each element of the flattened tensor.
    """

def roll(x: nybble._typing.TensorLike, shift: nybble._typing.Ints, axis: nybble._typing.Ints | None = None) -> Tensor:
    """
    Moves elements `shift` places up. Those that leave at the end come back at the start.
    """

def pad(x: nybble._typing.TensorLike, pad_width: nybble._typing.PadWidth, *, constant_values: nybble._typing.TensorLike | None = None) -> Tensor:
    """
    Surrounds `x` with a constant, by default zero.

    `pad_width` is a number, (low, high) or (low, high, interior), or a list with one of those tuples for each axis. A negative edge crops.
    """

def diagonal(x: nybble._typing.TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A view whose last axis runs along a diagonal of two axes."""

def diag_embed(x: nybble._typing.TensorLike, offset: int = 0, axis1: int = -2, axis2: int = -1) -> Tensor:
    """Square matrices with the last axis of `x` on a diagonal."""

def diag(x: nybble._typing.TensorLike, k: int = 0) -> Tensor:
    """The diagonal of a matrix, or a matrix with a vector on its diagonal."""

def tril(x: nybble._typing.TensorLike, k: int = 0) -> Tensor:
    """`x` with zeros above diagonal `k`."""

def triu(x: nybble._typing.TensorLike, k: int = 0) -> Tensor:
    """`x` with zeros below diagonal `k`."""

def matrix_trace(x: nybble._typing.TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sum along a diagonal."""

def nonzero(x: nybble._typing.TensorLike) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero."""

def take(x: nybble._typing.TensorLike, indices: nybble._typing.TensorLike, axis: int | None = None) -> Tensor:
    """The positions `indices` along `axis`, or of the flattened tensor."""

def take_along_axis(x: nybble._typing.TensorLike, indices: nybble._typing.TensorLike, axis: int = -1) -> Tensor:
    """
    For each line along `axis`, the positions that the same line of `indices` holds.
    """

def gather(x: nybble._typing.TensorLike, indices: nybble._typing.TensorLike, axes: nybble._records.WindowAxes | None = None, sizes: nybble._typing.Ints | None = None) -> Tensor:
    """
    StableHLO's gather: the window of `sizes` at each start, clamped to lie inside `x`.

    Without `axes`, `indices` [..., k] name positions in the first k axes. PyTorch's gather is `take_along_axis`.
    """

def scatter(x: nybble._typing.TensorLike, indices: nybble._typing.TensorLike, updates: nybble._typing.TensorLike, axes: nybble._records.WindowAxes | None = None) -> Tensor:
    """
    A copy of `x` with `updates` added at the windows that `gather` would read.
    """

def dynamic_slice(x: nybble._typing.TensorLike, starts: nybble._typing.TensorLike, sizes: nybble._typing.Ints) -> Tensor:
    """
    A copy of the window of `sizes` at `starts`, clamped to lie inside `x`.
    """

def dynamic_update_slice(x: nybble._typing.TensorLike, update: nybble._typing.TensorLike, starts: nybble._typing.TensorLike) -> Tensor:
    """A copy of `x` with `update` in place of the window at `starts`."""

def element_offset(x: nybble._typing.TensorLike, position: nybble._typing.Ints) -> int:
    """
    How many elements from the first one of `x` the one at `position` lies, by its strides.
    """

def copy_elements(target: Tensor, source: nybble._typing.TensorLike, position: nybble._typing.Ints, count: int) -> None:
    """
    Copies `count` elements of `source`, in row-major order from `position`, to the start of `target`.
    """

class GrowingTensor:
    """
    A tensor that grows along axis 0 into reserved space, and so never moves.
    """

    def __init__(self, shape: nybble._typing.Ints, capacity: int, dtype: nybble._typing.DTypeLike = 'float32', device: str = 'cpu') -> None:
        """Zeros of `shape`, whose axis 0 may grow to the size `capacity`."""

    @property
    def tensor(self) -> Tensor:
        """A view of what it holds now."""

    @property
    def capacity(self) -> int:
        """The size that axis 0 may reach."""

    def append(self, items: nybble._typing.TensorLike) -> None:
        """Appends one item, or several stacked on axis 0."""

def matmul(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike, bias: nybble._typing.TensorLike | None = None) -> Tensor:
    """
    The matrix product, as NumPy's. int8 by int8 gives exact int32.

    `bias` broadcasts to the result, and is added before the sums are rounded.
    """

def dot(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """
    Sums over the last axis of `a` and the last but one of `b`, or its only one.
    """

def outer(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """Every element of `a` times every element of `b`, as a matrix."""

def vdot(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike) -> Tensor:
    """The sum of conj(a) * b, with both flattened."""

def dot_general(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike, contracting: Sequence[nybble._typing.Ints], batch: Sequence[nybble._typing.Ints] = ((), ()), conjugate: Sequence[bool] = (False, False)) -> Tensor:
    """
    Sums over the `contracting` axes, for each position of the `batch` axes.

    Each option is a pair: one entry for `a`, one for `b`. The result has the batch axes, then the others of `a`, then those of `b`.
    """

def tensordot(a: nybble._typing.TensorLike, b: nybble._typing.TensorLike, axes: int | Sequence[nybble._typing.Ints] = 2) -> Tensor:
    """
    Sums over the last `axes` axes of `a` and the first of `b`, or over a pair of lists of axes.
    """

def einsum(subscripts: str, /, *operands: nybble._typing.TensorLike) -> Tensor:
    """Einstein summation in NumPy's notation, such as 'bij,bjk->bik'."""

def linear(x: nybble._typing.TensorLike, w: nybble._typing.TensorLike, bias: nybble._typing.TensorLike | None = None, activations: Literal['float', 'int8'] = 'float') -> Tensor:
    """
    x @ w.T + bias, where `w` is [N, K] in any format.

    With 'int8' activations `x` is rounded first, which is faster with quantized weights.
    """

def linear_each(x: nybble._typing.TensorLike, weights: Sequence[nybble._typing.TensorLike], biases: Sequence[nybble._typing.TensorLike] | None = None, activations: Literal['float', 'int8'] = 'float') -> list[Tensor]:
    """
    `linear` of one input with each of several weights, as one piece of work.
    """

def segmented_linear(x: nybble._typing.TensorLike, w: nybble._typing.TensorLike, indices: nybble._typing.TensorLike, counts: nybble._typing.TensorLike, bias: nybble._typing.TensorLike | None = None, activations: Literal['float', 'int8'] = 'float') -> Tensor:
    """
    `linear` for a mixture of experts: the s-th run of counts[s] rows of `x` takes w[indices[s]].

    `w` is [E, N, K] in any format, and `bias` is [E, N]. A segment with a negative index is ignored, and takes no rows. Rows that no segment reaches give zeros.
    """

def softmax(x: nybble._typing.TensorLike, axis: int = -1) -> Tensor:
    """exp(x), scaled to sum to one along `axis`."""

def log_softmax(x: nybble._typing.TensorLike, axis: int = -1) -> Tensor:
    """log(softmax(x)), without underflow."""

def gelu(x: nybble._typing.TensorLike, approximate: Literal['none', 'tanh'] = 'none') -> Tensor:
    """`x` times the normal distribution function of `x`."""

def swiglu(gate: nybble._typing.TensorLike, up: nybble._typing.TensorLike) -> Tensor:
    """silu(gate) * up."""

def rms_norm(x: nybble._typing.TensorLike, weight: nybble._typing.TensorLike | None = None, eps: float = 1e-05) -> Tensor:
    """Divides each row by its root mean square, then scales by `weight`."""

def layer_norm(x: nybble._typing.TensorLike, weight: nybble._typing.TensorLike | None = None, bias: nybble._typing.TensorLike | None = None, eps: float = 1e-05) -> Tensor:
    """
    As `rms_norm`, but subtracts each row's mean first and adds `bias` last.
    """

def embedding(table: nybble._typing.TensorLike, ids: nybble._typing.TensorLike, dtype: nybble._typing.DTypeLike | None = None) -> Tensor:
    """
    The rows of `table` that `ids` name. Only those of a quantized table are decoded.
    """

def rope(x: nybble._typing.TensorLike, positions: nybble._typing.TensorLike, base: float = 10000.0, dims: int | None = None, pairing: Literal['adjacent', 'halves'] = 'adjacent', frequency_dims: int | None = None) -> Tensor:
    """
    Rotary position embedding of `x` [..., S, H, D] at integer `positions` [S].

    The first `dims` values of each head turn, pair i by position * base^(-2i / frequency_dims).
    """

def rope_frequencies(dims: int, base: float = 10000.0) -> list[float]:
    """base^(-2i / dims) for each pair i."""

def rope_angles(positions: nybble._typing.TensorLike, frequencies: Sequence[float], dtype: nybble._typing.DTypeLike = 'float32') -> tuple[Tensor, Tensor]:
    """
    The cosines and sines [S, pairs] of positions[s] * frequencies[i], for `apply_rope`.
    """

def apply_rope(x: nybble._typing.TensorLike, cos: nybble._typing.TensorLike, sin: nybble._typing.TensorLike, pairing: Literal['adjacent', 'halves'] = 'adjacent') -> Tensor:
    """As `rope`, by angles that were computed once for many layers."""

def cross_entropy(logits: nybble._typing.TensorLike, targets: nybble._typing.TensorLike, *, reduction: Literal['mean', 'sum', 'none'] = 'mean', ignore_index: int = -100) -> Tensor:
    """
    -log(softmax(logits)[target]) for `logits` [..., V] and integer `targets` [...].

    The mean is over the targets other than `ignore_index`.
    """

def linear_cross_entropy(x: nybble._typing.TensorLike, w: nybble._typing.TensorLike, targets: nybble._typing.TensorLike, bias: nybble._typing.TensorLike | None = None, activations: Literal['float', 'int8'] = 'float', *, reduction: Literal['mean', 'sum', 'none'] = 'mean', ignore_index: int = -100) -> Tensor:
    """
    `cross_entropy` of `linear(x, w, bias)`, which holds only a few rows of logits at a time.
    """

class KvCache:
    """
    The keys and values of one attention layer so far. For inference, on one thread at a time.
    """

    def __init__(self, dtype: nybble._typing.DTypeLike = 'float16') -> None: ...

    def __len__(self) -> int: ...

    def append(self, k: nybble._typing.TensorLike, v: nybble._typing.TensorLike) -> None:
        """Adds the positions of `k` [B, S, H, D] and `v` [B, S, H, Dv]."""

    def reserve(self, positions: int) -> None:
        """
        Says that the cache will come to hold this many positions, so that it grows only once.
        """

    def truncate(self, size: int) -> None:
        """Forgets all but the first `size` positions."""

def attention(q: nybble._typing.TensorLike, k: nybble._typing.TensorLike | KvCache, v: nybble._typing.TensorLike | None = None, mask: nybble._typing.TensorLike | None = None, causal: bool = False, scale: float | None = None, precision: Literal['float', 'int8'] = 'float', window: int | None = None) -> Tensor:
    """
    softmax(scale * q k^T + mask) v, for each head.

    `q` is [B, R, Hq, D], `k` is [B, C, Hk, D] and `v` is [B, C, Hk, Dv]; a KvCache may stand for the last two. `mask` broadcasts to [B, Hq, R, C]: it is added if float, and true means visible if bool. The last query lines up with the last key. `causal` hides the keys after a query, and `window` those that far from it or farther. With 'int8' precision all products are of integers, for an error of about 1%.
    """

def attention_with_logsumexp(q: nybble._typing.TensorLike, k: nybble._typing.TensorLike, v: nybble._typing.TensorLike, mask: nybble._typing.TensorLike | None = None, causal: bool = False, scale: float | None = None, precision: Literal['float', 'int8'] = 'float', window: int | None = None) -> tuple[Tensor, Tensor]:
    """
    The result of `attention`, and the natural logarithm [B, Hq, R] of each softmax's denominator.
    """

def projected_attention(q: nybble._typing.TensorLike, k: nybble._typing.TensorLike, v: nybble._typing.TensorLike, w: nybble._typing.TensorLike, bias: nybble._typing.TensorLike | None = None, mask: nybble._typing.TensorLike | None = None, causal: bool = False, scale: float | None = None, precision: Literal['float', 'int8'] = 'float', window: int | None = None) -> tuple[Tensor, Tensor]:
    """
    `attention`, then `linear` over its merged heads.

    `w` is [N, Hq * Dv], in any format. Gives the projection [B, R, N] and the heads [B, R, Hq, Dv].
    """

def quantize(x: nybble._typing.TensorLike, format: str, *, pow2: bool | None = None, eps: float | None = None, multiplier: float | None = None, element: nybble._typing.DTypeLike | None = None, rule: str | None = None, hadamard: bool = False, stochastic: bool = False, seed: int | None = None, refine: bool = False, block: nybble._typing.Ints | None = None, importance: nybble._typing.TensorLike | None = None, columnwise: bool = False, search: bool = False, input_moments: nybble._typing.TensorLike | None = None) -> Tensor:
    """
    Rounds `x` to `format` along its last axis. The result is a tensor like any other.

    An option that is not among `format_info(format).options` is a FormatError. One left at None is as the format's origin has it.

    pow2, eps: FP8 rounds each scale up to a power of two, and takes amax to be at least `eps`.
    multiplier: per-tensor FP8 multiplies by this, whatever the data.
    element: 'e4m3' or 'e5m2', for blockwise FP8.
    rule: 'floor' or 'up', for the scales of MX.
    hadamard: NVFP4 keeps a columnwise copy, with `hadamard_transform` applied to it.
    stochastic, seed: NVFP4 rounds at random, without bias.
    refine: fits each scale of an integer format by least squares.
    block: a number of values or (rows, columns), for palettes, blockwise FP8 and integers.
    importance: how much each value's error counts in a search. It broadcasts to `x`.
    columnwise: also keeps the quantized transpose.
    search: tries several scales for each block, and keeps the one with the least error.
    input_moments: `inputs.T @ inputs`, for the inputs that `x` will multiply. Each rounding then makes up for those before it (GPTQ).
    """

def dequantize(x: nybble._typing.TensorLike, dtype: nybble._typing.DTypeLike | None = None) -> Tensor:
    """The exact values of the codes, in `dtype` or else the tensor's own."""

def pack(w: nybble._typing.TensorLike) -> Tensor:
    """
    The matrix `w`, or a stack of experts, laid out for fast products. No result changes.
    """

def from_codes(format: str, shape: nybble._typing.Ints, codes: nybble._typing.BytesLike, scales: nybble._typing.BytesLike | None = None, dtype: nybble._typing.DTypeLike = 'float32', tensor_scale: nybble._typing.TensorLike | None = None, block: nybble._typing.Ints | None = None, *, tensor_divisor: nybble._typing.TensorLike | None = None, amax: nybble._typing.TensorLike | None = None, element: nybble._typing.DTypeLike | None = None, zero_points: nybble._typing.TensorLike | None = None) -> Tensor:
    """
    Makes a quantized tensor from the parts that the properties of these names give.

    A contiguous tensor is shared; arrays, lists and bytes are copied. Arrays of the narrow floats of ml_dtypes stand for their codes. Pass at most one of `tensor_scale`, `tensor_divisor` and `amax`.
    """

def requantize(target: Tensor, x: nybble._typing.TensorLike, *, skip: nybble._typing.TensorLike | None = None, multiplier: nybble._typing.TensorLike | None = None) -> None:
    """
    Quantizes `x` into the storage of `target`, with the options that `target` was made with.

    Nothing changes if `skip` is 1. Per-tensor FP8 takes a `multiplier` in place of scaling from the data.
    """

def set_data(target: Tensor, value: nybble._typing.TensorLike) -> None:
    """
    Gives `target` the shape, dtype, device and values of `value`.

    They share storage, except that a quantized target quantizes a plain value in its own format. Earlier views keep the old values.
    """

def formats() -> list[str]:
    """The names of the quantized formats."""

def format_info(format: str) -> nybble._records.FormatInfo:
    """What a format is, what it takes and what it costs."""

def _format_nbytes(arg0: str, arg1: nybble._typing.Ints, arg2: nybble._typing.DTypeLike, /) -> int: ...

def why_unavailable(format: str, device: str = 'cpu') -> str | None:
    """Why `device` cannot hold tensors in `format`, or None if it can."""

def encode_elements(x: nybble._typing.TensorLike, element: nybble._typing.DTypeLike, saturate: bool = True) -> Tensor:
    """
    The nearest `element`, such as 'e4m3', to each value, as one uint8 code each and without a scale.

    Ties go to the even code; E8M0 rounds up. A value past the largest gives the largest if `saturate`, and otherwise NaN in E4M3, infinity in E5M2 and a FormatError where there is neither.
    """

def decode_elements(codes: nybble._typing.BytesLike, element: nybble._typing.DTypeLike, dtype: nybble._typing.DTypeLike = 'float32') -> Tensor:
    """The value of each uint8 code."""

def hadamard_transform(x: nybble._typing.TensorLike) -> Tensor:
    """
    NVFP4's random Hadamard transform of each 16 values along the last axis, which is first padded with zeros to a multiple of 16. The result is bfloat16.
    """

def swizzle_scales(scales: nybble._typing.BytesLike) -> Tensor:
    """
    A matrix of scale bytes as the vector that NVIDIA's MX and NVFP4 products read.
    """

def unswizzle_scales(swizzled: nybble._typing.BytesLike, rows: int, columns: int) -> Tensor:
    """The [rows, columns] matrix that `swizzle_scales` was given."""

def gemm_scales(q: nybble._typing.TensorLike) -> Tensor:
    """
    The scales of an MX, NVFP4 or blockwise FP8 tensor as NVIDIA's products read them.
    """

def to_ccv_blob(q: nybble._typing.TensorLike) -> Tensor:
    """
    ccv's bytes for an int8 tensor whose dtype holds its scales exactly, as `refine` makes them.
    """

def from_ccv_blob(blob: nybble._typing.BytesLike, shape: nybble._typing.Ints, dtype: nybble._typing.DTypeLike = 'float32') -> Tensor:
    """The int8 tensor in ccv's bytes."""

class DelayedScaling:
    """
    TransformerEngine's delayed scaling: per-tensor FP8 whose multiplier comes from the largest magnitudes of earlier steps.

    Use one for each tensor of a training step, on one thread at a time.
    """

    def __init__(self, format: str = 'fp8_e4m3', *, history: int = 1024, margin: int = 0, algorithm: str = 'max', multiplier: float = 1.0, device: str = 'cpu') -> None:
        """
        `history` counts steps, `margin` leaves 2^margin of headroom, `algorithm` is 'max' or 'most_recent', and `multiplier` holds until the first update.
        """

    def quantize(self, x: nybble._typing.TensorLike, *, columnwise: bool = False) -> Tensor:
        """
        Quantizes with the multiplier held, so values may saturate, and notes the amax of `x`.
        """

    def requantize(self, target: Tensor, x: nybble._typing.TensorLike, *, skip: nybble._typing.TensorLike | None = None) -> None:
        """
        As `quantize`, into the storage of `target`. If `skip` is 1, nothing changes.
        """

    def update(self) -> None:
        """
        Ends a step: takes a new multiplier from the history, and moves the history on.
        """

    def __reduce__(self) -> tuple[Any, ...]: ...

    @property
    def format(self) -> str:
        """The name of the format."""

    @property
    def margin(self) -> int:
        """The headroom, as a power of two."""

    @property
    def algorithm(self) -> str:
        """Which amax of the history gives the multiplier."""

    @property
    def multiplier(self) -> Tensor:
        """The multiplier held. It changes in place."""

    @property
    def history(self) -> Tensor:
        """
        This step's amax, then those of earlier steps from the oldest. It changes in place.
        """

    @property
    def amax(self) -> Tensor:
        """This step's amax so far: a view of the history."""

def save(path: nybble._typing.PathLike, tensors: Mapping[str, nybble._typing.TensorLike], metadata: Mapping[str, str] | None = None, *, progress: Callable[[nybble._records.Progress], object] | None = None) -> None:
    """
    Writes tensors or arrays, by name, as the type of file that `path` ends in.

    .safetensors and .npz hold any tensor, .gguf ggml's types, and .npy one plain array. The file appears whole or not at all.
    """

def load(path: nybble._typing.PathLike) -> dict[str, Tensor]:
    """
    The tensors of a file, a sharded checkpoint or a Hugging Face folder, by name. Quantized ones stay quantized.

    They are read-only, and where they can be, views of the mapped file.
    """

def save_bytes(tensors: Mapping[str, nybble._typing.TensorLike], metadata: Mapping[str, str] | None = None, type: str = 'safetensors', *, progress: Callable[[nybble._records.Progress], object] | None = None) -> bytes:
    """
    The contents of the file that `save` would write, with `type` as its extension.
    """

def load_bytes(data: nybble._typing.Buffer) -> dict[str, Tensor]:
    """Writable copies of the tensors in a file's contents, by name."""

def inspect(path: nybble._typing.PathLike) -> nybble._records.FileInfo:
    """
    Lists what `load` would find, and the metadata, without reading the tensors' data.
    """

def load_metadata(path: nybble._typing.PathLike) -> dict[str, str]:
    """
    A file's text by key. GGUF values other than strings are given as JSON.
    """

def detach(x: nybble._typing.TensorLike) -> Tensor:
    """An untracked view of the same values."""

def variable(x: nybble._typing.TensorLike) -> Tensor:
    """A tracked tensor, without history, on the storage of `x`."""

def is_saved(x: nybble._typing.TensorLike) -> bool:
    """
    Whether a recorded operation keeps the storage of `x` for its derivative.
    """

class Context:
    """
    Keeps one computation's tensors apart: an operation on tensors of two contexts raises.
    """

    def __init__(self) -> None: ...

    def variable(self, x: nybble._typing.TensorLike) -> Tensor:
        """A tracked tensor of this context, on the storage of `x`."""

    def constant(self, x: nybble._typing.TensorLike) -> Tensor:
        """An untracked tensor of this context, on the storage of `x`."""

    def owns(self, x: Tensor) -> bool:
        """Whether `x` belongs to this context."""

def _enter_no_grad() -> None: ...

def _leave_no_grad() -> None: ...

def _enter_trace() -> None: ...

def _leave_trace() -> None: ...

def try_grad(y: Tensor, x: Tensor) -> Tensor | None:
    """As `grad`, but None if `y` does not depend on `x`."""

def _grad(arg0: Tensor, arg1: Sequence[Tensor], /) -> list[Tensor]: ...

def _vjp(arg0: Tensor, arg1: Sequence[Tensor], arg2: nybble._typing.TensorLike, /) -> list[Tensor]: ...

def _jvp(arg0: Tensor, arg1: Sequence[Tensor], arg2: Sequence[nybble._typing.TensorLike], /) -> Tensor: ...

def _custom_op(arg0: str, arg1: object, arg2: object, arg3: Sequence[nybble._typing.TensorLike], /) -> list[Tensor]: ...

def _checkpoint(arg0: object, arg1: Sequence[nybble._typing.TensorLike], /) -> list[Tensor]: ...

class _Graph:
    def call(self, arg: Sequence[nybble._typing.TensorLike], /) -> list[Tensor]: ...

    def run(self) -> None: ...

    def buffer(self, key: object | None) -> Tensor: ...

    def bind(self, key: object | None, value: nybble._typing.TensorLike | None) -> None: ...

    def info(self) -> nybble._records.GraphInfo: ...

    def text(self) -> str: ...

def _compile(arg0: object, arg1: Sequence[nybble._typing.TensorLike], arg2: Sequence[Tensor], arg3: Sequence[_Rng], /) -> _Graph: ...

class _GraphBuilder:
    def __init__(self) -> None: ...

    def symbol(self, arg0: str, arg1: nybble._typing.Ints, arg2: nybble._typing.DTypeLike, arg3: str, /) -> Tensor: ...

    def symbol_like(self, arg0: str, arg1: nybble._typing.TensorLike, /) -> Tensor: ...

    def define(self, arg0: Tensor, arg1: nybble._typing.TensorLike, /) -> None: ...

    def define_new(self, arg0: str, arg1: nybble._typing.TensorLike, /) -> Tensor: ...

    def compile(self, arg: Sequence[Tensor], /) -> _Graph: ...

class Event:
    """A point in a stream's work, from `Stream.record`."""

    @property
    def is_done(self) -> bool:
        """Whether the work before it is done."""

    def wait(self) -> None:
        """
        Waits until it is done. Raises an error in that work, unless an earlier wait has.
        """

class Stream:
    """
    A queue of operations on one device, which run in order while their caller goes on.

    Inside `with stream:` this thread's operations go to it. Reading a value waits, and an error that a kernel finds is raised at the next wait.
    """

    def __init__(self, device: str = 'cpu') -> None: ...

    @property
    def device(self) -> str:
        """Its device's name."""

    def record(self) -> Event:
        """The point after all that has been queued so far."""

    def wait(self, event: Event) -> None:
        """Makes what is queued from now on wait for `event`. Returns at once."""

    def synchronize(self) -> None:
        """Waits for all that has been queued."""

    def __enter__(self) -> Stream: ...

    def __exit__(self, *args: object) -> None: ...

def _version() -> str: ...

def devices() -> list[str]:
    """The names of the devices that this machine can use, the CPU first."""

def missing_devices() -> dict[str, str]:
    """For each kind of device that this machine cannot use, the reason."""

def device_info(device: str = 'cpu') -> nybble._records.DeviceInfo:
    """What a device is, and which dtypes it holds."""

def _device_holds(arg0: str, arg1: nybble._typing.DTypeLike, /) -> bool: ...

def synchronize(device: str) -> None:
    """
    Waits until a device has finished the operations called so far, but for those that a Stream still holds.

    Only timing needs it, since reading a value waits.
    """

def set_threads(count: int) -> None:
    """
    Sets how many threads CPU kernels use; 0 restores the default. No result depends on it.
    """

def threads() -> int:
    """How many threads CPU kernels use."""

def set_debug(on: bool, device: str = 'cpu') -> None:
    """Turns on or off the keeping of `named` values."""

def named(x: nybble._typing.TensorLike, name: str) -> Tensor:
    """Returns `x`. After `set_debug`, also keeps a copy of it under `name`."""

def find_named(name: str, device: str = 'cpu') -> Tensor | None:
    """The values kept under `name`, or None."""

def _run_command(arg: Sequence[nybble._typing.PathLike], /) -> int: ...

class Tokenizer:
    """Turns text into token ids and back. Threads may share one."""

    @staticmethod
    def load(path: nybble._typing.PathLike) -> Tokenizer:
        """
        Reads a Hugging Face folder, a tokenizer.json, a tokenizer.model or a GGUF file.
        """

    def encode(self, text: str, add_special: bool = False, *, parse_special: bool = True) -> list[int]:
        """
        The ids of `text`. `add_special` adds those that the model expects around it. Without `parse_special`, the spelling of a special token is plain text.
        """

    def decode(self, ids: nybble._typing.Ids, skip_special: bool = False, *, continuation: bool = False) -> str:
        """
        The text of `ids`. Bytes that are not UTF-8 become U+FFFD. A `continuation` keeps the space that SentencePiece drops at the start of a text.
        """

    def apply_chat_template(self, messages: Sequence[Mapping[str, str]], add_generation_prompt: bool = True, **variables: object) -> str:
        """
        The conversation as the text that the model was trained on. Each message has a 'role' and a 'content'. Other keywords, such as `enable_thinking`, are variables of the template.
        """

    def encode_chat(self, messages: Sequence[Mapping[str, str]], add_generation_prompt: bool = True, *, parse_special: bool = True, **variables: object) -> list[int]:
        """
        The ids of the text that `apply_chat_template` gives. Without `parse_special`, the spelling of a special token in a message is plain text.
        """

    @property
    def has_chat_template(self) -> bool:
        """Whether `apply_chat_template` can work."""

    @property
    def vocabulary_size(self) -> int:
        """One more than the largest id."""

    @property
    def end_tokens(self) -> list[int]:
        """The ids that end a text or a turn."""

class TextStream:
    """
    Decodes tokens as they come, holding back the bytes of an unfinished character.
    """

    def __init__(self, tokenizer: Tokenizer, skip_special: bool = False, *, continuation: bool = False) -> None: ...

    def push(self, id: int) -> str:
        """The whole characters that `id` completes."""

    def finish(self) -> str:
        """Whatever is still held back, as U+FFFD."""

def model_formats() -> list[str]:
    """The names that `Model.load` takes as its format."""

def fetch_model(source: nybble._typing.PathLike, *, progress: Callable[[nybble._records.Progress], object] | None = None) -> pathlib.Path:
    """
    The local path of a model. A Hugging Face name is downloaded, unless the cache has it.
    """

class Model:
    """A language model's weights. Immutable, so threads may share one."""

    @staticmethod
    def load(source: nybble._typing.PathLike, format: str | None = None, activations: Literal['float', 'int8'] | None = None, device: str = 'cpu', adapter: nybble._typing.PathLike | None = None, kv: nybble._typing.DTypeLike = 'f16', *, progress: Callable[[nybble._records.Progress], object] | None = None) -> Model:
        """
        Opens a Hugging Face folder, a hub name or a GGUF file.

        Without `format` the weights stay as stored. `activations` are int8 by default where that is faster. `adapter` is a folder in PEFT's layout. `kv` is the dtype of the KV cache.
        """

    @property
    def info(self) -> nybble._records.ModelInfo:
        """The architecture and its sizes."""

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that came with the model."""

    def logits(self, ids: nybble._typing.Ids, batch: int | None = None, *, progress: Callable[[nybble._records.Progress], object] | None = None) -> Tensor:
        """
        The float32 logits [len(ids), vocabulary] that follow each prefix of `ids`.

        `batch` is the number of tokens in a forward pass, and on the CPU changes no bit. The result is on the CPU, whatever the model's device.
        """

class Session:
    """
    One sequence being run through a model, with its KV cache. For one thread at a time.
    """

    def __init__(self, model: Model) -> None: ...

    def generate(self, prompt: str | Sequence[Mapping[str, str]], on_token: Callable[[str], object] | None = None, *, raw: bool = False, max_tokens: int = 512, temperature: float = 0.8, top_k: int = 40, top_p: float = 0.95, min_p: float = 0.0, repeat_penalty: float = 1.0, repeat_window: int = 64, stop: str | Sequence[str] | None = None, system: str | None = None, variables: Mapping[str, bool | int | str] | None = None, parse_special: bool = False, seed: int | None = None, batch: int | None = None, progress: Callable[[nybble._records.Progress], object] | None = None) -> nybble._records.Generation:
        """
        Answers a prompt or a list of messages; with `raw`, continues the text as it is.

        `on_token` receives the text as it grows, and stops generation by returning False. Temperature 0 always takes the likeliest token. The text ends before the first of the `stop` strings. `repeat_penalty` applies to the last `repeat_window` tokens, or with 0 to all. `variables` go to the chat template.
        """

    def feed(self, ids: nybble._typing.Ids, batch: int | None = None, *, progress: Callable[[nybble._records.Progress], object] | None = None) -> Tensor:
        """
        Appends `ids` to the sequence, and returns the logits of the next token.
        """

    @property
    def tokens(self) -> list[int]:
        """The sequence so far."""

    def truncate(self, size: int) -> None:
        """Forgets all but the first `size` tokens."""

class Chat:
    """
    A conversation with a model, which reuses its KV cache. For one thread at a time.
    """

    def __init__(self, model: Model, *, context: int | None = None, max_tokens: int = 512, temperature: float = 0.8, top_k: int = 40, top_p: float = 0.95, min_p: float = 0.0, repeat_penalty: float = 1.0, repeat_window: int = 64, stop: str | Sequence[str] | None = None, system: str | None = None, variables: Mapping[str, bool | int | str] | None = None, parse_special: bool = False, seed: int | None = None, batch: int | None = None) -> None:
        """
        `context` lowers the model's limit on tokens. The other keywords are those of `Session.generate`, and hold for every answer.
        """

    def send(self, text: str, on_token: Callable[[str], object] | None = None, *, progress: Callable[[nybble._records.Progress], object] | None = None) -> nybble._records.Generation:
        """
        Answers `text`, and remembers both.

        When the context is full, the oldest turns are forgotten. On an error, the conversation stays as it was.
        """

    def clear(self) -> None:
        """Starts again, with the same system prompt."""

    @property
    def messages(self) -> list[dict[str, str]]:
        """The turns that are remembered, without the system prompt."""

    @property
    def forgotten_turns(self) -> int:
        """
        How many turns have been forgotten to make room, since the start or `clear`.
        """

    @property
    def context(self) -> int:
        """The limit on tokens."""

def evaluate(model: Model | nybble._typing.PathLike, text: nybble._typing.PathLike, against: Model | nybble._typing.PathLike | None = None, *, context: int | None = None, max_tokens: int | None = None, batch: int | None = None, progress: Callable[[nybble._records.Progress], object] | None = None) -> nybble._records.Evaluation:
    """
    Perplexity on a text, and with `against` how near the model comes to that one.

    A model is a `Model`, or what `Model.load` takes. `text` is a file, or the text itself: a str that has a line break or more than 255 bytes, and names no file. It is cut into windows of `context` tokens (512), and the second half of each is scored.
    """

def quantize_model(source: nybble._typing.PathLike, output: nybble._typing.PathLike, format: str | None = None, *, bits: float | None = None, calibrate: nybble._typing.PathLike | None = None, calibration_tokens: int = 65536, search: bool = True, pure: bool = False, adapter: nybble._typing.PathLike | None = None, overwrite: bool = False, device: str = 'cpu', seed: int = 0, progress: Callable[[nybble._records.Progress], object] | None = None) -> nybble._records.QuantizedModelInfo:
    """
    Writes a model in `format`, or within `bits` a weight, to a .gguf file or a folder.

    `calibrate` is a text like what the model will read, as `evaluate` takes one. Without `search`, scales follow each format's own rule. `pure` gives no matrix extra bits.
    """

def compare_formats(source: nybble._typing.PathLike, text: nybble._typing.PathLike, formats: str | Sequence[str | float] | None = None, *, plot: nybble._typing.PathLike | None = None, overwrite: bool = False, calibrate: nybble._typing.PathLike | None = None, calibration_tokens: int = 65536, search: bool = True, pure: bool = False, context: int | None = None, max_tokens: int = 16384, batch: int | None = None, activations: Literal['float', 'int8'] | None = None, kv: nybble._typing.DTypeLike = 'f16', adapter: nybble._typing.PathLike | None = None, device: str = 'cpu', seed: int = 0, progress: Callable[[nybble._records.Progress], object] | None = None) -> nybble._records.Comparison:
    """
    Measures on `text` what `quantize_model` would write in each of `formats`.

    A number among them is a budget of bits. `plot` names an .svg file to write.
    """

class _Recipe:
    """How a linear layer rounds the operands of its three products."""

    def __init__(self, name: str, *, hybrid: bool | None = None, history: int = 1024, margin: int = 0, algorithm: str = 'max', reduce_amax: bool = True, hadamard: bool = True, stochastic: bool = True) -> None:
        """
        `name` is 'delayed', 'current', 'blockwise', 'mxfp8', 'nvfp4' or 'bfloat16'.

        With `hybrid`, FP8 gradients are E5M2. The next four are for 'delayed', and the last two for 'nvfp4'.
        """

    @property
    def name(self) -> str:
        """Of the recipe, or of the weights' format."""

    @staticmethod
    def quantization_aware(format: str, *, pow2: bool | None = None, eps: float | None = None, multiplier: float | None = None, element: nybble._typing.DTypeLike | None = None, rule: str | None = None, hadamard: bool = False, stochastic: bool = False, seed: int | None = None, refine: bool = False, block: nybble._typing.Ints | None = None, importance: nybble._typing.TensorLike | None = None, columnwise: bool = False, search: bool = False, input_moments: nybble._typing.TensorLike | None = None) -> _Recipe:
        """Rounds only the weights, as `quantize` would."""

def _enter_autocast(recipe: _Recipe | None) -> None: ...

def _leave_autocast() -> None: ...

def _autocast_linear(x: nybble._typing.TensorLike, w: nybble._typing.TensorLike, bias: nybble._typing.TensorLike | None, scaling: Tensor) -> Tensor:
    """
    `linear` under the recipe in force, for a layer of your own.

    `scaling` is the layer's state for 'delayed'. Give it as an empty tensor, and keep it.
    """

def _autocast_experts(x: nybble._typing.TensorLike, scores: nybble._typing.TensorLike, chosen: int, gate: nybble._typing.TensorLike, up: nybble._typing.TensorLike, down: nybble._typing.TensorLike, scaling: nybble._typing.TensorLike) -> Tensor:
    """
    A mixture of SwiGLU experts, under the recipe in force.

    Each row of `x` goes to the `chosen` experts with its highest `scores`.
    """

def _load_state(targets: Mapping[str, Tensor], values: Mapping[str, nybble._typing.TensorLike]) -> None:
    """
    Gives each of `targets` a copy of the value of its name, or changes nothing.
    """

def _plot_losses(arg0: str, arg1: Sequence[str], arg2: Sequence[Sequence[float]], arg3: Sequence[Sequence[float]], /) -> str: ...

class _Optimizer:
    @staticmethod
    def sgd(arg0: Mapping[str, Tensor], arg1: float, arg2: float, arg3: bool, /) -> _Optimizer: ...

    @staticmethod
    def adamw(arg0: Mapping[str, Tensor], arg1: float, arg2: float, arg3: float, arg4: float, /) -> _Optimizer: ...

    def step(self, arg: float, /) -> None: ...

    def zero_grad(self) -> None: ...

    def steps(self) -> int: ...

    def state(self) -> dict[str, Tensor]: ...

    def load_state(self, arg: Mapping[str, nybble._typing.TensorLike], /) -> None: ...

def _scheduled_rate(arg0: str, arg1: float, arg2: int, arg3: int, arg4: float, arg5: int, /) -> float: ...

def _clip_gradients(arg0: Mapping[str, Tensor], arg1: float, /) -> float: ...

def _rank() -> int:
    """Which of the processes this is, from 0."""

def _size() -> int:
    """How many processes there are."""

def _local_size() -> int:
    """How many of them are on this machine."""

def _all_reduce(x: nybble._typing.TensorLike, op: Literal['sum', 'mean', 'max', 'min'] = 'sum') -> Tensor:
    """
    Combines the ranks' real tensors. Only the sum and the mean have a derivative.
    """

def _broadcast(x: nybble._typing.TensorLike, root: int = 0) -> Tensor:
    """The tensor of the rank `root`."""

def _all_gather(x: nybble._typing.TensorLike) -> Tensor:
    """The ranks' tensors, stacked along a new first axis."""

def _average_gradients(arg: Mapping[str, Tensor], /) -> None: ...

def finetune(source: nybble._typing.PathLike, data: nybble._typing.PathLike, output: nybble._typing.PathLike, *, format: str | None = None, activations: Literal['float', 'int8'] | None = None, device: str = 'cpu', adapter: nybble._typing.PathLike | None = None, rank: int = 8, alpha: float | None = None, targets: Sequence[str] | None = None, steps: int | None = None, examples: int = 4, context: int | None = None, batch: int = 512, raw: bool = False, lr: float = 0.0002, schedule: str = 'constant', warmup: int = 0, weight_decay: float = 0.0, clip: float = 1.0, seed: int = 0, validation: float = 0.05, save_every: int = 25, activation_memory: int = 640, resume: bool = False, overwrite: bool = False, on_step: Callable[[nybble._records.TrainingStep], object] | None = None, progress: Callable[[nybble._records.Progress], object] | None = None) -> nybble._records.Finetuning:
    """
    Trains a LoRA adapter on the frozen model `source`, into the folder `output`.

    `data` is a file of plain text or JSON Lines. The keywords are the options of `nybble finetune`, with `overwrite` for --force. Ctrl-C saves a checkpoint first.
    """
