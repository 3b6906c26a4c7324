"""Small charts with error bars, for reports and learning curves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uttt_env.render.canvas import BLUE, FAINT, GRID, INK, Canvas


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


def line_chart(
    title: str,
    x_label: str,
    xs: Sequence[float],
    ys: Sequence[Estimate],
    include: Sequence[float] = (),
    cursor: float | None = None,
    size: tuple[int, int] = (560, 280),
) -> Canvas:
    """Estimates against `xs`. The y axis also covers `include`; `cursor` marks one x."""
    canvas = Canvas(*size, title)
    left, right, top, bottom = 56, canvas.width - 24, 36, canvas.height - 44
    x_axis = _Axis(xs, left, right)
    y_axis = _Axis([*include, *(number for y in ys for number in y)], bottom, top)
    canvas.text(canvas.width / 2, 16, title, 13)
    canvas.text((left + right) / 2, canvas.height - 12, x_label, colour=FAINT)
    for tick in y_axis.ticks:
        canvas.line([(left, y_axis(tick)), (right, y_axis(tick))], GRID)
        canvas.text(left - 8, y_axis(tick), _tick_label(tick), 11, FAINT, "end")
    for tick in x_axis.ticks:
        canvas.text(x_axis(tick), bottom + 13, _tick_label(tick), 11, FAINT)
    if cursor is not None:
        canvas.line([(x_axis(cursor), top), (x_axis(cursor), bottom)], INK)
    points = [(x_axis(x), y_axis(y.value)) for x, y in zip(xs, ys, strict=True)]
    canvas.line(points, BLUE, 2)
    for (x, middle), y in zip(points, ys, strict=True):
        if y.low < y.high:
            canvas.line([(x, y_axis(y.low)), (x, y_axis(y.high))], BLUE)
            canvas.circle(x, middle, 3, BLUE)
    return canvas


def interval_chart(
    title: str, labels: Sequence[str], estimates: Sequence[Estimate], include: Sequence[float] = ()
) -> Canvas:
    """One row for each estimate: a dot on its interval."""
    canvas = Canvas(560, 64 + 24 * len(labels), title)
    labels = [label if len(label) <= 28 else label[:12] + "..." + label[-13:] for label in labels]
    left, bottom = 24 + 7 * max(map(len, labels)), canvas.height - 28
    axis = _Axis([*include, *(n for row in estimates for n in row)], left, canvas.width - 24)
    canvas.text(canvas.width / 2, 16, title, 13)
    for tick in axis.ticks:
        canvas.line([(axis(tick), 34), (axis(tick), bottom)], GRID)
        canvas.text(axis(tick), bottom + 13, _tick_label(tick), 11, FAINT)
    for row, (label, estimate) in enumerate(zip(labels, estimates, strict=True)):
        y = 47 + 24 * row
        canvas.text(left - 10, y, label, anchor="end")
        canvas.line([(axis(estimate.low), y), (axis(estimate.high), y)], BLUE, 2)
        canvas.circle(axis(estimate.value), y, 4, BLUE)
    return canvas
