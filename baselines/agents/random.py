"""`random`: a uniformly random legal move."""

import numpy as np

from baselines.kernels.playouts import random_actions
from uttt_env.agent import BatchAgent, Choices, Turns


class RandomAgent(BatchAgent):
    """Plays a uniformly random legal move."""

    def __str__(self) -> str:
        return "random"

    def _seconds_per_move(self) -> float:
        return 1e-7

    def _choose(self, turns: Turns) -> Choices:
        actions = np.empty(len(turns), np.int64)
        random_actions[turns.game.rules](turns.states, turns.seeds, actions)
        return Choices(actions)
