"""What every result can do: print itself, draw itself in a notebook, and save itself."""

import html
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from baselines.arena.reports import figure, tables
from baselines.arena.reports.tables import Rows, Table
from uttt_env.errors import InputError
from uttt_env.files import check_output, replacing
from uttt_env.render.canvas import INK, PAPER
from uttt_env.render.chart import Chart
from uttt_env.render.plain_text import printable

_FIGURES = (".png", ".svg", ".pdf")
SUFFIXES = (".json", ".csv", ".html", ".md", ".tex", *_FIGURES)


def check_export_path(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    if file.suffix.lower() not in SUFFIXES:
        raise InputError(f"{file} must end in one of {', '.join(SUFFIXES)}.")
    check_output(file)
    if file.suffix.lower() in _FIGURES:
        figure.require_matplotlib()
    return file


def without_infinities(value: Any) -> Any:
    """JSON has no infinity, so an unbounded number is null."""
    if isinstance(value, dict):
        return {key: without_infinities(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_infinities(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(fields: dict[str, Any], file: IO[str]) -> None:
    """Write one object. A field that is an iterator is streamed, as a list."""
    for place, (key, value) in enumerate(fields.items()):
        file.write(f"{', ' if place else '{'}{json.dumps(key)}: ")
        if isinstance(value, Iterator):
            file.write("[")
            file.writelines((", " if i else "") + json.dumps(item) for i, item in enumerate(value))
            file.write("]")
        else:
            file.write(json.dumps(without_infinities(value)))
    file.write("}\n")


def one_row(fields: dict[str, Any]) -> Rows:
    """A header and a row. A field such as `elo_interval` becomes `elo_low` and `elo_high`."""
    cells: dict[str, object] = {}
    for name, value in fields.items():
        if (stem := name.removesuffix("_interval")) != name:
            cells[f"{stem}_low"], cells[f"{stem}_high"] = value
        else:
            cells[name] = value
    return [list(cells), list(cells.values())]


def signed(elo: float) -> str:
    return f"{round(elo):+,}" if math.isfinite(elo) else f"{elo:+}"


def elo_range(low: float, high: float) -> str:
    """An interval of ratings in words, which may be open at either end."""
    if math.isinf(low):
        return "any" if math.isinf(high) else f"up to {high:,.0f}"
    return f"{low:,.0f} or more" if math.isinf(high) else f"{low:,.0f} to {high:,.0f}"


class Report:
    """A result. It describes itself once, and every form is made from that."""

    def _title(self) -> str:
        raise NotImplementedError

    def _tables(self) -> list[Table]:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        """Sentences to go under the tables."""
        return []

    def _chart(self) -> Chart:
        raise NotImplementedError

    def _fields(self) -> dict[str, Any]:
        raise NotImplementedError

    def _csv_rows(self) -> Rows:
        raise NotImplementedError

    def _text(self) -> str:
        parts = [self._title(), *map(tables.text_table, self._tables()), "\n".join(self._notes())]
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return printable(self._text())

    def _repr_html_(self) -> str:
        """A block with its own colours, readable on a light or a dark page."""
        notes = (f'<p style="max-width:560px">{html.escape(note)}</p>' for note in self._notes())
        parts = [*map(tables.html_table, self._tables()), *notes, self._chart().canvas().svg()]
        style = (
            f"display:inline-block;padding:12px;background:{PAPER};color:{INK};font:14px sans-serif"
        )
        body = "".join(f"<div>{part}</div>" for part in parts)
        return f'<div style="{style}"><b>{html.escape(self._title())}</b>{body}</div>'

    def _page_body(self) -> str:
        return self._repr_html_()

    def _page(self) -> str:
        return (
            f'<!doctype html><html lang="en"><meta charset="utf-8">'
            f"<title>{html.escape(self._title())}</title>"
            f'<body style="background:{PAPER}">{self._page_body()}</body></html>'
        )

    def _markdown(self) -> str:
        title, notes = tables.markdown_text(self._title()), map(tables.markdown_text, self._notes())
        return "\n\n".join([title, *map(tables.markdown_table, self._tables()), *notes])

    def _latex(self) -> str:
        title, notes = tables.latex_text(self._title()), map(tables.latex_text, self._notes())
        return "\n\n".join([f"% {title}", *map(tables.latex_table, self._tables()), *notes])

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data, as in the JSON export; an infinite number is None."""
        return without_infinities(
            {k: list(v) if isinstance(v, Iterator) else v for k, v in self._fields().items()}
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file of the kind that its suffix names: `.json`, `.csv` or an `.html` page; its
        tables as `.md` or `.tex`; or its figure as `.png`, `.svg` or `.pdf`, with the `plot` extra.
        """
        target = check_export_path(path)
        if (suffix := target.suffix.lower()) in _FIGURES:
            with replacing(target) as file:
                figure.write_figure(self._chart(), file, suffix[1:])
            return
        with replacing(target, "w", encoding="utf-8", newline="") as file:
            if suffix == ".json":
                write_json(self._fields(), file)
            elif suffix == ".csv":
                tables.write_csv(self._csv_rows(), file)
            else:
                text = {".html": self._page, ".md": self._markdown, ".tex": self._latex}[suffix]()
                file.write(text + "\n")
