"""Which checkpoints of different runs count as being at the same step."""

import itertools
from collections.abc import Collection, Mapping, Sequence

from uttt_env.errors import InputError, check_integer

LAST = "last"
MAX_STEP_RATIO = 1.2  # between the latest and the earliest checkpoint in one point of a curve
_COMPARED_RATIO = 1.05  # the same for a verdict, which a little more training could tip


def are_one_step(steps: Collection[int]) -> bool:
    return max(steps) <= _COMPARED_RATIO * min(steps)


def compared_steps(runs: Mapping[str, Sequence[int]], at: int | str | None, unit: str) -> list[int]:
    """For each run, of the rising steps that it has, the one whose checkpoint gives the verdict."""
    if at == LAST or not runs:
        return [steps[-1] for steps in runs.values()]
    if at is not None:
        wanted = check_integer('at, unless it is "last",', at, 0, 2**63 - 1)
        for name, step in zip(runs, chosen := _nearest(runs, wanted), strict=True):
            if not are_one_step([step, wanted]):
                raise InputError(
                    f"{name} has no checkpoint at {wanted:,} {unit}: its nearest is at {step:,}."
                )
        return chosen
    shortest = min(runs, key=lambda name: runs[name][-1])
    for step in reversed(runs[shortest]):
        if are_one_step(chosen := _nearest(runs, step)):
            return chosen
    longest = max(runs, key=lambda name: runs[name][-1])
    raise InputError(
        f"The runs have no checkpoint at the same step: {shortest} ends at {runs[shortest][-1]:,} "
        f"{unit}, and {longest} at {runs[longest][-1]:,}. If their budgets are equal in another "
        'way, such as in minutes, pass at="last" (--at last) to compare their last checkpoints.'
    )


def _nearest(runs: Mapping[str, Sequence[int]], wanted: int) -> list[int]:
    return [min(steps, key=lambda step: abs(step - wanted)) for steps in runs.values()]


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
