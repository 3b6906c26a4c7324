"""A memory of a model's outputs, which spares it the positions that it has judged before."""

from collections.abc import Callable

import numpy as np

Outputs = tuple[np.ndarray, np.ndarray]  # float32 logits (B, actions) and values (B,)


class OutputCache:
    """Holds up to `capacity` positions of one game, and forgets the oldest first."""

    def __init__(self, capacity: int, action_count: int) -> None:
        self._capacity, self._added = capacity, 0
        self._slots: dict[bytes, int] = {}  # by state
        self._states: list[bytes] = []  # by slot
        self._logits = np.empty((capacity, action_count), np.float32)
        self._values = np.empty(capacity, np.float32)

    def outputs(self, states: np.ndarray, compute: Callable[[np.ndarray], Outputs]) -> Outputs:
        """The outputs for these states. `compute(rows)` is asked about each new state once."""
        keys = states.view(f"V{states.strides[0]}").ravel().tolist()
        slots = np.array([self._slots.get(key, -1) for key in keys])
        logits, values = self._logits[slots], self._values[slots]
        missing = np.flatnonzero(slots < 0).tolist()
        if missing:
            row_of = {keys[row]: row for row in missing}
            new_rows = list(row_of.values())
            logits[new_rows], values[new_rows] = compute(np.array(new_rows))
            if len(new_rows) < len(missing):
                twins = [row_of[keys[row]] for row in missing]
                logits[missing], values[missing] = logits[twins], values[twins]
            kept = new_rows[-self._capacity :]
            new_slots = [self._add(keys[row]) for row in kept]
            self._logits[new_slots], self._values[new_slots] = logits[kept], values[kept]
        return logits, values

    def _add(self, key: bytes) -> int:
        slot = self._slots[key] = self._added % self._capacity
        if self._added < self._capacity:
            self._states.append(key)
        else:
            del self._slots[self._states[slot]]
            self._states[slot] = key
        self._added += 1
        return slot
