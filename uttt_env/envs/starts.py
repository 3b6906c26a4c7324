"""The positions that episodes start from."""

import itertools
import os
from collections.abc import Iterable
from typing import Any, TypeAlias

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
    origin, starts = "The list of positions", source
    if isinstance(source, str | os.PathLike):
        origin, starts = os.fspath(source), _read_file(source, game)
    if isinstance(starts, PositionBatch):  # All are of the same game as the first.
        _check(origin, starts, [0, *starts.is_over.nonzero()[0][:1]], game)
        return starts
    if not isinstance(starts, Iterable):
        raise InputError(
            f"position must be a Position, a list of them or a file, not {shown(source)}."
        )
    listed: list[Any] = list(itertools.islice(starts, MAX_STARTS + 1))
    _check(origin, listed, range(len(listed)), game)
    return PositionBatch(listed)


def _read_file(path: str | os.PathLike[str], game: Game) -> PositionBatch:
    """Its positions, or enough to show that they are too many."""
    if not os.path.exists(os.path.expanduser(path)):
        raise InputError(
            f"position names a file, and {shown(os.fspath(path))} does not exist. "
            "For moves or a board string, pass uttt_env.position(...)."
        )
    batches = [PositionBatch.start(game.name, 0)]
    for batch in read_position_batches(path, game):
        batches.append(batch)
        if sum(map(len, batches)) > MAX_STARTS:
            break
    return join_batches(batches)


def _check(origin: str, starts: PositionBatch | list[Any], rows: Iterable[int], game: Game) -> None:
    if not 1 <= len(starts) <= MAX_STARTS:
        raise InputError(f"{origin} must hold from 1 to {MAX_STARTS:,} positions.")
    for row in rows:
        try:
            check_playable(starts[row], game)
        except InputError as error:
            raise InputError(f"{origin}, entry {row + 1}: {error}") from None
