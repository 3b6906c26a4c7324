"""The methods that read and change an environment's pool of opponents."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.envs.batch import Batch
from uttt_env.envs.opponents import Opponents, Pool, checked_pool
from uttt_env.errors import InputError, shown


class PoolControls:
    """A change holds from each game's next episode on: games under way keep their opponent."""

    _batch: Batch
    _rows: np.ndarray | None = None  # the games that it speaks for, if not all

    @property
    def _opponents(self) -> Opponents:
        if self._batch.opponents is None:
            raise AttributeError("Self-play has no opponents.")
        return self._batch.opponents

    @property
    def _pool(self) -> Pool:
        return self._opponents.pool(self._rows)

    def set_opponent(self, opponent: Any) -> None:
        """Change the opponent or the pool, from each game's next episode on."""
        new = self._opponents.read_pool(opponent)
        self._opponents.change(lambda _: new, self._rows)

    def set_opponent_weights(self, weights: ArrayLike) -> None:
        """Give each member of the pool a new weight."""
        if isinstance(weights, Mapping) or np.ndim(weights) != 1:
            raise InputError(f"weights must be a list of numbers, not {shown(weights)}.")
        listed = weights.tolist() if hasattr(weights, "tolist") else weights
        self._opponents.change(lambda pool: checked_pool(pool.members, listed), self._rows)

    def add_opponent(self, opponent: Any, weight: float = 1.0) -> None:
        """Add a member at the end of the pool."""
        new = self._opponents.admit(opponent)
        self._opponents.change(lambda pool: pool.with_member(new, weight), self._rows)

    def drop_opponent(self, index: int) -> None:
        """Take a member out of the pool. Those after it move down by one."""
        self._opponents.change(lambda pool: pool.without(index), self._rows)

    @property
    def opponent(self) -> Any:
        """The opponent as it was given; or a pool, as (opponent, weight) pairs. It can be set."""
        pool = self._pool
        sources = [member.source for member in pool.members]
        if len(sources) == 1:
            return sources[0]
        return list(zip(sources, pool.weights.tolist(), strict=True))

    @opponent.setter
    def opponent(self, opponent: Any) -> None:
        self.set_opponent(opponent)

    @property
    def opponent_names(self) -> tuple[str, ...]:
        """The name of each member of the pool. `info["opponent"]` is an index into this."""
        return tuple(member.name for member in self._pool.members)

    @property
    def opponent_weights(self) -> tuple[float, ...]:
        """The weight of each member of the pool."""
        return tuple(self._pool.weights.tolist())
