"""The games that each player can learn most from: one loss, and one of each kind of forfeit."""

import re
from collections import Counter
from dataclasses import dataclass, field

from baselines.reports.report import Board, Code, Part
from baselines.reports.viewer import Replay, replay_of
from uttt_env.games.position import view_of
from uttt_env.games.record import GameRecord
from uttt_env.render import board_picture
from uttt_env.render.plain_text import shortened

_MOST_CAUSES = 20
_EXCEPTION = re.compile(r"(raised [\w.]+).*?( \([^()]*, line \d+\))?", re.DOTALL)
_PARTICULARS = re.compile(
    r"(?<=timed out) after \S+ s|(?<=much memory): \S+ MB|(?<=illegal move).*"
)
_FUNCTION = re.compile(r'(?m)^  File "(.*)", line \d+, in (.*)')


def _traceback(record: GameRecord) -> str:
    """That of a forfeit, if it has one; or else whatever the loser said instead of a move."""
    return record.comments.get(len(record.moves), "")


def _cause(record: GameRecord) -> str:
    """A forfeit's reason without what differs each time that one bug strikes."""
    if exception := _EXCEPTION.fullmatch(record.reason):
        return exception[1] + (exception[2] or "")
    innermost = _FUNCTION.findall(_traceback(record))[-1:]  # A loop is seen on any of its lines.
    return f"{_PARTICULARS.sub('', record.reason)} {innermost}"


@dataclass
class Losses:
    """One player's."""

    game: GameRecord | None = None  # the first that it lost other than by forfeit
    forfeits: Counter[str] = field(default_factory=Counter)  # by cause
    examples: dict[str, GameRecord] = field(default_factory=dict)  # the first game of each cause

    def add(self, record: GameRecord) -> None:
        if record.ending == "forfeit":
            cause = _cause(record)
            self.forfeits[cause] += 1
            self.examples.setdefault(cause, record)
        elif self.game is None:
            self.game = record

    def parts(self) -> list[Part]:
        """For a report: each cause of its forfeits, with a traceback and a position."""
        parts: list[Part] = []
        for number, (cause, count) in enumerate(self.forfeits.most_common(_MOST_CAUSES), 1):
            record, games = self.examples[cause], "1 game" if count == 1 else f"{count:,} games"
            parts.append(f"Forfeit {number}, in {games}: {record.reason or 'no reason is given'}")
            if traceback := _traceback(record):
                parts.append(Code(traceback))
            position = record.position()
            where = f"It was to move here, against {_winner(record)}. To try this position:"
            parts += [Board(board_picture.draw(view_of(position)), where), Code(repr(position))]
        if (others := len(self.forfeits) - _MOST_CAUSES) > 0:
            parts.append(f"Its other forfeits have {others:,} more causes.")
        return parts

    def replays(self) -> list[Replay]:
        """A forfeited game opens at its end."""
        replays = []
        if self.game:
            replays.append(replay_of(self.game)._replace(label=f"A loss to {_winner(self.game)}"))
        for number, (cause, _) in enumerate(self.forfeits.most_common(_MOST_CAUSES), 1):
            replay = replay_of(record := self.examples[cause])
            label = f"Forfeit {number}, against {_winner(record)}"
            replays.append(replay._replace(label=label, opens_at=len(replay.frames) - 1))
        return replays


def _winner(record: GameRecord) -> str:
    return shortened(record.players[record.winner or 0], 40)
