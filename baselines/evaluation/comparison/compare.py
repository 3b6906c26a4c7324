"""Comparing training recipes, each run with several seeds."""

import itertools
import os
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from baselines.evaluation.comparison import statistics
from baselines.evaluation.comparison.result import (
    Comparison,
    Difference,
    HeadToHead,
    Recipe,
    RecipeStep,
)
from baselines.evaluation.comparison.runs import (
    Checkpoint,
    Runs,
    compared_step,
    nearby_steps,
    nearest,
    read_recipes,
    steps_of,
)
from baselines.evaluation.match import check_games, warn_of_forfeits
from baselines.evaluation.match_result import MatchResult, ledger_of
from baselines.evaluation.rating.ladder import shipped_ladder
from baselines.evaluation.rating.rate import check_precision, place
from baselines.evaluation.rating.result import Rating
from baselines.evaluation.scheduler import play_series, workers_for
from baselines.evaluation.series import Series
from baselines.evaluation.statistics import score_interval
from baselines.models.python_files import digest_of_text
from baselines.progress import progress_bar
from baselines.storage.migrations.comparisons import ByPlaces
from baselines.storage.store import Store, open_store
from uttt_env.agents.asking import closing_all
from uttt_env.errors import check_seed
from uttt_env.kernels.random import sub_seed

_SIGNIFICANCE = 0.05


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
    runs, usual_unit = read_recipes(recipes, game)
    unit = usual_unit if unit is None else str(unit)
    step = compared_step(runs, at, unit)
    finals = {name: [nearest(run, step) for run in runs[name]] for name in runs}
    checkpoints = [each for name in runs for run in runs[name] for each in run]
    agents, rivals = [each.agent for each in checkpoints], list(itertools.combinations(runs, 2))
    pool, done = workers_for(agents, workers, executor), itertools.count(1)
    work = len(agents) + sum(len(runs[a]) * len(runs[b]) for a, b in rivals)

    with (
        closing_all(agents),
        open_store(out, trust_log, pool.is_local) as store,
        pool,
        progress_bar("Comparing", work, progress) as update,
    ):
        logs, ratings, meetings = _Logs(store, seed), {}, []
        for each in checkpoints:
            update(next(done), f"rating {each.name}")
            _, options = logs.find(f"rating-{each.key}", [each])
            options |= {"precision": precision, "max_games": max_games}
            ratings[each.key] = place(each.agent, ladder, pool, name=each.name, **options)

        def report(series: Series) -> None:
            if series.ledger.is_complete:
                update(next(done), "matches")

        for a, b in rivals:
            table = [[logs.series(x, y, game, games) for y in finals[b]] for x in finals[a]]
            play_series((series for row in table for series, _ in row), pool, report)
            matches = [list(itertools.starmap(_match_result, row)) for row in table]
            meetings.append(_head_to_head(a, b, matches))

    summaries = [_summarise(name, runs[name], finals[name], ratings) for name in runs]
    steps = [step for name in runs for step in steps_of(finals[name])]
    return Comparison(
        game,
        seed,
        ladder.ladder_version,
        summaries,
        meetings,
        _differences(summaries, meetings),
        unit,
        steps=(min(steps), max(steps)) if steps else None,
        run_curves={
            name: [{each.step or 0: ratings[each.key].elo for each in run} for run in runs[name]]
            for name in runs
            if steps_of(finals[name])
        },
    )


class _Logs:
    """The place and the seed of each rating and match. They go by who plays, and not by order."""

    def __init__(self, store: Store | None, seed: int) -> None:
        self._store, self._seed = store, seed
        self._by_places = ByPlaces(store.path, seed) if store else None

    def find(self, name: str, sides: list[Checkpoint]) -> tuple[list[Checkpoint], dict[str, Any]]:
        """The sides in the log's order, and the options `store` and `seed`."""
        if self._store and self._by_places and not (self._store.path / name).exists():
            step = sides[0].step if len(sides) == 1 else None
            for order in itertools.permutations(sides):
                places = tuple(number for side in order for number in side.places)
                if found := self._by_places.take([side.agent for side in order], places, step):
                    return list(order), {"store": self._store / found.name, "seed": found.seed}
        seed = sub_seed(self._seed, int(digest_of_text(name)[:15], 16)) % 2**32
        store = self._store and self._store / name
        return sorted(sides, key=lambda side: side.key), {"store": store, "seed": seed}

    def series(self, a: Checkpoint, b: Checkpoint, game: str, games: int) -> tuple[Series, bool]:
        """With whether its sides are the other way round."""
        sides, options = self.find("match-{}-v-{}.jsonl".format(*sorted([a.key, b.key])), [a, b])
        agents, names = [side.agent for side in sides], [side.name for side in sides]
        series = Series(agents, game=game, games=games, table_names=names, **options)
        series.check_players()
        return series, sides[0] is not a


def _match_result(series: Series, is_reversed: bool) -> MatchResult:
    if is_reversed:
        series.ledger.reverse()
    warn_of_forfeits(series.ledger)
    return MatchResult.of(series.ledger, series.seed)


def _summarise(
    name: str, runs: list[list[Checkpoint]], finals: list[Checkpoint], by_key: dict[str, Rating]
) -> Recipe:
    curve = []
    for point in nearby_steps(list(map(steps_of, runs))):
        ratings = [by_key[nearest(runs[run], step).key] for run, step in sorted(point.items())]
        elo, low, high = statistics.mean_rating(ratings)
        curve.append(RecipeStep(sum(point.values()) // len(point), elo, (low, high), ratings))
    ratings = [by_key[each.key] for each in finals]
    elo, low, high = statistics.mean_rating(ratings)
    spread = float(np.std([rating.elo for rating in ratings], ddof=1)) if len(runs) > 1 else None
    return Recipe(name, elo, (low, high), spread, ratings, curve)


def _scores_and_pairs(matches: list[list[MatchResult]]) -> tuple[np.ndarray, np.ndarray]:
    """Each match's score, and the counts of all their pairs of games."""
    scores = np.array([[match.score for match in row] for row in matches])
    return scores, np.sum([ledger_of(match).evidence() for row in matches for match in row], axis=0)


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
