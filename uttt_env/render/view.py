"""What a drawing of a position shows."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class View:
    side: int
    block: int  # cells along an edge of a block
    pieces: Literal["marks", "discs"]
    owners: list[int]  # for each cell: 0, 1, or -1 if empty
    block_owners: list[int]  # for each block: 0, 1, 2 if drawn, or -1 if open
    playable: list[int]
    last: int | None
    caption: str
