"""Othello on 6x6 squares. It inherits the rules, and plays in the middle of the 8x8 bitboards.

     a  b  c  d  e  f
1    9 10 11 12 13 14
2   17 18 19 20 21 22
     ...
6   49 50 51 52 53 54
"""

from uttt_env.kernels import game
from uttt_env.kernels.bits import u64
from uttt_env.kernels.othello import PASS, Othello, board_of

SQUARES = [8 * row + column for row in range(1, 7) for column in range(1, 7)]
BOARD = u64(sum(1 << square for square in SQUARES))


class Othello6x6(Othello):
    """A class of its own gives this size its own kernels, with the board as a constant."""


board_of.register(Othello6x6)(lambda state: BOARD)
RULES = game.Rules(Othello6x6, moves=[*SQUARES, PASS], cells=36, plane_count=3, in_lanes=True)
