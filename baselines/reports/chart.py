"""What a chart shows. `figure.py` draws it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias


class Estimate(NamedTuple):
    """An end of its interval is infinite where the games set no limit."""

    value: float
    low: float
    high: float

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        return cls(value, value, value)


class Line(NamedTuple):
    name: str  # for the legend; may be empty if the chart has one line
    xs: Sequence[float]  # With none, its one estimate runs right across the chart.
    ys: Sequence[Estimate]
    runs: Sequence[Mapping[int, float]] = ()  # thin lines of its colour, each as {x: y}

    @property
    def is_level(self) -> bool:
        return len(self.xs) == 0 and len(self.ys) == 1


class LineChart(NamedTuple):
    """Estimates against a number, with their intervals as bars or as bands."""

    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    is_score: bool = False  # The y axis then runs from 0 to 1, with a line at 0.5.
    bands: bool = False
    marks: Mapping[float, str] = {}  # upright lines at these xs, each with its label


class IntervalChart(NamedTuple):
    """One row for each estimate: a dot on its interval."""

    title: str
    x_label: str
    rows: Mapping[str, Estimate]
    marks: Mapping[float, str] = {}  # upright lines, such as at 0 or at a score of 0.5


Chart: TypeAlias = LineChart | IntervalChart
