"""Ultimate Tic-Tac-Toe's description: uttt.ai's board strings and how it is drawn."""

import re
from collections.abc import Sequence

import numpy as np

from uttt_env.errors import NotationError, shown
from uttt_env.games.description import DRAWN_BLOCK, EMPTY, Board, FileHabits, Game
from uttt_env.kernels import readouts, uttt
from uttt_env.kernels.states import FINISHED

# The action of each [board, cell].
_ACTIONS = np.arange(81).reshape(3, 3, 3, 3).transpose(0, 2, 1, 3).reshape(9, 9)
_BOARD_CENTRES = _ACTIONS[:, 4].tolist()
_DIGIT_CHARACTERS = bytes.maketrans(bytes(range(10)), b"0123456789")
_BOARD_STRING = re.compile("[012]{81}[0-3]{9}[12][0-9][0-3]")
_CODINGAME_HABITS = FileHabits(board_pattern=r"(?:\s*+[0-9]){93}(?![0-9])")
_HABITS = _CODINGAME_HABITS._replace(
    guess_rank=1,
    # Action numbers between spaces are digits too, but cannot go on for so long below 3.
    board_clue=r'[\s"]*+(?:\s*+[012]){40}|"?[0-9]{40}|(?i:evaluatedState)\{[^}]*+\}',
    row_col_twin="uttt-codingame",
)


def _has_line(marks: np.ndarray) -> np.ndarray:
    return uttt.HAS_LINE[marks @ (1 << np.arange(9, dtype=np.int16))] != 0


def _impossible(reason: str) -> NotationError:
    return NotationError(f"Impossible board: {reason}.")


_RULES = (
    "Three marks in a row win a small board, and three small boards in a row win the game. The "
    "cell that you choose within a small board sends your opponent to the small board in the same "
    "place. If that one is won or full, they may play in any open board. If the moves run out "
    "with no row of boards, "
)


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
        ending = "the side with more boards wins." if majority_wins else "it is a draw."
        self.rules_text = _RULES + ending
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

    def parse_all(self, texts: Sequence[str]) -> np.ndarray:
        joined = "".join(map(_checked_digits, texts))
        digits = np.frombuffer(joined.encode(), np.int8).reshape(-1, 93) - ord("0")
        cells, movers, forced = digits[:, :81] - 1, digits[:, 90] - 1, digits[:, 91]
        board_digits = _reachable_boards(cells.reshape(-1, 9, 9), movers, forced)
        owners = cells.take(np.argsort(_ACTIONS, axis=None), axis=1)
        focuses = (None if each == uttt.FREE else _BOARD_CENTRES[each] for each in forced.tolist())
        states = self.encode_all(list(map(Board, owners, movers.tolist(), focuses)))
        result_digits = np.maximum(self.describe(states)[0] - FINISHED + 1, 0)[:, None]
        for part, derived, given in (
            ("boards", board_digits, digits[:, 81:90]),
            ("result", result_digits, digits[:, 92:]),
        ):
            if (is_wrong := (derived != given).any(axis=1)).any():
                right, wrong = ("".join(map(str, each[is_wrong][0])) for each in (derived, given))
                raise _impossible(f"its cells give the {part} {right}, not {wrong}")
        return states


def _checked_digits(text: str) -> str:
    digits = "".join(text.split())
    if _BOARD_STRING.fullmatch(digits):
        return digits
    if not re.fullmatch("[0-9]{93}", digits):
        count = f"has {len(digits)}" if digits.isascii() and digits.isdigit() else "is not"
        raise NotationError(f"A UTTT board is 93 digits; {shown(text)} {count}.")
    raise NotationError(
        "A UTTT board is 81 cells (0-2), 9 boards (0-3), the side to move (1-2), the "
        f"forced board (0-9) and the result (0-3); {shown(text)} has a digit out of range."
    )


def _reachable_boards(cells: np.ndarray, movers: np.ndarray, forced: np.ndarray) -> np.ndarray:
    """The digit of each small board. What no game can lead to is refused.

    `cells` holds the owner of each [position, board, cell].
    """
    rows = np.arange(len(cells))
    marks = np.stack([cells == 0, cells == 1]) @ (1 << np.arange(9, dtype=np.int16))
    xs, os = (np.count_nonzero(cells == player, axis=(1, 2)) for player in (0, 1))
    won = uttt.HAS_LINE[marks] != 0  # [player, position, board]
    won_by_both, is_full = won[0] & won[1], (marks[0] | marks[1]) == 0o777
    is_free, closed = forced == uttt.FREE, won[0] | won[1] | is_full
    # Bit n says that the last player has a mark which sends play to board n.
    sent_to = np.bitwise_or.reduce(marks[1 - movers, rows], axis=1)
    closed_bits, forced_bit = closed @ (1 << np.arange(9)), 1 << forced.astype(np.int16)
    faults = {
        "{mover} cannot be to move with {xs} X and {os} O marks": xs - os != movers,
        "both players have a line in board {shared}": won_by_both.any(axis=1),
        "{mover} has won, so cannot be to move": _has_line(won[movers, rows]),
        "the forced board {forced} is closed": closed_bits & forced_bit != 0,
        "no move of {last} can have forced board {forced}": ~is_free & (sent_to & forced_bit == 0),
        "no move of {last} can have given a free move": (
            is_free & (xs > 0) & (sent_to & closed_bits == 0)
        ),
    }
    for reason, is_faulty in faults.items():
        if is_faulty.any():
            row = is_faulty.argmax()
            players = {"mover": "XO"[movers[row]], "last": "OX"[movers[row]]}
            numbers = {"xs": xs[row], "os": os[row], "shared": won_by_both[row].argmax()}
            raise _impossible(reason.format(**players, **numbers, forced=forced[row]))
    return np.where(won[0], 1, np.where(won[1], 2, 3 * is_full))
