"""Othello's description: OBF board strings and how it is drawn."""

from collections.abc import Sequence

import numpy as np

from uttt_env.errors import NotationError, shown
from uttt_env.games.description import EMPTY, Board, FileHabits, Game
from uttt_env.kernels import othello

_SYMBOLS = "X*O-."
_OWNERS = bytes.maketrans(_SYMBOLS.encode(), np.array([0, 0, 1, EMPTY, EMPTY], np.int8).tobytes())


class Othello(Game):
    rules = othello.RULES
    side = block = 8
    max_plies = 120  # 60 discs, each after at most one pass
    pieces = "discs"
    player_names = ("Black", "White")
    plane_names = ("my discs", "their discs", "playable")
    rules_text = (
        "Place a disc so that it traps a straight line of your opponent's discs against another "
        "of yours. All the trapped discs turn over. If you have no such move, you must pass. "
        "When neither side can move, the one with more discs wins."
    )
    pass_action = othello.PASS
    opening_plies = 6
    habits = FileHabits(
        guess_rank=0,
        board_clue=r'[\s"]*+(?:\s*+[-.*XOxo]){30}',
        board_pattern=r"(?:\s*+[-.*XOxo]){65}",
        board_terminator=";",
        pgn_aliases=("reversi",),
        pgn_variants=("xot", "standard", "normal", "from position"),
    )

    def __init__(self, name: str) -> None:
        super().__init__(name)
        middle = slice(self.side // 2 - 1, self.side // 2 + 1)
        self._centre = np.arange(self.side**2).reshape(self.side, -1)[middle, middle].ravel()

    def start_board(self) -> Board:
        owners = np.full(self.side**2, EMPTY, np.int8)
        owners[self._centre] = 1, 0, 0, 1
        return Board(owners, 0)

    def set_up(self, board: Board, out: np.ndarray) -> None:
        othello.set_up[self.rules](board.owners, board.to_move, out)

    def parse_all(self, texts: Sequence[str]) -> np.ndarray:
        squares = self.side**2
        rows = ["".join(text.partition(";")[0].split()).upper() for text in texts]
        for text, symbols in zip(texts, rows, strict=True):
            if len(symbols) != squares + 1:
                raise NotationError(
                    f"An Othello board is {squares} of X, O and -, a space, and the side to move; "
                    f"{shown(text)} has {len(symbols)} such characters in place of {squares + 1}."
                )
        joined = "".join(rows)
        if stray := joined.translate(dict.fromkeys(_SYMBOLS.encode())):
            raise NotationError(f"An Othello board holds only X, O and -, not {min(stray)!r}.")
        table = np.frombuffer(bytearray(joined, "ascii").translate(_OWNERS), np.int8)
        table = table.reshape(-1, squares + 1)
        owners, movers = table[:, :-1], table[:, -1].tolist()
        if EMPTY in movers:
            symbol = rows[movers.index(EMPTY)][-1]
            raise NotationError(f"The side to move must be X or O, not {symbol!r}.")
        self._check_reachable(np.ascontiguousarray(owners.T) != EMPTY)
        return self.encode_all(list(map(Board, owners, movers)))

    def _check_reachable(self, filled: np.ndarray) -> None:
        """Every disc must be joined to the centre. `filled` is (squares, boards)."""
        if not filled[self._centre].all():
            raise NotationError("Impossible board: the four centre squares are never empty.")
        joined = np.zeros_like(filled)
        joined[self._centre] = True
        grid, count = joined.reshape(self.side, self.side, -1), 0
        while count < (count := int(np.count_nonzero(joined))):
            for lines in (grid, grid.swapaxes(0, 1)):  # Spread to all eight neighbours.
                lines[1:] |= lines[:-1]
                lines[:-1] |= lines[1:]
            joined &= filled
        if (is_loose := (filled & ~joined).any(axis=1)).any():
            name = self.action_names[is_loose.argmax()]
            raise NotationError(f"Impossible board: the disc on {name} is cut off from the centre.")

    def format(self, words: np.ndarray) -> str:
        board = self.decode(words)
        return (
            "".join(["XO-"[owner] for owner in board.owners.tolist()]) + " " + "XO"[board.to_move]
        )

    def tally(self, words: np.ndarray) -> str:
        return "{}-{}".format(*self.counts(words)[0])
