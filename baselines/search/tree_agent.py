"""Budgets and memory for the agents that grow a tree."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines.search import fused_search, tree
from baselines.search.agent import KernelSearchAgent, rows_of
from baselines.search.fused_search import SLOTS
from baselines.search.playouts import new_playouts
from uttt_env.errors import InputError, check_integer, check_seconds
from uttt_env.games.description import Game

MAX_NODES = 400_000_000  # of 32 bytes; a search touches about half of its allowance
_NODES_SIDE_BY_SIDE = 8_000_000  # Larger trees grow with fewer others beside them.


class Budget:
    """How long a search goes on: for a number of simulations, or for `seconds` if that is set."""

    def __init__(
        self, simulations: int | None, time: float | str | None, default: int, limits: range
    ) -> None:
        if simulations is not None and time is not None:
            raise InputError("Give a number of simulations or a time, not both.")
        self.seconds = None if time is None else check_seconds("time", time)
        count = default if simulations is None else simulations
        self.simulations = check_integer("simulations", count, limits[0], limits[-1])
        self.most_simulations = limits[-1]

    def spec_values(self) -> dict[str, Any]:
        """The arguments of `write_spec` that say it."""
        if self.seconds is None:
            return {"main": self.simulations}
        return {"time": f"{self.seconds * 1000:.10g}ms"}


def visit_targets(findings: tree.Findings) -> np.ndarray:
    """The visits as policy targets, or the priors where there are none."""
    unsearched = ~findings.visits.any(axis=1, keepdims=True)
    return overruled_by_proofs(findings.visits + findings.priors * unsearched, findings)


def overruled_by_proofs(weights: np.ndarray, findings: tree.Findings) -> np.ndarray:
    """Policy targets with all their weight on proven wins, and next to none on proven losses.

    A proof ends a search early, so the visits alone would not show it.
    """
    targets, rows = weights.astype(np.float64), findings.is_proven.any(axis=1)  # Few have any.
    won, lost = (findings.is_proven[rows] & (findings.values[rows] == result) for result in (1, 0))
    without_losses = targets[rows] * np.where(lost, 1e-6, 1)
    targets[rows] = np.where(won.any(axis=1, keepdims=True), won, without_losses)
    return targets


class TreeAgent(KernelSearchAgent):
    """The fused search, with a selection rule and a budget."""

    width = SLOTS  # how many trees grow side by side
    nodes_per_simulation = 8  # room to start with
    root_simulations = 0  # spent on the root itself, outside the budget

    def __init__(
        self,
        simulations: int | None,
        time: float | str | None,
        *,
        rule: Any,
        settings: tree.Settings,
        fewest_simulations: int = 1,
    ) -> None:
        limits = range(fewest_simulations, MAX_NODES // self.nodes_per_simulation + 1)
        self.budget = budget = Budget(simulations, time, default=1000, limits=limits)
        self.rule, self.settings = rule, settings
        self.seconds_per_move = budget.seconds or 1e-6 * (budget.simulations + 2)
        self.repeatable = budget.seconds is None

    def evaluator(self, game: Game) -> Any:
        """What judges the leaves, with working memory for one thread. By default, playouts."""
        return new_playouts()

    def policy_targets(self, findings: tree.Findings) -> np.ndarray:
        return visit_targets(findings)

    def search_states(
        self,
        game: Game,
        states: np.ndarray,
        seeds: np.ndarray,
        out: tree.Findings,
        stop: np.ndarray,
    ) -> None:
        kernel = functools.partial(
            fused_search.search[game.rules],
            evaluator=self.evaluator(game),
            rule=self.rule,
            settings=self.settings,
            leaves=tree.new_leaves(game, SLOTS),
            stop=stop,
        )

        def search(rows: slice, **arguments: Any) -> int:
            findings = rows_of(out, rows)
            return int(
                kernel(states=states[rows], seeds=seeds[rows], findings=findings, **arguments)
            )

        if self.budget.seconds is None:
            self._search_counted(game, search, len(states), stop)
            return
        # Compile before the clock starts.
        search(slice(0), tree=tree.new_tree(game, 1, SLOTS), width=1, begin=0, end=0)
        for row in range(len(states)):
            one_row = functools.partial(search, slice(row, row + 1), width=1)
            self._search_timed(game, one_row, self.budget.seconds, stop)

    def _search_counted(
        self, game: Game, search: Callable[..., int], count: int, stop: np.ndarray
    ) -> None:
        end = self.budget.simulations + self.root_simulations
        nodes = self.nodes_per_simulation * end + 16 * game.action_count
        width = max(1, min(self.width, count, _NODES_SIDE_BY_SIDE // nodes))
        done = 0
        while done < count and not stop[0]:
            pool = tree.new_tree(game, width * nodes, SLOTS)
            done += search(slice(done, None), tree=pool, width=width, begin=0, end=end)
            nodes *= 2  # The pool was too small for the next group. Search that one again.

    def _search_timed(
        self, game: Game, search: Callable[..., int], seconds: float, stop: np.ndarray
    ) -> None:
        started, done, step = time.perf_counter(), 0, 32
        expected = int(seconds * 2e6 * self.nodes_per_simulation)
        pool = tree.new_tree(game, min(expected, MAX_NODES // 4), SLOTS)
        while step > 0 and done < self.budget.most_simulations and not stop[0]:
            pool = tree.with_room(pool, (step + 1) * game.action_count)
            search(tree=pool, begin=done, end=done + step)
            done += step
            spent = time.perf_counter() - started
            step = min(int(0.5 * (seconds - spent) * done / spent), 8 * done, 10_000)
