"""Reading and writing files of games and positions, whatever their format."""

import dataclasses
import itertools
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from uttt_env.errors import InputError, check_choice, shown
from uttt_env.files import check_file, check_replaceable, replacing, write_atomically
from uttt_env.games.description import Game, find_game, guessed_games
from uttt_env.games.formats import bulk, csv_games, ggf, match_log, move_list, pgn, wthor
from uttt_env.games.formats.numberings import NUMBERINGS
from uttt_env.games.formats.source import Contents, TextFile
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord, check_record, has_result
from uttt_env.render.plain_text import printable

Made = TypeVar("Made")
_PROBLEMS_KEPT = 100
_BATCH_SIZE = 4000
_NEVER_WRITTEN = (".wtb", ".jsonl", ".obf", ".sgf")  # Any other suffix gets a move list.
_BINARY_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"\xd0\xcf\x11\xe0": "a spreadsheet or a document",
    b"\x1f\x8b": "compressed by gzip",
    b"PAR1": "Parquet",
    b"\x93NUMPY": "a NumPy array",
}
_SGF = re.compile(r"\(\s*;.*?(?<![A-Z])(?:FF|SZ|GM)\[\d", re.DOTALL)
_GGF_GAME = re.compile(rf"{ggf.START.pattern}\s*+GM", re.IGNORECASE)
_PGN_TAG = re.compile(r'\[\s*+(?:\w++\s*+["“]|[^\W\d]{2})')


def _unreadable(path: Path, kind: str) -> InputError:
    return InputError(
        f"{path} is {kind}, which cannot be read. The formats that can be read are PGN, GGF, WTHOR "
        "(.wtb), CSV with a header and a column of moves, move lists, OBF and uttt.ai positions, "
        "and match logs."
    )


def _contents(
    path: Path, game: str = "", numbering: str = "", encoding: str | None = None
) -> Contents:
    """The games of a file, whose format is told mostly from its first line."""
    with path.open("rb") as raw:
        start, suffix = raw.read(16), path.suffix.lower()
    for signature, kind in _BINARY_FORMATS.items():
        if start.startswith(signature):
            raise _unreadable(path, kind)
    if suffix == ".wtb":
        return wthor.contents(path, header=start)

    file = TextFile(path, encoding)
    texts = (text for _, text in file.content_lines())
    first, second = next(texts, ""), next(texts, "")
    if not first:
        warnings.warn(f"{path} is empty.", stacklevel=3)
    if first == "(" or (ggf.START.match(first) and (suffix == ".sgf" or _SGF.match(first))):
        raise _unreadable(path, "SGF")
    if ggf.START.match(first) or _GGF_GAME.match(second):  # The first game may be damaged.
        return ggf.contents(file)
    if suffix == ".pgn" or _PGN_TAG.match(first):
        return pgn.contents(file, game)
    if first.startswith("{") and '"format"' in next(file.lines())[1]:
        return match_log.contents(file)
    if first.startswith(("{", "[{")) or first == "[":
        raise _unreadable(path, "JSON other than a match log")
    return csv_games.contents(file, game, numbering) or move_list.contents(file, game, numbering)


def _read(path: Path, contents: Contents, index: int, entry: tuple[int, Any]) -> GameRecord:
    line, written = entry
    try:
        return contents.read(written, index)
    except InputError as error:
        place = contents.place.format(game=index + 1, line=line)
        raise type(error)(printable(f"{path}, {place}: {error}")) from None


def _check_game(path: Path, record: GameRecord, game: str) -> GameRecord:
    if game not in ("", record.game):
        raise InputError(f"{path} holds games of {record.game}, not {game}.")
    return record


class GameReader(Iterator[GameRecord]):
    """What `read_games` returns: an iterator that also counts the games that it skipped."""

    def __init__(self, path: Path, contents: Contents, game: str, skip_bad: bool) -> None:
        self._path, self._contents, self._game, self._skip_bad = path, contents, game, skip_bad
        self._entries = enumerate(contents.entries)
        self.skipped = 0
        self.problems: list[str] = []  # the messages for the first 100 of them

    def __next__(self) -> GameRecord:
        for index, entry in self._entries:
            try:
                record = _read(self._path, self._contents, index, entry)
            except InputError as error:
                if not self._skip_bad:
                    raise
                self.skipped += 1
                if len(self.problems) < _PROBLEMS_KEPT:
                    self.problems.append(str(error))
                continue
            return _check_game(self._path, record, self._game)
        raise StopIteration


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
    file, name = check_file(path), find_game(game).name if game else ""
    return GameReader(file, _contents(file, name, numbering or "", encoding), name, skip_bad)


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
    contents, done = _contents(file := check_file(path), game.name), 0

    def read_row(row: int) -> Position:
        return _check_game(
            file, _read(file, contents, done + row, batch[row]), game.name
        ).position()

    # The first game is read alone, which refuses a file of another game.
    while batch := list(itertools.islice(contents.entries, _BATCH_SIZE if done else 1)):
        if contents.is_move_list and done:
            yield bulk.last_positions(game, [text for _, text in batch], read_row)
        else:
            yield PositionBatch(map(read_row, range(len(batch))))
        done += len(batch)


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
        if checked:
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

    contents = _contents(draft, encoding="utf-8")
    for number, record in enumerate(records, 1):
        try:
            entry = next(contents.entries, None)
            if entry is None or essence(contents.read(entry[1], number - 1)) != essence(record):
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
