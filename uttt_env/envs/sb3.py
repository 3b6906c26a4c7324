"""The native vector environment behind Stable-Baselines3's own VecEnv interface."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from uttt_env.envs import common
from uttt_env.envs.pool_controls import PoolControls
from uttt_env.envs.sub_environments import grouped
from uttt_env.envs.vector import OpponentVectorEnv
from uttt_env.errors import InputError, check_integer
from uttt_env.games.record import GameRecord


def _info_of_each(infos: dict[str, Any], rows: np.ndarray | slice) -> list[dict[str, Any]]:
    """Some games' own dicts, from the vector environment's dict of arrays."""
    masks, seats, opponents = (infos[key][rows] for key in ("action_mask", "seat", "opponent"))
    return [
        {"action_mask": mask, "seat": seat, "opponent": opponent}
        for mask, seat, opponent in zip(masks, seats.tolist(), opponents.tolist(), strict=True)
    ]


class BoardVecEnv(PoolControls, VecEnv):
    """A Stable-Baselines3 VecEnv of `num_envs` games, with action masks and episode statistics.

    `options` are those of `gymnasium.make_vec`, such as `opponent` and `seat`.
    """

    def __init__(self, game: str = "uttt", num_envs: int = 64, **options: Any) -> None:
        self._env = OpponentVectorEnv(game, num_envs, autoreset_mode="same_step", **options)
        self._batch, self._games = self._env._batch, self._env._games
        self._began = time.time()
        super().__init__(num_envs, self._batch.observation_space, self._batch.action_space)

    def reset(self) -> Any:
        if len(self._options) != self.num_envs:
            raise InputError(
                f"set_options got a list of {len(self._options)} for {self.num_envs} games."
            )
        starts = [common.start_from(options, self._batch.game) for options in self._options]
        self._env._seed(np.arange(self.num_envs), self._seeds)
        for rows, start in grouped(range(self.num_envs), starts):
            self._batch.restart(rows, start)
        self._batch.reply()
        self._reset_seeds()
        self._reset_options()
        observations, infos = self._env._show()
        self.reset_infos = _info_of_each(infos, slice(None))
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, batched = self._env.step(self._actions)
        dones, infos = terminated | truncated, _info_of_each(batched, slice(None))
        if len(rows := dones.nonzero()[0]):
            ends, elapsed = batched["final_info"], time.time() - self._began
            lengths = self._batch.last_lengths(rows).tolist()
            for row, length, info in zip(rows, lengths, _info_of_each(ends, rows), strict=True):
                if terminated[row]:
                    info["outcome"] = ends["outcome"][row]
                info["is_success"] = info.get("outcome") == "win"
                info["terminal_observation"] = batched["final_obs"][row]
                info["episode"] = {"r": float(rewards[row]), "l": length, "t": elapsed}
                self.reset_infos[row], infos[row] = infos[row], info
        for info, is_cut_short in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = is_cut_short
        return observations, rewards, dones, infos

    def last_record(self, index: int) -> GameRecord | None:
        """The last episode that ended in one game, or None if none has."""
        return self._env.last_record(index)

    def _checked_rows(self, indices: Any) -> Sequence[int]:
        """As in a list, a negative index counts from the end."""
        count = self.num_envs
        if indices is None:
            return range(count)
        listed = indices if isinstance(indices, Iterable) else [indices]
        return [check_integer("index", index, -count, count - 1) % count for index in listed]

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        return self._games.call(method_name, self._checked_rows(indices), args, kwargs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self._games.get(attr_name, self._checked_rows(indices))

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        rows = self._checked_rows(indices)
        self._games.set(attr_name, [value] * len(rows), rows)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        """It does the work of `Monitor`, and of no other wrapper."""
        return [wrapper_class.__name__ == "Monitor" for _ in self._checked_rows(indices)]

    def get_images(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()
