"""Tic-tac-toe's description. A board string is its nine cells, row by row, such as `XO--X----`."""

import numpy as np

from uttt_env.errors import NotationError, shown
from uttt_env.games.description import EMPTY, Board, Game
from uttt_env.kernels import tic_tac_toe
from uttt_env.kernels.states import FINISHED

_OWNERS = {"X": 0, "O": 1, "-": EMPTY, ".": EMPTY}


def _bitboard(board: Board, player: int) -> int:
    return int((board.owners == player) @ (1 << np.arange(9)))


class TicTacToe(Game):
    rules = tic_tac_toe.RULES
    side = block = 3
    max_plies = 9
    pieces = "marks"
    player_names = ("X", "O")
    plane_names = ("my marks", "their marks")
    rules_text = (
        "Take turns to mark an empty cell. Three of your marks in a row, a column or a diagonal "
        "win. If the board fills up with no such line, it is a draw."
    )
    opening_plies = 1  # Every first move still draws. A random reply would often lose by force.

    def start_board(self) -> Board:
        return Board(np.full(9, EMPTY, np.int8), to_move=0)

    def set_up(self, board: Board, out: np.ndarray) -> None:
        out[0] = _bitboard(board, board.to_move), _bitboard(board, 1 - board.to_move)

    def counts(self, states: np.ndarray) -> np.ndarray:
        """The boards won, as in UTTT: 1 for a winner. The number of marks is no score."""
        statuses, _ = self.describe(states)
        return (statuses[:, None] == [FINISHED, FINISHED + 1]).astype(np.int64)

    def parse(self, text: str) -> Board:
        symbols = "".join(text.split()).upper()
        if len(symbols) != 9 or not set(symbols) <= set(_OWNERS):
            raise NotationError(f"A tic-tac-toe board is 9 of X, O and -, not {shown(text)}.")
        xs, os = symbols.count("X"), symbols.count("O")
        if xs - os not in (0, 1):
            raise NotationError(
                f"Impossible board: X moves first, so there cannot be {xs} X and {os} O marks."
            )
        board = Board(np.array([_OWNERS[symbol] for symbol in symbols], np.int8), to_move=xs - os)
        if tic_tac_toe.HAS_LINE[_bitboard(board, board.to_move)]:
            winner = self.player_names[board.to_move]
            raise NotationError(f"Impossible board: play went on after {winner} had won.")
        return board

    def format(self, words: np.ndarray) -> str:
        return "".join("XO-"[owner] for owner in self.decode(words).owners.tolist())
