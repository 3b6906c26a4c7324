"""The result of comparing recipes."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

from baselines.evaluation.comparison.runs import are_one_step
from baselines.evaluation.match_result import MatchResult, match_summary
from baselines.evaluation.rating.result import WARNING, Rating
from baselines.reports import tables
from baselines.reports.chart import Chart, Estimate, IntervalChart, Line, LineChart
from baselines.reports.report import Report, Section
from baselines.reports.result import Result
from baselines.reports.viewer import Replay, replay_of
from baselines.reports.wording import elo_range, signed
from uttt_env.render.plain_text import shortened

_MEETINGS_IN_VERDICT, _GAMES_IN_VIEWER = 2, 12


class RecipeStep(NamedTuple):
    """One point of a recipe's learning curve."""

    step: int  # the mean of its checkpoints' steps, which may differ a little between runs
    elo: float
    elo_interval: tuple[float, float]
    ratings: list[Rating]  # of the runs that have a checkpoint at or near this step


class Recipe(NamedTuple):
    """The mean rating of a recipe's runs. With several, its 95% interval includes their spread."""

    name: str
    elo: float
    elo_interval: tuple[float, float]
    spread: float | None  # the standard deviation of the runs' ratings; None with one run
    ratings: list[Rating]  # of each run, at the step that is compared
    curve: list[RecipeStep]  # empty if the runs have no steps


class HeadToHead(NamedTuple):
    """Every run of one recipe against every run of another, from the first's point of view."""

    first: str
    second: str
    score: float
    score_interval: tuple[float, float]  # 95%, including the spread between runs
    chance: float  # the probability that a run of the first is stronger than one of the second
    chance_interval: tuple[float, float]
    matches: list[list[MatchResult]]  # [run of the first][run of the second]


