"""Othello's description: OBF board strings and how it is drawn."""

import numpy as np

from uttt_env.errors import NotationError, shown
from uttt_env.games.description import EMPTY, Board, FileHabits, Game
from uttt_env.kernels import othello

_OWNERS = {"X": 0, "*": 0, "O": 1, "-": EMPTY, ".": EMPTY}
_CENTRE = [27, 28, 35, 36]
_HABITS = FileHabits(
    guess_rank=0,
    board_clue=r'[\s"]*+(?:\s*+[-.*XOxo]){30}',
    board_suffix=".obf",
    board_pattern=r"(?:\s*+[-.*XOxo]){65}",
    board_terminator=";",
    has_row_col_moves=False,
    pgn_aliases=("reversi",),
    pgn_variants=("xot", "standard", "normal", "from position"),
)


class Othello(Game):
    rules = othello.RULES
    side = block = 8
    max_plies = 120  # 60 discs, each after at most one pass
    pieces = "discs"
    player_names = ("Black", "White")
    plane_names = ("my discs", "their discs", "playable")
    pass_action = othello.PASS
    opening_plies = 6

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if self.side == 8:  # Other programs' files mean this size.
            self.habits = _HABITS

    def start_board(self) -> Board:
        owners = np.full(64, EMPTY, np.int8)
        owners[_CENTRE] = 1, 0, 0, 1
        return Board(owners, 0)

    def set_up(self, board: Board, out: np.ndarray) -> None:
        othello.set_up(board.owners, board.to_move, out)

    def parse(self, text: str) -> Board:
        symbols = "".join(text.partition(";")[0].split()).upper()
        if len(symbols) != 65:
            raise NotationError(
                "An Othello board is 64 of X, O and -, a space, and the side to move; "
                f"{shown(text)} has {len(symbols)} such characters in place of 65."
            )
        if stray := set(symbols) - set(_OWNERS):
            raise NotationError(f"An Othello board holds only X, O and -, not {min(stray)!r}.")
        *owners, to_move = (_OWNERS[symbol] for symbol in symbols)
        if to_move == EMPTY:
            raise NotationError(f"The side to move must be X or O, not {symbols[-1]!r}.")
        board = Board(np.array(owners, np.int8), to_move)
        self._check_reachable(board.owners != EMPTY)
        return board

    def _check_reachable(self, filled: np.ndarray) -> None:
        if not filled[_CENTRE].all():
            raise NotationError("Impossible board: the four centre squares are never empty.")
        loose = set(np.flatnonzero(filled).tolist()) - set(_CENTRE)
        joined = list(_CENTRE)
        for square in joined:
            near = {s for s in loose if abs(s // 8 - square // 8) < 2 > abs(s % 8 - square % 8)}
            loose -= near
            joined.extend(near)
        if loose:
            name = self.action_names[min(loose)]
            raise NotationError(f"Impossible board: the disc on {name} is cut off from the centre.")

    def format(self, words: np.ndarray) -> str:
        board = self.decode(words)
        return (
            "".join(["XO-"[owner] for owner in board.owners.tolist()]) + " " + "XO"[board.to_move]
        )

    def tally(self, words: np.ndarray) -> str:
        return "{}-{}".format(*self.counts(words)[0])
