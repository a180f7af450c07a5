"""The base class of layers and models."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from . import _core, _errors
from ._core import Tensor

if TYPE_CHECKING:
    from ._typing import TensorLike


class Module:
    """Named tensors: those among its attributes, and in the modules, lists and dicts among them.

    Write `forward`, and call the module. Attributes that begin with an underscore are passed over.
    """

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def parameters(self) -> dict[str, Tensor]:
        """The tensors that are trained. One that has several names is listed once."""
        first_names = {id(x): name for name, x in reversed(self._tensors().items())}
        return {
            name: x
            for name, x in self._tensors().items()
            if x.requires_grad and first_names[id(x)] == name
        }

    def state(self) -> dict[str, Tensor]:
        """All that has to be saved: frozen tensors and each layer's `scaling` too."""
        return {name: x for name, x in self._tensors().items() if x.size > 0}

    def load_state(self, values: Mapping[str, TensorLike]) -> None:
        """Takes a copy of each value. If a name or a shape does not fit, nothing changes."""
        _core._load_state(self._tensors(), values)

    def freeze(self) -> Self:
        """Stops the training of every parameter."""
        for x in self._tensors().values():
            x.requires_grad = False
        return self

    def to(self, device: str) -> Self:
        """Moves every tensor. If the device cannot hold one of them, none is moved."""
        tensors = {id(x): x for x in self._tensors().values()}.values()
        moved = [x.detach().to(device) for x in tensors]
        for x, values in zip(tensors, moved, strict=True):
            if (values.device, values.dtype) != (x.device, x.dtype):
                _core.set_data(x, values)
        return self

    def _tensors(self) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        for name, x in _walk(self, "", ()):
            if found.setdefault(name, x) is not x:
                raise _errors.ValueError(f"Module: two tensors have the name {name!r}")
        return found


def _attributes(module: Module) -> dict[str, object]:
    # This form of the state has the values of `__slots__` too.
    state: Any = object.__getstate__(module) or {}
    return {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state


def _walk(value: object, name: str, outer: tuple[int, ...]) -> Iterator[tuple[str, Tensor]]:
    children: Iterable[tuple[object, object]] = ()
    if isinstance(value, Tensor):
        yield name, value
    elif isinstance(value, Module):
        children = ((key, x) for key, x in _attributes(value).items() if not key.startswith("_"))
    elif isinstance(value, Mapping):
        children = value.items()
    elif isinstance(value, list | tuple | deque):
        children = enumerate(value)
    if id(value) not in outer:
        for key, child in children:
            yield from _walk(child, f"{name}.{key}" if name else str(key), (*outer, id(value)))


Parameters: TypeAlias = Module | Mapping[str, Tensor] | Iterable[Tensor]


def named(parameters: Parameters) -> Mapping[str, Tensor]:
    if isinstance(parameters, Module):
        return parameters.parameters()
    if isinstance(parameters, Mapping):
        return parameters
    if isinstance(parameters, Tensor) or not isinstance(parameters, Iterable):
        kind = type(parameters).__name__
        raise _errors.DTypeError(f"got {kind}; expected a module, or a dict or list of tensors")
    return {str(index): x for index, x in enumerate(parameters)}
