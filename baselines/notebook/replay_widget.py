"""A game to step through."""

from collections.abc import Sequence
from typing import Any

import traitlets

from baselines.notebook.widget import WidgetWithStill, script
from baselines.reports.viewer import Replay, encode
from uttt_env.games.record import GameRecord
from uttt_env.render.canvas import Canvas


class ReplayWidget(WidgetWithStill):
    _esm = script("replay.js")
    ply = traitlets.Int().tag(sync=True)
    games: Any = traitlets.Dict().tag(sync=True)  # for the viewer

    def __init__(self, record: GameRecord, replay: Replay) -> None:
        self.record, self._replay, self.last_ply = record, replay, len(replay.frames) - 1
        super().__init__(games=encode([replay]), ply=self.last_ply)
        self.observe(lambda _: self._update_still(), "ply")

    @traitlets.validate("ply")
    def _within_the_game(self, proposal: Any) -> int:
        return min(max(proposal["value"], 0), self.last_ply)

    def _still(self) -> tuple[Sequence[Canvas], str]:
        frame = self._replay.frames[self.ply]
        place = f"{self._replay.players}, move {self.ply} of {self.last_ply}."
        return frame.pictures, f"{place} {frame.comment}"
