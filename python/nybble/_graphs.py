"""Graphs, compiled from eager code or built from symbols."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from . import _core, _errors
from ._core import Tensor
from ._records import GraphInfo
from .random import Generator

if TYPE_CHECKING:
    from ._typing import DTypeLike, Ints, TensorLike

__all__ = ["Graph", "GraphBuilder", "compile"]

Result = TypeVar("Result")


def _leaves(tree: object) -> Iterator[Any]:
    """What nested lists, tuples and dicts hold, other than None."""
    if isinstance(tree, dict | list | tuple):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _leaves(child)
    elif tree is not None:
        yield tree


def _rebuild(tree: object, leaves: Iterator[object]) -> Any:
    """`tree` with other leaves."""
    if isinstance(tree, dict):
        return {key: _rebuild(child, leaves) for key, child in tree.items()}
    if isinstance(tree, list | tuple):
        make = getattr(tree, "_make", list if isinstance(tree, list) else tuple)
        return make([_rebuild(child, leaves) for child in tree])
    return None if tree is None else next(leaves)


def _outline(tree: object) -> Any:
    """`tree` with ... for each leaf, so that it holds no tensor."""
    return _rebuild(tree, (... for _ in _leaves(tree)))


def _match(outline: object, tree: object, path: str) -> Iterator[Any]:
    """The leaves of `tree`, in the order that `outline` has them."""
    if isinstance(outline, dict):
        if not isinstance(tree, dict) or tree.keys() != outline.keys():
            raise _errors.ValueError(f"graph: {path} must be a dict with the keys {list(outline)}")
        for key, child in outline.items():
            yield from _match(child, tree[key], f"{path}[{key!r}]")
    elif isinstance(outline, list | tuple):
        if not isinstance(tree, list | tuple) or len(tree) != len(outline):
            raise _errors.ValueError(f"graph: {path} must have length {len(outline)}")
        for index, child in enumerate(outline):
            yield from _match(child, tree[index], f"{path}[{index}]")
    elif outline is not None:
        yield tree
    elif tree is not None:
        raise _errors.ValueError(f"graph: {path} must be None, as it was for compile")


class Graph(Generic[Result]):
    """A fixed list of kernels, whose intermediate values share one arena.

    `compile` and `GraphBuilder.compile` make one, and `print` shows it. A run gives the bits that
    the same operations give eagerly.
    """

    def __init__(
        self, graph: _core._Graph, inputs: object, outputs: object, sources: object = None
    ) -> None:
        self._graph = graph
        self._inputs = inputs
        self._outputs = outputs
        self._sources = sources  # The graph draws from them, but does not keep them alive.

    def __call__(self, *inputs: object) -> Result:
        """Runs on inputs with the nesting, shapes, dtypes and formats that it was compiled for.

        The results are the caller's to keep. Differentiating through a run raises.
        """
        results = self._graph.call(list(_match(self._inputs, inputs, "inputs")))
        return cast(Result, _rebuild(self._outputs, iter(results)))

    def run(self) -> None:
        """Runs on the inputs' buffers, and overwrites those of the outputs."""
        self._graph.run()

    def buffer(self, symbol: Tensor | str) -> Tensor:
        """The tensor that `run` uses for an input or output. An input without one gets zeros."""
        return self._graph.buffer(symbol)

    def bind(self, symbol: Tensor | str, value: TensorLike) -> None:
        """Makes `value` an input's buffer. A tensor is not copied."""
        self._graph.bind(symbol, value)

    @property
    def info(self) -> GraphInfo:
        """Its inputs, outputs and memory."""
        return self._graph.info()

    def __str__(self) -> str:
        return self._graph.text()

    def __repr__(self) -> str:
        info = self.info
        return f"<Graph of {info.kernels} kernels, with an arena of {info.arena_bytes} bytes>"


def compile(
    function: Callable[..., Result], *examples: object, state: object = ()
) -> Graph[Result]:
    """Calls `function` once, on symbols like `examples`, and makes a graph of what it does.

    Arguments and results are tensors, or nested lists, tuples and dicts of them. The function may
    take derivatives and update its arguments in place. Reading a symbol's values raises.

    `state` holds the other tensors that each run should read afresh or update, and the random
    generators that it should draw from. Any other tensor is a constant.

    >>> step = compile(lambda x: (x * x).sum(), ones(3))
    >>> step(ones(3)).item()
    3.0
    """
    if not callable(function):
        raise _errors.DTypeError(f"compile: got {type(function).__name__}; expected a function")
    inputs = _outline(examples)
    outputs = None

    def flattened(symbols: list[Tensor]) -> list[object]:
        nonlocal outputs
        result = function(*_rebuild(inputs, iter(symbols)))
        outputs = _outline(result)
        return list(_leaves(result))

    items = list(_leaves(state))
    tensors = [item for item in items if not isinstance(item, Generator)]
    sources = [item._rng for item in items if isinstance(item, Generator)]
    graph = _core._compile(flattened, list(_leaves(examples)), tensors, sources)
    return Graph(graph, inputs, outputs, sources)


class GraphBuilder:
    """Makes a graph from named symbols: tensors without values, which take any operation.

    Those that are never defined are the graph's inputs. Other tensors are its constants.
    """

    def __init__(self) -> None:
        self._builder = _core._GraphBuilder()

    def symbol(
        self, name: str, shape: Ints, dtype: DTypeLike = "float32", device: str = "cpu"
    ) -> Tensor:
        """Declares a symbol."""
        return self._builder.symbol(name, shape, dtype, device)

    def symbol_like(self, name: str, example: TensorLike) -> Tensor:
        """Declares a symbol with the shape, dtype, format and device of `example`."""
        return self._builder.symbol_like(name, example)

    def define(self, symbol: Tensor | str, value: TensorLike) -> Tensor:
        """Says how a symbol is computed, and returns it. A name declares a new one.

        The symbol may have been used already, since `compile` finds the order.
        """
        if isinstance(symbol, str):
            return self._builder.define_new(symbol, value)
        self._builder.define(symbol, value)
        return symbol

    def compile(self, outputs: Sequence[Tensor] = ()) -> Graph[list[Tensor]]:
        """A graph that computes `outputs`: by default, the defined symbols that nothing reads."""
        graph = self._builder.compile(outputs)
        info = graph.info()
        return Graph(graph, _outline(info.inputs), _outline(info.outputs))
