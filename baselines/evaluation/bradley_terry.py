"""The one fit of ratings to many players' games: the Bradley-Terry model.

A player's expected score is the Elo formula of its lead, plus an advantage if it moves first. The
ratings are those of maximum likelihood, at which each player's expected points equal its points.
Their errors come from how much the results really vary (the sandwich estimate).
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import scipy  # It loads each of its parts on first use.

from baselines.evaluation.statistics import ELO_PER_LOGIT, PAIR_SCORES

PRIOR_DRAWS = 0.5  # games added for each player, so that a clean sweep has a finite rating
_FEW_GAMES = 5  # A player with about this many, or fewer, is drawn towards the average.
PRIOR_PAIRS = 5  # the weight of the guess that games are independent and never drawn
_PRIOR_VARIANCE = PRIOR_PAIRS / 2  # the variance of the points in that many even pairs
# The standard deviation of a prior on the first move's advantage, in logits. It matters only where
# the games cannot tell the advantage from strength, as when a player always moved first.
_USUAL_ADVANTAGE = 150 / ELO_PER_LOGIT
_LEAST_VARIANCE = 0.1  # in the test of fit, so that one upset does not widen every interval


class Meetings(NamedTuple):
    """Games between two players, in rows. A row holds single games or pairs, never both."""

    first: np.ndarray  # the players' numbers
    second: np.ndarray
    is_paired: np.ndarray  # A pair has one game from each side. Otherwise `first` moved first.
    games: np.ndarray
    score: np.ndarray  # of `first`
    variance: np.ndarray  # of one single game's score, or of one pair's
    different: np.ndarray  # the share of the games or pairs that repeat no other

    @classmethod
    def of(cls, players: np.ndarray, is_paired: Any, counts: np.ndarray, different: Any) -> Self:
        """`counts[row]` is how many games or pairs `players[row, 0]` scored 0, 1/4 ... 1 in."""
        total = counts.sum(axis=1)
        score = counts @ PAIR_SCORES / total
        variance = np.maximum(counts @ PAIR_SCORES**2 / total - score**2, 0)
        is_paired, different = (
            np.broadcast_to(each, len(total)) for each in (is_paired, different)
        )
        first, second = players.T
        return cls(first, second, is_paired, total * (1 + is_paired), score, variance, different)


class Fit(NamedTuple):
    elo: np.ndarray
    covariance: np.ndarray  # from these games alone, taking the fixed ratings as exact
    advantage: float  # of moving first, in Elo. Pairs say nothing of it, since it cancels in them.
    advantage_error: float
    spread: float  # how much the results vary, where 1 is independent games with no draws


def fit_ratings(
    players: int, meetings: Meetings, fixed: Mapping[int, float], adds_draws: bool = True
) -> Fit:
    """Every player must be linked by games to a fixed one."""
    played, draws = meetings, np.zeros(len(meetings.games))
    if adds_draws:
        meetings, draws = _with_imagined_draws(players, played)
    games, points = meetings.games + draws, meetings.games * meetings.score + draws / 2

    # The parameters are the players' ratings, then any imagined players', and last the advantage.
    design = _design(meetings)
    size = design.shape[1]
    logits = np.append(np.full(size - 1, np.mean(list(fixed.values()))), 0) / ELO_PER_LOGIT
    logits[list(fixed)] = np.array(list(fixed.values())) / ELO_PER_LOGIT
    free = np.setdiff1d(range(size), list(fixed))
    varying, prior = design[:, free], (free == size - 1) / _USUAL_ADVANTAGE**2
    logits[free] += _likeliest(varying, design @ logits, games, points, prior)

    expected = scipy.special.expit(design @ logits).clip(1e-12, 1 - 1e-12)
    information = games * expected * (1 - expected)
    spreads, spread = _spreads(meetings, expected, players - len(fixed))
    variances = information * spreads / meetings.different
    # Where the results disagree with any one scale by more than chance, widen the intervals.
    misfit = (points - games * expected) ** 2 / np.maximum(variances, _LEAST_VARIANCE)
    rows = len(played.games)
    variances *= max(1.0, misfit[:rows].sum() / max(1, rows - players + len(fixed)))

    inverse = np.linalg.inv(_gram(varying, information, prior).toarray())
    covariance = np.zeros((size, size))
    covariance[np.ix_(free, free)] = inverse @ (_gram(varying, variances, prior) @ inverse)
    covariance *= ELO_PER_LOGIT**2
    elo = logits * ELO_PER_LOGIT
    elo[list(fixed)] = list(fixed.values())
    error = float(np.sqrt(covariance[-1, -1]))
    return Fit(elo[:players], covariance[:players, :players], float(elo[-1]), error, spread)


def _design(meetings: Meetings) -> Any:
    """The sparse matrix that turns the ratings and the advantage into each row's lead."""
    ones = np.ones(len(meetings.games))
    players = 1 + max(meetings.first.max(), meetings.second.max())
    values = np.concatenate([ones, -ones, ones * ~meetings.is_paired])
    columns = np.concatenate([meetings.first, meetings.second, np.full(len(ones), players)])
    rows = np.tile(np.arange(len(ones)), 3)
    return scipy.sparse.csc_array((values, (rows, columns)), shape=(len(ones), players + 1))


