"""Kinds of Othello position, on a board of any size."""

import numpy as np

from baselines.games.profile import Kind, has_move
from uttt_env.games.position_batch import PositionBatch

_PLAYABLE = 2  # the plane of the observation
_PASS = -1  # the last action


def _can_take_corner(positions: PositionBatch) -> np.ndarray:
    corners = positions.observations()[:, [0, 0, -1, -1], [0, -1, 0, -1], _PLAYABLE]
    return np.count_nonzero(corners, axis=1) > 0


def _can_force_pass(positions: PositionBatch) -> np.ndarray:
    return has_move(positions, lambda before, after: after.action_masks()[:, _PASS])


def _has_few_moves(positions: PositionBatch) -> np.ndarray:
    return positions.action_masks().sum(axis=1) <= 4


KINDS = {
    "a corner on offer": Kind(_can_take_corner, "it can take a corner"),
    "a pass to force": Kind(_can_force_pass, "it can leave the opponent with no move"),
    "at most four moves": Kind(_has_few_moves, "it has few to choose from"),
}
