"""The games of a match as they come in, in any order, and their tally in schedule order."""

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from baselines.evaluation.statistics import Sprt, log_likelihood_ratio
from uttt_env.games.record import GameRecord

_ROW = np.dtype(
    [
        ("offset", np.int64),  # where its moves start in the store
        ("hash", np.int64),  # of its start and moves; it holds only within this process
        ("seconds", np.float64, 2),  # for the first side, then the second
        ("details", np.int32),  # its place in the list of different details
        ("plies", np.uint8),
        ("moves", np.uint8, 2),  # how many turns each side had
        ("points", np.int8),  # for the first side: 0, 1 or 2
        ("forfeit", bool),
        ("played", bool),
    ]
)
# The fields of a record that many games have in common.
_DETAILS = ("ending", "reason", "board", "opening_plies")
_details_of = operator.attrgetter(*_DETAILS)


def count_different(hashes: np.ndarray) -> int:
    """By sorting. The hash table of `np.unique` would be the peak of a long match's memory."""
    ordered = np.sort(hashes)
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + (len(ordered) > 0)


def points_of(record: GameRecord, seat: int) -> int:
    return 1 if record.winner is None else 2 * (record.winner == seat)


def seat_of_first(index: Any) -> Any:
    """Which player the match's first side is, in the game or games with this index."""
    return index % 2


def forfeit_note(name: str, forfeits: int, games: int, reasons: Iterable[str]) -> str:
    commonest = Counter(reasons).most_common(1)[0][0]
    return f"{name} FORFEITED {forfeits:,} of {games:,} games, for example: {commonest}"


