"""Kinds of tic-tac-toe position."""

import numpy as np

from baselines.games.profile import Kind, has_move
from uttt_env.games.position_batch import PositionBatch
from uttt_env.kernels.tic_tac_toe import HAS_LINE

_MINE, _THEIRS = range(2)  # planes of the observation
_CELLS = 1 << np.arange(9)


def _winning_cells(positions: PositionBatch, plane: int) -> np.ndarray:
    """How many of the cells that can be played would complete a line for one side."""
    marks = positions.observations()[..., plane].reshape(-1, 9) @ _CELLS
    return np.count_nonzero(HAS_LINE[marks[:, None] | _CELLS] * positions.action_masks(), axis=1)


def _can_win(positions: PositionBatch) -> np.ndarray:
    return _winning_cells(positions, _MINE) > 0


def _can_block_line(positions: PositionBatch) -> np.ndarray:
    return _winning_cells(positions, _THEIRS) > 0


def _can_fork(positions: PositionBatch) -> np.ndarray:
    """Whether a move leaves the mover with two ways to win."""
    return has_move(positions, lambda before, after: _winning_cells(after, _THEIRS) >= 2)


KINDS = {
    "a win on offer": Kind(_can_win, "it can win at once"),
    "a line to block": Kind(_can_block_line, "it can block the opponent's two in a row"),
    "a fork on offer": Kind(_can_fork, "it can make two threats at once"),
}
