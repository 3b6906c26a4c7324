"""A comparison's ratings and matches. Their seeds and logs go by who plays, and not by order."""

import collections
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from baselines.contests.entries import file_stem
from baselines.evaluation.match import warn_of_forfeits
from baselines.evaluation.match_result import MatchResult
from baselines.evaluation.rating.rate import place
from baselines.evaluation.rating.result import Rating
from baselines.evaluation.scheduler import play_series
from baselines.evaluation.series import Series
from baselines.models.python_files import digest_of_text
from baselines.storage.migrations.comparisons import ByPlaces, Found
from baselines.storage.store import Store
from uttt_env.agents.base import BatchAgent
from uttt_env.kernels.random import sub_seed
from uttt_env.threads import Workers


class Checkpoint(NamedTuple):
    agent: BatchAgent
    name: str  # its recipe and its step
    key: str  # which no other checkpoint of the comparison has
    step: int | None
    places: tuple[int, int]  # of its recipe and its run


Run = dict[int | None, Checkpoint]


def name_checkpoints(
    recipes: Mapping[str, Sequence[Mapping[int | None, BatchAgent]]],
) -> dict[str, list[Run]]:
    """Only checkpoints of one recipe and step with the same weights are told apart by order."""
    counts = collections.Counter[tuple[str, str]]()

    def named(agent: BatchAgent, recipe: str, step: int | None, run: int) -> Checkpoint:
        name = recipe if step is None else f"{recipe}@{step}"
        counts[alike := (name, str(agent.fingerprint() or agent))] += 1
        digest = digest_of_text(json.dumps([*alike, counts[alike]]))[:12]
        key = f"{file_stem(recipe)}-{digest}" + ("" if step is None else f"-step-{step}")
        return Checkpoint(agent, name, key, step, (list(recipes).index(recipe), run))

    return {
        recipe: [
            {step: named(agent, recipe, step, number) for step, agent in run.items()}
            for number, run in enumerate(runs)
        ]
        for recipe, runs in recipes.items()
    }


class ComparisonGames:
    def __init__(self, game: str, seed: int, pool: Workers, store: Store | None) -> None:
        self._game, self._seed, self._pool, self._store = game, seed, pool, store
        self._by_places = ByPlaces(store.path, seed) if store else None

    def _new(self, name: str) -> Found:
        return Found(name, sub_seed(self._seed, int(digest_of_text(name)[:15], 16)) % 2**32)

    def _earlier(self, new: Found, *sides: Checkpoint) -> Found | None:
        if not (self._store and self._by_places) or (self._store.path / new.name).exists():
            return None
        places = tuple(number for side in sides for number in side.places)
        step = sides[0].step if len(sides) == 1 else None
        return self._by_places.take([side.agent for side in sides], places, step)

    def rate(self, checkpoint: Checkpoint, **options: Any) -> Rating:
        new = self._new(f"rating-{checkpoint.key}")
        folder, seed = self._earlier(new, checkpoint) or new
        return place(
            checkpoint.agent,
            pool=self._pool,
            seed=seed,
            store=self._store / folder if self._store else None,
            name=checkpoint.name,
            **options,
        )

    def play(
        self,
        pairs: Sequence[tuple[Checkpoint, Checkpoint]],
        games: int,
        report: Callable[[Series], object],
    ) -> list[MatchResult]:
        """Each pair's match, told from the side of its first checkpoint."""
        begun = [self._series(pair, games) for pair in pairs]
        play_series([series for series, _ in begun], self._pool, report)
        for series, is_reversed in begun:
            if is_reversed:
                series.ledger.reverse()
            warn_of_forfeits(series.ledger)
        return [MatchResult.of(series.ledger, series.seed) for series, _ in begun]

    def _series(self, pair: tuple[Checkpoint, Checkpoint], games: int) -> tuple[Series, bool]:
        """With whether its sides are the other way round."""
        sides = sorted(pair, key=lambda side: side.key)
        found = new = self._new(f"match-{sides[0].key}-v-{sides[1].key}.jsonl")
        for order in (pair, pair[::-1]):
            if earlier := self._earlier(new, *order):
                found, sides = earlier, list(order)
                break
        series = Series(
            [side.agent for side in sides],
            game=self._game,
            games=games,
            seed=found.seed,
            store=self._store / found.name if self._store else None,
            table_names=[side.name for side in sides],
        )
        series.check_players()
        return series, sides[0] is not pair[0]
