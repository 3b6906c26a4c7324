"""An agent plays itself, and every position becomes a training example."""

from dataclasses import dataclass, replace

import numpy as np

from baselines.agents.mcts import MctsAgent
from baselines.agents.random import RandomAgent
from baselines.agents.searching import SearchAgent
from baselines.agents.zero import ZeroAgent
from baselines.kernels.tree import Findings
from baselines.learn.examples import Examples, join, starting_states
from uttt_env.agent import Agent, Turns
from uttt_env.errors import IllegalMoveError
from uttt_env.games.description import Game
from uttt_env.games.position import Position
from uttt_env.kernels.random import derive_seeds
from uttt_env.kernels.states import DRAWN, FINISHED
from uttt_env.policy import sample_rows, softmax

RANDOM, SAMPLED, OUTSIDER, BEST = -1, -2, -3, -4  # ways to choose a move that is not given
_OUTSIDER_SIMULATIONS = 100
_VALUE_SHARPNESS = 20
# A position's value is its search value, plus this share of the way to the next position's value.
_TRACE_DECAY = 0.8


class SelfPlayAgent(ZeroAgent):
    """Tries every move once, and teaches its priors tilted towards the values that it found.

    With few simulations that says more than the visit counts do (Danihelka et al. 2022).
    """

    _caution, _sharpness = 0.1, 1.0
    _explore = True

    def _policies(self, findings: Findings) -> np.ndarray:
        # A move stays untried if there are too many, or if another wins at once.
        values = np.where(
            np.isnan(findings.values),
            np.nanmin(findings.values, axis=1, keepdims=True),
            findings.values,
        )
        proofs = (findings.values == 1).astype(np.float32) - (findings.values == 0)
        scores = np.log(findings.priors + 1e-30) + _VALUE_SHARPNESS * (values + proofs)
        return softmax(np.where(findings.priors > 0, scores, -np.inf))


@dataclass(frozen=True, eq=False)
class Script:
    """How some games are to be played. The teacher examines every position, whoever moves."""

    game: Game
    teacher: Agent
    seeds: np.ndarray  # (games,) uint64
    boards: list[str]  # "" for the usual start
    moves: np.ndarray  # (games, max_plies) int8: an action, or a way to choose one


def _teach(teacher: Agent, turns: Turns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The teacher's moves, its policies, and its values from -1 to 1 (NaN if it has none)."""
    rows = np.arange(len(turns))
    if isinstance(teacher, SearchAgent):
        findings = teacher._search(turns)
        return (
            findings.actions,
            teacher._policies(findings),
            2 * findings.values[rows, findings.actions] - 1,
        )
    choices, masks = teacher._choose(turns), turns.game.masks(turns.states)
    policies = choices.actions[:, None] == np.arange(turns.game.action_count)
    for row in np.flatnonzero(~(policies & masks).any(axis=1)).tolist():
        fault = choices.fault(row, turns.game)
        raise IllegalMoveError(f"{teacher} forfeits in {turns.position(row)!r}: {fault}.")
    return choices.actions, policies, np.full(len(turns), np.nan)


def play_script(script: Script) -> Examples:
    if script.teacher._one_game_at_a_time and len(script.seeds) > 1:
        rows = (slice(row, row + 1) for row in range(len(script.seeds)))
        singles = (
            replace(
                script, seeds=script.seeds[row], boards=script.boards[row], moves=script.moves[row]
            )
            for row in rows
        )
        return join(list(map(play_script, singles)))
    with script.teacher._seated() as teacher:
        return _play(script, teacher)


def _play(script: Script, teacher: Agent) -> Examples:
    game, count = script.game, len(script.seeds)
    origins = starting_states(game, script.boards)
    current, shape = origins.copy(), (count, game.max_plies)
    states = np.zeros((*shape, current.shape[1]), np.uint64)
    policies = np.zeros((*shape, game.action_count), np.float16)
    actions, values, was_best = np.zeros(shape, np.uint8), np.zeros(shape), np.zeros(shape, bool)
    (statuses, starters), lengths = game.describe(current), np.zeros(count, np.int64)
    others = {RANDOM: RandomAgent(), OUTSIDER: MctsAgent(_OUTSIDER_SIMULATIONS)}

    def position(i: int) -> Position:
        row = slice(rows[i], rows[i] + 1)
        return Position(
            game, current[row].copy(), tuple(actions[rows[i], :ply].tolist()), origins[row]
        )

    for ply in range(game.max_plies):
        rows = np.flatnonzero(statuses < FINISHED)
        if not len(rows):
            break
        turns = Turns(game, current[rows], derive_seeds(script.seeds[rows], ply), position)
        best, policy, values[rows, ply] = _teach(teacher, turns)
        ways = script.moves[rows, ply]
        played = np.select(
            [ways >= 0, ways == SAMPLED], [ways, sample_rows(policy, turns.seeds)], best
        )
        for way, agent in others.items():
            if len(some := np.flatnonzero(ways == way)):
                played[some] = agent._choose(turns.subset(some)).actions
        states[rows, ply], policies[rows, ply] = turns.states, policy
        actions[rows, ply], was_best[rows, ply] = played, played == best
        statuses[rows] = game.play(current, rows, played)
        lengths[rows] += 1

    plies = np.arange(game.max_plies)
    for_starter = np.where(statuses == DRAWN, 0, 1 - 2 * (statuses - FINISHED != starters))
    results = (for_starter[:, None] * (1 - 2 * (plies % 2))).astype(np.int8)
    kept = plies < lengths[:, None]
    values = _blend(values, results, was_best, kept)
    columns = (array[kept] for array in (actions, policies, results, values, states))
    return Examples(game, np.array(script.boards), lengths, *columns)


def _blend(
    values: np.ndarray, results: np.ndarray, was_best: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """TD(lambda) targets. What follows an exploring move says nothing of the position before it."""
    targets = np.concatenate([results, -results[:, -1:]], axis=1).astype(np.float32)
    for ply in reversed(range(values.shape[1])):
        later, value = -targets[:, ply + 1], values[:, ply]
        blended = value + _TRACE_DECAY * was_best[:, ply] * (later - value)
        targets[:, ply] = np.where(kept[:, ply] & ~np.isnan(value), blended, later)
    return targets[:, :-1]
