"""A teacher plays itself, and every position becomes a training example."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from baselines.agents.mcts import MctsAgent
from baselines.evaluation.game_loop import Turns, play_games
from baselines.games import endings_of
from baselines.games.profile import Endings
from baselines.learn.data.examples import Examples, results_by_ply, starting_states
from baselines.search.agent import SearchAgent, search_all
from uttt_env.agents.asking import choose
from uttt_env.agents.base import BatchAgent, Choices
from uttt_env.agents.random import RandomAgent
from uttt_env.agents.scores import sample_rows
from uttt_env.games.description import Game
from uttt_env.games.position_batch import (
    PositionBatch,
    arrays_of,
    batch_from_states,
    game_of,
    states_of,
)

# Ways to choose a move that is not given. BEST is the teacher's own choice, which may have noise in
# it. SAMPLED is drawn from its policy target, and LIKELIEST is the top move there.
RANDOM, SAMPLED, MCTS, BEST, LIKELIEST = -1, -2, -3, -4, -5
TRACE_DECAY, MCTS_SIMULATIONS = 0.8, 100
_CLEAR_LEAD = 0.25  # of the top score. Beyond this, a larger margin adds less and less.


class SelfPlayJob(NamedTuple):
    """Some games that are to be played. The teacher examines every position, whoever moves."""

    game: Game
    seeds: np.ndarray  # (games,) uint64
    boards: np.ndarray  # (games,) str: "" for the usual start
    moves: np.ndarray  # (games, max_plies) int8: an action, or a way to choose one
    trace_decay: float = TRACE_DECAY
    margin_weight: float = 0.0
    mcts_simulations: int = MCTS_SIMULATIONS
    policy_smoothing: float = 0.0

    def split(self, size: int) -> list["SelfPlayJob"]:
        """The same games in order, as jobs of `size` or fewer."""
        parts = (slice(first, first + size) for first in range(0, len(self.seeds), size))
        return [
            self._replace(seeds=self.seeds[rows], boards=self.boards[rows], moves=self.moves[rows])
            for rows in parts
        ]


class Targets(NamedTuple):
    """What a teacher makes of some positions."""

    actions: np.ndarray  # (count,)
    policies: np.ndarray  # (count, actions)
    values: np.ndarray  # (count,): from -1 to 1 for the mover; NaN if the teacher has none


Teacher = Callable[[PositionBatch, np.ndarray], Targets]  # It also gets a seed for each position.


def targets_of(agent: BatchAgent, positions: PositionBatch, seeds: np.ndarray) -> Targets:
    """Any agent as a teacher."""
    if isinstance(agent, SearchAgent):
        found = search_all(agent, positions, seeds)
        return Targets(found.actions, found.policies, 2 * found.root_values - 1)
    choices = choose(agent, positions, seeds)
    choices.check_legal(agent, positions)
    policies = choices.actions[:, None] == np.arange(game_of(positions).action_count)
    return Targets(choices.actions, policies, np.full(len(positions), np.nan))


def play(job: SelfPlayJob, teacher: Teacher, at_once: int | None = None) -> Examples:
    """`at_once` is the most games under way."""
    game, shape = job.game, job.moves.shape
    starts = batch_from_states(game, starting_states(game, job.boards))
    policies = np.zeros((*shape, game.action_count), np.float16)
    values, was_best = np.zeros(shape), np.zeros(shape, bool)
    others = {RANDOM: RandomAgent(), MCTS: MctsAgent(job.mcts_simulations, solve=True)}

    def examine_and_move(turns: Turns) -> Choices:
        targets, where = teacher(turns.positions, turns.seeds), (turns.rows, turns.plies)
        ways = job.moves[where]
        actions = np.where(ways >= 0, ways, targets.actions)
        if len(rows := np.flatnonzero(ways == SAMPLED)):
            actions[rows] = sample_rows(targets.policies[rows], turns.seeds[rows])
        if len(rows := np.flatnonzero(ways == LIKELIEST)):
            actions[rows] = targets.policies[rows].argmax(axis=1)
        for way, agent in others.items():
            if len(rows := np.flatnonzero(ways == way)):
                actions[rows] = agent.act_batch(turns.positions[rows], turns.seeds[rows])
        policies[where] = _smoothed(targets.policies, turns.positions, job.policy_smoothing)
        values[where] = targets.values
        was_best[where] = (actions == targets.actions) | (ways == LIKELIEST)
        return Choices(actions, {})

    ends = play_games(starts, job.seeds, [examine_and_move], at_once=at_once).ends
    lengths = arrays_of(ends).plies.astype(np.int64)
    kept = np.arange(game.max_plies) < lengths[:, None]
    outcomes = results = results_by_ply(game, job.boards, ends.winners)
    if job.margin_weight:
        endings = endings_of(game)
        # The winner's lead as the solver counts it, with any empty cells as the winner's.
        leads = endings.top_score - 2 * game.counts(states_of(ends)).min(axis=1)
        outcomes = value_of_margins(results * leads[:, None], endings, job.margin_weight)
    # A move of MCTS's was no mistake if the teacher likes what it led to more than its own choice.
    values_after = np.where(np.roll(kept, -1, axis=1), -np.roll(values, -1, axis=1), outcomes)
    was_best |= (job.moves == MCTS) & (values_after > values)
    return Examples(
        game=game,
        boards=job.boards,
        lengths=lengths,
        actions=arrays_of(ends).moves[kept],
        policies=policies[kept],
        results=results[kept],
        values=value_targets(values, outcomes, was_best, kept, job.trace_decay)[kept],
        root_values=values[kept].astype(np.float32),
        is_random=(job.moves == RANDOM)[kept],
    )


def _smoothed(policies: np.ndarray, positions: PositionBatch, share: float) -> np.ndarray:
    """With a `share` of each row spread evenly over the legal moves."""
    if not share:
        return policies
    masks = positions.action_masks()
    return np.asarray((1 - share) * policies + share * masks / masks.sum(axis=1, keepdims=True))


def value_of_margins(margins: np.ndarray, endings: Endings, weight: float) -> np.ndarray:
    """From -1 to 1: the result, with a share of `weight` given to the size of the margin.

    A result alone says nothing once a game is decided. A margin keeps every position informative.
    """
    if not endings.has_margins:
        return np.sign(margins)
    sizes = np.tanh(margins / (_CLEAR_LEAD * endings.top_score))
    return np.asarray((1 - weight) * np.sign(margins) + weight * sizes)


def value_targets(
    values: np.ndarray,
    results: np.ndarray,
    was_best: np.ndarray,
    kept: np.ndarray,
    trace_decay: float,
) -> np.ndarray:
    """TD(lambda) targets. What follows an exploring move says nothing of the position before it.

    Each array is (games, plies). `values` are the teacher's and `results` the game's, both for the
    mover. `kept` marks the plies that were played.
    """
    targets = np.concatenate([results, -results[:, -1:]], axis=1).astype(np.float32)
    for ply in reversed(range(values.shape[1])):
        later, value = -targets[:, ply + 1], values[:, ply]
        blended = value + trace_decay * was_best[:, ply] * (later - value)
        targets[:, ply] = np.where(kept[:, ply] & ~np.isnan(value), blended, later)
    return targets[:, :-1]
