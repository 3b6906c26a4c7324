"""What the rich network sees of Othello: how good each side's moves look, and lines of discs."""

from typing import Any, NamedTuple

from baselines.games.hooks import rich_input_bits
from baselines.games.othello.inputs import INPUTS, one_hot
from baselines.games.profile import Inputs
from uttt_env.kernels.bits import ONE, ZERO, lowest_bit, popcount, u64
from uttt_env.kernels.jit import Bits, inline
from uttt_env.kernels.othello import CORNERS, Othello, flips, neighbours, placements

_PATTERN_SQUARES = (
    (*range(8), 9, 14),  # an edge, with the two squares that give away its corners
    (0, 1, 2, 8, 9, 10, 16, 17, 18),  # 3x3 in a corner
    (0, 1, 2, 3, 4, 8, 9, 10, 11, 12),  # 2x5 in a corner
    range(8, 16),  # the second, third and fourth rows
    range(16, 24),
    range(24, 32),
    range(0, 64, 9),  # the diagonals of 8, 7 and 6 squares
    range(1, 56, 9),
    range(2, 48, 9),
    (3, 12, 21, 30, 39, 6, 7, 15),  # the diagonal of 5, with the corner that it cuts off
)

RICH_INPUTS = Inputs(
    "othello-2",
    [
        *INPUTS.planes,
        *([(64 * word + square, square) for square in range(64)] for word in range(5, 11)),
        [(64 * 11 + bit, None) for bit in range(64)],
    ],
    patterns=[[(square, 64 + square) for square in squares] for squares in _PATTERN_SQUARES],
)


class Options(NamedTuple):
    """One side's moves, by what they do."""

    quiet: Bits  # They put at most one disc beside an empty square.
    confining: Bits  # They leave the opponent no more moves than it has now.
    risky: Bits  # They leave the opponent a corner.
    fewest_replies: Bits  # after any move that is not risky


@inline
def _options(mine: Bits, theirs: Bits, moves: Bits, replies_now: Bits) -> Options:
    quiet = confining = risky = ZERO
    fewest = u64(64)
    while moves:
        square = lowest_bit(moves)
        placed = ONE << square
        moves ^= placed
        turned = flips(mine, theirs, square)
        replies = placements(theirs ^ turned, mine | turned | placed)
        exposed = (turned | placed) & neighbours(~(mine | theirs | placed))
        is_risky = u64(replies & CORNERS != ZERO)
        quiet |= placed * u64(popcount(exposed) <= ONE)
        confining |= placed * u64(popcount(replies) <= popcount(replies_now))
        risky |= placed * is_risky
        fewest = min(fewest, popcount(replies) + u64(64) * is_risky)
    return Options(quiet, confining, risky, fewest)


@rich_input_bits.register(Othello)
def _rich_input_bits(state: Othello, words: Any) -> Any:
    moves, replies = words[2], words[3]
    mine = _options(state.mine, state.theirs, moves, replies)
    theirs = _options(state.theirs, state.mine, replies, moves)
    counts = (
        one_hot(mine.fewest_replies, 16, 0)
        | one_hot(theirs.fewest_replies, 16, 16)
        | one_hot(popcount(mine.quiet & ~mine.risky), 6, 32)
        | one_hot(popcount(theirs.quiet & ~theirs.risky), 6, 38)
        | one_hot(popcount(moves & ~mine.risky), 10, 44)
        | one_hot(popcount(replies & ~theirs.risky), 10, 54)
    )
    return (
        *words,
        mine.quiet,
        theirs.quiet,
        mine.confining,
        theirs.confining,
        mine.risky,
        theirs.risky,
        counts,
    )
