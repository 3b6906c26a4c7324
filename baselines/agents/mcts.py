"""`mcts:1000` and `mcts-classic:1000`: UCT with random playouts."""

import math

from baselines.search.playouts import Playouts, new_playouts
from baselines.search.selection import Uct
from baselines.search.tree import Settings
from baselines.search.tree_agent import TreeAgent
from uttt_env.agents.specs import write_spec
from uttt_env.errors import check_flag, check_number
from uttt_env.games.description import Game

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
            simulations,
            time,
            rule=Uct(check_number("c", c, 0, 100), offset=0),
            settings=Settings(expand_after=1, draw=0.5, solve=check_flag("solve", solve)),
        )

    def __str__(self) -> str:
        c = None if self.rule.c == DEFAULT_C else self.rule.c
        return write_spec("mcts", **self.budget.spec_values(), c=c, solve=self.settings.solve)

    def evaluator(self, game: Game) -> Playouts:
        return new_playouts()


class ClassicMctsAgent(TreeAgent):
    """MCTS scored by wins/(n+1) + sqrt(2 ln(N+1)/(n+1)), expanding after 10 visits; a draw is 0.

    simulations: how many for each move; 1000 if no time is given
    time: think this long in place of a count, such as 100ms
    """

    def __init__(self, simulations: int | None = None, *, time: float | str | None = None) -> None:
        super().__init__(
            simulations,
            time,
            rule=Uct(math.sqrt(2), offset=1),
            settings=Settings(expand_after=10, draw=0.0, solve=False),
        )

    def __str__(self) -> str:
        return write_spec("mcts-classic", **self.budget.spec_values())

    def evaluator(self, game: Game) -> Playouts:
        return new_playouts()
