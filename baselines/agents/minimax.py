"""`minimax:3`: a fixed-depth search with a hand-written heuristic, or with a model's values."""

import functools
from typing import Any

import numpy as np

from baselines.models.policy_value import PolicyValue
from baselines.search.agent import KernelSearchAgent, choose_among_best
from baselines.search.batched_minimax import BatchedMinimax
from baselines.search.minimax import WON, value_moves
from baselines.search.tree import Findings
from uttt_env.agents.heads import NO_POLICY
from uttt_env.agents.options import takes_options_of
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, check_integer
from uttt_env.games.description import Game

MAX_DEPTH = 30


@takes_options_of(PolicyValue, without=("leaves", "acceleration", "scores", "policy"))
class MinimaxAgent(KernelSearchAgent):
    """Minimax search with alpha-beta pruning. Picks at random among moves of equal value.

    depth: plies, its own move included; a pass uses one
    model: judges the leaves in place of the game's heuristic; any model that `puct` takes
    """

    _network: PolicyValue | None = None

    def __init__(self, depth: int = 3, *, model: Any = None, **options: Any) -> None:
        self._depth = check_integer("depth", depth, 1, MAX_DEPTH)
        self.seconds_per_move = 4e-7 * 5.0**self._depth
        if model is None:
            if any(each for name, each in options.items() if name != "batch_size"):
                raise InputError("Those options are for a model, as in minimax:2,model=onnx:PATH.")
            return
        self.thread_safe, self.seconds_per_move = False, 2e-6 * 8.0**self._depth
        self._network = PolicyValue(model, policy=NO_POLICY, **options)
        self.batch_size = self._network.reader.batch_size

    def __str__(self) -> str:
        options = self._network.spec_options() | {"policy": None} if self._network else {}
        return write_spec("minimax", self._depth, **options)

    def fingerprint(self) -> str:
        return self._network.model.fingerprint() if self._network else ""

    def close(self) -> None:
        if self._network:
            self._network.forget()

    def search_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        if self._network:
            return self._search_with_model(self._network, game, states, seeds, out)
        values = np.full(out.values.shape, -2 * WON)
        value_moves[game.rules](
            states=states,
            stack=np.zeros((self._depth, states.shape[1]), np.uint64),
            untried=np.zeros((self._depth, 2), np.uint64),
            windows=np.zeros((self._depth, 2), np.int64),
            values=values,
            counts=out.visits,
            stop=stop,
        )
        out.actions[:] = choose_among_best(values, seeds)
        # Heuristic values are squeezed into the range of a score, in order. They are no forecast.
        squeezed = np.where(np.abs(values) == WON, np.sign(values), values / (np.abs(values) + 50))
        out.values[values >= -WON] = (1 + squeezed[values >= -WON]) / 2

    def _search_with_model(
        self, network: PolicyValue, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings
    ) -> None:
        with network.in_use(self, game):
            search = BatchedMinimax(game, functools.partial(network.values, self, game))
            values = search.value_moves(states, self._depth, out)
        out.actions[:] = choose_among_best(values, seeds)
        is_legal = np.isfinite(values)
        out.values[is_legal] = (1 + values[is_legal].clip(-1, 1)) / 2
