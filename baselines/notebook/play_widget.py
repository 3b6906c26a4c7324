"""A board to play on."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import traitlets

from baselines.analysis.review import review
from baselines.analysis.reviewed_game import reviewed_replay
from baselines.notebook.widget import WidgetWithStill, script
from baselines.play.human_game import HumanGame
from baselines.reports.viewer import encode
from uttt_env.errors import InputError
from uttt_env.games.position import Position, view_of
from uttt_env.games.record import GameRecord
from uttt_env.render import board_picture
from uttt_env.render.canvas import Canvas
from uttt_env.threads import Workers, raise_if_cancelled

Answer = TypeVar("Answer")


class PlayWidget(WidgetWithStill):
    _esm = script("play.js")
    sides = traitlets.Unicode().tag(sync=True)
    picture = traitlets.Unicode().tag(sync=True)
    message = traitlets.Unicode().tag(sync=True)
    targets: Any = traitlets.List().tag(sync=True)  # the moves that can be clicked now
    reviewed: Any = traitlets.Dict().tag(sync=True)  # for the viewer; empty while the board shows
    answers = traitlets.Int().tag(sync=True)  # how many requests have been heard

    def __init__(self, human_game: HumanGame) -> None:
        self._human_game = human_game
        self._thinker = Workers(1, in_background=True)  # It runs the latest search.
        super().__init__()
        self.on_msg(lambda _, content, __: self._handle(content))
        self._show()

    @property
    def position(self) -> Position:
        return self._human_game.position

    @property
    def record(self) -> GameRecord:
        return self._human_game.record()

    @property
    def records(self) -> list[GameRecord]:
        return self._human_game.finished

    def _handle(self, request: dict[str, Any]) -> None:
        human_game, task = self._human_game, request["do"]
        with self._guard, self.hold_sync():
            self.answers += 1
            try:
                # A click that was meant for an earlier board is dropped.
                if task == "play" and request["action"] in self._playable():
                    self._play(request["action"])
                elif task == "hint" and human_game.is_my_turn:
                    self.message = "Thinking…"
                    at = self.position
                    self._in_background(lambda: human_game.hint(at), self._show)
                elif task == "review":
                    self._review()
                elif task == "back":
                    self._show()
                elif task in ("undo", "restart"):
                    getattr(human_game, task)()
                    self._show()
                    self._update_still()
            except InputError as error:
                self.message = str(error)

    def _sides(self) -> str:
        number, sides = self._human_game.number, self._human_game.sides()
        return sides if number == 1 else f"Game {number}. {sides}"

    def _playable(self) -> list[int]:
        return self.position.legal_actions() if self._human_game.is_my_turn else []

    def _play(self, action: int) -> None:
        self._human_game.play(action)
        self._show()
        self._update_still()

    def _show(self, hint: int | None = None) -> None:
        """Draw the board, and if it is the opponent's turn, set it thinking."""
        human_game, at = self._human_game, self.position
        view = view_of(at)
        self._thinker.stop()
        heat = {hint: (1.0, ["hint"])} if hint is not None and hint in view.playable else None
        with self.hold_sync():
            self.reviewed = {}
            self.sides = self._sides()
            self.picture = board_picture.draw(view, heat).svg()
            self.targets = [
                {"action": a, "name": at.action_name(a), "box": board_picture.cell_box(view, a)}
                for a in self._playable()
            ]
            self.message = human_game.news() if hint is None else f"Try {at.action_name(hint)}."
        if not at.is_over and not human_game.is_my_turn:
            self._in_background(lambda: human_game.reply(at), self._play)

    def _review(self) -> None:
        record, seat, label = self.record, self._human_game.seat, self._human_game.label()
        if len(record.moves) <= seat:
            raise InputError("There is no move of yours to review.")

        def judge() -> dict[str, Any]:
            replay = reviewed_replay(review(record, side=seat))
            return encode([replay._replace(players=f"{label}: {replay.players}")])

        def show(reviewed: dict[str, Any]) -> None:
            with self.hold_sync():
                self.reviewed, self.message = reviewed, ""

        self.message = "Reviewing…"
        self._in_background(judge, show)

    def _in_background(self, think: Callable[[], Answer], then: Callable[[Answer], None]) -> None:
        """Think on a thread, so that the kernel stays free. Any change to the board cancels it."""

        def work(_: None) -> None:
            try:
                answer = think()
                with self._guard:
                    raise_if_cancelled()
                    then(answer)
            except Exception as error:  # Nobody would see a thread's traceback.
                self.message = f"{type(error).__name__}: {error}"

        self._thinker.stop()
        self._thinker = Workers(1, in_background=True)
        self._thinker.submit(work, None)

    def _still(self) -> tuple[Sequence[Canvas], str]:
        at = self.position
        result = f" {self._human_game.verdict()}" if at.is_over else ""
        return [board_picture.draw(view_of(at))], self.sides + result
