"""UTTT's inputs: the marks that still matter, and each side's threats at both levels."""

from typing import Any

import numpy as np

from baselines.kernels.features import Inputs, input_bits, is_cornered, move_kind
from uttt_env.kernels.bits import ONE, ZERO, i64, popcount, u64
from uttt_env.kernels.jit import Bits, inline
from uttt_env.kernels.lanes import look_up_row, select
from uttt_env.kernels.uttt import (
    HAS_LINE,
    HIGH_CELLS,
    MOVE_FACTS,
    MOVES,
    NINE_BITS,
    WON_SHIFT,
    Uttt,
    board_bits,
    cells_of_boards,
    line_mask,
)

# For 9 marks, the other cells that would complete a line.
COMPLETING = np.array(
    [sum(1 << c for c in range(9) if HAS_LINE[m | 1 << c]) & ~m for m in range(512)], np.uint16
)


def _cell_plane(low_word: int, high_start: int) -> list[tuple[int, int | None]]:
    bits = [64 * low_word + m if m < 64 else high_start + m - 64 for m in MOVES.tolist()]
    return [(bit, cell) for cell, bit in enumerate(bits)]


def _board_plane(start: int) -> list[tuple[int, int | None]]:
    return [(start + board, 27 * (board // 3) + 3 * (board % 3) + 10) for board in range(9)]


# Words 0-4 are the low words of five sets of cells. Words 5-8 pack the rest, 9 bits at a time.
INPUTS = Inputs(
    "uttt-1",
    [_cell_plane(word, start) for word, start in enumerate((320, 338, 356, 384, 402))]
    + [_board_plane(start) for start in (420, 429, 438, *range(448, 511, 9), 512, 521)]
    + [[(bit, None) for bit in range(530, 544)]],
)


@inline
def _pack(fields: Any) -> Bits:
    word = ZERO
    for place in range(len(fields)):
        word |= fields[place] << u64(9 * place)
    return word


@inline
def prospects(low: Bits, high: Bits, state: Uttt) -> Any:
    """For one side's marks: the cells that would win a board, as two words; the boards that have
    such a cell; and the boards that it can still win."""
    threats_low = threats_high = threatened = winnable = ZERO
    for board in range(9):
        marks, empty = (
            board_bits(low, high, board),
            board_bits(state.open_low, state.open_high, board),
        )
        cells = u64(COMPLETING[marks]) & empty
        if board < 7:
            threats_low |= cells << u64(9 * board)
        else:
            threats_high |= cells << u64(9 * (board - 7))
        threatened |= u64(cells != ZERO) << u64(board)
        winnable |= (line_mask(marks | empty) & u64(empty != ZERO)) << u64(board)
    return threats_low, threats_high, threatened, winnable


@inline
def _boards_touched(low: Bits, high: Bits) -> Bits:
    boards = ZERO
    for board in range(9):
        boards |= u64(board_bits(low, high, board) != ZERO) << u64(board)
    return boards


@input_bits.register(Uttt)
def _input_bits(state: Uttt) -> Any:
    my_boards, their_boards = state.mine_high >> WON_SHIFT, state.theirs_high >> WON_SHIFT
    open_boards = _boards_touched(state.open_low, state.open_high)
    playable = _boards_touched(state.legal_low, state.legal_high)
    low, high = cells_of_boards(open_boards)
    mine = prospects(state.mine_low, state.mine_high, state)
    theirs = prospects(state.theirs_low, state.theirs_high, state)
    my_keys = u64(COMPLETING[my_boards]) & mine[3]  # boards that would win the game
    their_keys = u64(COMPLETING[their_boards]) & theirs[3]
    drawn = ~(open_boards | my_boards | their_boards) & NINE_BITS
    lead = min(max(i64(popcount(my_boards)) - i64(popcount(their_boards)), -3), 3)
    summary = (
        u64(popcount(playable) > ONE)
        | u64(mine[2] & playable != ZERO) << ONE
        | u64(mine[2] & playable & my_keys != ZERO) << u64(2)
        | u64(theirs[2] & their_keys != ZERO) << u64(3)
        | ~line_mask(my_boards | mine[3]) & u64(16)  # I can no longer make a line of boards.
        | ~line_mask(their_boards | theirs[3]) & u64(32)
        | (popcount(state.open_low ^ state.open_high) & ONE) << u64(6)
        | ONE << u64(10 + lead)
    )
    dead = open_boards & ~mine[3], open_boards & ~theirs[3]
    return (
        state.mine_low & low,
        state.theirs_low & low,
        state.legal_low,
        mine[0],
        theirs[0],
        _pack((state.mine_high & high, ZERO, state.theirs_high & high, ZERO, state.legal_high)),
        _pack((mine[1], ZERO, theirs[1], ZERO, my_boards, their_boards, drawn)),
        _pack((my_keys, their_keys, mine[2], theirs[2], dead[0], dead[1], playable)),
        _pack((my_keys & mine[2], their_keys & theirs[2], summary)),
    )


@inline
def _meet(cells: Any, low: Bits, high: Bits) -> Bits:
    return u64((cells[0] & low | cells[1] & high) != ZERO)


@is_cornered.register(Uttt)
def _is_cornered(state: Uttt) -> bool:
    return popcount(state.legal_low) + popcount(state.legal_high) <= 4


@move_kind.register(Uttt)
def _move_kind(state: Uttt, words: Any, move: Bits, after: Uttt) -> Bits:
    """The stage of the game, and yes or no to: wins the board, blocks, makes a threat, plays in a
    board that would win me the game, or them; gives a free move, a board, or the game."""
    facts = look_up_row(MOVE_FACTS, move)
    board, shift = facts[6] >> WON_SHIFT, facts[7] & u64(63)
    their_threats = words[4], words[6] >> u64(18) & HIGH_CELLS
    their_keys = words[7] >> u64(9) & NINE_BITS
    keys = cells_of_boards(their_keys)
    marks = select(move < u64(64), after.theirs_low, after.theirs_high) >> shift & NINE_BITS
    empty = select(move < u64(64), after.open_low, after.open_high) >> shift
    stage = min((popcount(state.open_low) + popcount(state.open_high)) // u64(18), u64(3))
    answers = (
        line_mask(marks) & ONE,
        _meet(their_threats, facts[0], facts[1]),
        u64(u64(COMPLETING[marks]) & empty != ZERO),
        u64(words[7] & board != ZERO),
        u64(their_keys & board != ZERO),
        ONE - _meet(facts[4:6], after.open_low, after.open_high),
        _meet(their_threats, after.legal_low, after.legal_high),
        _meet(their_threats, after.legal_low & keys[0], after.legal_high & keys[1]),
    )
    for answer in answers:
        stage = stage << ONE | answer
    return stage
