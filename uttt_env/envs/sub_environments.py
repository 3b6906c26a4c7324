"""`call`, `get_attr` and `set_attr` for a native vector environment.

Gymnasium's and Stable-Baselines3's own vector classes hold a single environment for each game, and
pass these on to it. Here a light view of the game stands in for that environment.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from uttt_env.envs import common
from uttt_env.envs.pool_controls import PoolControls
from uttt_env.envs.single import OneGame
from uttt_env.errors import InputError, check_seed

_POOL_CHANGES = ("set_opponent", "set_opponent_weights", "add_opponent", "drop_opponent")
_INDEXED_METHODS = ("position", "last_record")  # The vector environment's own take a game's index.
_OPTIONS = (
    *("game", "num_envs", "seat", "opening_plies", "random_symmetry", "observation_format"),
    *("on_illegal", "autoreset_mode", "max_episode_steps", "render_mode"),
)


def grouped(rows: Iterable[int], values: Iterable[Any]) -> list[tuple[np.ndarray, Any]]:
    """Each value with the rows that have it: as the same text, or else as the very same object."""
    groups = defaultdict(list)
    for row, value in zip(rows, values, strict=True):
        groups[value if isinstance(value, str) else id(value)].append((row, value))
    return [(np.array([row for row, _ in group]), group[0][1]) for group in groups.values()]


class _SomeGames(PoolControls):
    def __init__(self, env: Any, rows: Any) -> None:
        self._batch, self._rows = env._batch, np.unique(np.array(rows, np.int64))


class _SubEnvironment(OneGame):
    """One game of a vector environment, with the interface of the single environment."""

    _rows: np.ndarray

    def __init__(self, env: Any, row: int) -> None:
        self._env, self._row = env, row
        self._batch, self._rows = env._batch, np.array([row])

    @property
    def observation_space(self) -> Space[Any]:
        return self._batch.observation_space

    @property
    def action_space(self) -> Space[Any]:
        return self._batch.action_space

    @property
    def np_random_seed(self) -> int:
        return self._batch.seed_of(self._row)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._batch.check_started()
        start = common.start_from(options, self._batch.game)
        if seed is not None:
            self._batch.seed(self._rows, np.array(check_seed(seed), np.uint64))
        self._batch.restart(self._rows, start)
        self._batch.reply()
        return self._batch.look(self._row)

    def step(self, action: Any) -> None:
        raise InputError("The games step together: call step on the vector environment.")

    def render(self) -> Any:
        if self._env.render_mode == "human" and self._row > 0:
            return None  # That mode shows only the first game.
        return self._env._render(self._batch.view(self._row))

    def get_wrapper_attr(self, name: str) -> Any:
        return self._env._games.get(name, [self._row])[0]

    def set_wrapper_attr(self, name: str, value: Any) -> bool:
        self._env._games.set(name, [value], [self._row])
        return True


class SubEnvironments:
    """Each method takes the rows of some games of `env`, and gives an answer for each."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._attributes: dict[str, dict[int, Any]] = {}  # users' own, by name and then by row

    def get(self, name: str, rows: Sequence[int]) -> list[Any]:
        if hasattr(_SubEnvironment, name):
            return [getattr(_SubEnvironment(self._env, row), name) for row in rows]
        own = self._attributes.get(name, {})
        return [own[row] if row in own else getattr(self._env, name) for row in rows]

    def set(self, name: str, values: Sequence[Any], rows: Sequence[int]) -> None:
        if name == "opponent":
            # Games that get the same opponent share one agent, which is asked once a step.
            for some, opponent in grouped(rows, values):
                _SomeGames(self._env, some).set_opponent(opponent)
        elif name in _OPTIONS or hasattr(_SubEnvironment, name):
            raise InputError(f"{name} cannot be set on an environment that is already made.")
        else:
            self._attributes.setdefault(name, {}).update(zip(rows, values, strict=True))

    def call(
        self, name: str, rows: Sequence[int], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> list[Any]:
        """Call a method of each game; or, if the attribute is not callable, read it."""
        if name == "action_masks":  # Stable-Baselines3 asks at every step.
            masks = self._env.action_masks()
            return [masks[row] for row in rows]
        if name in _POOL_CHANGES:
            getattr(_SomeGames(self._env, rows), name)(*args, **kwargs)
            return [None] * len(rows)
        is_per_game = hasattr(_SubEnvironment, name) or name in self._attributes
        if not is_per_game or (name in _INDEXED_METHODS and (args or kwargs)):
            found = getattr(self._env, name)
            return [found(*args, **kwargs) if callable(found) else found] * len(rows)
        return [each(*args, **kwargs) if callable(each) else each for each in self.get(name, rows)]
