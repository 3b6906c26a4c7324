"""Ultimate Tic-Tac-Toe's description: uttt.ai's board strings and how it is drawn."""

import re

import numpy as np

from uttt_env.errors import NotationError, shown
from uttt_env.games.description import DRAWN_BLOCK, EMPTY, Board, FileHabits, Game
from uttt_env.kernels import readouts, uttt

# The action of each [board, cell].
_ACTIONS = np.arange(81).reshape(3, 3, 3, 3).transpose(0, 2, 1, 3).reshape(9, 9)
_BOARD_CENTRES = _ACTIONS[:, 4].tolist()
_DIGIT_CHARACTERS = bytes.maketrans(bytes(range(10)), b"0123456789")
_CODINGAME_HABITS = FileHabits(board_pattern=r"(?:\s*+[0-9]){93}(?![0-9])")
_HABITS = _CODINGAME_HABITS._replace(
    guess_rank=1,
    # Action numbers between spaces are digits too, but cannot go on for so long below 3.
    board_clue=r'[\s"]*+(?:\s*+[012]){40}|"?[0-9]{40}|(?i:evaluatedState)\{[^}]*+\}',
    row_col_twin="uttt-codingame",
)


def _has_line(marks: np.ndarray) -> np.ndarray:
    return uttt.HAS_LINE[marks @ (1 << np.arange(9))] != 0


def _impossible(reason: str) -> NotationError:
    return NotationError(f"Impossible board: {reason}.")


class Uttt(Game):
    rules = uttt.RULES
    side, block = 9, 3
    max_plies = 81
    pieces = "marks"
    player_names = ("X", "O")
    plane_names = ("my marks", "their marks", "playable", "I won", "they won", "drawn")

    def __init__(self, name: str, majority_wins: bool) -> None:
        super().__init__(name)
        self.majority_wins = majority_wins
        self.gymnasium_id = "uttt_env/UTTTCodinGame-v0" if majority_wins else "uttt_env/UTTT-v0"
        self.habits = _CODINGAME_HABITS if majority_wins else _HABITS

    def start_board(self) -> Board:
        return Board(np.full(81, EMPTY, np.int8), 0)

    def set_up(self, board: Board, out: np.ndarray) -> None:
        forced = uttt.FREE if board.focus is None else _BOARD_CENTRES.index(board.focus)
        uttt.set_up(board.owners, board.to_move, forced, self.majority_wins, out)

    def decode(self, words: np.ndarray) -> Board:
        forced = self.forced_block(words)
        focus = None if forced is None else _BOARD_CENTRES[forced]
        return super().decode(words)._replace(focus=focus)

    def forced_block(self, words: np.ndarray) -> int | None:
        forced = uttt.stored_forced_board(words[0])
        return None if forced == uttt.FREE else forced

    def block_owners(self, states: np.ndarray) -> np.ndarray:
        centres = self.observations(states)[:, 1::3, 1::3].reshape(len(states), 9, 6)
        i_won, they_won, drawn = centres[..., 3], centres[..., 4], centres[..., 5]
        return np.where(drawn, DRAWN_BLOCK, self.owners(states, mine=i_won, theirs=they_won))

    def tally(self, words: np.ndarray) -> str:
        return "boards {}-{}".format(*self.counts(words)[0])

    def format(self, words: np.ndarray) -> str:
        digits = np.empty(93, np.uint8)
        readouts.write_digits(words, uttt.stored_forced_board(words[0]), digits)
        return digits.tobytes().translate(_DIGIT_CHARACTERS).decode()

    def parse(self, text: str) -> Board:
        digits = "".join(text.split())
        if not re.fullmatch("[0-9]{93}", digits):
            count = f"has {len(digits)}" if digits.isascii() and digits.isdigit() else "is not"
            raise NotationError(f"A UTTT board is 93 digits; {shown(text)} {count}.")
        if not re.fullmatch("[012]{81}[0-3]{9}[12][0-9][0-3]", digits):
            raise NotationError(
                "A UTTT board is 81 cells (0-2), 9 boards (0-3), the side to move (1-2), the "
                f"forced board (0-9) and the result (0-3); {shown(text)} has a digit out of range."
            )
        owners = np.empty(81, np.int8)
        owners[_ACTIONS.ravel()] = [int(digit) - 1 for digit in digits[:81]]
        to_move, forced = int(digits[90]) - 1, int(digits[91])
        _check_reachable(owners[_ACTIONS], to_move, forced)
        board = Board(owners, to_move, None if forced == uttt.FREE else _BOARD_CENTRES[forced])
        derived = self.format(self.encode(board))
        for part, span in (("boards", slice(81, 90)), ("result", slice(92, 93))):
            if digits[span] != derived[span]:
                raise _impossible(f"its cells give the {part} {derived[span]}, not {digits[span]}")
        return board


def _check_reachable(cells: np.ndarray, to_move: int, forced: int) -> None:
    """Refuse what no game can lead to. `cells` holds the owner of each [board, cell]."""
    xs, os = int(np.sum(cells == 0)), int(np.sum(cells == 1))
    if xs - os != to_move:
        raise _impossible(f"{'XO'[to_move]} cannot be to move with {xs} X and {os} O marks")
    won = np.array([_has_line(cells == player) for player in (0, 1)])
    if won.all(axis=0).any():
        raise _impossible(f"both players have a line in board {won.all(axis=0).argmax()}")
    if _has_line(won[to_move]):
        raise _impossible(f"{'XO'[to_move]} has won, so cannot be to move")
    closed = won.any(axis=0) | (cells != EMPTY).all(axis=1)
    if forced != uttt.FREE and closed[forced]:
        raise _impossible(f"the forced board {forced} is closed")
    sent_to = (cells == 1 - to_move).any(axis=0)
    if forced != uttt.FREE and not sent_to[forced]:
        raise _impossible(f"no move of {'OX'[to_move]} can have forced board {forced}")
    if forced == uttt.FREE and xs and not (sent_to & closed).any():
        raise _impossible(f"no move of {'OX'[to_move]} can have given a free move")
