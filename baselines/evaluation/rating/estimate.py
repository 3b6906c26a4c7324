"""What a rating is, and its estimate from games against the rungs.

An agent's rating is the Elo at which it scores what the Elo formula expects, on average over the
rungs nearby. It is the root of

    sum over rungs of weight(rung, elo) * (score(rung) - expected(elo - rung's elo)) = 0

A rung's weight is its spacing from its neighbours, faded out with its distance from `elo`. It does
not depend on how many games were played against whom. So the rating is one fixed number even for
an agent whose scores fit no Elo curve.

That weighs a rung of two games like one of twenty, which is too noisy when games are few. Then the
estimate leans towards the plain likelihood fit of the same games. The interval does not.

Most ladders leave out the pairs in which both games were drawn: see `Ladder.left_out`.
"""

from typing import NamedTuple

import numpy as np

from baselines.evaluation.bradley_terry import PRIOR_DRAWS
from baselines.evaluation.statistics import ELO_PER_LOGIT, PAIR_SCORES, Z95

FULL_WEIGHT_WITHIN, NO_WEIGHT_BEYOND = 300, 700  # Elo from the rating
_BEYOND_THE_ENDS = 800  # how far past the ladder a rating is looked for
_FEW_PAIRS = 60  # With this many, the estimate is half the plain fit's. Past it, that fades fast.
_ONE_OF_EACH = np.array([0.5, 0, 0, 0, 0.5])  # an imagined pair, so that no spread is ever zero


class Results(NamedTuple):
    """An agent's pairs of games against each rung. Counts are fractional if games repeated."""

    counted: np.ndarray  # (rungs, 5): how many pairs it scored 0, 1/4, 1/2, 3/4 and 1 in
    drawn: np.ndarray  # (rungs,): the pairs of two draws, which `counted` leaves out

    @classmethod
    def none(cls, rungs: int) -> "Results":
        return cls(np.zeros((rungs, 5)), np.zeros(rungs))

    @property
    def pairs(self) -> np.ndarray:
        return self.counted.sum(axis=1) + self.drawn


class RatingEstimate(NamedTuple):
    elo: float
    low: float  # the 95% interval; infinite where the games set no limit
    high: float

    @property
    def margin(self) -> float:
        return max(self.elo - self.low, self.high - self.elo)


def expected_scores(elo: float | np.ndarray, rung_elos: np.ndarray) -> np.ndarray:
    """The Elo formula, with a last axis for the rungs."""
    return 1 / (1 + np.exp((rung_elos - np.asarray(elo)[..., None]) / ELO_PER_LOGIT))


def rung_weights(elo: float | np.ndarray, rung_elos: np.ndarray) -> np.ndarray:
    """How much each rung counts for a rating of `elo`, with a last axis for the rungs."""
    centre = np.clip(elo, rung_elos[0], rung_elos[-1])
    distance = np.abs(rung_elos - np.asarray(centre)[..., None])
    fading = np.interp(distance, [FULL_WEIGHT_WITHIN, NO_WEIGHT_BEYOND], [1, 0])
    return fading * np.gradient(rung_elos)


def _guessed_scores(results: Results, rung_elos: np.ndarray) -> np.ndarray:
    """A score for every rung, as the nearest rungs that were played suggest it."""
    played, smoothed = results.pairs > 0, results.counted + _ONE_OF_EACH
    scores = (smoothed @ PAIR_SCORES / smoothed.sum(axis=1))[played]
    performances = rung_elos[played] + ELO_PER_LOGIT * np.log(scores / (1 - scores))
    gaps = rung_elos - np.interp(rung_elos, rung_elos[played], performances)
    return 1 / (1 + np.exp(gaps / ELO_PER_LOGIT))


def surpluses(
    results: Results, rung_elos: np.ndarray, elo: float | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each rung, the mean and the variance of a pair's score over what `elo` expects.

    A rung that was not played gets a guess, which is as uncertain as a single pair.
    """
    expected, pairs = expected_scores(elo, rung_elos), results.pairs
    surplus = PAIR_SCORES - expected[..., None]
    mean = (surplus * results.counted).sum(axis=-1) / np.maximum(pairs, 1e-9)
    squares = ((surplus - mean[..., None]) ** 2 * (results.counted + _ONE_OF_EACH)).sum(axis=-1)
    variance = (squares + results.drawn * mean**2) / np.maximum(pairs, 1)
    guess = _guessed_scores(results, rung_elos)
    doubt = np.maximum(guess * (1 - guess), 0.05) / 2
    return np.where(pairs > 0, mean, guess - expected), np.where(pairs > 0, variance, doubt)


def estimate_rating(results: Results, rung_elos: np.ndarray) -> RatingEstimate:
    """The rating, and as its interval every Elo that the games do not rule out."""
    candidates = np.arange(rung_elos[0] - _BEYOND_THE_ENDS, rung_elos[-1] + _BEYOND_THE_ENDS, 5.0)
    weights = rung_weights(candidates, rung_elos)
    means, variances = surpluses(results, rung_elos, candidates)
    surplus = (weights * means).sum(axis=1)
    error = np.sqrt((weights**2 * variances / np.maximum(results.pairs, 1)).sum(axis=1))
    least, most = surplus - Z95 * error, surplus + Z95 * error
    low, elo, high = (_crossing(candidates, curve) for curve in (least, surplus, most))
    if results.counted.any():
        plain = _crossing(candidates, _surplus_of_all_games(results, rung_elos, candidates))
        elo += (plain - elo) / (1 + (results.counted.sum() / _FEW_PAIRS) ** 4)
    return RatingEstimate(
        elo=elo,
        low=min(low, elo) if least[0] > 0 else -np.inf,
        high=max(high, elo) if most[-1] < 0 else np.inf,
    )


def _surplus_of_all_games(results: Results, rung_elos: np.ndarray, elos: np.ndarray) -> np.ndarray:
    """The points over what each of `elos` expects. It is zero at the maximum of the likelihood."""
    pairs = results.counted.sum(axis=1)
    draws = PRIOR_DRAWS / 2 * pairs / pairs.sum()
    points = (results.counted @ PAIR_SCORES + draws / 2).sum()
    return points - expected_scores(elos, rung_elos) @ (pairs + draws)


def _crossing(elos: np.ndarray, surplus: np.ndarray) -> float:
    """Where a falling curve crosses zero: its start, plus the length over which it is above."""
    left, right = surplus[:-1], surplus[1:]
    above = (left.clip(0) + right.clip(0)) / np.maximum(abs(left) + abs(right), 1e-300)
    return float(elos[0] + above @ np.diff(elos))
