"""CSV files of games: a header, a column of moves, and any other columns."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from uttt_env.errors import InputError, shown
from uttt_env.games.description import GAMES, Game, find_game
from uttt_env.games.formats import csv_winners, move_text, positions, results
from uttt_env.games.formats.csv_header import Header, is_comment, plain_name
from uttt_env.games.formats.csv_rows import split_rows
from uttt_env.games.formats.csv_winners import Example, WinnerNumbers, number_in
from uttt_env.games.formats.move_text import Dialect, Moves, read_moves
from uttt_env.games.formats.pgn import board_of_fen
from uttt_env.games.formats.replay import read_as, with_opening_plies
from uttt_env.games.formats.results import Result
from uttt_env.games.formats.source import Entry, TextFile, bad_entry
from uttt_env.games.record import GameRecord, check_record

# What we write. The export of a match has these too, with `index` in place of `game`.
_OWN_COLUMNS = (
    *("game", "player_0", "player_1", "winner", "ending", "reason"),
    *("board", "opening_plies", "moves"),
)
_FORMULA = re.compile(r"'*[-=+@\t\r]")  # A spreadsheet runs such text, unless a ' comes first.
_PLAYER_COLUMNS = (("black", "blackplayer", "player0"), ("white", "whiteplayer", "player1"))
_RESULT_COLUMNS = ("result", "winner")
_ROWS_FOR_WINNER_NUMBERS = 200


class _Row(NamedTuple):
    place: str
    moves: str = ""
    others: Mapping[str, str] = {}  # the other cells, by their column's name
    fault: str | None = None

    def cell(self, *names: str) -> str:
        """The cell under the first of these plain names that the file has."""
        cells = {plain_name(name): text for name, text in reversed(list(self.others.items()))}
        return next((cells[name] for name in names if name in cells), "")

    def board(self) -> str | None:
        """Such a column may also number a tournament's tables."""
        text = self.cell("board", "fen", "startboard", "startposition").removeprefix("'")
        return text if positions.game_of(text) or text.count("/") == 7 or len(text) > 8 else None

    def game(self) -> str | None:
        """Such a column may also number the games."""
        names = (self.cell(column).lower() for column in ("game", "variant"))
        return next((name for name in names if name in GAMES), None)


def _rows(file: TextFile, header: Header) -> Iterator[_Row]:
    names = _distinct(_own_names(header) or header.names)
    for line, cells, fault in split_rows(file, header):
        if fault:
            yield _Row(line.place, fault=fault)
            continue
        is_remark = is_comment(line.text) and (len(cells) != len(names) or len(names) == 1)
        if is_remark or not any(cells) or cells == header.names:  # Joined files repeat the header.
            continue
        if len(names) == 1:
            yield _Row(line.place, " ".join(cells))
        elif any(cells[len(names) :]) or len(cells) <= header.moves:
            yield _Row(line.place, fault=f"It has {len(cells)} cells, and the header {len(names)}.")
        else:
            others = dict(zip(names, cells, strict=False))
            yield _Row(line.place, others.pop(names[header.moves]), others)


def _own_names(header: Header) -> list[str] | None:
    """If we wrote the file, its header with our columns spelled as we write them."""
    names, plain = list(header.names), list(map(plain_name, header.names))
    if not set(map(plain_name, _OWN_COLUMNS[1:])) <= set(plain):
        return None
    for own in (*_OWN_COLUMNS, *([] if "game" in plain else ["index"])):
        if own not in names and plain_name(own) in plain:
            names[plain.index(plain_name(own))] = own
    return names


def _distinct(names: Sequence[str]) -> list[str]:
    """A column whose name is missing or taken is known by its number."""
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        while not name or name in distinct:
            name = f"{name or 'column'}_{number}"
        distinct[name] = None
    return list(distinct)


