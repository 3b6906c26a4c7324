"""Small charts with error bars, for reports and learning curves."""

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from uttt_env.render.canvas import BLUE, FAINT, GRID, INK, RED, Canvas, Point

_GREEN, _PURPLE, _ORANGE, _CYAN = "#1f8a4c", "#8a4fc2", "#e08a00", "#17b0c4"
_PINK, _BROWN, _LIME = "#f06eb4", "#7a4a24", "#9db516"
LINE_COLOURS = (BLUE, RED, _GREEN, _PURPLE, _ORANGE, _CYAN, FAINT, _PINK, _BROWN, _LIME)
# Matplotlib's name for each shape, and its corners in pixels from the centre. The first is a disc.
_MARKERS: dict[str, list[Point]] = {
    "o": [],
    "s": [(-2, -2), (2, -2), (2, 2), (-2, 2)],
    "^": [(0, -3), (3, 2.5), (-3, 2.5)],
    "D": [(0, -3.5), (3, 0), (0, 3.5), (-3, 0)],
    "x": [(0, 0), (-3.5, -3.5), (3.5, 3.5), (0, 0), (-3.5, 3.5), (3.5, -3.5)],
}
OPEN_END_KEY = "Dashes: the games set no limit on that side."
OPEN_END_ROOM = 0.3  # what an open end adds to an axis, as a share of its finite numbers' range
_MAX_BANDS, _MAX_SHIFT = 5, 7
_TEXT_ROW = 16  # pixels
_LETTER = 7  # the width of a letter in pixels, on the generous side
_NARROW = 480  # Below this width, a row's label stands above its interval.


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class LineStyle(NamedTuple):
    colour: str
    marker: str

    @classmethod
    def numbered(cls, number: int) -> "LineStyle":
        """The first 10 differ in colour, and the first 50 in colour or marker."""
        lap, place = divmod(number, len(LINE_COLOURS))
        return cls(LINE_COLOURS[place], list(_MARKERS)[(lap + place) % len(_MARKERS)])

    def mark(self, canvas: Canvas, x: float, y: float) -> None:
        if corners := [(x + across, y + down) for across, down in _MARKERS[self.marker]]:
            canvas.line(corners + corners[:2], self.colour, 2)
        else:
            canvas.circle(x, y, 3, self.colour)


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

    @classmethod
    def level(cls, name: str, y: Estimate) -> "Line":
        """A line right across the chart, for an estimate that has no x."""
        return cls(name, (), [y])

    @property
    def is_level(self) -> bool:
        return len(self.xs) == 0 and len(self.ys) == 1

    @property
    def has_intervals(self) -> bool:
        return any(y.low < y.high for y in self.ys)


class LineChart(NamedTuple):
    """Estimates against a number, with their intervals as bars or as bands."""

    title: str
    x_label: str
    lines: Sequence[Line]
    y_includes: Sequence[float] = ()  # numbers that the y axis also covers
    bands: bool = False

    def has_band(self, line: Line) -> bool:
        """Many bands would hide one another, so the curves of a crowded chart get bars."""
        return line.is_level or (self.bands and len(line.xs) > 1 and len(self.lines) <= _MAX_BANDS)

    def shift(self, number: int) -> float:
        """How many pixels a crowded chart moves a line sideways, to keep the bars apart."""
        count = len(self.lines)
        return _MAX_SHIFT * (2 * number / (count - 1) - 1) if count > _MAX_BANDS else 0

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
        for number, line in enumerate(self.lines):
            if line.is_level:
                _draw_level(canvas, line, LineStyle.numbered(number), x_axis, y_axis)
            else:
                self._draw_line(canvas, number, x_axis, y_axis)
        for x, y in marks:
            canvas.circle(x_axis(x), y_axis(y), 5, RED, ring=2)
        for row, (name, line) in enumerate(zip(self.legend(), self.lines, strict=False)):
            y, style = bottom + 48 + _TEXT_ROW * row, LineStyle.numbered(row)
            canvas.line([(left, y), (left + 18, y)], style.colour, 2)
            if line.has_intervals:
                style.mark(canvas, left + 9, y)
            canvas.text(
                left + 26, y, shortened(name, (right - left) // _LETTER - 2), anchor="start"
            )
        if is_open:
            canvas.text(width / 2, canvas.height - 12, OPEN_END_KEY, 11, FAINT)
        return canvas

    def _draw_line(self, canvas: Canvas, number: int, x_axis: _Axis, y_axis: _Axis) -> None:
        line, style = self.lines[number], LineStyle.numbered(number)
        xs, colour = [x_axis(x) + self.shift(number) for x in line.xs], style.colour
        middles, lows, highs = (
            [(x, y_axis(estimate[part])) for x, estimate in zip(xs, line.ys, strict=True)]
            for part in range(3)
        )
        has_band = self.has_band(line)
        if has_band:
            canvas.shade(lows + highs[::-1], colour)
        canvas.line(middles, colour, 2)
        for estimate, middle, *ends in zip(line.ys, middles, lows, highs, strict=True):
            if estimate.low == estimate.high:
                continue
            style.mark(canvas, *middle)
            for limit, end in zip((estimate.low, estimate.high), ends, strict=True):
                if math.isinf(limit):
                    _draw_open_end(canvas, middle, end, colour)
                elif not has_band:
                    canvas.line([middle, end], colour)


def _draw_level(canvas: Canvas, line: Line, style: LineStyle, x_axis: _Axis, y_axis: _Axis) -> None:
    """Its marker stands beside the plot, where it cannot be taken for a point at some x."""
    (estimate,), left, right = line.ys, x_axis(-math.inf), x_axis(math.inf)
    middle, low, high = map(y_axis, estimate)
    canvas.shade([(left, low), (right, low), (right, high), (left, high)], style.colour)
    canvas.line([(left, middle), (right + 10, middle)], style.colour, 2)
    style.mark(canvas, right + 10, middle)
    for end in filter(math.isinf, estimate):
        _draw_open_end(canvas, (right + 10, middle), (right + 10, y_axis(end)), style.colour)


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
