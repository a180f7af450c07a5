"""Random tensors, under NumPy's names.

A seed and a sequence of calls fix the values, whatever the thread count. The functions share one
generator, `shared`, which starts from an unpredictable seed.
"""

from __future__ import annotations

import math
import numbers
import os
from typing import TYPE_CHECKING

from . import _core, _errors
from ._core import Tensor
from ._dtypes import DType

if TYPE_CHECKING:
    from ._typing import DTypeLike, Ints

__all__ = [
    "Generator",
    "bernoulli",
    "default_rng",
    "normal",
    "permutation",
    "rand",
    "randint",
    "randn",
    "random",
    "seed",
    "shared",
    "standard_normal",
    "uniform",
]


def _require_numbers(op: str, **parameters: object) -> None:
    """The elements of an array would all share one draw."""
    for name, value in parameters.items():
        if not isinstance(value, numbers.Real):
            raise _errors.DTypeError(
                f"{op}: got {type(value).__name__} for {name}; expected a real number. "
                "The shape is given by size"
            )
        if not math.isfinite(value):
            raise _errors.ValueError(f"{op}: {name} is {value}; expected a finite number")


def _stretched(draws: Tensor, offset: float, factor: float) -> Tensor:
    """In at least float32, since the factor may be too large for a dtype that holds the result."""
    wide = draws.cast(_core.promote_types(draws.dtype, DType.float32))
    return (offset + factor * wide).cast(draws.dtype)


class Generator:
    """A source of random tensors (Philox 4x32-10). Threads may share one."""

    def __init__(self, seed: int | None = None) -> None:
        self._rng = _core._Rng(0)
        self.seed(seed)

    def seed(self, seed: int | None = None) -> None:
        """Starts again from `seed`, or from an unpredictable one."""
        self._rng.seed(int.from_bytes(os.urandom(8)) if seed is None else seed)

    def random(self, size: Ints = (), dtype: DTypeLike = "float32", device: str = "cpu") -> Tensor:
        """Uniform on [0, 1)."""
        return self._rng.uniform(size, dtype, device)

    def uniform(
        self,
        low: float = 0.0,
        high: float = 1.0,
        size: Ints = (),
        dtype: DTypeLike = "float32",
        device: str = "cpu",
    ) -> Tensor:
        """Uniform between `low` and `high`. Rounding may give `high` itself."""
        _require_numbers("uniform", low=low, high=high)
        return _stretched(self.random(size, dtype, device), low, float(high) - float(low))

    def standard_normal(
        self, size: Ints = (), dtype: DTypeLike = "float32", device: str = "cpu"
    ) -> Tensor:
        """Normal with mean 0 and variance 1, in a float or complex dtype."""
        return self._rng.normal(size, dtype, device)

    def normal(
        self,
        loc: float = 0.0,
        scale: float = 1.0,
        size: Ints = (),
        dtype: DTypeLike = "float32",
        device: str = "cpu",
    ) -> Tensor:
        """Normal with mean `loc` and standard deviation `scale`."""
        _require_numbers("normal", loc=loc, scale=scale)
        if scale < 0:
            raise _errors.ValueError(f"normal: scale is {scale}; expected 0 or more")
        return _stretched(self.standard_normal(size, dtype, device), loc, scale)

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Ints = (),
        dtype: DTypeLike = "int64",
        device: str = "cpu",
    ) -> Tensor:
        """Integers from `low` up to, but without, `high`. One number alone is `high`."""
        if high is None:
            low, high = 0, low
        return self._rng.randint(low, high, size, dtype, device)

    def bernoulli(self, p: float = 0.5, size: Ints = (), device: str = "cpu") -> Tensor:
        """True with probability `p`."""
        return self._rng.bernoulli(p, size, device)

    def permutation(self, x: int | Tensor, *, device: str | None = None) -> Tensor:
        """The values 0 to x - 1, or the rows of a tensor, shuffled."""
        if isinstance(x, Tensor):
            return x[self._rng.permutation(len(x), x.device)].to(device or x.device)
        return self._rng.permutation(x, device or "cpu")


default_rng = Generator

shared = Generator()
shared._rng = _core._Rng.shared()

seed = shared.seed
random = shared.random
uniform = shared.uniform
standard_normal = shared.standard_normal
normal = shared.normal
randint = shared.integers
bernoulli = shared.bernoulli
permutation = shared.permutation


def rand(*size: int, dtype: DTypeLike = "float32", device: str = "cpu") -> Tensor:
    """Uniform on [0, 1), with the sizes as separate arguments."""
    return random(_shape(size), dtype, device)


def randn(*size: int, dtype: DTypeLike = "float32", device: str = "cpu") -> Tensor:
    """Normal with mean 0 and variance 1, with the sizes as separate arguments."""
    return standard_normal(_shape(size), dtype, device)


def _shape(size: tuple[int, ...]) -> Ints:
    return size[0] if len(size) == 1 else size  # PyTorch also takes them as one tuple.
