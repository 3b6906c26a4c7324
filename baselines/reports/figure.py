"""A chart, drawn by matplotlib: for a page, for a notebook, or as a figure for a paper."""

import hashlib
import io
import math
import re
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from baselines.reports.chart import Chart, Estimate, IntervalChart, Line, LineChart
from baselines.reports.tables import one_line
from uttt_env.render.canvas import BLUE, FAINT, GRID, INK, PAPER, RED
from uttt_env.render.plain_text import shortened

_GREEN, _PURPLE, _ORANGE, _CYAN = "#1f8a4c", "#8a4fc2", "#e08a00", "#17b0c4"
_PINK, _BROWN, _LIME, _SLATE = "#f06eb4", "#7a4a24", "#9db516", "#5a6f8a"
COLOURS = (BLUE, RED, _GREEN, _PURPLE, _ORANGE, _CYAN, _SLATE, _PINK, _BROWN, _LIME)
_MARKERS = "os^Dx"
OPEN_END_KEY = "An arrow: the games set no limit on that side."
_OPEN_END_ROOM = 0.3  # what an open end adds to an axis, as a share of its finite numbers' range
_MOST_BANDS = 5  # More would hide one another, so a crowded chart has bars.
# Sizes are in points, which on a page are pixels.
WIDE, NARROW, _PAPER_WIDTH = 640, 340, 460
_LETTER, _TEXT_ROW = 7, 16
_STYLE = {
    "font.size": 11.5,
    "axes.titlesize": 13,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": FAINT,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "ytick.labelcolor": INK,
    "xtick.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.facecolor": "none",
    "axes.unicode_minus": False,
    "grid.color": GRID,
    "legend.frameon": False,
    "text.parse_math": False,  # A `$` in a name is a dollar sign.
    "svg.fonttype": "none",  # Text stays text.
    "pdf.fonttype": 42,
}


def line_style(number: int) -> tuple[str, str]:
    """A colour and a marker. The first 10 differ in colour, and the first 50 in one of the two."""
    lap, place = divmod(number, len(COLOURS))
    return COLOURS[place], _MARKERS[(lap + place) % len(_MARKERS)]


def figure_file(
    chart: Chart, kind: str, width: int = _PAPER_WIDTH, background: str = "white", dpi: int = 200
) -> bytes:
    """`kind` is png, svg or pdf. This uses no window, and leaves pyplot's state alone."""
    import matplotlib.style
    from matplotlib.figure import Figure

    # The salt names the parts of an SVG, which must differ between the charts of one page.
    salt = hashlib.sha256(repr((chart, width)).encode(errors="replace")).hexdigest()
    style: Any = ["default", _STYLE | {"svg.hashsalt": salt}]
    with matplotlib.style.context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # An SVG's reader has more fonts.
        figure = Figure(layout="constrained")
        title = figure.suptitle(_wrapped(chart.title, width - 40), fontsize=13)
        axes = figure.subplots()
        if isinstance(chart, IntervalChart):
            height = _draw_intervals(axes, chart, width)
        else:
            height = _draw_lines(axes, chart, width)
        texts = title.get_text() + axes.get_xlabel()
        figure.set_size_inches(width / 72, (height + _TEXT_ROW * texts.count("\n")) / 72)
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        file = io.BytesIO()
        figure.savefig(file, format=kind, dpi=dpi, facecolor=background, metadata=undated)
    return file.getvalue()


def notebook_png(chart: Chart) -> bytes:
    """Sharp on a dense screen, and in few colours, since the notebook stores it."""
    from PIL import Image

    image = Image.open(io.BytesIO(figure_file(chart, "png", WIDE, PAPER, dpi=144))).convert("RGB")
    image.quantize(64, Image.Quantize.MAXCOVERAGE).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def page_svg(chart: Chart, width: int) -> str:
    """An element of a page. Its colours are CSS variables, which a dark page can change."""
    root = ElementTree.fromstring(figure_file(chart, "svg", width, background="none"))
    for element in list(root.iter()):
        element.tag = element.tag.partition("}")[2]
        element[:] = [part for part in element if not part.tag.endswith(("}metadata", "}style"))]
        element.attrib = {name.rpartition("}")[2]: each for name, each in element.items()}
        if element.tag == "g":
            element.attrib.pop("id", None)
        if style := element.get("style"):
            style = re.sub(r"'DejaVu Sans'[^;]*", "sans-serif", style)
            element.set("style", re.sub(r"#([0-9a-f]{6})\b", r"var(--c\1, #\1)", style))
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img"}
    root.set("aria-label", shortened(one_line(chart.title), 200))
    return ElementTree.tostring(root, "unicode")


def _wrapped(text: str, width: float) -> str:
    return textwrap.fill(one_line(text), int(width / _LETTER), max_lines=4, placeholder="...")


