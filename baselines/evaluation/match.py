"""A match between two agents: the main job of the harness."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baselines.contests.contest import Contest
from baselines.contests.entries import read_entry
from baselines.engines.limits import Limits
from baselines.evaluation.ledger import Ledger
from baselines.evaluation.match_result import MatchResult, undecided_note
from baselines.evaluation.openings import OpeningSource
from baselines.evaluation.scheduler import play_series, workers_for
from baselines.evaluation.series import MAX_GAMES, Series
from baselines.progress import announce_compiling, progress_bar
from baselines.storage.store import Store, open_store
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import IllegalMoveWarning, InputError, check_integer, check_seed, shown
from uttt_env.render.plain_text import printable
from uttt_env.threads import Workers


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
    trust_log: bool = False,
) -> MatchResult:
    """Play a match. Each side is a spec, an Agent or its class, a batch policy or a model.

    Games come in pairs: one opening, played from both seats. The same seed gives the same games on
    any number of workers (by default, all cores) and on any `concurrent.futures` executor.

    opening_plies: random plies before the agents take over; by default 4, or 6 in Othello
    openings: a file, or a list of positions or records, in place of random openings
    shuffle_openings: pick from `openings` at random, by the seed, instead of in order
    sprt: `(elo0, elo1)` or `(elo0, elo1, alpha, beta)`, in logistic Elo: stop as soon as a
        sequential test decides whether the first side leads by elo0 or by elo1, or after `games`
    out: a log to append games to as they finish; the same call resumes it, or adds `games`
    trust_log: resume even if it cannot be established that a player is still the same
    move_time, memory: limits such as `"1s"` and `"1GB"`, or in seconds and bytes. With either, each
        Python player runs in a process of its own, and forfeits a game in which it fails
    """
    games, seed = check_games(games), check_seed(seed)
    if sprt is not None and np.shape(sprt) not in ((2,), (4,)):
        raise InputError(
            f"sprt must be (elo0, elo1) or (elo0, elo1, alpha, beta), not {shown(sprt)}."
        )
    announce_compiling(progress)
    limits = Limits.read(move_time, memory)
    with seated([first, second], game, limits, workers, executor, out, trust_log) as seats:
        return play_match(
            seats.agents,
            seats.pool,
            names=seats.names,
            store=seats.store,
            conditions=limits.settings(),
            game=game,
            games=games,
            seed=seed,
            opening_plies=opening_plies,
            openings=openings,
            shuffle_openings=shuffle_openings,
            sprt=sprt,
            progress=progress,
        )


class Seated(NamedTuple):
    agents: list[BatchAgent]
    names: list[str]
    pool: Workers
    store: Store | None


@contextlib.contextmanager
def seated(
    players: Sequence[AgentLike],
    game: str,
    limits: Limits,
    workers: int | None,
    executor: Executor | None,
    out: str | os.PathLike[str] | None,
    trust_log: bool,
) -> Iterator[Seated]:
    """Load the two players of a match, whose `out` is a log, or the one of a rating's folder."""
    entries, is_folder, output = list(map(read_entry, players)), len(players) == 1, None
    if out is not None:
        output = Path(out, "output") if is_folder else Path(f"{os.path.splitext(out)[0]}-output")
    with Contest(entries, game, limits, output).all_loaded(workers) as agents:
        pool, names = workers_for(agents, workers, executor), []
        with open_store(out, trust_log, pool.is_local, is_folder) as store, pool:
            for entry, agent in zip(entries, agents, strict=True):
                names.append(entry.name or str(agent))
                if store:
                    store.player(agent, **entry.traces())
            yield Seated(agents, names, pool, store)


def play_match(
    sides: Sequence[BatchAgent],
    pool: Workers,
    *,
    games: int,
    progress: bool = False,
    **options: Any,
) -> MatchResult:
    """`evaluate`, with the options of a `Series`. The caller closes the agents and the pool."""
    label = " v ".join(map(str, options.get("names") or sides))
    with progress_bar(label, games, progress) as update:
        series = Series(sides, games=games, **options)
        series.check_players()
        ledger = series.ledger
        if series.store and progress:
            tell_of_resuming(series.store, ledger.games_added)

        def report(_: Series) -> None:
            if len(ledger):
                note = f"score {np.dot(ledger.pairs, range(5)) / (2 * len(ledger)):.3f}"
                llr = f", LLR {ledger.sprt.llr:.2f}" if ledger.sprt else ""
                update(ledger.games_added, note + llr)

        play_series([series], pool, report)

    warn_of_forfeits(ledger)
    if ledger.sprt and not ledger.sprt.decision:
        warnings.warn(undecided_note(ledger.sprt, games), stacklevel=3)
    return MatchResult.of(ledger, series.seed)


def tell_of_resuming(store: Store, games: int) -> None:
    if games:
        print(printable(f"Resuming {store.path}, which holds {games:,} games."), file=sys.stderr)


def warn_of_forfeits(ledger: Ledger) -> None:
    for note in ledger.forfeit_notes():
        warnings.warn(printable(note), IllegalMoveWarning, stacklevel=4)
