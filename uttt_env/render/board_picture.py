"""Pictures of boards: a position with any cells coloured, and an observation's planes."""

from collections.abc import Mapping, Sequence

import numpy as np

from uttt_env.render.canvas import BLUE, FAINT, GOLD, GRID, INK, PAPER, RED, Canvas, blend
from uttt_env.render.view import View

MARGIN = 24
_SMALLEST_CELL, _SMALLEST_BOARD = 36, 288  # A narrower picture has no room for a heat map's key.
_FELT, _FELT_LINE, _PLAYABLE = "#2f8a57", "#1d5a38", "#dff2d8"
# From blue through pink to orange. None is like a disc, an empty cell or the last move.
_COLD, _MILD, _HOT = "#7aa5f0", "#e8c4d4", "#ff6f24"
_MARK_COLOURS = (BLUE, RED, FAINT)
Heat = Mapping[int, tuple[float, Sequence[str]]]  # for a cell: a strength from 0 to 1, and labels


def heat_colour(strength: float) -> str:
    if strength < 0.5:
        return blend(_COLD, _MILD, 2 * strength)
    return blend(_MILD, _HOT, 2 * strength - 1)


def _pitch(view: View) -> int:
    """The width of a cell."""
    return max(_SMALLEST_CELL, _SMALLEST_BOARD // view.side)


def draw(view: View, heat: Heat | None = None) -> Canvas:
    pitch = _pitch(view)
    size = view.side * pitch
    canvas = Canvas(size + 2 * MARGIN - 12, size + 2 * MARGIN + 4, view.caption)
    discs, heat = view.pieces == "discs", heat or {}

    def centre(cell: int) -> tuple[float, float]:
        return MARGIN + (cell % view.side + 0.5) * pitch, MARGIN + (cell // view.side + 0.5) * pitch

    def tint(cell: int, colour: str) -> None:
        x, y = centre(cell)
        canvas.rectangle(x - pitch / 2, y - pitch / 2, pitch, pitch, colour)

    canvas.rectangle(MARGIN, MARGIN, size, size, _FELT if discs else "#ffffff")
    _draw_won_blocks(canvas, view)
    if view.last is not None:
        tint(view.last, GOLD if discs else blend(GOLD, PAPER, 0.5))
    for cell in dict.fromkeys([*view.playable, *heat]):
        if cell in heat:
            tint(cell, heat_colour(heat[cell][0]))
        elif discs:
            canvas.circle(*centre(cell), 4, _PLAYABLE)
        else:
            tint(cell, _PLAYABLE)
    _draw_grid(canvas, view)

    for cell, owner in enumerate(view.owners):
        if owner >= 0 and discs:
            canvas.circle(*centre(cell), 0.42 * pitch, ("#15181b", "#f7f7f2")[owner])
        elif owner >= 0:
            _draw_mark(
                canvas, *centre(cell), 0.25 * pitch, owner, _MARK_COLOURS[owner], pitch // 12
            )
    type_size = min(11 * pitch // _SMALLEST_CELL, 16)
    for cell, (_, labels) in heat.items():
        x, y = centre(cell)
        for line, label in enumerate(labels):
            canvas.text(x, y + (type_size + 2) * (line - (len(labels) - 1) / 2), label, type_size)
    caption_size = min(13, 1.75 * canvas.width / max(1, len(view.caption)))
    canvas.text(canvas.width / 2, MARGIN + size + 14, view.caption, caption_size)
    return canvas


def cell_box(view: View, cell: int) -> tuple[int, int, int] | None:
    """A cell's left, top and size in the picture; None for an action that is no cell."""
    (row, column), pitch = divmod(cell, view.side), _pitch(view)
    return (MARGIN + column * pitch, MARGIN + row * pitch, pitch) if row < view.side else None


def _draw_mark(
    canvas: Canvas, x: float, y: float, reach: float, player: int, colour: str, width: float
) -> None:
    if player == 1:
        canvas.circle(x, y, reach * 1.1, colour, width)
    else:
        for slope in (reach, -reach):
            canvas.line([(x - reach, y - slope), (x + reach, y + slope)], colour, width)


def _draw_won_blocks(canvas: Canvas, view: View) -> None:
    span, across = view.block * _pitch(view), view.side // view.block
    for block, owner in enumerate(view.block_owners):
        if owner < 0:
            continue
        x, y = MARGIN + block % across * span, MARGIN + block // across * span
        canvas.rectangle(x, y, span, span, blend(PAPER, _MARK_COLOURS[owner], 0.16))
        if owner < 2:
            colour = blend(PAPER, _MARK_COLOURS[owner], 0.4)
            _draw_mark(canvas, x + span / 2, y + span / 2, 0.36 * span, owner, colour, 12)


def _draw_grid(canvas: Canvas, view: View) -> None:
    pitch = _pitch(view)
    end, thin = MARGIN + view.side * pitch, _FELT_LINE if view.pieces == "discs" else GRID
    for every, colour, width in ((1, thin, 1), (view.block, INK, 2)):
        for at in range(MARGIN, end + 1, every * pitch):
            canvas.line([(at, MARGIN), (at, end)], colour, width)
            canvas.line([(MARGIN, at), (end, at)], colour, width)
    for i in range(view.side):
        middle = MARGIN + (i + 0.5) * pitch
        canvas.text(middle, MARGIN / 2, chr(ord("a") + i), colour=FAINT)
        canvas.text(MARGIN / 2, middle, str(i + 1), colour=FAINT)


def draw_planes(observation: np.ndarray, names: Sequence[str], block: int) -> Canvas:
    gap, side = 14, len(observation)
    cell = max(12, 96 // side)
    span = side * cell
    canvas = Canvas(gap + len(names) * (span + gap), span + 2 * gap + 14, "observation planes")
    for plane, name in enumerate(names):
        left, top = gap + plane * (span + gap), 2 * gap
        canvas.text(left + span / 2, gap, f"{plane}: {name}")
        canvas.rectangle(left, top, span, span, "#ffffff")
        for row, column in np.argwhere(observation[:, :, plane]):
            canvas.rectangle(left + column * cell, top + row * cell, cell, cell, BLUE)
        for every, colour in ((1, GRID), (block, FAINT)):
            for at in range(0, span + 1, every * cell):
                canvas.line([(left + at, top), (left + at, top + span)], colour)
                canvas.line([(left, top + at), (left + span, top + at)], colour)
    return canvas
