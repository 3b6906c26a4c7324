"""What a repair would gain: the agent is rated again, with a stronger player in one group's moves.

The judge's losses cannot say this. They suppose good play afterwards, so they overrate an early
lead that the agent would not have kept anyway.
"""

import warnings
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis.groups import HALVES, Group
from baselines.analysis.diagnosis.intervals import difference
from baselines.analysis.diagnosis.moves import Setup
from baselines.evaluation.rating.ladder import shipped_ladder
from baselines.evaluation.rating.rate import place
from baselines.evaluation.rating.result import Rating
from baselines.progress import progress_bar
from baselines.reports.chart import Estimate
from uttt_env.agents.asking import choose
from uttt_env.agents.base import NO_ACTION, BatchAgent, Choices, actions_or_forfeit
from uttt_env.agents.specs import make_player
from uttt_env.errors import IllegalMoveWarning
from uttt_env.games.position_batch import PositionBatch

_QUICK_MOVE_SECONDS = 4e-4  # by a player's own rough figure
_CLEAR_LEAD = 300  # Elo
_USUAL_GAIN = 200  # Elo
_PRECISION = 50  # Elo
# The most games of one repair's rating, for each game that is judged. A seat or a half gets half
# as many, and so does every group if the stand-in is slow.
_GAMES = 2
_FEWEST_GAMES, _MOST_GAMES = 24, 2000


class Repair(NamedTuple):
    """The agent with a stronger player making its moves in one group of positions."""

    gain: float  # in Elo, over the agent's own rating
    gain_interval: tuple[float, float]  # 95%; infinite where the games set no limit
    elo: float  # the repaired agent's rating
    games: int  # that it was rated on
    stand_in: str  # the stronger player


class _Repaired(BatchAgent):
    thread_safe = True  # `choose` finds the right thread for each of the two players.

    def __init__(self, agent: BatchAgent, stand_in: BatchAgent, group: Group) -> None:
        self._agent, self._stand_in, self._group = agent, stand_in, group
        self.batch_size = agent.batch_size or BatchAgent.batch_size
        self.seconds_per_move = (agent.seconds_per_move + stand_in.seconds_per_move) / 2

    def __str__(self) -> str:
        return f"{self._agent} with {self._stand_in} for {self._group.meaning}"

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        actions = np.full(len(positions), NO_ACTION)
        faults: dict[int, str] = {}

        def ask(player: BatchAgent, is_asked: np.ndarray) -> None:
            if len(rows := np.flatnonzero(is_asked)):
                choices = choose(player, positions[rows], seeds[rows])
                actions[rows] = choices.actions
                faults.update({int(rows[place]): why for place, why in choices.faults.items()})

        if self._group.reads_best_moves:
            ask(self._stand_in, np.ones(len(positions), bool))
        is_inside = self._group.test(positions, actions)
        if not self._group.reads_best_moves:
            ask(self._stand_in, is_inside)
        ask(self._agent, ~is_inside)
        return actions_or_forfeit(self, positions, Choices(actions, faults))


def quick_stand_in(rating: Rating) -> BatchAgent | None:
    """The ladder's strongest quick player, if that is clearly stronger than the agent.

    It takes a tenth of a default judge's time, which buys the games that narrow the intervals.
    """
    rungs = shipped_ladder(rating.game).rungs
    for spec in reversed(rungs):
        player = make_player(spec, rating.game)
        if player.seconds_per_move <= _QUICK_MOVE_SECONDS:
            return player if rungs[spec].value >= rating.elo + _CLEAR_LEAD else None
    return None


def try_repairs(
    agent: BatchAgent,
    rating: Rating,
    stand_in: BatchAgent,
    groups: Mapping[str, Group],
    faults: Collection[str],
    setup: Setup,
) -> dict[str, Repair]:
    """The repair of each group, from the largest gain down."""
    repairs: dict[str, Repair] = {}
    is_slow = stand_in.seconds_per_move > _QUICK_MOVE_SECONDS
    with (
        progress_bar(f"Repairing {agent}", len(groups), setup.progress) as update,
        warnings.catch_warnings(action="ignore", category=IllegalMoveWarning),  # Said already.
    ):
        for name, group in groups.items():
            update(len(repairs), name)
            halvings = is_slow + (name in HALVES and name not in faults)
            most = min(max(_GAMES * setup.games // 2**halvings, _FEWEST_GAMES), _MOST_GAMES)
            repaired = place(
                _Repaired(agent, stand_in, group),
                shipped_ladder(rating.game),
                setup.pool,
                seed=setup.seed,
                precision=_PRECISION,
                max_games=most - most % 2,
                guess=rating.elo + _USUAL_GAIN,
            )
            # The two ratings are taken as independent. As they share openings, that is cautious.
            after, before = (Estimate(each.elo, *each.elo_interval) for each in (repaired, rating))
            gain, low, high = difference(after, before)
            repairs[name] = Repair(gain, (low, high), repaired.elo, repaired.games, str(stand_in))
    return dict(sorted(repairs.items(), key=lambda item: -item[1].gain))
