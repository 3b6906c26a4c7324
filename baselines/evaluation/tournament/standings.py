"""The players' ranks and ratings, from their crosstable."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines.evaluation.bradley_terry import Fit, Meetings, fit_ratings
from baselines.evaluation.statistics import Z95
from baselines.evaluation.tournament.crosstable import Crosstable, score_of_tally
from baselines.reports.chart import Estimate
from uttt_env.errors import InputError, check_number, shown, unknown


class Standing(NamedTuple):
    """One player's line in a tournament's table."""

    name: str
    elo: float  # relative to the anchors, or else to the average player of its group
    elo_interval: tuple[float, float]  # open-ended for a player who won, or lost, every game
    score: float
    games: int
    forfeits: int  # the games that it lost by forfeit
    wins: int
    draws: int
    losses: int
    rank: int  # within its group, from 1; players who are level share one
    group: int  # from 1. No games link two groups, so their ratings cannot be compared


class Ranking(NamedTuple):
    table: Crosstable
    anchor: dict[str, float] | None
    standings: list[Standing]
    first_move: Estimate  # its advantage in Elo
    surely_behind: set[str]  # those whom the first player leads, at 95% confidence
    is_by_points: bool  # whether the first group played a full round robin


def check_anchor(
    anchor: object, names: Sequence[str], not_loaded: Mapping[str, str] = {}
) -> dict[str, float] | None:
    if anchor is None:
        return None
    if not isinstance(anchor, Mapping) or not anchor:
        raise InputError(
            f'anchor must give players\' Elo, as in {{"mcts:1000": 1000}}, not {shown(anchor)}.'
        )
    for name in anchor:
        if name in not_loaded:
            raise InputError(f"The anchor {name} cannot be loaded: {not_loaded[name]}")
        if name not in names:
            raise unknown("player to anchor", name, names)
    return {
        name: check_number(f"The Elo of {name}", elo, -1e5, 1e5) for name, elo in anchor.items()
    }


def rank_players(table: Crosstable, anchor: dict[str, float] | None) -> Ranking:
    anchors = {table.numbers[name]: elo for name, elo in (anchor or {}).items()}
    wins, draws, losses = table.head_to_head
    met, players = wins + draws + losses, len(table.names)
    groups = _groups(met, list(anchors))
    floating = groups[1:] if anchors else groups  # Each of these is centred on its own average.
    fixed = anchors | {int(members[0]): 0.0 for members in floating}
    fit = fit_ratings(players, table.meetings, fixed)

    elos, variances = fit.elo.copy(), fit.covariance.diagonal().copy()
    for members in floating:
        with_average = fit.covariance[np.ix_(members, members)].mean(axis=1)
        elos[members] -= elos[members].mean()
        variances[members] += with_average.mean() - 2 * with_average
    margins = Z95 * np.sqrt(variances.clip(0))
    has_floor, has_ceiling = _limits(wins + draws, list(anchors), groups[0])
    lows = np.where(has_floor, elos - margins, -math.inf)
    intervals = np.column_stack([lows, np.where(has_ceiling, elos + margins, math.inf)]).tolist()

    tallies = np.column_stack([each.sum(axis=1) for each in table.head_to_head])
    scores = score_of_tally(*tallies.T)
    standings = []
    for group, members in enumerate(groups, 1):
        # Anchors, or an uneven share of first moves, can put the ratings in another order.
        merits = scores if _is_round_robin(met, members) else elos.round(2)
        order = sorted(members.tolist(), key=lambda each: (-merits[each], -elos[each].round(2)))
        ranks = 1 + np.searchsorted(-merits[order], -merits[order])
        for player, rank in zip(order, ranks.tolist(), strict=True):
            name, (won, drawn, lost) = table.names[player], tallies[player].tolist()
            elo, interval = float(elos[player]), tuple(intervals[player])
            score, games, forfeits = float(scores[player]), won + drawn + lost, table.forfeits[name]
            standings.append(
                Standing(name, elo, interval, score, games, forfeits, won, drawn, lost, rank, group)
            )
    first_move, is_by_points = _first_move(table, fit, fixed), _is_round_robin(met, groups[0])
    behind = _surely_behind(table, fit, table.numbers[standings[0].name], groups[0])
    return Ranking(table, anchor, standings, first_move, behind, is_by_points)


def _groups(met: Any, anchors: list[int]) -> list[np.ndarray]:
    """The players on each scale: first those whom games link to an anchor, and then by size."""
    from scipy.sparse.csgraph import connected_components

    _, labels = connected_components(met, directed=False)
    labels[np.isin(labels, labels[anchors])] = -1
    members = {label: np.flatnonzero(labels == label) for label in set(labels.tolist())}
    games = met.sum(axis=1)

    def place(label: int) -> tuple[int, ...]:
        return label >= 0, -len(members[label]), -games[members[label]].sum(), label

    return [members[label] for label in sorted(members, key=place)]


def _is_round_robin(met: Any, members: np.ndarray) -> bool:
    """Whether every two of these players met equally often."""
    games = met[members].data
    return len(games) == len(members) * (len(members) - 1) and games.min() == games.max()


def _limits(scored: Any, anchors: list[int], anchored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether the games limit each player's rating from below, and from above.

    A point taken from someone limits a rating from below. On an anchor's scale, it must be taken
    from a player whose rating is limited in turn.
    """
    from scipy.sparse.csgraph import dijkstra

    has_floor, has_ceiling = scored.sum(axis=1) > 0, scored.sum(axis=0) > 0
    if anchors:
        for is_limited, links in ((has_floor, scored.T), (has_ceiling, scored)):
            steps = dijkstra(links.toarray() > 0, indices=anchors, min_only=True)
            is_limited[anchored] = np.isfinite(steps[anchored])
    return has_floor, has_ceiling


def _surely_behind(table: Crosstable, fit: Fit, leader: int, members: np.ndarray) -> set[str]:
    variances = fit.covariance.diagonal()
    errors = np.sqrt((variances[leader] + variances - 2 * fit.covariance[leader]).clip(0))
    leads, rows = fit.elo[leader] - fit.elo, table.meetings
    is_sure = leads > Z95 * errors
    if not any(draws or losses for _, draws, losses in table.against(table.names[leader]).values()):
        # After a clean sweep the errors are huge. Wilson's test, as in a match, needs only a count.
        own = (rows.first == leader) | (rows.second == leader)
        samples = rows.games * rows.different / (1 + rows.is_paired)
        won = np.bincount((rows.first + rows.second - leader)[own], samples[own], len(leads))
        is_sure |= (won > Z95**2) & (leads > 0)
    return {table.names[player] for player in members[is_sure[members]]}


def _first_move(table: Crosstable, fit: Fit, fixed: Mapping[int, float]) -> Estimate:
    advantage, error = fit.advantage, fit.advantage_error
    if table.meetings.is_paired.any():
        seated = fit_ratings(len(table.names), Meetings.of(*table.games), fixed)
        # A lopsided opening cancels in a pair's score, and counts twice for the first move.
        widening = np.clip(2 - fit.spread / seated.spread, 1, 2)
        advantage, error = seated.advantage, seated.advantage_error * math.sqrt(widening)
    return Estimate(advantage, advantage - Z95 * error, advantage + Z95 * error)
