"""CSV files of games: a header, a column of moves, and any other columns."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from uttt_env.errors import InputError, shown
from uttt_env.games.description import GAMES, find_game
from uttt_env.games.formats.csv_table import Header, Row, rows_of
from uttt_env.games.formats.move_text import SAMPLE_GAMES, GameText, TextReader
from uttt_env.games.formats.pgn import board_of_fen
from uttt_env.games.formats.replay import succeeds, with_opening_plies
from uttt_env.games.formats.source import Entry, TextFile, bad_entry, plain_name
from uttt_env.games.formats.stated_winners import number_in
from uttt_env.games.record import GameRecord, check_record

# What we write. The export of a match has these too, with `index` in place of `game`.
_OWN_COLUMNS = (
    *("game", "player_0", "player_1", "winner", "ending", "reason"),
    *("board", "opening_plies", "moves"),
)
_FORMULA = re.compile(r"'*[-=+@\t\r]")  # A spreadsheet runs such text, unless a ' comes first.


def _whole_number(text: str) -> str:
    """A whole number in its plainest form, however a spreadsheet wrote it. Other text stays."""
    number = number_in(text)
    return str(int(number)) if number is not None and number.is_integer() else text


class _Columns:
    """What the columns of a table mean. Those that we write hold every field of a record."""

    def __init__(self, header: Header) -> None:
        self._column = functools.cache(header.column)
        self._is_ours = all(map(header.column, _OWN_COLUMNS[1:]))
        own = (*_OWN_COLUMNS, "game" if header.column("game") else "index")
        self._not_tags = set(map(header.column, own)) if self._is_ours else set()
        self._players: tuple[Sequence[str], ...] = (
            ("black", "black_player", "player_0"),
            ("white", "white_player", "player_1"),
        )
        if self._is_ours:
            self._players = ("player_0",), ("player_1",)
        elif header.column("player_2") and not header.column(*self._players[0]):
            self._players = ("player_1",), ("player_2",)

    def _cell(self, row: Row, *names: str) -> str:
        return _unguarded(row.others.get(self._column(*names), ""))

    def split(self, row: Row) -> GameText:
        board = self._cell(row, "board", "fen", "start_board", "start_position")
        game = self._cell(row, "game").lower()
        results = {}
        if (
            not self._is_ours
        ):  # There, `board` and `game` may number a tournament's tables and games.
            board = board_of_fen(board) if len(board) > 8 else ""
            game = next(filter(GAMES.__contains__, [game, self._cell(row, "variant").lower()]), "")
            results = {name: self._cell(row, name) for name in ("result", "winner")}
            if not row.moves and not board:
                raise InputError("The row has no moves.")
        players = self._cell(row, *self._players[0]), self._cell(row, *self._players[1])
        tags = {
            _unguarded(name): _unguarded(text)
            for name, text in row.others.items()
            if text and name not in self._not_tags
        }
        return GameText(row.moves, board or None, game or None, players, results, tags)

    def complete(self, record: GameRecord, row: Row) -> GameRecord:
        """The record with what else the row says of it."""
        record = with_opening_plies(record, _whole_number(self._cell(row, "opening_plies")))
        if not self._is_ours:
            return record
        if (winner_text := _whole_number(self._cell(row, "winner"))) not in ("0", "1", ""):
            raise InputError(f"winner must be 0, 1 or empty, not {shown(winner_text)}.")
        winner = int(winner_text) if winner_text else None
        ending: Any = self._cell(row, "ending").lower()  # `check_record` refuses an unknown one.
        if ending == "finished" and (record.ending, record.winner) != (ending, winner):
            raise InputError(f"The moves do not end as stated: finished, winner {winner}.")
        reason = self._cell(row, "reason")
        return check_record(replace(record, winner=winner, ending=ending, reason=reason))


def entries(
    file: TextFile, header: Header, game: str | None, numbering: str | None
) -> Iterator[Entry]:
    columns, rows = _Columns(header), rows_of(file, header)
    head = list(itertools.islice(rows, SAMPLE_GAMES))
    sample = [columns.split(row) for row in head if succeeds(columns.split, row)]
    is_eothello = header.column("game_moves") in header.move_columns
    reader = TextReader(file, sample, game, numbering, "margin" if is_eothello else None)

    def read(row: Row, index: int) -> GameRecord:
        return columns.complete(reader.read(columns.split(row), index), row)

    for index, row in enumerate(itertools.chain(head, rows)):
        if row.fault:
            yield bad_entry(row.place, row.fault)
        else:
            yield Entry(row.place, functools.partial(read, row, index))


def _guarded(text: str) -> str:
    text = text.strip()
    return "'" + text if _FORMULA.match(text) else text


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_all(records: Sequence[GameRecord], delimiter: str) -> str:
    """A table with a column for each tag. A record's own fields take the place of such tags."""
    names = dict.fromkeys(name for record in records for name in record.tags)
    tags = [
        name for name in names if name.strip() not in _OWN_COLUMNS and plain_name(name) != "moves"
    ]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow([*_OWN_COLUMNS, *(_guarded(" ".join(name.split())) for name in tags)])
    for record in records:
        action_names = find_game(record.game).action_names
        cells = [
            record.game,
            *record.players,
            "" if record.winner is None else str(record.winner),
            record.ending,
            record.reason,
            record.board or "",
            str(record.opening_plies),
            " ".join(action_names[action] for action in record.moves),
            *(record.tags.get(name, "") for name in tags),
        ]
        writer.writerow(map(_guarded, cells))
    return text.getvalue()
