"""Splitting a CSV file into rows, so that a stray quote costs one row alone."""

import collections
import csv
from collections.abc import Iterator
from typing import NamedTuple

from uttt_env.games.formats.csv_header import Header, is_game
from uttt_env.games.formats.source import TOO_LONG, Line, TextFile

_MAX_LINES_OF_A_ROW = 1000


class RawRow(NamedTuple):
    line: Line  # its first
    cells: list[str]
    fault: str | None = None


def split_rows(file: TextFile, header: Header) -> Iterator[RawRow]:
    """The rows under the header. A row runs over several lines only inside quotes."""
    lines = (line for line in file.raw_lines() if line.number > header.line_number)
    put_back: collections.deque[Line] = collections.deque()
    taken: list[Line] = []

    def take() -> Line | None:
        return put_back.popleft() if put_back else next(lines, None)

    def texts(line: Line | None) -> Iterator[str]:
        while line:
            taken.append(line)
            if line.is_too_long or len(taken) > _MAX_LINES_OF_A_ROW:
                return
            yield line.text.rstrip(" ") + "\n"
            line = take()

    while first := take():
        taken.clear()
        if first.is_too_long:
            yield RawRow(first, [], TOO_LONG)
            continue
        try:
            cells = _cells(texts(first), header, strict=True)
        except csv.Error as error:
            cause = str(error)
        else:
            if not _are_rows_of_their_own(taken, header):
                yield RawRow(first, cells)
                continue
            cause = f"one runs on to line {taken[-1].number}"
        yield RawRow(first, [], f"The row's quotes do not match ({cause}).")
        # What the quote swallowed is read again, from the first line that can be a row.
        rest = taken[1:]
        start = next((i for i, line in enumerate(rest) if _can_be_row(line, header)), len(rest))
        put_back.extendleft(reversed(rest[start:]))


def _cells(texts: Iterator[str], header: Header, strict: bool = False) -> list[str]:
    reader = csv.reader(texts, delimiter=header.delimiter, skipinitialspace=True, strict=strict)
    return [cell.strip() for cell in next(reader, [])]


def _holds_game(line: Line, header: Header) -> bool:
    return any(map(is_game, line.text.replace('"', "").split(header.delimiter)))


def _can_be_row(line: Line, header: Header) -> bool:
    is_wide_enough = line.text.count(header.delimiter) >= len(header.names) - 1
    return is_wide_enough or line.is_too_long or _holds_game(line, header)


def _are_rows_of_their_own(lines: list[Line], header: Header) -> bool:
    """Two stray quotes make one well-formed row out of all the games between them."""

    def is_whole_row(line: Line) -> bool:
        cells = _cells(iter([line.text]), header)
        # A note may well name a single move.
        moves = cells[header.moves].strip('"') if len(cells) == len(header.names) > 1 else ""
        return len(moves) > len("a1") and is_game(moves)

    first, *others = lines
    return any(map(is_whole_row, others)) and _holds_game(first, header)
