"""The single-agent Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from uttt_env.agents.options import takes_options_of
from uttt_env.envs import common
from uttt_env.envs.batch import OUTCOME_NAMES, Batch
from uttt_env.envs.pool_controls import PoolControls
from uttt_env.errors import check_integer
from uttt_env.games import notation
from uttt_env.games.position import Position
from uttt_env.games.record import GameRecord
from uttt_env.render.view import View

_ONLY_ROW = np.zeros(1, np.int64)


class OneGame(PoolControls):
    """What the single environment shares with one game of a vector environment."""

    _row = 0

    def action_masks(self) -> np.ndarray:
        """The legal actions, as bool."""
        return self._batch.observe(self._rows).masks[0].view(bool)

    def last_record(self, index: int = 0) -> GameRecord | None:
        """The last episode that ended, or None if none has. `index` can only be 0."""
        check_integer("index", index, 0, 0)
        return self._batch.last_record(self._row)

    @property
    def position(self) -> Position:
        """The current position, as the learner sees it."""
        return self._batch.position(self._row)


@takes_options_of(Batch)
class BoardGameEnv(OneGame, common.ShowsItsBoard, gymnasium.Env[Any, Any]):
    """A game against an opponent. A step is the learner's move and the opponent's reply."""

    metadata = common.METADATA.copy()

    def __init__(
        self, game: str = "uttt", *, render_mode: str | None = None, **options: Any
    ) -> None:
        self.render_mode = common.check_render_mode(render_mode)
        self._batch = Batch(game, 1, **options)
        self._keyed_from: np.random.Generator | None = None
        self.observation_space = self._batch.observation_space
        self.action_space = self._batch.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode, from `options["position"]` if that is given."""
        start = common.start_from(options, self._batch.game)
        super().reset(seed=seed)
        if self.np_random is not self._keyed_from:
            # Using the seed itself as the key makes this env the twin of a row of a vector env.
            key = self.np_random.integers(2**63) if seed is None else seed % 2**64
            self._batch.seed(_ONLY_ROW, np.array(key, np.uint64))
            self._keyed_from = self.np_random
        self._batch.restart(_ONLY_ROW, start)
        self._batch.reply()
        return self._show()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if len(self._batch.done_rows()):
            raise common.reset_needed("The episode is over")
        self._batch.play(np.array([notation.parse_move(self._batch.game, action)], np.int64))
        self._batch.reply()
        rewards, terminated, outcomes = self._batch.settle()
        observation, info = self._show()
        if terminated[0]:
            info["outcome"] = OUTCOME_NAMES[outcomes[0]]
        return observation, float(rewards[0]), bool(terminated[0]), False, info

    def _show(self) -> tuple[Any, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        return self._batch.look(0)

    def close(self) -> None:
        self._batch.close()

    def _view(self) -> View:
        return self._batch.view(0)
