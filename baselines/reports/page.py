"""A report as HTML, from `report.html`: a page to send, or a block in a notebook."""

import base64
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from baselines.reports import figure, viewer
from baselines.reports.report import Board, Code, Part, Report
from baselines.reports.tables import Table
from uttt_env.render import canvas
from uttt_env.render.plain_text import printable, shortened

_FIGURE_AND_INTERVAL = re.compile(r"([-+]?[\d.,]+%?) (\(\S+ (?:to|or) \S+\))")
_KINDS = {str: "paragraph", list: "table", Board: "board", Code: "code"}


def whole_page(report: Report) -> str:
    """One file, which needs no network, for any screen."""
    games, details = report.games(), report.details()
    in_details = [game for section in details for game in section.games]
    return str(
        _template().render(
            report=report,
            details=details,
            games_in_details=viewer.encode(in_details) if in_details else None,
            games=viewer.encode(games) if games else None,
            dark_colours={each: canvas.blend(each, "#ffffff", 0.4) for each in figure.COLOURS},
        )
    )


def notebook_block(report: Report) -> str:
    return str(_template().render(report=report, in_notebook=True)).strip()


@functools.cache
def _template() -> Any:
    import jinja2

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment: Any = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"asset": viewer.asset, "canvas": canvas, "figure": figure}
    environment.filters |= {
        "text": _text,
        "base64": lambda content: base64.b64encode(content).decode(),
        "by_kind": _by_kind,
        "with_intervals": _with_intervals,
    }
    return environment.get_template("report.html")


def _text(text: object, limit: int = 2000) -> str:
    return shortened(printable(text), limit)


def _by_kind(parts: Sequence[Part]) -> Iterator[tuple[str, list[Part]]]:
    """Each run of parts of one kind, under the template's name for that."""
    for kind, run in itertools.groupby(parts, lambda part: _KINDS.get(type(part), "chart")):
        yield kind, list(run)


def _with_intervals(table: Table) -> Iterator[list[tuple[object, object]]]:
    """Each cell with its interval, if it has one. A narrow screen then never shows one alone."""
    for row in table:
        cells: list[tuple[object, object]] = []
        for cell, name in zip(row, table[0], strict=True):
            both = _FIGURE_AND_INTERVAL.fullmatch(str(cell)) if cells else None
            if len(cells) > 1 and str(name).endswith("% interval"):
                cells[-1] = cells[-1][0], cell
            else:
                cells.append((both[1], both[2]) if both else (cell, ""))
        yield cells