class Ledger(Sequence[GameRecord]):
    """As a sequence: the records of the whole pairs among the first `wanted` games, from the start
    and up to any SPRT decision.

    A game takes about 100 bytes of memory. No file is kept open, so threads and forked processes
    can read the records freely.
    """

    def __init__(
        self, game: str, sides: tuple[str, str], games: int, sprt: Sprt | None = None
    ) -> None:
        self.game, self.sides, self.sprt = game, sides, sprt
        self.rows, self.wanted = np.zeros(games, _ROW), games
        self.pairs = [0] * 5
        self.takes_openings = True  # whether both sides can start from an opening
        self.games_added, self.seconds = 0, 0.0  # in any order; and their thinking time
        self._counted = 0
        self._pairs_seen_by_sprt: set[bytes] = set()
        self._moves = bytearray()
        self._details: list[tuple[Any, ...]] = []
        self._place_of: dict[tuple[Any, ...], int] = {}
        self._said: dict[int, GameRecord] = {}  # the games that have comments or retries

    @property
    def is_complete(self) -> bool:
        return self._counted == self.wanted or bool(self.sprt and self.sprt.decision)

    @property
    def counted(self) -> np.ndarray:
        """The rows of the games in the sequence."""
        return self.rows[: len(self)]

    def missing(self) -> np.ndarray:
        """The indices of the wanted games that are still to be played."""
        return np.flatnonzero(~self.rows["played"][: self.wanted])

    def evidence(self) -> np.ndarray:
        """`pairs`, scaled down to the number of different ones: a repeat says nothing new."""
        return np.array(self.pairs) * self.share_of_different_pairs()

    def share_of_different_pairs(self) -> float:
        hashes = self.counted["hash"]
        return count_different(3 * hashes[::2] + hashes[1::2]) / sum(self.pairs)

    def drawn_pairs(self) -> int:
        """In how many pairs both games were drawn."""
        return int((self.counted["points"] == 1).reshape(-1, 2).all(axis=1).sum())

    def want(self, games: int) -> None:
        """Count the first `games` games, and no more."""
        self.wanted, self.pairs, self._counted = games, [0] * 5, 0
        self.add([])

    def add(self, records: Iterable[GameRecord]) -> None:
        """Keep those that it has room for, and has not yet."""
        played, points = self.rows["played"], self.rows["points"]
        for record in records:
            if (index := record.index or 0) < len(played) and not played[index]:
                self._store(index, record)
        while not self.is_complete and played[self._counted] and played[self._counted + 1]:
            pair = slice(self._counted, self._counted + 2)
            self.pairs[points[self._counted] + points[self._counted + 1]] += 1
            self._counted += 2
            if self.sprt:
                self._pairs_seen_by_sprt.add(self.rows["hash"][pair].tobytes())
                evidence = np.array(self.pairs) * len(self._pairs_seen_by_sprt) / sum(self.pairs)
                ratio = log_likelihood_ratio(evidence, self.sprt.elo0, self.sprt.elo1)
                self.sprt = replace(self.sprt, llr=ratio)

    def _store(self, index: int, record: GameRecord) -> None:
        moves, seat = bytes(record.moves), seat_of_first(index)
        is_forfeit = record.ending == "forfeit"
        turns = len(moves) - record.opening_plies + is_forfeit
        starter = (record.position(0).to_move if record.board else 0) + record.opening_plies
        own_turns = (turns + (starter % 2 == seat)) // 2
        if (details := _details_of(record)) not in self._place_of:
            self._place_of[details] = len(self._details)
            self._details.append(details)
        self.rows[index] = (
            len(self._moves),
            hash((moves, record.board)),
            (record.seconds[seat], record.seconds[1 - seat]),
            self._place_of[details],
            len(moves),
            (own_turns, turns - own_turns),
            points_of(record, seat),
            is_forfeit,
            True,
        )
        self._moves += moves
        if record.comments or record.retries != (0, 0):
            self._said[index] = record
        self.games_added, self.seconds = self.games_added + 1, self.seconds + sum(record.seconds)

    def record(self, index: int) -> GameRecord:
        """Any game that has been played, even if those before it have not."""
        row, seat, said = self.rows[index], seat_of_first(index), self._said.get(index)
        offset, seconds = int(row["offset"]), row["seconds"].tolist()
        return GameRecord(
            game=self.game,
            moves=list(self._moves[offset : offset + int(row["plies"])]),
            winner={2: seat, 1: None, 0: 1 - seat}[int(row["points"])],
            players=self.sides[::-1] if seat else self.sides,
            index=index,
            seconds=(seconds[seat], seconds[1 - seat]),
            comments=dict(said.comments) if said else {},
            retries=said.retries if said else (0, 0),
            **dict(zip(_DETAILS, self._details[row["details"]], strict=True)),
        )

    def reverse(self) -> None:
        """Make the second side the first. So the two games of each pair change places."""
        self.sides, self.pairs = self.sides[::-1], self.pairs[::-1]
        self.rows = rows = self.rows[np.arange(len(self.rows)) ^ 1]
        self._said = {index ^ 1: said for index, said in self._said.items()}
        rows["points"] = 2 - rows["points"]
        for by_side in ("seconds", "moves"):
            rows[by_side] = rows[by_side][:, ::-1].copy()

    def forfeited_by(self, side: int) -> np.ndarray:
        """The indices of the games that a side forfeited."""
        return np.flatnonzero(self.counted["forfeit"] & (self.counted["points"] == 2 * side))

    def retries(self, side: int) -> int:
        """How often a side had to be asked again."""
        counted = (index for index in self._said if index < len(self))
        return sum(self._said[index].retries[seat_of_first(index) ^ side] for index in counted)

    def forfeit_notes(self) -> list[str]:
        """A sentence for each side that forfeited."""
        return [
            forfeit_note(name, len(lost), len(self), (self[index].reason for index in lost[:100]))
            for side, name in enumerate(self.sides)
            if len(lost := self.forfeited_by(side))
        ]

    def __len__(self) -> int:
        return self._counted

    @overload
    def __getitem__(self, index: int) -> GameRecord: ...
    @overload
    def __getitem__(self, index: slice) -> list[GameRecord]: ...
    def __getitem__(self, index: int | slice) -> GameRecord | list[GameRecord]:
        if isinstance(index, slice):
            return [self.record(each) for each in range(len(self))[index]]
        return self.record(range(len(self))[index])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{len(self):,} game records>"

    def __reduce__(self) -> Any:
        return list, (), None, iter(self)
