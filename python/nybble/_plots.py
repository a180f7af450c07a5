"""Plots, as SVG text."""

from collections.abc import Mapping, Sequence

from . import _core, _errors

__all__ = ["plot_losses"]


def plot_losses(title: str, curves: Mapping[str, Sequence[float] | Mapping[int, float]]) -> str:
    """An SVG document. A curve is the loss of each step, or a dict from steps to losses."""
    if not isinstance(curves, Mapping):
        kind = type(curves).__name__
        raise _errors.DTypeError(f"plot_losses: got {kind}; expected a dict of curves")
    losses = [list(x.values() if isinstance(x, Mapping) else x) for x in curves.values()]
    steps = [list(x) if isinstance(x, Mapping) else [] for x in curves.values()]
    return _core._plot_losses(title, list(curves), losses, steps)
