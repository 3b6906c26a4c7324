"""The faults that show in judged moves: weak spots, slips, and mirror images."""

import math
from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis import intervals
from baselines.analysis.diagnosis.groups import ALL_MOVES
from baselines.analysis.diagnosis.intervals import Ratio
from baselines.analysis.diagnosis.moves import Columns, JudgedMoves, Setup
from baselines.analysis.judging import COSTLY, judge_moves
from baselines.analysis.players import legal_choices
from uttt_env.agents.base import NO_ACTION, BatchAgent
from uttt_env.games.description import SYMMETRY_COUNT
from uttt_env.games.position import position
from uttt_env.games.position_batch import PositionBatch, game_of

MISSED_WINS, COSTLY_MISSED_WINS = "misses a win in one", "misses a win in one, at a cost"
ALLOWED_WINS = "allows a win in one"
THROWN_WINS, THROWN_DRAWS = "throws away a solved win", "throws away a solved draw"
# To win a little later is no fault.
_HABITS = COSTLY_MISSED_WINS, ALLOWED_WINS, THROWN_WINS, THROWN_DRAWS
SLIPS = MISSED_WINS, *_HABITS
_NOTABLE_EXCESS = 0.1  # of a weak spot, in the share of a random move's loss
_NOTABLE_RATE = 0.02  # of a slip
_NOTABLE_CHANGES = 0.05  # on mirror images, as a share of the positions
_FEWEST_PAIRS = 8  # on each side of a comparison
_SHARE_MIRRORED = 0.3  # of the moves


class Loss(NamedTuple):
    """What a group of moves gives up, in expected score. Intervals are 95%."""

    moves: int
    loss: float  # for each move, on average
    loss_interval: tuple[float, float]
    random_loss: float  # what a random move loses in the same positions
    share: float  # loss / random_loss: 0 is the judge's play, and 1 is random play
    share_interval: tuple[float, float]


class Rate(NamedTuple):
    """How often something happened, where it could have. The interval is 95%."""

    times: int
    chances: int
    rate: float  # NaN if there was no chance
    rate_interval: tuple[float, float]


class Mirrors(NamedTuple):
    """How often the move changes when the agent is asked again."""

    mirrored: Rate  # in a turned or mirrored image of the position, with a new seed
    mirrored_costly: Rate  # and the two moves differ in value by 0.1 or more
    reseeded: Rate  # in the same position, with a new seed
    reseeded_costly: Rate
    is_fault: bool


def loss_of(moves: JudgedMoves, members: np.ndarray) -> Loss:
    """A late move has more at stake than an early one, so every player loses more there. Groups are
    therefore compared by the share that they lose of what random moves would."""
    loss = intervals.mean_loss(Ratio.of(moves.pairs, moves.losses * members, members))
    share = intervals.mean_loss(_share(moves, moves.losses, members), most=math.inf)
    return Loss(
        moves=int(members.sum()),
        loss=loss.value,
        loss_interval=(loss.low, loss.high),
        random_loss=float(moves.random_losses[members].mean()),
        share=share.value,
        share_interval=(share.low, share.high),
    )


def _share(moves: JudgedMoves, losses: np.ndarray, members: np.ndarray) -> Ratio:
    return Ratio.of(moves.pairs, losses * members, moves.random_losses * members)


def weak_spots(moves: JudgedMoves, groups: Columns) -> list[str]:
    """The groups that are surely played worse than the other moves, from the plainest down.

    One fault shows in several groups: games that are lost early from one seat make the opening look
    bad too. So the moves of the plainest group are set aside before the next is looked for.

    A group is held to its net losses, or else the judge's errors would make the phases that it
    searches look worse than those that are solved.
    """
    remaining, names = groups[ALL_MOVES], []

    def excess(name: str) -> float:
        inside = _share(moves, moves.net_losses, remaining & groups[name])
        outside = _share(moves, moves.losses, remaining & ~groups[name])
        if min(inside.pairs, outside.pairs) < _FEWEST_PAIRS:
            return -np.inf
        return intervals.least_excess(inside, outside, comparisons=len(groups) - 1)

    while excess(worst := max(groups, key=excess)) > _NOTABLE_EXCESS:
        names.append(worst)
        remaining = remaining & ~groups[worst]
    return names


def rate_of(pairs: np.ndarray, happened: np.ndarray, could: np.ndarray) -> Rate:
    value, low, high = intervals.rate(Ratio.of(pairs, happened & could, could))
    return Rate(int((happened & could).sum()), int(could.sum()), value, (low, high))


def _winning_moves(positions: PositionBatch) -> np.ndarray:
    """(B, A) bool: the moves that end the game with a win for the mover."""
    wins = positions.action_masks().copy()
    rows, actions = wins.nonzero()
    wins[rows, actions] = positions[rows].play(actions).winners == positions.to_move[rows]
    return wins


def _wins_in_one(positions: PositionBatch) -> Columns:
    """(B, A) bool: the moves that win at once; and those that lose, or let the reply win."""
    fatal = positions.action_masks().copy()
    rows, actions = fatal.nonzero()
    after = positions[rows].play(actions)
    is_lost = after.winners == 1 - positions.to_move[rows]
    fatal[rows, actions] = is_lost | _winning_moves(after).any(axis=1)
    return {"wins": _winning_moves(positions), "fatal": fatal}


