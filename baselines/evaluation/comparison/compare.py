"""Comparing training recipes, each run with several seeds."""

import itertools
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import TypeAlias

import numpy as np

from baselines.evaluation.comparison import statistics
from baselines.evaluation.comparison.games import Checkpoint, ComparisonGames, name_checkpoints
from baselines.evaluation.comparison.result import (
    Comparison,
    Difference,
    HeadToHead,
    Recipe,
    RecipeStep,
)
from baselines.evaluation.comparison.steps import compared_steps, nearby_steps
from baselines.evaluation.match import check_games
from baselines.evaluation.match_result import MatchResult, match_evidence
from baselines.evaluation.rating.ladder import shipped_ladder
from baselines.evaluation.rating.rate import check_precision
from baselines.evaluation.rating.result import Rating
from baselines.evaluation.scheduler import workers_for
from baselines.evaluation.series import Series
from baselines.evaluation.statistics import score_interval
from baselines.progress import progress_bar
from baselines.storage.store import open_store
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, check_seed, shown

MAX_RECIPES, MAX_RUNS, MAX_CHECKPOINTS = 50, 100, 1000
Run: TypeAlias = AgentLike | Mapping[int, AgentLike]
Runs: TypeAlias = Sequence[Run] | Mapping[int, AgentLike]  # A lone mapping is one run.
_Checkpoints: TypeAlias = dict[int | None, BatchAgent]  # by rising step; None if it has no steps
_SIGNIFICANCE = 0.05


class Checkpoints(dict[int, AgentLike]):
    """A run's `{step: agent}` that also says what its steps count, for a chart's axis."""

    def __init__(self, agents: Mapping[int, AgentLike], unit: str = "games") -> None:
        super().__init__(agents)
        self.unit = unit


def compare(
    recipes: Mapping[str, Runs],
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
    unit: str | None = None,
    at: int | str | None = None,
    trust_log: bool = False,
) -> Comparison:
    """Test whether one recipe (a way to train) is better than another, over several seeds.

    `recipes` gives each name a list with one run for each seed. A run is an agent; or
    `{step: agent}` for a learning curve, as `checkpoints` gives. Every agent is rated, and every
    run plays `games` games against every run of each other recipe. The p-values are corrected for
    the number of pairs of recipes.

    at: the step whose checkpoints give the verdict; by default the last that all runs share; or
        "last" for each run's last, if their budgets are equal in another way, such as in minutes

    precision, max_games: those of each rating, as in `rate`
    out: a folder for the logs of all those games. Another call plays only what is missing
    trust_log: as in `evaluate`
    unit: what the steps count, for the chart. By default, games for `checkpoints`, or else steps
    """
    games, seed, ladder = check_games(games), check_seed(seed), shipped_ladder(game)
    precision, max_games = check_precision(precision), check_games(max_games)
    listed = _list_runs(recipes)
    unit = _unit_of(listed) if unit is None else str(unit)
    runs = {name: [_read_run(run, game) for run in recipe] for name, recipe in listed.items()}
    names, compared = list(runs), _compared(runs, at, unit)
    agents = [agent for recipe in runs.values() for run in recipe for agent in run.values()]
    checkpoints, rivals = name_checkpoints(runs), list(itertools.combinations(names, 2))
    finals = {
        name: [run[step] for run, step in zip(checkpoints[name], compared[name], strict=True)]
        for name in names
    }
    work, done = len(agents) + sum(len(runs[a]) * len(runs[b]) for a, b in rivals), 0
    pool = workers_for(agents, workers, executor)

    with (
        closing_all(agents),
        open_store(out, trust_log, pool.is_local) as store,
        pool,
        progress_bar("Comparing", work, progress) as update,
    ):
        played = ComparisonGames(game, seed, pool, store)

        def rate(checkpoint: Checkpoint) -> Rating:
            nonlocal done
            update(done := done + 1, f"rating {checkpoint.name}")
            return played.rate(checkpoint, ladder=ladder, precision=precision, max_games=max_games)

        def report(series: Series) -> None:
            nonlocal done
            update(done := done + series.ledger.is_complete, "matches")

        summaries, curves = [], {}
        for name in names:
            ratings = [{step: rate(run[step]) for step in run} for run in checkpoints[name]]
            summaries.append(_summarise(name, ratings, compared[name]))
            if summaries[-1].curve:
                curves[name] = [{step or 0: r.elo for step, r in run.items()} for run in ratings]
        meetings = []
        for a, b in rivals:
            matches = iter(
                played.play(list(itertools.product(finals[a], finals[b])), games, report)
            )
            table = [[next(matches) for _ in finals[b]] for _ in finals[a]]
            meetings.append(_head_to_head(a, b, table))
    differences = _differences(summaries, meetings)
    steps = [step for recipe in compared.values() for step in recipe if step is not None]
    span = (min(steps), max(steps)) if steps else None
    version = ladder.ladder_version
    return Comparison(game, seed, version, summaries, meetings, differences, unit, span, curves)


