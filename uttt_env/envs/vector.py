"""The native vector environments: no Python runs for each game."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.lib.stride_tricks import as_strided

from uttt_env.envs import common
from uttt_env.envs.batch import OUTCOME_NAMES, SELF_PLAY, Batch
from uttt_env.envs.spaces import find_format
from uttt_env.errors import InputError, check_choice, check_integer, check_seed
from uttt_env.games.position import Position
from uttt_env.render import board_picture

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


class _NativeVectorEnv(VectorEnv[Any, Any, Any]):
    metadata = {  # noqa: RUF012
        "render_modes": common.RENDER_MODES,
        "render_fps": common.RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        batch: Batch,
        autoreset_mode: AutoresetMode | str,
        observation_format: str,
        render_mode: str | None,
    ) -> None:
        mode = str(getattr(autoreset_mode, "value", autoreset_mode)).lower().replace("_", "")
        self.autoreset_mode = _MODES[check_choice("autoreset mode", mode, _MODES)]
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self._batch, self._format = batch, find_format(observation_format)
        self._screen, self.render_mode = common.Screen(render_mode), render_mode
        self.num_envs = batch.count
        self.single_observation_space = self._format.space(batch.game)
        self.single_action_space = spaces.Discrete(batch.game.action_count)
        self.observation_space = _repeated(self.single_observation_space, batch.count)
        self.action_space = _repeated(self.single_action_space, batch.count)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start new episodes: in all games, or in those of `options["reset_mask"]`.

        Game i takes the seed `seed + i`, or `seed[i]`. `options["position"]` is where they start.
        """
        start, rows = common.start_from(options, self._batch.game), np.arange(self.num_envs)
        if (chosen := (options or {}).get("reset_mask")) is not None:
            self._batch.check_started()
            rows = self._one_for_each("reset_mask", chosen, "b", "bools").nonzero()[0]
        if seed is not None and np.ndim(seed) == 0:
            super().reset(seed=check_seed(seed))
            self._batch.seed(rows, np.array(seed, np.uint64) + rows.astype(np.uint64))
        elif seed is not None and any(each is not None for each in np.ravel(seed)):
            self._batch.seed(rows, self._one_for_each("seed", seed, "iu", "integers")[rows])
        elif not self._batch.started:
            self._batch.seed(rows, self.np_random.integers(2**63, size=len(rows)))
        self._batch.restart(rows, start)
        self._batch.reply()
        return self._show()

    def _one_for_each(self, name: str, values: Any, kinds: str, words: str) -> np.ndarray:
        array = np.asarray(values)
        if array.shape != (self.num_envs,) or array.dtype.kind not in kinds:
            raise InputError(
                f"{name} must be {words} of shape ({self.num_envs},), "
                f"not {array.dtype} of shape {array.shape}."
            )
        return array

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        batch, mode = self._batch, self.autoreset_mode
        actions = self._one_for_each("actions", actions, "iu", "integers")
        done = batch.done_rows()
        if len(done) and mode is AutoresetMode.DISABLED:
            raise common.reset_needed(f"Game {done[0]} is over and autoreset is disabled")
        batch.play(np.require(actions, np.int64, ["C", "A", "W"]))
        if len(done):
            batch.restart(done)
        batch.reply()
        rewards, terminated, outcomes = batch.settle(fresh=done)

        ended: dict[str, Any] = {}
        if len(rows := terminated.nonzero()[0]):
            names = np.empty(self.num_envs, object)
            names[rows] = OUTCOME_NAMES[outcomes[rows]]
            ended = {"outcome": names, "_outcome": terminated.copy()}
            if mode is AutoresetMode.SAME_STEP:
                ended = {"final_info": ended, "final_obs": self._final_observations(rows)}
                ended |= {f"_{key}": terminated.copy() for key in ended}
                batch.restart(rows)
                batch.reply()
        observations, infos = self._show()
        return observations, rewards, terminated, np.zeros(self.num_envs, bool), infos | ended

    def _final_observations(self, rows: np.ndarray) -> np.ndarray:
        finals = np.empty(self.num_envs, object)
        for row, planes, mask in zip(rows, *self._batch.observe(rows), strict=True):
            finals[row] = self._format.pack(planes, mask)
        return finals

    def _show(self) -> tuple[Any, dict[str, Any]]:
        if self.render_mode == "human":
            self._screen.render(self._batch.view(0))
        planes, masks = self._batch.observe()
        present = np.ones((2, self.num_envs), bool)
        infos = {
            "action_mask": masks,
            "_action_mask": present[0],
            "seat": self._batch.seats(),
            "_seat": present[1],
        }
        return self._format.pack(planes, masks), infos

    def action_masks(self) -> np.ndarray:
        """The legal actions of each game, as bool."""
        return self._batch.observe()[1].view(bool)

    def position(self, index: int) -> Position:
        """The position in one game, as the learner sees it."""
        return self._batch.position(check_integer("index", index, 0, self.num_envs - 1))

    def render(self) -> Any:
        """A frame for each game. Mode `human` shows only the first."""
        if self.render_mode in (None, "human"):
            return self._screen.render(self._batch.view(0))
        return tuple(self._screen.render(self._batch.view(row)) for row in range(self.num_envs))

    def close_extras(self, **options: Any) -> None:
        self._batch.close()

    def _repr_svg_(self) -> str | None:
        return board_picture.draw(self._batch.view(0)).svg() if self._batch.started else None


class OpponentVectorEnv(_NativeVectorEnv):
    """What `gymnasium.make_vec` returns. A step is the learner's move and the opponent's reply."""

    def __init__(
        self,
        game: str = "uttt",
        num_envs: int = 1,
        *,
        opponent: Any = "random",
        seat: int | str = "random",
        opening_plies: int = 0,
        position: Position | None = None,
        random_symmetry: bool = False,
        observation_format: str = "box",
        on_illegal: str = "forfeit",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
    ) -> None:
        batch = Batch(
            game, num_envs, opponent, seat, opening_plies, position, random_symmetry, on_illegal
        )
        super().__init__(batch, autoreset_mode, observation_format, render_mode)

    def set_opponent(self, opponent: Any) -> None:
        """Change the opponent or the pool, from each game's next episode on."""
        self._batch.set_opponent(opponent)


class SelfPlayVectorEnv(_NativeVectorEnv):
    """Many games, one ply a step, each seen by its player to move (`info["seat"]`).

    The reward goes to the player who has just moved.
    """

    def __init__(
        self,
        game: str = "uttt",
        num_envs: int = 1,
        *,
        opening_plies: int = 0,
        position: Position | None = None,
        random_symmetry: bool = False,
        observation_format: str = "box",
        on_illegal: str = "forfeit",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
    ) -> None:
        batch = Batch(
            game, num_envs, SELF_PLAY, 0, opening_plies, position, random_symmetry, on_illegal
        )
        super().__init__(batch, autoreset_mode, observation_format, render_mode)
