"""What all the environments do alike: options, forfeit warnings and rendering."""

import contextlib
import sys
import warnings
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from uttt_env.errors import IllegalMoveWarning, check_choice
from uttt_env.games.description import Game
from uttt_env.games.position import Position, check_playable
from uttt_env.render import board_picture, text
from uttt_env.render.canvas import Canvas, Pictured
from uttt_env.render.view import View

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 2}


def check_render_mode(mode: str | None) -> str | None:
    return None if mode is None else check_choice("render mode", mode, METADATA["render_modes"])


def must_be_legal(on_illegal: str) -> bool:
    return check_choice("on_illegal value", on_illegal, ("forfeit", "raise")) == "raise"


def start_from(options: dict[str, Any] | None, game: Game) -> Position | None:
    """The position in `reset`'s options. Other options are ignored, as the APIs require."""
    position = (options or {}).get("position")
    return None if position is None else check_playable(position, game)


def reset_needed(reason: str) -> Exception:
    return ResetNeeded(f"{reason}: call reset() first.")


def warn_of_forfeit() -> None:
    """The text never varies, so that Python's filter shows it once and remembers only one."""
    warnings.warn(
        "An illegal move forfeited a game. Choose only actions that the action mask allows (with "
        "Stable-Baselines3, use the maskable policies and callbacks of sb3-contrib). "
        "on_illegal='raise' names the move.",
        IllegalMoveWarning,
        stacklevel=3,
    )


def notebook_shell() -> Any:
    """The IPython shell, if this is a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


class ShowsItsBoard(Pictured):
    """An environment that is its board at a prompt and in a notebook. `str` stays its name."""

    render_mode: str | None
    _display = ((0, 0), "")  # which environment drew in which run of a cell, and that picture's id

    def _view(self) -> View:
        """Before the first reset, it raises ResetNeeded."""
        raise NotImplementedError

    def render(self) -> Any:
        return self._render(self._view())

    def _render(self, view: View) -> str | np.ndarray | None:
        """In a notebook, `human` redraws one picture for each run of a cell."""
        if self.render_mode == "ansi":
            return text.draw(view)
        if self.render_mode == "rgb_array":
            return board_picture.draw(view).rgb()
        if self.render_mode is None:
            warnings.warn("render() does nothing unless render_mode is set.", stacklevel=3)
        elif (shell := notebook_shell()) is None:
            print(text.draw(view), end="\n\n")
        else:
            from IPython.display import display

            picture, run = board_picture.draw(view), (id(self), shell.execution_count)
            if self._display[0] == run:
                display(picture, display_id=self._display[1], update=True)
            else:
                self._display = run, display(picture, display_id=True).display_id
        return None

    def _picture(self) -> Canvas | None:
        with contextlib.suppress(ResetNeeded):
            return board_picture.draw(self._view())
        return None

    def __repr__(self) -> str:
        with contextlib.suppress(ResetNeeded):
            return f"{self}\n{text.draw(self._view())}"
        return str(self)
