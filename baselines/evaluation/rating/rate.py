"""Placing one agent on the ladder."""

import functools
import math
import os
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor

import numpy as np

from baselines.engines.limits import Limits
from baselines.evaluation.jobs import seconds_per_game
from baselines.evaluation.ledger import Ledger
from baselines.evaluation.match import check_games, seated
from baselines.evaluation.rating.estimate import RatingEstimate, Results
from baselines.evaluation.rating.ladder import Ladder, shipped_ladder
from baselines.evaluation.rating.result import Rating, describe_rating
from baselines.evaluation.rating.schedule import measure
from baselines.evaluation.scheduler import play_series
from baselines.evaluation.series import Series
from baselines.progress import announce_compiling, progress_bar
from baselines.storage.store import Store
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import IllegalMoveWarning, check_number, check_seed
from uttt_env.games.description import find_game
from uttt_env.kernels.random import sub_seed
from uttt_env.render.plain_text import printable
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
    precision, max_games = check_precision(precision), check_games(max_games)
    guess = None if guess is None else check_number("guess", guess, -1e5, 1e5)
    seed, ladder, limits = check_seed(seed), shipped_ladder(game), Limits.read(move_time, memory)
    announce_compiling(progress)
    with seated([agent], game, limits, workers, executor, out, trust_log) as seats:
        return place(
            seats.agents[0],
            ladder,
            seats.pool,
            name=seats.names[0],
            store=seats.store,
            conditions=limits.settings(),
            seed=seed,
            precision=precision,
            max_games=max_games,
            guess=guess,
            progress=progress,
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
    """`rate`, for checked arguments. The caller closes the agent and the pool."""
    rungs = [make_player(rung, ladder.game) for rung in ladder.rungs]
    logs = [store and store / f"{rung}.jsonl".replace(":", "-") for rung in rungs]
    ledgers: dict[int, Ledger] = {}  # of the rungs that count

    @functools.cache
    def series_against(rung: int) -> Series:
        return Series(
            (player, rungs[rung]),
            game=ladder.game,
            games=max_games,
            seed=sub_seed(seed, rung) % 2**32,
            store=logs[rung],
            table_names=(name or str(player), str(rungs[rung])),
            conditions=conditions,
        )

    def play(pairs: np.ndarray) -> Results:
        """A round's games are played together, to fill the player's batches."""
        for rung in np.flatnonzero(pairs).tolist():
            ledgers[rung] = series_against(rung).ledger
            ledgers[rung].want(2 * int(pairs[rung]))
        # The slowest come first, so that no worker is left with a long one at the end.
        play_series(map(series_against, sorted(ledgers, reverse=True)), pool, shared=player)
        results = Results.none(len(rungs))
        for rung, ledger in ledgers.items():
            results.counted[rung], results.drawn[rung] = ladder.evidence(ledger)
        return results

    def report(estimate: RatingEstimate) -> None:
        margin = f" ± {estimate.margin:,.0f}" if math.isfinite(estimate.margin) else ""
        update((precision / estimate.margin) ** 2, f"{estimate.elo:,.0f}{margin} Elo")

    with progress_bar(f"Rating {player}", 1, progress) as update:
        for rung, log in enumerate(logs):  # Any refusal comes before the first new game.
            if log and log.path.exists():
                series_against(rung).check_players()
        seconds = np.array([seconds_per_game(find_game(ladder.game), [rung]) for rung in rungs])
        estimate = measure(play, ladder.elos, seconds, precision, max_games // 2, report, guess)
    ledgers = dict(sorted(ledgers.items()))
    if notes := [note for ledger in ledgers.values() for note in ledger.forfeit_notes()]:
        warnings.warn(printable(notes[0]), IllegalMoveWarning, stacklevel=3)
    return describe_rating(str(player), ladder, estimate, ledgers, precision)
