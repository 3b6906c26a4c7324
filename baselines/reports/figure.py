"""A chart as a figure for a paper, drawn by matplotlib."""

import math
import textwrap
from typing import IO, Any

import numpy as np

from baselines.reports.tables import one_line
from uttt_env.errors import require
from uttt_env.render.chart import (
    LINE_COLOURS,
    OPEN_END_KEY,
    OPEN_END_ROOM,
    Chart,
    IntervalChart,
    LineChart,
    LineStyle,
    has_open_end,
)

_WIDTH = 6.4  # inches
_PLOT_PIXELS = 500  # the width of a plot on a page, which a chart's shifts are made for
_NAMES_INSIDE, _LEGEND_ROWS = 4, 15  # A legend of more names stands beside the plot.
# A `$` in a name is a dollar sign, and the file keeps its text as text.
_STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}


def require_matplotlib() -> Any:
    return require("matplotlib", "plot")


def write_figure(chart: Chart, file: IO[bytes], kind: str) -> None:
    """`kind` is png, svg or pdf. This uses no window, and leaves pyplot's state alone."""
    with require_matplotlib().rc_context(_STYLE):
        from matplotlib.figure import Figure

        height = 1.5 + 0.3 * len(chart.labels) if isinstance(chart, IntervalChart) else 3.6
        figure = Figure(figsize=(_WIDTH, height), layout="constrained")
        axes = figure.subplots()
        axes.set_title(textwrap.fill(one_line(chart.title), 56))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
        if isinstance(chart, IntervalChart):
            _draw_intervals(axes, chart)
        else:
            _draw_lines(axes, chart)
        figure.savefig(file, format=kind, dpi=200)


def _range(numbers: Any) -> tuple[float, float]:
    """Limits for an axis: a little wider than the finite numbers, and more at an open end."""
    numbers = np.ravel(numbers)
    finite = [number for number in numbers if math.isfinite(number)] or [0]
    span = max(finite) - min(finite) or 1
    below, above = (OPEN_END_ROOM if end in numbers else 0.06 for end in (-math.inf, math.inf))
    return min(finite) - below * span, max(finite) + above * span


def _draw_intervals(axes: Any, chart: IntervalChart) -> None:
    (left, right), colour = _range(chart.estimates), LINE_COLOURS[0]
    for row, (value, low, high) in enumerate(chart.estimates):
        axes.plot(value, row, "o", color=colour)
        for end, limit, arrow in ((low, left, "<"), (high, right, ">")):
            if math.isinf(end):
                axes.plot([value, limit], [row, row], "--", color=colour)
                axes.plot(limit, row, arrow, color=colour, clip_on=False)
            else:
                axes.plot([value, end], [row, row], color=colour, marker="|")
    if has_open_end(chart.estimates):
        axes.set_xlabel(OPEN_END_KEY)
    axes.set_yticks(range(len(chart.labels)), map(one_line, chart.short_labels()))
    axes.set(xlim=(left, right), ylim=(len(chart.labels) - 0.5, -0.5))


def _draw_lines(axes: Any, chart: LineChart) -> None:
    numbers = [number for line in chart.lines for estimate in line.ys for number in estimate]
    bottom, top = _range([*numbers, *chart.y_includes])
    all_xs, handles = [x for line in chart.lines for x in line.xs], []
    for number, line in enumerate(chart.lines):
        colour, marker = LineStyle.numbered(number)
        values, lows, highs = np.array(line.ys).reshape(-1, 3).clip(bottom, top).T
        xs = np.add(line.xs, chart.shift(number) / _PLOT_PIXELS * np.ptp(all_xs or [0]))
        place = {}
        if line.is_level:  # Its x is a share of the plot's width, and its marker is at the edge.
            xs, place = np.ones(1), {"transform": axes.get_yaxis_transform()}
            axes.axhline(values[0], color=colour)
            axes.axhspan(lows[0], highs[0], color=colour, alpha=0.2, linewidth=0)
        elif chart.has_band(line):
            axes.fill_between(xs, lows, highs, color=colour, alpha=0.2, linewidth=0)
        elif line.has_intervals:
            axes.vlines(xs, lows, highs, color=colour)
        form = f"{marker}-" if line.has_intervals else "--"
        handles += axes.plot(xs, values, form, color=colour, ms=4, clip_on=False, **place)
        for x, (_, low, high) in zip(xs, line.ys, strict=True):
            for end, limit, arrow in ((low, bottom, "v"), (high, top, "^")):
                if math.isinf(end):
                    axes.plot(x, limit, arrow, color=colour, clip_on=False, **place)
    # The ticks count games, steps or Elo.
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    axes.set(xlabel=chart.x_label, ylim=(bottom, top))
    if names := chart.legend():
        beside = {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "fontsize": "small"}
        columns = math.ceil(len(names) / _LEGEND_ROWS)
        options = beside | {"ncols": columns} if len(names) > _NAMES_INSIDE else {}
        # A legend would drop a name that starts with an underscore, unless it is set afterwards.
        legend = axes.legend(handles, ["x"] * len(names), **options)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(one_line(name))
        if options:  # The figure widens, so that the plot keeps its size.
            axes.figure.set_figwidth(_WIDTH + legend.get_window_extent().width / axes.figure.dpi)
