"""An agent plays itself, and every position becomes a training example."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from baselines.agents.mcts import MctsAgent
from baselines.arena.game_loop import Turns, play_games
from baselines.games import endings_of
from baselines.learn.examples import Examples, join, starting_states
from baselines.learn.margins import value_of_margins, winning_margins
from baselines.learn.settings import ZeroSettings
from baselines.search.agent import SearchAgent, search_all
from uttt_env.agents.asking import choose, for_some_games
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

RANDOM, SAMPLED, MCTS, BEST = -1, -2, -3, -4  # ways to choose a move that is not given
_MCTS_SIMULATIONS = 100


@dataclass(frozen=True, eq=False)
class Script:
    """How some games are to be played. The teacher examines every position, whoever moves."""

    game: Game
    teacher: BatchAgent
    seeds: np.ndarray  # (games,) uint64
    boards: list[str]  # "" for the usual start
    moves: np.ndarray  # (games, max_plies) int8: an action, or a way to choose one
    trace_decay: float = ZeroSettings.trace_decay
    target_exponent: float = 1.0
    margin_weight: float = 0.0


class Lesson(NamedTuple):
    """What a teacher makes of some positions."""

    actions: np.ndarray  # (count,)
    policies: np.ndarray  # (count, actions)
    values: np.ndarray  # (count,): from -1 to 1 for the mover; NaN if the teacher has none


def _teach(teacher: BatchAgent, positions: PositionBatch, seeds: np.ndarray) -> Lesson:
    if isinstance(teacher, SearchAgent):
        found = search_all(teacher, positions, seeds)
        return Lesson(found.actions, found.policies, 2 * found.root_values - 1)
    choices = choose(teacher, positions, seeds)
    choices.check_legal(teacher, positions)
    policies = choices.actions[:, None] == np.arange(game_of(positions).action_count)
    return Lesson(choices.actions, policies, np.full(len(positions), np.nan))


def play_script(script: Script) -> Examples:
    if script.teacher.max_games and len(script.seeds) > 1:  # An engine plays one game at a time.
        rows = (slice(row, row + 1) for row in range(len(script.seeds)))
        singles = (
            replace(
                script, seeds=script.seeds[row], boards=script.boards[row], moves=script.moves[row]
            )
            for row in rows
        )
        return join(list(map(play_script, singles)))
    with for_some_games(script.teacher) as teacher:
        return _play(script, teacher)


def _play(script: Script, teacher: BatchAgent) -> Examples:
    game, shape = script.game, (len(script.seeds), script.game.max_plies)
    starts = batch_from_states(game, starting_states(game, script.boards))
    states = np.zeros((*shape, states_of(starts).shape[1]), np.uint64)
    policies = np.zeros((*shape, game.action_count), np.float16)
    values, was_best = np.zeros(shape), np.zeros(shape, bool)
    others = {RANDOM: RandomAgent(), MCTS: MctsAgent(_MCTS_SIMULATIONS)}

    def teach_and_move(turns: Turns) -> Choices:
        lesson, where = _teach(teacher, turns.positions, turns.seeds), (turns.rows, turns.plies)
        if script.target_exponent != 1:
            weights = lesson.policies**script.target_exponent
            lesson = lesson._replace(policies=weights / weights.sum(axis=1, keepdims=True))
        ways, drawn = script.moves[where], sample_rows(lesson.policies, turns.seeds)
        actions = np.select([ways >= 0, ways == SAMPLED], [ways, drawn], lesson.actions)
        for way, agent in others.items():
            if len(rows := np.flatnonzero(ways == way)):
                actions[rows] = agent.act_batch(turns.positions[rows], turns.seeds[rows])
        states[where], policies[where] = states_of(turns.positions), lesson.policies
        values[where], was_best[where] = lesson.values, actions == lesson.actions
        return Choices(actions, {})

    ends = play_games(starts, script.seeds, [teach_and_move], at_once=teacher.batch_size).ends
    lengths, plies = arrays_of(ends).plies.astype(np.int64), np.arange(game.max_plies)
    for_starter = np.select([ends.winners < 0, ends.winners == starts.to_move], [0, 1], -1)
    results = (for_starter[:, None] * (1 - 2 * (plies % 2))).astype(np.int8)
    kept, outcomes = plies < lengths[:, None], results
    if script.margin_weight:
        margins = results * winning_margins(game, states_of(ends))[:, None]
        outcomes = value_of_margins(margins, endings_of(game), script.margin_weight)
    return Examples(
        game=game,
        boards=np.array(script.boards),
        lengths=lengths,
        actions=arrays_of(ends).moves[kept],
        policies=policies[kept],
        results=results[kept],
        values=value_targets(values, outcomes, was_best, kept, script.trace_decay)[kept],
        states=states[kept],
        ends=np.repeat(states_of(ends), lengths, axis=0),
        root_values=values[kept].astype(np.float32),
        is_random=(script.moves == RANDOM)[kept],
    )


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
