"""Ultimate Tic-Tac-Toe for the exact search. A score is +1, 0 or -1 for the mover.

Most branches end long before the game does, when a side can no longer make a line of boards, or
can finish one at once. The summary holds what it takes to see both: for the mover and then for the
opponent, the boards that are *in reach* (won, or still winnable), and those with a *threat* (a cell
that would win the board).
"""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from baselines.games import hooks
from uttt_env.kernels.bits import ONE, ZERO, i64, popcount, u64
from uttt_env.kernels.game import is_over, move_count, result
from uttt_env.kernels.jit import Bits, Index, inline
from uttt_env.kernels.lanes import select
from uttt_env.kernels.uttt import (
    HAS_LINE,
    HIGH_CELLS,
    LINES,
    NINE_BITS,
    WON_SHIFT,
    Uttt,
    board_bits,
    cells_of_boards,
    counts_boards,
    facts_of,
    is_free_move,
    line_mask,
)

# For 9 marks, the other cells that would complete a line.
COMPLETING = np.array(
    [sum(1 << c for c in range(9) if HAS_LINE[m | 1 << c]) & ~m for m in range(512)], np.uint16
)
# For a set of boards, those that lie on a line within it.
_IN_LINES = np.array(
    [
        functools.reduce(operator.or_, (line for line in LINES if m & line == line), 0)
        for m in range(512)
    ],
    np.uint16,
)
_LAST_CELLS = u64(sum(256 << 9 * board for board in range(7)))  # of each board in a word
_ABOVE_ALL_IN_FAVOUR = u64(2000)
_THREATS, _OPPONENT = u64(9), u64(32)  # where those parts of a summary start
_BOARD_IN_EACH_PART = u64(1 | 1 << 9 | 1 << 32 | 1 << 41)


class Outlook(NamedTuple):
    """One side's sets of boards."""

    won: Bits
    in_reach: Bits
    threatened: Bits


@inline
def _outlooks(state: Uttt, summary: Bits) -> Any:
    """The mover's, and the opponent's."""
    theirs = summary >> _OPPONENT
    return (
        Outlook(state.mine_high >> WON_SHIFT, summary & NINE_BITS, summary >> _THREATS & NINE_BITS),
        Outlook(state.theirs_high >> WON_SHIFT, theirs & NINE_BITS, theirs >> _THREATS),
    )


@inline
def _board_summary(mine: Bits, theirs: Bits, empty: Bits) -> Bits:
    """The summary of one board, placed as board 0. A board that is won has no empty cells."""
    summary = ZERO
    for marks in (theirs, mine):
        has_threat = u64(u64(COMPLETING[marks]) & empty != ZERO)
        summary = summary << _OPPONENT | line_mask(marks | empty) & ONE | has_threat << _THREATS
    return summary


@hooks.summarise.register(Uttt)
def _summarise(state: Uttt) -> Bits:
    summary = ZERO
    for board in range(9):
        mine = board_bits(state.mine_low, state.mine_high, board)
        theirs = board_bits(state.theirs_low, state.theirs_high, board)
        empty = board_bits(state.open_low, state.open_high, board)
        summary |= _board_summary(mine, theirs, empty) << u64(board)
    return summary


@hooks.summary_after.register(Uttt)
def _summary_after(state: Uttt, summary: Bits, move: Bits, after: Uttt) -> Bits:
    """The sides change places, and only the board that was played in has to be judged again."""
    facts, is_low = facts_of(move), move < u64(64)
    mine = select(is_low, after.mine_low, after.mine_high) >> facts.board_start & NINE_BITS
    theirs = select(is_low, after.theirs_low, after.theirs_high) >> facts.board_start & NINE_BITS
    empty = select(is_low, after.open_low, after.open_high) >> facts.board_start & NINE_BITS
    board = facts.board_bit >> WON_SHIFT
    others = (summary >> _OPPONENT | summary << _OPPONENT) & ~(board * _BOARD_IN_EACH_PART)
    return others | board * _board_summary(mine, theirs, empty)


