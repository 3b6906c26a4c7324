"""How `expert` spends a move's budget: on the tree, and then on the best final margin."""

import math
import time
from typing import NamedTuple

import numpy as np

from baselines.games import endings_of
from baselines.search import tree
from baselines.search.expert import simulations
from baselines.search.expert.shared_tree import SharedTree
from baselines.search.solver import (
    NO_LIMIT,
    SECONDS_A_NODE,
    OutOfBudget,
    children_of,
    count_open_cells,
)
from baselines.search.tree_agent import Budget

_FIRST_STEP = 32  # simulations, from which a timed search learns its speed
_MARGIN_COST = 4  # The best margin takes about this many times the nodes of who wins.
_SHARE_BEFORE_MARGIN, _SHARE_WITH_MARGIN = 0.125, 0.875  # of the budget, when it is within reach


class ExactMove(NamedTuple):
    action: int
    score: int  # as in a `Solution`
    is_best: bool  # whether every other move was shown to be no better


class MoveSearch:
    """The search of one position."""

    def __init__(self, shared: SharedTree, budget: Budget, state: np.ndarray, seed: int) -> None:
        self._shared, self._budget, self._state = shared, budget, state[None].copy()
        self._game, self._endings = shared.game, endings_of(shared.game)
        self._started, self._done, self._seconds_growing = time.perf_counter(), 0, 0.0
        shared.reset(self._state, np.array([seed], np.uint64))

    def run(self, out: tree.Findings, row: int) -> None:
        """Fill in one row of the findings."""
        has_margins = self._endings.has_margins
        usual_nodes = self._endings.usual_nodes(count_open_cells(self._game, self._state)[0])
        is_within_reach = has_margins and usual_nodes * _MARGIN_COST <= self._allowance()
        self._grow(_SHARE_BEFORE_MARGIN if is_within_reach else 1)
        simulations.report[self._game.rules](self._shared.tree, out, row)
        if not (is_within_reach or (has_margins and self._shared.is_proven)):
            return
        exact = self._best_margin(int(out.actions[row]), out.visits[row])
        if exact is not None:
            proof = tree.DRAW + int(np.sign(exact.score))
            simulations.prove_move[self._game.rules](
                self._shared.tuning, self._shared.tree, exact.action, proof
            )
        if exact is None or not exact.is_best:
            self._grow(1)
        simulations.report[self._game.rules](self._shared.tree, out, row)
        if exact is not None:
            values = out.values[row]
            if exact.is_best:  # The network's hopes for the other moves are now known to be false.
                np.minimum(values, values[exact.action], out=values)
                out.is_proven[row] |= values == 0  # If the best move loses, so do they all.
            if exact.is_best or values[exact.action] >= values[out.actions[row]]:
                out.actions[row] = exact.action

    def _allowance(self) -> float:
        """The whole budget, in nodes of the solver."""
        if self._budget.seconds is None:
            return self._shared.tuning.solver_nodes_a_visit * self._budget.simulations
        return self._budget.seconds / SECONDS_A_NODE

    def _grow(self, share: float) -> None:
        """Grow the tree until this share of the budget is spent."""
        if self._budget.seconds is None:
            goal = 1 + math.ceil(share * self._budget.simulations)  # The root takes one.
            self._shared.grow(goal - self._done, NO_LIMIT)
            self._done = goal
            return
        deadline = self._started + share * self._budget.seconds
        while not self._shared.is_proven and self._done < self._budget.most_simulations:
            began = time.perf_counter()
            seconds = 0.5 * (deadline - began)  # Half of what is left allows for a change of pace.
            step = _FIRST_STEP
            if self._done:
                step = min(int(seconds * self._done / self._seconds_growing), 8 * self._done)
                if step < _FIRST_STEP // 2:
                    return
                if (decisive_lead := self._shared.tuning.decisive_lead) < math.inf:
                    to_come = (deadline - began) * self._done / self._seconds_growing
                    short = decisive_lead * to_come - self._shared.lead
                    if short < 0:
                        return
                    soonest = int(short / (1 + decisive_lead))
                    step = min(step, max(soonest, self._done // 8, _FIRST_STEP))
            step = min(step, self._budget.most_simulations - self._done)
            self._shared.grow(step, int(seconds / SECONDS_A_NODE))
            self._done += step
            self._seconds_growing += time.perf_counter() - began

    def _best_margin(self, choice: int, visits: np.ndarray) -> ExactMove | None:
        """Score the tree's choice exactly, then look for a better move while the budget lasts."""
        prover = self._shared.prover
        if self._budget.seconds is None:
            prover.nodes_left = self._allowance()
        else:
            prover.deadline = self._started + _SHARE_WITH_MARGIN * self._budget.seconds
        children, best = children_of(self._game, self._state), None
        try:
            best = ExactMove(choice, -prover.score(children.pop(choice)), is_best=False)
            for action in sorted(children, key=lambda action: -visits[action]):
                better = best.score + self._endings.score_step
                if better <= self._endings.top_score and prover.keeps(children[action], better):
                    # Should the next line run out of budget, this much is still known.
                    if better > 0:
                        best = ExactMove(action, better, is_best=False)
                    best = ExactMove(action, -prover.score(children[action], -better), False)
        except OutOfBudget:
            return best
        return best._replace(is_best=True)
