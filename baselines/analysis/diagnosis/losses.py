"""The expected score that is lost a move, by phase, seat and part of the board.

A late move has more at stake than an early one, so every player loses more there. Groups of moves
are therefore compared by the share that they lose of what random moves would, in those positions.
"""

import math
from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis import intervals
from baselines.analysis.diagnosis.intervals import Ratio
from baselines.analysis.diagnosis.moves import Decisions, Valuations
from uttt_env.games.position_batch import arrays_of, game_of

ALL_MOVES = "all moves"
PHASES = ("opening", "middlegame", "endgame")
SEATS = ("first seat", "second seat")
_SIDES = ("left", "right", "top", "bottom")
HALVES = tuple(f"{side} half" for side in _SIDES)  # where the best move lies
REPLIES = tuple(f"replies to the {side} half" for side in _SIDES)  # where the last move lay
PHASE_LENGTH = 20  # pieces placed
_NOTABLE_EXCESS = 0.1  # in the share of a random move's loss
FEWEST_PAIRS = 8  # on each side of a comparison


class Loss(NamedTuple):
    """What a group of moves gives up, in expected score. Intervals are 95%."""

    moves: int
    loss: float  # for each move, on average
    loss_interval: tuple[float, float]
    random_loss: float  # what a random move loses in the same positions
    share: float  # loss / random_loss: 0 is the judge's play, and 1 is no better than chance
    share_interval: tuple[float, float]


class WeakSpots(NamedTuple):
    names: list[str]  # of groups, from the plainest down
    share_elsewhere: float  # for the moves in none of them


def groups_of(decisions: Decisions, valuations: Valuations) -> dict[str, np.ndarray]:
    """For each group that has any moves, which they are."""
    positions, game = decisions.positions, game_of(decisions.positions)
    placed = (positions.cells() >= 0).sum(axis=(1, 2)) - (game.cells(game.start) >= 0).sum()
    phases, arrays = np.minimum(placed // PHASE_LENGTH, len(PHASES) - 1), arrays_of(positions)
    last_moves = arrays.moves[np.arange(len(positions)), arrays.plies.astype(int) - 1].astype(int)

    def halves(actions: np.ndarray, is_known: np.ndarray | bool) -> list[np.ndarray]:
        rows, columns = np.divmod(actions, game.side)
        middle, is_cell = (game.side - 1) / 2, is_known & (rows < game.side)
        sides = columns < middle, columns > middle, rows < middle, rows > middle
        return [is_cell & is_there for is_there in sides]

    groups = {
        ALL_MOVES: np.ones(len(positions), bool),
        **{name: phases == number for number, name in enumerate(PHASES)},
        **{name: positions.to_move == seat for seat, name in enumerate(SEATS)},
        **dict(zip(HALVES, halves(valuations.better, True), strict=True)),
        **dict(zip(REPLIES, halves(last_moves, arrays.plies > 0), strict=True)),
    }
    return {name: members for name, members in groups.items() if members.any()}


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
) -> WeakSpots:
    """The groups that are surely played worse than the other moves.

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
        if min(inside.pairs, outside.pairs) < FEWEST_PAIRS:
            return -np.inf
        return intervals.least_excess(inside, outside, comparisons=len(groups) - 1)

    while excess(worst := max(groups, key=excess)) > _NOTABLE_EXCESS:
        names.append(worst)
        remaining = remaining & ~groups[worst]
    return WeakSpots(names, _share(pairs, valuations, remaining).value)
