"""Comparing training recipes, each run with several seeds."""

import itertools
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TypeAlias

import numpy as np

from baselines.evaluation.comparison import statistics
from baselines.evaluation.comparison.result import (
    Comparison,
    Difference,
    HeadToHead,
    Recipe,
    RecipeStep,
)
from baselines.evaluation.comparison.steps import compared_steps, nearby_steps
from baselines.evaluation.match import check_games, play_match
from baselines.evaluation.match_result import MatchResult, match_evidence
from baselines.evaluation.rating.ladder import shipped_ladder
from baselines.evaluation.rating.rate import check_precision, place
from baselines.evaluation.rating.result import Rating
from baselines.evaluation.statistics import score_interval
from baselines.progress import progress_bar
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, check_seed, shown
from uttt_env.kernels.random import sub_seed
from uttt_env.threads import Workers

MAX_RECIPES, MAX_RUNS, MAX_CHECKPOINTS = 50, 100, 1000
Run: TypeAlias = AgentLike | Mapping[int, AgentLike]
Runs: TypeAlias = Sequence[Run] | Mapping[int, AgentLike]  # A lone mapping is one run.
_Checkpoints: TypeAlias = dict[int | None, BatchAgent]  # by rising step; None if it has no steps
_RATINGS_STREAM, _MATCHES_STREAM = 0, 1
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
) -> Comparison:
    """Test whether one recipe (a way to train) is better than another, over several seeds.

    `recipes` gives each name a list with one run for each seed. A run is an agent; or
    `{step: agent}` for a learning curve, as `checkpoints` gives. Every agent is rated, and every
    run plays `games` games against every run of each other recipe. The p-values are corrected for
    the number of pairs of recipes.

    at: the step whose checkpoints give the verdict; by default the last that all runs share; or
        "last" for each run's last, if their budgets are equal in another way, such as in minutes

    precision, max_games: those of each rating, as in `rate`
    out: a folder for the logs of all those games; the same call resumes
    unit: what the steps count, for the chart. By default, games for `checkpoints`, or else steps
    """
    games, seed, ladder = check_games(games), check_seed(seed), shipped_ladder(game)
    precision, max_games = check_precision(precision), check_games(max_games)
    listed = _list_runs(recipes)
    unit = _unit_of(listed) if unit is None else str(unit)
    runs = {name: [_read_run(run, game) for run in recipe] for name, recipe in listed.items()}
    names, compared = list(runs), _compared(runs, at, unit)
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
                [
                    runs[names[a]][run_a][compared[names[a]][run_a]],
                    runs[names[b]][run_b][compared[names[b]][run_b]],
                ],
                pool,
                game=game,
                games=games,
                seed=_seed_of(seed, _MATCHES_STREAM, a, run_a, b, run_b),
                out=None if out is None else Path(out, file),
            )

        summaries, curves = [], {}
        for number, name in enumerate(names):
            ratings = [
                {step: rate_checkpoint(number, run, step) for step in checkpoints}
                for run, checkpoints in enumerate(runs[name])
            ]
            summaries.append(_summarise(name, ratings, compared[name]))
            if summaries[-1].curve:
                curves[name] = [{step or 0: r.elo for step, r in run.items()} for run in ratings]
        meetings = []
        for a, b in rivals:
            rows, columns = range(len(runs[names[a]])), range(len(runs[names[b]]))
            matches = [[play(a, row, b, column) for column in columns] for row in rows]
            meetings.append(_head_to_head(names[a], names[b], matches))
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


def _seed_of(seed: int, *indices: int) -> int:
    for index in indices:
        seed = sub_seed(seed, index)
    return seed % 2**32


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
