"""The value of single moves, by the solver where it is quick and by a judge's search elsewhere.

A search spends its effort on the moves that it likes, so its value for a bad move may rest on a
visit or two. Here each move that is compared gets a whole search of the position after it.
"""

from typing import NamedTuple

import numpy as np

from baselines.games import profile_of
from baselines.search.agent import SearchAgent, search_all
from baselines.search.results import SearchBatch, best_valued
from baselines.search.solver import exact_results, open_cells
from uttt_env.agents.base import NO_ACTION
from uttt_env.errors import InputError
from uttt_env.games.position_batch import PositionBatch, states_of

COSTLY = 0.1  # A loss of this much expected score is well clear of a judge's noise.
_FEWEST_VISITS = 10


class Judgements(NamedTuple):
    """What a judge makes of B positions."""

    searches: SearchBatch  # Each action is the best of the moves that were compared.
    is_solved: np.ndarray  # (B,) bool: whether the values are exact
    first_choices: np.ndarray  # (B,): the judge's own moves, before any was compared with them

    def losses(self, actions: np.ndarray) -> np.ndarray:
        """(B,): the expected score that a compared move gives up; NaN for NO_ACTION."""
        rows, values = np.arange(len(actions)), self.searches.values.astype(float)
        lost = values[rows, self.searches.actions] - values[rows, actions]
        return np.where(actions == NO_ACTION, np.nan, lost)


def is_quickly_solved(positions: PositionBatch) -> np.ndarray:
    endings = profile_of(positions.game).endings
    if endings is None:
        return np.zeros(len(positions), bool)
    return open_cells(positions) <= endings.quick_cells


def judge_moves(
    judge: SearchAgent,
    positions: PositionBatch,
    moves: np.ndarray,
    seed: int,
    exact: bool = True,
) -> Judgements:
    """Compare some legal moves in each position with the judge's own choice.

    moves: (B, K), the actions to compare, with NO_ACTION where a position has fewer
    exact: whether to use the solver
    """
    found = search_positions(judge, positions, seed)
    rows = np.arange(len(positions))
    is_solved = is_quickly_solved(positions) & exact
    values = np.where(is_well_visited(found.visits), found.values, np.nan)
    visits, priors, root_values = found.visits.copy(), found.priors.copy(), found.root_values.copy()

    is_compared = np.zeros(values.shape, bool)
    is_compared[rows, found.actions] = True
    is_compared[(moves != NO_ACTION).nonzero()[0], moves[moves != NO_ACTION]] = True
    values[rows, found.actions] = found.root_values
    is_contested = (is_compared.sum(axis=1) > 1) & ~is_solved
    places, actions = (is_compared & is_contested[:, None]).nonzero()
    values[places, actions] = _values_after(judge, positions[places], actions, seed)

    if is_solved.any():
        values[is_solved] = exact_results(positions[is_solved])
        is_best = best_valued(values[is_solved])
        is_compared[is_solved], root_values[is_solved] = is_best, np.nanmax(values[is_solved], 1)
        # A heat map of a solved position shades the best moves alike.
        visits[is_solved], priors[is_solved] = 0, is_best / is_best.sum(axis=1, keepdims=True)

    is_best = best_valued(np.where(is_compared, values, np.nan))
    most_visited = np.where(is_best, found.visits, -1).argmax(axis=1)
    best = np.where(is_best[rows, found.actions], found.actions, most_visited)
    # The first search's value for another move must not seem to beat the one that is called best.
    values[values > values[rows, best, None]] = np.nan
    searches = SearchBatch(
        positions, best, visits=visits, values=values, priors=priors, root_values=root_values
    )
    return Judgements(searches, is_solved, found.actions)


def search_positions(judge: SearchAgent, positions: PositionBatch, seed: int) -> SearchBatch:
    """Every search has the same seed, so a position has one value wherever it is met."""
    found = search_all(judge, positions, np.full(len(positions), seed, np.uint64))
    # A search may end on a move that it never tried, having just proven that the others lose.
    if len(untried := np.flatnonzero(np.isnan(found.root_values))):
        if np.isnan(found.values[untried]).all(axis=1).any():
            raise InputError(f"{judge} gives no values: a judge must search and report them.")
        actions = found.actions[untried]
        found.root_values[untried] = _values_after(judge, positions[untried], actions, seed)
    return found


def is_well_visited(visits: np.ndarray) -> np.ndarray:
    """For each action, whether a search has looked at it enough for its value to be shown."""
    return visits >= np.minimum(_FEWEST_VISITS, visits.max(axis=-1, keepdims=True) // 10)


def results_for(seats: np.ndarray, positions: PositionBatch) -> np.ndarray:
    """The score of these seats in each game that is over."""
    return np.where(positions.winners < 0, 0.5, positions.winners == seats)


def _values_after(
    judge: SearchAgent, positions: PositionBatch, actions: np.ndarray, seed: int
) -> np.ndarray:
    """The mover's expected score after each action, from a search of the position that it makes."""
    after = positions.play(actions)
    values = results_for(positions.to_move, after)
    if len(going := np.flatnonzero(~after.is_over)):
        _, firsts, places = np.unique(
            states_of(after)[going], axis=0, return_index=True, return_inverse=True
        )
        replies = search_positions(judge, after[going[firsts]], seed)
        values[going] = 1 - replies.root_values[places.ravel()]
    return values
