"""A tournament's table, from its matches."""

import math
from collections.abc import Mapping

import numpy as np

from baselines.evaluation.bradley_terry import Pairing, fit_ratings
from baselines.evaluation.match_result import MatchResult, match_evidence
from baselines.evaluation.statistics import Z95
from baselines.evaluation.tournament.result import Standing


def standings_of(
    matches: Mapping[tuple[str, str], MatchResult], anchor: Mapping[str, float] | None
) -> list[Standing]:
    """The fit takes the players in the order of their names, so that no other order matters."""
    names = sorted({name for pair in matches for name in pair})
    numbers = {name: number for number, name in enumerate(names)}
    pairings = []
    pairs, forfeits = np.zeros((len(names), 5), np.int64), np.zeros(len(names), np.int64)
    took_a_point = np.zeros((len(names), len(names)), bool)
    for (first, second), match in matches.items():
        a, b, evidence = numbers[first], numbers[second], match_evidence(match).tolist()
        pairings.append(Pairing(a, b, evidence) if a < b else Pairing(b, a, evidence[::-1]))
        pairs[a] += match.pairs
        pairs[b] += match.pairs[::-1]
        forfeits[[a, b]] += match.forfeits_by_side
        took_a_point[a, b], took_a_point[b, a] = match.score > 0, match.score < 1

    fixed = {numbers[name]: elo for name, elo in anchor.items()} if anchor else {0: 0.0}
    fit = fit_ratings(len(names), sorted(pairings), fixed)
    centring = np.eye(len(names)) - (0 if anchor else 1 / len(names))
    elos, errors = centring @ fit.elo, np.sqrt(np.diag(centring @ fit.covariance @ centring))
    is_limited_below, is_limited_above = _limits(took_a_point, list(fixed) if anchor else [])
    standings = []
    for player, (name, elo, error) in enumerate(
        zip(names, elos.tolist(), errors.tolist(), strict=True)
    ):
        interval = (
            elo - Z95 * error if is_limited_below[player] else -math.inf,
            elo + Z95 * error if is_limited_above[player] else math.inf,
        )
        count = int(pairs[player].sum())
        score = float(pairs[player] @ range(5) / (4 * count))
        standings.append(Standing(name, elo, interval, score, 2 * count, int(forfeits[player])))
    return sorted(standings, key=lambda standing: -standing.elo)


def _limits(took_a_point: np.ndarray, anchors: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Whether the games limit each player's rating from below, and from above.

    A point taken from someone limits a rating from below, if that player's is limited in turn.
    """
    players = len(took_a_point)
    if not anchors:
        return took_a_point.sum(axis=1) > 0, took_a_point.sum(axis=0) > 0
    below = above = np.isin(range(players), anchors)
    for _ in range(players):
        below, above = below | took_a_point @ below, above | above @ took_a_point
    return below, above
