"""Kinds of Ultimate Tic-Tac-Toe position."""

import numpy as np

from baselines.games.profile import Kind
from baselines.games.uttt.endgame import COMPLETING
from uttt_env.games.position_batch import PositionBatch

_MINE, _THEIRS, _PLAYABLE = range(3)  # planes of the observation


def _boards(positions: PositionBatch) -> np.ndarray:
    """(planes, B, 9): the cells of each small board, as nine bits."""
    planes = positions.observations().reshape(len(positions), 3, 3, 3, 3, 6)
    return planes.transpose(5, 0, 1, 3, 2, 4).reshape(6, len(positions), 9, 9) @ (1 << np.arange(9))


def _has_free_move(positions: PositionBatch) -> np.ndarray:
    """Whether the mover has a choice of boards."""
    return np.count_nonzero(_boards(positions)[_PLAYABLE], axis=1) > 1


def _can_win_board(positions: PositionBatch) -> np.ndarray:
    boards = _boards(positions)
    return (COMPLETING[boards[_MINE]] & boards[_PLAYABLE]).any(axis=1)


def _can_block_line(positions: PositionBatch) -> np.ndarray:
    boards = _boards(positions)
    return (COMPLETING[boards[_THEIRS]] & boards[_PLAYABLE]).any(axis=1)


KINDS = {
    "a free move": Kind(_has_free_move, "it may choose which small board to play in"),
    "a board on offer": Kind(_can_win_board, "it can win a small board at once"),
    "a line to block": Kind(
        _can_block_line, "it can block the opponent's two in a row on a small board"
    ),
}
