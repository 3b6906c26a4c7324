"""Small charts with error bars, for reports and learning curves."""

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from uttt_env.render.canvas import BLUE, FAINT, GRID, INK, RED, Canvas, Point

LINE_COLOURS = (BLUE, RED, "#1f8a4c", "#8a4fc2", "#c27c0e", "#12909e", FAINT)
OPEN_END_KEY = "Dashes: the games set no limit on that side."
OPEN_END_ROOM = 0.3  # what an open end adds to an axis, as a share of its finite numbers' range
_TEXT_ROW = 16  # pixels
_LETTER = 7  # the width of a letter in pixels, on the generous side
_NARROW = 480  # Below this width, a row's label stands above its interval.


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class _Axis:
    """Maps numbers to pixels, over a range that ends on round ticks.

    An infinite number lies at the end, with room enough to be seen to run off.
    """

    def __init__(
        self, numbers: Sequence[float], first: float, last: float, is_whole: bool = False
    ) -> None:
        finite = [number for number in numbers if math.isfinite(number)] or [0]
        low, high = min(finite), max(finite)
        room = OPEN_END_ROOM * (high - low or 1)
        low, high = low - room * (-math.inf in numbers), high + room * (math.inf in numbers)
        rough = (high - low or 1) / 6
        unit = 10 ** math.floor(math.log10(rough))
        step = next(k * unit for k in (1, 2, 5, 10) if k * unit >= rough)
        if is_whole:
            step = max(1, step)
        start = math.floor(low / step)
        self.ticks = np.arange(start, max(start + 1, math.ceil(high / step)) + 1) * step
        self._pixels = first, last

    def __call__(self, number: float) -> float:
        return float(np.interp(number, self.ticks[[0, -1]], self._pixels))

    def label_across(self, canvas: Canvas, y: float) -> None:
        """Label as many ticks of a horizontal axis as fit, with zero among them if it is one."""
        labels = list(map(_tick_label, self.ticks))
        gap = self(self.ticks[1]) - self(self.ticks[0])
        every = math.ceil(_LETTER * (max(map(len, labels)) + 1) / gap)
        start = labels.index("0") % every if "0" in labels else 0
        for tick, label in list(zip(self.ticks, labels, strict=True))[start::every]:
            x = min(self(tick), canvas.width - _LETTER * len(label) / 2)
            canvas.text(x, y, label, 11, FAINT)


def _tick_label(number: float) -> str:
    return f"{round(number, 9):,.10g}"


def _titled_canvas(title: str, width: int, height: int) -> tuple[Canvas, int]:
    """A canvas with `height` pixels under its wrapped title, and where those begin."""
    lines = textwrap.wrap(title, int(width / (_LETTER + 0.5)), max_lines=4, placeholder="...")
    top = 20 + _TEXT_ROW * len(lines)
    canvas = Canvas(width, top + height, title)
    for row, line in enumerate(lines, 1):
        canvas.text(width / 2, _TEXT_ROW * row, line, 13)
    return canvas, top


def _draw_open_end(canvas: Canvas, start: Point, tip: Point, colour: str) -> None:
    """Dashes that end in an arrowhead."""
    if (length := math.dist(start, tip)) == 0:
        return
    across, down = (tip[0] - start[0]) / length, (tip[1] - start[1]) / length

    def before_tip(distance: float, aside: float = 0) -> Point:
        return tip[0] - across * distance + down * aside, tip[1] - down * distance + across * aside

    for distance in range(0, int(length), 10):
        canvas.line([before_tip(distance), before_tip(min(length, distance + 6))], colour, 2)
    canvas.line([before_tip(8, 5), tip, before_tip(8, -5)], colour, 2)


