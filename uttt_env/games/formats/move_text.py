"""Which game a file's moves belong to, and whether they are names, actions or `row col` pairs."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from uttt_env.errors import InputError, NotationError, unknown
from uttt_env.games import notation
from uttt_env.games.description import GAMES, Game, find_game, guessed_games
from uttt_env.games.formats.replay import replayed, succeeds
from uttt_env.games.formats.results import parse_result, split_result, with_result
from uttt_env.games.formats.source import TextFile
from uttt_env.games.record import GameRecord

GAME_COMMENT = "# game: "
ACTIONS, PAIRS, BY_BOARD = "actions", "row col", "9*board+cell"  # ways to write moves as numbers
_WAYS = {ACTIONS: "actions?", PAIRS: r"row\W*col(?:umn)?", BY_BOARD: r"9\W*board\W*cell"}
SAMPLE_GAMES = 20  # how many of a file's games decide how it is read
_NUMBERS = re.compile(r"[\d\s,;'\"\[\]()]*+")
_NO_LAST_MOVE = re.compile(r"\A[\s\[(]*+-1[\s,]++-1(?!\d)")  # CodinGame tells the first player so.


class Moves(NamedTuple):
    """One game's moves as a file writes them."""

    text: str
    board: str | None = None


class Dialect(NamedTuple):
    """How a file's moves are read."""

    game: Game
    numbers: str | None = None  # ACTIONS, PAIRS or BY_BOARD; None if only names are moves
    is_game_guessed: bool = False


def _leading_comments(file: TextFile) -> list[tuple[int, str]]:
    comments = itertools.takewhile(lambda line: line.text[0] in "#%", file.lines())
    # A spreadsheet pads a comment with empty cells.
    return [(line.number, line.text.lower().rstrip(",; \t")) for line in comments]


def named_game(file: TextFile) -> str | None:
    """The game that a leading comment such as `# game: uttt` names."""
    for number, comment in _leading_comments(file):
        if named := re.fullmatch(r"#\s*game\s*:\s*([^\W\d]\S*)", comment):
            if named[1] not in GAMES:
                raise InputError(f"{file.path}, line {number}: {unknown('game', named[1], GAMES)}")
            return named[1]
    return None


def named_numbers(file: TextFile) -> str | None:
    """What a leading comment such as `# moves: actions` says that numbers are."""
    for _, comment in _leading_comments(file):
        for way, spelling in _WAYS.items():
            if re.fullmatch(rf"#\s*moves\s*:\s*{spelling}", comment):
                return way
    return None


def numbers_in(text: str) -> list[str]:
    """The numbers of a list that holds nothing else, but perhaps a result."""
    text = _NO_LAST_MOVE.sub("", split_result(text)[0])
    return re.findall(r"\d+", text) if _NUMBERS.fullmatch(text) else []


def _actions_of(game: Game, digits: list[str], numbers: str) -> list[int]:
    if too_large := next((each for each in digits if len(each) > 3), None):
        raise NotationError(f"{too_large[:20]} is too large for a move.")
    values = list(map(int, digits))
    if numbers == ACTIONS:
        return notation.parse_moves(game, values)
    if numbers == BY_BOARD:
        return [_action_by_board(game, number) for number in notation.parse_moves(game, values)]
    if len(values) % 2 or max(values) >= game.side:
        raise NotationError(f"Each move must be a row and a column, from 0 to {game.side - 1}.")
    return [game.side * row + column for row, column in zip(values[::2], values[1::2], strict=True)]


