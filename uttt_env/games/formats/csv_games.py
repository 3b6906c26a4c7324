"""CSV files of games: a header, a column of moves, and any other columns."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from uttt_env.errors import InputError, shown
from uttt_env.games import notation
from uttt_env.games.description import GAMES, find_game, game_of_board
from uttt_env.games.formats.move_text import SAMPLE_GAMES, GameText, TextReader
from uttt_env.games.formats.numberings import numbers_in
from uttt_env.games.formats.pgn import board_of_fen
from uttt_env.games.formats.replay import readable, split_score
from uttt_env.games.formats.source import (
    ERROR_VALUE,
    TOO_LONG,
    Contents,
    Line,
    TextFile,
    check_length,
    plain_name,
)
from uttt_env.games.formats.stated_winners import number_in
from uttt_env.games.record import GameRecord, check_record

_DELIMITERS = ",;\t"
_LINES_SEARCHED = 30  # A title may stand above the header, and rows below it show the moves.
_CHARACTERS_SEARCHED = 4000  # of each line
_MAX_LINES_OF_A_ROW = 1000
_MOVE_COLUMNS = ("moves", "gamemoves", "movelist", "transcript", "sequence", "actions")
_PLAYER_COLUMNS = (
    *(("player0", "player1"), ("black", "white")),
    *(("blackplayer", "whiteplayer"), ("player1", "player2")),
)
# What we write. The export of a match has these too, with `index` in place of `game`.
_OWN_COLUMNS = (
    *("game", "player_0", "player_1", "winner", "ending", "reason"),
    *("board", "opening_plies", "moves"),
)
_NUMBERED = re.compile(r"(?:move|ply)?[ _]?([0-9]{1,3})", re.IGNORECASE)
# A `#` before a delimiter names a column.
_COMMENT = re.compile(rf"\s*+(?:%|(?!{ERROR_VALUE})#(?![,;\t]))")
_FORMULA = re.compile(r"'*[-=+@\t\r]")  # A spreadsheet runs such text, unless a ' comes first.
Row = list[str] | InputError  # its cells, or what is wrong with it


def _guarded(text: str) -> str:
    text = text.strip()
    return "'" + text if _FORMULA.match(text) else text


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _whole_number(text: str) -> str:
    """A whole number in its plainest form, however a spreadsheet wrote it. Other text stays."""
    number = number_in(text)
    return str(int(number)) if number is not None and number.is_integer() else text


def _reader(texts: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    lines = (check_length(text).rstrip(" ") + "\n" for text in texts)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _holds_moves(text: str, least: int = 2) -> bool:
    """By default a single move is not enough, since a note may well name one."""
    moves = split_score(text)[0]
    return notation.count_move_names(moves) >= least or len(numbers_in(moves)) > least


def _is_game(text: str) -> bool:
    return _holds_moves(text, least=1) or bool(game_of_board(text))


class Table:
    """What the columns of a file mean, if `header` is its header and `below` its first row."""

    def __init__(self, delimiter: str, header: list[str], below: list[str]) -> None:
        self._delimiter, self._header = delimiter, header
        self._names = list(map(plain_name, header))
        self._columns = {name: self._names.index(name) for name in self._names}
        self.moves = self._by_name(below) or self._by_number() or self._by_content(below)
        own = [self._columns.get(plain_name(name)) for name in _OWN_COLUMNS[1:]]
        self._is_ours = None not in own  # Then it holds every field of a record.
        own.append(self._columns.get("game", self._columns.get("index")))
        present = (pair for pair in _PLAYER_COLUMNS if self._columns.keys() >= set(pair))
        self._players = next(present, ("black", "white"))
        self._tags: dict[str, int] = {}
        for column, name in enumerate(header):
            while not name or name in self._tags:  # Such a column is known by its number.
                name = f"{name or 'column'}_{column + 1}"
            if column not in self.moves and not (self._is_ours and column in own):
                self._tags[_unguarded(name)] = column

    def _by_name(self, below: list[str]) -> list[int]:
        """The columns that have the likeliest name for moves, unless they only count the moves."""
        names = dict(enumerate(self._names))
        if len(names) > 1:
            names |= {column: "" for column, cell in enumerate(below) if cell.isdecimal()}
        best = next((wanted for wanted in _MOVE_COLUMNS if wanted in names.values()), None)
        return self._only([column for column, name in names.items() if name == best])

    def _by_number(self) -> list[int]:
        """A column for each move, under 0, 1, 2 as pandas writes them, or under move_1, move_2."""
        numbered = map(_NUMBERED.fullmatch, self._header)
        plies = {column: int(found[1]) for column, found in enumerate(numbered) if found}
        counts = list(range(len(plies))), list(range(1, len(plies) + 1))
        # A shorter count could be a game's actions.
        least = 9 if self._names and self._names[0].isdecimal() else 2
        return list(plies) if list(plies.values()) in counts and len(plies) >= least else []

    def _by_content(self, below: list[str]) -> list[int]:
        """The columns that hold moves in the first row."""
        if not 1 < len(self._header) == len(below) or any(map(_is_game, self._header)):
            return []
        named = (column for column, name in enumerate(self._header) if name)
        return self._only([column for column in named if _holds_moves(below[column])])

    def _only(self, columns: list[int]) -> list[int]:
        if len(columns) > 1:
            found = " and ".join(shown(self._header[column]) for column in columns)
            raise InputError(
                f"the columns {found} each hold moves. Name the one to read 'moves', and no other."
            )
        return columns

    def _is_whole_row(self, text: str) -> bool:
        cells = text.replace('"', "").split(self._delimiter)
        return len(cells) >= len(self._header) > 1 and any(map(_holds_moves, cells))

    def _texts_of_row(self, first: str, following: Iterator[Line]) -> Iterator[str]:
        """A quoted cell may hold line breaks, but not the games up to the next stray quote."""
        yield first
        for _, text in itertools.islice(following, _MAX_LINES_OF_A_ROW):
            if self._is_whole_row(first) and self._is_whole_row(text):
                return
            yield text

    def _rows(self, file: TextFile, header_line: int) -> Iterator[tuple[int, Row]]:
        """The rows that hold games. A stray quote costs one row alone."""
        lines: Iterator[Line] = itertools.islice(file.raw_lines(), header_line, None)
        while first := next(lines, None):
            number, text = first
            lines, ahead = itertools.tee(lines)
            reader = _reader(self._texts_of_row(text, ahead), self._delimiter, strict=True)
            try:
                cells = _stripped(next(reader))
            except csv.Error as error:
                yield number, InputError(f"The row's quotes do not match ({error}).")
            except InputError as error:
                yield number, error
            else:
                for _ in range(reader.line_num - 1):
                    next(lines)
                is_remark = _COMMENT.match(text) and not 1 < len(cells) == len(self._header)
                if any(cells) and not is_remark and cells != self._header:  # as in joined files
                    yield number, cells

    def _cell(self, row: list[str], *names: str) -> str:
        """The cell in the first of these columns that the file has, if any."""
        column = next((self._columns[name] for name in names if name in self._columns), len(row))
        return _unguarded(row[column]) if column < len(row) else ""

    def _split(self, row: Row) -> GameText:
        if isinstance(row, InputError):
            raise row
        if (width := len(self._header)) == 1:
            return GameText(" ".join(row))
        if any(row[width:]) or len(row) <= self.moves[0]:
            raise InputError(f"It has {len(row)} cells, and the header {width}.")
        row = row + [""] * (width - len(row))
        text = GameText(
            moves=" ".join(row[column] for column in self.moves).strip(),
            board=self._cell(row, "board", "fen", "startboard", "startposition"),
            tags={name: _unguarded(row[at]) for name, at in self._tags.items() if row[at]},
            game=self._cell(row, "game").lower(),
            players=(self._cell(row, self._players[0]), self._cell(row, self._players[1])),
            opening_plies=_whole_number(self._cell(row, "openingplies")),
        )
        if self._is_ours:
            return text
        # Elsewhere, `board` and `game` may number a tournament's tables and games.
        board = board_of_fen(text.board) if len(text.board) > 8 else ""
        game = next(filter(GAMES.__contains__, [text.game, self._cell(row, "variant").lower()]), "")
        if not text.moves and not board:
            raise InputError("The row has no moves.")
        results = {name: self._cell(row, name) for name in ("result", "winner")}
        return text._replace(board=board, game=game, results=results)

    def _with_own_ending(self, record: GameRecord, row: list[str]) -> GameRecord:
        if (winner_text := _whole_number(self._cell(row, "winner"))) not in ("0", "1", ""):
            raise InputError(f"winner must be 0, 1 or empty, not {shown(winner_text)}.")
        winner = int(winner_text) if winner_text else None
        ending: Any = self._cell(row, "ending").lower()  # `check_record` refuses an unknown one.
        if ending == "finished" and (record.ending, record.winner) != (ending, winner):
            raise InputError(f"The moves do not end as stated: finished, winner {winner}.")
        reason = self._cell(row, "reason")
        return check_record(replace(record, winner=winner, ending=ending, reason=reason))

    def contents(self, file: TextFile, header_line: int, game: str, numbering: str) -> Contents:
        head = (row for _, row in itertools.islice(self._rows(file, header_line), SAMPLE_GAMES))
        scale = "margin" if self._names[self.moves[0]] == "gamemoves" else ""  # eOthello's
        reader = TextReader(file, readable(self._split, head), game, numbering, scale)

        def read(row: list[str], index: int) -> GameRecord:
            record = reader.read(self._split(row), index)
            return self._with_own_ending(record, row) if self._is_ours else record

        return Contents(self._rows(file, header_line), read)


def contents(file: TextFile, game: str, numbering: str) -> Contents | None:
    """None unless the file has a header. That does not come after a line of moves."""
    filled = (line for line in file.raw_lines() if line[1].strip(f"{_DELIMITERS} "))
    content = (line for line in filled if not _COMMENT.match(line[1]) and line[1] != TOO_LONG)
    lines = list(itertools.islice(content, _LINES_SEARCHED))
    texts = [text[:_CHARACTERS_SEARCHED] for _, text in lines]
    for place, (number, text) in enumerate(lines):
        for delimiter in sorted(_DELIMITERS, key=text.count, reverse=True):
            rows = _reader(texts[place:], delimiter)
            header, last_line = next(rows), lines[place + rows.line_num - 1][0]
            try:
                table = Table(delimiter, _stripped(header), _stripped(next(rows, [])))
            except InputError as error:
                raise InputError(f"{file.path}, line {number}: {error}") from None
            if table.moves:
                return table.contents(file, last_line, game, numbering)
        if _is_game(text):
            break
    return None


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
