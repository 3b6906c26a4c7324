"""The widgets. Python draws every picture; the scripts only show it and report clicks."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from baselines.arena.analysis.review import Review
from baselines.play.human_game import HumanGame
from uttt_env.errors import InputError
from uttt_env.games.position import Position, view_of
from uttt_env.games.record import GameRecord, views_of
from uttt_env.render import board_picture
from uttt_env.threads import Workers, raise_if_cancelled


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


class PlayWidget(anywidget.AnyWidget):
    _esm, _css = _asset("play.js"), _asset("widgets.css")
    picture = traitlets.Unicode().tag(sync=True)
    message = traitlets.Unicode().tag(sync=True)
    targets: Any = traitlets.List().tag(sync=True)  # the moves that can be clicked now

    def __init__(self, human_game: HumanGame) -> None:
        super().__init__()
        self._human_game, self._guard = human_game, threading.RLock()
        self._thinker = Workers(1, in_background=True)  # It runs the latest search.
        self.on_msg(lambda _, content, __: self._handle(content))
        self._show()

    @property
    def position(self) -> Position:
        return self._human_game.position

    @property
    def record(self) -> GameRecord:
        return self._human_game.record()

    def _handle(self, request: dict[str, Any]) -> None:
        human_game = self._human_game
        with self._guard:
            try:
                if request["do"] == "hint" and human_game.is_my_turn:
                    self._in_background(human_game.hint, self._show)
                elif request["do"] == "play" and human_game.is_my_turn:
                    self._play(request["action"])
                elif request["do"] in ("undo", "restart"):
                    getattr(human_game, request["do"])()
                    self._show()
            except InputError as error:
                self.message = str(error)

    def _play(self, action: int) -> None:
        self._human_game.position = self.position.play(action)
        self._show()

    def _show(self, hint: int | None = None) -> None:
        human_game, at = self._human_game, self.position
        view = view_of(at)
        self._thinker.stop()
        heat = {hint: (1.0, ["hint"])} if hint is not None and hint in view.playable else None
        with self.hold_sync():
            self.picture = board_picture.draw(view, heat).svg()
            self.targets = [
                {"action": a, "name": at.action_name(a), "box": board_picture.cell_box(view, a)}
                for a in (at.legal_actions() if human_game.is_my_turn else ())
            ]
            if human_game.is_my_turn:
                self.message = "Your move." if hint is None else f"Try {at.action_name(hint)}."
            else:
                self.message = (
                    human_game.verdict() if at.is_over else f"{human_game.opponent} is thinking..."
                )
        if not at.is_over and not human_game.is_my_turn:
            self._in_background(human_game.reply, self._play)

    def _in_background(self, think: Callable[[Position], int], then: Callable[[int], None]) -> None:
        """Think on a thread, so that the kernel stays free. Any change to the board cancels it."""

        def work(at: Position) -> None:
            try:
                action = think(at)
                with self._guard:
                    raise_if_cancelled()
                    then(action)
            except Exception as error:  # Nobody would see a thread's traceback.
                self.message = f"{type(error).__name__}: {error}"

        self._thinker.stop()
        self._thinker = Workers(1, in_background=True)
        self._thinker.submit(work, self.position)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return _with_picture(super()._repr_mimebundle_(**options), self.picture)


class ReplayWidget(anywidget.AnyWidget):
    _esm, _css = _asset("replay.js"), _asset("widgets.css")
    ply = traitlets.Int().tag(sync=True)
    last_ply = traitlets.Int().tag(sync=True)
    picture = traitlets.Unicode().tag(sync=True)
    graph = traitlets.Unicode().tag(sync=True)

    def __init__(self, record: GameRecord, findings: Review | None) -> None:
        super().__init__(last_ply=len(record.moves))
        self._views, self._findings = views_of(record), findings
        self.observe(lambda _: self._show(), "ply")
        self.ply = self.last_ply
        self._show()

    def _show(self) -> None:
        ply = min(max(self.ply, 0), self.last_ply)
        with self.hold_sync():
            self.picture = board_picture.draw(self._views[ply]).svg()
            self.graph = self._findings._chart().canvas(420, ply).svg() if self._findings else ""

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return _with_picture(super()._repr_mimebundle_(**options), self.picture)


def _with_picture(bundle: Any, picture: str) -> Any:
    """Where widgets cannot run, as on a repository page, a saved notebook shows the board."""
    data, metadata = bundle
    return {**data, "text/plain": "<widget>", "image/svg+xml": picture}, metadata
