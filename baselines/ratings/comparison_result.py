"""The result of comparing recipes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from baselines.arena.result import MatchResult, match_summary
from baselines.ratings.rating_result import WARNING, Rating
from baselines.reports import report, tables
from baselines.reports.sections import Section
from uttt_env.render.chart import Chart, Estimate, IntervalChart, Line, LineChart

_MEETINGS_IN_VERDICT = 2


class RecipeStep(NamedTuple):
    """One point of a recipe's learning curve."""

    step: int
    elo: float
    elo_interval: tuple[float, float]
    ratings: list[Rating]  # of the runs that have a checkpoint at this step


class Recipe(NamedTuple):
    """The mean rating of a recipe's runs. With several, its 95% interval includes their spread."""

    name: str
    elo: float
    elo_interval: tuple[float, float]
    spread: float | None  # the standard deviation of the runs' ratings; None with one run
    ratings: list[Rating]  # of each run, at its last checkpoint
    curve: list[RecipeStep]  # empty if the runs have no steps


class HeadToHead(NamedTuple):
    """Every run of one recipe against every run of another, from the first's point of view."""

    first: str
    second: str
    score: float
    score_interval: tuple[float, float]  # 95%, including the spread between runs
    chance: float  # that a run of the first is stronger than a run of the second, in a long match
    chance_interval: tuple[float, float]
    matches: list[list[MatchResult]]  # [run of the first][run of the second]


