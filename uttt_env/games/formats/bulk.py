"""The last positions of many lines of a move list at once, for files of a million starts."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from uttt_env.errors import InputError
from uttt_env.games.description import Game
from uttt_env.games.position import Position
from uttt_env.games.position_batch import (
    BatchArrays,
    PositionBatch,
    batch_from_arrays,
    join_batches,
)

_MOVES = r"(?:[a-zA-Z][0-9][ ,]*+)++"
_SCORES = r"(?: *+;(?: *+[a-zA-Z][0-9]:[-+]?[0-9]++)?)*+"
_BOARD = r"[^; \n]++(?: \w)?"  # It may not be one: the game's parser decides.
# It matches every line once. Its groups are all empty for a line that is not plain.
_LINE = re.compile(rf"^(?:({_MOVES})|({_BOARD})(?:{_SCORES}| *+; *+({_MOVES}))|.*)$", re.MULTILINE)


def last_positions(
    game: Game, lines: Sequence[str], read_row: Callable[[int], Position]
) -> PositionBatch:
    """Lines that hold only a board, moves' names, or both, are read together. Any other is left
    to `read_row`. So is every line if one is wrong, since only that can say what is wrong."""
    fields = _LINE.findall("\n".join(lines))
    is_plain = np.array(list(map(any, fields)))
    plain = list(filter(any, fields))
    try:
        origins = _origins(game, [board for _, board, _ in plain])
        parts = [_played(game, origins, [alone or after_board for alone, _, after_board in plain])]
    except InputError:
        return PositionBatch(map(read_row, range(len(lines))))
    if len(others := np.flatnonzero(~is_plain)) == 0:
        return parts[0]
    parts.append(PositionBatch(map(read_row, others.tolist())))
    return join_batches(parts)[np.argsort(np.concatenate([np.flatnonzero(is_plain), others]))]


def _origins(game: Game, boards: Sequence[str]) -> np.ndarray:
    origins = np.repeat(game.start, len(boards), axis=0)
    if given := list(filter(None, boards)):
        origins[np.array(list(map(bool, boards)))] = game.parse_all(given)
    return origins


def _played(game: Game, origins: np.ndarray, texts: Sequence[str]) -> PositionBatch:
    """Play each text's moves from its origin, a ply of all the games at a time."""
    names = "\n".join([*texts, ""]).lower().encode().translate(None, b" ,")
    is_line_end = np.frombuffer(names, np.uint8) == ord("\n")
    characters = np.frombuffer(names.replace(b"\n", b""), np.int8)
    columns, rows = characters[::2] - ord("a"), characters[1::2] - ord("1")
    if ((columns >= game.side) | (rows >= game.side) | (rows < 0)).any():
        raise InputError("A move is off the board.")
    actions = game.side * rows.astype(np.int64) + columns
    ends = (np.flatnonzero(is_line_end) - np.arange(len(texts))) // 2  # of each game, in `actions`
    upcoming = ends - np.diff(ends, prepend=0)

    states, plies = origins.copy(), np.zeros(len(texts), np.uint8)
    moves = np.zeros((len(texts), game.max_plies), np.uint8)
    while len(going := np.flatnonzero(upcoming < ends)):
        current, chosen = states[going], actions[upcoming[going]]
        masks = game.masks(current).view(bool)
        must_pass = np.zeros(len(going), bool)
        if game.pass_action is not None:
            must_pass = masks[:, game.pass_action]
            chosen[must_pass] = game.pass_action
        if not masks[np.arange(len(going)), chosen].all():
            raise InputError("A move is illegal.")
        game.play(states, going, chosen)
        moves[going, plies[going]] = chosen
        plies[going] += 1
        upcoming[going] += ~must_pass
    return batch_from_arrays(game, BatchArrays(states, origins, moves, plies))
