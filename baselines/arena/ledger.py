"""The games of a match as they come in, in any order, and their tally in schedule order."""

import hashlib
import json
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from baselines.arena.log import encode_line
from baselines.arena.statistics import Sprt, log_likelihood_ratio
from uttt_env.games.record import GameRecord, record_from_json, record_to_json

_IN_MEMORY = 2**20  # bytes of records; the rest go to a temporary file
_ROW = np.dtype(
    [
        ("offset", np.int64),  # where the record starts in the store
        ("hash", np.uint64),  # of its start and moves
        ("seconds", np.float32, 2),  # for the first side, then the second
        ("moves", np.uint8, 2),
        ("points", np.int8),  # for the first side: 0, 1 or 2
        ("forfeit", bool),
        ("played", bool),
    ]
)


def points_of(record: GameRecord, seat: int) -> int:
    return 1 if record.winner is None else 2 * (record.winner == seat)


class Ledger(Sequence[GameRecord]):
    """As a sequence: the records of the whole pairs from the start, up to any SPRT decision."""

    def __init__(
        self, game: str, sides: tuple[str, str], games: int, sprt: Sprt | None = None
    ) -> None:
        self.game, self.sides, self.sprt = game, sides, sprt
        self.rows = np.zeros(games, _ROW)
        self.pairs = [0] * 5
        self._counted = 0
        self._different_pairs: set[int] = set()
        self._store = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._store.close)

    @property
    def is_complete(self) -> bool:
        return self._counted == len(self.rows) or bool(self.sprt and self.sprt.decision)

    @property
    def evidence(self) -> np.ndarray:
        """`pairs`, scaled down to the number of different ones: a repeat says nothing new."""
        return np.array(self.pairs) * len(self._different_pairs) / sum(self.pairs)

    def add(self, records: Iterable[GameRecord]) -> None:
        for record in records:
            index = record.index or 0
            seat, forfeit = index % 2, record.ending == "forfeit"
            turns = len(record.moves) - record.opening_plies + forfeit
            starter = (record.position(0).to_move if record.board else 0) + record.opening_plies
            own = (turns + (starter % 2 == seat)) // 2
            digest = hashlib.blake2b(
                bytes(record.moves) + (record.board or "").encode(), digest_size=8
            )
            points = points_of(record, seat)
            seconds = record.seconds[seat], record.seconds[1 - seat]
            offset, key = self._store.seek(0, 2), int.from_bytes(digest.digest())
            self.rows[index] = offset, key, seconds, (own, turns - own), points, forfeit, True
            self._store.write(encode_line(record_to_json(record)))
        played, scored = self.rows["played"], self.rows["points"]
        while not self.is_complete and played[self._counted] and played[self._counted + 1]:
            self.pairs[scored[self._counted] + scored[self._counted + 1]] += 1
            self._different_pairs.add(hash(self.rows["hash"][self._counted :][:2].tobytes()))
            self._counted += 2
            if self.sprt:
                ratio = log_likelihood_ratio(self.evidence, self.sprt.elo0, self.sprt.elo1)
                self.sprt = replace(self.sprt, llr=ratio)

    def forfeit_notes(self) -> list[str]:
        """A sentence for each side that forfeited, with its commonest reason."""
        rows, notes = self.rows[: len(self)], []
        for side, name in enumerate(self.sides):
            lost = np.flatnonzero(rows["forfeit"] & (rows["points"] == 2 * side))
            if len(lost):
                reason = Counter(self[index].reason for index in lost[:100]).most_common(1)[0][0]
                notes.append(
                    f"{name} FORFEITED {len(lost):,} of {len(self):,} games, for example: {reason}"
                )
        return notes

    def __len__(self) -> int:
        return self._counted

    @overload
    def __getitem__(self, index: int) -> GameRecord: ...
    @overload
    def __getitem__(self, index: slice) -> list[GameRecord]: ...
    def __getitem__(self, index: int | slice) -> GameRecord | list[GameRecord]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        with self._lock:
            self._store.seek(self.rows["offset"][range(len(self))[index]])
            line = self._store.readline()
        return record_from_json(json.loads(line), self.game, self.sides)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{len(self):,} game records>"

    def __reduce__(self) -> Any:
        return list, (), None, iter(self)