def count_slips(moves: JudgedMoves, setup: Setup) -> tuple[dict[str, Rate], Columns]:
    """The rate of each mistake that can be proven; and for each habit, where it happened.

    A chance is a position in which one move makes the slip, and another avoids it. A habit is a
    slip that is surely more than rare.
    """
    positions, losses, best_values = moves.positions, moves.losses, moves.best_values
    played, legal = (np.arange(len(positions)), moves.played), positions.action_masks()
    in_one = setup.in_jobs(lambda rows: _wins_in_one(positions[rows]), len(positions))
    wins, fatal = in_one["wins"], in_one["fatal"]
    can_miss = wins.any(axis=1) & (legal & ~wins).any(axis=1)
    # In a game that is lost anyway, a quick end is no slip.
    can_allow = fatal.any(axis=1) & (legal & ~fatal).any(axis=1) & (best_values >= COSTLY)
    can_throw = moves.is_solved & (moves.random_losses > 0)
    rates, habits, tail = {}, {}, intervals.FALSE_ALARM / len(_HABITS)
    for name, happened, could in (
        (MISSED_WINS, ~wins[played], can_miss),
        (COSTLY_MISSED_WINS, losses >= COSTLY, can_miss),
        (ALLOWED_WINS, fatal[played], can_allow),
        (THROWN_WINS, losses > 0, can_throw & (best_values == 1)),
        (THROWN_DRAWS, losses > 0, can_throw & (best_values == 0.5)),
    ):
        rates[name] = rate_of(moves.pairs, happened, could)
        least = intervals.rate(Ratio.of(moves.pairs, happened & could, could), tail).low
        if name in _HABITS and least > _NOTABLE_RATE:
            habits[name] = happened & could
    return rates, habits


def compare_mirrors(player: BatchAgent, moves: JudgedMoves, setup: Setup) -> Mirrors:
    """An agent that draws on its seed differs even from itself, and two moves may be equally good.
    So the fault is a change of move that matters, and is more common than with only a new seed."""
    generator, count = np.random.default_rng(setup.seed), len(moves.played)
    asked = np.sort(generator.permutation(count)[: 1 + int(_SHARE_MIRRORED * count)])
    # Under these, the image of a game is another game: all seven in UTTT, and three in Othello.
    start = position(setup.game)
    of_the_start = [k for k in range(1, SYMMETRY_COUNT) if start.transformed(k) == start]
    symmetries = generator.choice(of_the_start, len(asked))
    seeds = generator.integers(0, 2**63, len(asked)).astype(np.uint64)

    def ask(rows: slice) -> Columns:
        """(B, 2) bool, for the image and for the position itself."""
        positions, played = moves.positions[asked[rows]], moves.played[asked[rows]]
        in_image = _choices_in_images(player, positions, symmetries[rows], seeds[rows])
        answers = np.column_stack([in_image, legal_choices(player, positions, seeds[rows])])
        matters = _matters(positions, played, answers, setup)
        return {"differs": answers != played[:, None], "matters": matters}

    answered = setup.in_jobs(ask, len(asked))
    differs, matters = answered["differs"], answered["matters"]
    pairs, everywhere = moves.pairs[asked], np.ones(len(asked), bool)
    mirrored, reseeded = (Ratio.of(pairs, column, everywhere) for column in matters.T)
    return Mirrors(
        mirrored=rate_of(pairs, differs[:, 0], everywhere),
        mirrored_costly=rate_of(pairs, matters[:, 0], everywhere),
        reseeded=rate_of(pairs, differs[:, 1], everywhere),
        reseeded_costly=rate_of(pairs, matters[:, 1], everywhere),
        is_fault=intervals.least_excess(mirrored, reseeded) > _NOTABLE_CHANGES,
    )


def _choices_in_images(
    player: BatchAgent, positions: PositionBatch, symmetries: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    """Its move in each position's image, mapped back; or NO_ACTION."""
    images = [at.transformed(k) for at, k in zip(positions, symmetries.tolist(), strict=True)]
    actions = legal_choices(player, PositionBatch(images), seeds)
    mapped_back = game_of(positions).inverse_symmetries[symmetries, actions]
    return np.where(actions == NO_ACTION, NO_ACTION, mapped_back)


def _matters(
    positions: PositionBatch, played: np.ndarray, answers: np.ndarray, setup: Setup
) -> np.ndarray:
    """(B, 2) bool: whether each answer is illegal, or much better or worse than the one played."""
    matters = answers == NO_ACTION
    if len(rows := np.flatnonzero((answers != played[:, None]).any(axis=1))):
        compared = np.column_stack([played, answers])[rows]
        judged = judge_moves(setup.judge, positions[rows], compared, setup.seed)
        for column in (0, 1):
            gaps = judged.losses(answers[rows, column]) - judged.losses(played[rows])
            matters[rows, column] |= np.abs(gaps) >= COSTLY
    return matters
