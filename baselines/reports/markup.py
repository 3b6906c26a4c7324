"""A report as HTML for a notebook.

JupyterLab drops style sheets and SVG from a notebook that is not trusted. So each element carries
its own style, and each picture is a PNG. The block has its own colours, for light and dark themes.
"""

import base64
import html
from collections.abc import Sequence

from baselines.reports.sections import Board, Part, Section
from baselines.reports.tables import Table
from uttt_env.render.canvas import FAINT, GRID, INK, PAPER, Canvas
from uttt_env.render.chart import shortened
from uttt_env.render.plain_text import printable

_LONGEST_TEXT = 2000  # letters in a paragraph
LONGEST_CELL = 200
_CHART_SCALE = 2  # so that its text is sharp on a dense screen


def escaped(text: object, limit: int = _LONGEST_TEXT) -> str:
    """Text for HTML, of a bounded size."""
    return html.escape(shortened(printable(text), limit))


def image(picture: Canvas, png: bytes) -> str:
    return (
        f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}" '
        f'alt="{escaped(picture.label)}" width="{picture.width}" style="max-width:100%">'
    )


def _table(table: Table) -> str:
    def row(cells: Sequence[object], tag: str) -> str:
        first, *others = (escaped(cell, LONGEST_CELL) for cell in cells)
        return (
            f'<tr style="background:{PAPER};border-bottom:1px solid {GRID}">'
            f'<{tag} style="text-align:left">{first}</{tag}>'
            + "".join(f"<{tag}>{cell}</{tag}>" for cell in others)
            + "</tr>"
        )

    header, *rows = table
    style = f"border-collapse:collapse;margin:8px 0;color:{INK};font-size:13px;text-align:right"
    body = row(header, "th") + "".join(row(cells, "td") for cells in rows)
    return f'<div style="overflow:auto"><table style="{style}">{body}</table></div>'


def _paragraph(text: str, style: str = "") -> str:
    return f'<p style="max-width:640px;margin:8px 0;{style}">{escaped(text)}</p>'


def _part(part: Part) -> str:
    if isinstance(part, str):
        return _paragraph(part)
    if isinstance(part, list):
        return _table(part)
    if isinstance(part, Board):
        style = f"display:inline-block;vertical-align:top;max-width:{part.picture.width}px"
        picture = image(part.picture, part.picture.compact_png())
        caption = part.caption and _paragraph(part.caption, "padding:0 12px")
        return f'<div style="{style}">{picture}{caption}</div>'
    chart = part.canvas()
    return f"<div>{image(chart, chart.compact_png(_CHART_SCALE))}</div>"


def notebook_block(
    title: str, verdict: str, summary: Sequence[Part], sections: Sequence[Section]
) -> str:
    blocks = [_paragraph(title, f"color:{FAINT}" if verdict else "font-weight:bold")]
    blocks += [_paragraph(sentences, "font-size:16px") for sentences in verdict.splitlines()]
    blocks += map(_part, summary)
    for section in sections:
        blocks += [_paragraph(section.title, "font-weight:bold"), *map(_part, section.parts)]
    style = f"padding:4px 12px;background:{PAPER};color:{INK};font-family:sans-serif;font-size:14px"
    # The classes keep MathJax from reading a name's dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(blocks)}</div>'
