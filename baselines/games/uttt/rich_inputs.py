"""What the rich network sees of UTTT: each side's safe moves, and how far it is from winning.

A cell is *safe* if it sends the opponent to an open board that it cannot win at once. Endings turn
on who runs out of safe cells first.
"""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from baselines.games.hooks import rich_input_bits
from baselines.games.profile import Inputs
from baselines.games.uttt.endgame import COMPLETING
from baselines.games.uttt.inputs import INPUTS, Words, board_plane, boards_touched, field, pack
from uttt_env.kernels.bits import ONE, ZERO, popcount, u64
from uttt_env.kernels.jit import Bits, inline
from uttt_env.kernels.uttt import LINES, NINE_BITS, WON_SHIFT, Uttt, board_bits

_NEVER = u64(10)  # in place of a number of marks: more than any line of boards needs
_LINES = np.array(LINES, np.uint64)
_LINE_BOARDS = np.array([[b for b in range(9) if line >> b & 1] for line in LINES], np.uint64)


def _lines_with(count: int) -> np.ndarray:
    """For each set of 9 cells, a bit for each line that has just so many of them."""
    bits = [[(m & line).bit_count() == count for line in LINES] for m in range(512)]
    return np.packbits(bits, axis=1, bitorder="little").ravel()


_LINES_WITH_ONE, _LINES_WITH_TWO, _WHOLE_LINES = map(_lines_with, (1, 2, 3))
_CELLS_OF_LINES = np.array(
    [
        functools.reduce(operator.or_, (line for n, line in enumerate(LINES) if m >> n & 1), 0)
        for m in range(256)
    ],
    np.uint16,
)

# Words 9 and 10 have seven planes of boards for each side, and word 11 three more for each.
# It has no patterns: with the threats as inputs, tables of small boards add nothing.
RICH_INPUTS = Inputs(
    "uttt-2",
    [
        *INPUTS.planes,
        *(board_plane(64 * word + 9 * plane) for word in (9, 10) for plane in range(7)),
        *(board_plane(64 * 11 + 9 * plane) for plane in range(6)),
        [(64 * 12 + bit, None) for bit in range(45)],
    ],
)


class Plans(NamedTuple):
    """One side's inputs."""

    # Boards with no safe cell, one and two; a safe threat; a safe cell that makes a threat; two
    # marks to go; and no place in a line of boards that this side can still make.
    seven_planes: Bits
    # Boards with several threats; with only cells that give a free move; with a threat that
    # gives none.
    three_planes: Bits
    marks_to_win: Bits  # the fewest that would win the game, up to 9
    lines_left: Bits  # of boards


@inline
def _plans(state: Uttt, low: Bits, high: Bits, open_boards: Bits, safe_cells: Bits) -> Plans:
    seven = three = needs = ZERO  # `needs` has four bits a board: the marks that would win it
    for board in range(9):
        marks, empty = (
            board_bits(low, high, board),
            board_bits(state.open_low, state.open_high, board),
        )
        threats, safe = u64(COMPLETING[marks]) & empty, popcount(empty & safe_cells)
        starts = u64(_CELLS_OF_LINES[_LINES_WITH_ONE[marks] & _LINES_WITH_TWO[empty]]) & empty
        is_open, is_won = u64(empty != ZERO), high >> WON_SHIFT + u64(board) & ONE
        need = u64(3) if _WHOLE_LINES[empty] else _NEVER
        need = ONE if threats else u64(2) if starts else need
        needs |= need * (ONE - is_won) << u64(4 * board)
        seven |= pack(
            (
                is_open & u64(safe == ZERO),
                u64(safe == ONE),
                u64(safe == u64(2)),
                u64(threats & safe_cells != ZERO),
                u64(starts & safe_cells != ZERO),
                u64(need == u64(2)),
            )
        ) << u64(board)
        three |= pack(
            (
                u64(popcount(threats) > ONE),
                is_open & u64(empty & open_boards == ZERO),
                u64(threats & open_boards != ZERO),
            )
        ) << u64(board)
    fewest, lines, useful = u64(9), ZERO, ZERO
    for line in range(len(_LINES)):
        total = ZERO
        for place in range(3):
            total += needs >> u64(4) * _LINE_BOARDS[line, place] & u64(15)
        fewest, lines = min(fewest, total), lines + u64(total < _NEVER)
        useful |= _LINES[line] * u64(total < _NEVER)
    return Plans(seven | (open_boards & ~useful) << u64(54), three, fewest, lines)


@rich_input_bits.register(Uttt)
def _rich_input_bits(state: Uttt, words: Words) -> Any:
    open_boards = boards_touched(state.open_low, state.open_high)
    my_safe = open_boards & ~field(words.open_boards, 3) & NINE_BITS
    their_safe = open_boards & ~field(words.open_boards, 2) & NINE_BITS
    mine = _plans(state, state.mine_low, state.mine_high, open_boards, my_safe)
    theirs = _plans(state, state.theirs_low, state.theirs_high, open_boards, their_safe)
    safe = pack((my_safe, my_safe, my_safe, my_safe, my_safe, my_safe, my_safe))
    safe_moves = popcount(state.legal_low & safe) + popcount(state.legal_high & safe)
    counts = (
        ONE << mine.marks_to_win
        | ONE << u64(10) + theirs.marks_to_win
        | ONE << u64(20) + mine.lines_left
        | ONE << u64(29) + theirs.lines_left
        | ONE << u64(38) + min(safe_moves, u64(6))
    )
    shared = mine.three_planes | theirs.three_planes << u64(27)
    return (*words[:], mine.seven_planes, theirs.seven_planes, shared, counts)
