"""What every result can do: print itself, draw itself in a notebook, and save itself."""

import dataclasses
import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from baselines.reports import figure, page, tables
from baselines.reports.report import Report
from baselines.reports.tables import Rows
from uttt_env.errors import InputError
from uttt_env.files import check_output, replacing, write_atomically
from uttt_env.render.plain_text import printable

_FIGURES = (".png", ".svg", ".pdf")
_TEXTS = {".html": page.whole_page, ".md": Report.markdown, ".tex": Report.latex}
SUFFIXES = (".json", ".csv", *_TEXTS, *_FIGURES)


class Result:
    """The base of results, which are dataclasses. Every form that a person reads comes from
    `_report`."""

    def _report(self) -> Report:
        raise NotImplementedError

    def _csv_rows(self) -> Rows:
        raise NotImplementedError

    def _fields(self) -> dict[str, Any]:
        """For JSON. A field that is an iterator is streamed."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {"version": 1} | {field.name: getattr(self, field.name) for field in fields}

    def __repr__(self) -> str:
        return printable(self._report().text())

    def _repr_html_(self) -> str:
        return page.notebook_block(self._report())

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data, as in the JSON export; an infinite number is None."""
        return dict(plain(self._fields()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file of the kind that its suffix names: `.json`, `.csv` or an `.html` page; its
        tables as `.md` or `.tex`; or its figure as `.png`, `.svg` or `.pdf`."""
        target = check_export_path(path)
        if (suffix := target.suffix.lower()) in _FIGURES:
            chart = self._report().chart
            assert chart is not None  # Every result has one.
            write_atomically(target, figure.figure_file(chart, suffix[1:]))
        elif suffix in _TEXTS:
            write_atomically(target, _TEXTS[suffix](self._report()).strip() + "\n")
        else:
            with replacing(target, "w", encoding="utf-8", newline="") as file:
                if suffix == ".json":
                    write_json(self._fields(), file)
                else:
                    tables.write_csv(self._csv_rows(), file)


def check_export_path(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    if file.suffix.lower() not in SUFFIXES:
        raise InputError(f"{file} must end in one of {', '.join(SUFFIXES)}.")
    return check_output(file)


def plain(value: Any) -> Any:
    """What JSON holds. A named tuple keeps its names, and an infinite number is None."""
    if isinstance(value, Result):
        value = value._fields()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator):
        return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(fields: dict[str, Any], file: IO[str]) -> None:
    for place, (key, value) in enumerate(fields.items()):
        file.write(f"{', ' if place else '{'}{json.dumps(key)}: ")
        if isinstance(value, Iterator):
            file.write("[")
            file.writelines((", " if i else "") + json.dumps(item) for i, item in enumerate(value))
            file.write("]")
        else:
            file.write(json.dumps(plain(value)))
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
