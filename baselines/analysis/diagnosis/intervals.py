"""Intervals for figures that are summed over moves.

The moves of a game are not independent, and nor are the two games that share an opening. So the
unit here is the pair of games: each figure is a ratio of two sums over pairs, and its variance
comes from leaving out one pair at a time (the jackknife).
"""

import math
from typing import NamedTuple

import numpy as np
import scipy  # Its slow parts load when they are first used.

from baselines.reports.chart import Estimate

# The chance of a false finding of one kind, however many comparisons that kind takes. There are
# four kinds: weak spots, slips, mirror images and styles.
FALSE_ALARM = 0.01
_TAIL = 0.025
_UNSEEN_LOSS = 0.5  # the size of a mistake that the games may have happened to lack


class Ratio(NamedTuple):
    """Two sums for each pair of games."""

    tops: np.ndarray
    bottoms: np.ndarray

    @classmethod
    def of(cls, pairs: np.ndarray, tops: np.ndarray, bottoms: np.ndarray) -> "Ratio":
        """From numbers for each move. `pairs` numbers each move's pair of games, from 0."""
        return cls(np.bincount(pairs, tops), np.bincount(pairs, bottoms))

    @property
    def value(self) -> float:
        return float(self.tops.sum() / self.bottoms.sum()) if self.pairs else math.nan

    @property
    def pairs(self) -> int:
        """How many pairs of games have a say."""
        return int(np.count_nonzero(self.bottoms))

    def without_each_pair(self) -> np.ndarray:
        return (self.tops.sum() - self.tops) / (self.bottoms.sum() - self.bottoms)


def _normal_margin(tail: float) -> float:
    return float(scipy.special.ndtri(1 - tail))


def _margin(left_out: np.ndarray, pairs: int, tail: float = _TAIL) -> float:
    """Half the width of Student's interval, from the jackknife's estimates."""
    error = math.sqrt((len(left_out) - 1) * left_out.var())
    return float(scipy.special.stdtrit(pairs - 1, 1 - tail) * error)


def _variance(ratio: Ratio, tail: float = _TAIL) -> float:
    """The ratio's variance, widened as Student's interval is for few pairs."""
    return (_margin(ratio.without_each_pair(), ratio.pairs, tail) / _normal_margin(tail)) ** 2


def mean_loss(ratio: Ratio, most: float = 1.0) -> Estimate:
    """Losses over moves or over stakes, with the gamma interval of Fay and Feuer (1997).

    A few large mistakes make up most of a sum of losses, so the interval leans upwards, and it
    stays open when none was seen.
    """
    if ratio.pairs < 2:
        return Estimate(ratio.value, 0.0, most)

    def quantile(mean: float, variance: float, share: float) -> float:
        return float(scipy.special.gammaincinv(mean**2 / variance, share) * variance / mean)

    mean, unseen = ratio.value, _UNSEEN_LOSS / float(ratio.bottoms.sum())
    variance = _variance(ratio)
    low = quantile(mean, variance, _TAIL) if mean and variance else 0.0
    return Estimate(mean, low, min(most, quantile(mean + unseen, variance + unseen**2, 1 - _TAIL)))


def rate(ratio: Ratio, tail: float = _TAIL) -> Estimate:
    """Times over chances, with the interval of Korn and Graubard (1998).

    That is Clopper and Pearson's, for as many independent chances as would give this variance.
    """
    if ratio.pairs < 2:
        return Estimate(ratio.value, 0.0, 1.0)
    share, chances = ratio.value, float(ratio.bottoms.sum())
    if share in (0, 1):  # Nothing shows how alike a pair's chances are, so they count as one.
        chances = ratio.pairs
    elif variance := _variance(ratio, tail):
        chances = min(chances, share * (1 - share) / variance)
    times, others = share * chances, (1 - share) * chances
    return Estimate(
        share,
        float(scipy.special.betaincinv(times, others + 1, tail)) if times else 0.0,
        float(scipy.special.betaincinv(times + 1, others, 1 - tail)) if others else 1.0,
    )


def least_excess(first: Ratio, second: Ratio, comparisons: int = 1) -> float:
    """How much larger the first ratio surely is than the second, in the same pairs of games.

    The chance that any of so many `comparisons` overstates its excess is `FALSE_ALARM`.
    """
    if (pairs := min(first.pairs, second.pairs)) < 2:
        return -math.inf
    differences = first.without_each_pair() - second.without_each_pair()
    return first.value - second.value - _margin(differences, pairs, FALSE_ALARM / comparisons)


def difference(first: Estimate, second: Estimate, widening: float = 1) -> Estimate:
    """Of two independent estimates, with an interval from theirs (Zou and Donner, 2008)."""
    lead = float(first.value - second.value)
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(lead, lead - widening * below, lead + widening * above)


def widening_for(comparisons: int) -> float:
    """What a 95% interval is widened by, so that the chance of any false alarm is `FALSE_ALARM`."""
    return _normal_margin(FALSE_ALARM / comparisons) / _normal_margin(_TAIL)
