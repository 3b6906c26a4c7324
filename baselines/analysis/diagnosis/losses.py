"""The expected score that is lost a move, in each group of positions.

A late move has more at stake than an early one, so every player loses more there. Groups of moves
are therefore compared by the share that they lose of what random moves would, in those positions.
"""

import math
from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis import intervals
from baselines.analysis.diagnosis.groups import ALL_MOVES
from baselines.analysis.diagnosis.intervals import Ratio
from baselines.analysis.diagnosis.moves import Valuations

_NOTABLE_EXCESS = 0.1  # in the share of a random move's loss
_FEWEST_PAIRS = 8  # on each side of a comparison


class Loss(NamedTuple):
    """What a group of moves gives up, in expected score. Intervals are 95%."""

    moves: int
    loss: float  # for each move, on average
    loss_interval: tuple[float, float]
    random_loss: float  # what a random move loses in the same positions
    share: float  # loss / random_loss: 0 is the judge's play, and 1 is random play
    share_interval: tuple[float, float]


def _share(pairs: np.ndarray, valuations: Valuations, members: np.ndarray) -> Ratio:
    return Ratio.of(pairs, valuations.losses * members, valuations.random_losses * members)


def loss_of(pairs: np.ndarray, valuations: Valuations, members: np.ndarray) -> Loss:
    loss = intervals.mean_loss(Ratio.of(pairs, valuations.losses * members, members))
    share = intervals.mean_loss(_share(pairs, valuations, members), most=math.inf)
    return Loss(
        moves=int(members.sum()),
        loss=loss.value,
        loss_interval=(loss.low, loss.high),
        random_loss=float(valuations.random_losses[members].mean()),
        share=share.value,
        share_interval=(share.low, share.high),
    )


def weak_spots(
    pairs: np.ndarray, valuations: Valuations, groups: dict[str, np.ndarray]
) -> list[str]:
    """The groups that are surely played worse than the other moves, from the plainest down.

    One fault shows in several groups: games that are lost early from one seat make the opening look
    bad too. So the moves of the plainest group are set aside before the next is looked for.

    A group is held to its net losses, or else the judge's errors would make the phases that it
    searches look worse than those that are solved.
    """
    remaining, names = groups[ALL_MOVES], []

    def excess(name: str) -> float:
        members = remaining & groups[name]
        inside = Ratio.of(
            pairs, valuations.net_losses * members, valuations.random_losses * members
        )
        outside = _share(pairs, valuations, remaining & ~groups[name])
        if min(inside.pairs, outside.pairs) < _FEWEST_PAIRS:
            return -np.inf
        return intervals.least_excess(inside, outside, comparisons=len(groups) - 1)

    while excess(worst := max(groups, key=excess)) > _NOTABLE_EXCESS:
        names.append(worst)
        remaining = remaining & ~groups[worst]
    return names
