"""The native vector environments: no Python runs for each game."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.lib.stride_tricks import as_strided

from uttt_env.agents.options import takes_options_of
from uttt_env.envs import common
from uttt_env.envs.batch import OUTCOME_NAMES, SELF_PLAY, Batch
from uttt_env.envs.pool_controls import PoolControls
from uttt_env.envs.sub_environments import SubEnvironments
from uttt_env.errors import InputError, check_choice, check_integer, check_seed
from uttt_env.games.position import Position
from uttt_env.games.record import GameRecord
from uttt_env.render.view import View

Seeds: TypeAlias = int | Sequence[int | None] | None
_MODES = {mode.value.lower(): mode for mode in AutoresetMode}


def _repeated(space: spaces.Space[Any], count: int) -> spaces.Space[Any]:
    """`batch_space`, with a Box's bounds shared between games; copies would dwarf the games."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _repeated(part, count)) for key, part in space.items()])
    if not isinstance(space, spaces.Box):
        return batch_space(space, count)
    box = batch_space(space, 1)
    shape = box._shape = (count, *space.shape)
    for bound in ("low", "high", "bounded_below", "bounded_above"):
        one = getattr(box, bound)
        setattr(box, bound, as_strided(one, shape, (0, *one.strides[1:])))
    return box


def _read_step_limit(max_episode_steps: int | None, max_plies: int) -> int | None:
    """None if no episode can reach the limit. As in `gymnasium.make`, -1 sets no limit."""
    if max_episode_steps is None or max_episode_steps == -1:
        return None
    limit = check_integer("max_episode_steps", max_episode_steps, 1, 2**63 - 1)
    return limit if limit <= max_plies else None


