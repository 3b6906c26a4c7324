"""For Stable-Baselines3: a native VecEnv, a CNN that fits the boards, and callbacks."""

from typing import Any

from uttt_env.errors import InputError, check_integer, require, shown

require("sb3_contrib", "sb3")

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from baselines.evaluation.match import check_games, evaluate
from baselines.evaluation.match_result import MatchResult
from baselines.models.snapshot import snapshot
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.envs.league import League
from uttt_env.envs.sb3 import BoardVecEnv
from uttt_env.games.description import GAMES

__all__ = ["BoardCNN", "BoardVecEnv", "LeagueCallback", "ScoreCallback"]
_LONGEST_LABEL = 24
# SB3 writes the header of progress.csv without quotes.
_SAFE_IN_A_HEADER = str.maketrans(',"\r\n', ";'  ")


class BoardCNN(BaseFeaturesExtractor):
    """A small features extractor: `policy_kwargs={"features_extractor_class": BoardCNN}`.

    In a game of small boards, such as UTTT, one set of filters reads each of them whole. Otherwise
    they slide over the squares. It takes the observation formats "box" and "channels_first".
    """

    _channels_first = False

    def __init__(
        self, observation_space: spaces.Box, features_dim: int = 128, channels: int = 16
    ) -> None:
        super().__init__(observation_space, features_dim)
        first, side, last = observation_space.shape
        self._channels_first = first != side
        planes = first if self._channels_first else last
        # SB3 passes only the space, so the game is known by the side of its board.
        block = next((game.block for game in GAMES.values() if game.side == side), side)
        if block < side:
            filters = nn.Conv2d(planes, 4 * channels, block, stride=block)
            size = 4 * channels * (side // block) ** 2
        else:
            filters, size = nn.Conv2d(planes, channels, 3, padding=1), channels * side**2
        self.layers = nn.Sequential(
            filters, nn.ReLU(), nn.Flatten(), nn.Linear(size, features_dim), nn.ReLU()
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(
            observations if self._channels_first else observations.permute(0, 3, 1, 2)
        )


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


class LeagueCallback(BaseCallback):
    """Drives a `uttt_env.League`: it records every game, and sets the weights after each rollout.

    With `snapshot_every`, a frozen copy of the model joins the pool each time that many timesteps
    have passed. It logs `league/score/NAME` and `league/weight/NAME` for each member, but joins its
    own snapshots under the name `snapshots`. A comma in a name is logged as a semicolon.
    """

    def __init__(self, league: League, *, snapshot_every: int | None = None) -> None:
        super().__init__()
        if not isinstance(league, League):
            raise InputError(f"Expected a uttt_env.League, not {shown(league)}.")
        if snapshot_every is not None:
            check_integer("snapshot_every", snapshot_every, 1, 2**63)
        self.league, self._snapshot_every = league, snapshot_every
        self._snapshot_names: set[str] = set()
        self._last_snapshot = 0  # in timesteps

    def _on_training_start(self) -> None:
        if self.training_env.unwrapped is not self.league._env.unwrapped:
            # A model puts a single environment into a vector of its own.
            inner = getattr(self.training_env.unwrapped, "envs", [])
            if [env.unwrapped for env in inner] != [self.league._env.unwrapped]:
                raise InputError("The league is not on the environment that the model trains in.")
        self._last_snapshot = min(self._last_snapshot, self.num_timesteps)

    def _on_step(self) -> bool:
        self.league.record(self.locals["infos"])
        return True

    def _on_rollout_end(self) -> None:
        every, steps = self._snapshot_every, self.num_timesteps
        if every is not None and steps >= self._last_snapshot + every:
            self._last_snapshot, name = steps, f"snapshot at {steps}"
            self.league.add(snapshot(self.model, name=name, sample=True))
            self._snapshot_names.add(name)
        self.league.reweigh()

        labels = np.array(
            ["snapshots" if name in self._snapshot_names else name for name in self.league.names]
        )
        scores, weights = self.league.scores, self.league.weights
        for label in dict.fromkeys(labels.tolist()):
            # The console's table cuts long keys short, and fails if two then look alike.
            hidden = ("stdout", "log") if len(label) > _LONGEST_LABEL else None
            key = label.translate(_SAFE_IN_A_HEADER)
            self.logger.record(f"league/score/{key}", scores[labels == label].mean(), hidden)
            self.logger.record(f"league/weight/{key}", weights[labels == label].sum(), hidden)
