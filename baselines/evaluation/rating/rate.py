"""Placing one agent on the ladder."""

import contextlib
import math
import os
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from baselines.contests.contest import Contest, all_loaded
from baselines.contests.entries import read_entry
from baselines.engines.limits import Limits
from baselines.evaluation.jobs import seconds_per_game
from baselines.evaluation.ledger import Ledger
from baselines.evaluation.match import check_games
from baselines.evaluation.rating import schedule
from baselines.evaluation.rating.estimate import RatingEstimate, Results
from baselines.evaluation.rating.ladder import Ladder, shipped_ladder
from baselines.evaluation.rating.result import Rating, describe_rating
from baselines.evaluation.scheduler import play_series, workers_for
from baselines.evaluation.series import Series
from baselines.progress import announce_compiling, progress_bar
from baselines.storage.store import Store, open_store
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import IllegalMoveWarning, check_number, check_seed
from uttt_env.games.description import find_game
from uttt_env.kernels.random import sub_seed
from uttt_env.threads import Workers


def check_precision(precision: float) -> float:
    return check_number("precision", precision, 1, 1000)


def rate(
    agent: AgentLike,
    *,
    game: str = "uttt",
    seed: int = 0,
    precision: float = 50,
    max_games: int = 2000,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    out: str | os.PathLike[str] | None = None,
    move_time: float | str | None = None,
    memory: int | str | None = None,
    guess: float | None = None,
    trust_log: bool = False,
) -> Rating:
    """Give an Elo rating to a spec, an Agent, a batch policy or a model. `mcts:1000` is 1000.

    It plays a ladder of built-in opponents with known ratings, called rungs, until the 95% interval
    is within ±`precision` Elo, or `max_games` are played.

    out: a folder for a log of its games against each rung; the same call resumes
    trust_log: as in `evaluate`
    move_time, memory: limits for the agent, as in `evaluate`. The rungs have none
    guess: a rough rating, which saves the games that would find the agent's level
    """
    precision, max_games, seed = (
        check_precision(precision),
        check_games(max_games),
        check_seed(seed),
    )
    guess = None if guess is None else check_number("guess", guess, -1e5, 1e5)
    announce_compiling(progress)
    entries, ladder = [read_entry(agent)], shipped_ladder(game)
    output = None if out is None else Path(out, "output")
    contest = Contest.of(entries, game, Limits.read(move_time, memory), output)
    with contextlib.ExitStack() as stack:
        (player,) = stack.enter_context(all_loaded(contest, entries, workers))
        pool = workers_for([player], workers, executor)
        if store := stack.enter_context(open_store(out, trust_log, pool.is_local)):
            store.player(player, **entries[0].traces())
        return place(
            player,
            ladder,
            stack.enter_context(pool),
            seed=seed,
            precision=precision,
            max_games=max_games,
            store=store,
            name=entries[0].name,
            progress=progress,
            guess=guess,
            conditions=contest.limits.settings(),
        )


def place(
    player: BatchAgent,
    ladder: Ladder,
    pool: Workers,
    *,
    seed: int,
    precision: float,
    max_games: int,
    store: Store | None = None,
    name: str | None = None,
    progress: bool = False,
    guess: float | None = None,
    conditions: Mapping[str, object] | None = None,
) -> Rating:
    """`rate`, for checked arguments. The caller closes the agent and the pool.

    guess: a rough rating, which saves the games that would find the agent's level
    """
    options = {"game": ladder.game, "games": max_games, "conditions": conditions}
    with progress_bar(f"Rating {player}", 1, progress) as update:
        games = _RungGames(player, name or str(player), ladder, pool, seed, store, options)

        def report(estimate: RatingEstimate) -> None:
            margin = f" ± {estimate.margin:,.0f}" if math.isfinite(estimate.margin) else ""
            update((precision / estimate.margin) ** 2, f"{estimate.elo:,.0f}{margin} Elo")

        estimate, results = schedule.measure(
            games.play, ladder.elos, games.rung_seconds, precision, max_games // 2, report, guess
        )
    rating = describe_rating(player, ladder, estimate, results, games.ledgers(), precision)
    if rating.forfeits:
        reason = next(
            note for ledger, _ in games.ledgers().values() for note in ledger.forfeit_notes()
        )
        warnings.warn(reason, IllegalMoveWarning, stacklevel=3)
    return rating


class _RungGames:
    """An agent's series against the rungs. A round's games are played together, to fill batches."""

    def __init__(
        self,
        player: BatchAgent,
        name: str,
        ladder: Ladder,
        pool: Workers,
        seed: int,
        store: Store | None,
        options: Mapping[str, Any],
    ) -> None:
        self._player, self._name, self._ladder, self._pool = player, name, ladder, pool
        self._seed, self._store, self._options = seed, store, options
        self._rungs = [make_player(rung, ladder.game) for rung in ladder.rungs]
        game = find_game(ladder.game)
        self.rung_seconds = np.array([seconds_per_game(game, [rung]) for rung in self._rungs])
        self._series: dict[int, Series] = {}
        self._pairs = np.zeros(len(self._rungs), np.int64)
        for rung in range(len(self._rungs)):  # Any refusal comes before the first new game.
            if store and (store.path / self._file(rung)).exists():
                self._series_against(rung).check_players()

    def _file(self, rung: int) -> str:
        return f"{self._rungs[rung]}.jsonl".replace(":", "-")

    def _series_against(self, rung: int) -> Series:
        if rung not in self._series:
            self._series[rung] = Series(
                (self._player, self._rungs[rung]),
                seed=sub_seed(self._seed, rung) % 2**32,
                store=self._store / self._file(rung) if self._store else None,
                table_names=(self._name, str(self._rungs[rung])),
                **self._options,
            )
        return self._series[rung]

    def play(self, pairs: np.ndarray) -> Results:
        """Bring the pairs against each rung up to these numbers, and return all the results."""
        self._pairs = pairs.copy()
        # The slowest come first, so that no worker is left with a long one at the end.
        rungs = np.flatnonzero(pairs)[::-1].tolist()
        for rung in rungs:
            self._series_against(rung).wanted = 2 * int(pairs[rung])
        play_series([self._series[rung] for rung in rungs], self._pool, shared=self._player)
        results = Results.none(len(pairs))
        for rung, (ledger, games) in self.ledgers().items():
            results.counted[rung], results.drawn[rung] = self._ladder.evidence(ledger, games)
        return results

    def ledgers(self) -> dict[int, tuple[Ledger, int]]:
        """For each rung that was played, its ledger and how many of those games count."""
        return {
            rung: (self._series[rung].ledger, 2 * int(self._pairs[rung]))
            for rung in np.flatnonzero(self._pairs).tolist()
        }
