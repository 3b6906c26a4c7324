"""Which rungs a rating plays, and how often. It depends on the results alone, never on a clock."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from baselines.evaluation.rating.estimate import (
    RatingEstimate,
    Results,
    estimate_rating,
    expected_scores,
    rung_weights,
    surpluses,
)
from baselines.evaluation.statistics import Z95

Bound = Literal["lower", "upper"] | None
_FIRST_RUNG = 3  # a cheap one
_TRIAL_PAIRS = 6  # against a rung, to find roughly where the agent stands
_TRIAL_SHARE = 0.1  # of all the games, if that is fewer
_FEWEST_PAIRS = 3  # that are worth a visit to a rung
_FIRST_SHARE = 0.4  # of the games that seem needed, which are played before looking again
_SPARE = 1.1  # Aiming a little past the precision saves a round.
_LEAST_GAME_SECONDS = 0.01  # stands for the agent's own thinking, which is not known
_FULL_ROUND_PAIRS, _FULL_ROUND_SECONDS = 128, 2.0  # A round this cheap grows, to fill batches.


def bound_of(estimate: RatingEstimate, rung_elos: np.ndarray) -> Bound:
    """Whether an agent is plainly off the ladder, so that only one end of its interval is known."""
    if estimate.low > rung_elos[-1]:
        return "lower"
    return "upper" if estimate.high < rung_elos[0] else None


def measure(
    play: Callable[[np.ndarray], Results],
    rung_elos: np.ndarray,
    game_seconds: np.ndarray,
    precision: float,
    most_pairs: int,
    report: Callable[[RatingEstimate], None] = lambda estimate: None,
    guess: float | None = None,
) -> RatingEstimate:
    """Play rounds until the interval is within ±`precision`, or `most_pairs` are played.

    `play(pairs)` brings the games against each rung up to those numbers, and returns all results.
    The first games are against the rung nearest to `guess`, if there is one.
    """
    pairs, rung = np.zeros(len(rung_elos), np.int64), _FIRST_RUNG
    if guess is not None:
        rung = int(np.abs(rung_elos - guess).argmin())
    trial = int(np.clip(_TRIAL_SHARE * most_pairs, 2, _TRIAL_PAIRS))
    while not pairs[rung] and pairs.sum() < most_pairs:  # Climb or descend to the agent's level.
        pairs[rung] = min(trial, most_pairs - pairs.sum())
        results = play(pairs)
        estimate = estimate_rating(results, rung_elos)
        rung = int(np.clip(np.abs(rung_elos - estimate.elo).argmin(), rung - 2, rung + 2))

    costs, share = game_seconds + _LEAST_GAME_SECONDS, _FIRST_SHARE
    while pairs.sum() < most_pairs and estimate.margin > precision:
        if bound_of(estimate, rung_elos):
            break
        report(estimate)
        # The first estimate is rough, so its round is planned as if the agent fit the formula.
        wanted = share * _pairs_needed(results, estimate, rung_elos, costs, precision, share < 1)
        pairs = pairs + _next_round(wanted, pairs, costs, most_pairs - int(pairs.sum()))
        results, share = play(pairs), 1.0
        estimate = estimate_rating(results, rung_elos)
    return estimate


def _pairs_needed(
    results: Results,
    estimate: RatingEstimate,
    rung_elos: np.ndarray,
    costs: np.ndarray,
    precision: float,
    trust_formula: bool,
) -> np.ndarray:
    """The cheapest numbers of pairs that would give this precision (Neyman's allocation)."""
    weights, expected = (f(estimate.elo, rung_elos) for f in (rung_weights, expected_scores))
    by_formula = expected * (1 - expected) / 2
    # A rung whose first games happened to be all alike must not be dropped for that.
    variances = np.maximum(surpluses(results, rung_elos, estimate.elo)[1], by_formula / 2)

    def total_surplus(elo: float) -> float:
        return float(rung_weights(elo, rung_elos) @ surpluses(results, rung_elos, elo)[0])

    reach = max(precision, 50)
    fall = total_surplus(estimate.elo - reach) - total_surplus(estimate.elo + reach)
    slope = fall / (2 * reach)
    if trust_formula:
        variances, slope = by_formula, 0.85
    allowed_variance = (max(slope, 0.2) * precision / Z95) ** 2 / _SPARE
    spreads = weights * np.sqrt(variances)
    return spreads / np.sqrt(costs) * (spreads @ np.sqrt(costs)) / allowed_variance


def _next_round(wanted: np.ndarray, pairs: np.ndarray, costs: np.ndarray, left: int) -> np.ndarray:
    """How many more pairs to play against each rung: at least one in all, and at most `left`."""
    more = np.maximum(wanted - pairs, 0)
    if more.sum() < 0.15 * pairs.sum():  # The interval is still too wide, whatever the plan said.
        more = more + 0.15 * pairs.sum() * wanted / wanted.sum()
    if pairs.sum() > _FULL_ROUND_PAIRS / 2:  # Past the first round, at most treble the games.
        more *= min(1, 2 * pairs.sum() / more.sum())
    filled = more * _FULL_ROUND_PAIRS / more.sum()
    seconds = 2 * filled @ (costs - _LEAST_GAME_SECONDS)
    if more.sum() < _FULL_ROUND_PAIRS and seconds < _FULL_ROUND_SECONDS:
        more = filled
    more[(pairs + more < _FEWEST_PAIRS) & (more < more.max())] = 0
    total = min(left, max(1, round(more.sum())))
    return np.diff(np.round(more.cumsum() * total / more.sum()), prepend=0).astype(np.int64)
