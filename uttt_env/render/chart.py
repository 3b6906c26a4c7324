"""Small charts with error bars, for reports and learning curves."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from uttt_env.render.canvas import BLUE, FAINT, GRID, INK, RED, Canvas

LINE_COLOURS = (BLUE, RED, "#1f8a4c", "#8a4fc2", "#c27c0e", "#12909e", FAINT)
_LEGEND_ROW = 16  # pixels


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class _Axis:
    """Maps numbers to pixels, over a range that ends on round ticks."""

    def __init__(self, numbers: Sequence[float], first: float, last: float) -> None:
        finite = [number for number in numbers if math.isfinite(number)] or [0]
        low, high = min(finite), max(finite)
        rough = (high - low or 1) / 6
        unit = 10 ** math.floor(math.log10(rough))
        step = next(k * unit for k in (1, 2, 5, 10) if k * unit >= rough)
        start = math.floor(low / step)
        self.ticks = np.arange(start, max(start + 1, math.ceil(high / step)) + 1) * step
        self._pixels = first, last

    def __call__(self, number: float) -> float:
        return float(np.interp(number, self.ticks[[0, -1]], self._pixels))


def _tick_label(number: float) -> str:
    return f"{round(number, 9):,.10g}"


def shortened(label: str, limit: int) -> str:
    return (
        label if len(label) <= limit else f"{label[: limit // 2 - 2]}...{label[1 - limit // 2 :]}"
    )


class Line(NamedTuple):
    name: str  # for the legend; may be empty if the chart has one line
    xs: Sequence[float]
    ys: Sequence[Estimate]


class LineChart(NamedTuple):
    """Estimates against a number, with their intervals as bars or as bands."""

    title: str
    x_label: str
    lines: Sequence[Line]
    y_includes: Sequence[float] = ()  # numbers that the y axis also covers
    bands: bool = False

    def legend(self) -> list[str]:
        return (
            [shortened(line.name, 60) for line in self.lines]
            if any(line.name for line in self.lines)
            else []
        )

    def canvas(self, width: int = 560, cursor: float | None = None) -> Canvas:
        """`cursor` marks one x."""
        canvas = Canvas(width, 280 + _LEGEND_ROW * len(self.legend()), self.title)
        left, right, top, bottom = 56, width - 24, 36, 236
        x_axis = _Axis([x for line in self.lines for x in line.xs], left, right)
        numbers = [number for line in self.lines for y in line.ys for number in y]
        y_axis = _Axis([*self.y_includes, *numbers], bottom, top)
        canvas.text(width / 2, 16, self.title, 13)
        canvas.text((left + right) / 2, bottom + 32, self.x_label, colour=FAINT)
        for tick in y_axis.ticks:
            canvas.line([(left, y_axis(tick)), (right, y_axis(tick))], GRID)
            canvas.text(left - 8, y_axis(tick), _tick_label(tick), 11, FAINT, "end")
        for tick in x_axis.ticks:
            canvas.text(x_axis(tick), bottom + 13, _tick_label(tick), 11, FAINT)
        if cursor is not None:
            canvas.line([(x_axis(cursor), top), (x_axis(cursor), bottom)], INK)
        for line, colour in zip(self.lines, itertools.cycle(LINE_COLOURS)):
            self._draw_line(canvas, line, colour, x_axis, y_axis)
        for row, (name, colour) in enumerate(zip(self.legend(), itertools.cycle(LINE_COLOURS))):
            y = bottom + 48 + _LEGEND_ROW * row
            canvas.line([(left, y), (left + 18, y)], colour, 2)
            canvas.text(left + 26, y, name, anchor="start")
        return canvas

    def _draw_line(
        self, canvas: Canvas, line: Line, colour: str, x_axis: _Axis, y_axis: _Axis
    ) -> None:
        xs = list(map(x_axis, line.xs))
        middles, lows, highs = (
            [(x, y_axis(estimate[part])) for x, estimate in zip(xs, line.ys, strict=True)]
            for part in range(3)
        )
        has_band = self.bands and len(xs) > 1
        if has_band:
            canvas.shade(lows + highs[::-1], colour)
        canvas.line(middles, colour, 2)
        for middle, low, high in zip(middles, lows, highs, strict=True):
            if low != high:
                canvas.circle(*middle, 3, colour)
                if not has_band:
                    canvas.line([low, high], colour)


class IntervalChart(NamedTuple):
    """One row for each estimate: a dot on its interval. An open end has an arrowhead."""

    title: str
    labels: Sequence[str]
    estimates: Sequence[Estimate]

    def short_labels(self) -> list[str]:
        return [shortened(label, 28) for label in self.labels]

    def canvas(self) -> Canvas:
        canvas, labels = Canvas(560, 64 + 24 * len(self.labels), self.title), self.short_labels()
        left, bottom = 36 + 7 * max(map(len, labels)), canvas.height - 28
        axis = _Axis([number for row in self.estimates for number in row], left, canvas.width - 24)
        canvas.text(canvas.width / 2, 16, self.title, 13)
        for tick in axis.ticks:
            canvas.line([(axis(tick), 34), (axis(tick), bottom)], GRID)
            canvas.text(axis(tick), bottom + 13, _tick_label(tick), 11, FAINT)
        for row, (label, (value, low, high)) in enumerate(zip(labels, self.estimates, strict=True)):
            y = 47 + 24 * row
            canvas.text(left - 22, y, label, anchor="end")
            canvas.line([(axis(low), y), (axis(high), y)], BLUE, 2)
            canvas.circle(axis(value), y, 4, BLUE)
            for end in filter(math.isinf, (low, high)):
                tip, back = axis(end) + math.copysign(14, end), axis(end) + math.copysign(7, end)
                canvas.line([(axis(end), y), (tip, y)], BLUE, 2)
                canvas.line([(back, y - 5), (tip, y), (back, y + 5)], BLUE, 2)
        return canvas


Chart: TypeAlias = LineChart | IntervalChart
