"""Counting saved games: each game once, and a match's pairs as pairs."""

import functools
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from baselines.evaluation.bradley_terry import Meetings
from baselines.evaluation.tournament.crosstable import Crosstable, Tallies
from baselines.evaluation.tournament.losses import Losses
from uttt_env.errors import InputError, shown
from uttt_env.games.record import GameRecord, has_result

MAX_PLAYERS = 10_000  # The fit holds a few matrices of this side.
_COLUMNS = 4  # of `GameCounter._games`
_OCCASION = ("date", "round")  # tags that tell apart two games with the same players and moves


class GameCounter:
    """Give it each source's games with `add`, and then take its `crosstable`."""

    def __init__(self, game: str | None) -> None:
        self.game = game
        self.left_out: Counter[str] = Counter()  # by the reason
        self.losses: defaultdict[str, Losses] = defaultdict(Losses)
        self._numbers: dict[str, int] = {}
        # A row for each game: the players' numbers, player 0's points from 0 to 2, and its `play`,
        # which is a hash of the players, the moves and the result.
        self._games = array("q")
        self._pairs = array("q")  # the rows of each pair's two games
        self._waiting: dict[object, list[int]] = {}  # the rows that lack their pair's other game
        self._occasions: dict[int, tuple[tuple[str, ...], ...]] = {}

    def add(self, records: Iterable[GameRecord]) -> None:
        repeats: dict[int, dict[object, int]] = {}
        for record in records:
            self._check(record)
            names = _tidy(record.players[0]), _tidy(record.players[1])
            play = hash((names, record.board, tuple(record.moves), record.winner))
            if not has_result(record):
                self.left_out["with no result"] += 1
            elif not all(names):
                self.left_out["without both players' names"] += 1
            elif names[0] == names[1]:
                self.left_out["with the same name on both sides"] += 1
            elif not record.moves and not _is_from_a_match(record):
                self._count(record, names, len(self._games))  # Bare results are all alike.
            elif self._is_duplicate(record, play, repeats):
                self.left_out["already counted"] += 1
            else:
                self._count(record, names, play)
        self._waiting.clear()

    def _check(self, record: GameRecord) -> None:
        if not isinstance(record, GameRecord):
            raise InputError(f"Expected a GameRecord, not {shown(record)}.")
        self.game = self.game or record.game
        if record.game != self.game:
            raise InputError(
                f"These are games of both {self.game} and {record.game}. Rate each game by itself."
            )

    def _is_duplicate(
        self, record: GameRecord, play: int, repeats: dict[int, dict[object, int]]
    ) -> bool:
        """Whether the same two played these moves before, and on no other date or round.

        A match may play one game many times. So its third such game is a duplicate only of another
        source's third. `repeats` numbers them in this source.
        """
        if _is_from_a_match(record):
            places = repeats.setdefault(play, {})
            place = object() if record.index is None else record.index
            if earlier := places.setdefault(place, len(places)):
                play = hash((play, earlier))
        occasion, seen = _occasion(record), self._occasions.get(play, ())
        for other in seen:
            if all(a == b or not a or not b for a, b in zip(occasion, other, strict=False)):
                return True
        self._occasions[play] = (*seen, occasion)
        return False

    def _count(self, record: GameRecord, names: tuple[str, str], play: int) -> None:
        first = self._numbers.setdefault(names[0], len(self._numbers))
        second = self._numbers.setdefault(names[1], len(self._numbers))
        if len(self._numbers) > MAX_PLAYERS:
            raise InputError(f"These games have more than {MAX_PLAYERS:,} players, the limit.")
        row, points = len(self._games) // _COLUMNS, 1
        if record.winner is not None:
            points = 2 * (record.winner == 0)
            self.losses[names[1 - record.winner]].add(record)
        self._games.extend((first, second, points, play))
        if _is_from_a_match(record):
            opening = record.board, tuple(record.moves[: record.opening_plies])
            if partners := self._waiting.get((second, first, opening)):
                self._pairs.extend((partners.pop(), row))
                if not partners:
                    del self._waiting[second, first, opening]
            else:
                self._waiting.setdefault((first, second, opening), []).append(row)

    def crosstable(self) -> Crosstable:
        if not self._games:
            raise InputError(f"There are no games to rate. {self.left_out_note()}".strip())
        names = sorted(self._numbers)
        renumbered = np.argsort([self._numbers[name] for name in names])
        first, second, points, plays = np.array(self._games).reshape(-1, _COLUMNS).T
        players = renumbered[np.column_stack([first, second])]

        pairs = np.array(self._pairs).reshape(-1, 2)
        is_reversed = players[pairs[:, 0], 0] > players[pairs[:, 0], 1]
        one, other = np.where(is_reversed[:, None], pairs[:, ::-1], pairs).T
        pair_points, pair_plays = points[one] + 2 - points[other], 3 * plays[one] + plays[other]
        paired = _tallied(players[one], True, pair_points, pair_plays)
        alone = np.setdiff1d(np.arange(len(points)), pairs, assume_unique=True)
        single = _tallied(players[alone], False, 2 * points[alone], plays[alone])
        meetings = Meetings.of(*map(np.concatenate, zip(paired, single, strict=True)))
        forfeits = {name: self.losses[name].forfeits.total() for name in names}
        return Crosstable(names, _tallied(players, False, 2 * points, plays), meetings, forfeits)

    def left_out_note(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        return reasons and f"Games that were left out: {reasons}."


def _tallied(players: np.ndarray, paired: bool, quarters: np.ndarray, plays: np.ndarray) -> Tallies:
    """Add up games or pairs, each with its score in quarters."""
    keys, rows = np.unique(players @ [MAX_PLAYERS, 1], return_inverse=True)
    counts = np.bincount(5 * rows + quarters, minlength=5 * len(keys)).reshape(-1, 5)
    firsts = np.unique(plays, return_index=True)[1]
    different = np.bincount(rows[firsts], minlength=len(keys)) / counts.sum(axis=1)
    players = np.column_stack(np.divmod(keys, MAX_PLAYERS))
    return Tallies(players, np.full(len(keys), paired), counts, different.round(12))


@functools.lru_cache(2 * MAX_PLAYERS)
def _tidy(name: str) -> str:
    """Empty if it only marks an unknown player, as "?" does."""
    tidied = " ".join(unicodedata.normalize("NFC", name).split())
    return tidied if tidied.strip("?- ") else ""


def _is_from_a_match(record: GameRecord) -> bool:
    """Only our own matches state an opening's length or the players' thinking time."""
    return bool(record.opening_plies or any(record.seconds))


def _occasion(record: GameRecord) -> tuple[str, ...]:
    """Its date and round, without punctuation. Each is empty if it is not known."""
    if not record.tags:
        return ()
    tags = {name.lower(): value for name, value in record.tags.items()}
    return tuple("".join(filter(str.isalnum, str(tags.get(name, "")))) for name in _OCCASION)
