"""The games of a match as they come in, in any order, and their tally in schedule order."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, overload

import numpy as np

from baselines.evaluation.game_loop import PlayedGames
from baselines.evaluation.statistics import Sprt, log_likelihood_ratio
from uttt_env.games.description import winner_of
from uttt_env.games.position import origin_string
from uttt_env.games.position_batch import arrays_of, game_of
from uttt_env.games.record import GameRecord

_ROW = np.dtype(
    [
        ("offset", np.int64),  # where its moves start in the store
        ("hash", np.int64),  # of its start and moves; it holds only within this process
        ("seconds", np.float64, 2),  # for the first side, then the second
        ("details", np.int32),  # its place in the list of different `_Details`
        ("plies", np.uint8),
        ("moves", np.uint8, 2),  # how many turns each side had
        ("points", np.int8),  # for the first side: 0, 1 or 2
        ("forfeit", bool),
        ("played", bool),
    ]
)


class _Details(NamedTuple):
    """The fields of a record that many games have in common."""

    ending: Any
    reason: str
    board: str | None
    opening_plies: int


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
    """As a sequence: the records of the whole pairs from the start, up to any SPRT decision.

    A game takes about 100 bytes of memory. No file is kept open, so threads and forked processes
    can read the records freely.
    """

    def __init__(
        self, game: str, sides: tuple[str, str], games: int, sprt: Sprt | None = None
    ) -> None:
        self.game, self.sides, self.sprt = game, sides, sprt
        self.rows = np.zeros(games, _ROW)
        self.pairs = [0] * 5
        self.takes_openings = True  # whether both sides can start from an opening
        self.games_added, self.seconds = 0, 0.0  # in any order; and their thinking time
        self._counted = 0
        self._pairs_seen_by_sprt: set[bytes] = set()
        self._moves = bytearray()
        self._details: list[_Details] = []
        self._place_of: dict[_Details, int] = {}
        self._said: dict[int, dict[str, Any]] = {}  # comments and retries, for games that have any

    @property
    def is_complete(self) -> bool:
        return self._counted == len(self.rows) or bool(self.sprt and self.sprt.decision)

    def evidence(self) -> np.ndarray:
        """`pairs`, scaled down to the number of different ones: a repeat says nothing new."""
        return np.array(self.pairs) * self._share_of_different_pairs(len(self))

    def evidence_apart_from_draws(self, games: int) -> tuple[np.ndarray, float]:
        """The evidence of the first `games` games without the pairs of two draws; and those."""
        points = self.rows["points"][:games].reshape(-1, 2)
        is_drawn, share = (points == 1).all(axis=1), self._share_of_different_pairs(games)
        counts = np.bincount(points[~is_drawn].sum(axis=1), minlength=5)
        return counts * share, float(is_drawn.sum() * share)

    def _share_of_different_pairs(self, games: int) -> float:
        hashes = self.rows["hash"][:games]
        return count_different(3 * hashes[::2] + hashes[1::2]) / (games // 2)

    def records_of(
        self, indices: np.ndarray, played: PlayedGames, opening_plies: np.ndarray
    ) -> list[GameRecord]:
        """The records of some of this match's games, from the game loop's arrays."""
        arrays, start = arrays_of(played.ends), game_of(played.ends).start
        has_board = (arrays.origins != start).any(axis=1).tolist()
        seconds, plies = played.seconds.round(7).tolist(), arrays.plies.tolist()
        return [
            GameRecord(
                game=self.game,
                moves=arrays.moves[row, : plies[row]].tolist(),
                winner=winner_of(played.statuses[row]),
                ending="forfeit" if row in played.faults else "finished",
                reason=played.faults.get(row, ""),
                board=origin_string(played.ends[row]) if has_board[row] else None,
                players=self._players(index),
                index=index,
                opening_plies=int(opening_plies[row]),
                seconds=tuple(seconds[row]),
                **(played.said[row].fields() if row in played.said else {}),
            )
            for row, index in enumerate(indices.tolist())
        ]

    def _players(self, index: int) -> tuple[str, str]:
        return self.sides[::-1] if seat_of_first(index) else self.sides

    def add(self, records: Iterable[GameRecord]) -> None:
        for record in records:
            self._store(record)
        played, points = self.rows["played"], self.rows["points"]
        while not self.is_complete and played[self._counted] and played[self._counted + 1]:
            pair = slice(self._counted, self._counted + 2)
            self.pairs[points[self._counted] + points[self._counted + 1]] += 1
            self._counted += 2
            if self.sprt:
                self._pairs_seen_by_sprt.add(self.rows["hash"][pair].tobytes())
                evidence = np.array(self.pairs) * len(self._pairs_seen_by_sprt) / sum(self.pairs)
                ratio = log_likelihood_ratio(evidence, self.sprt.elo0, self.sprt.elo1)
                self.sprt = replace(self.sprt, llr=ratio)

    def _store(self, record: GameRecord) -> None:
        index, moves = record.index or 0, bytes(record.moves)
        seat, is_forfeit = seat_of_first(index), record.ending == "forfeit"
        turns = len(moves) - record.opening_plies + is_forfeit
        starter = (record.position(0).to_move if record.board else 0) + record.opening_plies
        own_turns = (turns + (starter % 2 == seat)) // 2
        details = _Details(record.ending, record.reason, record.board, record.opening_plies)
        if details not in self._place_of:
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
            self._said[index] = {"comments": record.comments, "retries": record.retries}
        self.games_added, self.seconds = self.games_added + 1, self.seconds + sum(record.seconds)

    def record(self, index: int) -> GameRecord:
        """Any game that has been played, even if those before it have not."""
        row, seat = self.rows[index], seat_of_first(index)
        offset, seconds = int(row["offset"]), row["seconds"].tolist()
        return GameRecord(
            game=self.game,
            moves=list(self._moves[offset : offset + int(row["plies"])]),
            winner={2: seat, 1: None, 0: 1 - seat}[int(row["points"])],
            players=self._players(index),
            index=index,
            seconds=(seconds[seat], seconds[1 - seat]),
            **self._details[row["details"]]._asdict(),
            **copy.deepcopy(self._said[index]) if index in self._said else {},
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
        rows = self.rows[: len(self)]
        return np.flatnonzero(rows["forfeit"] & (rows["points"] == 2 * side))

    def retries(self, side: int, games: int | None = None) -> int:
        """How often a side had to be asked again, in the first `games` or in all."""
        counted = (index for index in self._said if index < (len(self) if games is None else games))
        return sum(self._said[index]["retries"][seat_of_first(index) ^ side] for index in counted)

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
