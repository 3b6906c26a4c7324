"""Games as animated GIFs."""

from collections.abc import Sequence
from pathlib import Path

from uttt_env.files import check_replaceable, replacing
from uttt_env.render import board_picture
from uttt_env.render.view import View

_LAST_FRAME_HOLD = 5  # times as long as the others


def save_gif(path: Path, views: Sequence[View], seconds: float) -> None:
    check_replaceable(path)
    first, *others = (board_picture.draw(view).image().quantize(64) for view in views)
    durations = [1000 * seconds] * len(others) + [1000 * seconds * _LAST_FRAME_HOLD]
    with replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
