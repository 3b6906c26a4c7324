"""Lines that start with a board, such as OBF, Edax's games and uttt.ai's digits."""

import re

from uttt_env.errors import InputError
from uttt_env.games import notation
from uttt_env.games.description import Game, guessed_games
from uttt_env.games.formats.numberings import numbers_in
from uttt_env.games.formats.replay import succeeds

_SCORE = re.compile(r"\b([A-Za-z][A-Za-z0-9])\s?:\s?([-+]?\d+)")
# Between semicolons, what is no move: nothing, words, or the position's own score.
_REMARK = re.compile(r"[\s,-]*+|\s*+(?:(?!pa|ps)[^\W\d]{3}.*|[-+][\d.]++\s*+)", re.IGNORECASE)
_DATA_POINT = re.compile(
    r"evaluatedState\{\s*+(?P<board>\d*+)(?P<evaluatedState>[^}]*+)\}"
    r"(?:\s*+evaluatedActions\{(?P<evaluatedActions>[^}]*+)\})?",
    re.IGNORECASE,
)


def game_of(line: str) -> str | None:
    """The game whose board a line seems to start with, in a file that names no game."""
    for game in guessed_games():
        if game.habits.board_clue and re.match(game.habits.board_clue, line):
            return game.name
    return None


def starts_with_board(line: str, game: Game | None) -> bool:
    """Whether a line is meant to start with a board, though perhaps with a slip in it."""
    if game_of(line):
        return True
    if game is None or game.habits.board_pattern:
        return False
    head = line.partition(";")[0].strip('" ')
    return succeeds(game.parse, head) or not (notation.starts_with_move(head) or numbers_in(head))


def standard_form(game: Game, board: str) -> str:
    return game.format(notation.parse_board(game, board))


def split_line(game: Game, line: str) -> tuple[str, str, dict[str, str]]:
    """A line's board, the text of the moves that follow it, and its tags, such as OBF's scores."""
    if point := _DATA_POINT.fullmatch(line):
        tags = {name: text.strip() for name, text in point.groupdict().items() if text}
        return tags.pop("board", line), "", tags
    line = line.replace('"', "")  # A spreadsheet puts them round a cell.
    start = re.match(game.habits.board_pattern or "[^;]*", line)
    if not start or re.match(r"[-.*XOxo]", line[start.end() :]):
        return line.partition(";")[0], "", {}  # The game's parser will say what is wrong with it.
    board, rest = start[0].strip(), line[start.end() :]
    if scores := _SCORE.findall(rest):
        return board, "", {move.lower(): score for move, score in scores}
    fields = [field for field in rest.split(";") if not _REMARK.fullmatch(field)]
    if len(fields) > 1:
        raise InputError(
            "What follows the board may be moves that were played, or moves to choose from. "
            "Join played moves by spaces, and put a % before anything else."
        )
    return board, "".join(fields), {}
