"""One row of the table of targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from report import spread, table
from rounds import ratios


@dataclass(frozen=True)
class Goal:
    """The least ratio that meets a target or, for a cost, the greatest. None only reports."""

    target: int
    ratio: float | None
    is_cost: bool = False


@dataclass(frozen=True)
class Row:
    """`ours` and `theirs` have an entry for each round, in `unit`."""

    goal: Goal
    work: str
    unit: str
    ours: Sequence[float]
    peer: str
    theirs: Sequence[float]
    #: The most that the machine allows, in `unit`.
    limit: float | None = None

    @property
    def ratios(self) -> list[float]:
        return ratios(self.ours, self.theirs)

    @property
    def progress(self) -> list[float]:
        """For each round: 1 at the goal, and more beyond it. Empty without a goal."""
        if (goal := self.goal.ratio) is None:
            return []
        return [goal / ratio if self.goal.is_cost else ratio / goal for ratio in self.ratios]

    @property
    def is_met(self) -> bool:
        return median(self.progress) >= 1

    def cells(self) -> list[str]:
        goal = ""
        if self.goal.ratio is not None:
            verdict = "met" if self.is_met else "**missed**"
            goal = f"{'≤ ' if self.goal.is_cost else ''}{self.goal.ratio:.2f}×, {verdict}"
        return [
            f"T{self.goal.target}",
            self.work,
            f"{figure(self.ours)} {self.unit}",
            f"{self.peer}, {figure(self.theirs)}",
            spread(self.ratios, 2, "×"),
            goal,
            f"{median(self.ours) / self.limit:.0%}" if self.limit else "",
        ]


def figure(values: Sequence[float]) -> str:
    return f"{median(values):.{1 if median(values) < 100 else 0}f}"


def target_table(rows: Sequence[Row]) -> str:
    header = ["", "Work", "nybble", "Beside", "Ratio", "Goal", "Of the limit"]
    return table(header, (row.cells() for row in rows))
