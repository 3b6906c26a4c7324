"""The parts that a report is made of."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from baselines.reports.tables import Table
from uttt_env.render.canvas import Canvas
from uttt_env.render.chart import Chart


class Board(NamedTuple):
    """A picture of a position. Boards that follow one another stand side by side."""

    picture: Canvas
    caption: str  # It stands alone in the forms that have no pictures.


Part: TypeAlias = str | Table | Chart | Board  # A string is a paragraph.


class Section(NamedTuple):
    title: str
    parts: Sequence[Part]


def written(
    parts: Iterable[Part], write_text: Callable[[str], str], write_table: Callable[[Table], str]
) -> list[str]:
    """The parts in a form that has no pictures."""
    blocks = []
    for part in parts:
        if isinstance(part, list):
            blocks.append(write_table(part))
        elif isinstance(part, str | Board):
            blocks.append(write_text(part if isinstance(part, str) else part.caption))
    return [block for block in blocks if block]
