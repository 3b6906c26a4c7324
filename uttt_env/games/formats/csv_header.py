"""Finding the header of a CSV file, and in it the column of moves."""

import csv
import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from uttt_env.errors import InputError, shown
from uttt_env.games import notation
from uttt_env.games.formats import positions
from uttt_env.games.formats.move_text import numbers_in
from uttt_env.games.formats.results import split_result
from uttt_env.games.formats.source import Line, TextFile

_DELIMITERS = ",;\t"
_LINES_SEARCHED = 30  # A title may stand above the header, and rows below it show the moves.
_CHARACTERS_SEARCHED = 4000  # of each line
_MOVE_COLUMNS = ("moves", "gamemoves", "movelist", "transcript", "sequence", "actions")


class Header(NamedTuple):
    line_number: int
    delimiter: str
    names: list[str]
    moves: int  # the column of moves


class _Candidate(NamedTuple):
    """A row that may be the header."""

    line: Line  # its last: a quoted cell may hold line breaks
    delimiter: str
    names: list[str]
    rows_below: list[list[str]]


def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def is_comment(text: str) -> bool:
    """A `#` that a delimiter follows is the name of a column."""
    return re.match(r"\s*+(?:%|#(?![,;\t]))", text) is not None


def _candidates(lines: Sequence[Line], delimiter: str) -> list[_Candidate]:
    texts = (line.text[:_CHARACTERS_SEARCHED] + "\n" for line in lines)
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    rows, last_lines = [], []
    for row in reader:
        rows.append([cell.strip() for cell in row])
        last_lines.append(lines[reader.line_num - 1])
    return [
        _Candidate(line, delimiter, rows[place], rows[place + 1 :])
        for place, line in enumerate(last_lines)
    ]


def _named_moves(text: str) -> int:
    return notation.count_move_names(split_result(text)[0])


def is_game(text: str) -> bool:
    return bool(_named_moves(text) or len(numbers_in(text)) > 1 or positions.game_of(text))


def find_header(file: TextFile) -> Header | None:
    """The header, if the file is a table of games."""
    filled = (line for line in file.raw_lines() if line.text.strip(f"{_DELIMITERS} "))
    content = (line for line in filled if not is_comment(line.text) and not line.is_too_long)
    lines = list(itertools.islice(content, _LINES_SEARCHED))
    first_game = next((line.number for line in lines if is_game(line.text)), math.inf)
    if not lines or first_game == lines[0].number:
        return None
    candidates = [
        candidate
        for delimiter in _DELIMITERS
        for candidate in _candidates(lines, delimiter)
        if candidate.line.number < first_game
    ]
    candidates.sort(key=lambda candidate: (candidate.line.number, -len(candidate.names)))
    for find_columns in (_columns_by_name, _columns_by_content):
        for line, delimiter, names, rows in candidates:
            columns = find_columns(names, rows)
            if len(columns) > 1:
                found = " and ".join(shown(names[column]) for column in columns)
                raise InputError(
                    f"{file.path}, {line.place}: the columns {found} each hold moves. "
                    "Name the one to read 'moves', and no other."
                )
            if columns:
                return Header(line.number, delimiter, names, columns[0])
    return None


def _columns_by_name(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[int]:
    """The columns that have the likeliest name for moves, unless they only count the moves."""
    for wanted in _MOVE_COLUMNS:
        columns = [
            column
            for column, name in enumerate(names)
            if plain_name(name) == wanted and (len(names) == 1 or not _is_count(rows, column))
        ]
        if columns:
            return columns
    return []


def _is_count(rows: Sequence[Sequence[str]], column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column]]
    return bool(cells) and all(cell.isdecimal() for cell in cells)


def _columns_by_content(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[int]:
    """The columns that hold moves in the first row."""
    if len(names) < 2 or not rows or len(rows[0]) != len(names) or any(map(is_game, names)):
        return []
    return [
        column
        for column, cell in enumerate(rows[0])
        if _named_moves(cell) > 1 and re.search(r"[^\W\d]", names[column])
    ]
