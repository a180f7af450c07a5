"""Optimizers, with PyTorch's formulas, and schedules for their learning rate."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias

from . import _core, _errors
from ._core import Tensor
from ._module import Parameters, named

if TYPE_CHECKING:
    from ._typing import TensorLike

__all__ = [
    "SGD",
    "AdamW",
    "Optimizer",
    "clip_gradients",
    "constant_schedule",
    "cosine_schedule",
    "linear_schedule",
]

#: The learning rate of a step. The first is step 0.
Schedule: TypeAlias = Callable[[int], float]


def _schedule(shape: str, peak: float, steps: int, warmup: int, floor: float) -> Schedule:
    schedule = functools.partial(_core._scheduled_rate, shape, peak, steps, warmup, floor)
    schedule(0)  # Checks the arguments now.
    return schedule


def constant_schedule(peak: float, warmup: int = 0) -> Schedule:
    """Rises evenly to `peak` over `warmup` steps, and stays there."""
    return _schedule("constant", peak, 0, warmup, 0)


def linear_schedule(peak: float, steps: int, warmup: int = 0, floor: float = 0) -> Schedule:
    """Rises over `warmup` steps, then falls evenly, to `floor` when `steps` have been taken."""
    return _schedule("linear", peak, steps, warmup, floor)


def cosine_schedule(peak: float, steps: int, warmup: int = 0, floor: float = 0) -> Schedule:
    """As `linear_schedule`, but it falls along half a cosine."""
    return _schedule("cosine", peak, steps, warmup, floor)


def clip_gradients(parameters: Parameters, max_norm: float) -> float:
    """Scales the gradients down until their 2-norm, all taken as one vector, is at most `max_norm`.

    Returns the norm that they had. If that is not finite, they stay as they are.
    """
    return _core._clip_gradients(named(parameters), max_norm)


class Optimizer:
    """Changes parameters in place, by the gradients that `backward` has left in them.

    `lr` is a number or a schedule, and may be changed between steps.
    """

    def __init__(self, core: _core._Optimizer, lr: float | Schedule) -> None:
        self._core = core
        self.lr = lr

    @property
    def steps(self) -> int:
        """How many have been taken."""
        return self._core.steps()

    def step(self) -> None:
        """Updates each parameter that has a gradient."""
        self._core.step(self.lr(self.steps) if callable(self.lr) else self.lr)

    def zero_grad(self) -> None:
        """Clears the gradients."""
        self._core.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """With the parameters, this is all that it takes to go on to the same bits."""
        return self._core.state()

    def load_state(self, values: Mapping[str, TensorLike]) -> None:
        """Takes what `state` gave. If it does not fit, nothing changes."""
        self._core.load_state(values)


class SGD(Optimizer):
    """Stochastic gradient descent. `parameters` is a module, or a dict or list of tensors."""

    def __init__(
        self,
        parameters: Parameters,
        lr: float | Schedule,
        momentum: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        core = _core._Optimizer.sgd(named(parameters), momentum, weight_decay, nesterov)
        super().__init__(core, lr)


class AdamW(Optimizer):
    """Adam with decoupled weight decay. `parameters` is as for `SGD`."""

    def __init__(
        self,
        parameters: Parameters,
        lr: float | Schedule = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        if not isinstance(betas, tuple | list) or len(betas) != 2:
            raise _errors.DTypeError(f"AdamW: got betas {betas!r}; expected two numbers")
        super().__init__(_core._Optimizer.adamw(named(parameters), *betas, eps, weight_decay), lr)
