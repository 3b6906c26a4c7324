"""What every result can do: print itself, draw itself in a notebook, and save itself."""

import json
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from baselines.reports import figure, markup, page, tables
from baselines.reports.sections import Part, Section, written
from baselines.reports.tables import Rows, Table
from baselines.reports.viewer import Replay
from uttt_env.errors import InputError
from uttt_env.files import check_output, replacing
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
    return f"{round(elo):+,}"


def elo_range(low: float, high: float, write: Callable[[float], str] = "{:,.0f}".format) -> str:
    """An interval of ratings in words, which may be open at either end."""
    if math.isinf(low):
        return "any" if math.isinf(high) else f"{write(high)} or less"
    return f"{write(low)} or more" if math.isinf(high) else f"{write(low)} to {write(high)}"


def likelihood(chance: float) -> str:
    """A percentage that never rounds to a certainty."""
    return "over 99.9%" if chance > 0.999 else "under 0.1%" if chance < 0.001 else f"{chance:.1%}"


class Report:
    """A result. It describes itself once, and every form is made from that."""

    def _title(self) -> str:
        raise NotImplementedError

    def _verdict(self) -> str:
        """The answer in a few plain sentences, which come first. Each line is a paragraph."""
        return ""

    def _tables(self) -> list[Table]:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        """Sentences to go under the tables."""
        return []

    def _chart(self) -> Chart:
        raise NotImplementedError

    def _sections(self) -> list[Section]:
        """Further evidence, under the notes. Only HTML shows its charts and boards."""
        return []

    def _details(self) -> list[Section]:
        """Sections that only the saved page has, folded away."""
        return []

    def _replays(self) -> list[Replay]:
        """Games for the saved page's viewer; see `viewer.replay_of`."""
        return []

    def _fields(self) -> dict[str, Any]:
        raise NotImplementedError

    def _csv_rows(self) -> Rows:
        raise NotImplementedError

    def _written(
        self, write_text: Callable[[str], str], write_table: Callable[[Table], str]
    ) -> list[str]:
        """Everything under the title that needs no picture, block by block."""
        parts: list[Part] = [*self._verdict().splitlines(), *self._tables(), *self._notes()]
        for section in self._sections():
            parts += [section.title, *section.parts]
        return written(parts, write_text, write_table)

    def _text(self) -> str:
        return "\n\n".join([self._title(), *self._written(str, tables.text_table)])

    def __repr__(self) -> str:
        return printable(self._text())

    def _summary(self) -> list[Part]:
        """What follows the verdict in HTML."""
        return [self._chart(), *self._tables(), *self._notes()]

    def _repr_html_(self) -> str:
        return markup.notebook_block(
            self._title(), self._verdict(), self._summary(), self._sections()
        )

    def _page(self) -> str:
        return page.whole_page(
            title=self._title(),
            verdict=self._verdict(),
            summary=self._summary(),
            sections=self._sections(),
            replays=self._replays(),
            details=self._details(),
        )

    def _markdown(self) -> str:
        blocks = self._written(tables.markdown_text, tables.markdown_table)
        return "\n\n".join([tables.markdown_text(self._title()), *blocks])

    def _latex(self) -> str:
        blocks = self._written(tables.latex_text, tables.latex_table)
        return "\n\n".join([f"% {tables.latex_text(self._title())}", *blocks])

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
