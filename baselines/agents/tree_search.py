"""Budgets and memory for the agents that grow a tree."""

import re
import time
from typing import Any

import numpy as np

from baselines.agents.searching import SearchAgent, normalised, rows_of
from baselines.kernels import tree
from baselines.kernels.playouts import new_lanes
from uttt_env.agent import Turns
from uttt_env.errors import InputError, check_integer, check_number, shown
from uttt_env.games.description import Game
from uttt_env.kernels.lanes import LANES

_MAX_NODES = 400_000_000  # of 32 bytes; a search touches about half of its allowance
_NODES_SIDE_BY_SIDE = 8_000_000  # Larger trees grow with fewer others beside them.
_UNITS = {"ms": 1e-3, "s": 1.0, "m": 60.0}


def parse_seconds(name: str, duration: float | str) -> float:
    """Seconds from a number, or from text such as `100ms` or `2s`."""
    if isinstance(duration, str):
        match = re.fullmatch(r"(-?(?:\d+\.?\d*|\.\d+))\s*(ms|s|m)", duration.strip().lower())
        if not match:
            raise InputError(
                f"{name} must be a duration such as 100ms or 2s, not {shown(duration)}."
            )
        duration = float(match[1]) * _UNITS[match[2]]
    return check_number(f"{name}, in seconds,", duration, 1e-4, 3600)


def _new_tree(game: Game, capacity: int, old: tree.Tree | None = None) -> tree.Tree:
    """Untouched pages cost no memory, so a generous capacity is free."""
    try:
        nodes = np.empty(capacity, tree.NODE)
        values, weights = (np.empty(capacity + tree.SCAN, np.float32) for _ in range(2))
    except MemoryError:
        raise InputError("There is not enough memory for this many simulations.") from None
    if old is None:
        paths = np.zeros((LANES, game.max_plies + 1), np.uint32)
        return tree.Tree(
            nodes, values, weights, np.zeros(1, np.uint64), paths, np.zeros(LANES, np.uint64)
        )
    used = int(old.used[0])
    for new, previous in zip((nodes, values, weights), old, strict=False):
        new[:used] = previous[:used]
    return old._replace(nodes=nodes, values=values, weights=weights)


class TreeAgent(SearchAgent):
    """An agent that defines `_evaluator`, with a budget of simulations or of time."""

    _width = LANES
    _nodes_per_simulation = 8  # room to start with
    _root_simulations = 0  # spent on the root itself, outside the budget

    def __init__(
        self,
        simulations: int | None,
        duration: float | str | None,
        settings: tree.Settings,
        fewest: int = 1,
    ) -> None:
        if simulations is not None and duration is not None:
            raise InputError("Give a number of simulations or a time, not both.")
        self._seconds = None if duration is None else parse_seconds("time", duration)
        count = 1000 if simulations is None else simulations
        self._simulations = check_integer("simulations", count, fewest, self._most_simulations())
        self._settings = settings

    def _most_simulations(self) -> int:
        return _MAX_NODES // self._nodes_per_simulation

    def _evaluator(self, game: Game) -> Any:
        raise NotImplementedError

    def _budget(self) -> tuple[int | None, str | None]:
        """The count and the time, as a spec writes them."""
        if self._seconds is None:
            return self._simulations, None
        return None, f"{self._seconds * 1000:.10g}ms"

    def _seconds_per_move(self) -> float:
        return self._seconds or 1e-6 * (self._simulations + 2)

    def _policies(self, findings: tree.Findings) -> np.ndarray:
        """The visit shares. A proof ends a search early, so proven results overrule the visits."""
        unsearched = ~findings.visits.any(axis=1, keepdims=True)
        shares = findings.visits + findings.priors * unsearched
        if self._settings.solve:
            won, lost = findings.values == 1, findings.values == 0
            shares = np.where(won.any(axis=1, keepdims=True), won, shares * np.where(lost, 1e-6, 1))
        return normalised(shares)

    def _search_rows(self, turns: Turns, findings: tree.Findings, stop: np.ndarray) -> None:
        game, lanes = turns.game, new_lanes(turns.states.shape[1])
        search, evaluator = tree.search[game.rules], self._evaluator(game)

        def run(pool: tree.Tree, width: int, rows: slice, begin: int, end: int) -> int:
            part = turns.states[rows], turns.seeds[rows], begin, end, rows_of(findings, rows)
            return int(search(evaluator, self._settings, pool, lanes, width, *part, stop))

        if self._seconds is None:
            self._run_counted(game, run, len(turns), stop)
        else:
            run(_new_tree(game, 1), 1, slice(0), 0, 0)  # Compile before the clock starts.
            for row in range(len(turns)):
                self._run_timed(game, run, slice(row, row + 1), self._seconds, stop)

    def _run_counted(self, game: Game, run: Any, count: int, stop: np.ndarray) -> None:
        end = self._simulations + self._root_simulations
        nodes = self._nodes_per_simulation * end + 16 * game.action_count
        width = max(1, min(self._width, count, _NODES_SIDE_BY_SIDE // nodes))
        done = 0
        while done < count and not stop[0]:
            done += run(_new_tree(game, width * nodes), width, slice(done, None), 0, end)
            nodes *= 2  # The pool was too small for the next group. Search that one again.

    def _run_timed(
        self, game: Game, run: Any, row: slice, seconds: float, stop: np.ndarray
    ) -> None:
        started, done, step = time.perf_counter(), 0, 32
        expected = int(seconds * 2e6 * self._nodes_per_simulation)
        pool = _new_tree(game, min(expected, _MAX_NODES // 4))
        while step > 0 and done < self._most_simulations() and not stop[0]:
            needed = int(pool.used[0]) + (step + 1) * game.action_count
            if needed > len(pool.nodes):
                pool = _new_tree(game, 2 * needed, pool)
            run(pool, 1, row, done, done + step)
            done += step
            spent = time.perf_counter() - started
            step = min(int(0.5 * (seconds - spent) * done / spent), 8 * done, 10_000)
