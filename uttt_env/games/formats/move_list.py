"""Plain move lists: a game on each line."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uttt_env.errors import InputError
from uttt_env.games import notation
from uttt_env.games.description import GAMES, Game, find_game, winner_of
from uttt_env.games.formats.source import Entry, content_lines, text_lines
from uttt_env.games.record import GameRecord
from uttt_env.kernels.states import FINISHED

GAME_COMMENT = "# game: "


def replayed(game: Game, actions: Any, board: str | None = None, **fields: Any) -> GameRecord:
    """The record of some actions, which are checked."""
    words = game.encode(game.parse(board)) if board else game.start.copy()
    moves, status = notation.replay(game, words, actions)
    ending: Any = "finished" if status >= FINISHED else "unfinished"
    return GameRecord(game.name, moves, winner_of(status), ending, board=board, **fields)


def _read(game: Game, text: str, index: int) -> GameRecord:
    return replayed(game, notation.parse_moves(game, text), index=index)


def named_game(path: Path) -> str | None:
    """The game that a first line such as `# game: uttt` names."""
    first = "".join(next(text_lines(path), (0, ""))[1].lower().split())
    name = first.removeprefix("#game:")
    return name if name != first and name in GAMES else None


def _guess_game(path: Path) -> str:
    """Othello if the first games all read as Othello, UTTT if they all read as UTTT only."""
    sample = [text for _, (_, text) in zip(range(20), content_lines(path), strict=False)]

    def legal_games(name: str) -> int:
        count = 0
        for text in sample:
            try:
                _read(find_game(name), text, 0)
            except InputError:
                continue
            count += 1
        return count

    return max(("othello", "uttt"), key=legal_games)


def entries(path: Path, game: str | None) -> Iterator[Entry]:
    description = find_game(named_game(path) or game or _guess_game(path))
    for index, (number, text) in enumerate(content_lines(path)):
        yield Entry(f"line {number}", functools.partial(_read, description, text, index))


def write(record: GameRecord) -> str:
    if record.board is not None or not record.moves:
        raise InputError(
            "A move list holds only games with moves from the start: write PGN instead."
        )
    names = find_game(record.game).action_names
    return " ".join(names[action] for action in record.moves) + "\n"
