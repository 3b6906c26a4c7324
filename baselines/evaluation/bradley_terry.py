"""Ratings fitted to many matches at once, in the Bradley-Terry model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from baselines.evaluation.statistics import ELO_PER_LOGIT, moments

_PRIOR_DRAWS = 0.5  # games added to each match, so that a clean sweep has a finite rating
_PRIOR_PAIRS = 5  # the weight of the guess that games are independent and never drawn


class Pairing(NamedTuple):
    first: int
    second: int
    pairs: Sequence[float]  # how many pairs of games the first scored 0, 1/4, 1/2, 3/4 and 1 in


class Fit(NamedTuple):
    elo: np.ndarray
    covariance: np.ndarray  # from these matches alone, taking the fixed ratings as exact


def _as_independent_games(pairs: Sequence[float]) -> tuple[float, float]:
    """A match's score, and the number of independent decisive games that is as informative."""
    count, mean, variance = moments(pairs)
    score = (2 * count * mean + _PRIOR_DRAWS / 2) / (2 * count + _PRIOR_DRAWS)
    spread = variance / (score * (1 - score) / 2)
    return score, 2 * count * (count + _PRIOR_PAIRS) / (count * spread + _PRIOR_PAIRS)


def fit_ratings(players: int, pairings: Sequence[Pairing], fixed: Mapping[int, float]) -> Fit:
    """Maximum likelihood ratings. Every player must be linked by matches to a fixed one."""
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit, rel_entr

    design = np.zeros((len(pairings), players))
    for row, pairing in zip(design, pairings, strict=True):
        row[pairing.first], row[pairing.second] = 1, -1
    scores, games = np.array([_as_independent_games(p.pairs) for p in pairings]).T
    free, known = np.setdiff1d(range(players), list(fixed)), np.array(list(fixed))
    if not len(free):
        return Fit(
            np.array([fixed[player] for player in range(players)]), np.zeros((players, players))
        )
    logits = np.zeros(players)
    logits[known] = np.array(list(fixed.values())) / ELO_PER_LOGIT
    varying, offset = design[:, free], design @ logits

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        gaps = varying @ values + offset
        fit = scores * log_expit(gaps) + (1 - scores) * log_expit(-gaps)
        return -games @ fit, varying.T @ (games * (expit(gaps) - scores))

    logits[free] = minimize(loss, np.full(len(free), logits[known].mean()), jac=True).x
    expected = expit(design @ logits)
    information = design.T * (games * expected * (1 - expected)) @ design
    inverse = np.linalg.inv(information[np.ix_(free, free)])

    # Where the matches disagree with any one scale by more than chance, widen the intervals.
    misfit = 2 * games @ (rel_entr(scores, expected) + rel_entr(1 - scores, 1 - expected))
    widening = max(1.0, misfit / max(1, len(pairings) - len(free)))
    covariance = np.zeros((players, players))
    covariance[np.ix_(free, free)] = inverse * widening * ELO_PER_LOGIT**2
    return Fit(logits * ELO_PER_LOGIT, covariance)
