"""The runs of a comparison, and which of their checkpoints count as being at the same step."""

import collections
import itertools
import json
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from baselines.contests.entries import file_stem
from baselines.models.python_files import digest_of_text
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, shown

MAX_RECIPES, MAX_RUNS, MAX_CHECKPOINTS, _MAX_STEP = 50, 100, 1000, 2**63 - 1
MAX_STEP_RATIO = 1.2  # between the latest and the earliest checkpoint in one point of a curve
_COMPARED_RATIO = 1.05  # the same for a verdict, which a little more training could tip
Run: TypeAlias = AgentLike | Mapping[int, AgentLike]
Runs: TypeAlias = Sequence[Run] | Mapping[int, AgentLike]  # A lone mapping is one run.


class Checkpoints(dict[int, AgentLike]):
    """A run's `{step: agent}` that also says what its steps count, for a chart's axis."""

    def __init__(self, agents: Mapping[int, AgentLike], unit: str = "games") -> None:
        super().__init__(agents)
        self.unit = unit


class Checkpoint(NamedTuple):
    agent: BatchAgent
    name: str  # its recipe and its step
    key: str  # for its seeds and logs. It goes by the weights, and only among equals by order.
    step: int | None  # None for a run that is a lone agent
    places: tuple[int, int]  # of its recipe and its run


Recipes: TypeAlias = dict[str, list[list[Checkpoint]]]  # each run's checkpoints, by rising step


def read_recipes(given: Mapping[str, Runs], game: str) -> tuple[Recipes, str]:
    """With what their steps count."""
    given = {"the run": given} if isinstance(given, Checkpoints) else given
    if not isinstance(given, Mapping):
        raise InputError(f"recipes must map each name to a list of runs, not {shown(given)}.")
    check_integer("The number of recipes", len(given), 1, MAX_RECIPES)
    recipes: Recipes = {}
    units, alike = set(), collections.Counter[tuple[str, str]]()
    for place, (recipe, runs) in enumerate(zip(map(str, given), given.values(), strict=True)):
        if recipe in recipes:
            raise InputError(f"Two recipes are named {recipe}.")
        recipes[recipe] = []
        for number, run in enumerate(_check_runs(recipe, runs)):
            if isinstance(run, Mapping):
                units.add(run.unit if isinstance(run, Checkpoints) else "steps")
            recipes[recipe].append(checkpoints := [])
            for step, agent in _agents_by_step(run, game).items():
                name = recipe if step is None else f"{recipe}@{step}"
                alike[who := (name, str(agent.fingerprint() or agent))] += 1
                key = f"{file_stem(recipe)}-{digest_of_text(json.dumps([*who, alike[who]]))[:12]}"
                key += "" if step is None else f"-step-{step}"
                checkpoints.append(Checkpoint(agent, name, key, step, (place, number)))
    return recipes, " or ".join(sorted(units)) or "steps"


def _check_runs(recipe: str, given: Runs) -> Sequence[Run]:
    runs = [given] if isinstance(given, Mapping) else given
    if not isinstance(runs, list | tuple):
        raise InputError(
            f"The recipe {recipe!r} must be a list with a run for each seed, not {shown(runs)}."
        )
    check_integer(f"The number of runs of {recipe!r}", len(runs), 1, MAX_RUNS)
    if len({isinstance(run, Mapping) for run in runs}) > 1:
        raise InputError(f"Either every run of {recipe!r} has checkpoints by step, or none has.")
    return runs


def _agents_by_step(run: Run, game: str) -> dict[int | None, BatchAgent]:
    if not isinstance(run, Mapping):
        return {None: make_player(run, game)}
    check_integer("The number of checkpoints", len(run), 1, MAX_CHECKPOINTS)
    steps = sorted(check_integer("A step", step, 0, _MAX_STEP) for step in run)
    return {step: make_player(run[step], game) for step in steps}


def steps_of(checkpoints: Sequence[Checkpoint]) -> list[int]:
    return [each.step for each in checkpoints if each.step is not None]


def nearest(run: Sequence[Checkpoint], step: int) -> Checkpoint:
    return min(run, key=lambda each: abs((each.step or 0) - step))


def are_one_step(steps: Collection[int]) -> bool:
    return max(steps) <= _COMPARED_RATIO * min(steps)


def compared_step(recipes: Recipes, at: int | str | None, unit: str) -> int:
    """The verdict is about each run's checkpoint that is `nearest` to this step."""
    runs = {
        f"run {number} of {recipe}": run
        for recipe in recipes
        for number, run in enumerate(recipes[recipe], 1)
        if steps_of(run)
    }
    if at is not None and not runs:
        raise InputError("at chooses among checkpoints, but no run has any.")
    if at == "last" or not runs:
        return _MAX_STEP

    def steps_near(step: int) -> list[int]:
        return steps_of([nearest(run, step) for run in runs.values()])

    if at is not None:
        wanted = check_integer('at, unless it is "last",', at, 0, _MAX_STEP)
        for name, step in zip(runs, steps_near(wanted), strict=True):
            if not are_one_step([step, wanted]):
                raise InputError(
                    f"{name} has no checkpoint at {wanted:,} {unit}: its nearest is at {step:,}."
                )
        return wanted
    ends = {name: steps_of(run)[-1] for name, run in runs.items()}
    shortest, longest = min(ends, key=ends.__getitem__), max(ends, key=ends.__getitem__)
    for step in reversed(steps_of(runs[shortest])):
        if are_one_step(steps_near(step)):
            return step
    raise InputError(
        f"The runs have no checkpoint at the same step: {shortest} ends at {ends[shortest]:,} "
        f"{unit}, and {longest} at {ends[longest]:,}. If their budgets are equal in another "
        'way, such as in minutes, pass at="last" (--at last) to compare their last checkpoints.'
    )


def nearby_steps(runs: Sequence[Sequence[int]]) -> list[dict[int, int]]:
    """Group the runs' checkpoints into the rising points of one curve, each as `{run: step}`.

    Seeds seldom save at the very same step. So neighbouring points are joined, the closest first,
    as long as no run is in a point twice and its steps stay within `MAX_STEP_RATIO`.
    """
    points: dict[int, dict[int, int]] = {}
    for run, own_steps in enumerate(runs):
        for step in own_steps:
            points.setdefault(step, {})[run] = step
    steps = sorted(points)
    neighbours = sorted(itertools.pairwise(steps), key=lambda pair: -pair[0] / pair[1])
    for earlier, later in neighbours:
        left, right = points[earlier], points[later]
        is_near = max(right.values()) <= MAX_STEP_RATIO * min(left.values())
        if is_near and left.keys().isdisjoint(right):
            left |= right
            points |= dict.fromkeys(right.values(), left)
    return [points[step] for step in steps if step == min(points[step].values())]
