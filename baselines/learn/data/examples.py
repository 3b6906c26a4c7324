"""Training examples: whole games, with what a teacher saw at every ply."""

import contextlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from baselines.learn.data.arrays import Columns, as_arrays
from uttt_env.errors import InputError
from uttt_env.files import check_file, check_format, write_atomically
from uttt_env.games.description import Game, find_game
from uttt_env.games.position import position
from uttt_env.games.record import GameRecord
from uttt_env.kernels.states import ILLEGAL

FORMAT, VERSION = "uttt-env shard", 2
_MAX_BYTES = 2**31
_PER_GAME = ("boards", "lengths")
_STORED = ("actions", "policies", "results", "values", "root_values", "is_random")
_ADDED_IN_VERSION_2 = ("root_values", "is_random")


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
    ends: np.ndarray  # likewise: the last state of each position's game
    # Version 1 of the shard did not store these.
    root_values: np.ndarray | None  # float32, from -1 to 1; NaN if the teacher has no values
    is_random: np.ndarray | None  # bool: whether the move was one of the opening's random ones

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

    def columns(self, first_game: int = 0) -> Columns:
        named = {name: getattr(self, name) for name in (*_STORED, "states", "ends")}
        known = {name: column for name, column in named.items() if column is not None}
        return known | {"games": first_game + self.game_numbers()}

    def save(self, path: Path, for_users: bool) -> None:
        """A user's shard has all the arrays of a data set. Otherwise it is small and quick."""
        arrays: dict[str, Any] = {"format": FORMAT, "version": VERSION, "game": self.game.name}
        arrays |= {name: getattr(self, name) for name in (*_PER_GAME, *_STORED)}
        buffer = io.BytesIO()
        if for_users:
            arrays |= as_arrays(self.game, self.columns())
            del arrays["games"]
            np.savez_compressed(buffer, **arrays)
        else:
            arrays["policies"] = self.policies[self.game.masks(self.states).view(bool)]
            np.savez(buffer, **arrays)
        write_atomically(path, buffer.getvalue())


def join(parts: Sequence[Examples]) -> Examples:
    joined: dict[str, Any] = {}
    for name in (*_PER_GAME, *_STORED, "states", "ends"):
        columns = [getattr(part, name) for part in parts]
        joined[name] = None if any(each is None for each in columns) else np.concatenate(columns)
    return Examples(parts[0].game, **joined)


def starting_states(game: Game, boards: Sequence[str] | np.ndarray) -> np.ndarray:
    return np.concatenate([game.encode(game.parse(b)) if b else game.start for b in boards])


def examples_of_records(records: Sequence[GameRecord]) -> Examples:
    """Games whose own moves and results are the targets."""
    game, boards = find_game(records[0].game), np.array([record.board or "" for record in records])
    lengths = np.array([len(record.moves) for record in records])
    actions = np.concatenate([record.moves for record in records]).astype(np.uint8)
    states, ends = _replay(game, boards, lengths, actions)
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
        ends=ends,
        root_values=np.full(len(actions), np.nan, np.float32),
        is_random=np.zeros(len(actions), bool),
    )


def probe_columns(game: Game, count: int) -> Columns:
    """`count` positions of one fixed game, with made-up but possible targets."""
    examples = examples_of_records([GameRecord.from_position(position(game.name).playout(seed=0))])
    columns = examples.columns() | {"is_random": examples.plies() < game.opening_plies}
    rng, masks = np.random.RandomState(0), game.masks(examples.states)
    weights = masks * rng.exponential(size=masks.shape)
    columns["policies"] = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float16)
    columns["results"] = rng.randint(-1, 2, len(masks), np.int8)
    for name in ("values", "root_values"):
        columns[name] = rng.uniform(-1, 1, len(masks)).astype(np.float32)
    return {name: column[np.arange(count) % len(examples)] for name, column in columns.items()}


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """A shard's arrays, each of which is read when it is asked for."""
    try:
        with check_file(path, _MAX_BYTES).open("rb") as file, np.load(file) as stored:
            check_format(path, stored, FORMAT, VERSION)
            yield stored
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def game_lengths(path: Path) -> np.ndarray:
    """The positions in each game of a shard, without loading them."""
    with _opened(path) as stored:
        return np.asarray(stored["lengths"], np.int64)


def load_examples(path: Path) -> Examples:
    with _opened(path) as stored:
        game = find_game(str(stored["game"]))
        absent = _ADDED_IN_VERSION_2 if stored["version"] == 1 else ()
        arrays = {name: stored[name] for name in (*_PER_GAME, *_STORED) if name not in absent}
        states, ends = _replay(game, arrays["boards"], arrays["lengths"], arrays["actions"])
        if (of_legal_moves := arrays["policies"]).ndim == 1:
            arrays["policies"] = np.zeros((len(states), game.action_count), np.float16)
            arrays["policies"][game.masks(states).view(bool)] = of_legal_moves
        shapes = {name: (len(states),) for name in arrays if name not in _PER_GAME}
        shapes["policies"] += (game.action_count,)  # type: ignore[assignment]
        if any(arrays[name].shape != shape for name, shape in shapes.items()):
            raise ValueError("its arrays differ in length")
    arrays |= dict.fromkeys(absent)
    return Examples(game, **arrays, states=states, ends=ends)


def _replay(
    game: Game, boards: np.ndarray, lengths: np.ndarray, actions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each position, its state and the last state of its game."""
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
    return states, np.repeat(current, lengths, axis=0)
