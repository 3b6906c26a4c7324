"""A CSV file as a table: its header, the columns that hold moves, and its rows."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from uttt_env.errors import InputError, shown
from uttt_env.games import notation
from uttt_env.games.formats import positions
from uttt_env.games.formats.numberings import numbers_in
from uttt_env.games.formats.results import split_result
from uttt_env.games.formats.source import TOO_LONG, Line, TextFile, plain_name

_DELIMITERS = ",;\t"
_LINES_SEARCHED = 30  # A title may stand above the header, and rows below it show the moves.
_CHARACTERS_SEARCHED = 4000  # of each line
_MAX_LINES_OF_A_ROW = 1000
_MOVE_COLUMNS = ("moves", "gamemoves", "movelist", "transcript", "sequence", "actions")
_COMMENT = re.compile(r"\s*+(?:%|#(?![,;\t]))")  # A `#` before a delimiter names a column.


class Header(NamedTuple):
    line_number: int
    delimiter: str
    cells: list[str]
    names: list[str]  # the same, but distinct and never empty
    move_columns: list[str]  # one, or one for each move

    def column(self, *wanted: str) -> str:
        """The first of these columns that the file has, in any spelling; else an empty string."""
        for each in wanted:
            if found := [name for name in self.names if plain_name(name) == plain_name(each)]:
                return each if each in found else found[0]
        return ""


class Row(NamedTuple):
    place: str
    moves: str = ""
    others: Mapping[str, str] = {}  # the other cells, by their column's name
    fault: str | None = None


def _holds_moves(text: str, least: int = 1) -> bool:
    moves = split_result(text)[0]
    return notation.count_move_names(moves) >= least or len(numbers_in(moves)) > least


def _is_game(text: str) -> bool:
    return _holds_moves(text) or positions.game_of(text) is not None


def _distinct(cells: Sequence[str]) -> list[str]:
    """A column whose name is missing or taken is known by its number."""
    distinct: dict[str, None] = {}
    for number, name in enumerate(cells, 1):
        while not name or name in distinct:
            name = f"{name or 'column'}_{number}"
        distinct[name] = None
    return list(distinct)


def _columns_by_name(cells: Sequence[str], below: Sequence[str]) -> list[int]:
    """The columns that have the likeliest name for moves, unless they only count the moves."""
    counts = {column for column, cell in enumerate(below) if cell.isdecimal() and len(cells) > 1}
    names = {column: plain_name(cell) for column, cell in enumerate(cells) if column not in counts}
    best = next((wanted for wanted in _MOVE_COLUMNS if wanted in names.values()), None)
    return [column for column, name in names.items() if name == best]


def _columns_by_number(cells: Sequence[str], below: Sequence[str]) -> list[int]:
    """A column for each move, under 0, 1, 2 as pandas writes them, or under move_1, move_2."""
    numbered = (re.fullmatch(r"(?:move|ply)?[ _]?([0-9]{1,3})", cell.lower()) for cell in cells)
    plies = {column: int(found[1]) for column, found in enumerate(numbered) if found}
    is_counting = list(plies.values()) in (list(range(len(plies))), list(range(1, len(plies) + 1)))
    least = 9 if "".join(cells[:1]).isdecimal() else 2  # A shorter count could be a game's actions.
    return list(plies) if is_counting and len(plies) >= least else []


def _columns_by_content(cells: Sequence[str], below: Sequence[str]) -> list[int]:
    """The columns that hold moves in the first row."""
    if len(cells) < 2 or len(below) != len(cells) or any(map(_is_game, cells)):
        return []
    return [column for column, cell in enumerate(below) if cells[column] and _holds_moves(cell, 2)]


def find_header(file: TextFile) -> Header | None:
    """The header, if the file is a table of games. It does not come after a line of moves."""
    filled = (line for line in file.raw_lines() if line.text.strip(f"{_DELIMITERS} "))
    content = (line for line in filled if not _COMMENT.match(line.text) and not line.is_too_long)
    lines = list(itertools.islice(content, _LINES_SEARCHED))
    last = next((line for line in lines if _is_game(line.text)), lines[-1] if lines else None)
    candidates = []
    for delimiter in _DELIMITERS:
        reader = _reader((line.text[:_CHARACTERS_SEARCHED] for line in lines), delimiter)
        rows = [(lines[reader.line_num - 1].number, list(map(str.strip, row))) for row in reader]
        for (number, cells), (_, below) in itertools.pairwise([*rows, (0, [])]):
            if last and number <= last.number:
                candidates.append((Header(number, delimiter, cells, [], []), below))
    candidates.sort(key=lambda pair: (pair[0].line_number, -len(pair[0].cells)))

    for find_columns in (_columns_by_name, _columns_by_number, _columns_by_content):
        for header, below in candidates:
            if not (columns := find_columns(header.cells, below)):
                continue
            if len(columns) > 1 and find_columns is not _columns_by_number:
                found = " and ".join(shown(header.cells[column]) for column in columns)
                raise InputError(
                    f"{file.path}, line {header.line_number}: the columns {found} each hold "
                    "moves. Name the one to read 'moves', and no other."
                )
            names = _distinct(header.cells)
            return header._replace(names=names, move_columns=[names[each] for each in columns])
    return None


def _reader(texts: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    lines = (text.rstrip(" ") + "\n" for text in texts)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _is_whole_row(line: Line, header: Header) -> bool:
    """Whether a line would be a game on its own. A note may well name a single move."""
    cells = line.text.replace('"', "").split(header.delimiter)
    is_wide_enough = len(cells) >= len(header.names) > 1
    return is_wide_enough and any(_holds_moves(cell, 2) for cell in cells)


def _texts_of_row(first: Line, following: Iterator[Line], header: Header) -> Iterator[str]:
    """A quoted cell may hold line breaks, but not the games up to the next stray quote."""
    yield first.text
    for line in itertools.islice(following, _MAX_LINES_OF_A_ROW):
        if line.is_too_long or (_is_whole_row(first, header) and _is_whole_row(line, header)):
            return
        yield line.text


def _split_rows(file: TextFile, header: Header) -> Iterator[tuple[Line, list[str] | str]]:
    """Each row's first line, and its cells or its fault. A stray quote costs one row alone."""
    lines: Iterator[Line] = (line for line in file.raw_lines() if line.number > header.line_number)
    while first := next(lines, None):
        if first.is_too_long:
            yield first, TOO_LONG
            continue
        lines, ahead = itertools.tee(lines)
        reader = _reader(_texts_of_row(first, ahead, header), header.delimiter, strict=True)
        try:
            yield first, list(map(str.strip, next(reader)))
        except csv.Error as error:
            yield first, f"The row's quotes do not match ({error})."
        else:
            for _ in range(reader.line_num - 1):
                next(lines)


def rows_of(file: TextFile, header: Header) -> Iterator[Row]:
    width, first_move = len(header.names), header.names.index(header.move_columns[0])
    for line, cells in _split_rows(file, header):
        if isinstance(cells, str):
            yield Row(line.place, fault=cells)
            continue
        is_remark = _COMMENT.match(line.text) and (len(cells) != width or width == 1)
        if is_remark or not any(cells) or cells == header.cells:  # Joined files repeat the header.
            continue
        if width == 1:
            yield Row(line.place, " ".join(cells))
        elif any(cells[width:]) or len(cells) <= first_move:
            yield Row(line.place, fault=f"It has {len(cells)} cells, and the header {width}.")
        else:
            others = dict(zip(header.names, cells, strict=False))
            moves = " ".join(others.pop(name, "") for name in header.move_columns)
            yield Row(line.place, moves.strip(), others)
