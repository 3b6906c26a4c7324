"""The games that each player can learn most from: one loss, and one of each kind of forfeit."""

import re
from collections import Counter
from dataclasses import dataclass, field

from uttt_env.games.record import GameRecord

_EXCEPTION = re.compile(r"(raised [\w.]+).*?( \([^()]*, line \d+\))?", re.DOTALL)
_PARTICULARS = re.compile(
    r"(?<=timed out) after \S+ s|(?<=much memory): \S+ MB|(?<=illegal move).*"
)


def cause_of(reason: str) -> str:
    """A forfeit's reason without what differs each time that one bug strikes."""
    if exception := _EXCEPTION.fullmatch(reason):
        return exception[1] + (exception[2] or "")
    return _PARTICULARS.sub("", reason)


@dataclass
class Losses:
    """One player's."""

    game: GameRecord | None = None  # the first that it lost other than by forfeit
    forfeits: Counter[str] = field(default_factory=Counter)  # by cause
    examples: dict[str, GameRecord] = field(default_factory=dict)  # the first game of each cause

    def add(self, record: GameRecord) -> None:
        if record.ending == "forfeit":
            cause = cause_of(record.reason)
            self.forfeits[cause] += 1
            self.examples.setdefault(cause, record)
        elif self.game is None:
            self.game = record
