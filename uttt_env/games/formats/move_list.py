"""Plain move lists: a game on each line, perhaps from a board, as in OBF and Edax's files."""

import itertools
import re

from uttt_env.errors import InputError, NotationError
from uttt_env.games import notation
from uttt_env.games.description import GAMES, Game, find_game, game_of_board
from uttt_env.games.formats.move_text import SAMPLE_GAMES, GameText, TextReader
from uttt_env.games.formats.numberings import NUMBERINGS, numbers_in
from uttt_env.games.formats.replay import POINTS, readable
from uttt_env.games.formats.source import Contents, TextFile, check_length
from uttt_env.games.record import GameRecord, has_result

# An opening's name starts with a word. One that has two moves in a row is moves with a slip.
_NAME = re.compile(
    r"""
    (?<=[\w\])"']) (?P<gap> [\s,;:=-]++ )
    (?! (?:pass|pa|ps)++ (?:\b|[a-z]\d) )
    (?P<name> ["'(]? [^\W\d_] (?:[^\W\d]|[-'.]) (?!\d) .* )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_TWO_MOVES = re.compile(r"\b(?:[a-i][1-9][\s,\d.]*+){2}", re.IGNORECASE)
_COUNT = re.compile(r"([1-9][0-9]{0,6})[,;\s]*")
_SCORE = re.compile(r"\b([A-Za-z][A-Za-z0-9])\s?:\s?([-+]?\d+)")
# Between semicolons, what is no move: nothing, words, or the position's own score.
_REMARK = re.compile(r"[\s,-]*+|\s*+(?:(?!pa|ps)[^\W\d]{3}.*|[-+][\d.]++\s*+)", re.IGNORECASE)
_DATA_POINT = re.compile(
    r"evaluatedState\{\s*+(?P<board>\d*+)(?P<evaluatedState>[^}]*+)\}"
    r"(?:\s*+evaluatedActions\{(?P<evaluatedActions>[^}]*+)\})?",
    re.IGNORECASE,
)


def _starts_with_moves(text: str) -> bool:
    return notation.starts_with_move(text) or bool(numbers_in(text))


def _split_moves(line: str, is_named: bool) -> GameText:
    """Unless the file's lines have names as a rule, a name needs a tab or two spaces before it."""
    found = _NAME.search(line)
    if found and (is_named or re.search(r"\t|  ", found["gap"])):
        moves, name = line[: found.start()], found["name"].rstrip(",;\t ").strip('"')
        if _starts_with_moves(moves) and not _TWO_MOVES.search(name):
            return GameText(moves, tags={"Opening": name})
    return GameText(line)


def _starts_with_board(line: str, game: Game | None) -> bool:
    """Whether a line is meant to start with a board, though perhaps with a slip in it."""
    if game_of_board(line):
        return True
    if game is None or game.habits.board_pattern:
        return False
    head = line.partition(";")[0].strip('" ')
    return bool(readable(game.parse_all, [[head]])) or not _starts_with_moves(head)


def _split_board(line: str, game: Game) -> GameText:
    """A line's board, and the moves that follow it or its tags, such as OBF's scores."""
    if point := _DATA_POINT.fullmatch(line):
        tags = {name: text.strip() for name, text in point.groupdict().items() if text}
        return GameText("", tags.pop("board", line), tags)
    line = line.replace('"', "")  # A spreadsheet puts them round a cell.
    start = re.match(game.habits.board_pattern or "[^;]*", line)
    if not start or re.match(r"[-.*XOxo]", line[start.end() :]):
        return GameText("", line.partition(";")[0])  # The game's parser will say what is wrong.
    board, rest = start[0].strip(), line[start.end() :]
    if scores := _SCORE.findall(rest):
        return GameText("", board, {move.lower(): score for move, score in scores})
    fields = [field for field in rest.split(";") if not _REMARK.fullmatch(field)]
    if len(fields) > 1:
        raise InputError(
            "What follows the board may be moves that were played, or moves to choose from. "
            "Join played moves by spaces, and put a % before anything else."
        )
    return GameText("".join(fields), board)


def contents(file: TextFile, game: str, numbering: str) -> Contents:
    lines = file.content_lines()
    head = [text for _, text in itertools.islice(file.content_lines(), SAMPLE_GAMES)]
    wrong_count = ""
    if len(head) > 1 and (stated := _COUNT.fullmatch(head[0])):
        sizes = {len(numbers_in(text)) for text in head[1:]}
        count = sum(1 for _ in file.content_lines()) - 1
        if int(stated[1]) == count and 1 not in sizes:  # Among lone numbers, it is a move.
            head, lines = head[1:], itertools.islice(lines, 1, None)
        elif sizes == {0} and not (numbering or file.stated("moves", NUMBERINGS)):
            head = head[1:]
            wrong_count = f"It gives the number of games as {stated[1]}, but {count:,} follow."
    game = file.stated("game", GAMES) or game or next(filter(None, map(game_of_board, head)), "")
    is_named = 2 * sum(bool(_split_moves(text, True).tags) for text in head) > len(head)

    def split(line: str) -> GameText:
        if _starts_with_board(check_length(line), GAMES.get(game)):
            return _split_board(line, GAMES[game or game_of_board(line)])
        return _split_moves(line, is_named)

    reader = TextReader(file, readable(split, head), game, numbering)

    def read(line: str, index: int) -> GameRecord:
        if wrong_count and not index:
            raise InputError(wrong_count)
        try:
            return reader.read(split(line), index)
        except NotationError as error:  # Any file that is in no other format ends up here.
            hint = "" if index else " If this is a CSV file, name its column of moves 'moves'."
            raise NotationError(f"{error}{hint}") from None

    return Contents(lines, read, is_move_list=True)


def game_comment(games: set[str]) -> list[str]:
    """The line that names a file's game; none if the file is empty."""
    if len(games) > 1:
        raise InputError(f"One file of this kind cannot mix {' and '.join(sorted(games))}.")
    return [f"# game: {game}\n" for game in games]


def write(record: GameRecord) -> str:
    is_decided_early = record.ending == "unfinished" and has_result(record)
    if record.ending == "forfeit" or not (record.moves or (record.board and not is_decided_early)):
        raise InputError("A move list cannot hold a forfeit or no moves: write PGN instead.")
    names = find_game(record.game).action_names
    words = [names[action] for action in record.moves]
    if is_decided_early:
        words.append(POINTS[record.winner])
    board = f"{record.position(0).board_string()};" if record.board else ""  # as Edax writes it
    return board + " ".join(words) + "\n"
