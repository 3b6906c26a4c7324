"""`mcts:1000` and `mcts-classic:1000`: UCT with random playouts."""

import math

import numpy as np

from baselines.games import endings_of
from baselines.search.selection import Uct
from baselines.search.solver import correct_by_solving
from baselines.search.tree import Findings, Settings
from baselines.search.tree_agent import TreeAgent
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, check_flag, check_integer, check_number
from uttt_env.games.description import Game

# Every rating is measured against this agent. Its play must never change.
DEFAULT_C = 0.5


class MctsAgent(TreeAgent):
    """Monte Carlo tree search (UCT) with random playouts. Plays the most visited move.

    simulations: how many for each move; 1000 if no time is given
    c: the exploration constant
    time: think this long in place of a count, such as 100ms
    solve: back up proven wins, losses and draws
    exact: play perfectly, by the solver, once at most this many cells are open
    """

    _exact = 0  # Agents that an earlier release pickled have none of their own.

    def __init__(
        self,
        simulations: int | None = None,
        *,
        c: float = DEFAULT_C,
        time: float | str | None = None,
        solve: bool = False,
        exact: int = 0,
    ) -> None:
        super().__init__(
            simulations,
            time,
            rule=Uct(check_number("c", c, 0, 100), offset=0),
            settings=Settings(expand_after=1, draw=0.5, solve=check_flag("solve", solve)),
        )
        self._exact = check_integer("exact", exact, 0, 81)
        if self._exact:
            if time is not None:
                raise InputError("The solver takes as long as it needs: give exact or time.")
            self.seconds_per_move += min(2e-9 * 2.0**self._exact, 1.0)

    def __str__(self) -> str:
        c = None if self.rule.c == DEFAULT_C else self.rule.c
        options = {"c": c, "solve": self.settings.solve, "exact": self._exact or None}
        return write_spec("mcts", **self.budget.spec_values(), **options)

    def check_game(self, game: str) -> None:
        if self._exact and self._exact > (endings := endings_of(game)).most_cells:
            raise InputError(
                f"exact can be at most {endings.most_cells} in {game}, the solver's limit of "
                f"{endings.cells_name}."
            )

    def search_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        super().search_states(game, states, seeds, out, stop)
        if self._exact:
            correct_by_solving(game, states, self._exact, out, stop)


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
