"""Derivatives, the scopes that control recording, and functions with derivatives of their own."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, cast, overload

from . import _core, _errors
from ._core import Tensor

if TYPE_CHECKING:
    from ._typing import TensorLike

__all__ = ["CustomOp", "checkpoint", "grad", "jvp", "no_grad", "trace", "vjp"]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Outputs = TypeVar("Outputs", bound=Tensor | Sequence[Tensor])


@overload
def grad(y: Tensor, x: Tensor) -> Tensor: ...
@overload
def grad(y: Tensor, x: Sequence[Tensor]) -> list[Tensor]: ...
def grad(y: Tensor, x: Tensor | Sequence[Tensor]) -> Tensor | list[Tensor]:
    """The gradient of `y`, which has one real element, by one tensor or by each of several.

    As `vjp` and `jvp` do, it leaves stored gradients and the graph alone, and gives a result that
    can be differentiated again. Raises ContextError if `y` does not depend on an input.
    """
    return _core._grad(y, [x])[0] if isinstance(x, Tensor) else _core._grad(y, x)


@overload
def vjp(y: Tensor, x: Tensor, cotangent: TensorLike) -> Tensor: ...
@overload
def vjp(y: Tensor, x: Sequence[Tensor], cotangent: TensorLike) -> list[Tensor]: ...
def vjp(y: Tensor, x: Tensor | Sequence[Tensor], cotangent: TensorLike) -> Tensor | list[Tensor]:
    """`cotangent`, which has the shape of `y`, times the Jacobian of `y` by `x`."""
    if isinstance(x, Tensor):
        return _core._vjp(y, [x], cotangent)[0]
    return _core._vjp(y, x, cotangent)


def jvp(y: Tensor, x: Tensor | Sequence[Tensor], tangent: TensorLike) -> Tensor:
    """The Jacobian of `y` by `x` times `tangent`. Several inputs take a tangent each."""
    if isinstance(x, Tensor):
        return _core._jvp(y, [x], [tangent])
    return _core._jvp(y, x, cast("Sequence[TensorLike]", tangent))


class _OpenScopes(threading.local):
    def __init__(self) -> None:
        self.oldest_first: list[_Scope] = []


_open = _OpenScopes()


class _Scope:
    """A context manager and decorator that holds for the calling thread."""

    _enter: Callable[[], None]
    #: Ends the newest scope of its kind.
    _leave: Callable[[], None]

    def __enter__(self) -> None:
        self._enter()
        _open.oldest_first.append(self)

    def __exit__(self, *_: object) -> None:
        scopes = _open.oldest_first
        if self not in scopes:
            raise _errors.ContextError(
                f"{type(self).__name__}: this thread did not enter the scope"
            )
        place = len(scopes) - 1 - scopes[::-1].index(self)
        del scopes[place]
        # Generators may leave scopes in any order, so the later ones are opened again.
        later = [scope for scope in scopes[place:] if scope._leave is self._leave]
        for scope in (self, *later):
            scope._leave()
        for scope in later:
            scope._enter()

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise _errors.DTypeError(
                f"{type(self).__name__}: the scope would hold for other tasks while a coroutine "
                "waits; use it in a with statement between awaits"
            )

        @functools.wraps(function)
        def scoped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            with self:
                result = function(*args, **kwargs)
            return cast(Result, self._steps(result)) if inspect.isgenerator(result) else result

        return scoped

    def _steps(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Holds the scope while the generator runs, and not while its caller does."""
        step: Callable[[Any], Any] = generator.send
        received = None
        while True:
            try:
                with self:
                    value = step(received)
            except StopIteration as end:
                return end.value
            try:
                step, received = generator.send, (yield value)
            except BaseException as error:
                step, received = generator.throw, error


class no_grad(_Scope):  # noqa: N801
    """Stops recording on this thread. Use it as `with no_grad():` or `@no_grad()`."""

    _enter = staticmethod(_core._enter_no_grad)
    _leave = staticmethod(_core._leave_no_grad)


class trace(_Scope):  # noqa: N801
    """Records operations on untracked tensors too, so that results can be differentiated by them.

    Use it as `with trace():` or `@trace()`. `no_grad` overrides it. The sum along a diagonal is
    `matrix_trace`.
    """

    _enter = staticmethod(_core._enter_trace)
    _leave = staticmethod(_core._leave_trace)


class _Flattened:
    """A function of tensors that takes and gives a list, and remembers what it really gave."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.container: type = Tensor

    def __call__(self, inputs: list[Tensor]) -> Any:
        result = self.function(*inputs)
        self.container = next((kind for kind in (list, tuple) if isinstance(result, kind)), Tensor)
        return [result] if self.container is Tensor else result

    def restore(self, outputs: list[Tensor]) -> Any:
        return outputs[0] if self.container is Tensor else self.container(outputs)


class CustomOp(Generic[Outputs]):
    """A function with a derivative of its own.

    `forward(*inputs)` runs unrecorded, and gives a tensor or a tuple of them. Every tracked tensor
    that it reads must be one of its inputs.

    `vjp(inputs, output, cotangent)` gives each input's gradient, or None for zero. Its last two
    arguments are tuples if `forward` gives one. Written in nybble's operations, it also serves
    `jvp` and higher orders.

    >>> softplus = CustomOp(lambda x: x.exp().log1p(), lambda xs, y, dy: dy * xs[0].sigmoid())
    """

    def __init__(
        self,
        forward: Callable[..., Outputs],
        vjp: Callable[[tuple[Tensor, ...], Outputs, Outputs], object],
        name: str | None = None,
    ) -> None:
        self.forward = forward
        self.vjp = vjp
        self.name = name or str(getattr(forward, "__name__", "CustomOp"))

    def __call__(self, *inputs: TensorLike) -> Outputs:
        forward, vjp = _Flattened(self.forward), self.vjp

        def rule(xs: list[Tensor], ys: list[Tensor], cotangents: list[Tensor]) -> object:
            gradients = vjp(tuple(xs), forward.restore(ys), forward.restore(cotangents))
            return gradients if isinstance(gradients, list | tuple) else [gradients]

        return cast(Outputs, forward.restore(_core._custom_op(self.name, forward, rule, inputs)))


def checkpoint(function: Callable[..., Outputs], *inputs: TensorLike) -> Outputs:
    """`function(*inputs)`, without keeping what lies between: the backward pass runs it again.

    Tracked tensors that it captures get their gradients too, and it draws the same random numbers
    from `nybble.random`.
    """
    flattened = _Flattened(function)
    return cast(Outputs, flattened.restore(_core._checkpoint(flattened, inputs)))
