"""Plain move lists: a game on each line, perhaps from a board."""

import functools
import itertools
from collections.abc import Iterator

from uttt_env.errors import InputError
from uttt_env.games.description import find_game, guessed_games
from uttt_env.games.formats import move_text, positions
from uttt_env.games.formats.move_text import Dialect, Moves, read_moves
from uttt_env.games.formats.replay import read_as
from uttt_env.games.formats.results import POINTS
from uttt_env.games.formats.source import TOO_LONG, Entry, TextFile, bad_entry
from uttt_env.games.record import GameRecord, has_result


def _read(dialect: Dialect, line: str, has_board: bool, index: int) -> GameRecord:
    if has_board:
        return read_as(
            dialect.game, lambda game: positions.read_line(dialect._replace(game=game), line, index)
        )
    return read_as(
        dialect.game, lambda game: read_moves(dialect._replace(game=game), Moves(line), index=index)
    )


def entries(file: TextFile, game: str | None) -> Iterator[Entry]:
    sample = [line.text for line in itertools.islice(file.content_lines(), move_text.SAMPLE_GAMES)]
    suffix = file.path.suffix.lower()
    by_suffix = next((g.name for g in guessed_games() if g.habits.board_suffix == suffix), None)
    by_boards = next(filter(None, map(positions.game_of, sample)), by_suffix)
    name = move_text.named_game(file) or game or by_boards
    known = find_game(name) if name else None

    def has_board(text: str) -> bool:
        return by_suffix is not None or positions.starts_with_board(text, known)

    moves = [Moves(text) for text in sample if not has_board(text)]
    dialect = move_text.choose_dialect(file, moves, name)
    for index, line in enumerate(file.content_lines()):
        if line.is_too_long:
            yield bad_entry(line.place, TOO_LONG)
        else:
            read = functools.partial(_read, dialect, line.text, has_board(line.text), index)
            yield Entry(line.place, read)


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