class Difference(NamedTuple):
    """How far apart two recipes are on the ladder, and the verdict of their games."""

    first: str
    second: str
    elo: float  # the first's mean rating minus the second's
    elo_interval: tuple[float, float]  # 95%, including the spread between runs
    p_value: float  # of their head-to-head score, corrected for the number of pairs of recipes
    better: str | None  # the name of the one that won, if `p_value` is under 0.05


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """Each recipe's rating over its runs, and each two recipes head to head."""

    game: str
    seed: int
    ladder_version: int
    recipes: list[Recipe]  # in the order given
    head_to_head: list[HeadToHead]
    differences: list[Difference]  # for each pair of recipes, in the order of `head_to_head`
    unit: str = "steps"  # what the steps of the curves count
    # The least and the greatest step of the checkpoints that were compared; None with no steps.
    steps: tuple[int, int] | None = None
    # For each recipe with steps, the Elo of each of its runs at each of that run's steps.
    run_curves: dict[str, list[dict[int, float]]] = dataclasses.field(default_factory=dict)

    def _report(self) -> Report:
        title = f"Recipes in {self.game}, on ladder {self.ladder_version} (mcts:1000 is 1000 Elo)"
        return Report(
            title=title,
            verdict=[self._verdict()],
            chart=self._chart(),
            tables=[self._recipe_table(), *self._pair_tables()],
            notes=self._notes(),
            details=lambda: list(map(_section_of_runs, self.recipes)),
            games=self._replays,
            paper_table=self._paper_table(),
        )

    def _where(self) -> str:
        """Such as "at 2,000 games"; empty with no steps."""
        if self.steps is None:
            return ""
        return f"at {' to '.join(dict.fromkeys(f'{step:,}' for step in self.steps))} {self.unit}"

    def _recipe_table(self) -> tables.Table:
        elo = f"mean Elo {self._where()}".strip()
        rows: tables.Table = [("recipe", "runs", elo, "95% interval", "spread of runs")]
        for recipe in self.recipes:
            spread = "unknown" if recipe.spread is None else f"{recipe.spread:,.0f}"
            interval = elo_range(*recipe.elo_interval)
            rows.append((recipe.name, len(recipe.ratings), f"{recipe.elo:,.0f}", interval, spread))
        return rows

    def _pair_tables(self) -> list[tables.Table]:
        scores: tables.Table = [("first v second", "first's score", "95% interval", "p-value")]
        measures = "first's lead in mean Elo", "95% interval", "first's run wins", "95% interval"
        leads: tables.Table = [("first v second", *measures)]
        for meeting, difference in zip(self.head_to_head, self.differences, strict=True):
            pair = f"{meeting.first} v {meeting.second}"
            interval = "{:.3f} to {:.3f}".format(*meeting.score_interval)
            scores.append((pair, f"{meeting.score:.3f}", interval, _p_value(difference)))
            lead = signed(difference.elo), elo_range(*difference.elo_interval, signed)
            chance = f"{meeting.chance:.0%}", "{:.0%} to {:.0%}".format(*meeting.chance_interval)
            leads.append((pair, *lead, *chance))
        return [scores, leads] if self.head_to_head else []

    def _paper_table(self) -> tables.Table:
        """The recipes' table, with each one's games against the first recipe."""
        header, first_row, *rows = (tuple(row[:-1]) for row in self._recipe_table())
        if not rows:
            return [header, first_row]
        header += f"score v {self.recipes[0].name}", "p-value"
        meetings = zip(rows, self.head_to_head, self.differences, strict=False)
        rows = [(*row, f"{1 - met.score:.3f}", _p_value(each)) for row, met, each in meetings]
        return [header, (*first_row, "", ""), *rows]

    def _best(self) -> Recipe:
        return max(self.recipes, key=lambda recipe: recipe.elo)

    def _meetings_of_best(self) -> list[HeadToHead]:
        """The hardest come first, since they say the most about whether it is the best."""
        best = self._best().name
        meetings = [each for each in self.head_to_head if best in (each.first, each.second)]
        return sorted(
            meetings, key=lambda each: each.score if each.first == best else 1 - each.score
        )

    def _outcome(self, difference: Difference) -> str:
        first, second, better = difference.first, difference.second, difference.better
        if better is None:
            return f"These runs do not show whether {first} or {second} is better."
        worse = second if better == first else first
        if any(recipe.spread is None for recipe in self.recipes if recipe.name in (first, second)):
            return f"{better} beat {worse} in these runs, but other seeds may differ."
        return f"{better} beats {worse}, by more than the spread between seeds explains."

    def _verdict(self) -> str:
        best, count = self._best(), len(self.recipes)
        rating = (
            f"{best.name} has {'the highest mean rating:' if count > 1 else 'a mean rating of'} "
            f"{best.elo:,.0f} Elo (95% interval: {elo_range(*best.elo_interval)}), "
            "where mcts:1000 is 1000."
        )
        outcomes = {(each.first, each.second): self._outcome(each) for each in self.differences}
        hardest = self._meetings_of_best()[:_MEETINGS_IN_VERDICT]
        sentences = [outcomes[each.first, each.second] for each in hardest]
        if count > 2 and all(each.better is None for each in self.differences):
            sentences = [f"These runs do not show that any of the {count} recipes is better."]
        where = [f"The runs are compared {self._where()}."] if self.steps else []
        return " ".join([*sentences, rating, *where])

    def _notes(self) -> list[str]:
        if not self.head_to_head:
            return self._doubts()
        key = (
            '"First\'s run wins" is the chance that a run of the first is the stronger. A recipe '
            "is called better if the p-value of its score is under 0.05."
        )
        if (pairs := len(self.head_to_head)) > 1:
            key += (
                f" The p-values are corrected for the {pairs:,} pairs, by Holm's method. The "
                "intervals are not, so about 1 in 20 of them misses by chance."
            )
        verdict = self._verdict()
        wins = [self._outcome(each) for each in self.differences if each.better is not None]
        return [key, *(win for win in wins if win not in verdict), *self._doubts()]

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
                    f"The runs of {recipe.name} differ in their {self.unit}, so its mean is drawn "
                    "only where all of them have a checkpoint."
                )
            on_curve = [rating for point in recipe.curve for rating in point.ratings]
            for rating in on_curve or recipe.ratings:
                if rating.bound or rating.forfeits:
                    headline = str(rating).splitlines()[0]
                    notes.append(f"In {recipe.name}, {rating.agent} is rated {headline}.")
                notes += [
                    f"{note} ({rating.agent})" for note in rating.notes if note.startswith(WARNING)
                ]
        matches = (match for each in self.head_to_head for row in each.matches for match in row)
        return notes + [f"WARNING: {note}" for match in matches for note in match.notes]

    def _chart(self) -> Chart:
        axis = "Elo (mcts:1000 is 1000)"
        if self.steps is None:
            rows = {recipe.name: _estimate(recipe) for recipe in self.recipes}
            return IntervalChart("The mean of the runs, with its 95% interval", axis, rows)
        return LineChart(
            "Each run, and their mean with its 95% interval",
            self.unit,
            axis,
            list(map(self._line, self.recipes)),
            bands=True,
            marks={self.steps[1]: "compared here"} if are_one_step(self.steps) else {},
        )

    def _line(self, recipe: Recipe) -> Line:
        """A mean of some of the runs would jump where one of them ends."""
        if not recipe.curve:
            return Line(recipe.name, (), [_estimate(recipe)])
        whole = [point for point in recipe.curve if len(point.ratings) == len(recipe.ratings)]
        steps, means = [point.step for point in whole], list(map(_estimate, whole))
        return Line(recipe.name, steps, means, runs=self.run_curves.get(recipe.name, ()))

    def _replays(self) -> list[Replay]:
        """Games of the best recipe against its closest rivals, by different runs of each."""
        meetings, replays = self._meetings_of_best()[: _GAMES_IN_VIEWER // 2], []
        for meeting in meetings:
            rows, columns = len(meeting.matches), len(meeting.matches[0])
            share = _GAMES_IN_VIEWER // len(meetings)
            turns = min(max(rows, columns), share // 2)
            for turn in range(turns):
                row, column = turn % rows, turn % columns
                sides = (
                    f"{shortened(meeting.first, 30)} run {row + 1}",
                    f"{shortened(meeting.second, 30)} run {column + 1}",
                )
                for record in meeting.matches[row][column]._sample(share // turns):
                    players = sides[::-1] if (record.index or 0) % 2 else sides
                    replay = replay_of(dataclasses.replace(record, players=players))
                    replays.append(replay._replace(label=f"{' v '.join(sides)}. {replay.label}"))
        return replays

    def _fields(self) -> dict[str, Any]:
        meetings = [
            meeting._asdict() | {"matches": [list(map(match_summary, r)) for r in meeting.matches]}
            for meeting in self.head_to_head
        ]
        notes = [*map(self._outcome, self.differences), *self._doubts()]
        curves = {
            name: [list(run.items()) for run in runs] for name, runs in self.run_curves.items()
        }
        return super()._fields() | {"head_to_head": meetings, "run_curves": curves, "notes": notes}

    def _csv_rows(self) -> tables.Rows:
        yield "recipe", "step", "runs", "elo", "elo_low", "elo_high"
        for recipe in self.recipes:
            for point in recipe.curve:
                yield recipe.name, point.step, len(point.ratings), point.elo, *point.elo_interval
            if not recipe.curve:
                yield recipe.name, None, len(recipe.ratings), recipe.elo, *recipe.elo_interval


def _section_of_runs(recipe: Recipe) -> Section:
    rows: tables.Table = [("agent", "Elo on the ladder", "95% interval", "games")]
    for run in recipe.ratings:
        rows.append((run.agent, f"{run.elo:,.0f}", elo_range(*run.elo_interval), f"{run.games:,}"))
    return Section(f"The runs of {recipe.name}", [rows])


def _estimate(rated: Recipe | RecipeStep) -> Estimate:
    return Estimate(rated.elo, *rated.elo_interval)


def _p_value(difference: Difference) -> str:
    return "under 0.001" if difference.p_value < 0.001 else f"{difference.p_value:.3f}"
