"""The native vector environment behind Stable-Baselines3's own VecEnv interface."""

import time
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv

from uttt_env.envs.vector import OpponentVectorEnv


class BoardVecEnv(VecEnv):
    """A Stable-Baselines3 VecEnv of `num_envs` games, with action masks and episode statistics.

    `options` are those of `gymnasium.make_vec`, such as `opponent` and `seat`.
    """

    def __init__(self, game: str = "uttt", num_envs: int = 64, **options: Any) -> None:
        self._env = OpponentVectorEnv(
            game, num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options
        )
        self._lengths = np.zeros(num_envs, np.int64)
        self._began = time.time()
        super().__init__(
            num_envs, self._env.single_observation_space, self._env.single_action_space
        )

    def reset(self) -> Any:
        observations, _ = self._env.reset(seed=self._seeds[0], options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        self._lengths[:] = 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, dones, _, batched = self._env.step(self._actions)
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in dones.nonzero()[0]:
            outcome = batched["final_info"]["outcome"][row]
            elapsed = time.time() - self._began
            infos[row] = {
                "terminal_observation": batched["final_obs"][row],
                "episode": {"r": float(rewards[row]), "l": int(self._lengths[row]), "t": elapsed},
                "outcome": outcome,
                "is_success": outcome == "win",
            }
        self._lengths[dones] = 0
        return observations, rewards, dones, infos

    def set_opponent(self, opponent: Any) -> None:
        """Change the opponent or the pool, from each game's next episode on."""
        self._env.set_opponent(opponent)

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        answer = getattr(self._env, method_name)(*args, **kwargs)
        if method_name in ("action_masks", "render"):
            return [answer[row] for row in self._get_indices(indices)]
        return [answer for _ in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self._env, attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        """It does the work of `Monitor`, and of no other wrapper."""
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()