def _label_across(axes: Any, label: str, estimates: Sequence[Estimate], width: int) -> None:
    lines = [label, OPEN_END_KEY] if np.isinf(estimates).any() else [label]
    axes.set_xlabel("\n".join(_wrapped(line, width - 80) for line in lines if line))
    axes.xaxis.get_major_locator().set_params(nbins=max(4, width // 70))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda number, _: f"{round(number, 9) + 0:,.10g}")


def _limits(numbers: Any) -> tuple[float, float]:
    """For an axis: a little wider than the finite numbers, and more at an open end."""
    numbers = np.ravel(numbers)
    finite = [number for number in numbers if math.isfinite(number)] or [0]
    span = max(finite) - min(finite) or 1
    below, above = (_OPEN_END_ROOM if end in numbers else 0.06 for end in (-math.inf, math.inf))
    return min(finite) - below * span, max(finite) + above * span


def _draw_marks(axes: Any, marks: Mapping[float, str]) -> None:
    """Each label stands above the plot, on the side of its line that has more room."""
    middle = np.mean(axes.get_xlim())
    for x, label in marks.items():
        axes.axvline(x, color=FAINT, linestyle="--", linewidth=1)
        place = {"xy": (x, 1), "xycoords": axes.get_xaxis_transform(), "va": "bottom"}
        axes.annotate(label, **place, ha="left" if x < middle else "right", color=FAINT)


def _draw_intervals(axes: Any, chart: IntervalChart, width: int) -> float:
    """Return the height that it needs. On a phone, a row's label stands above its interval."""
    estimates, is_narrow = list(chart.rows.values()), width <= NARROW
    left, right = _limits([*np.ravel(estimates), *chart.marks])
    labels = [shortened(one_line(label), 44 if is_narrow else width // 18) for label in chart.rows]
    for row, (value, low, high) in enumerate(estimates):
        axes.plot(value, row, "o", color=BLUE)
        for end, limit, arrow in ((low, left, "<"), (high, right, ">")):
            if math.isinf(end):
                axes.plot([value, limit], [row, row], "--", color=BLUE)
                axes.plot(limit, row, arrow, color=BLUE, clip_on=False)
            else:
                axes.plot([value, end], [row, row], color=BLUE, marker="|")
        if is_narrow:
            axes.annotate(labels[row], (left, row), (2, 8), textcoords="offset points")
    _label_across(axes, chart.x_label, estimates, width if is_narrow else width * 2 // 3)
    axes.set_yticks(*(([], []) if is_narrow else (range(len(labels)), labels)))
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.set(xlim=(left, right), ylim=(len(labels) - 0.5, -0.8 if is_narrow else -0.5))
    axes.grid(axis="x")
    _draw_marks(axes, chart.marks)
    return 75 + _TEXT_ROW * bool(chart.marks) + (36 if is_narrow else 24) * len(labels)


def _draw_lines(axes: Any, chart: LineChart, width: int) -> float:
    """Return the height that it needs."""
    estimates = [estimate for line in chart.lines for estimate in line.ys]
    of_runs = [y for line in chart.lines for run in line.runs for y in run.values()]
    limits = _limits([*np.ravel(estimates), *of_runs, *([0, 1] if chart.is_score else [])])
    has_bands = chart.bands and len(chart.lines) <= _MOST_BANDS
    handles = [
        _draw_line(axes, line, number, limits, has_bands) for number, line in enumerate(chart.lines)
    ]
    if chart.is_score:
        axes.axhline(0.5, color=FAINT, linestyle="--", linewidth=1)
    _label_across(axes, chart.x_label, estimates, width)
    is_whole = all(float(x).is_integer() for line in chart.lines for x in line.xs)
    axes.xaxis.get_major_locator().set_params(integer=is_whole, min_n_ticks=1)
    axes.set(ylabel=chart.y_label, ylim=limits)
    axes.grid()
    _draw_marks(axes, chart.marks)
    if not any(line.name for line in chart.lines):
        return 280
    names = [shortened(one_line(line.name), min(60, width // 9)) for line in chart.lines]
    columns = max(1, min(len(names), width // (_LETTER * max(map(len, names)) + 60)))
    # A legend would drop a name that starts with an underscore, unless it is set afterwards.
    legend = axes.figure.legend(
        handles, ["x"] * len(names), loc="outside lower left", ncols=columns
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    return 290 + (_TEXT_ROW + 2) * math.ceil(len(names) / columns)


def _draw_line(
    axes: Any, line: Line, number: int, limits: tuple[float, float], has_band: bool
) -> Any:
    """Return its handle for the legend."""
    colour, marker = line_style(number)
    values, lows, highs = np.array(line.ys).reshape(-1, 3).clip(*limits).T
    xs, place, has_intervals = np.array(line.xs), {}, (lows < highs).any()
    for run in line.runs:
        axes.plot(list(run), list(run.values()), ".-", color=colour, lw=0.7, ms=3, alpha=0.55)
    if line.is_level:  # Its x is a share of the plot's width, and its marker is at the edge.
        xs, place = np.ones(1), {"transform": axes.get_yaxis_transform()}
        axes.axhline(values[0], color=colour, linewidth=2)
        axes.axhspan(lows[0], highs[0], color=colour, alpha=0.18, linewidth=0)
    elif has_band and len(xs) > 1:
        axes.fill_between(xs, lows, highs, color=colour, alpha=0.18, linewidth=0)
    elif has_intervals:
        axes.vlines(xs, lows, highs, color=colour, linewidth=1)
    for x, (_, *ends) in zip(xs, line.ys, strict=True):
        for end, limit, arrow in zip(ends, limits, "v^", strict=True):
            if math.isinf(end):
                axes.plot(x, limit, arrow, color=colour, clip_on=False, **place)
    form = f"{marker}-" if has_intervals or len(xs) == 1 else "-"
    return axes.plot(xs, values, form, color=colour, lw=2, ms=4, clip_on=False, **place)[0]