@inline
def _can_play_in(state: Uttt, threatened: Bits) -> bool:
    low, high = cells_of_boards(threatened)
    return low & state.legal_low | high & state.legal_high != ZERO


@inline
def _best_case(state: Uttt, side: Outlook, other: Outlook) -> Index:
    """The result if `side` were to win every board in its reach."""
    by_majority = np.sign(i64(popcount(side.in_reach)) - i64(popcount(other.won)))
    return 1 if line_mask(side.in_reach) else by_majority * counts_boards(state)


@hooks.quick_bounds.register(Uttt)
def _quick_bounds(state: Uttt, summary: Bits) -> Any:
    if is_over(state):
        return result(state), result(state)
    mine, theirs = _outlooks(state, summary)
    if _can_play_in(state, mine.threatened & u64(COMPLETING[mine.won])):
        return 1, 1
    return -_best_case(state, theirs, mine), _best_case(state, mine, theirs)


@hooks.open_cells.register(Uttt)
def _open_cells(state: Uttt) -> Bits:
    return popcount(state.open_low) + popcount(state.open_high)


@hooks.table_thresholds.register(Uttt)
def _table_thresholds(state: Uttt) -> Any:
    return u64(9), u64(18)


@inline
def _of_open_boards(open_cells: Bits) -> Bits:
    """All the cells of those boards of a word that have an open cell."""
    first_eight = _LAST_CELLS - (_LAST_CELLS >> u64(8))
    # Adding to a board's first eight cells carries into its last, if any of them is open.
    is_open = ((open_cells & first_eight) + first_eight | open_cells) & _LAST_CELLS
    return (is_open >> u64(8)) * NINE_BITS


@hooks.table_key.register(Uttt)
def _table_key(state: Uttt) -> Any:
    """The open cells, the mover's marks in open boards, the boards won, and the forced board.

    How a board came to be closed no longer matters, nor does which player is to move.
    """
    marks_high = state.mine_high & HIGH_CELLS & _of_open_boards(state.open_high)
    won = state.mine_high >> WON_SHIFT | state.theirs_high >> WON_SHIFT << u64(9)
    rest = state.open_high | marks_high << u64(18) | won << u64(36) | state.status >> ONE << u64(54)
    return state.open_low, state.mine_low & _of_open_boards(state.open_low), rest


@hooks.leaf_bound.register(Uttt)
def _leaf_bound(state: Uttt, beta: Index) -> Index:
    return hooks.UNFINISHED


@hooks.order_key.register(Uttt)
def _order_key(state: Uttt, summary: Bits, move: Bits, after: Uttt, next_summary: Bits) -> Bits:
    """Moves that close boards go first, since they shrink the tree; then those that make threats.

    A *key* is a board that would win the game. The weights were fitted to the fewest nodes, on
    endings from games of `mcts:1000`.
    """
    theirs, mine = _outlooks(after, next_summary)
    my_keys = u64(COMPLETING[mine.won]) & mine.in_reach
    their_keys = u64(COMPLETING[theirs.won]) & theirs.in_reach
    my_useful, their_useful = u64(_IN_LINES[mine.in_reach]), u64(_IN_LINES[theirs.in_reach])
    if counts_boards(state):
        my_useful = their_useful = NINE_BITS
    against = (
        u64(7) * (popcount(after.open_low) + popcount(after.open_high))
        + u64(10) * min(move_count(after), u64(9))
        + u64(5) * u64(is_free_move(after))
        + u64(5) * u64(_can_play_in(after, theirs.threatened & their_useful))
        + u64(7) * u64(_can_play_in(after, their_keys))
        + u64(43) * u64(_can_play_in(after, my_keys))
        + u64(5) * popcount(their_useful)
        + u64(10) * popcount(theirs.threatened & their_useful)
        + u64(20) * popcount(theirs.threatened & their_keys)
    )
    in_favour = (
        u64(35) * popcount(mine.won & my_useful)
        + u64(10) * popcount(mine.threatened & my_useful)
        + u64(15) * popcount(my_keys)
        + u64(85) * popcount(mine.threatened & my_keys)
    )
    return _ABOVE_ALL_IN_FAVOUR + against - in_favour
