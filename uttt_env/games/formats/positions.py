"""Lines that start with a board, such as OBF, Edax's games and uttt.ai's digits."""

import re

from uttt_env.errors import InputError
from uttt_env.games import notation
from uttt_env.games.description import Game, guessed_games
from uttt_env.games.formats.move_text import ACTIONS, Dialect, Moves, numbers_in, read_moves
from uttt_env.games.formats.replay import succeeds
from uttt_env.games.formats.results import split_result
from uttt_env.games.record import GameRecord

_SCORE = re.compile(r"\b([A-Za-z][A-Za-z0-9])\s?:\s?([-+]?\d+)")
_SCORED_MOVE = re.compile(r"\b(?:[a-z][a-z0-9]|pass)\s?:", re.IGNORECASE)
_TWO_MOVES = re.compile(r"[\s\d.]*+(?:[a-z][0-9][\s,]*+){2}", re.IGNORECASE)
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


def read_line(dialect: Dialect, line: str, index: int) -> GameRecord:
    """A board, and the moves or the moves' scores that follow it."""
    if point := _DATA_POINT.fullmatch(line):
        tags = {name: text.strip() for name, text in point.groupdict().items() if text}
        board = standard_form(dialect.game, tags.pop("board", ""))
        return read_moves(dialect, Moves("", board), index=index, tags=tags)

    pattern = dialect.game.habits.board_pattern or '[^;"]*[^;"\\s]'
    start = re.match(f'"?(?P<board>{pattern})"?', line)
    attached, *fields = line[start.end() :].strip('"').split(";") if start else [""]
    if not start or (attached.strip() and not _is_moves(dialect, attached)):
        board = standard_form(dialect.game, line.strip('"'))  # This says what is wrong with it.
    else:
        board = standard_form(dialect.game, start["board"])
    tags = {move.lower(): score for move, score in _SCORE.findall(";".join(fields))}
    text = " ".join([attached, *_fields_of_moves(dialect, board, fields)])
    return read_moves(dialect, Moves(text, board), index=index, tags=tags)


def _is_moves(dialect: Dialect, text: str) -> bool:
    """Whether text is meant as moves, though perhaps with a slip in it. Other text is a remark."""
    if not text.strip("- "):
        return False
    if numbers_in(text):
        return dialect.numbers is not None
    return bool(notation.count_move_names(split_result(text)[0]) or _TWO_MOVES.match(text))


def _fields_of_moves(dialect: Dialect, board: str, fields: list[str]) -> list[str]:
    """Of the fields between semicolons, those that hold the game's moves."""
    unscored = [field for field in fields if not _SCORED_MOVE.search(field)]
    as_actions = Dialect(dialect.game, ACTIONS)
    for field in unscored if dialect.numbers is None else ():
        if len(numbers_in(field)) > 1 and succeeds(read_moves, as_actions, Moves(field, board)):
            raise InputError(
                "The numbers after the board may be moves. If they are, start the file with "
                f"'# moves: {ACTIONS}'. If not, put a % before them."
            )
    found = [field for field in unscored if _is_moves(dialect, field)]
    # OBF lists the moves that are open to the player, as in `G8; H1;`, most often with scores.
    are_choices = len(found) > 1 and all(
        succeeds(read_moves, dialect, Moves(field, board)) for field in found
    )
    return [] if are_choices or len(unscored) < len(fields) else found
