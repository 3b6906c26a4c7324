"""Results as files: JSON, CSV, and one HTML page that needs nothing else."""

import csv
import html
import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from uttt_env.errors import InputError
from uttt_env.files import replacing
from uttt_env.render.canvas import GRID, INK, PAPER

Rows = Iterable[Sequence[object]]
SUFFIXES = (".json", ".csv", ".html")


def check_export_path(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    if file.suffix.lower() not in SUFFIXES:
        raise InputError(f"{file} must end in one of {', '.join(SUFFIXES)}.")
    if not file.parent.is_dir():
        raise InputError(f"Cannot write {file}: the folder {file.parent} does not exist.")
    return file


def _strict(value: Any) -> Any:
    """JSON has no infinity, so an unbounded number is null."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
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
            file.write(json.dumps(_strict(value)))
    file.write("}\n")


def write_csv(rows: Rows, file: IO[str]) -> None:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = ("=", "+", "-", "@", "\t", "\r")
    csv.writer(file).writerows(
        ["'" + cell if isinstance(cell, str) and cell.startswith(risky) else cell for cell in row]
        for row in rows
    )


def one_row(fields: dict[str, Any]) -> Rows:
    """A header and a row. A field such as `elo_interval` becomes `elo_low` and `elo_high`."""
    cells: dict[str, object] = {}
    for name, value in fields.items():
        if (stem := name.removesuffix("_interval")) != name:
            cells[f"{stem}_low"], cells[f"{stem}_high"] = value
        else:
            cells[name] = value
    return [list(cells), list(cells.values())]


def text_table(rows: Rows) -> str:
    """Columns aligned: the first to the left, the others to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligned = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
    return "\n".join("  ".join(row).rstrip() for row in aligned)


def html_table(rows: Rows) -> str:
    def cell(value: object, column: int) -> str:
        style = f"padding:3px 10px;border-bottom:1px solid {GRID};background:{PAPER};color:{INK}"
        side = "right" if column else "left"
        return f'<td style="{style};text-align:{side}">{html.escape(str(value))}</td>'

    lines = (f"<tr>{''.join(cell(value, i) for i, value in enumerate(row))}</tr>" for row in rows)
    return f'<table style="border-collapse:collapse;margin:8px 0">{"".join(lines)}</table>'


def html_card(title: str, *parts: str) -> str:
    """A block with its own colours, readable on a light or a dark page. `parts` are HTML."""
    style = f"display:inline-block;padding:12px;background:{PAPER};color:{INK};font:14px sans-serif"
    body = "".join(f"<div>{part}</div>" for part in parts)
    return f'<div style="{style}"><b>{html.escape(title)}</b>{body}</div>'


def signed(elo: float) -> str:
    return f"{round(elo):+,}" if math.isfinite(elo) else f"{elo:+}"


class Report:
    """A result that prints itself, draws itself in a notebook, and saves itself."""

    def _fields(self) -> dict[str, Any]:
        raise NotImplementedError

    def _csv_rows(self) -> Rows:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        raise NotImplementedError

    def _page_body(self) -> str:
        return self._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data, as in the JSON export; an infinite number is None."""
        return _strict(
            {k: list(v) if isinstance(v, Iterator) else v for k, v in self._fields().items()}
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.json`, `.csv` or `.html` file."""
        target = check_export_path(path)
        with replacing(target, "w", encoding="utf-8", newline="") as file:
            if target.suffix.lower() == ".json":
                write_json(self._fields(), file)
            elif target.suffix.lower() == ".csv":
                write_csv(self._csv_rows(), file)
            else:
                title = html.escape(str(self).partition("\n")[0])
                file.write(
                    f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
                    f'<body style="background:{PAPER}">{self._page_body()}</body></html>\n'
                )
