"""A board and a replay. Python draws every picture; the scripts show it and report clicks.

A widget lasts only as long as its kernel. So it is displayed with a second output, a still picture
that follows it, and that is what a saved notebook shows. A running widget hides its still.
"""

import threading
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import anywidget
import traitlets
from IPython.display import display, update_display

from baselines.analysis.review import review, reviewed_replay
from baselines.play.human_game import HumanGame
from baselines.reports import page, viewer
from baselines.reports.report import Board, Report
from baselines.reports.viewer import Replay, encode
from uttt_env.errors import InputError
from uttt_env.games.position import Position, view_of
from uttt_env.games.record import GameRecord
from uttt_env.render import board_picture
from uttt_env.render.canvas import Canvas
from uttt_env.threads import Workers, raise_if_cancelled

Answer = TypeVar("Answer")
# Where a widget's kernel has gone, JupyterLab writes a bare line of text: "model not found".
_HIDE_MISSING_WIDGET = (
    "<style>.jp-OutputArea-child:has(+ * .uttt-still) > .jupyter-widgets:not(:has(*))"
    "{display:none}</style>"
)


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _script(name: str) -> str:
    """A widget's module, with the scripts that it builds on."""
    return "\n".join([viewer.asset("viewer.js"), _asset("widget.js"), _asset(name)])


class _WidgetWithStill(anywidget.AnyWidget):
    _css = viewer.asset("viewer.css") + _asset("widget.css")
    widget_id = traitlets.Unicode().tag(sync=True)
    still: Any = traitlets.Dict().tag(sync=True)  # the second output, for a page that was reloaded

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.widget_id = self.model_id or uuid.uuid4().hex
        self._is_displayed = False
        self._guard = threading.RLock()  # for whatever changes on another thread

    def _still(self) -> tuple[Sequence[Canvas], str]:
        """The pictures to keep, and what to say under them."""
        raise NotImplementedError

    def _still_output(self) -> dict[str, str]:
        pictures, caption = self._still()
        title, boards = "A still picture. Run the cell to use it.", [Board(p, "") for p in pictures]
        block = page.notebook_block(Report(title=title, verdict=[caption], notes=boards))
        classes = f"uttt-still uttt-still-{self.widget_id}"
        return {
            "text/html": f'<div class="{classes}">{block}</div>{_HIDE_MISSING_WIDGET}',
            "text/plain": caption,
        }

    def _update_still(self) -> None:
        if self._is_displayed:
            self.still = self._still_output()
            update_display(self.still, raw=True, display_id=self.widget_id)

    def _ipython_display_(self) -> None:
        data, metadata = self._repr_mimebundle_() or ({}, {})
        with self._guard:
            self.still = self._still_output()
            display({**data, "text/plain": ""}, metadata=metadata, raw=True)
            display(self.still, raw=True, display_id=self.widget_id)
            self._is_displayed = True

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._still()[1]}>"


class ReplayWidget(_WidgetWithStill):
    _esm = _script("replay.js")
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


class PlayWidget(_WidgetWithStill):
    _esm = _script("play.js")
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
            number = f"Game {human_game.number}. " if human_game.number > 1 else ""
            self.sides = number + human_game.sides()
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
