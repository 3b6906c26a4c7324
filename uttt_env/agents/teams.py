"""Asking many agents for moves, each in its own games.

In a large pool each network has few games, and the work around its call would cost more than the
call. So policies with equal contracts form a team, which does that work once for all of them.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from uttt_env.agents.asking import FAILURES, choose_at_once
from uttt_env.agents.base import BatchAgent, Choices
from uttt_env.agents.heads import HeadFinder
from uttt_env.agents.policy import PolicyAgent, Team
from uttt_env.games.position_batch import PositionBatch, game_of
from uttt_env.kernels.choices import UNDECIDED, choose_by_scores


def choose_in_turn(
    agents: list[BatchAgent], sizes: list[int], positions: PositionBatch, seeds: np.ndarray
) -> Choices:
    """The moves of the first agent in the first `sizes[0]` positions, of the next in the next."""
    if len(agents) == 1:
        return choose_at_once(agents[0], positions, seeds)
    game = game_of(positions)
    teams = [agent.team(game) if isinstance(agent, PolicyAgent) else None for agent in agents]
    if teams[0] and teams.count(teams[0]) == len(teams):
        return _choose_as_team(teams[0], agents, sizes, positions, seeds)

    groups: dict[Team | int, list[int]] = {}  # An agent with no team is a group of its own.
    for number, team in enumerate(teams):
        groups.setdefault(team or number, []).append(number)
    starts = [0, *itertools.accumulate(sizes)]
    actions = np.empty(len(positions), np.int64)
    faults: dict[int, str] = {}
    for group, numbers in groups.items():
        rows = np.concatenate([np.arange(starts[each], starts[each + 1]) for each in numbers])
        if isinstance(group, Team):
            members, their_sizes = [agents[n] for n in numbers], [sizes[n] for n in numbers]
            choices = _choose_as_team(group, members, their_sizes, positions[rows], seeds[rows])
        else:
            choices = choose_at_once(agents[group], positions[rows], seeds[rows])
        actions[rows] = choices.actions
        faults |= {int(rows[row]): fault for row, fault in choices.faults.items()}
    return Choices(actions, faults)


def _choose_as_team(
    team: Team, agents: list[Any], sizes: list[int], positions: PositionBatch, seeds: np.ndarray
) -> Choices:
    contract, width = team.contract, team.contract.game.action_count

    def rows_of(number: int) -> slice:
        return slice(sum(sizes[:number]), sum(sizes[: number + 1]))

    def run(number: int, function: Callable[..., Any], arguments: Any) -> Any:
        try:
            output = function(*arguments)
            if getattr(output, "shape", None) == (sizes[number], width):  # the usual case
                return output
            if prediction := contract.pick(output, sizes[number]):
                return prediction.policy
            raise HeadFinder(output, contract.game, sizes[number]).misfit(for_search=False)
        except FAILURES as error:
            agents[number].reader.explain(error, agents[number], positions[rows_of(number)])

    models = [agent.model for agent in agents]
    inputs = positions.observations(), positions.action_masks(), contract.layout
    scores = models[0].score_together(models, sizes, inputs, run)
    actions = np.empty(len(positions), np.int64)
    faults: dict[int, str] = {}
    choose_by_scores(
        scores=scores,
        masks=positions.action_masks(),  # A policy may have written to the masks that it was given.
        temperature=team.temperature,
        seeds=seeds,
        legal=np.empty(width, np.int64),
        totals=np.empty(width),
        actions=actions,
    )
    if UNDECIDED in actions:  # Some scores are NaN or infinite, and their agents deal with those.
        for number, agent in enumerate(agents):
            if UNDECIDED in actions[own := rows_of(number)]:
                choices = agent.choose(scores[own], positions[own], seeds[own])
                actions[own] = choices.actions
                faults |= {own.start + row: fault for row, fault in choices.faults.items()}
    return Choices(actions, faults)
