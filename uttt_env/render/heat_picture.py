"""A heat map: a board with a colour and numbers for each move, under a title and over a key."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from uttt_env.render import board_picture
from uttt_env.render.board_picture import MARGIN, heat_colour
from uttt_env.render.canvas import INK, Canvas, Point
from uttt_env.render.plain_text import printable, shortened
from uttt_env.render.view import View

_TITLE_HEIGHT, _KEY_ROW = 24, 17  # pixels
_KEY_STEPS, _STEP_WIDTH = 8, 7
_LONGEST_TITLE = 48


class Shading(NamedTuple):
    """What a heat map shows. The scale is fixed, so a colour means the same in every position."""

    strengths: np.ndarray  # for each action, from 0 to 1; NaN leaves its cell plain
    labels: Mapping[int, Sequence[str]]  # up to two short lines for a cell
    meaning: str  # of the colour
    note: str = ""  # a further line for the key
    ends: tuple[str, str] = ("no", "yes")  # what the strengths 0 and 1 stand for


class Outline(NamedTuple):
    """A move to mark."""

    action: int
    meaning: str
    is_corners: bool = False  # Corners tell a second move from the first.


def by_shares(shares: np.ndarray, meaning: str, values: np.ndarray | None = None) -> Shading:
    """Colour by each action's share, and label it with that and with any value."""
    labels = {action: [f"{share:.0%}"] for action, share in enumerate(shares)}
    note = ""
    for action, value in enumerate(() if values is None else values):
        if not np.isnan(value):
            labels[action].append(f"{value:.2f}")
            note = "Second number: the mover's expected score"
    # The square root keeps apart the small shares that many moves have.
    return Shading(np.sqrt(shares), labels, meaning, note, ends=("0%", "100%"))


def by_values(values: np.ndarray, meaning: str) -> Shading:
    """Colour by scores from 0 to 1. NaN stands for a move that has none."""
    known = np.flatnonzero(~np.isnan(values)).tolist()
    labels = {action: [f"{values[action]:.2f}"] for action in known}
    return Shading(values.clip(0, 1), labels, meaning, ends=("0", "1"))


def titled(board: Canvas, title: str, room_below: int = 0) -> Canvas:
    title = shortened(printable(title), _LONGEST_TITLE)
    height = _TITLE_HEIGHT + board.height + room_below
    canvas = Canvas(board.width, height, f"{title}. {board.label}")
    canvas.text(canvas.width / 2, 14, title, min(14, 1.75 * canvas.width / len(title)))
    canvas.paste(board, 0, _TITLE_HEIGHT)
    return canvas


def draw(view: View, title: str, shading: Shading, outlines: Sequence[Outline] = ()) -> Canvas:
    heat = {
        cell: (float(shading.strengths[cell]), shading.labels.get(cell, []))
        for cell in view.playable
        if not np.isnan(shading.strengths[cell])
    }
    board = board_picture.draw(view, heat)
    marked = [
        (each, box) for each in outlines if (box := board_picture.cell_box(view, each.action))
    ]
    for outline, (left, top, size) in marked:
        _draw_outline(board, (left + 1, top + 1), size - 2, outline.is_corners, width=3)

    canvas = titled(board, title, room_below=3 * _KEY_ROW + 6)
    y = _TITLE_HEIGHT + board.height + 6
    lowest, highest = shading.ends
    canvas.text(MARGIN + 18, y, lowest, 11, anchor="end")
    for step in range(_KEY_STEPS):
        colour = heat_colour(step / (_KEY_STEPS - 1))
        canvas.rectangle(MARGIN + 22 + step * _STEP_WIDTH, y - 6, _STEP_WIDTH, 12, colour)
    after_steps = MARGIN + 26 + _KEY_STEPS * _STEP_WIDTH
    canvas.text(after_steps, y, f"{highest}: {shading.meaning}", 11, anchor="start")
    y += _KEY_ROW
    for place, (outline, _) in enumerate(marked):
        left = MARGIN + 150 * place
        _draw_outline(canvas, (left + 1, y - 5), 11, outline.is_corners, width=2)
        canvas.text(left + 18, y, outline.meaning, 11, anchor="start")
    if shading.note:
        canvas.text(MARGIN, y + _KEY_ROW * bool(marked), shading.note, 11, anchor="start")
    return canvas


def _draw_outline(canvas: Canvas, corner: Point, size: int, is_corners: bool, width: int) -> None:
    """A square, or only its corners."""
    left, top = corner
    right, bottom = left + size, top + size
    if not is_corners:
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        canvas.line(corners + corners[:2], INK, width)
        return
    reach = 0.3 * size
    for x, across in ((left, reach), (right, -reach)):
        for y, down in ((top, reach), (bottom, -reach)):
            canvas.line([(x + across, y), (x, y), (x, y + down)], INK, width)