def _gram(design: Any, weights: np.ndarray, prior: np.ndarray) -> Any:
    weighted = scipy.sparse.diags_array(weights) @ design
    return design.T @ weighted + scipy.sparse.diags_array(prior)


def _with_imagined_draws(players: int, meetings: Meetings) -> tuple[Meetings, np.ndarray]:
    """The meetings with some more rows, and the imagined draws in each row.

    Each player shares `PRIOR_DRAWS` among its opponents. One with few games also draws up to one
    game against its group's average, or a single lucky win would top the list. All the players of a
    round robin get the same, so that more points always give a higher rating.
    """
    first, second, games = meetings.first, meetings.second, meetings.games
    played = np.bincount(first, games, players) + np.bincount(second, games, players)
    different = np.average(meetings.different, weights=games)  # Repeats say nothing new.
    with_opponents = PRIOR_DRAWS * games * (1 / played[first] + 1 / played[second]) / 2
    with_average = 1 / (1 + (played * different / _FEW_GAMES) ** 2)

    links = scipy.sparse.coo_array((games, (first, second)), shape=(players, players))
    groups = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    zeros = np.zeros(players)
    unplayed = Meetings(
        np.arange(players), players + groups, zeros == 0, zeros, zeros, zeros, zeros + different
    )
    both = Meetings(*map(np.concatenate, zip(meetings, unplayed, strict=True)))
    return both, np.append(with_opponents, with_average) / different


def _likeliest(
    design: Any, leads: np.ndarray, games: np.ndarray, points: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """The change of the parameters that makes these points likeliest, starting from `leads`."""
    expit, log_expit = scipy.special.expit, scipy.special.log_expit

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        gaps = design @ change + leads
        likelihood = points @ log_expit(gaps) + (games - points) @ log_expit(-gaps)
        slope = design.T @ (games * expit(gaps) - points)
        return prior @ change**2 / 2 - likelihood, prior * change + slope

    def curvature(change: np.ndarray) -> Any:
        gaps = design @ change + leads
        return _gram(design, games * expit(gaps) * expit(-gaps), prior)

    newton = {"jac": True, "hess": curvature, "method": "Newton-CG", "options": {"xtol": 1e-9}}
    return scipy.optimize.minimize(loss, np.zeros(len(prior)), **newton).x


def _spreads(meetings: Meetings, expected: np.ndarray, fitted: int) -> tuple[np.ndarray, float]:
    """How much each row's results vary, and all rows', against independent games with no draws.

    Draws and lopsided openings make that less. A row with few games, or with a result that was
    hardly in doubt, says little of it, and takes the value of all rows.
    """
    games, size = meetings.games * meetings.different, 1 + meetings.is_paired
    samples = np.sum(games / size)
    seen = games * size * (meetings.variance + (meetings.score - expected) ** 2)
    seen *= samples / max(samples - fitted, 1)  # The fit has taken up some of the variation.
    by_formula = games * expected * (1 - expected)
    overall = (seen.sum() + _PRIOR_VARIANCE) / (by_formula.sum() + _PRIOR_VARIANCE)
    return (seen + _PRIOR_VARIANCE * overall) / (by_formula + _PRIOR_VARIANCE), float(overall)
