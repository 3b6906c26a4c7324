"""Plain move lists: a game on each line."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uttt_env.errors import InputError, unknown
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
    """The game that a leading comment such as `# game: uttt` names."""
    for number, line in itertools.takewhile(lambda pair: pair[1][0] in "#%", text_lines(path)):
        if named := re.fullmatch(r"#\s*game\s*:\s*([^\W\d]\S*)", line.lower()):
            if named[1] not in GAMES:
                raise InputError(f"{path}, line {number}: {unknown('game', named[1], GAMES)}")
            return named[1]
    return None


def _guess_game(path: Path) -> str:
    """Whichever of Othello and UTTT the first lines go on legally for longer in."""
    sample = [text for _, text in itertools.islice(content_lines(path), 20)]

    def legal_moves(name: str) -> int:
        count = 0
        for text in sample:
            moves = re.findall("[a-z][0-9]", text.lower())[:10]
            with contextlib.suppress(InputError):
                for length in range(len(moves)):
                    _read(find_game(name), "".join(moves[: length + 1]), 0)
                    count += 1
        return count

    return max(("othello", "uttt"), key=legal_moves)


def entries(path: Path, game: str | None) -> Iterator[Entry]:
    description = find_game(named_game(path) or game or _guess_game(path))
    for index, (number, text) in enumerate(content_lines(path)):
        yield Entry(f"line {number}", functools.partial(_read, description, text, index))


def write(record: GameRecord) -> str:
    if record.board is not None or record.ending == "forfeit" or not record.moves:
        raise InputError(
            "A move list cannot hold a start board, a forfeit or no moves: write PGN instead."
        )
    names = find_game(record.game).action_names
    return " ".join(names[action] for action in record.moves) + "\n"
