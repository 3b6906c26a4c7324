"""The positions that episodes start from."""

import itertools
import os
from collections.abc import Iterable
from typing import TypeAlias

from uttt_env.errors import InputError, shown
from uttt_env.games.description import Game
from uttt_env.games.game_files import read_positions
from uttt_env.games.position import Position, check_playable
from uttt_env.games.position_batch import PositionBatch

MAX_STARTS = 1_000_000
StartSource: TypeAlias = Position | Iterable[Position] | str | os.PathLike[str]


def read_starts(source: StartSource | None, game: Game) -> PositionBatch:
    """The `position` option: one position, a list or a batch of them, or a file."""
    if source is None:
        return PositionBatch.start(game.name, 1)
    if isinstance(source, Position):
        return PositionBatch([check_playable(source, game)])
    if isinstance(source, str | os.PathLike):
        if not os.path.exists(os.path.expanduser(source)):
            raise InputError(
                f"position names a file, and {shown(os.fspath(source))} does not exist. "
                "For moves or a board string, pass uttt_env.position(...)."
            )
        origin, source = os.fspath(source), read_positions(source, game.name)
    elif isinstance(source, Iterable):
        origin = "The list of positions"
    else:
        raise InputError(
            f"position must be a Position, a list of them or a file, not {shown(source)}."
        )
    starts = list(itertools.islice(source, MAX_STARTS + 1))
    if not 1 <= len(starts) <= MAX_STARTS:
        raise InputError(f"{origin} must hold from 1 to {MAX_STARTS:,} positions.")
    for number, start in enumerate(starts, 1):
        try:
            check_playable(start, game)
        except InputError as error:
            raise InputError(f"{origin}, entry {number}: {error}") from None
    return PositionBatch(starts)
