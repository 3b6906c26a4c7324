"""Position files, a board string on each line: OBF for Othello, uttt.ai's digits for UTTT."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from uttt_env.games.description import find_game
from uttt_env.games.formats.move_list import named_game, replayed
from uttt_env.games.formats.source import Entry, content_lines
from uttt_env.games.record import GameRecord


def game_of(line: str) -> str | None:
    """The game whose board string a line looks like, if any."""
    squeezed = "".join(line.split()).strip('"')
    if re.match(r"[0-9]{40}", squeezed):
        return "uttt"
    return "othello" if re.match(r"[-.*XOxo]{30}", squeezed) else None


def _read(game: str, line: str, index: int) -> GameRecord:
    description = find_game(game)
    board = description.format(description.encode(description.parse(line.strip('"'))))
    scores = re.findall(r"\b([A-Za-z][A-Za-z0-9])\s?:\s?([-+]?\d+)", line.partition(";")[2])
    tags = {move.lower(): score for move, score in scores}
    return replayed(description, [], board, index=index, tags=tags)


def entries(path: Path, game: str | None) -> Iterator[Entry]:
    name = named_game(path) or game
    for index, (number, line) in enumerate(content_lines(path)):
        name = name or game_of(line)
        yield Entry(f"line {number}", functools.partial(_read, name or "othello", line, index))
