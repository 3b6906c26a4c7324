"""Comparing training recipes, each run with several seeds."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from baselines.arena.match import check_games, play_match
from baselines.arena.result import MatchResult, match_evidence
from baselines.arena.statistics import score_interval
from baselines.progress import progress_bar
from baselines.ratings.comparison_result import Comparison, HeadToHead, Recipe, RecipeStep
from baselines.ratings.ladder import shipped_ladder
from baselines.ratings.rating import check_precision, place
from baselines.ratings.rating_result import Rating
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, check_seed, shown
from uttt_env.kernels.random import sub_seed
from uttt_env.threads import Workers

MAX_RECIPES, MAX_RUNS, MAX_CHECKPOINTS = 50, 100, 1000
Run: TypeAlias = AgentLike | Mapping[int, AgentLike]
_Checkpoints: TypeAlias = dict[int | None, BatchAgent]  # by rising step; None if it has no steps
_RATINGS_STREAM, _MATCHES_STREAM = 0, 1
Entry = TypeVar("Entry")


def compare(
    recipes: Mapping[str, Sequence[Run]],
    *,
    game: str = "uttt",
    games: int = 100,
    seed: int = 0,
    precision: float = 50,
    max_games: int = 2000,
    workers: int | None = None,
    out: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Comparison:
    """Is one recipe better than another, over training seeds?

    `recipes` gives each name a list with one run for each seed. A run is an agent; or
    `{step: agent}` for a learning curve, and then its last checkpoint stands for it. Every agent
    is rated, and every run plays `games` games against every run of each other recipe.

    precision, max_games: those of each rating, as in `rate`
    out: a folder for the logs of all those games; the same call resumes
    """
    games, seed, ladder = check_games(games), check_seed(seed), shipped_ladder(game)
    precision, max_games = check_precision(precision), check_games(max_games)
    runs = _read_recipes(recipes, game)
    names = list(runs)
    agents = [agent for recipe in runs.values() for run in recipe for agent in run.values()]
    rivals = list(itertools.combinations(range(len(names)), 2))
    work, done = len(agents) + sum(len(runs[names[a]]) * len(runs[names[b]]) for a, b in rivals), 0

    with (
        closing_all(agents),
        Workers(workers, executor) as pool,
        progress_bar("Comparing", work, progress) as update,
    ):

        def rate_checkpoint(recipe: int, run: int, step: int | None) -> Rating:
            nonlocal done
            update(done := done + 1, f"rating {names[recipe]}")
            folder = f"rating-{recipe + 1}.{run + 1}" + ("" if step is None else f"-step-{step}")
            return place(
                runs[names[recipe]][run][step],
                ladder,
                pool,
                seed=_seed_of(seed, _RATINGS_STREAM, recipe, run, step or 0),
                precision=precision,
                max_games=max_games,
                out=None if out is None else Path(out, folder),
            )

        def play(a: int, run_a: int, b: int, run_b: int) -> MatchResult:
            nonlocal done
            update(done := done + 1, f"{names[a]} v {names[b]}")
            file = f"match-{a + 1}.{run_a + 1}-v-{b + 1}.{run_b + 1}.jsonl"
            return play_match(
                [_last(runs[names[a]][run_a]), _last(runs[names[b]][run_b])],
                pool,
                game=game,
                games=games,
                seed=_seed_of(seed, _MATCHES_STREAM, a, run_a, b, run_b),
                out=None if out is None else Path(out, file),
            )

        summaries = []
        for number, name in enumerate(names):
            ratings = [
                {step: rate_checkpoint(number, run, step) for step in checkpoints}
                for run, checkpoints in enumerate(runs[name])
            ]
            summaries.append(_summarise(name, ratings))
        meetings = []
        for a, b in rivals:
            rows, columns = range(len(runs[names[a]])), range(len(runs[names[b]]))
            matches = [[play(a, row, b, column) for column in columns] for row in rows]
            meetings.append(_head_to_head(names[a], names[b], matches))
    return Comparison(game, seed, ladder.ladder_version, summaries, meetings)


def _read_recipes(recipes: Mapping[str, Sequence[Run]], game: str) -> dict[str, list[_Checkpoints]]:
    if not isinstance(recipes, Mapping):
        raise InputError(f"recipes must map each name to a list of runs, not {shown(recipes)}.")
    check_integer("The number of recipes", len(recipes), 1, MAX_RECIPES)
    runs: dict[str, list[_Checkpoints]] = {}
    for name, listed in recipes.items():
        if not isinstance(listed, list | tuple):
            raise InputError(
                f"The recipe {name!r} must be a list with a run for each seed, not {shown(listed)}."
            )
        check_integer(f"The number of runs of {name!r}", len(listed), 1, MAX_RUNS)
        if len({isinstance(run, Mapping) for run in listed}) > 1:
            raise InputError(f"Either every run of {name!r} has checkpoints by step, or none has.")
        runs[str(name)] = [_read_run(run, game) for run in listed]
    return runs


def _read_run(run: Run, game: str) -> _Checkpoints:
    if not isinstance(run, Mapping):
        return {None: make_player(run, game)}
    check_integer("The number of checkpoints", len(run), 1, MAX_CHECKPOINTS)
    steps = sorted(check_integer("A step", step, 0, 2**63 - 1) for step in run)
    return {step: make_player(run[step], game) for step in steps}


def _last(by_step: Mapping[int | None, Entry]) -> Entry:
    return list(by_step.values())[-1]


def _seed_of(seed: int, *indices: int) -> int:
    for index in indices:
        seed = sub_seed(seed, index)
    return seed % 2**32


def _t_margin(variances: Sequence[float], counts: Sequence[int]) -> float:
    """Half the 95% interval of a sum of means, from their samples' variances (Welch's t)."""
    from scipy.special import stdtrit

    parts, freedom = np.divide(variances, counts), np.subtract(counts, 1)
    if not parts.any():
        return 0.0
    return float(stdtrit(parts.sum() ** 2 / (parts**2 / freedom).sum(), 0.975) * parts.sum() ** 0.5)


def _mean_rating(ratings: Sequence[Rating]) -> tuple[float, tuple[float, float]]:
    """The mean, with an interval over the runs that is never narrower than their games allow."""
    elos, count = np.array([rating.elo for rating in ratings]), len(ratings)
    lows, highs = np.array([rating.elo_interval for rating in ratings]).T
    below, above = (math.hypot(*margins) / count for margins in (elos - lows, highs - elos))
    # The spread of the estimates holds both that of the seeds and that of the games.
    spread = _t_margin([elos.var(ddof=1)], [count]) if count > 1 else 0.0
    mean = float(elos.mean())
    return mean, (mean - max(spread, below), mean + max(spread, above))


def _summarise(name: str, runs: list[dict[int | None, Rating]]) -> Recipe:
    finals, curve = [_last(run) for run in runs], []
    for step in sorted({step for run in runs for step in run if step is not None}):
        ratings = [run[step] for run in runs if step in run]
        curve.append(RecipeStep(step, *_mean_rating(ratings), ratings))
    spread = float(np.std([rating.elo for rating in finals], ddof=1)) if len(runs) > 1 else None
    return Recipe(name, *_mean_rating(finals), spread=spread, ratings=finals, curve=curve)


def _head_to_head(first: str, second: str, matches: list[list[MatchResult]]) -> HeadToHead:
    scores = np.array([[match.score for match in row] for row in matches])
    score, flat = float(scores.mean()), list(itertools.chain(*matches))
    low, high = score_interval(np.sum([match_evidence(match) for match in flat], axis=0))
    # Each run takes part in a whole row or column of matches, so the run is the unit.
    by_run = [means for means in (scores.mean(axis=1), scores.mean(axis=0)) if len(means) > 1]
    margin = _t_margin([means.var(ddof=1) for means in by_run], [len(means) for means in by_run])
    chance = float(np.mean([match.los for match in flat]))
    return HeadToHead(
        first=first,
        second=second,
        score=score,
        score_interval=(max(0, min(low, score - margin)), min(1, max(high, score + margin))),
        chance=chance,
        chance_interval=score_interval(min(scores.shape) * np.array([1 - chance, chance])),
        matches=matches,
    )
