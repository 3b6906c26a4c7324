"""A list of shapes that becomes SVG or pixels, so that each picture is described once.

Every picture paints its own background, and so reads the same on light and dark pages.
"""

import functools
import html
import io
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

PAPER, INK, FAINT, GRID = "#fbfaf6", "#22262b", "#6d747d", "#d3d0c7"
BLUE, RED, GOLD = "#1f63c6", "#cf3a2f", "#f2b705"
_OVERSAMPLING = 2
_PALETTE_SIZE = 64  # colours in a compact PNG
Anchor = Literal["start", "middle", "end"]
Point = tuple[float, float]


def blend(colour: str, other: str, share: float) -> str:
    """`colour` with a share of `other` mixed in."""
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


@functools.cache
def _font(size: float) -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(size)


class Pictured:
    """Something that a notebook draws. It offers a PNG beside the SVG, because JupyterLab shows
    no SVG from a notebook that is not trusted, as every fresh clone is."""

    __slots__ = ()

    def _picture(self) -> "Canvas | None":
        """None if there is nothing to draw yet."""
        raise NotImplementedError

    def _repr_svg_(self) -> str | None:
        picture = self._picture()
        return None if picture is None else picture.svg()

    def _repr_png_(self) -> bytes | None:
        picture = self._picture()
        return None if picture is None else picture.compact_png()


class Canvas(Pictured):
    """A picture. It draws itself as the last line of a notebook cell."""

    def __init__(self, width: int, height: int, label: str) -> None:
        self.width, self.height, self.label = width, height, label
        self._shapes: list[tuple[Any, ...]] = []
        self.rectangle(0, 0, width, height, PAPER)

    def rectangle(self, x: float, y: float, width: float, height: float, fill: str) -> None:
        self._shapes.append(("rectangle", x, y, width, height, fill))

    def circle(self, x: float, y: float, radius: float, colour: str, ring: float = 0) -> None:
        """A disc, or a ring of width `ring`."""
        self._shapes.append(("circle", x, y, radius, colour, ring))

    def line(self, points: Sequence[Point], colour: str, width: float = 1) -> None:
        self._shapes.append(("line", points, colour, width))

    def text(
        self,
        x: float,
        y: float,
        words: str,
        size: float = 12,
        colour: str = INK,
        anchor: Anchor = "middle",
    ) -> None:
        """Text centred on the height `y`."""
        self._shapes.append(("text", x, y, words, size, colour, anchor))

    def paste(self, other: "Canvas", left: float, top: float) -> None:
        """Draw another picture on this one."""
        for shape in other._shapes:
            match shape:
                case "line", points, *rest:
                    self._shapes.append(("line", [(x + left, y + top) for x, y in points], *rest))
                case kind, x, y, *rest:
                    self._shapes.append((kind, x + left, y + top, *rest))

    def svg(self) -> str:
        """The picture as an SVG document."""
        return "".join(self.svg_parts())

    def svg_parts(self) -> list[str]:
        """The opening tag, an element for each shape from the back to the front, and the end."""
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{self.height}" '
            f'viewBox="0 0 {self.width} {self.height}" font-family="sans-serif" role="img" '
            f'aria-label="{html.escape(self.label)}">'
        ]
        for shape in self._shapes:
            match shape:
                case "rectangle", x, y, width, height, fill:
                    box = f'x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}"'
                    parts.append(f'<rect {box} fill="{fill}"/>')
                case "circle", x, y, radius, colour, ring:
                    paint = _stroke(colour, ring) if ring else f'fill="{colour}"'
                    parts.append(f'<circle cx="{x:g}" cy="{y:g}" r="{radius:g}" {paint}/>')
                case "line", points, colour, width:
                    path = " ".join(f"{x:.4g},{y:.4g}" for x, y in points)
                    parts.append(f'<polyline points="{path}" {_stroke(colour, width)}/>')
                case "text", x, y, words, size, colour, anchor:
                    parts.append(
                        f'<text x="{x:g}" y="{y + 0.35 * size:g}" font-size="{size:g}" '
                        f'fill="{colour}" text-anchor="{anchor}">{html.escape(words)}</text>'
                    )
        return [*parts, "</svg>"]

    def image(self, scale: int = 1) -> "Image":
        """The picture as a Pillow image, with `scale` pixels to each of its own."""
        from PIL import Image, ImageDraw

        k = scale * _OVERSAMPLING
        image = Image.new("RGB", (self.width * k, self.height * k))
        pen = ImageDraw.Draw(image)
        for shape in self._shapes:
            match shape:
                case "rectangle", x, y, width, height, fill:
                    pen.rectangle((x * k, y * k, (x + width) * k, (y + height) * k), fill)
                case "circle", x, y, radius, colour, ring:
                    reach = radius + ring / 2
                    box = [k * v for v in (x - reach, y - reach, x + reach, y + reach)]
                    pen.ellipse(box, None if ring else colour, colour, math.ceil(ring * k))
                case "line", points, colour, width:
                    pen.line([(x * k, y * k) for x, y in points], colour, round(width * k), "curve")
                case "text", x, y, words, size, colour, anchor:
                    side = {"start": "l", "middle": "m", "end": "r"}[anchor]
                    pen.text((x * k, y * k), words, colour, _font(size * k), side + "m")
        return image.reduce(_OVERSAMPLING)

    def rgb(self) -> np.ndarray:
        """The picture as a (height, width, 3) uint8 array."""
        return np.array(self.image())

    def png(self) -> bytes:
        """The picture as the content of a PNG file."""
        buffer = io.BytesIO()
        self.image().save(buffer, "PNG")
        return buffer.getvalue()

    def compact_png(self, scale: int = 1) -> bytes:
        """A PNG of few colours, and a third of the size, to be stored in a notebook."""
        from PIL import Image

        # Half of the palette keeps the large areas exact, and the rest is for smooth edges.
        image, half = self.image(scale), _PALETTE_SIZE // 2
        pixels = np.array(image.convert("RGBA")).view(np.uint32)[..., 0]
        packed, places, counts = np.unique(pixels, return_inverse=True, return_counts=True)
        colours = packed.view(np.uint8).reshape(-1, 4)[:, :3].astype(int)
        spread = image.quantize(half, Image.Quantize.MAXCOVERAGE).getpalette() or []
        palette = np.vstack(
            [colours[np.argsort(-counts)[:half]], np.reshape(spread, (-1, 3))[:half]]
        )
        nearest = np.square(colours[:, None] - palette).sum(axis=2).argmin(axis=1).astype(np.uint8)
        compact, buffer = Image.fromarray(nearest[places].reshape(pixels.shape)), io.BytesIO()
        compact.putpalette(palette.ravel().tolist())
        compact.save(buffer, "PNG")
        return buffer.getvalue()

    def _picture(self) -> "Canvas":
        return self

    def __repr__(self) -> str:
        return f"<picture: {self.label}>"


def _stroke(colour: str, width: float) -> str:
    return f'fill="none" stroke="{colour}" stroke-width="{width:g}"'
