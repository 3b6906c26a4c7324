"""A match between two agents: the main job of the harness."""

import contextlib
import math
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor

import numpy as np

from baselines.arena.ledger import Ledger
from baselines.arena.log import MatchLog
from baselines.arena.openings import GivenOpenings, OpeningSource, RandomOpenings
from baselines.arena.play import Job, play_games
from baselines.arena.result import MatchResult
from baselines.arena.statistics import Sprt
from baselines.arena.workers import Workers
from baselines.progress import progress_bar
from uttt_env.agent import Agent
from uttt_env.errors import IllegalMoveWarning, InputError, check_integer, check_seed, shown
from uttt_env.games.description import Game, find_game
from uttt_env.kernels.random import derive_seeds
from uttt_env.specs import AgentLike, make_agent

MAX_GAMES = 20_000_000


def check_games(games: int) -> int:
    if check_integer("games", games, 2, MAX_GAMES) % 2:
        raise InputError(
            f"games must be even, not {games}: each opening is played from both seats."
        )
    return int(games)


def sub_seed(seed: int, index: int) -> int:
    return int(derive_seeds(np.uint64(seed), index)[0])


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
) -> MatchResult:
    """Play a match. Each side is a spec, an Agent, a batch policy or a model.

    Games come in pairs: one opening, played from both seats. The same seed gives the same games on
    any number of workers (by default, all cores) and on any `concurrent.futures` executor.

    opening_plies: random plies before the agents take over; by default 4, or 6 in Othello
    openings: a file, or a list of positions or records, in place of random openings
    sprt: `(elo0, elo1)` or `(elo0, elo1, alpha, beta)`, to stop as soon as the test decides
    out: a log to append games to as they finish; the same call resumes it
    """
    description, games, seed = find_game(game), check_games(games), check_seed(seed)
    sides = make_agent(first), make_agent(second)
    names = str(sides[0]), str(sides[1])
    if sprt is not None and np.shape(sprt) not in ((2,), (4,)):
        raise InputError(
            f"sprt must be (elo0, elo1) or (elo0, elo1, alpha, beta), not {shown(sprt)}."
        )
    ledger = Ledger(game, names, games, None if sprt is None else Sprt(*sprt))

    with contextlib.ExitStack() as stack:
        update = stack.enter_context(progress_bar(" v ".join(names), games, progress))
        pool = stack.enter_context(Workers(workers, executor))
        for agent in sides:
            agent._check_game(description)
        book = _choose_openings(
            description, sides, sub_seed(seed, 0), games // 2, opening_plies, openings
        )
        log = None
        if out is not None:
            settings = {
                "game": game,
                "first": names[0],
                "second": names[1],
                "games": games,
                "seed": seed,
            }
            settings |= book.settings() | {"sprt": None if sprt is None else list(map(float, sprt))}
            settings["fingerprints"] = [agent._fingerprint() for agent in sides]
            log = stack.enter_context(MatchLog(out, settings))
            ledger.add(log.resume())

        done = int(ledger.rows["played"].sum())
        if done and progress:
            print(f"Resuming {out}, which holds {done:,} games.", file=sys.stderr)
        size = _job_size(description, sides, games - done, pool.count)
        jobs = (
            Job(description, sides, sub_seed(seed, 1), indices, [book[i // 2] for i in indices])
            for indices in _missing(ledger, size, is_logged=log is not None)
        )
        for records in pool.run(play_games, jobs):
            if log:
                log.append(records)
            ledger.add(records)
            done += len(records)
            if ledger.is_complete:
                break
            if len(ledger):
                score = np.dot(ledger.pairs, range(5)) / (2 * len(ledger))
                update(
                    done,
                    f"score {score:.3f}" + (f", LLR {ledger.sprt.llr:.2f}" if ledger.sprt else ""),
                )

    for note in ledger.forfeit_notes():
        warnings.warn(note, IllegalMoveWarning, stacklevel=2)
    return MatchResult.of(ledger, seed)


def _choose_openings(
    game: Game,
    sides: Sequence[Agent],
    seed: int,
    count: int,
    plies: int | None,
    source: OpeningSource | None,
) -> RandomOpenings | GivenOpenings:
    for agent in sides:
        if agent._needs_empty_board:
            if plies or source is not None:
                raise InputError(f"{agent} can only start from the empty board: use no openings.")
            plies = 0
    if source is not None:
        return GivenOpenings(game, source, plies, count)
    return RandomOpenings(game, game.opening_plies if plies is None else plies, seed, count)


def _job_size(game: Game, sides: Sequence[Agent], games: int, workers: int) -> int:
    """Large enough to fill batches and bury Python's overhead; small enough to share and to log."""
    if any(agent._one_game_at_a_time for agent in sides):
        return 1
    seconds = sum(agent._seconds_per_move() for agent in sides) * game.side**2 / 3
    wanted = max(*(agent._batch_size for agent in sides), min(512, 0.3 / seconds))
    limit = min(wanted, max(8, 2 / seconds), max(1, 30 / seconds))
    rounds = max(1, math.ceil(games / (limit * workers)))
    size = max(1, math.ceil(games / (rounds * workers)))
    return size if size < 8 or rounds == 1 else round(size / 8) * 8  # Playouts run 8 at a time.


def _missing(ledger: Ledger, size: int, is_logged: bool) -> Iterator[list[int]]:
    """The games of each job. Logged ones start small: a user's policy may be very slow."""
    played, start, given = ledger.rows["played"], 0, 0
    while start < len(played) and not ledger.is_complete:
        end = start + (min(size, 8 + given // 16 * 8) if is_logged else size)
        if indices := (start + np.flatnonzero(~played[start:end])).tolist():
            yield indices
        start, given = end, given + len(indices)
