"""`mcts:1000` and `mcts-classic:1000`: UCT with random playouts."""

import math

from baselines.agents.tree_search import TreeAgent
from baselines.kernels.tree import Settings
from baselines.kernels.uct import Uct
from uttt_env.errors import check_flag, check_number
from uttt_env.games.description import Game
from uttt_env.specs import write_spec

# Every rating is measured against this agent. Its play must never change.
DEFAULT_C = 0.5


class MctsAgent(TreeAgent):
    """UCT with uniform random playouts and a draw worth half. Plays the most visited move.

    simulations: how many for each move; 1000 if no time is given
    c: the exploration constant
    time: think this long in place of a count, such as 100ms
    solve: back up proven wins, losses and draws
    """

    def __init__(
        self,
        simulations: int | None = None,
        *,
        c: float = DEFAULT_C,
        time: float | str | None = None,
        solve: bool = False,
    ) -> None:
        super().__init__(
            simulations, time, Settings(expand_after=1, draw=0.5, solve=check_flag("solve", solve))
        )
        self._c = check_number("c", c, 0, 100)

    def __str__(self) -> str:
        count, time = self._budget()
        c = None if self._c == DEFAULT_C else self._c
        return write_spec("mcts", count, time=time, c=c, solve=self._settings.solve)

    def _evaluator(self, game: Game) -> Uct:
        return Uct(self._c, offset=0)


class ClassicMctsAgent(TreeAgent):
    """MCTS scored by wins/(n+1) + sqrt(2 ln(N+1)/(n+1)), expanding after 10 visits; a draw is 0.

    simulations: how many for each move; 1000 if no time is given
    time: think this long in place of a count, such as 100ms
    """

    def __init__(self, simulations: int | None = None, *, time: float | str | None = None) -> None:
        super().__init__(simulations, time, Settings(expand_after=10, draw=0.0, solve=False))

    def __str__(self) -> str:
        count, time = self._budget()
        return write_spec("mcts-classic", count, time=time)

    def _evaluator(self, game: Game) -> Uct:
        return Uct(math.sqrt(2), offset=1)
