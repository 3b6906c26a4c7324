"""The ways to write moves as numbers."""

import re
from collections.abc import Sequence

from uttt_env.errors import NotationError
from uttt_env.games import notation
from uttt_env.games.description import Game

# For each numbering, how many numbers make a move.
NUMBERINGS = {"actions": 1, "row col": 2, "board cell": 2, "9*board+cell": 1}
# pandas makes floats of a column that has gaps, and NumPy prints `np.int64(37)` in a list.
_NUMBERS = re.compile(r"(?:[\d\s,;'\"\[\]()]++|(?<=\d)\.0\b|np\.u?int\d++)*+")
_WHOLE_NUMBER = re.compile(r"(?<![\w.])\d+")
_NO_LAST_MOVE = re.compile(r"[\s\[(]*+-1[\s,]++-1(?!\d)")  # CodinGame tells the first player so.


def numbers_in(text: str) -> list[str]:
    """The numbers of a list that holds nothing else."""
    start = found.end() if (found := _NO_LAST_MOVE.match(text)) else 0
    return _WHOLE_NUMBER.findall(text, start) if _NUMBERS.fullmatch(text, start) else []


def actions_of(game: Game, digits: Sequence[str], numbering: str) -> list[int]:
    if too_large := next((each for each in digits if len(each) > 3), None):
        raise NotationError(f"{too_large[:20]} is too large for a move.")
    numbers = list(map(int, digits))
    if NUMBERINGS[numbering] == 1:
        notation.parse_move(game, max(numbers, default=0))  # This refuses one that is out of range.
    if numbering == "actions":
        return numbers
    if "board" in numbering and game.block == game.side:
        raise NotationError(f"{game.name} has no small boards, so no move is {numbering}.")
    if numbering == "9*board+cell":
        pairs = [divmod(number, game.block**2) for number in numbers]
    elif len(numbers) % 2 or max(numbers, default=0) >= game.side:
        raise NotationError(f"Each move must be a pair '{numbering}', from 0 to {game.side - 1}.")
    else:
        pairs = list(zip(numbers[::2], numbers[1::2], strict=True))
    if numbering == "row col":
        return [game.side * row + column for row, column in pairs]
    return [_action_in_board(game, board, cell) for board, cell in pairs]


def _action_in_board(game: Game, board: int, cell: int) -> int:
    """The small boards are counted row by row, and so are the cells within each."""
    board_row, board_column = divmod(board, game.side // game.block)
    row, column = divmod(cell, game.block)
    return game.side * (game.block * board_row + row) + game.block * board_column + column
