"""What all the environments do alike: options, forfeit warnings and rendering."""

import sys
import warnings
from typing import Any

import gymnasium
import numpy as np

from uttt_env.errors import IllegalMoveWarning, check_choice
from uttt_env.games.description import Game
from uttt_env.games.position import Position, check_playable
from uttt_env.render import board_picture, text
from uttt_env.render.canvas import Canvas, Pictured
from uttt_env.render.view import View

RENDER_MODES = ["ansi", "rgb_array", "human"]
RENDER_FPS = 2


def must_be_legal(on_illegal: str) -> bool:
    return check_choice("on_illegal value", on_illegal, ("forfeit", "raise")) == "raise"


def start_from(options: dict[str, Any] | None, game: Game) -> Position | None:
    """The position in `reset`'s options. Other options are ignored, as the APIs require."""
    position = (options or {}).get("position")
    return None if position is None else check_playable(position, game)


def reset_needed(reason: str) -> Exception:
    return gymnasium.error.ResetNeeded(f"{reason}: call reset() first.")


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

    def _current_view(self) -> View | None:
        """None before the first reset."""
        raise NotImplementedError

    def _picture(self) -> Canvas | None:
        view = self._current_view()
        return None if view is None else board_picture.draw(view)

    def __repr__(self) -> str:
        view = self._current_view()
        return str(self) if view is None else f"{self}\n{text.draw(view)}"


class Screen:
    """Renders in one mode. In a notebook, `human` redraws one picture for each cell run."""

    def __init__(self, mode: str | None) -> None:
        self.mode = mode if mode is None else check_choice("render mode", mode, RENDER_MODES)
        self._shown: tuple[int, Any] | None = None

    def __reduce__(self) -> Any:
        return Screen, (self.mode,)

    def render(self, view: View) -> str | np.ndarray | None:
        if self.mode == "ansi":
            return text.draw(view)
        if self.mode == "rgb_array":
            return board_picture.draw(view).rgb()
        if self.mode is None:
            warnings.warn("render() does nothing unless render_mode is set.", stacklevel=3)
        elif (shell := notebook_shell()) is None:
            print(text.draw(view), end="\n\n")
        elif self._shown and self._shown[0] == shell.execution_count:
            self._shown[1].update(board_picture.draw(view))
        else:
            from IPython.display import display

            self._shown = shell.execution_count, display(board_picture.draw(view), display_id=True)
        return None
