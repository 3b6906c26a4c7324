"""Statistics over counts of results, such as the five scores that a pair of games can have.

The two games of a pair share an opening and are not independent, so the pair is the unit.
Counts run from the worst score to the best, evenly spaced from 0 to 1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import scipy  # It loads each of its parts on first use.
from numpy.typing import ArrayLike

from baselines.reports.chart import Estimate
from uttt_env.errors import InputError, check_number

Z95 = NormalDist().inv_cdf(0.975)
ELO_PER_LOGIT = 400 / math.log(10)
PAIR_SCORES = np.linspace(0, 1, 5)
_EDGE = 1e-12


def elo_of(score: float) -> float:
    """The Elo difference for an expected score; infinite at 0 and 1."""
    if not 0 < score < 1:
        return math.copysign(math.inf, score - 0.5)
    return ELO_PER_LOGIT * math.log(score / (1 - score))


def score_of(elo: float) -> float:
    return 1 / (1 + 10 ** (-elo / 400))


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    return float(scipy.optimize.brentq(function, low, high, xtol=1e-14))


def moments(counts: ArrayLike) -> tuple[float, float, float]:
    """The number of results, their mean score, and the variance of one."""
    weights = np.asarray(counts, float)
    scores, total = np.linspace(0, 1, len(weights)), float(weights.sum())
    mean = float(weights @ scores) / total
    return total, mean, float(weights @ (scores - mean) ** 2) / total


def _tilt(counts: np.ndarray, score: float) -> tuple[float, float]:
    """Fit the likeliest distribution whose mean is `score`: each share p becomes p / (1 + t * gap).

    Returns t, and the log-likelihood that the fit gives up. At the ends of t's range, weight moves
    to a result that was never seen: that is what keeps the interval open at 100%.
    """
    seen = counts > 0
    weights, gaps = counts[seen], np.linspace(0, 1, len(counts))[seen] - score

    def slope(t: float) -> float:
        return float(weights @ (gaps / (1 + t * gaps)))

    low, high = (_EDGE - 1) / (1 - score), (1 - _EDGE) / score
    t = high if slope(high) >= 0 else low if slope(low) <= 0 else _root(slope, low, high)
    return t, float(weights @ np.log1p(t * gaps))


def _surprise(counts: np.ndarray, score: float) -> float:
    """A chi-squared statistic against a true `score`: the milder of the likelihood ratio's and
    Wilson's. Each alone covers too little somewhere near 100%, and not in the same places."""
    total, mean, _ = moments(counts)
    t, given_up = _tilt(counts, score)
    return max(0.0, min(2 * given_up, total * t * (mean - score)))


def score_interval(counts: ArrayLike) -> tuple[float, float]:
    """The 95% interval of the mean score."""
    weights = np.asarray(counts, float)
    mean = min(max(moments(weights)[1], _EDGE), 1 - _EDGE)

    def excess(score: float) -> float:
        return _surprise(weights, score) - Z95**2

    low = _root(excess, _EDGE, mean) if excess(_EDGE) > 0 else 0.0
    high = _root(excess, mean, 1 - _EDGE) if excess(1 - _EDGE) > 0 else 1.0
    return low, high


def score_estimate(counts: ArrayLike) -> Estimate:
    """The mean score with its interval, which without any results holds every score."""
    if not np.any(counts):
        return Estimate(0.5, 0.0, 1.0)
    return Estimate(moments(counts)[1], *score_interval(counts))


def likelihood_of_superiority(counts: ArrayLike) -> float:
    """The chance that the true score is above one half.

    The usual normal approximation is far too sure of itself on a few results, or on results that
    are all alike. There this uses the same test as the interval.
    """
    total, mean, variance = moments(counts)
    if total >= 100 and variance > _EDGE:
        return NormalDist().cdf((mean - 0.5) / math.sqrt(variance / total))
    z = math.sqrt(_surprise(np.asarray(counts, float), 0.5))
    return NormalDist().cdf(math.copysign(z, mean - 0.5))


def log_likelihood_ratio(counts: ArrayLike, elo0: float, elo1: float) -> float:
    """The exact ratio of the generalised SPRT, for `elo1` against `elo0`."""
    weights = np.maximum(np.asarray(counts, float), 0.001)
    return _tilt(weights, score_of(elo0))[1] - _tilt(weights, score_of(elo1))[1]


@dataclass(frozen=True)
class Sprt:
    """The state of a sequential test between two differences in logistic Elo."""

    elo0: float
    elo1: float
    alpha: float = 0.05  # the chance of accepting H1 when H0 holds
    beta: float = 0.05  # the chance of accepting H0 when H1 holds
    llr: float = 0.0

    def __post_init__(self) -> None:
        check_number("elo0", self.elo0, -2000, 2000)
        if self.elo0 >= check_number("elo1", self.elo1, -2000, 2000):
            raise InputError(f"An SPRT needs elo0 below elo1, not {self.elo0:g} and {self.elo1:g}.")
        check_number("alpha", self.alpha, 1e-9, 0.49)
        check_number("beta", self.beta, 1e-9, 0.49)

    @property
    def bounds(self) -> tuple[float, float]:
        """The test stops when `llr` leaves this range."""
        return math.log(self.beta / (1 - self.alpha)), math.log((1 - self.beta) / self.alpha)

    @property
    def decision(self) -> str | None:
        """`"H0"` for elo0, `"H1"` for elo1, or None while undecided."""
        return "H0" if self.llr <= self.bounds[0] else "H1" if self.llr >= self.bounds[1] else None
