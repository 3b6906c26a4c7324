"""Asking many agents for moves, each in its own games.

In a large pool each network has few games, and the work around its call would cost more than the
call. So policies that take the same input form a team, which does that work once for all of them.
"""

import itertools

import numpy as np

from uttt_env.agents.asking import FAILURES, choose_at_once
from uttt_env.agents.base import BatchAgent, Choices
from uttt_env.agents.policy import PolicyAgent, Team
from uttt_env.games.position_batch import PositionBatch
from uttt_env.kernels.choices import UNDECIDED, choose_by_scores


def choose_in_turn(
    agents: list[BatchAgent], sizes: list[int], positions: PositionBatch, seeds: np.ndarray
) -> Choices:
    """The moves of the first agent in the first `sizes[0]` positions, of the next in the next."""
    if len(agents) == 1:
        return choose_at_once(agents[0], positions, seeds)
    teams = [agent._team() if isinstance(agent, PolicyAgent) else None for agent in agents]
    if teams[0] and teams.count(teams[0]) == len(teams):
        actions = _choose_as_team(teams[0], agents, sizes, positions, seeds)
    else:
        actions = np.full(len(positions), UNDECIDED, np.int64)
        for team in filter(None, dict.fromkeys(teams)):
            is_member = [each == team for each in teams]
            rows = np.repeat(is_member, sizes).nonzero()[0]
            actions[rows] = _choose_as_team(
                team,
                list(itertools.compress(agents, is_member)),
                list(itertools.compress(sizes, is_member)),
                positions[rows],
                seeds[rows],
            )
    if UNDECIDED not in actions:
        return Choices(actions, {})

    faults: dict[int, str] = {}
    starts = [0, *itertools.accumulate(sizes)]
    is_still_to_ask = np.logical_or.reduceat(actions == UNDECIDED, starts[:-1])
    for number in is_still_to_ask.nonzero()[0].tolist():
        own = slice(starts[number], starts[number + 1])
        choices = choose_at_once(agents[number], positions[own], seeds[own])
        actions[own] = choices.actions
        faults |= {own.start + row: fault for row, fault in choices.faults.items()}
    return Choices(actions, faults)


def _choose_as_team(
    team: Team,
    agents: list[BatchAgent],
    sizes: list[int],
    positions: PositionBatch,
    seeds: np.ndarray,
) -> np.ndarray:
    """The team's actions. They are UNDECIDED where anything is amiss, such as an error or a NaN.

    That agent is then asked by itself, which reports the fault in full.
    """
    try:
        scores = team.score(agents, sizes, positions.observations(), positions.action_masks())
    except FAILURES:
        return np.full(len(positions), UNDECIDED, np.int64)
    actions, width = np.empty(len(positions), np.int64), scores.shape[1]
    choose_by_scores(
        scores=scores if scores.dtype == np.float32 else scores.astype(np.float64),
        masks=positions.action_masks(),  # A policy may have written to the masks that it was given.
        temperature=team.temperature,
        seeds=seeds,
        legal=np.empty(width, np.int64),
        totals=np.empty(width),
        actions=actions,
    )
    return actions
