"""`zero:1000`: tree search guided by a learned network."""

import os

from baselines.agents.tree_search import TreeAgent
from baselines.kernels.network import Puct
from baselines.kernels.tree import Settings
from baselines.network.weights import Weights, load_weights, shipped_weights
from uttt_env.errors import InputError, check_number
from uttt_env.games.description import Game
from uttt_env.specs import write_spec

DEFAULT_C = 0.6


class ZeroAgent(TreeAgent):
    """PUCT search with a network trained by self-play, backing up proven results.

    simulations: how many for each move; 0 plays the policy alone; 1000 if no time is given
    weights: a file from `uttt train`, in place of the shipped network
    c: the exploration constant
    time: think this long in place of a count, such as 20ms
    """

    _width = 1
    _nodes_per_simulation = 16
    _root_simulations = 1
    _caution, _sharpness = 0.2, 0.7
    _explore = False

    def __init__(
        self,
        simulations: int | None = None,
        *,
        weights: str | os.PathLike[str] | Weights | None = None,
        c: float = DEFAULT_C,
        time: float | str | None = None,
    ) -> None:
        super().__init__(
            simulations, time, Settings(expand_after=0, draw=0.5, solve=True), fewest=0
        )
        self._c = check_number("c", c, 0, 100)
        if weights is None or isinstance(weights, Weights):
            self._source, self._weights = weights and weights.digest, weights
        else:
            self._source, self._weights = os.fspath(weights), load_weights(weights)

    def __str__(self) -> str:
        count, time = self._budget()
        c = None if self._c == DEFAULT_C else self._c
        return write_spec("zero", count, time=time, c=c, weights=self._source)

    def _fingerprint(self) -> str:
        return self._weights.digest if self._weights else ""

    def _weights_for(self, game: Game) -> Weights:
        weights = self._weights or shipped_weights(game)
        if weights.game is not game:
            raise InputError(
                f"{self._source} was trained for {weights.game.name}, not {game.name}."
            )
        return weights

    def _check_game(self, game: Game) -> None:
        self._weights_for(game)

    def _evaluator(self, game: Game) -> Puct:
        arrays, searches = self._weights_for(game).kernel_arrays(), self._simulations > 0
        sharpness = self._sharpness if searches else 1.0
        return Puct._make((*arrays, self._c, self._caution, sharpness, searches, self._explore))