@dataclass(frozen=True, repr=False)
class Comparison(report.Report):
    """Each recipe's rating over its runs, and each two recipes head to head."""

    game: str
    seed: int
    ladder_version: int
    recipes: list[Recipe]  # in the order given
    head_to_head: list[HeadToHead]

    def _title(self) -> str:
        return f"Recipes in {self.game}, on ladder {self.ladder_version} (mcts:1000 is 1000 Elo)"

    def _tables(self) -> list[tables.Table]:
        recipes: tables.Table = [("recipe", "runs", "mean Elo", "95% interval", "spread of runs")]
        for recipe in self.recipes:
            spread = "unknown" if recipe.spread is None else f"{recipe.spread:,.0f}"
            interval = report.elo_range(*recipe.elo_interval)
            recipes.append(
                (recipe.name, len(recipe.ratings), f"{recipe.elo:,.0f}", interval, spread)
            )
        meetings: tables.Table = [
            ("first v second", "first's score", "95% interval", "first's run wins", "95% interval")
        ]
        for meeting in self.head_to_head:
            meetings.append(
                (
                    f"{meeting.first} v {meeting.second}",
                    f"{meeting.score:.3f}",
                    "{:.3f} to {:.3f}".format(*meeting.score_interval),
                    f"{meeting.chance:.0%}",
                    "{:.0%} to {:.0%}".format(*meeting.chance_interval),
                )
            )
        return [recipes, meetings] if self.head_to_head else [recipes]

    def _best(self) -> Recipe:
        return max(self.recipes, key=lambda recipe: recipe.elo)

    def _outcomes(self, meetings: Iterable[HeadToHead]) -> list[str]:
        alone = {recipe.name for recipe in self.recipes if recipe.spread is None}
        return [_outcome(each, bool({each.first, each.second} & alone)) for each in meetings]

    def _verdict(self) -> str:
        best = self._best()
        meetings = [each for each in self.head_to_head if best.name in (each.first, each.second)]
        rating = (
            f"{best.name} has {'the highest' if meetings else 'a'} mean rating"
            f"{':' if meetings else ' of'} {best.elo:,.0f} Elo "
            f"(95% interval: {report.elo_range(*best.elo_interval)}), where mcts:1000 is 1000."
        )
        # Its hardest meetings say the most about whether it is the best.
        meetings.sort(key=lambda each: each.score if each.first == best.name else 1 - each.score)
        return " ".join([*self._outcomes(meetings[:_MEETINGS_IN_VERDICT]), rating])

    def _notes(self) -> list[str]:
        verdict = self._verdict()
        others = [each for each in self._outcomes(self.head_to_head) if each not in verdict]
        key = '"First\'s run wins" is the chance that a run of the first is the stronger.'
        return [key, *others, *self._doubts()] if self.head_to_head else self._doubts()

    def _details(self) -> list[Section]:
        return [
            Section(
                f"The runs of {recipe.name}",
                [
                    [
                        ("agent", "Elo on the ladder", "95% interval", "games"),
                        *(
                            (
                                run.agent,
                                f"{run.elo:,.0f}",
                                report.elo_range(*run.elo_interval),
                                f"{run.games:,}",
                            )
                            for run in recipe.ratings
                        ),
                    ]
                ],
            )
            for recipe in self.recipes
        ]

    def _doubts(self) -> list[str]:
        notes = [
            f"{recipe.name} has one run, so its spread between seeds is unknown, and is in no "
            "interval."
            for recipe in self.recipes
            if recipe.spread is None
        ]
        for recipe in self.recipes:
            if len({len(point.ratings) for point in recipe.curve}) > 1:
                notes.append(
                    f"The runs of {recipe.name} differ in their steps: each point of its curve "
                    "has only those with a checkpoint there."
                )
            for rating in [
                rating for point in recipe.curve for rating in point.ratings
            ] or recipe.ratings:
                if rating.bound or rating.forfeits:
                    notes.append(
                        f"In {recipe.name}, {rating.agent} is rated {str(rating).splitlines()[0]}."
                    )
                notes += [
                    f"{note} ({rating.agent})" for note in rating.notes if note.startswith(WARNING)
                ]
        matches = (
            match for meeting in self.head_to_head for row in meeting.matches for match in row
        )
        return notes + [f"WARNING: {note}" for match in matches for note in match.notes]

    def _chart(self) -> Chart:
        lines = [
            Line(
                recipe.name,
                [point.step for point in recipe.curve],
                [Estimate(point.elo, *point.elo_interval) for point in recipe.curve],
            )
            for recipe in self.recipes
            if recipe.curve
        ]
        title = "Mean Elo (mcts:1000 is 1000), with its 95% interval"
        if lines:
            return LineChart(title, "steps", lines, bands=True)
        estimates = [Estimate(recipe.elo, *recipe.elo_interval) for recipe in self.recipes]
        return IntervalChart(title, [recipe.name for recipe in self.recipes], estimates)

    def _fields(self) -> dict[str, Any]:
        def with_ratings(entry: Recipe | RecipeStep) -> dict[str, Any]:
            return entry._asdict() | {"ratings": [rating.to_dict() for rating in entry.ratings]}

        return {
            "version": 1,
            "game": self.game,
            "seed": self.seed,
            "ladder_version": self.ladder_version,
            "recipes": [
                with_ratings(recipe) | {"curve": list(map(with_ratings, recipe.curve))}
                for recipe in self.recipes
            ],
            "head_to_head": [
                meeting._asdict()
                | {"matches": [list(map(match_summary, row)) for row in meeting.matches]}
                for meeting in self.head_to_head
            ],
            "notes": self._outcomes(self.head_to_head) + self._doubts(),
        }

    def _csv_rows(self) -> tables.Rows:
        yield "recipe", "step", "runs", "elo", "elo_low", "elo_high"
        for recipe in self.recipes:
            for point in recipe.curve:
                yield recipe.name, point.step, len(point.ratings), point.elo, *point.elo_interval
            if not recipe.curve:
                yield recipe.name, None, len(recipe.ratings), recipe.elo, *recipe.elo_interval


def _outcome(meeting: HeadToHead, has_one_run: bool) -> str:
    low, high = meeting.score_interval
    if low <= 0.5 <= high:
        return f"These runs do not show whether {meeting.first} or {meeting.second} is better."
    better, worse = (
        (meeting.first, meeting.second) if low > 0.5 else (meeting.second, meeting.first)
    )
    if has_one_run:
        return f"{better} beat {worse} in these runs, but other seeds may differ."
    return f"{better} beats {worse}, by more than the spread between seeds explains."
