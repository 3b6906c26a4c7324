"""UTTT's inputs: the marks that still matter, and each side's threats at both levels."""

from typing import Any, NamedTuple

from baselines.games.hooks import input_bits, is_cornered, move_kind
from baselines.games.profile import Inputs
from baselines.games.uttt.endgame import COMPLETING
from uttt_env.kernels.bits import ONE, ZERO, i64, popcount, u64
from uttt_env.kernels.jit import Bits, inline
from uttt_env.kernels.lanes import select
from uttt_env.kernels.uttt import (
    HIGH_CELLS,
    MOVES,
    NINE_BITS,
    WON_SHIFT,
    Uttt,
    board_bits,
    cells_of_boards,
    facts_of,
    line_mask,
)


def _cell_plane(low_word: int, high_start: int) -> list[tuple[int, int | None]]:
    bits = [64 * low_word + m if m < 64 else high_start + m - 64 for m in MOVES.tolist()]
    return [(bit, cell) for cell, bit in enumerate(bits)]


def board_plane(start: int) -> list[tuple[int, int | None]]:
    return [(start + board, 27 * (board // 3) + 3 * (board % 3) + 10) for board in range(9)]


# Words 0-4 are the low words of five sets of cells. Words 5-8 pack the rest, 9 bits at a time.
INPUTS = Inputs(
    "uttt-1",
    [_cell_plane(word, start) for word, start in enumerate((320, 338, 356, 384, 402))]
    + [board_plane(start) for start in (420, 429, 438, *range(448, 511, 9), 512, 521)]
    + [[(bit, None) for bit in range(530, 544)]],
)


@inline
def pack(fields: Any) -> Bits:
    word = ZERO
    for place in range(len(fields)):
        word |= fields[place] << u64(9 * place)
    return word


@inline
def field(word: Bits, place: int) -> Bits:
    """A word that `pack` made, from one of its fields up."""
    return word >> u64(9 * place)


class Words(NamedTuple):
    """The inputs that are on. A *threat* is a cell that would win a board, and a *key* is a board
    that would win the game. Only marks in open boards count."""

    my_marks_low: Bits
    their_marks_low: Bits
    legal_low: Bits
    my_threats_low: Bits
    their_threats_low: Bits
    marks_high: Bits  # the high words of my marks, theirs and the legal moves, 18 bits each
    threats_high_and_closed: Bits  # my threats' high word, theirs; boards I won, they won, drawn
    open_boards: Bits  # my keys, theirs; boards I threaten, they do; out of my reach, theirs; legal
    summary: Bits  # keys that I threaten, that they do; then single facts about the whole position


class Prospects(NamedTuple):
    """What one side can still achieve."""

    threats_low: Bits
    threats_high: Bits
    threatened: Bits  # the boards that have a threat
    winnable: Bits  # the boards that it can still win


@inline
def _prospects(low: Bits, high: Bits, state: Uttt) -> Prospects:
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
    return Prospects(threats_low, threats_high, threatened, winnable)


@inline
def boards_touched(low: Bits, high: Bits) -> Bits:
    boards = ZERO
    for board in range(9):
        boards |= u64(board_bits(low, high, board) != ZERO) << u64(board)
    return boards


@input_bits.register(Uttt)
def _input_bits(state: Uttt) -> Words:
    my_boards, their_boards = state.mine_high >> WON_SHIFT, state.theirs_high >> WON_SHIFT
    open_boards = boards_touched(state.open_low, state.open_high)
    playable = boards_touched(state.legal_low, state.legal_high)
    low, high = cells_of_boards(open_boards)
    mine = _prospects(state.mine_low, state.mine_high, state)
    theirs = _prospects(state.theirs_low, state.theirs_high, state)
    my_keys = u64(COMPLETING[my_boards]) & mine.winnable  # boards that would win the game
    their_keys = u64(COMPLETING[their_boards]) & theirs.winnable
    drawn = ~(open_boards | my_boards | their_boards) & NINE_BITS
    lead = min(max(i64(popcount(my_boards)) - i64(popcount(their_boards)), -3), 3)
    summary = (
        u64(popcount(playable) > ONE)
        | u64(mine.threatened & playable != ZERO) << ONE
        | u64(mine.threatened & playable & my_keys != ZERO) << u64(2)
        | u64(theirs.threatened & their_keys != ZERO) << u64(3)
        | ~line_mask(my_boards | mine.winnable) & u64(16)  # I can no longer make a line of boards.
        | ~line_mask(their_boards | theirs.winnable) & u64(32)
        | (popcount(state.open_low ^ state.open_high) & ONE) << u64(6)
        | ONE << u64(10 + lead)
    )
    out_of_reach = open_boards & ~mine.winnable, open_boards & ~theirs.winnable
    threats_high = mine.threats_high, ZERO, theirs.threats_high, ZERO
    return Words(
        my_marks_low=state.mine_low & low,
        their_marks_low=state.theirs_low & low,
        legal_low=state.legal_low,
        my_threats_low=mine.threats_low,
        their_threats_low=theirs.threats_low,
        marks_high=pack(
            (state.mine_high & high, ZERO, state.theirs_high & high, ZERO, state.legal_high)
        ),
        threats_high_and_closed=pack((*threats_high, my_boards, their_boards, drawn)),
        open_boards=pack(
            (my_keys, their_keys, mine.threatened, theirs.threatened, *out_of_reach, playable)
        ),
        summary=pack((my_keys & mine.threatened, their_keys & theirs.threatened, summary)),
    )


@inline
def _meet(cells: Any, low: Bits, high: Bits) -> Bits:
    return u64((cells[0] & low | cells[1] & high) != ZERO)


@is_cornered.register(Uttt)
def _is_cornered(state: Uttt) -> bool:
    return popcount(state.legal_low) + popcount(state.legal_high) <= 4


@move_kind.register(Uttt)
def _move_kind(state: Uttt, words: Words, move: Bits, after: Uttt) -> Bits:
    """The stage of the game, and yes or no to: wins the board, blocks, makes a threat, plays in a
    board that would win me the game, or them; gives a free move, a board, or the game."""
    facts = facts_of(move)
    board, shift = facts.board_bit >> WON_SHIFT, facts.board_start
    their_threats = words.their_threats_low, field(words.threats_high_and_closed, 2) & HIGH_CELLS
    my_keys, their_keys = words.open_boards & NINE_BITS, field(words.open_boards, 1) & NINE_BITS
    keys = cells_of_boards(their_keys)
    marks = select(move < u64(64), after.theirs_low, after.theirs_high) >> shift & NINE_BITS
    empty = select(move < u64(64), after.open_low, after.open_high) >> shift
    stage = min((popcount(state.open_low) + popcount(state.open_high)) // u64(18), u64(3))
    answers = (
        line_mask(marks) & ONE,
        _meet(their_threats, facts.cell[0], facts.cell[1]),
        u64(u64(COMPLETING[marks]) & empty != ZERO),
        u64(my_keys & board != ZERO),
        u64(their_keys & board != ZERO),
        ONE - _meet(facts.target, after.open_low, after.open_high),
        _meet(their_threats, after.legal_low, after.legal_high),
        _meet(their_threats, after.legal_low & keys[0], after.legal_high & keys[1]),
    )
    for answer in answers:
        stage = stage << ONE | answer
    return stage
