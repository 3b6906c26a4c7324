"""Who scored what against whom: all that the standings need to know of the games."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from baselines.evaluation.bradley_terry import Meetings
from baselines.evaluation.match_result import MatchResult, match_evidence


@dataclass(frozen=True, eq=False)
class Crosstable:
    """Players are numbered in the order of their names, so that no other order matters."""

    names: list[str]
    seats: np.ndarray  # (rows, 2): player 0 and player 1
    results: np.ndarray  # (rows, 3): the wins, draws and losses of player 0
    different: np.ndarray  # (rows,): the share of those games that repeat no other
    meetings: Meetings  # the same games, with a match's pairs as pairs
    forfeits: np.ndarray  # (players,)

    @classmethod
    def of_matches(cls, matches: Mapping[tuple[str, str], MatchResult]) -> Self:
        names = sorted({name for pair in matches for name in pair})
        numbers = {name: number for number, name in enumerate(names)}
        rows, forfeits = [], np.zeros(len(names), np.int64)
        for pair, match in matches.items():
            a, b = (numbers[name] for name in pair)
            forfeits[[a, b]] += match.forfeits_by_side
            share = match_evidence(match).sum() / sum(match.pairs)
            a_first, b_first = match.by_seat[0], match.by_seat[1][::-1]
            rows.append(
                (a, b, match.pairs, a_first, b_first, share)
                if a < b
                else (b, a, match.pairs[::-1], b_first, a_first, share)
            )
        low, high, pairs, low_first, high_first, shares = map(
            np.array, zip(*sorted(rows), strict=True)
        )
        players, shares = np.column_stack([low, high]), shares.round(12)
        return cls(
            names,
            seats=np.vstack([players, players[:, ::-1]]),
            results=np.vstack([low_first, high_first]),
            different=np.tile(shares, 2),
            meetings=Meetings.of(players, True, pairs, shares),
            forfeits=forfeits,
        )

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def head_to_head(self) -> tuple[Any, Any, Any]:
        """Sparse matrices of each player's wins, draws and losses against each other player."""
        from scipy.sparse import csr_array

        shape = (len(self.names),) * 2
        wins, draws, losses = (
            csr_array((each, tuple(self.seats.T)), shape) for each in self.results.T
        )
        return wins + losses.T, draws + draws.T, losses + wins.T

    def against(self, player: str) -> dict[str, tuple[int, int, int]]:
        """A player's wins, draws and losses against each one that it met."""
        rows = np.vstack([each[[self.numbers[player]]].toarray() for each in self.head_to_head]).T
        met = np.flatnonzero(rows.sum(axis=1))
        return {
            self.names[other]: tuple(row)
            for other, row in zip(met, rows[met].tolist(), strict=True)
        }

    def by_seat(self) -> Meetings:
        """Every game as a single one, which shows the first move's advantage in the pairs too."""
        counts = np.zeros((len(self.results), 5))
        counts[:, ::-2] = self.results
        return Meetings.of(self.seats, False, counts, self.different)


def score_of_tally(wins: float, draws: float, losses: float) -> float:
    return (wins + draws / 2) / (wins + draws + losses)