def _list_runs(recipes: Mapping[str, Runs]) -> dict[str, Sequence[Run]]:
    if isinstance(recipes, Checkpoints):
        return {"the run": [recipes]}
    if not isinstance(recipes, Mapping):
        raise InputError(f"recipes must map each name to a list of runs, not {shown(recipes)}.")
    check_integer("The number of recipes", len(recipes), 1, MAX_RECIPES)
    runs: dict[str, Sequence[Run]] = {}
    for name, given in recipes.items():
        listed = [given] if isinstance(given, Mapping) else given
        if not isinstance(listed, list | tuple):
            raise InputError(
                f"The recipe {name!r} must be a list with a run for each seed, not {shown(listed)}."
            )
        check_integer(f"The number of runs of {name!r}", len(listed), 1, MAX_RUNS)
        if len({isinstance(run, Mapping) for run in listed}) > 1:
            raise InputError(f"Either every run of {name!r} has checkpoints by step, or none has.")
        if str(name) in runs:
            raise InputError(f"Two recipes are named {name}.")
        runs[str(name)] = listed
    return runs


def _unit_of(recipes: Mapping[str, Sequence[Run]]) -> str:
    curves = [run for runs in recipes.values() for run in runs if isinstance(run, Mapping)]
    units = {run.unit if isinstance(run, Checkpoints) else "steps" for run in curves}
    return " or ".join(sorted(units)) or "steps"


def _read_run(run: Run, game: str) -> _Checkpoints:
    if not isinstance(run, Mapping):
        return {None: make_player(run, game)}
    check_integer("The number of checkpoints", len(run), 1, MAX_CHECKPOINTS)
    steps = sorted(check_integer("A step", step, 0, 2**63 - 1) for step in run)
    return {step: make_player(run[step], game) for step in steps}


def _compared(
    recipes: Mapping[str, list[_Checkpoints]], at: int | str | None, unit: str
) -> dict[str, list[int | None]]:
    """For each run of each recipe, the step that gives the verdict; None if it has no steps."""
    with_steps = {
        f"run {number} of {name}": [step for step in run if step is not None]
        for name, runs in recipes.items()
        for number, run in enumerate(runs, 1)
        if None not in run
    }
    if at is not None and not with_steps:
        raise InputError("at chooses among checkpoints, but no run has any.")
    chosen = iter(compared_steps(with_steps, at, unit))
    return {
        name: [None if None in run else next(chosen) for run in runs]
        for name, runs in recipes.items()
    }


def _summarise(
    name: str, runs: list[dict[int | None, Rating]], compared: list[int | None]
) -> Recipe:
    curve = []
    for point in nearby_steps([[s for s in run if s is not None] for run in runs]):
        ratings = [runs[run][step] for run, step in sorted(point.items())]
        elo, low, high = statistics.mean_rating(ratings)
        curve.append(RecipeStep(sum(point.values()) // len(point), elo, (low, high), ratings))
    finals = [run[step] for run, step in zip(runs, compared, strict=True)]
    elo, low, high = statistics.mean_rating(finals)
    spread = float(np.std([rating.elo for rating in finals], ddof=1)) if len(runs) > 1 else None
    return Recipe(name, elo, (low, high), spread=spread, ratings=finals, curve=curve)


def _scores_and_pairs(matches: list[list[MatchResult]]) -> tuple[np.ndarray, np.ndarray]:
    """Each match's score, and the counts of all their pairs of games."""
    scores = np.array([[match.score for match in row] for row in matches])
    return scores, np.sum([match_evidence(match) for row in matches for match in row], axis=0)


def _head_to_head(first: str, second: str, matches: list[list[MatchResult]]) -> HeadToHead:
    scores, pairs = _scores_and_pairs(matches)
    score, low, high = statistics.mean_score(scores, pairs)
    chance = float(np.mean([match.los for row in matches for match in row]))
    return HeadToHead(
        first=first,
        second=second,
        score=score,
        score_interval=(low, high),
        chance=chance,
        chance_interval=score_interval(min(scores.shape) * np.array([1 - chance, chance])),
        matches=matches,
    )


def _differences(recipes: list[Recipe], meetings: list[HeadToHead]) -> list[Difference]:
    ratings = {recipe.name: recipe.ratings for recipe in recipes}
    p_values = [statistics.p_value_of_scores(*_scores_and_pairs(each.matches)) for each in meetings]
    differences = []
    for meeting, p_value in zip(meetings, statistics.holm(p_values), strict=True):
        first, second = meeting.first, meeting.second
        elo, low, high = statistics.rating_difference(ratings[first], ratings[second])
        leader = first if meeting.score > 0.5 else second
        better = leader if p_value < _SIGNIFICANCE else None
        differences.append(Difference(first, second, elo, (low, high), p_value, better))
    return differences
