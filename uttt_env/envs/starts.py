"""The positions that episodes start from."""

import itertools
import os
from collections.abc import Iterable
from typing import TypeAlias

from uttt_env.errors import InputError, shown
from uttt_env.games.description import Game
from uttt_env.games.game_files import read_position_batches
from uttt_env.games.position import Position, check_playable
from uttt_env.games.position_batch import PositionBatch, join_batches

MAX_STARTS = 1_000_000
StartSource: TypeAlias = Position | Iterable[Position] | str | os.PathLike[str]


def read_starts(source: StartSource | None, game: Game) -> PositionBatch:
    """The `position` option: one position, a list or a batch of them, or a file."""
    if source is None:
        return PositionBatch.start(game.name, 1)
    if isinstance(source, Position):
        return PositionBatch([check_playable(source, game)])
    if isinstance(source, str | os.PathLike):
        return _read_file(source, game)
    if not isinstance(source, Iterable):
        raise InputError(
            f"position must be a Position, a list of them or a file, not {shown(source)}."
        )
    origin = "The list of positions"
    if isinstance(source, PositionBatch):
        return _checked_batch(origin, source, game)
    starts = list(itertools.islice(source, MAX_STARTS + 1))
    _check_count(origin, len(starts))
    for row, start in enumerate(starts):
        _check_entry(origin, row, start, game)
    return PositionBatch(starts)


def _read_file(path: str | os.PathLike[str], game: Game) -> PositionBatch:
    origin, batches, count = os.fspath(path), [], 0
    if not os.path.exists(os.path.expanduser(path)):
        raise InputError(
            f"position names a file, and {shown(origin)} does not exist. "
            "For moves or a board string, pass uttt_env.position(...)."
        )
    for batch in read_position_batches(path, game):
        batches.append(batch)
        if (count := count + len(batch)) > MAX_STARTS:
            break
    _check_count(origin, count)
    return _checked_batch(origin, join_batches(batches), game)


def _checked_batch(origin: str, starts: PositionBatch, game: Game) -> PositionBatch:
    _check_count(origin, len(starts))
    for row in (0, int(starts.is_over.argmax())):  # All are of the same game as the first.
        _check_entry(origin, row, starts[row], game)
    return starts


def _check_count(origin: str, count: int) -> None:
    if not 1 <= count <= MAX_STARTS:
        raise InputError(f"{origin} must hold from 1 to {MAX_STARTS:,} positions.")


def _check_entry(origin: str, row: int, start: object, game: Game) -> None:
    try:
        check_playable(start, game)
    except InputError as error:
        raise InputError(f"{origin}, entry {row + 1}: {error}") from None
