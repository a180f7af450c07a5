"""Layers, and training them in low precision.

Weights start as in PyTorch, from `nybble.random`, in float32 on the CPU.

>>> import nybble as ny
>>> layer = ny.nn.Linear(32, 16)
>>> with ny.nn.autocast("mxfp8"):
...     loss = layer(ny.ones((4, 32))).sum()
>>> loss.backward()
>>> layer.weight.grad.shape
(16, 32)
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, SupportsIndex

from . import _core, _errors, random
from ._autodiff import _Scope, no_grad
from ._core import Tensor
from ._module import Module

if TYPE_CHECKING:
    from ._typing import TensorLike

__all__ = [
    "MLP",
    "Attention",
    "Embedding",
    "Experts",
    "LayerNorm",
    "Linear",
    "LoRA",
    "Module",
    "RMSNorm",
    "Recipe",
    "autocast",
    "autocast_experts",
    "autocast_linear",
    "load_state",
]

Recipe = _core._Recipe
autocast_experts = _core._autocast_experts
autocast_linear = _core._autocast_linear
load_state = _core._load_state


class autocast(_Scope):  # noqa: N801
    """Has this thread's linear layers follow a `Recipe`, the recipe of that name, or None.

    So does the backward pass of what they compute, wherever that runs. It is a decorator too.
    """

    def __init__(self, recipe: Recipe | str | None) -> None:
        chosen = recipe if recipe is None or isinstance(recipe, Recipe) else Recipe(recipe)
        self._enter = lambda: _core._enter_autocast(chosen)
        self._leave = _core._leave_autocast


def _checked(layer: Module, *sizes: int) -> tuple[int, ...]:
    for size in sizes:
        fault = f"{type(layer).__name__}: got a size of {size!r}; expected an integer, 1 or more"
        if not isinstance(size, SupportsIndex):
            raise _errors.DTypeError(fault)
        if size < 1:
            raise _errors.ValueError(fault)
    return sizes


def _random_weight(layer: Module, *shape: int, inputs: int | None = None) -> Tensor:
    draws = random.random(_checked(layer, *shape))
    return ((2 * draws - 1) / math.sqrt(inputs or shape[-1])).requires_grad_()


class Linear(Module):
    """x [..., inputs] to [..., outputs], under the recipe in force."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        self.weight = _random_weight(self, outputs, inputs)
        self.bias = _random_weight(self, outputs, inputs=inputs) if bias else None
        self.scaling = _core.zeros(0)

    def forward(self, x: TensorLike) -> Tensor:
        return autocast_linear(x, self.weight, self.bias, self.scaling)


class LoRA(Module):
    """A frozen `Linear`, whose weight may be quantized, plus alpha / rank * b @ a.

    `alpha` is twice the rank by default.
    """

    def __init__(self, base: Linear, rank: int = 8, alpha: float | None = None) -> None:
        if not isinstance(base, Linear):
            raise _errors.DTypeError(f"LoRA: got {type(base).__name__}; expected a Linear")
        outputs, inputs = base.weight.shape
        self.a = _random_weight(self, rank, inputs)
        self.b = _core.zeros((outputs, rank)).requires_grad_()
        self.scale = 2.0 if alpha is None else alpha / rank
        self.to(base.weight.device)
        self.base = base.freeze()

    def forward(self, x: TensorLike) -> Tensor:
        y = self.base.forward(x)
        return (y + _core.linear(_core.linear(x, self.a) * self.scale, self.b)).cast(y.dtype)

    @no_grad()
    def merged(self) -> Tensor:
        """The weight that gives the same without the adapter, in float32."""
        return self.base.weight.dequantize("float32") + self.b * self.scale @ self.a


class Embedding(Module):
    """A row of `width` values for each of `count` ids."""

    def __init__(self, count: int, width: int) -> None:
        self.weight = random.standard_normal(_checked(self, count, width)).requires_grad_()

    def forward(self, ids: TensorLike) -> Tensor:
        return _core.embedding(self.weight, ids)


class RMSNorm(Module):
    """`rms_norm`, with a weight."""

    def __init__(self, width: int, eps: float = 1e-5) -> None:
        self.weight = _core.ones(_checked(self, width)).requires_grad_()
        self.eps = eps

    def forward(self, x: TensorLike) -> Tensor:
        return _core.rms_norm(x, self.weight, self.eps)


class LayerNorm(Module):
    """`layer_norm`, with a weight and a bias."""

    def __init__(self, width: int, eps: float = 1e-5) -> None:
        self.weight = _core.ones(_checked(self, width)).requires_grad_()
        self.bias = _core.zeros(width).requires_grad_()
        self.eps = eps

    def forward(self, x: TensorLike) -> Tensor:
        return _core.layer_norm(x, self.weight, self.bias, self.eps)


class Attention(Module):
    """Self-attention over x [B, S, width]. A `rope_base` of None leaves out RoPE."""

    def __init__(
        self,
        width: int,
        heads: int,
        key_heads: int | None = None,
        *,
        causal: bool = True,
        rope_base: float | None = 10000.0,
        bias: bool = False,
    ) -> None:
        _, _, key_heads = _checked(self, width, heads, heads if key_heads is None else key_heads)
        if width % heads or heads % key_heads:
            raise _errors.ValueError(
                f"Attention: got a width of {width}, {heads} heads and {key_heads} key heads; "
                "each must divide the one before"
            )
        self.head_size, self.causal, self.rope_base = width // heads, causal, rope_base
        self.query = Linear(width, width, bias)
        self.key = Linear(width, key_heads * self.head_size, bias)
        self.value = Linear(width, key_heads * self.head_size, bias)
        self.output = Linear(width, width, bias)

    def forward(self, x: Tensor, mask: TensorLike | None = None) -> Tensor:
        if x.ndim != 3:
            raise _errors.ShapeError(f"Attention: got {list(x.shape)}; expected [B, S, width]")
        q, k, v = (self._heads(layer(x)) for layer in (self.query, self.key, self.value))
        if self.rope_base is not None:
            positions = _core.arange(x.shape[1], device=x.device)
            q, k = (_core.rope(heads, positions, self.rope_base) for heads in (q, k))
        return self.output.forward(_core.attention(q, k, v, mask, self.causal).reshape(x.shape))

    def _heads(self, x: Tensor) -> Tensor:
        return x.reshape((*x.shape[:2], x.shape[2] // self.head_size, self.head_size))


class MLP(Module):
    """down(silu(gate(x)) * up(x))"""

    def __init__(self, width: int, hidden: int, bias: bool = False) -> None:
        self.gate = Linear(width, hidden, bias)
        self.up = Linear(width, hidden, bias)
        self.down = Linear(hidden, width, bias)

    def forward(self, x: TensorLike) -> Tensor:
        return self.down.forward(_core.swiglu(self.gate(x), self.up(x)))


class Experts(Module):
    """`count` MLPs, of which a router picks `chosen` for each token. No recipe rounds that."""

    def __init__(self, width: int, hidden: int, count: int, chosen: int) -> None:
        self.chosen = chosen
        self.router = _random_weight(self, count, width)
        self.gate = _random_weight(self, count, hidden, width)
        self.up = _random_weight(self, count, hidden, width)
        self.down = _random_weight(self, count, width, hidden)
        self.scaling = _core.zeros(0)

    def forward(self, x: TensorLike) -> Tensor:
        scores = _core.linear(x, self.router)
        return autocast_experts(x, scores, self.chosen, self.gate, self.up, self.down, self.scaling)
