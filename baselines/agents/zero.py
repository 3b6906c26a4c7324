"""`zero:1000`: tree search guided by a learned network."""

import os

from baselines.network.kernel import IntegerNetwork
from baselines.network.rich_kernel import RichNetwork
from baselines.network.weights import ChosenWeights, Weights
from baselines.search.selection import Puct
from baselines.search.tree import Settings
from baselines.search.tree_agent import TreeAgent
from uttt_env.agents.specs import write_spec
from uttt_env.errors import check_number
from uttt_env.games.description import Game, find_game

DEFAULT_C = 0.6


class ZeroAgent(TreeAgent):
    """PUCT search with a network trained by self-play, backing up proven results.

    simulations: how many for each move; 0 plays the policy alone; 1000 if no time is given
    weights: a file from `uttt train`, in place of the shipped network
    c: the exploration constant
    time: think this long in place of a count, such as 20ms
    """

    width = 1
    nodes_per_simulation = 16
    root_simulations = 1
    first_play_reduction = 0.2
    prior_exponent = 0.7

    def __init__(
        self,
        simulations: int | None = None,
        *,
        weights: str | os.PathLike[str] | Weights | None = None,
        c: float = DEFAULT_C,
        time: float | str | None = None,
    ) -> None:
        super().__init__(
            simulations,
            time,
            rule=Puct(check_number("c", c, 0, 100), self.first_play_reduction),
            settings=Settings(expand_after=0, draw=0.5, solve=True),
            fewest_simulations=0,
        )
        self.seconds_per_move *= 1 if time else 3  # A leaf costs about three playouts.
        self._weights = ChosenWeights(weights, player="zero")

    def __str__(self) -> str:
        c = None if self.rule.c == DEFAULT_C else self.rule.c
        return write_spec("zero", **self.budget.spec_values(), c=c, weights=self._weights.source)

    @property
    def chosen_weights(self) -> ChosenWeights:
        return self._weights

    def fingerprint(self) -> str:
        return self._weights.fingerprint()

    def check_game(self, game: str) -> None:
        self._weights.for_game(find_game(game))

    def evaluator(self, game: Game) -> IntegerNetwork | RichNetwork:
        searches = self.budget.simulations > 0
        return self._weights.for_game(game).evaluator(
            prior_exponent=self.prior_exponent if searches else 1.0,
            prove=searches,
            explore=False,
        )
