"""Reading and writing files of games and positions, whatever their format."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from uttt_env.errors import InputError, check_choice, shown
from uttt_env.files import check_file, check_replaceable, replacing, write_atomically
from uttt_env.games.description import Game, find_game, guessed_games
from uttt_env.games.formats import bulk, csv_games, ggf, move_list, pgn, recognition
from uttt_env.games.formats.numberings import NUMBERINGS
from uttt_env.games.formats.source import Entry, TextFile
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord, check_record, has_result
from uttt_env.render.plain_text import printable

Made = TypeVar("Made")
_PROBLEMS_KEPT = 100
_NEVER_WRITTEN = (".wtb", ".jsonl", ".obf", ".sgf")  # Any other suffix gets a move list.


class GameReader(Iterator[GameRecord]):
    """What `read_games` returns: an iterator that also counts the games that it skipped."""

    def __init__(
        self, file: TextFile, game: str | None, numbering: str | None, skip_bad: bool
    ) -> None:
        self._path, self._game, self._skip_bad = file.path, game, skip_bad
        self._entries = recognition.entries(file, game, numbering)
        self.skipped = 0
        self.problems: list[str] = []  # the messages for the first 100 of them

    def __next__(self) -> GameRecord:
        for entry in self._entries:
            try:
                record = _read_entry(self._path, entry)
            except InputError as error:
                if not self._skip_bad:
                    raise
                self.skipped += 1
                if len(self.problems) < _PROBLEMS_KEPT:
                    self.problems.append(str(error))
                continue
            return _check_game(self._path, record, self._game)
        raise StopIteration


def _read_entry(path: Path, entry: Entry) -> GameRecord:
    try:
        return entry.read()
    except InputError as error:
        raise type(error)(printable(f"{path}, {entry.place}: {error}")) from None


def _check_game(path: Path, record: GameRecord, game: str | None) -> GameRecord:
    if game not in (None, record.game):
        raise InputError(f"{path} holds games of {record.game}, not {game}.")
    return record


def read_games(
    path: str | os.PathLike[str],
    game: str | None = None,
    *,
    skip_bad: bool = False,
    numbering: str | None = None,
    encoding: str | None = None,
) -> GameReader:
    """Stream the games of a match log, a move list, or a PGN, GGF, CSV or WTHOR file.

    Every game is replayed and checked. A bad one raises, or with `skip_bad` is counted in the
    reader's `skipped`. A file of positions reads as games with no moves. `game` names the rules
    where the file does not. `numbering` says what moves written as numbers are: "actions",
    "row col", "board cell" or "9*board+cell". `encoding`, such as "cp1251", is detected unless
    it is given.
    """
    if numbering is not None:
        check_choice("numbering", numbering, NUMBERINGS)
    file = TextFile(check_file(path), encoding)
    return GameReader(file, game and find_game(game).name, numbering, skip_bad)


def read_positions(
    path: str | os.PathLike[str],
    game: str | None = None,
    *,
    numbering: str | None = None,
    encoding: str | None = None,
) -> Iterator[Position]:
    """Stream the positions of an OBF or uttt.ai file, or the last position of each game."""
    records = read_games(path, game, numbering=numbering, encoding=encoding)
    return (record.position() for record in records)


def read_position_batches(path: str | os.PathLike[str], game: Game) -> Iterator[PositionBatch]:
    """What `read_positions` gives, in batches. For a move list or boards, this is far faster."""
    file = TextFile(check_file(path))

    def read_one(entry: Entry) -> Position:
        return _check_game(file.path, _read_entry(file.path, entry), game.name).position()

    return bulk.last_positions(game, file, recognition.entries(file, game.name), read_one)


def write_games(path: str | os.PathLike[str], records: Iterable[GameRecord]) -> None:
    """Write games as the path's ending says: `.pgn`, `.ggf`, `.csv`, `.tsv`, else a move list."""
    file = Path(path)
    if (suffix := file.suffix.lower()) in _NEVER_WRITTEN:
        raise InputError(
            f"Games are written as .pgn, .ggf, .csv, .tsv or a move list (.txt), not {file.suffix}."
        )
    check_replaceable(file)
    checked = _for_each(_with_passes, records)
    if suffix in (".csv", ".tsv"):
        text = csv_games.write_all(checked, "," if suffix == ".csv" else "\t")
    elif suffix in (".pgn", ".ggf"):
        text = "".join(_for_each(pgn.write if suffix == ".pgn" else ggf.write, checked))
    else:
        lines = _for_each(move_list.write, checked)
        text = "".join([*move_list.game_comment({record.game for record in checked}), *lines])
    with replacing(file) as draft:
        draft.write(text.encode(errors="replace"))
        draft.flush()
        _check_reads_back(Path(draft.name), checked)


def _for_each(step: Callable[[GameRecord], Made], records: Iterable[GameRecord]) -> list[Made]:
    made = []
    for number, record in enumerate(records, 1):
        if not isinstance(record, GameRecord):
            raise InputError(f"Expected a GameRecord, not {shown(record)}.")
        try:
            made.append(step(record))
        except InputError as error:
            raise type(error)(f"Cannot write game {number}: {error}") from None
    return made


def _with_passes(record: GameRecord) -> GameRecord:
    """The record, checked, with every ply as an action and every tag as text."""
    tags = {str(name): str(value) for name, value in record.tags.items() if value is not None}
    return check_record(dataclasses.replace(record, moves=record.position().moves, tags=tags))


def _check_reads_back(draft: Path, records: Sequence[GameRecord]) -> None:
    def essence(record: GameRecord) -> tuple[object, ...]:
        return record.position(0), record.moves, record.winner, record.ending, has_result(record)

    entries = recognition.entries(TextFile(draft, "utf-8"), game=None) if records else iter(())
    for number, record in enumerate(records, 1):
        try:
            entry = next(entries, None)
            if entry is None or essence(entry.read()) != essence(record):
                raise InputError(f"Its tags, {shown(record.tags)}, would change how it is read.")
        except InputError as error:
            raise InputError(f"Cannot write game {number} so that it reads back: {error}") from None


def write_positions(path: str | os.PathLike[str], positions: Iterable[Position]) -> None:
    """Write positions of one game, a board string on each line."""
    file = Path(path)
    if (suffix := file.suffix.lower()) in (".wtb", ".pgn"):
        raise InputError(f"Positions are written as text, such as .obf or .txt, not {suffix}.")
    check_replaceable(file)
    lines, games = [], set()
    for position in positions:
        if not isinstance(position, Position):
            raise InputError(f"Expected a Position, not {shown(position)}.")
        terminator = find_game(position.game).habits.board_terminator
        lines.append(f"{position.board_string()}{terminator}\n")
        games.add(position.game)
    # Other programs read these formats, so only the game that they cannot imply gets a comment.
    is_implied = len(games) == 1 and find_game(min(games)) in guessed_games()
    comment = [] if is_implied else move_list.game_comment(games)
    write_atomically(file, "".join([*comment, *lines]))
