"""A report as a page to send: one file, which needs no network, for any screen."""

import itertools
import json
import re
from collections.abc import Sequence

from baselines.reports import viewer
from baselines.reports.markup import LONGEST_CELL, escaped
from baselines.reports.sections import Board, Part, Section
from baselines.reports.tables import Table
from baselines.reports.viewer import Replay, asset
from uttt_env.render.canvas import FAINT, GRID, INK, PAPER, blend
from uttt_env.render.chart import LINE_COLOURS

# A chart is drawn twice, because one that merely shrank to fit a phone could not be read.
_CHART_WIDTHS = {"wide": 640, "narrow": 330}
_FIGURE_AND_INTERVAL = re.compile(r"([-+]?[\d.,]+%?) (\(\S+ (?:to|or) \S+\))")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def _dark_charts() -> str:
    """CSS that repaints the charts for a dark page. Boards keep their colours."""
    colours = {colour: blend(colour, "#ffffff", 0.4) for colour in LINE_COLOURS}
    colours |= {
        PAPER: "var(--paper)",
        INK: "var(--ink)",
        FAINT: "var(--faint)",
        GRID: "var(--grid)",
    }
    rules = (
        f'.chart [{paint}="{light}"]{{{paint}:{dark}}}'
        for light, dark in colours.items()
        for paint in ("fill", "stroke")
    )
    return f"@media (prefers-color-scheme: dark) {{{''.join(rules)}}}"


def _cells(row: Sequence[object], header: Sequence[object]) -> list[str]:
    """An interval goes under its figure, in one cell, so that no screen shows one alone."""
    cells: list[str] = []
    for cell, name in zip(row, header, strict=True):
        text = escaped(cell, LONGEST_CELL)
        if len(cells) > 1 and str(name).endswith("% interval"):
            cells[-1] += f' <span class="interval">{text}</span>'
        elif cells and (both := _FIGURE_AND_INTERVAL.fullmatch(text)):
            cells.append(f'{both[1]} <span class="interval">{both[2]}</span>')
        else:
            cells.append(text)
    return cells


def _table(table: Table) -> str:
    header, *rows = (_cells(row, header=table[0]) for row in table)
    head = "".join(f'<th scope="col">{cell}</th>' for cell in header)
    body = "".join(
        f'<tr><th scope="row">{first}</th>{"".join(f"<td>{cell}</td>" for cell in others)}</tr>'
        for first, *others in rows
    )
    return (
        f'<div class="table" tabindex="0"><table><thead><tr>{head}</tr></thead>'
        f'<tbody>{body}</tbody></table></div><p class="more" hidden>Scroll sideways for more →</p>'
    )


def _part(part: Part) -> str:
    if isinstance(part, str):
        kind = ' class="warning"' if part.startswith("WARNING") else ""
        return f"<p{kind}>{escaped(part)}</p>"
    if isinstance(part, list):
        return _table(part)
    if isinstance(part, Board):
        caption = f"<figcaption>{escaped(part.caption)}</figcaption>"
        return f"<figure>{part.picture.svg()}{caption}</figure>"
    return "".join(
        f'<div class="chart {name}">{part.canvas(width).svg()}</div>'
        for name, width in _CHART_WIDTHS.items()
    )


def _parts(parts: Sequence[Part]) -> str:
    blocks = []
    for are_boards, group in itertools.groupby(parts, lambda part: isinstance(part, Board)):
        block = "\n".join(map(_part, group))
        blocks.append(f'<div class="boards">{block}</div>' if are_boards else block)
    return "\n".join(blocks)


def _viewer(replays: Sequence[Replay]) -> str:
    # With no `<` in it, no name can end the script.
    games = json.dumps(viewer.encode(replays), separators=(",", ":")).replace("<", "\\u003c")
    return (
        f"<h2>{'A sample of the games' if len(replays) > 1 else 'The game'}</h2>"
        '<div id="viewer"><noscript>The viewer needs JavaScript.</noscript></div>'
        f"<script>{asset('viewer.js')}\n"
        f'mountViewer(document.getElementById("viewer"), {games}, {{ keysFrom: document }});'
        "</script>"
    )


def whole_page(
    *,
    title: str,
    verdict: str,
    summary: Sequence[Part],
    sections: Sequence[Section],
    replays: Sequence[Replay],
    details: Sequence[Section],
) -> str:
    blocks = [f"<h1>{escaped(title)}</h1>"]
    blocks += [f'<p class="verdict">{escaped(text)}</p>' for text in verdict.splitlines()]
    blocks.append(_parts(summary))
    blocks += [f"<h2>{escaped(name)}</h2>{_parts(parts)}" for name, parts in sections]
    if replays:
        blocks.append(_viewer(replays))
    if details:
        blocks.append("<h2>In detail</h2>")
    blocks += [
        f"<details><summary>{escaped(name)}</summary>{_parts(parts)}</details>"
        for name, parts in details
    ]
    body = "\n".join([*blocks, f"<script>{asset('page.js')}</script>"])
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escaped(title)}</title>\n"
        f"<style>{asset('page.css')}{asset('viewer.css')}{_dark_charts()}</style></head>\n"
        f"<body><main>{body}</main></body></html>"
    )
