"""What a result has to say, once, and its forms that have no pictures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from baselines.reports import tables
from baselines.reports.chart import Chart
from baselines.reports.tables import Table
from baselines.reports.viewer import Replay
from uttt_env.render.canvas import Canvas


class Board(NamedTuple):
    """A position. Boards that follow one another stand side by side."""

    picture: Canvas
    caption: str
    text: str = ""  # the same in characters, for a terminal


class Code(NamedTuple):
    """Text whose lines and spaces count, such as a traceback."""

    text: str


Part: TypeAlias = str | Table | Chart | Board | Code  # A string is a paragraph.


class Section(NamedTuple):
    title: str
    parts: Sequence[Part]
    games: Sequence[Replay] = ()  # to step through, in a section of the `details`


@dataclass(frozen=True, kw_only=True)
class Report:
    title: str
    verdict: Sequence[str] = ()  # the answer, in a few plain paragraphs, which come first
    chart: Chart | None = None
    tables: Sequence[Table] = ()
    notes: Sequence[Part] = ()
    sections: Sequence[Section] = ()  # further evidence
    # Only the saved page has these, so they are made when it is.
    details: Callable[[], Sequence[Section]] = list  # They are folded away.
    games: Callable[[], Sequence[Replay]] = list  # to step through
    paper_table: Table | None = None  # If there is one, it is all that the LaTeX holds.

    def _written(
        self, paragraph: Callable[[str], str], table: Callable[[Table], str], is_plain: bool = False
    ) -> list[str]:
        """The blocks under the title. Only plain text keeps what is drawn in characters."""
        parts: list[Part] = [*self.verdict, *self.tables, *self.notes]
        for section in self.sections:
            parts += [section.title, *section.parts]
        blocks = []
        for part in parts:
            if isinstance(part, list):
                blocks.append(table(part))
            elif isinstance(part, str | Board):
                blocks.append(paragraph(part if isinstance(part, str) else part.caption))
            if is_plain and isinstance(part, Board | Code):
                blocks.append(part.text)
        return [block for block in blocks if block]

    def text(self) -> str:
        return "\n\n".join([self.title, *self._written(str, tables.text_table, is_plain=True)])

    def markdown(self) -> str:
        blocks = self._written(tables.markdown_text, tables.markdown_table)
        return "\n\n".join([tables.markdown_text(self.title), *blocks])

    def latex(self) -> str:
        if self.paper_table:
            return tables.latex_table(self.paper_table)
        blocks = self._written(tables.latex_text, tables.latex_table)
        return "\n\n".join([f"% {tables.latex_text(self.title)}", *blocks])
