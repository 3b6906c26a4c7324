"""The compiled functions that a game may give the baselines, in three independent sets.

A game registers each function for the class of its state, as it does its rules.
"""

from typing import Any

from uttt_env.kernels.bits import ZERO
from uttt_env.kernels.jit import Bits, Index, State, generic

# For minimax


@generic
def heuristic(state: State) -> Index:
    """How good an unfinished game looks for the player to move. 100 is a clear lead."""


@heuristic.register(object)
def _no_heuristic(state: State) -> Index:
    return 0


# For the solver. A *score* is the final result for the player to move. A *summary* is one word in
# which a game can carry, from move to move, facts that would be slow to work out afresh.

TOP_SCORE = 64  # Scores lie from minus this to this.
UNFINISHED = 127  # in place of a bound, from a search that has not found one


@generic
def open_cells(state: State) -> Bits:
    """The cells that can still be played in. The cost of a search grows with them."""


@generic
def table_thresholds(state: State) -> Any:
    """The fewest open cells at which it pays to look up a position, and to look up its children."""


@generic
def table_key(state: State) -> Any:
    """Three words that differ for any two positions whose futures differ."""


@generic
def summarise(state: State) -> Bits:
    """A position's summary."""


@generic
def summary_after(state: State, summary: Bits, move: Bits, after: State) -> Bits:
    """The summary of `after`, which `move` leads to."""


@generic
def quick_bounds(state: State, summary: Bits) -> Any:
    """A lower and an upper bound on the score, at a glance. They meet in a finished game."""


@generic
def leaf_bound(state: State, beta: Index) -> Index:
    """A bound on the right side of `beta` from the game's own search of its last few moves.

    It is UNFINISHED in a position that is too far from the end for that search.
    """


@generic
def order_key(state: State, summary: Bits, move: Bits, after: State, next_summary: Bits) -> Bits:
    """Move ordering: a number above 0. The move with the smallest one is tried first."""


# A game needs no summary, and no search of its own.
summarise.register(object)(lambda state: ZERO)
summary_after.register(object)(lambda state, summary, move, after: ZERO)
leaf_bound.register(object)(lambda state, beta: UNFINISHED)


# For the built-in network


@generic
def input_bits(state: State) -> Any:
    """A tuple of words: the inputs that are on."""


@generic
def rich_input_bits(state: State, words: Any) -> Any:
    """`words`, which `input_bits` gave, and after them those that only the rich network has."""


@generic
def move_kind(state: State, words: Any, move: Bits, after: State) -> Bits:
    """A number below 1,024 for what a move does. Each kind has a learned bias on the policy."""


@generic
def is_cornered(state: State) -> Any:
    """A quick guess at whether every move might lose at once, and is worth checking for that."""
