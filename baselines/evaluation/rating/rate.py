"""Placing one agent on the ladder."""

import contextlib
import math
import os
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from baselines.contests.contest import Contest, all_loaded
from baselines.contests.entries import read_entry
from baselines.engines.limits import Limits
from baselines.evaluation.jobs import Job, job_size, regroup, seconds_per_game
from baselines.evaluation.ledger import Ledger
from baselines.evaluation.match import check_games
from baselines.evaluation.rating import schedule
from baselines.evaluation.rating.estimate import RatingEstimate, Results
from baselines.evaluation.rating.ladder import Ladder, shipped_ladder
from baselines.evaluation.rating.result import Rating, describe_rating
from baselines.evaluation.running import play_jobs
from baselines.evaluation.series import Series
from baselines.progress import announce_compiling, progress_bar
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
) -> Rating:
    """Give an Elo rating to a spec, an Agent, a batch policy or a model. `mcts:1000` is 1000.

    It plays a ladder of built-in opponents with known ratings, called rungs, until the 95% interval
    is within ±`precision` Elo, or `max_games` are played.

    out: a folder for a log of its games against each rung; the same call resumes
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
    entries, ladder, pool = [read_entry(agent)], shipped_ladder(game), Workers(workers, executor)
    output = None if out is None else Path(out, "output")
    contest = Contest.of(entries, game, Limits.read(move_time, memory), output)
    with all_loaded(contest, entries, pool.count) as (player,), pool:
        return place(
            player,
            ladder,
            pool,
            seed=seed,
            precision=precision,
            max_games=max_games,
            out=out,
            progress=progress,
            guess=guess,
            conditions=contest.settings(entries),
        )


def place(
    player: BatchAgent,
    ladder: Ladder,
    pool: Workers,
    *,
    seed: int,
    precision: float,
    max_games: int,
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
    guess: float | None = None,
    conditions: Mapping[str, object] | None = None,
) -> Rating:
    """`rate`, for checked arguments. The caller closes the agent and the pool.

    guess: a rough rating, which saves the games that would find the agent's level
    """
    with contextlib.ExitStack() as stack:
        update = stack.enter_context(progress_bar(f"Rating {player}", 1, progress))
        games = _RungGames(player, ladder, pool, seed, max_games, out, conditions, stack)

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
        ladder: Ladder,
        pool: Workers,
        seed: int,
        max_games: int,
        out: str | os.PathLike[str] | None,
        conditions: Mapping[str, object] | None,
        stack: contextlib.ExitStack,
    ) -> None:
        self._player, self._game, self._pool, self._stack = player, ladder.game, pool, stack
        self._ladder, self._seed, self._max_games, self._out = ladder, seed, max_games, out
        self._conditions = conditions
        self._rungs = [make_player(name, ladder.game) for name in ladder.rungs]
        self.rung_seconds = np.array([self._seconds([rung]) for rung in self._rungs])
        self._series: dict[int, Series] = {}
        self._pairs = np.zeros(len(self._rungs), np.int64)

    def _seconds(self, sides: list[BatchAgent]) -> float:
        return seconds_per_game(find_game(self._game), sides)

    def _series_against(self, rung: int) -> Series:
        if rung not in self._series:
            file = f"{self._rungs[rung]}.jsonl".replace(":", "-")
            series = Series(
                (self._player, self._rungs[rung]),
                game=self._game,
                games=self._max_games,
                seed=sub_seed(self._seed, rung) % 2**32,
                out=None if self._out is None else Path(self._out, file),
                is_open_ended=True,
                conditions=self._conditions,
            )
            self._series[rung] = self._stack.enter_context(series)
        return self._series[rung]

    def play(self, pairs: np.ndarray) -> Results:
        """Bring the pairs against each rung up to these numbers, and return all the results."""
        self._pairs = pairs.copy()
        for numbers, played in play_jobs(self._jobs(), self._pool):
            rungs, indices = np.divmod(numbers, self._max_games)
            for rung in np.unique(rungs).tolist():
                rows = np.flatnonzero(rungs == rung)
                self._series[rung].add(indices[rows], played.take(rows))
        results = Results.none(len(pairs))
        for rung, (ledger, games) in self.ledgers().items():
            results.counted[rung], results.drawn[rung] = self._ladder.evidence(ledger, games)
        return results

    def _jobs(self) -> list[Job]:
        """The slowest come first, so that no worker is left with a long one at the end."""
        by_rung, pool = [], self._pool
        for rung in np.flatnonzero(self._pairs)[::-1].tolist():
            series = self._series_against(rung)
            if len(missing := series.missing(2 * self._pairs[rung])):
                job = series.job(missing)
                by_rung.append(job._replace(numbers=rung * self._max_games + missing))
        if self._player.batch_size:
            return regroup(by_rung, self._player, pool)
        jobs = []
        for job in by_rung:
            count = len(job.numbers)
            size = job_size(job.agents, self._seconds(list(job.agents)), count, pool)
            jobs += [
                job.take(rows) for rows in np.array_split(range(count), math.ceil(count / size))
            ]
        return jobs

    def ledgers(self) -> dict[int, tuple[Ledger, int]]:
        """For each rung that was played, its ledger and how many of those games count."""
        return {
            rung: (self._series[rung].ledger, 2 * int(self._pairs[rung]))
            for rung in sorted(self._series)
        }
