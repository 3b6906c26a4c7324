"""Plain move lists: a game on each line, perhaps from a board."""

import functools
import itertools
import re
from collections.abc import Iterator

from uttt_env.errors import InputError, NotationError
from uttt_env.games import notation
from uttt_env.games.description import GAMES, Game, find_game
from uttt_env.games.formats import positions
from uttt_env.games.formats.move_text import SAMPLE_GAMES, GameText, TextReader
from uttt_env.games.formats.numberings import NUMBERINGS, numbers_in
from uttt_env.games.formats.replay import succeeds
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
        are_moves = notation.starts_with_move(moves.lstrip('"')) or numbers_in(moves)
        if are_moves and not _TWO_MOVES.search(name):
            return moves, name
    return line, ""


def _lines(file: TextFile, is_numbered: bool) -> Iterator[Line | Entry]:
    """The lines that hold games, after any that counts them. A wrong count is a bad entry."""
    head = list(itertools.islice(file.content_lines(), SAMPLE_GAMES))
    lines = file.content_lines()
    if len(head) > 1 and (stated := _COUNT.fullmatch(head[0].text)):
        sizes = {len(numbers_in(line.text)) for line in head[1:]}
        count = sum(1 for _ in file.content_lines()) - 1
        # Among other numbers, it may be a game of one move.
        if int(stated[1]) == count and 1 not in sizes:
            next(lines)
        elif sizes == {0} and not is_numbered:
            cause = f"It gives the number of games as {stated[1]}, but {count:,} follow."
            yield bad_entry(next(lines).place, cause)
    yield from lines


def _split(line: str, game: Game | None, is_named: bool) -> GameText:
    if positions.starts_with_board(line, game):
        board, moves, tags = positions.split_line(game or GAMES[str(positions.game_of(line))], line)
        return GameText(moves, board, tags=tags)
    moves, opening = _moves_and_name(line, is_named)
    return GameText(moves, tags={"Opening": opening} if opening else {})


def entries(file: TextFile, game: str | None, numbering: str | None) -> Iterator[Entry]:
    lines = _lines(file, is_numbered=bool(numbering or file.stated("moves", NUMBERINGS)))
    head = list(itertools.islice(lines, SAMPLE_GAMES))
    texts = [line.text for line in head if isinstance(line, Line)]
    name = (
        file.stated("game", GAMES) or game or next(filter(None, map(positions.game_of, texts)), "")
    )
    is_named = 2 * sum(bool(_moves_and_name(text, True)[1]) for text in texts) > len(texts)
    split = functools.partial(_split, game=GAMES.get(name), is_named=is_named)
    reader = TextReader(
        file, [split(text) for text in texts if succeeds(split, text)], name, numbering
    )

    def read(line: str, index: int) -> GameRecord:
        try:
            return reader.read(split(line), index)
        except NotationError as error:
            if index:
                raise
            # Any file that is in no other format ends up here.
            raise NotationError(
                f"{error} If this is a CSV file, name its column of moves 'moves'."
            ) from None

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
