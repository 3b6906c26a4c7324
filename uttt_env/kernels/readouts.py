"""Quick ways to write a UTTT state out: as the planes of an observation, and as a board string.

Writing the planes is the largest cost of a vector environment's step. The general way reads six
sets of cells for every 32 bytes that it writes. Here, all that a *band* (a row of three boards)
shows is first gathered in one pair of words, so that most writes read only one pair:

    low word:  bits 0-26, the band's cells with my marks; from bit 32, those with their marks
    high word: bits 0-26, its playable cells; from bit 32, three bits each for the boards that
               I won, that they won, and that are drawn
"""

from typing import Any

import numpy as np

from uttt_env.kernels import game
from uttt_env.kernels.bits import ONE, ZERO, i64, u64
from uttt_env.kernels.jit import Array, Bits, Index, State, generic, inline, kernel
from uttt_env.kernels.uttt import (
    HIGH_CELLS,
    NINE_BITS,
    RULES,
    WON_SHIFT,
    Uttt,
    board_bits,
    drawn_boards,
)
from uttt_env.kernels.vectors import bit_spreader

_BLANK = RULES.blank
_BAND_CELLS, _BAND_BOARDS, _HALF_WORD = u64(2**27 - 1), u64(7), u64(32)


@generic
def write_planes(state: State, out: Array, row: Index) -> None:
    """The same bytes as `game.write_observation`, by a quicker way if the game has one."""


write_planes.register(object)(lambda state, out, row: game.write_observation(state, out, row))


def _places_in_bands() -> list[tuple[int, int]]:
    """For each byte of an observation, its band and its bit in that band's pair of words."""
    places = []
    for row, column in np.ndindex(9, 9):
        band, board = row // 3, column // 3
        cell = 9 * board + 3 * (row % 3) + column % 3
        bits = cell, 32 + cell, 64 + cell, 96 + board, 99 + board, 102 + board
        places += [(band, bit) for bit in bits]
    return places


_spread_bands = bit_spreader(_places_in_bands())
_OBSERVATION_SIZE = 81 * RULES.plane_count


@inline
def _cells_in_band(low: Bits, high: Bits, band: Index) -> Bits:
    if band < 2:
        return low >> u64(27 * band) & _BAND_CELLS
    return low >> u64(54) & NINE_BITS | (high & HIGH_CELLS) << u64(9)


@inline
def _band(state: Uttt, band: Index) -> Any:
    first_board = WON_SHIFT + u64(3 * band)
    i_won = state.mine_high >> first_board & _BAND_BOARDS
    they_won = state.theirs_high >> first_board & _BAND_BOARDS
    open_cells, closed = _cells_in_band(state.open_low, state.open_high, band), ZERO
    for board in range(3):
        closed |= u64(open_cells >> u64(9 * board) & NINE_BITS == ZERO) << u64(board)
    boards = i_won | they_won << u64(3) | (closed & ~(i_won | they_won)) << u64(6)
    mine = _cells_in_band(state.mine_low, state.mine_high, band)
    theirs = _cells_in_band(state.theirs_low, state.theirs_high, band)
    playable = _cells_in_band(state.legal_low, state.legal_high, band)
    return mine | theirs << _HALF_WORD, playable | boards << _HALF_WORD


@write_planes.register(Uttt)
def _write_planes_by_bands(state: Uttt, out: Array, row: Index) -> None:
    _spread_bands((_band(state, 0), _band(state, 1), _band(state, 2)), out, row * _OBSERVATION_SIZE)


@inline
def _digit(xs: Bits, os: Bits, place: Index) -> Bits:
    """1 if this bit is set for X, 2 if for O, 3 if for both, and otherwise 0."""
    return (xs >> u64(place) & ONE) | (os >> u64(place) & ONE) << ONE


@kernel
def write_digits(words: Array, forced: int, digits: Array) -> None:
    """The 93 digits of a UTTT board string, as numbers. `forced` is the state's forced board."""
    state = game.load(_BLANK, words, 0)
    is_x_to_move = game.mover(state) == ZERO
    seen = state if is_x_to_move else game.swap_sides(state)  # "Mine" are now X's marks.
    drawn = drawn_boards(state)
    for board in range(9):
        xs = board_bits(seen.mine_low, seen.mine_high, board)
        os = board_bits(seen.theirs_low, seen.theirs_high, board)
        for cell in range(9):
            digits[9 * board + cell] = _digit(xs, os, cell)
        digits[81 + board] = _digit(
            seen.mine_high >> WON_SHIFT | drawn, seen.theirs_high >> WON_SHIFT | drawn, board
        )
    digits[90], digits[91], digits[92] = 1 if is_x_to_move else 2, forced, 0
    if game.is_over(state):
        result = i64(game.result_for(state, 0))
        digits[92] = 1 if result > 0 else 2 if result < 0 else 3
