"""One search tree, whose pool of nodes is shared by a worker on each thread."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines.games import endings_of
from baselines.games.profile import Tuning
from baselines.search import tree
from baselines.search.expert import rounds
from baselines.search.expert.simulations import Subtrees, Worker, grow
from baselines.search.selection import Puct
from baselines.search.solver import Prover
from uttt_env.games.description import Game
from uttt_env.threads import Workers, raise_if_cancelled

_ROOT = np.zeros(1, np.uint64)
_NO_FACTOR, _NO_CUTOFF = np.zeros(1, np.float32), np.full(1, -np.inf, np.float32)
_LONGEST_RUN = 4096  # simulations on one thread, between looks at the room in the pool
_SHORTEST_RUN = 192  # Fewer take less time than it does to hand them to another thread.
_ROUNDS_IN_A_TREE = 6  # A round runs at most `visits / 6` simulations, as its plan goes stale.
_NODES_A_SIMULATION = 24  # room to start with
_MOST_NODES_AT_FIRST = 100_000_000
_TABLE_ROWS_A_SIMULATION = 6
_WELL_TRIED = 32  # A move is well tried if it has over 1/32 of the most visits.


class SharedTree:
    """Grows a tree for one position after another, on this thread and those of `helpers`."""

    def __init__(
        self,
        game: Game,
        tuning: Tuning,
        new_evaluator: Callable[[], Any],
        simulations: int,
        helpers: Workers | None,
        stop: np.ndarray,
    ) -> None:
        """`simulations` is about how many a tree will get, and sets the size of the memory."""
        self.game, self.tuning, self._helpers, self._stop = game, tuning, helpers, stop
        threads = 1 + (helpers.count if helpers else 0)
        first_run = min(simulations, _LONGEST_RUN) * game.action_count * threads
        room = min(_NODES_A_SIMULATION * simulations, _MOST_NODES_AT_FIRST) + 2 * first_run
        self.tree = tree.new_tree(game, room, slots=1)
        usual_nodes = endings_of(game).usual_nodes(np.arange(game.action_count + 1))
        table_rows = _TABLE_ROWS_A_SIMULATION * simulations / threads
        provers = [Prover(game, table_rows, stop) for _ in range(threads)]
        self.prover = provers[0]  # this thread's, with all that it has learned of the position
        self._workers = [
            Worker(
                tree=tree.new_tree(game, 0, slots=1),
                rule=Puct(tuning.c, tuning.first_play_reduction),
                tuning=tuning,
                evaluator=new_evaluator(),
                leaves=tree.new_leaves(game, 1),
                solver=prover.memory,
                usual_nodes=usual_nodes,
                nodes_left=np.zeros(1, np.int64),
            )
            for prover in provers
        ]
        self._share_pool()
        # Each thread takes nodes from a stretch of the pool, from its own `used` up to its end.
        self._ends = [0] * threads
        self._plan = rounds.new_plan(game, threads) if helpers else None

    def _share_pool(self) -> None:
        pool = {name: getattr(self.tree, name) for name in tree.POOL}
        self._workers = [each._replace(tree=each.tree._replace(**pool)) for each in self._workers]

    @property
    def visits(self) -> int:
        return int(self.tree.nodes["visits"][0])

    @property
    def is_proven(self) -> bool:
        return bool(self.tree.nodes["proof"][0] != tree.UNPROVEN)

    @property
    def lead(self) -> float:
        """How many more visits the root's best move has than any other that can still matter.

        It is 0 if a well-tried move has a higher value than the most visited one.
        """
        first, count = (int(self.tree.nodes[name][0]) for name in ("first", "children"))
        moves, values = (
            self.tree.nodes[first : first + count],
            self.tree.values[first : first + count],
        )
        rivals = sorted(zip(moves["visits"].tolist(), values.tolist(), strict=True), reverse=True)
        rivals = [(visits, value) for visits, value in rivals if value > tree.HOPELESS]
        if len(rivals) < 2:
            return math.inf
        (most, best), (second, _) = rivals[:2]
        is_doubtful = any(value > best for visits, value in rivals if visits > most // _WELL_TRIED)
        return 0 if is_doubtful else most - second

    def reset(self, state: np.ndarray, seed: np.ndarray) -> None:
        """Start a new tree. Nothing that was found for an earlier one affects it."""
        self._state, self._seed = state, seed
        self.tree.nodes[0], self.tree.used[0] = np.zeros((), tree.NODE), 1
        for thread, worker in enumerate(self._workers):
            worker.solver.generation[0] += 1
            worker.tree.used[0] = self._ends[thread] = 1

    def grow(self, simulations: int, solver_nodes: int) -> None:
        """Run so many simulations, or until the root is proven.

        solver_nodes: the most that the solver may take on each thread
        """
        threads = len(self._workers)
        for worker in self._workers:
            worker.nodes_left[0] = solver_nodes
        while simulations > 0 and not self.is_proven:
            shortest = _SHORTEST_RUN * threads
            if self._plan is None:
                quota = self._run_alone(min(simulations, _LONGEST_RUN))
            elif self.visits < shortest or simulations < _SHORTEST_RUN // 2:
                quota = self._run_alone(min(simulations, shortest))
            else:
                quota = min(self.visits // _ROUNDS_IN_A_TREE, _LONGEST_RUN * threads)
                quota = self._run_round(self._plan, min(simulations, max(quota, shortest)))
            simulations -= quota
            raise_if_cancelled()

    def _reserve(self, thread: int, simulations: int) -> None:
        needed, used = simulations * self.game.action_count, self._workers[thread].tree.used
        if int(used[0]) + needed <= self._ends[thread]:
            return
        if self._ends[thread] == self.tree.used[0]:  # Its stretch is the last, so it can lengthen.
            self.tree.used[0] = used[0]
        used[0], stretch = self.tree.used[0], needed * min(len(self._workers), 2)
        if (larger := tree.with_room(self.tree, stretch)) is not self.tree:
            self.tree = larger
            self._share_pool()
        self.tree.used[0] = self._ends[thread] = int(used[0]) + stretch

    def _run(self, thread: int, subtrees: Subtrees) -> None:
        worker = self._workers[thread]
        grow[self.game.rules](worker, subtrees, self._seed, self._stop)

    def _run_alone(self, quota: int) -> int:
        self._reserve(0, quota)
        self._run(0, Subtrees(_ROOT, self._state, np.array([quota]), _NO_FACTOR, _NO_CUTOFF))
        return quota

    def _run_round(self, plan: rounds.Plan, quota: int) -> int:
        assert self._helpers is not None
        plan_round = rounds.plan_round[self.game.rules]
        rows = plan_round(self._workers[0], self._state, quota, plan, self._stop)
        for thread, load in enumerate(plan.loads.tolist()):
            self._reserve(thread, load)

        def work(thread: int) -> None:
            own = np.flatnonzero(plan.threads[:rows] == thread)
            self._run(thread, rounds.subtrees_of(plan, own))

        jobs = [self._helpers.submit(work, thread) for thread in range(1, len(self._workers))]
        work(0)
        for job in jobs:
            self._helpers.next_done([job]).result()
        return int(rounds.finish_round(self.tuning, self.tree, plan, rows))
