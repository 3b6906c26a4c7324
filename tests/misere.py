"""Tic-tac-toe in which a line loses: a whole new game in one file. Importing it registers it."""

from typing import NamedTuple

import numpy as np

from uttt_env.errors import NotationError
from uttt_env.games.description import EMPTY, Board, Game, register_game
from uttt_env.kernels import game
from uttt_env.kernels.bits import ONE, ZERO, popcount, u64
from uttt_env.kernels.jit import inline

LINES = np.array([0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124], np.uint64)


class Marks(NamedTuple):
    mine: np.uint64  # bit 3 * row + column
    theirs: np.uint64


@inline
def has_line(marks):
    found = False
    for line in LINES:
        found |= marks & line == line
    return found


@game.legal_moves.register(Marks)
def _legal_moves(state):
    return ZERO if has_line(state.theirs) else ~(state.mine | state.theirs) & u64(511), ZERO


@game.play.register(Marks)
def _play(state, move):
    return Marks(state.theirs, state.mine | ONE << move)


@game.mover.register(Marks)
def _mover(state):
    return popcount(state.mine | state.theirs) & ONE


@game.result.register(Marks)
def _result(state):
    return 1 if has_line(state.theirs) else 0


@game.planes.register(Marks)
def _planes(state):
    return (state.mine, ZERO), (state.theirs, ZERO)


@game.swap_sides.register(Marks)
def _swap_sides(state):
    return Marks(state.theirs, state.mine)


class Misere(Game):
    rules = game.Rules(Marks, moves=range(9), cells=9, plane_count=2)
    side = block = 3
    max_plies, opening_plies = 9, 1
    pieces = "marks"
    player_names = ("X", "O")
    rules_text = (
        "X and O take turns to mark an empty cell of a 3 by 3 board. Whoever completes a row, "
        "a column or a diagonal loses. A full board with no line is a draw."
    )
    plane_names = ("my marks", "their marks")

    def start_board(self):
        return Board(np.full(9, EMPTY, np.int8), to_move=0)

    def set_up(self, board, out):
        players = board.to_move, 1 - board.to_move
        out[0] = [(board.owners == player) @ (1 << np.arange(9)) for player in players]

    def parse(self, text):
        if (
            len(text) != 9
            or set(text) - set("XO-")
            or text.count("X") - text.count("O") not in (0, 1)
        ):
            raise NotationError("A board is 9 of X, O and -, with X moving first.")
        owners = np.array(["-XO".index(mark) - 1 for mark in text], np.int8)
        return Board(owners, to_move=text.count("X") - text.count("O"))

    def format(self, words):
        return "".join("XO-"[owner] for owner in self.decode(words).owners)


register_game(Misere("misere"))
