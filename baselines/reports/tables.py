"""Tables as plain text, Markdown, LaTeX and CSV. In each, a name stays text."""

import csv
import html
import re
from collections.abc import Iterable, Sequence
from typing import IO, TypeAlias

from uttt_env.render.plain_text import printable

Rows: TypeAlias = Iterable[Sequence[object]]
Table: TypeAlias = list[Sequence[object]]  # a header, then the rows
_LATEX_NAMES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",  # After a line break, these two would be read as its options.
    "*": "{*}",
}


def one_line(value: object) -> str:
    """A value's text, with any line break as a space and any control code spelled out."""
    return re.sub(r"[\n\t]", " ", printable(value))


def text_table(rows: Rows) -> str:
    """Columns aligned: the first to the left, the others to the right."""
    cells = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligned = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
    return "\n".join("  ".join(row).rstrip() for row in aligned)


def markdown_text(value: object) -> str:
    text = re.sub(r"([\\`*_\[\]|~$#!])", r"\\\1", html.escape(one_line(value), quote=False))
    return re.sub(
        r"^([-+](?= )|\d+\.(?= ))", lambda start: f"{start[0][:-1]}\\{start[0][-1]}", text
    )


def markdown_table(table: Table) -> str:
    header, *rows = (list(map(markdown_text, row)) for row in table)
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def latex_text(value: object) -> str:
    return re.sub(
        r"[\\~^<>|±\[*&%$#_{}]",
        lambda special: _LATEX_NAMES.get(special[0], "\\" + special[0]),
        one_line(value),
    )


def latex_table(table: Table) -> str:
    """A `tabular` that needs no package."""
    header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in table)
    start = r"\begin{tabular}{l" + "r" * (len(table[0]) - 1) + "}"
    return "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"])


def write_csv(rows: Rows, file: IO[str]) -> None:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = ("=", "+", "-", "@", "\t", "\r")
    csv.writer(file).writerows(
        ["'" + cell if isinstance(cell, str) and cell.startswith(risky) else cell for cell in row]
        for row in rows
    )
