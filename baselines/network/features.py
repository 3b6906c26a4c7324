"""What the network sees of a game: binary inputs, and a kind for each legal move.

A change to a game's inputs needs a new `name`, with the old one kept for stored weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from uttt_env.kernels.jit import Bits, State, generic

KINDS = 1024


@generic
def input_bits(state: State) -> Any:
    """A tuple of words: the inputs that are on."""


@generic
def move_kind(state: State, words: Any, move: Bits, after: State) -> Bits:
    """A number below KINDS for what a move does. Each kind has a learned bias on the policy."""


@generic
def is_cornered(state: State) -> Any:
    """A quick guess at whether every move might lose at once, and is worth checking for that."""


@dataclass(frozen=True)
class Inputs:
    """Where a game's inputs are among its words, to number them and to apply symmetries.

    A plane lists (bit, cell) pairs, counting bits through all the words. An input that is about a
    whole block names its centre cell; one that is about no place names None.
    """

    name: str
    planes: Sequence[Sequence[tuple[int, int | None]]]
