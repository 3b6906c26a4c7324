"""Kinds of Othello position, on a board of any size."""

import numpy as np

from baselines.games.profile import has_move
from uttt_env.games.position_batch import PositionBatch

_PLAYABLE = 2  # the plane of the observation


def _playable(positions: PositionBatch) -> np.ndarray:
    """(B, side, side) bool: the squares where the mover may play."""
    return positions.observations()[..., _PLAYABLE].astype(bool)


def _can_take_corner(positions: PositionBatch) -> np.ndarray:
    return _playable(positions)[:, [0, 0, -1, -1], [0, -1, 0, -1]].any(axis=1)


def _can_give_corner(positions: PositionBatch) -> np.ndarray:
    return has_move(positions, lambda before, after: _can_take_corner(after))


def _can_play_on_edge(positions: PositionBatch) -> np.ndarray:
    """The corners do not count."""
    squares = _playable(positions)
    in_rows, in_columns = squares[:, [0, -1], 1:-1], squares[:, 1:-1, [0, -1]]
    return in_rows.any(axis=(1, 2)) | in_columns.any(axis=(1, 2))


def _has_few_moves(positions: PositionBatch) -> np.ndarray:
    return positions.action_masks().sum(axis=1) <= 4


KINDS = {
    "a corner on offer": _can_take_corner,
    "a corner to give away": _can_give_corner,
    "an edge move on offer": _can_play_on_edge,
    "at most four moves": _has_few_moves,
}
