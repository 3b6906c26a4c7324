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
from uttt_env.games.formats import move_text, positions, results
from uttt_env.games.formats.csv_header import Header, is_comment, plain_name
from uttt_env.games.formats.move_text import Dialect, Moves, read_moves
from uttt_env.games.formats.pgn import board_of_fen
from uttt_env.games.formats.replay import read_as
from uttt_env.games.formats.results import Result
from uttt_env.games.formats.source import TOO_LONG, Entry, Line, TextFile, bad_entry
from uttt_env.games.record import GameRecord, check_record

# What we write. The export of a match has these too, with `index` in place of `game`.
_OWN_COLUMNS = (
    *("game", "player_0", "player_1", "winner", "ending", "reason"),
    *("board", "opening_plies", "moves"),
)
_FORMULA = re.compile(r"'*[-=+@\t\r]")  # A spreadsheet runs such text, unless a ' comes first.
_PLAYER_COLUMNS = (("black", "blackplayer", "player0"), ("white", "whiteplayer", "player1"))
_WINNER_WORDS = {"black": 0, "b": 0, "x": 0, "white": 1, "w": 1, "o": 1, "draw": None, "tie": None}
_NO_WINNER = ("", "*", "?", "-", "0-0", "none", "null", "nan", "na", "n/a", "unknown", "unfinished")
_WINNER_CODES: tuple[dict[str, int | None], ...] = (
    {"1": 0, "-1": 1, "0": None},  # eOthello's
    {"0": 0, "1": 1, "-1": None, "2": None},
    {"1": 0, "2": 1, "0": None, "3": None},
)
_ROWS_FOR_WINNER_CODES = 200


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


def _texts(first: Line, following: Iterator[Line]) -> Iterator[str]:
    """A row's lines. The CSV reader asks for another only inside quotes."""
    for line in itertools.chain([first], following):
        if line.is_too_long:
            raise csv.Error(TOO_LONG)
        yield line.text.rstrip(" ") + "\n"


def _rows(file: TextFile, header: Header) -> Iterator[_Row]:
    names, lines = _distinct(header.names), file.raw_lines()
    for line in lines:
        if line.number <= header.line_number:
            continue
        reader = csv.reader(
            _texts(line, lines), delimiter=header.delimiter, skipinitialspace=True, strict=True
        )
        try:
            cells = [cell.strip() for cell in next(reader, [])]
        except csv.Error as error:
            cause = TOO_LONG if line.is_too_long else f"The row's quotes do not match ({error})."
            yield _Row(line.place, fault=cause)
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
        self._is_ours = set(_OWN_COLUMNS[1:]) <= set(header.names)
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
        for text in (row.cell("result"), row.cell("winner"), row.cell("score")):
            if stated := results.parse_result(text):
                return stated
            if text and record.players.count(text) == 1:
                return Result(record.players.index(text), text)
            if text.lower() in _WINNER_WORDS:
                return Result(_WINNER_WORDS[text.lower()], text)
        text = _winner_cell(row)
        if record.ending == "finished" or text.lower() in _NO_WINNER:
            return None
        code = _whole_number(text)
        winners = {codes[code] for codes in self._winner_codes if code in codes}
        if len(winners) != 1:
            raise InputError(
                f"The game is not played out, and nothing shows whom the winner {shown(text)} "
                "stands for. Write black, white or draw."
            )
        return Result(winners.pop(), text)

    @functools.cached_property
    def _winner_codes(self) -> list[dict[str, int | None]]:
        """The ways to number a winner that the file's first games bear out."""
        is_eothello = plain_name(self._header.names[self._header.moves]) == "gamemoves"
        possible = list(_WINNER_CODES)
        for row in itertools.islice(_rows(self._file, self._header), _ROWS_FOR_WINNER_CODES):
            code = _whole_number(_winner_cell(row))
            if not code.removeprefix("-").isdecimal():
                continue
            possible = [codes for codes in possible if code in codes]
            try:
                record = _foreign_record(self._dialect, row, index=0)
            except InputError:  # It is refused in its turn.
                continue
            if record.ending == "finished":
                possible = [codes for codes in possible if codes[code] == record.winner]
        return possible[:1] if is_eothello and _WINNER_CODES[0] in possible else possible


def _winner_cell(row: _Row) -> str:
    return row.cell("winner") or row.cell("result")


def _whole_number(text: str) -> str:
    """A whole number in its plainest form, however a spreadsheet wrote it. Other text stays."""
    try:
        number = float(text.replace("\u2212", "-").replace(",", "."))
    except ValueError:
        return text
    return str(int(number)) if number.is_integer() else text


def _foreign_record(dialect: Dialect, row: _Row, index: int) -> GameRecord:
    board = row.board()
    if not row.moves and not board:
        raise InputError("The row has no moves.")
    board = board and positions.standard_form(dialect.game, board_of_fen(board))
    players = tuple(row.cell(*names) for names in _PLAYER_COLUMNS)
    if not row.cell(*_PLAYER_COLUMNS[0]) and row.cell("player2"):
        players = row.cell("player1"), row.cell("player2")
    tags = {name: text for name, text in row.others.items() if text}
    return read_moves(dialect, Moves(row.moves, board), players=players, index=index, tags=tags)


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
    winner_text, plies_text = _whole_number(own["winner"]), _whole_number(own["opening_plies"])
    if winner_text not in ("0", "1", ""):
        raise InputError(f"winner must be 0, 1 or empty, not {shown(winner_text)}.")
    if not re.fullmatch("[0-9]{0,3}", plies_text):
        raise InputError(f"opening_plies must be a count, not {shown(plies_text)}.")
    winner, plies = int(winner_text) if winner_text else None, int(plies_text or 0)
    ending: Any = own["ending"].lower()  # `check_record` refuses an unknown one.
    if ending == "finished" and (record.ending, record.winner) != (ending, winner):
        raise InputError(f"The moves do not end as stated: finished, winner {winner}.")
    return check_record(
        replace(record, winner=winner, ending=ending, reason=own["reason"], opening_plies=plies)
    )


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