def _in_rows(rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """An array for all games, with values in some rows and zeros or None in the others."""
    shape = (count, *values.shape[1:])
    spread = np.empty(shape, object) if values.dtype == object else np.zeros(shape, values.dtype)
    spread[rows] = values
    return spread


@takes_options_of(Batch)
class NativeVectorEnv(common.ShowsItsBoard, VectorEnv[Any, Any, Any]):
    """What playing against opponents and self-play have in common."""

    metadata = common.METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        game: str = "uttt",
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        mode = str(getattr(autoreset_mode, "value", autoreset_mode)).lower().replace("_", "")
        self.autoreset_mode = _MODES[check_choice("autoreset mode", mode, _MODES)]
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = common.check_render_mode(render_mode)
        self._batch = batch = Batch(game, num_envs, **options)
        self._games = SubEnvironments(self)
        self._max_steps = _read_step_limit(max_episode_steps, batch.game.max_plies)
        self.num_envs, self._everyone = batch.count, np.ones(batch.count, bool)
        self.single_observation_space = batch.observation_space
        self.single_action_space = batch.action_space
        self.observation_space = _repeated(self.single_observation_space, batch.count)
        self.action_space = _repeated(self.single_action_space, batch.count)

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start new episodes: in all games, or in those of `options["reset_mask"]`.

        Game i takes the seed `seed + i`, or `seed[i]`; with None it carries on from its last seed.
        `options["position"]` is where they start.
        """
        start, rows = common.start_from(options, self._batch.game), np.arange(self.num_envs)
        if (chosen := (options or {}).get("reset_mask")) is not None:
            self._batch.check_started()
            rows = self._one_for_each("reset_mask", chosen, "b", "bools").nonzero()[0]
        self._seed(rows, seed)
        self._batch.restart(rows, start)
        self._batch.reply()
        return self._show()

    def _seed(self, rows: np.ndarray, seed: Seeds) -> None:
        seeded, keys = self._read_seeds(rows, seed)
        if len(seeded) < len(rows) and not self._batch.started:
            self._batch.seed(rows, self.np_random.integers(2**63, size=len(rows)))
        self._batch.seed(seeded, keys)

    def _read_seeds(self, rows: np.ndarray, seed: Any) -> tuple[np.ndarray, np.ndarray]:
        """Those of the rows that get a seed, and their seeds."""
        if seed is None:
            return rows[:0], np.zeros(0, np.uint64)
        if np.ndim(seed) == 0:
            super().reset(seed=check_seed(seed))
            return rows, np.array(seed, np.uint64) + rows.astype(np.uint64)
        if np.asarray(seed).dtype.kind in "iu" or np.shape(seed) != (self.num_envs,):
            return rows, self._one_for_each("seed", seed, "iu", "integers")[rows]
        seeded = [row for row in rows.tolist() if seed[row] is not None]
        keys = [check_seed(seed[row]) for row in seeded]
        return np.array(seeded, np.int64), np.array(keys, np.uint64)

    def _one_for_each(self, name: str, values: Any, kinds: str, words: str) -> np.ndarray:
        array = np.asarray(values)
        if array.shape != (self.num_envs,) or array.dtype.kind not in kinds:
            raise InputError(
                f"{name} must be {words} of shape ({self.num_envs},), "
                f"not {array.dtype} of shape {array.shape}."
            )
        return array

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Play an action in each game. Returns observations, rewards, terminated, truncated and
        infos. A game that has ended starts again as `autoreset_mode` says."""
        batch, mode = self._batch, self.autoreset_mode
        actions = self._one_for_each("actions", actions, "iu", "integers")
        done = batch.done_rows()
        if len(done) and mode is AutoresetMode.DISABLED:
            raise common.reset_needed(f"Game {done[0]} is over and autoreset is disabled")
        batch.play(actions.astype(np.int64))
        if len(done):
            batch.restart(done)
        batch.reply()
        rewards, terminated, outcomes = batch.settle(fresh=done)
        if self._max_steps is None:
            truncated, ended = np.zeros(self.num_envs, bool), terminated
        else:
            truncated = batch.truncate(self._max_steps)
            ended = terminated | truncated

        endings: dict[str, Any] = {}
        if len(rows := terminated.nonzero()[0]):
            names = _in_rows(rows, OUTCOME_NAMES[outcomes[rows]], self.num_envs)
            endings = {"outcome": names, "_outcome": terminated.copy()}
        if mode is AutoresetMode.SAME_STEP and len(rows := ended.nonzero()[0]):
            endings = self._final_infos(rows, ended, endings)
            batch.restart(rows)
            batch.reply()
        observations, infos = self._show()
        return observations, rewards, terminated, truncated, infos | endings

    def _final_infos(
        self, rows: np.ndarray, ended: np.ndarray, outcomes: dict[str, Any]
    ) -> dict[str, Any]:
        """What the step would have shown of these games, had they not been restarted."""
        planes, masks, seats = self._batch.observe(rows)
        packed, finals = self._batch.format.pack(planes, masks), np.empty(self.num_envs, object)
        if isinstance(packed, dict):
            packed = [
                dict(zip(packed, parts, strict=True))
                for parts in zip(*packed.values(), strict=True)
            ]
        for row, observation in zip(rows.tolist(), packed, strict=True):
            finals[row] = observation
        masks, seats = (_in_rows(rows, values, self.num_envs) for values in (masks, seats))
        infos = self._infos(masks, seats, present=ended)
        if "opponent" in infos:
            infos["opponent"] *= ended
        return {
            "final_obs": finals,
            "_final_obs": ended.copy(),
            "final_info": infos | outcomes,
            "_final_info": ended.copy(),
        }

    def _infos(self, masks: np.ndarray, seats: np.ndarray, present: np.ndarray) -> dict[str, Any]:
        """What every info holds. Beside each key, `_key` says which games have it."""
        infos = {
            "action_mask": masks,
            "_action_mask": present.copy(),
            "seat": seats,
            "_seat": present.copy(),
        }
        if opponents := self._batch.opponents:
            infos["opponent"], infos["_opponent"] = opponents.indices.copy(), present.copy()
        return infos

    def _show(self) -> tuple[Any, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        planes, masks, seats = self._batch.observe()
        return self._batch.format.pack(planes, masks), self._infos(masks, seats, self._everyone)

    def action_masks(self) -> np.ndarray:
        """The legal actions of each game, as bool."""
        return self._batch.observe().masks.view(bool)

    def position(self, index: int) -> Position:
        """The position in one game, as the learner sees it."""
        return self._batch.position(check_integer("index", index, 0, self.num_envs - 1))

    def last_record(self, index: int) -> GameRecord | None:
        """The last episode that ended in one game, or None if none has."""
        return self._batch.last_record(check_integer("index", index, 0, self.num_envs - 1))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of the single environment, or read an attribute, for each game."""
        return tuple(self._games.call(name, range(self.num_envs), args, kwargs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute of the single environment, for each game."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each game: to one value, or to its own from a list or tuple."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(
                f"set_attr takes a list as one value for each of the {self.num_envs} games, "
                f"but this one has {len(values)}."
            )
        self._games.set(name, values, range(self.num_envs))

    def render(self) -> Any:
        """A frame for each game. Mode `human` shows only the first."""
        if self.render_mode in (None, "human"):
            return super().render()
        return tuple(self._render(self._batch.view(row)) for row in range(self.num_envs))

    def close_extras(self, **options: Any) -> None:
        self._batch.close()

    def __str__(self) -> str:
        return VectorEnv.__repr__(self)

    def _view(self) -> View:
        return self._batch.view(0)


class OpponentVectorEnv(PoolControls, NativeVectorEnv):
    """What `gymnasium.make_vec` returns. A step is the learner's move and the opponent's reply."""


@takes_options_of(NativeVectorEnv, without=("opponent", "seat"))
class SelfPlayVectorEnv(NativeVectorEnv):
    """Many games in which the learner plays both sides. A step is one move in each game.

    The reward goes to the player who has just moved. The observation is for the player who is now
    to move, `info["seat"]`.
    """

    def __init__(self, game: str = "uttt", num_envs: int = 1, **options: Any) -> None:
        if "opponent" in options or "seat" in options:
            raise TypeError("Self-play takes no opponent or seat. For those, use make_vec.")
        super().__init__(game, num_envs, opponent=SELF_PLAY, seat=0, **options)
