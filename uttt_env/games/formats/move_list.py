"""Plain move lists: a game on each line, perhaps from a board."""

import functools
import itertools
import re
from collections.abc import Iterator

from uttt_env.errors import InputError
from uttt_env.games import notation
from uttt_env.games.description import Game, find_game, guessed_games
from uttt_env.games.formats import move_text, positions
from uttt_env.games.formats.move_text import Moves, read_moves
from uttt_env.games.formats.replay import read_as
from uttt_env.games.formats.results import POINTS
from uttt_env.games.formats.source import TOO_LONG, Entry, Line, TextFile, bad_entry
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


def _moves_and_name(line: str, is_named: bool) -> tuple[str, str]:
    """Unless the file's lines have names as a rule, a name needs a tab or two spaces before it."""
    found = _NAME.search(line)
    if found and (is_named or re.search(r"\t|  ", found["gap"])):
        moves, name = line[: found.start()], found["name"].rstrip(",;\t ").strip('"')
        are_moves = notation.starts_with_move(moves.lstrip('"')) or move_text.numbers_in(moves)
        if are_moves and not _TWO_MOVES.search(name):
            return moves, name
    return line, ""


def _lines(file: TextFile) -> Iterator[Line | Entry]:
    """The lines that hold games, after any that counts them. A wrong count is a bad entry."""
    head = list(itertools.islice(file.content_lines(), move_text.SAMPLE_GAMES))
    lines = file.content_lines()
    if len(head) > 1 and (stated := _COUNT.fullmatch(head[0].text)):
        sizes = {len(move_text.numbers_in(line.text)) for line in head[1:]}
        count = sum(1 for _ in file.content_lines()) - 1
        # Among other numbers, it may be a game of one move.
        if int(stated[1]) == count and 1 not in sizes:
            next(lines)
        elif sizes == {0} and not move_text.named_numbers(file):
            cause = f"It gives the number of games as {stated[1]}, but {count:,} follow."
            yield bad_entry(next(lines).place, cause)
    yield from lines


def entries(file: TextFile, game: str | None) -> Iterator[Entry]:
    lines = _lines(file)
    head = list(itertools.islice(lines, move_text.SAMPLE_GAMES))
    sample = [line.text for line in head if isinstance(line, Line)]
    suffix = file.path.suffix.lower()
    by_suffix = next((g.name for g in guessed_games() if g.habits.board_suffix == suffix), None)
    by_boards = next(filter(None, map(positions.game_of, sample)), by_suffix)
    name = move_text.named_game(file) or game or by_boards
    known = find_game(name) if name else None

    def has_board(text: str) -> bool:
        return by_suffix is not None or positions.starts_with_board(text, known)

    sample = [text for text in sample if not has_board(text)]
    is_named = 2 * sum(bool(_moves_and_name(text, True)[1]) for text in sample) > len(sample)
    moves = [Moves(_moves_and_name(text, is_named)[0]) for text in sample]
    dialect = move_text.choose_dialect(file, moves, name)

    def read(line: str, index: int) -> GameRecord:
        def read_in(game: Game) -> GameRecord:
            if has_board(line):
                return positions.read_line(dialect._replace(game=game), line, index)
            text, opening = _moves_and_name(line, is_named)
            tags = {"Opening": opening} if opening else {}
            return read_moves(dialect._replace(game=game), Moves(text), index=index, tags=tags)

        return read_as(dialect.game, read_in)

    for index, line in enumerate(itertools.chain(head, lines)):
        if isinstance(line, Entry):
            yield line
        elif line.is_too_long:
            yield bad_entry(line.place, TOO_LONG)
        else:
            yield Entry(line.place, functools.partial(read, line.text, index), line.number)


def game_comment(games: set[str]) -> list[str]:
    """The line that names a file's game; none if the file is empty."""
    if len(games) > 1:
        raise InputError(f"One file of this kind cannot mix {' and '.join(sorted(games))}.")
    return [f"{move_text.GAME_COMMENT}{game}\n" for game in games]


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
