"""For Stable-Baselines3: a native VecEnv, a CNN that fits the boards, and a scoring callback."""

from typing import Any

from uttt_env.errors import check_integer, require

require("sb3_contrib", "sb3")

import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from baselines.arena.match import check_games, evaluate
from baselines.arena.result import MatchResult
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.envs.sb3 import BoardVecEnv

__all__ = ["BoardCNN", "BoardVecEnv", "ScoreCallback"]


class BoardCNN(BaseFeaturesExtractor):
    """A small features extractor: `policy_kwargs={"features_extractor_class": BoardCNN}`.

    In UTTT one set of filters reads each small board whole. In Othello they slide over the squares.
    """

    def __init__(
        self, observation_space: spaces.Box, features_dim: int = 128, channels: int = 16
    ) -> None:
        super().__init__(observation_space, features_dim)
        side, _, planes = observation_space.shape
        if side % 3 == 0:
            filters, size = (
                nn.Conv2d(planes, 4 * channels, 3, stride=3),
                4 * channels * (side // 3) ** 2,
            )
        else:
            filters, size = nn.Conv2d(planes, channels, 3, padding=1), channels * side**2
        self.layers = nn.Sequential(
            filters, nn.ReLU(), nn.Flatten(), nn.Linear(size, features_dim), nn.ReLU()
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations.permute(0, 3, 1, 2))


class ScoreCallback(BaseCallback):
    """Every `every` timesteps, play the model against `opponent` and log its score and interval.

    The keys are `eval/score`, `eval/score_low` and `eval/score_high`. `history` keeps each
    (timesteps, MatchResult).
    """

    def __init__(
        self,
        game: str,
        opponent: AgentLike = "random",
        *,
        every: int = 50_000,
        games: int = 200,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self._opponent, self._every = (
            make_player(opponent, game),
            check_integer("every", every, 1, 2**63),
        )
        self._options: dict[str, Any] = {"game": game, "games": check_games(games), "seed": seed}
        self.history: list[tuple[int, MatchResult]] = []

    def _on_training_start(self) -> None:
        if not self.history or self.num_timesteps < self.history[-1][0]:
            self._due = self.num_timesteps + self._every

    def _on_step(self) -> bool:
        if self.num_timesteps >= self._due:
            self._due = self.num_timesteps + self._every
            result = evaluate(self.model, self._opponent, progress=False, **self._options)
            self.history.append((self.num_timesteps, result))
            self.logger.record("eval/score", result.score)
            self.logger.record("eval/score_low", result.score_interval[0])
            self.logger.record("eval/score_high", result.score_interval[1])
        return True
