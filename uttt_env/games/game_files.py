"""Reading and writing files of games and positions, whatever their format."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from uttt_env.errors import InputError, shown
from uttt_env.files import check_file, write_atomically
from uttt_env.games.description import find_game
from uttt_env.games.formats import match_log, move_list, pgn, positions, wthor
from uttt_env.games.formats.source import Entry, content_lines
from uttt_env.games.position import Position
from uttt_env.games.record import GameRecord, check_record

_PROBLEMS_KEPT = 100


class GameReader(Iterator[GameRecord]):
    """What `read_games` returns: an iterator that also counts the games that it skipped."""

    def __init__(self, path: Path, game: str | None, skip_bad: bool) -> None:
        self._path, self._game, self._skip_bad = path, game, skip_bad
        self._entries = _entries(path, game)
        self.skipped = 0
        self.problems: list[str] = []  # the messages for the first 100 of them

    def __next__(self) -> GameRecord:
        for entry in self._entries:
            try:
                record = entry.read()
            except InputError as error:
                message = f"{self._path}, {entry.place}: {error}"
                if not self._skip_bad:
                    raise type(error)(message) from None
                self.skipped += 1
                self.problems += [message][: _PROBLEMS_KEPT - len(self.problems)]
                continue
            if self._game not in (None, record.game):
                raise InputError(f"{self._path} holds games of {record.game}, not {self._game}.")
            return record
        raise StopIteration


def _entries(path: Path, game: str | None) -> Iterator[Entry]:
    if path.suffix.lower() == ".wtb":
        return wthor.entries(path)
    first = next(content_lines(path), (0, ""))[1]
    if not first:
        warnings.warn(f"{path} is empty.", stacklevel=3)
    if first.startswith("{") and path.suffix.lower() != ".pgn":
        return match_log.entries(path)
    if first.startswith("[") or path.suffix.lower() == ".pgn":
        return pgn.entries(path, game)
    if positions.game_of(first) or path.suffix.lower() == ".obf":
        return positions.entries(path, game)
    return move_list.entries(path, game)


def read_games(
    path: str | os.PathLike[str], game: str | None = None, *, skip_bad: bool = False
) -> GameReader:
    """Stream the games of a match log, a move list, a PGN file or a WTHOR `.wtb` file.

    Every game is replayed and checked. A bad one raises, or with `skip_bad` is counted in the
    reader's `skipped`. A file of positions reads as games with no moves. `game` names the rules
    where the file does not.
    """
    return GameReader(check_file(path), game and find_game(game).name, skip_bad)


def read_positions(path: str | os.PathLike[str], game: str | None = None) -> Iterator[Position]:
    """Stream the positions of an OBF or uttt.ai file; or, of a file of games, the last ones."""
    return (record.position() for record in read_games(path, game))


def _headed(lines: list[str], games: set[str]) -> str:
    if len(games) > 1:
        raise InputError(f"One file of this kind cannot mix {' and '.join(sorted(games))}.")
    return "".join([f"{move_list.GAME_COMMENT}{game}\n" for game in games] + lines)


def _written(record: GameRecord, as_pgn: bool) -> str:
    """A game's text, which is certain to read back as the same game."""
    record = check_record(dataclasses.replace(record, moves=record.position().moves))
    if not as_pgn:
        return move_list.write(record)
    text = pgn.write(record)
    again = pgn.read_game(text.splitlines(), game=None, index=0)
    if any(getattr(again, name) != getattr(record, name) for name in ("game", "ending", "board")):
        raise InputError(f"Its tags, {shown(record.tags)}, would change how it is read.")
    return text


def write_games(path: str | os.PathLike[str], records: Iterable[GameRecord]) -> None:
    """Write games as PGN if the path ends in `.pgn`, and otherwise as a plain move list."""
    file, lines, games = Path(path), [], set()
    if file.suffix.lower() in (".wtb", ".jsonl", ".obf"):
        raise InputError(f"Games are written as .pgn or as a move list (.txt), not {file.suffix}.")
    as_pgn = file.suffix.lower() == ".pgn"
    for record in records:
        if not isinstance(record, GameRecord):
            raise InputError(f"Expected a GameRecord, not {shown(record)}.")
        try:
            lines.append(_written(record, as_pgn))
        except InputError as error:
            raise type(error)(f"Cannot write game {len(lines) + 1}: {error}") from None
        games.add(record.game)
    write_atomically(file, "".join(lines) if as_pgn else _headed(lines, games))


def write_positions(path: str | os.PathLike[str], positions: Iterable[Position]) -> None:
    """Write positions of one game, a board string on each line."""
    if (suffix := Path(path).suffix.lower()) in (".wtb", ".pgn"):
        raise InputError(f"Positions are written as text, such as .obf or .txt, not {suffix}.")
    lines, games = [], set()
    for position in positions:
        if not isinstance(position, Position):
            raise InputError(f"Expected a Position, not {shown(position)}.")
        lines.append(position.board_string() + (";\n" if position.game == "othello" else "\n"))
        games.add(position.game)
    # Other programs read these formats, so only the game that they cannot imply gets a comment.
    implied = games in ({"othello"}, {"uttt"})
    write_atomically(Path(path), "".join(lines) if implied else _headed(lines, games))
