"""Tic-tac-toe on two bitboards. A cell's bit is its action.

    a  b  c
1   0  1  2
2   3  4  5
3   6  7  8
"""

from typing import Any, NamedTuple

import numpy as np

from uttt_env.kernels import game
from uttt_env.kernels.bits import ONE, ZERO, i64, popcount, u64
from uttt_env.kernels.jit import Bits, Index, inline

BOARD = u64(0o777)
LINES = np.array([0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124], np.uint64)
HAS_LINE = (np.arange(512, dtype=np.uint64)[:, None] & LINES == LINES).any(axis=1).astype(np.uint8)


class TicTacToe(NamedTuple):
    mine: Bits  # the marks of the player to move
    theirs: Bits


@inline
def empty_cells(state: TicTacToe) -> Bits:
    return BOARD & ~(state.mine | state.theirs)


@game.legal_moves.register(TicTacToe)
def _legal_moves(state: TicTacToe) -> Any:
    return ZERO if HAS_LINE[state.theirs] else empty_cells(state), ZERO


@game.play.register(TicTacToe)
def _play(state: TicTacToe, move: Bits) -> TicTacToe:
    return TicTacToe(state.theirs, state.mine | ONE << move)


@game.mover.register(TicTacToe)
def _mover(state: TicTacToe) -> Bits:
    return popcount(state.mine | state.theirs) & ONE


@game.result.register(TicTacToe)
def _result(state: TicTacToe) -> Index:
    """Only the player who moved last can have a line."""
    return -i64(HAS_LINE[state.theirs])


@game.planes.register(TicTacToe)
def _planes(state: TicTacToe) -> Any:
    return (state.mine, ZERO), (state.theirs, ZERO)


@game.swap_sides.register(TicTacToe)
def _swap_sides(state: TicTacToe) -> TicTacToe:
    return TicTacToe(state.theirs, state.mine)


RULES = game.Rules(TicTacToe, moves=range(9), cells=9, plane_count=2)
