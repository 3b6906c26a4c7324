"""`random`: a uniformly random legal move."""

import numpy as np

from uttt_env.agents.base import BatchAgent, check_turns
from uttt_env.games.position_batch import PositionBatch, game_of, states_of
from uttt_env.kernels.states import random_actions


class RandomAgent(BatchAgent):
    """Plays a uniformly random legal move."""

    batch_size = None
    thread_safe = True
    seconds_per_move = 1e-7

    def __str__(self) -> str:
        return "random"

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        seeds, actions = check_turns(positions, seeds), np.empty(len(positions), np.int64)
        random_actions[game_of(positions).rules](states_of(positions), seeds, actions)
        return actions
