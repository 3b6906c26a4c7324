"""Who scored what against whom: all that the standings need to know of the games."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from baselines.evaluation.bradley_terry import Meetings
from baselines.evaluation.match_result import MatchResult, ledger_of


class Tallies(NamedTuple):
    """Games or pairs, added up for each two players in order. The arguments of `Meetings.of`."""

    players: np.ndarray  # (rows, 2)
    is_paired: Any
    counts: np.ndarray  # (rows, 5): how many the first player scored 0, 1/4 ... 1 in
    different: np.ndarray  # (rows,): the share of them that repeat no other


@dataclass(frozen=True, eq=False)
class Crosstable:
    """Players are numbered in the order of their names, so that no other order matters."""

    names: list[str]
    games: Tallies  # each as a single one, by its player 0 and player 1
    meetings: Meetings  # the same games, with a match's pairs as pairs
    forfeits: Mapping[str, int]

    @classmethod
    def of_matches(cls, matches: Mapping[tuple[str, str], MatchResult]) -> Self:
        names = sorted({name for pair in matches for name in pair})
        numbers = {name: number for number, name in enumerate(names)}
        rows: list[tuple[Any, ...]] = []  # each match, from each side
        forfeits = Counter[str]()
        for pair, match in matches.items():
            forfeits.update(dict(zip(pair, match.forfeits_by_side, strict=True)))
            a, b = (numbers[name] for name in pair)
            share = ledger_of(match).share_of_different_pairs()
            rows.append(((a, b), match.pairs, match.by_seat[0], share))
            rows.append(((b, a), match.pairs[::-1], match.by_seat[1][::-1], share))
        players, pairs, moving_first, shares = map(np.array, zip(*sorted(rows), strict=True))
        games, once = np.zeros_like(pairs), players[:, 0] < players[:, 1]
        games[:, ::-2] = moving_first
        meetings = Meetings.of(players[once], True, pairs[once], shares[once])
        return cls(names, Tallies(players, False, games, shares), meetings, forfeits)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def head_to_head(self) -> tuple[Any, Any, Any]:
        """Sparse matrices of each player's wins, draws and losses against each other player."""
        from scipy.sparse import csr_array

        seats, shape = tuple(self.games.players.T), (len(self.names),) * 2
        wins, draws, losses = (csr_array((n, seats), shape) for n in self.games.counts.T[::-2])
        return wins + losses.T, draws + draws.T, losses + wins.T

    def against(self, player: str) -> dict[str, tuple[int, int, int]]:
        """A player's wins, draws and losses against each one that it met."""
        rows = np.vstack([each[[self.numbers[player]]].toarray() for each in self.head_to_head]).T
        met = np.flatnonzero(rows.sum(axis=1))
        return {
            self.names[other]: tuple(row)
            for other, row in zip(met, rows[met].tolist(), strict=True)
        }

    def scores_of(self, player: str) -> dict[str, float]:
        return {name: score_of_tally(*tally) for name, tally in self.against(player).items()}


def score_of_tally(wins: Any, draws: Any, losses: Any) -> Any:
    return (wins + draws / 2) / (wins + draws + losses)