def _action_by_board(game: Game, number: int) -> int:
    """uttt.ai counts the small boards row by row, and within each its cells."""
    if game.block == game.side:
        raise NotationError(f"{game.name} has no small boards, so no move is {BY_BOARD}.")
    board, cell = divmod(number, game.block**2)
    board_row, board_column = divmod(board, game.side // game.block)
    row, column = divmod(cell, game.block)
    return game.side * (game.block * board_row + row) + game.block * board_column + column


def read_moves(dialect: Dialect, moves: Moves, **fields: Any) -> GameRecord:
    """The record of one game's moves, with any result that follows them."""
    game, (text, result) = dialect.game, split_result(moves.text)
    if dialect.numbers and (digits := numbers_in(text)):
        actions = _actions_of(game, digits, dialect.numbers)
    else:
        actions = notation.parse_moves(game, text)
    record = replayed(game, actions, moves.board, **fields)
    if dialect.is_game_guessed and dialect.numbers == PAIRS and record.ending == "finished":
        _check_same_winner_in_twin(game, record)
    return with_result(record, parse_result(result))


def _check_same_winner_in_twin(game: Game, record: GameRecord) -> None:
    twin = game.habits.row_col_twin
    if twin and replayed(find_game(twin), record.moves).winner != record.winner:
        raise InputError(
            f"This is a draw in {game.name}, and a win in {twin}. Start the file with "
            f"'{GAME_COMMENT}{game.name}' or '{GAME_COMMENT}{twin}'."
        )


def choose_dialect(file: TextFile, sample: Sequence[Moves], game: str | None) -> Dialect:
    """The dialect that the header lines state, or else the one that the first games fit."""
    numbers = named_numbers(file)
    numeric = [moves for moves in sample if numbers_in(moves.text)]
    named = [moves for moves in sample if notation.count_move_names(moves.text)]
    if len(numeric) <= len(named):  # A lone number among names is a count or a year.
        return Dialect(find_game(game) if game else _guess_game(sample), numbers)

    games = [find_game(game)] if game else guessed_games()
    dialects = [
        Dialect(each, way)
        for each in games
        for way in ([numbers] if numbers else (ACTIONS, PAIRS))
        if numbers or way == ACTIONS or each.habits.has_row_col_moves
    ]
    if not numbers:
        dialects += [Dialect(each, BY_BOARD) for each in games if each.block < each.side]
    fits = {each: sum(succeeds(read_moves, each, moves) for moves in numeric) for each in dialects}
    best = [each for each in dialects if fits[each] == max(fits.values())]
    if not any(fits.values()):  # Whatever gets furthest gives the most useful error.
        likeliest = max(dialects, key=lambda each: _legal_numbers(each, numeric[0]))
        paired = (Dialect(each, PAIRS) for each in guessed_games() if each.habits.has_row_col_moves)
        in_pairs = max(_legal_numbers(each, numeric[0]) for each in paired)
        is_in_pairs = not numbers and in_pairs > max(2, _legal_numbers(likeliest, numeric[0]))
        return likeliest._replace(numbers=PAIRS) if is_in_pairs else likeliest
    # Numbers are taken by board only if more games are legal that way than in any other.
    best = [each for each in best if each.numbers != BY_BOARD] or best
    if len(best) > 1:
        raise _ambiguous(file, best)
    if not numbers:
        _check_not_a_move_a_line(file, best[0], numeric)
    return best[0]._replace(is_game_guessed=not game)


def _legal_numbers(dialect: Dialect, moves: Moves) -> int:
    """How far into a list's first ten numbers the moves are legal."""
    digits = numbers_in(moves.text)[:10]
    starts = (moves._replace(text=" ".join(digits[:count])) for count in range(len(digits) + 1))
    return max(
        (count for count, start in enumerate(starts) if succeeds(read_moves, dialect, start)),
        default=0,
    )


def _ambiguous(file: TextFile, dialects: Sequence[Dialect]) -> InputError:
    games = dict.fromkeys(f"'{GAME_COMMENT}{each.game.name}'" for each in dialects)
    ways = dict.fromkeys(f"'# moves: {each.numbers}'" for each in dialects)
    lines = [f"a line {' or '.join(choices)}" for choices in (games, ways) if len(choices) > 1]
    return InputError(
        f"{file.path}: its numbers are legal moves in more than one way. "
        f"Start the file with {', and '.join(lines)}."
    )


def _check_not_a_move_a_line(file: TextFile, dialect: Dialect, sample: Sequence[Moves]) -> None:
    """A bot's transcript of one game would otherwise read as many games of one move."""
    size = 2 if dialect.numbers == PAIRS else 1
    moves = [digits for each in sample if len(digits := numbers_in(each.text)) == size]
    one_game = Moves(" ".join(itertools.chain(*moves)))
    ways = [dialect, dialect._replace(numbers=BY_BOARD)] if size == 1 else [dialect]
    if len(moves) == len(sample) > 1 and any(succeeds(read_moves, way, one_game) for way in ways):
        raise InputError(
            f"{file.path} may be one game with a move on each line. If so, put its moves on one "
            f"line. If each line is a game, start the file with '# moves: {dialect.numbers}'."
        )


def _guess_game(sample: Sequence[Moves]) -> Game:
    """The game in which the named moves go on legally for longest."""

    def legal_moves(game: Game) -> int:
        count, dialect = 0, Dialect(game)
        for moves in sample:
            names = re.findall("[a-z][0-9]", moves.text.lower())[:10]
            with contextlib.suppress(InputError):
                for length in range(len(names)):
                    read_moves(dialect, moves._replace(text="".join(names[: length + 1])))
                    count += 1
        return count

    return max(guessed_games(), key=legal_moves)
