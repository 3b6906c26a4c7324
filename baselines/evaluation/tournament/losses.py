"""The games that each player can learn most from: one loss, and one of each kind of forfeit."""

import re
from collections import Counter
from dataclasses import dataclass, field

from uttt_env.games.record import GameRecord

_EXCEPTION = re.compile(r"(raised [\w.]+).*?( \([^()]*, line \d+\))?", re.DOTALL)
_PARTICULARS = re.compile(
    r"(?<=timed out) after \S+ s|(?<=much memory): \S+ MB|(?<=illegal move).*"
)
_FUNCTION = re.compile(r'(?m)^  File "(.*)", line \d+, in (.*)')


def traceback_of(record: GameRecord) -> str:
    """That of a forfeit, if it has one; or else whatever the loser said instead of a move."""
    return record.comments.get(len(record.moves), "")


def cause_of(record: GameRecord) -> str:
    """A forfeit's reason without what differs each time that one bug strikes."""
    if exception := _EXCEPTION.fullmatch(record.reason):
        return exception[1] + (exception[2] or "")
    innermost = _FUNCTION.findall(traceback_of(record))[-1:]  # A loop is seen on any of its lines.
    return f"{_PARTICULARS.sub('', record.reason)} {innermost}"


@dataclass
class Losses:
    """One player's."""

    game: GameRecord | None = None  # the first that it lost other than by forfeit
    forfeits: Counter[str] = field(default_factory=Counter)  # by cause
    examples: dict[str, GameRecord] = field(default_factory=dict)  # the first game of each cause

    def add(self, record: GameRecord) -> None:
        if record.ending == "forfeit":
            cause = cause_of(record)
            self.forfeits[cause] += 1
            self.examples.setdefault(cause, record)
        elif self.game is None:
            self.game = record
