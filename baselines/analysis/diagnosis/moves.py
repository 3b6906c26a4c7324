"""A player's moves in many games, each beside the best move and a random one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis.games import SeatedGame
from baselines.analysis.judging import judge_moves
from baselines.analysis.players import turns_of
from baselines.progress import Update
from baselines.search.agent import SearchAgent
from uttt_env.agents.scores import sample_rows
from uttt_env.games.position_batch import PositionBatch
from uttt_env.kernels.random import derive_seeds
from uttt_env.threads import Workers

COSTLY = 0.1  # A loss of this much is well clear of a judge's noise.
_MOVES_A_JOB = 256
_ENOUGH_MOVES = 100  # to tell a player from its judge


class Decisions(NamedTuple):
    """The turns at which the player had a choice. Each array has a row for each."""

    positions: PositionBatch
    played: np.ndarray
    plies: np.ndarray  # the move's index in its record
    games: np.ndarray  # the number of its game, from 0
    pairs: np.ndarray  # and of its pair of games


class Valuations(NamedTuple):
    """What the judge makes of each decision. Values are the mover's expected score."""

    better: np.ndarray  # the best move, which may be the one played
    best_values: np.ndarray
    losses: np.ndarray
    # The same, but below zero where the move played proved better than the judge's own. The errors
    # of a judge only ever add to `losses`, while here they cancel out.
    net_losses: np.ndarray
    random_losses: np.ndarray  # of a uniformly random move: the mean if solved, else one draw
    is_solved: np.ndarray


def decisions_in(games: Sequence[SeatedGame]) -> Decisions | None:
    """None if the player never had a choice."""
    positions, rows = [], []
    for number, (record, seat, pair) in enumerate(games):
        for ply, at, action in turns_of(record, seat):
            positions.append(at)
            rows.append((action, ply, number, pair))
    if not positions:
        return None
    played, plies, numbers, pairs = np.array(rows).T
    pairs = np.unique(pairs, return_inverse=True)[1]
    return Decisions(PositionBatch(positions), played, plies, numbers, pairs)


def in_jobs(
    work: Callable[[slice], Sequence[np.ndarray]],
    count: int,
    pool: Workers,
    update: Update | None = None,
) -> list[np.ndarray]:
    """The arrays that `work` gives for all `count` rows. `update` hears the share that is done."""
    starts, parts = range(0, count, _MOVES_A_JOB), {}
    for start, part in pool.run(lambda at: (at, work(slice(at, at + _MOVES_A_JOB))), starts):
        parts[start] = part
        if update:
            update(len(parts) / len(starts), "")
    return list(map(np.concatenate, zip(*(parts[start] for start in starts), strict=True)))


def value_decisions(
    decisions: Decisions, judge: SearchAgent, pool: Workers, seed: int, update: Update
) -> Valuations:
    count = len(decisions.played)
    seeds = derive_seeds(np.uint64(seed), np.arange(count))
    at_random = sample_rows(decisions.positions.action_masks(), seeds)

    def value(rows: slice) -> Valuations:
        played, drawn = decisions.played[rows], at_random[rows]
        judged = judge_moves(
            judge, decisions.positions[rows], np.column_stack([played, drawn]), seed
        )
        found = judged.searches
        best_values = found.values[np.arange(len(found)), found.actions].astype(float)
        mean_losses = best_values - np.nanmean(found.values, axis=1)
        losses = judged.losses(played)
        judges_losses = np.where(judged.is_solved, 0, judged.losses(judged.first_choices))
        return Valuations(
            better=found.actions,
            best_values=best_values,
            losses=losses,
            net_losses=losses - judges_losses,
            random_losses=np.where(judged.is_solved, mean_losses, judged.losses(drawn)),
            is_solved=judged.is_solved,
        )

    return Valuations(*in_jobs(value, count, pool, update))


def outplays_the_judge(valuations: Valuations) -> bool:
    """Whether the player's moves beat the judge's own by half as much as they fell short."""
    net = valuations.net_losses[~valuations.is_solved]
    return bool(len(net) >= _ENOUGH_MOVES and -net[net < 0].sum() >= net[net > 0].sum() / 2)