class _Table:
    """Reads the rows of one file."""

    def __init__(self, file: TextFile, header: Header, game: str | None) -> None:
        self._file, self._header = file, header
        self._is_ours = _own_names(header) is not None
        rows = list(itertools.islice(_rows(file, header), move_text.SAMPLE_GAMES))
        sample = [Moves(row.moves, row.board()) for row in rows]
        implied = (row.game() or positions.game_of(row.board() or "") for row in rows)
        game = move_text.named_game(file) or game or next(filter(None, implied), None)
        self._dialect = move_text.choose_dialect(file, sample, game)

    def read(self, row: _Row, index: int) -> GameRecord:
        def read_row(game: Game) -> GameRecord:
            dialect = self._dialect._replace(game=game)
            if self._is_ours:
                return _own_record(dialect, row, index)
            record = _foreign_record(dialect, row, index)
            return results.with_checked_result(record, self._stated_result(row, record))

        name = row.game() or (self._is_ours and row.others.get("game"))
        return read_as(find_game(name) if name else self._dialect.game, read_row)

    def _stated_result(self, row: _Row, record: GameRecord) -> Result | None:
        """The result that the row's columns agree on."""
        stated = _result_in_words(row, record)
        known = stated or _result_of_moves(record)
        for column in reversed(_RESULT_COLUMNS):
            text = row.cell(column)
            if text.lower() in csv_winners.NO_WINNER or csv_winners.result_in_words(
                text, record.players
            ):
                continue
            if known:
                self._winner_numbers[column].check(text, known)
            else:
                known = stated = self._winner_numbers[column].result(text)
        return stated

    @functools.cached_property
    def _winner_numbers(self) -> dict[str, WinnerNumbers]:
        """How each column numbers a winner, by the file's first games."""
        examples: dict[str, list[Example]] = {column: [] for column in _RESULT_COLUMNS}
        for row in itertools.islice(_rows(self._file, self._header), _ROWS_FOR_WINNER_NUMBERS):
            try:
                dialect = self._dialect._replace(
                    game=find_game(row.game() or self._dialect.game.name)
                )
                record = _foreign_record(dialect, row, index=0)
                known = _result_of_moves(record) or _result_in_words(row, record)
            except InputError:  # It is refused in its turn.
                continue
            for column in _RESULT_COLUMNS:
                text = row.cell(column)
                if (number := number_in(text)) is not None and text not in record.players:
                    examples[column].append(Example(number, known))
        is_eothello = plain_name(self._header.names[self._header.moves]) == "gamemoves"
        return {column: WinnerNumbers(column, examples[column], is_eothello) for column in examples}


def _result_of_moves(record: GameRecord) -> Result | None:
    is_finished = record.ending == "finished"
    return Result(record.winner, results.POINTS[record.winner]) if is_finished else None


def _result_in_words(row: _Row, record: GameRecord) -> Result | None:
    """A `score` counts only if it stands alone, since it may give the winner's points first."""
    result, winner, score = (
        csv_winners.result_in_words(row.cell(column), record.players)
        for column in (*_RESULT_COLUMNS, "score")
    )
    if result and winner and result.winner != winner.winner:
        raise InputError(f"The result is given as {result.text}, but the winner as {winner.text}.")
    return result or winner or score


def _whole_number(text: str) -> str:
    """A whole number in its plainest form, however a spreadsheet wrote it. Other text stays."""
    number = number_in(text)
    return str(int(number)) if number is not None and number.is_integer() else text


def _foreign_record(dialect: Dialect, row: _Row, index: int) -> GameRecord:
    board = row.board()
    if not row.moves and not board:
        raise InputError("The row has no moves.")
    board = board and positions.standard_form(dialect.game, board_of_fen(board))
    players = tuple(row.cell(*names) for names in _PLAYER_COLUMNS)
    if not row.cell(*_PLAYER_COLUMNS[0]) and row.cell("player2"):
        players = row.cell("player1"), row.cell("player2")
    tags = {name: text for name, text in row.others.items() if text}
    record = read_moves(dialect, Moves(row.moves, board), players=players, index=index, tags=tags)
    return with_opening_plies(record, _whole_number(row.cell("openingplies")))


def _own_record(dialect: Dialect, row: _Row, index: int) -> GameRecord:
    cells = {_unguarded(name): _unguarded(text) for name, text in row.others.items()}
    own = {name: cells.pop(name, "") for name in _OWN_COLUMNS}
    if "game" not in row.others:
        cells.pop("index", None)
    record = read_moves(
        dialect,
        Moves(
            row.moves, positions.standard_form(dialect.game, own["board"]) if own["board"] else None
        ),
        players=(own["player_0"], own["player_1"]),
        index=index,
        tags={name: text for name, text in cells.items() if text},
    )
    record = with_opening_plies(record, _whole_number(own["opening_plies"]))
    if (winner_text := _whole_number(own["winner"])) not in ("0", "1", ""):
        raise InputError(f"winner must be 0, 1 or empty, not {shown(winner_text)}.")
    winner = int(winner_text) if winner_text else None
    ending: Any = own["ending"].lower()  # `check_record` refuses an unknown one.
    if ending == "finished" and (record.ending, record.winner) != (ending, winner):
        raise InputError(f"The moves do not end as stated: finished, winner {winner}.")
    return check_record(replace(record, winner=winner, ending=ending, reason=own["reason"]))


def entries(file: TextFile, game: str | None, header: Header) -> Iterator[Entry]:
    table = _Table(file, header, game)
    for index, row in enumerate(_rows(file, header)):
        if row.fault:
            yield bad_entry(row.place, row.fault)
        else:
            yield Entry(row.place, functools.partial(table.read, row, index))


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
