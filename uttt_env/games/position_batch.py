"""Many positions of one game, read and played in compiled calls."""

import operator
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.errors import InputError, check_integer, shown
from uttt_env.games import notation
from uttt_env.games.description import Game, find_game
from uttt_env.games.position import Position, origin_of, words_of
from uttt_env.kernels import states as kernels

MAX_POSITIONS = 50_000_000


class BatchArrays(NamedTuple):
    """What a batch stores, with a row for each position."""

    states: np.ndarray  # (count, words) uint64
    origins: np.ndarray  # (count, words) uint64: the state before the moves
    moves: np.ndarray  # (count, max_plies) uint8; only the first `plies` of a row have a meaning
    plies: np.ndarray  # (count,) uint8

    def take(self, rows: np.ndarray) -> "BatchArrays":
        """A copy of some rows."""
        return BatchArrays(*(array.take(rows, axis=0) for array in self))

    def copy(self) -> "BatchArrays":
        return BatchArrays(*(array.copy() for array in self))


class PositionBatch:
    """An immutable sequence of positions of one game. Each method works on all of them at once.

    `batch[3]` is a `Position`. With a slice, an array of row numbers or an array of bools,
    `batch[rows]` is another batch; a row number may be repeated.
    """

    __slots__ = ("_arrays", "_game")

    def __init__(self, positions: Iterable[Position]) -> None:
        listed = list(positions) if isinstance(positions, Iterable) else [None]
        if not listed or not all(isinstance(each, Position) for each in listed):
            raise InputError(f"Expected a list of one or more Positions, not {shown(positions)}.")
        if len(games := {each.game for each in listed}) > 1:
            raise InputError(f"One batch cannot mix {' and '.join(sorted(games))}.")
        self._game = game = find_game(listed[0].game)
        histories = [bytes(each.moves) for each in listed]
        padded = bytearray().join(moves.ljust(game.max_plies, b"\0") for moves in histories)
        self._arrays = BatchArrays(
            states=np.concatenate([words_of(each) for each in listed]),
            origins=np.concatenate([origin_of(each) for each in listed]),
            moves=np.frombuffer(padded, np.uint8).reshape(len(listed), game.max_plies),
            plies=np.array([len(moves) for moves in histories], np.uint8),
        )

    @classmethod
    def start(cls, game: str, count: int) -> "PositionBatch":
        """`count` copies of a game's initial position."""
        description = find_game(game)
        count = check_integer("count", count, 0, MAX_POSITIONS)
        return batch_from_states(description, np.repeat(description.start, count, axis=0))

    @property
    def game(self) -> str:
        """The game's name."""
        return self._game.name

    @property
    def to_move(self) -> np.ndarray:
        """(B,) int64: the player to move; in a finished game, the one who did not move last."""
        return self._game.describe(self._arrays.states)[1]

    @property
    def is_over(self) -> np.ndarray:
        """(B,) bool: whether each game has ended."""
        return self._game.describe(self._arrays.states)[0] >= kernels.FINISHED

    @property
    def winners(self) -> np.ndarray:
        """(B,) int64: 0 or 1; -1 for a draw or a game still going."""
        statuses = self._game.describe(self._arrays.states)[0]
        is_won = (statuses >= kernels.FINISHED) & (statuses != kernels.DRAWN)
        return np.where(is_won, statuses - kernels.FINISHED, -1)

    def observations(self) -> np.ndarray:
        """(B, side, side, planes) int8: the planes, as each player to move sees them."""
        return self._game.observations(self._arrays.states)

    def action_masks(self) -> np.ndarray:
        """(B, actions) bool: the legal actions; all False once a game is over."""
        return self._game.masks(self._arrays.states).view(bool)

    def cells(self) -> np.ndarray:
        """(B, side, side) int8: each cell's owner, 0 or 1, or -1 if it is empty."""
        return self._game.cells(self._arrays.states)

    def counts(self) -> np.ndarray:
        """(B, 2) int64: the discs, or the boards won, of players 0 and 1."""
        return self._game.counts(self._arrays.states)

    def play(self, actions: ArrayLike) -> "PositionBatch":
        """The batch after one action in each game. A finished game ignores its action."""
        chosen = np.asarray(actions)
        if chosen.shape != (len(self),) or (chosen.size and chosen.dtype.kind not in "iu"):
            raise InputError(
                f"actions must be integers of shape ({len(self)},), "
                f"not {chosen.dtype} of shape {chosen.shape}."
            )
        after = self._arrays.copy()
        row = kernels.play_batch[self._game.rules](
            after.states, after.moves, after.plies, chosen.astype(np.int64)
        )
        if row >= 0:
            action, last = int(chosen[row]), self._game.action_count - 1
            if not 0 <= action <= last:
                raise InputError(f"Row {row}: action {action} is outside 0 to {last}.")
            raise notation.illegal_move(self._game, words_of(self[row]), action, f"Row {row}: ")
        return batch_from_arrays(self._game, after)

    def __len__(self) -> int:
        return len(self._arrays.plies)

    @overload
    def __getitem__(self, rows: int | np.integer) -> Position: ...
    @overload
    def __getitem__(self, rows: slice | np.ndarray | list[int] | list[bool]) -> "PositionBatch": ...
    def __getitem__(self, rows: Any) -> "Position | PositionBatch":
        arrays = self._arrays
        if isinstance(rows, SupportsIndex) and not getattr(rows, "ndim", 0):
            row = operator.index(rows)
            moves = tuple(arrays.moves[row, : arrays.plies[row]].tolist())
            return Position(
                self._game, arrays.states[row, None].copy(), moves, arrays.origins[row, None].copy()
            )
        if isinstance(rows, slice):
            numbers = np.arange(*rows.indices(len(self)))
        elif (numbers := np.asarray(rows)).dtype == bool and numbers.shape == (len(self),):
            numbers = numbers.nonzero()[0]
        elif numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            raise InputError(
                f"Index a batch with a row number, a slice, a list of row numbers or {len(self)} "
                f"bools, not {shown(rows)}."
            )
        return batch_from_arrays(self._game, arrays.take(numbers.astype(np.intp, copy=False)))

    def __iter__(self) -> Iterator[Position]:
        """Quicker than indexing row by row, which matters to the quickest agents."""
        arrays = self._arrays
        states, origins = arrays.states[:, None].copy(), arrays.origins[:, None].copy()
        for row, plies in enumerate(arrays.plies.tolist()):
            moves = tuple(arrays.moves[row, :plies].tolist())
            yield Position(self._game, states[row], moves, origins[row])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PositionBatch):
            return NotImplemented
        return self._game is other._game and np.array_equal(states_of(self), states_of(other))

    def __hash__(self) -> int:
        return hash(self._arrays.states.tobytes())

    def __repr__(self) -> str:
        return f"<{len(self):,} positions of {self.game}>"


# The rest is for the package's own use.


def batch_from_arrays(game: Game, arrays: BatchArrays) -> PositionBatch:
    """A batch that takes these arrays over: nobody may write to them afterwards."""
    batch = object.__new__(PositionBatch)
    batch._game, batch._arrays = game, arrays
    return batch


def batch_from_states(game: Game, states: np.ndarray) -> PositionBatch:
    """A batch of positions that no moves led to."""
    moves, plies = (
        np.zeros((len(states), game.max_plies), np.uint8),
        np.zeros(len(states), np.uint8),
    )
    return batch_from_arrays(game, BatchArrays(states, states, moves, plies))


def join_batches(batches: Iterable[PositionBatch]) -> PositionBatch:
    """One or more batches of the same game, end to end."""
    parts = list(batches)
    columns = zip(*(part._arrays for part in parts), strict=True)
    return batch_from_arrays(parts[0]._game, BatchArrays(*map(np.concatenate, columns)))


def game_of(batch: PositionBatch) -> Game:
    return batch._game


def arrays_of(batch: PositionBatch) -> BatchArrays:
    return batch._arrays


def states_of(batch: PositionBatch) -> np.ndarray:
    return batch._arrays.states
