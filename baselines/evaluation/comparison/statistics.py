"""Statistics whose unit is a training run: means over seeds, and tests between recipes."""

import math
from collections.abc import Sequence

import numpy as np

from baselines.evaluation.rating.result import Rating
from baselines.evaluation.statistics import likelihood_of_superiority, score_interval
from baselines.reports.chart import Estimate


def _welch(*samples: np.ndarray) -> tuple[float, float]:
    """The standard error of a sum or a difference of sample means, and the degrees of freedom of
    Welch's t. A sample of one has no known spread, and adds none."""
    counts = np.array([len(sample) for sample in samples if len(sample) > 1])
    variances = np.array([sample.var(ddof=1) for sample in samples if len(sample) > 1]) / counts
    if not (total := float(variances.sum())):
        return 0.0, math.inf
    return math.sqrt(total), total**2 / float((variances**2 / (counts - 1)).sum())


def _margin(*samples: np.ndarray) -> float:
    """Half the 95% interval of such a sum or difference."""
    from scipy.special import stdtrit

    error, freedom = _welch(*samples)
    return error and error * float(stdtrit(freedom, 0.975))


def _elos(ratings: Sequence[Rating]) -> np.ndarray:
    return np.array([rating.elo for rating in ratings])


def _margins_of_games(ratings: Sequence[Rating]) -> tuple[float, float]:
    """How far below and above their mean the ratings' own intervals reach."""
    lows, highs = np.array([rating.elo_interval for rating in ratings]).T
    elos, count = _elos(ratings), len(ratings)
    return math.hypot(*(elos - lows)) / count, math.hypot(*(highs - elos)) / count


def mean_rating(ratings: Sequence[Rating]) -> Estimate:
    """The mean, with an interval over the runs that is never narrower than their games allow."""
    # The spread of the estimates holds both that of the seeds and that of the games.
    mean, spread = float(_elos(ratings).mean()), _margin(_elos(ratings))
    below, above = _margins_of_games(ratings)
    return Estimate(mean, mean - max(spread, below), mean + max(spread, above))


def rating_difference(first: Sequence[Rating], second: Sequence[Rating]) -> Estimate:
    """The first's mean rating minus the second's, with an interval of the same kind."""
    if len(first) > 1 and len(second) > 1:
        spread = _margin(_elos(first), _elos(second))
        margins = [_margins_of_games(first), _margins_of_games(second)]
    else:  # A lone run has no spread to hold the error of its games, so the two errors add up.
        spread, means = 0.0, (mean_rating(first), mean_rating(second))
        margins = [(mean.value - mean.low, mean.high - mean.value) for mean in means]
    (first_below, first_above), (second_below, second_above) = margins
    difference = float(_elos(first).mean() - _elos(second).mean())
    return Estimate(
        difference,
        difference - max(spread, math.hypot(first_below, second_above)),
        difference + max(spread, math.hypot(first_above, second_below)),
    )


def mean_score(scores: np.ndarray, pairs: np.ndarray) -> Estimate:
    """`scores` is (first's runs, second's runs). `pairs` counts all their pairs of games.

    Each run takes part in a whole row or column of matches, so the run is the unit.
    """
    score, margin = float(scores.mean()), _margin(scores.mean(axis=1), scores.mean(axis=0))
    low, high = score_interval(pairs)
    return Estimate(score, max(0, min(low, score - margin)), min(1, max(high, score + margin)))


def p_value_of_scores(scores: np.ndarray, pairs: np.ndarray) -> float:
    """Against equal recipes: the larger of what the runs' spread and the games alone give."""
    from scipy.special import stdtr

    error, freedom = _welch(scores.mean(axis=1), scores.mean(axis=0))
    by_runs = error and float(stdtr(freedom, -abs(scores.mean() - 0.5) / error))
    superiority = likelihood_of_superiority(pairs)
    return 2 * max(by_runs, min(superiority, 1 - superiority))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for their number, by Holm's step-down method (1979).

    The chance that any true hypothesis is left with a value under 0.05 is at most 0.05.
    """
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    remaining = np.arange(len(p_values), 0, -1)
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * remaining)
    return adjusted.clip(max=1).tolist()
