"""Training examples: whole games, with what a teacher saw at every ply."""

import contextlib
import functools
import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uttt_env.errors import InputError
from uttt_env.files import check_file, check_format, write_atomically
from uttt_env.games.description import Game, find_game
from uttt_env.games.position import position
from uttt_env.games.record import GameRecord
from uttt_env.kernels.states import ILLEGAL

Columns = dict[str, np.ndarray]  # by name, each with a row for each position
FORMAT, VERSION = "uttt-env shard", 2
_MAX_BYTES = 2**31
_PER_GAME = ("boards", "lengths")
_PER_POSITION = ("actions", "policies", "results", "values", "root_values", "is_random")


@dataclass(eq=False)
class Examples:
    """One entry for each game in `boards` and `lengths`; one for each position in the rest."""

    game: Game
    boards: np.ndarray  # str: the board that a game starts from, or "" for the usual start
    lengths: np.ndarray  # int64
    actions: np.ndarray  # uint8: the move played
    policies: np.ndarray  # (positions, actions) float16: the teacher's visit shares
    results: np.ndarray  # int8: the game's result for the player to move
    values: np.ndarray  # float32, from -1 to 1: that result blended with later search values
    # Version 1 of the shard did not store these.
    root_values: np.ndarray | None = None  # float32, from -1 to 1; NaN if the teacher has none
    is_random: np.ndarray | None = None  # bool: whether the move was a random one of the opening

    def __len__(self) -> int:
        return len(self.actions)

    def game_numbers(self) -> np.ndarray:
        """For each position, the number of its game."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def plies(self) -> np.ndarray:
        """For each position, how many moves of its game came before it."""
        firsts = np.cumsum(self.lengths) - self.lengths
        return np.arange(len(self)) - np.repeat(firsts, self.lengths)

    @property
    def states(self) -> np.ndarray:
        """(positions, words) uint64."""
        return self._replayed[0]

    @functools.cached_property
    def _replayed(self) -> tuple[np.ndarray, np.ndarray]:
        """The state of each position, and the last state of each game."""
        game, lengths = self.game, self.lengths
        current, firsts = starting_states(game, self.boards), np.cumsum(lengths) - lengths
        if len(lengths) != len(current) or lengths.min() < 0 or lengths.sum() != len(self):
            raise ValueError("its games and moves do not add up")
        states = np.empty((len(self), current.shape[1]), np.uint64)
        for ply in range(lengths.max()):
            rows = np.flatnonzero(lengths > ply)
            states[firsts[rows] + ply] = current[rows]
            actions = self.actions[firsts[rows] + ply].astype(np.int64)
            if ILLEGAL in game.play(current, rows, actions):
                raise ValueError("it holds an illegal move")
        return states, current

    def columns(self, first_game: int = 0) -> Columns:
        """All that is known of each position. `ends` is the last state of its game."""
        (states, ends), games = self._replayed, self.game_numbers()
        stored = {name: getattr(self, name) for name in _PER_POSITION}
        known = {name: column for name, column in stored.items() if column is not None}
        return known | {"games": first_game + games, "states": states, "ends": ends[games]}

    def save(self, path: Path, for_users: bool) -> None:
        """A user's shard has all the arrays of a data set. Otherwise it is small and quick."""
        arrays: dict[str, Any] = {"format": FORMAT, "version": VERSION, "game": self.game.name}
        arrays |= {name: getattr(self, name) for name in _PER_GAME + _PER_POSITION}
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
    names = _PER_GAME + _PER_POSITION
    joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return Examples(parts[0].game, **joined)


def starting_states(game: Game, boards: np.ndarray) -> np.ndarray:
    return np.concatenate([game.parse_all([b]) if b else game.start for b in boards])


def results_by_ply(game: Game, boards: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """(games, max_plies) int8: the result for the player to move. A draw's winner is -1."""
    starters = game.describe(starting_states(game, boards))[1]
    for_starter = np.select([winners < 0, winners == starters], [0, 1], -1)
    return (for_starter[:, None] * (-1) ** np.arange(game.max_plies)).astype(np.int8)


def as_arrays(game: Game, columns: Columns) -> Columns:
    """`Examples.columns` as users get them: from a data set, `self_play`, or in a loss's batch."""
    states, ends = columns["states"], columns["ends"]
    arrays = {"observations": game.observations(states), "masks": game.masks(states)}
    arrays |= {name: each for name, each in columns.items() if name not in ("states", "ends")}
    signs = (1 - 2 * game.describe(states)[1]).astype(np.int8)  # +1 where player 0 is to move
    counts, owners = game.counts(ends), _final_owners(game, ends)
    arrays["ownership"] = signs[:, None, None] * ((owners == 0).astype(np.int8) - (owners == 1))
    arrays["margins"] = signs * (counts[:, 0] - counts[:, 1]).astype(np.int8)
    return arrays


def _final_owners(game: Game, ends: np.ndarray) -> np.ndarray:
    """(count, side, side): the player who holds each cell, or who has won its small board."""
    if game.block == game.side:
        return game.cells(ends)
    across = game.side // game.block
    by_block = game.block_owners(ends).reshape(len(ends), across, across)
    return by_block.repeat(game.block, axis=1).repeat(game.block, axis=2)


def examples_of_records(records: Sequence[GameRecord]) -> Examples:
    """Games whose own moves and results are the targets."""
    game, boards = find_game(records[0].game), np.array([record.board or "" for record in records])
    lengths = np.array([len(record.moves) for record in records])
    actions = np.concatenate([record.moves for record in records]).astype(np.uint8)
    winners = np.array([-1 if record.winner is None else record.winner for record in records])
    results = results_by_ply(game, boards, winners)[np.arange(game.max_plies) < lengths[:, None]]
    return Examples(
        game=game,
        boards=boards,
        lengths=lengths,
        actions=actions,
        policies=np.eye(game.action_count, dtype=np.float16)[actions],
        results=results,
        values=results.astype(np.float32),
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
        arrays = {name: stored[name] for name in _PER_GAME + _PER_POSITION if name in stored}
        examples = Examples(game, **arrays)
        masks = game.masks(examples.states).view(bool)
        if examples.policies.ndim == 1:  # Only those of the legal moves were stored.
            examples.policies = np.zeros(masks.shape, np.float16)
            examples.policies[masks] = arrays["policies"]
        shapes = {arrays[name].shape for name in arrays.keys() - {"policies", *_PER_GAME}}
        if shapes != {(len(masks),)} or examples.policies.shape != masks.shape:
            raise ValueError("its arrays differ in length")
    return examples
