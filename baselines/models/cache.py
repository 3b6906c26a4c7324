"""A memory of a model's outputs, which spares it the positions that it has judged before.

It is a hash table whose entries are numbered in order of arrival, and stored in a ring. Each entry
names the one before it in its bucket. A chain ends at the first number that the ring has
overwritten, so nothing is ever deleted.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from uttt_env.kernels.bits import ONE, ZERO, i64, u64
from uttt_env.kernels.jit import Array, Bits, Index, inline, kernel
from uttt_env.kernels.random import derive
from uttt_env.kernels.vectors import prefetch

Outputs = tuple[np.ndarray, np.ndarray]  # float32 logits (B, actions) and values (B,)
_ABSENT = -1


class _Table(NamedTuple):
    """A set of states. Entry number n, counted from 1, lies in slot `n % capacity`."""

    newest: Array  # (buckets,) int64: each bucket's last entry, or 0. The size is a power of 2.
    previous: Array  # (capacity,) int64: the entry before this one in its bucket, or 0
    states: Array  # (capacity, words) uint64
    added: Array  # (1,) int64: the number of the last entry


class _Rows(NamedTuple):
    logits: Array  # (count, actions) float32
    values: Array  # (count,) float32


def _new_table(capacity: int, words: int) -> _Table:
    return _Table(
        newest=np.zeros(2 << capacity.bit_length(), np.int64),
        previous=np.empty(capacity, np.int64),
        states=np.empty((capacity, words), np.uint64),
        added=np.zeros(1, np.int64),
    )


def _new_rows(count: int, actions: int) -> _Rows:
    return _Rows(np.empty((count, actions), np.float32), np.empty(count, np.float32))


@inline
def _bucket(table: _Table, key: Bits) -> Bits:
    return key & (u64(len(table.newest)) - ONE)


@inline
def _find(table: _Table, key: Bits, states: Array, row: Index) -> Index:
    """The entry that holds the whole of `states[row]`, or `_ABSENT`."""
    entry, capacity = table.newest[_bucket(table, key)], len(table.previous)
    while entry > max(0, table.added[0] - capacity):
        slot, difference = entry % capacity, ZERO
        for word in range(states.shape[1]):
            difference |= table.states[slot, word] ^ states[row, word]
        if not difference:
            return entry
        entry = table.previous[slot]
    return _ABSENT


@inline
def _add(table: _Table, key: Bits, states: Array, row: Index) -> Index:
    """Make `states[row]` the next entry, in place of the oldest. Return its number."""
    table.added[0] = entry = table.added[0] + 1
    slot, bucket = entry % len(table.previous), _bucket(table, key)
    table.previous[slot], table.newest[bucket] = table.newest[bucket], entry
    for word in range(states.shape[1]):
        table.states[slot, word] = states[row, word]
    return entry


@inline
def _copy_row(source: _Rows, row: Index, target: _Rows, place: Index) -> None:
    target.values[place] = source.values[row]
    for action in range(u64(source.logits.shape[1])):
        target.logits[u64(place), action] = source.logits[u64(row), action]


class _Misses(NamedTuple):
    """What one batch of states did not find in the cache."""

    keys: Array  # (count,) uint64: each row's hash
    places: Array  # (count,) int64: each row's place among the new states, or `_ABSENT`
    rows: Array  # (count,) int64: for each new state, the first row that has it


@kernel
def _look_up(
    table: _Table, stored: _Rows, states: Array, new: _Table, misses: _Misses, out: _Rows
) -> Index:
    """Fill in the rows of `out` that are stored. Return how many different states are not."""
    for row in range(len(states)):
        key = ZERO
        for word in range(states.shape[1]):
            key = derive(key, states[row, word])
        misses.keys[row] = key
        prefetch(table.newest, i64(_bucket(table, key)))
    for row in range(len(states)):
        key, misses.places[row] = misses.keys[row], _ABSENT
        entry = _find(table, key, states, row)
        if entry != _ABSENT:
            _copy_row(stored, entry % len(table.previous), out, row)
            continue
        entry = _find(new, key, states, row)
        if entry == _ABSENT:
            entry = _add(new, key, states, row)
            misses.rows[entry - 1] = row
        misses.places[row] = entry - 1
    return new.added[0]


@kernel
def _store(
    table: _Table, stored: _Rows, states: Array, misses: _Misses, computed: _Rows, out: _Rows
) -> None:
    """Remember the outputs for the new states, and fill in the other rows of `out`."""
    for row in range(len(states)):
        place = misses.places[row]
        if place == _ABSENT:
            continue
        _copy_row(computed, place, out, row)
        if misses.rows[place] == row:
            entry = _add(table, misses.keys[row], states, row)
            _copy_row(computed, place, stored, entry % len(table.previous))


class OutputCache:
    """Holds up to `capacity` positions of one game, and forgets the oldest first."""

    def __init__(self, capacity: int, words: int, action_count: int) -> None:
        self._table, self._stored = _new_table(capacity, words), _new_rows(capacity, action_count)
        self._lock = threading.Lock()  # Kernels run without the GIL.

    def outputs(self, states: np.ndarray, compute: Callable[[np.ndarray], Outputs]) -> Outputs:
        """The outputs for these states. `compute(rows)` is asked about each new state once."""
        count, words = states.shape
        out, new = _new_rows(count, self._stored.logits.shape[1]), _new_table(count, words)
        misses = _Misses(np.empty(count, np.uint64), *np.empty((2, count), np.int64))
        with self._lock:
            new_count = _look_up(self._table, self._stored, states, new, misses, out)
        if new_count:
            computed = _Rows(*compute(misses.rows[:new_count]))
            with self._lock:
                _store(self._table, self._stored, states, misses, computed, out)
        return out.logits, out.values
