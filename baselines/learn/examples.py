"""Training examples: whole games, with what a teacher saw at every ply."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from uttt_env.errors import InputError
from uttt_env.files import check_file, check_format, write_atomically
from uttt_env.games.description import Game, find_game
from uttt_env.games.record import GameRecord
from uttt_env.kernels.states import ILLEGAL

FORMAT, VERSION = "uttt-env shard", 1
_MAX_BYTES = 2**31


@dataclass(frozen=True, eq=False)
class Examples:
    """One entry for each game in `boards` and `lengths`; one for each position in the rest."""

    game: Game
    boards: np.ndarray  # str: the board that a game starts from, or "" for the usual start
    lengths: np.ndarray  # int64
    actions: np.ndarray  # uint8: the move played
    policies: np.ndarray  # (positions, actions) float16: the teacher's visit shares
    results: np.ndarray  # int8: the game's result for the player to move
    values: np.ndarray  # float32, from -1 to 1: that result blended with later search values
    states: np.ndarray  # (positions, words) uint64; not stored, but replayed from the actions

    def __len__(self) -> int:
        return len(self.actions)

    def game_numbers(self) -> np.ndarray:
        """For each position, the number of its game."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def plies(self) -> np.ndarray:
        """For each position, how many moves of its game came before it."""
        return np.arange(len(self)) - np.repeat(
            np.cumsum(self.lengths) - self.lengths, self.lengths
        )

    def save(self, path: Path, with_observations: bool) -> None:
        arrays = {name: getattr(self, name) for name in _STORED}
        arrays |= {"format": FORMAT, "version": VERSION, "game": self.game.name}
        buffer = io.BytesIO()
        if with_observations:
            seen = self.game.observations(self.states), self.game.masks(self.states)
            np.savez_compressed(buffer, observations=seen[0], masks=seen[1], **arrays)
        else:
            np.savez(buffer, **arrays)
        write_atomically(path, buffer.getvalue())


_STORED = [field.name for field in fields(Examples)][1:-1]


def join(parts: Sequence[Examples]) -> Examples:
    columns = (np.concatenate([getattr(p, name) for p in parts]) for name in (*_STORED, "states"))
    return Examples(parts[0].game, *columns)


def starting_states(game: Game, boards: Sequence[str] | np.ndarray) -> np.ndarray:
    return np.concatenate([game.encode(game.parse(b)) if b else game.start for b in boards])


def examples_of_records(records: Sequence[GameRecord]) -> Examples:
    """Games whose own moves and results are the targets."""
    game, boards = find_game(records[0].game), np.array([record.board or "" for record in records])
    lengths = np.array([len(record.moves) for record in records])
    actions = np.concatenate([record.moves for record in records]).astype(np.uint8)
    states = _replay(game, boards, lengths, actions)
    winners = np.repeat(
        [-1 if record.winner is None else record.winner for record in records], lengths
    )
    results = np.select([winners < 0, winners == game.describe(states)[1]], [0, 1], -1)
    return Examples(
        game=game,
        boards=boards,
        lengths=lengths,
        actions=actions,
        policies=np.eye(game.action_count, dtype=np.float16)[actions],
        results=results.astype(np.int8),
        values=results.astype(np.float32),
        states=states,
    )


def load_examples(path: Path) -> Examples:
    try:
        with check_file(path, _MAX_BYTES).open("rb") as file, np.load(file) as stored:
            check_format(path, stored, FORMAT, VERSION)
            game, arrays = find_game(str(stored["game"])), {name: stored[name] for name in _STORED}
        states = _replay(game, arrays["boards"], arrays["lengths"], arrays["actions"])
        shapes = [arrays[name].shape for name in ("policies", "results", "values")]
        if shapes != [(len(states), game.action_count), (len(states),), (len(states),)]:
            raise ValueError("its arrays differ in length")
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return Examples(game, **arrays, states=states)


def _replay(game: Game, boards: np.ndarray, lengths: np.ndarray, actions: np.ndarray) -> np.ndarray:
    current, firsts = starting_states(game, boards), np.cumsum(lengths) - lengths
    if len(lengths) != len(boards) or lengths.min() < 0 or lengths.sum() != len(actions):
        raise ValueError("its games and moves do not add up")
    states = np.empty((len(actions), current.shape[1]), np.uint64)
    for ply in range(lengths.max()):
        rows = np.flatnonzero(lengths > ply)
        states[firsts[rows] + ply] = current[rows]
        if (
            game.play(current, rows, actions[firsts[rows] + ply].astype(np.int64)) == ILLEGAL
        ).any():
            raise ValueError("it holds an illegal move")
    return states