def has_open_end(estimates: Sequence[Estimate]) -> bool:
    return any(math.isinf(number) for estimate in estimates for number in estimate)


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

    def canvas(
        self, width: int = 560, cursor: float | None = None, marks: Sequence[Point] = ()
    ) -> Canvas:
        """`cursor` marks one x, and `marks` are points to ring."""
        estimates = [y for line in self.lines for y in line.ys]
        is_open = has_open_end(estimates)
        height = 244 + _TEXT_ROW * (len(self.legend()) + is_open)
        canvas, top = _titled_canvas(self.title, width, height)
        left, right, bottom = 52, width - 20, top + 200
        xs = [x for line in self.lines for x in line.xs]
        x_axis = _Axis(xs, left, right, is_whole=all(float(x).is_integer() for x in xs))
        y_axis = _Axis([*self.y_includes, *itertools.chain(*estimates)], bottom, top)
        canvas.text((left + right) / 2, bottom + 32, self.x_label, colour=FAINT)
        for tick in y_axis.ticks:
            canvas.line([(left, y_axis(tick)), (right, y_axis(tick))], GRID)
            canvas.text(left - 8, y_axis(tick), _tick_label(tick), 11, FAINT, "end")
        x_axis.label_across(canvas, bottom + 13)
        if cursor is not None:
            canvas.line([(x_axis(cursor), top), (x_axis(cursor), bottom)], INK)
        for line, colour in zip(self.lines, itertools.cycle(LINE_COLOURS)):
            self._draw_line(canvas, line, colour, x_axis, y_axis)
        for x, y in marks:
            canvas.circle(x_axis(x), y_axis(y), 5, RED, ring=2)
        for row, (name, colour) in enumerate(zip(self.legend(), itertools.cycle(LINE_COLOURS))):
            y = bottom + 48 + _TEXT_ROW * row
            canvas.line([(left, y), (left + 18, y)], colour, 2)
            canvas.text(
                left + 26, y, shortened(name, (right - left) // _LETTER - 2), anchor="start"
            )
        if is_open:
            canvas.text(width / 2, canvas.height - 12, OPEN_END_KEY, 11, FAINT)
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
        for estimate, middle, *ends in zip(line.ys, middles, lows, highs, strict=True):
            if estimate.low == estimate.high:
                continue
            canvas.circle(*middle, 3, colour)
            for number, end in zip((estimate.low, estimate.high), ends, strict=True):
                if math.isinf(number):
                    _draw_open_end(canvas, middle, end, colour)
                elif not has_band:
                    canvas.line([middle, end], colour)


class IntervalChart(NamedTuple):
    """One row for each estimate: a dot on its interval. An open end runs off in dashes."""

    title: str
    labels: Sequence[str]
    estimates: Sequence[Estimate]

    def short_labels(self) -> list[str]:
        return [shortened(label, 28) for label in self.labels]

    def canvas(self, width: int = 560) -> Canvas:
        labels, is_open = self.short_labels(), has_open_end(self.estimates)
        is_narrow = width < _NARROW
        row_height = 38 if is_narrow else 24
        plot_height = row_height * len(labels)
        canvas, top = _titled_canvas(self.title, width, plot_height + 28 + _TEXT_ROW * is_open)
        left = 24 if is_narrow else 28 + _LETTER * max(map(len, labels))
        axis = _Axis(list(itertools.chain(*self.estimates)), left, width - 24)
        for tick in axis.ticks:
            canvas.line([(axis(tick), top), (axis(tick), top + plot_height)], GRID)
        axis.label_across(canvas, top + plot_height + 13)
        for row, (label, (value, *ends)) in enumerate(zip(labels, self.estimates, strict=True), 1):
            y = top + row_height * row - 12
            if is_narrow:
                canvas.text(left + 3, y - 15, label, anchor="start")
            else:
                canvas.text(left - 14, y, label, anchor="end")
            for end in ends:
                if math.isinf(end):
                    _draw_open_end(canvas, (axis(value), y), (axis(end), y), BLUE)
                else:
                    canvas.line([(axis(value), y), (axis(end), y)], BLUE, 2)
                    canvas.line([(axis(end), y - 4), (axis(end), y + 4)], BLUE, 2)
            canvas.circle(axis(value), y, 4, BLUE)
        if is_open:
            canvas.text(width / 2, canvas.height - 12, OPEN_END_KEY, 11, FAINT)
        return canvas


Chart: TypeAlias = LineChart | IntervalChart
