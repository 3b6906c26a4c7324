"""Values that count by how much a game is won, as well as who wins it.

A result alone says nothing once a game is decided. A margin keeps every position informative.
"""

import numpy as np

from baselines.games import endings_of
from baselines.games.profile import Endings
from uttt_env.games.description import Game

_CLEAR_LEAD = 0.25  # of the top score. Beyond this, a larger margin adds less and less.


def winning_margins(game: Game, ends: np.ndarray) -> np.ndarray:
    """(games,): the winner's lead as the solver counts it, with any empty cells as the winner's."""
    return np.asarray(endings_of(game).top_score - 2 * game.counts(ends).min(axis=1))


def value_of_margins(margins: np.ndarray, endings: Endings, weight: float) -> np.ndarray:
    """From -1 to 1: the result, with a share of `weight` given to the size of the margin."""
    if not endings.has_margins:
        return np.sign(margins)
    sizes = np.tanh(margins / (_CLEAR_LEAD * endings.top_score))
    return np.asarray((1 - weight) * np.sign(margins) + weight * sizes)


def result_scale(weight: float) -> float:
    """The factor, inside the tanh, that turns such a value back into an expected result.

    A weights file always estimates the result, so that a player's values can be read as scores.
    """
    return 1 / (1 - weight / 2)
