"""A match between two agents: the main job of the harness."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from baselines.contests.contest import Contest, all_loaded
from baselines.contests.entries import read_entry
from baselines.engines.limits import Limits
from baselines.evaluation.jobs import Job, job_size, seconds_per_game
from baselines.evaluation.ledger import Ledger
from baselines.evaluation.match_result import MatchResult, undecided_note
from baselines.evaluation.openings import OpeningSource
from baselines.evaluation.running import play_jobs
from baselines.evaluation.series import MAX_GAMES, Series
from baselines.progress import announce_compiling, progress_bar
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import IllegalMoveWarning, InputError, check_integer, check_seed, shown
from uttt_env.games.description import find_game
from uttt_env.render.plain_text import printable
from uttt_env.threads import Workers

_FIRST_LOGGED_GAMES, _UNLOGGED_SECONDS = 8, 60


def check_games(games: int) -> int:
    if check_integer("games", games, 2, MAX_GAMES) % 2:
        raise InputError(
            f"games must be even, not {games}: each opening is played from both seats."
        )
    return int(games)


def evaluate(
    first: AgentLike,
    second: AgentLike = "mcts:1000",
    *,
    game: str = "uttt",
    games: int = 200,
    seed: int = 0,
    workers: int | None = None,
    opening_plies: int | None = None,
    openings: OpeningSource | None = None,
    sprt: Sequence[float] | None = None,
    out: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    shuffle_openings: bool = False,
    move_time: float | str | None = None,
    memory: int | str | None = None,
) -> MatchResult:
    """Play a match. Each side is a spec, an Agent or its class, a batch policy or a model.

    Games come in pairs: one opening, played from both seats. The same seed gives the same games on
    any number of workers (by default, all cores) and on any `concurrent.futures` executor.

    opening_plies: random plies before the agents take over; by default 4, or 6 in Othello
    openings: a file, or a list of positions or records, in place of random openings
    shuffle_openings: pick from `openings` at random, by the seed, instead of in order
    sprt: `(elo0, elo1)` or `(elo0, elo1, alpha, beta)`, in logistic Elo: stop as soon as a
        sequential test decides whether the first side leads by elo0 or by elo1, or after `games`
    out: a log to append games to as they finish; the same call resumes it
    move_time, memory: limits such as `"1s"` and `"1GB"`, or in seconds and bytes. With either, each
        Python player runs in a process of its own, and forfeits a game in which it fails
    """
    games, seed = check_games(games), check_seed(seed)
    if sprt is not None and np.shape(sprt) not in ((2,), (4,)):
        raise InputError(
            f"sprt must be (elo0, elo1) or (elo0, elo1, alpha, beta), not {shown(sprt)}."
        )
    announce_compiling(progress)
    entries = read_entry(first), read_entry(second)
    output = None if out is None else Path(f"{os.path.splitext(out)[0]}-output")
    contest = Contest.of(entries, game, Limits.read(move_time, memory), output)
    with contextlib.ExitStack() as stack:
        pool = Workers(workers, executor)
        sides = stack.enter_context(all_loaded(contest, entries, pool.count))
        return play_match(
            sides,
            stack.enter_context(pool),
            names=[entry.name or str(side) for entry, side in zip(entries, sides, strict=True)],
            conditions=contest.settings(entries),
            game=game,
            games=games,
            seed=seed,
            opening_plies=opening_plies,
            openings=openings,
            sprt=sprt,
            out=out,
            progress=progress,
            shuffle_openings=shuffle_openings,
        )


def play_match(
    sides: Sequence[BatchAgent],
    pool: Workers,
    *,
    game: str,
    games: int,
    seed: int,
    opening_plies: int | None = None,
    openings: OpeningSource | None = None,
    sprt: Sequence[float] | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
    shuffle_openings: bool = False,
    names: Sequence[str] | None = None,
    conditions: Mapping[str, object] | None = None,
) -> MatchResult:
    """`evaluate`, for checked arguments. The caller closes the agents and the pool."""
    with contextlib.ExitStack() as stack:
        label = " v ".join(map(str, names or sides))
        update = stack.enter_context(progress_bar(label, games, progress))
        series = Series(
            sides,
            game=game,
            games=games,
            seed=seed,
            opening_plies=opening_plies,
            openings=openings,
            shuffle_openings=shuffle_openings,
            sprt=sprt,
            out=out,
            names=names,
            conditions=conditions,
        )
        ledger = stack.enter_context(series).ledger
        if ledger.games_added and progress:
            print(
                printable(f"Resuming {out}, which holds {ledger.games_added:,} games."),
                file=sys.stderr,
            )
        for indices, played in play_jobs(jobs_of(series, pool), pool):
            series.add(indices, played)
            if ledger.is_complete:
                break
            if len(ledger):
                note = f"score {np.dot(ledger.pairs, range(5)) / (2 * len(ledger)):.3f}"
                update(
                    ledger.games_added,
                    f"{note}, LLR {ledger.sprt.llr:.2f}" if ledger.sprt else note,
                )

    for note in ledger.forfeit_notes():
        warnings.warn(printable(note), IllegalMoveWarning, stacklevel=3)
    if ledger.sprt and not ledger.sprt.decision:
        warnings.warn(undecided_note(ledger.sprt, games), stacklevel=3)
    return MatchResult.of(ledger, seed)


def jobs_of(series: Series, pool: Workers) -> Iterator[Job]:
    """The games that are still to be played, in groups."""
    missing, sides, given = series.missing(), series.sides, 0
    seconds = seconds_per_game(find_game(series.ledger.game), sides)
    size = job_size(sides, seconds, len(missing), pool)
    while given < len(missing) and not series.ledger.is_complete:
        count = min(size, _games_to_risk(series.ledger)) if series.out is not None else size
        yield series.job(missing[given : given + count])
        given += count


def _games_to_risk(ledger: Ledger) -> int:
    """A job's games end at about the same time, and a user's agent may be very slow. So the first
    jobs are small, and later ones only as long as the games so far say is safe to lose."""
    if not ledger.seconds:
        return _FIRST_LOGGED_GAMES
    return max(_FIRST_LOGGED_GAMES, int(_UNLOGGED_SECONDS * ledger.games_added / ledger.seconds))
