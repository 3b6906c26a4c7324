"""Ultimate Tic-Tac-Toe. Each small board is 9 adjacent bits, so one table look-up judges it.

    boards      cells of a board      a set of cells
    0 1 2       0 1 2                 low word:  boards 0-6, bit 9 * board + cell
    3 4 5       3 4 5                 high word: boards 7-8, bit 9 * (board - 7) + cell
    6 7 8       6 7 8

A move is its bit number, plus 64 in the high word.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from uttt_env.kernels import game
from uttt_env.kernels.bits import ALL, ONE, ZERO, i64, popcount, u64
from uttt_env.kernels.jit import INLINE_OPTIONS, Array, Bits, Index, inline, kernel
from uttt_env.kernels.lanes import look_up_row, select
from uttt_env.kernels.vectors import Vector

FREE = 9  # in place of a forced board: any open board may be played
NINE_BITS = u64(511)
HIGH_CELLS = u64(2**18 - 1)
WON_SHIFT = u64(32)  # A player's high word also holds the boards won, from this bit.
LINES = (0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124)
_MAJORITY_WINS = u64(2)
_FORCED_SHIFT = u64(2)


def move_number(board: int, cell: int) -> int:
    return 9 * board + cell + (board >= 7)


def _words(bits: int) -> tuple[int, int]:
    return bits % 2**64, bits >> 64


def _cells_of(board: int) -> int:
    return 511 << move_number(board, 0)


# -1 (all bits set) where 9 marks hold a line, else 0: a mask that stands in for a branch.
HAS_LINE = np.array([-any(m & line == line for line in LINES) for m in range(512)], np.int8)
# For each set of boards, all their cells.
BOARD_CELLS = np.array(
    [_words(sum(_cells_of(b) for b in range(9) if boards >> b & 1)) for boards in range(512)],
    np.uint64,
)


class MoveFacts(NamedTuple):
    """What `play` needs to know of a move. A row of MOVE_FACTS holds these words in order,
    with the last two packed into one: a byte for `board_start`, then `forced_status`."""

    cell: Any  # as a set of cells
    board: Any  # the cells of its board
    target: Any  # the cells of the board that it sends to
    board_bit: Bits  # its board's bit among the boards won
    board_start: Bits  # the bit, in its word, at which its board starts
    forced_status: Bits  # the board that it sends to, placed as in `Uttt.status`


MOVE_FACTS = np.zeros((move_number(8, 8) + 1, 8), np.uint64)
for _board, _cell in np.ndindex(9, 9):
    MOVE_FACTS[move_number(_board, _cell)] = (
        *_words(1 << move_number(_board, _cell)),
        *_words(_cells_of(_board)),
        *_words(_cells_of(_cell)),
        1 << _board + int(WON_SHIFT),
        move_number(_board, 0) % 64 | _cell << 8 + int(_FORCED_SHIFT),
    )


class Uttt(NamedTuple):
    mine_low: Bits  # the marks of the player to move
    mine_high: Bits
    theirs_low: Bits
    theirs_high: Bits
    open_low: Bits  # the empty cells of boards that nobody has won
    open_high: Bits
    legal_low: Bits
    legal_high: Bits
    status: Bits  # bit 0: the player to move; bit 1: CodinGame's rule; above: the forced board


def line_mask(marks: Bits) -> Bits:
    """All bits set if the low 9 bits hold a line, else none."""


def _line_mask_by_table(marks: Bits) -> Bits:
    return u64(i64(HAS_LINE[marks & NINE_BITS]))


def _line_mask_by_shifts(marks: Bits) -> Bits:
    rows = marks & marks >> 1 & marks >> 2 & 0o111
    columns = marks & marks >> 3 & marks >> 6 & 0o007
    diagonals = marks >> 4 & (marks & marks >> 8 | marks >> 2 & marks >> 6) & 1
    return select(rows | columns | diagonals == ZERO, ZERO, ALL)


@overload(line_mask, strict=False, jit_options=INLINE_OPTIONS)
def _choose_line_mask(marks: Any) -> Any:
    """A table is quickest for one word, but it has to be read lane by lane."""
    return _line_mask_by_shifts if isinstance(marks, Vector) else _line_mask_by_table


def _row_of(move: Bits) -> Any:
    """A move's row of MOVE_FACTS. In lanes, working it out beats transposing eight rows."""


@inline
def _placed(bits: Bits, place: Bits) -> Any:
    """A set of cells: `bits`, shifted to a move's place."""
    shifted = bits << (place & 63)
    high = shifted & ZERO - (place >> 6)
    return shifted ^ high, high


def _facts_by_shifts(move: Bits) -> Any:
    board = (move - (move >> 6) & 127) * 57 >> 9  # Below 81, this divides by 9.
    start = board * 9 + (move >> 6)
    cell = move - start
    target = cell * 9 + (cell + 1 >> 3)  # `move_number(cell, 0)`
    rest = ONE << board + WON_SHIFT, start & 63 | cell << 8 + _FORCED_SHIFT
    return _placed(ONE, move) + _placed(NINE_BITS, start) + _placed(NINE_BITS, target) + rest


@overload(_row_of, strict=False, jit_options=INLINE_OPTIONS)
def _choose_row_of(move: Any) -> Any:
    return (
        _facts_by_shifts if isinstance(move, Vector) else lambda move: look_up_row(MOVE_FACTS, move)
    )


@inline
def facts_of(move: Bits) -> MoveFacts:
    row = _row_of(move)
    return MoveFacts(row[:2], row[2:4], row[4:6], row[6], row[7] & u64(63), row[7] >> u64(8))


@inline
def board_bits(low: Bits, high: Bits, board: Index) -> Bits:
    """One board's 9 bits of a set of cells."""
    return (low >> u64(9 * board) if board < 7 else high >> u64(9 * (board - 7))) & NINE_BITS


@inline
def counts_boards(state: Uttt) -> bool:
    """Whether the player with more boards wins a game that has no line."""
    return state.status & _MAJORITY_WINS != ZERO


@inline
def is_free_move(state: Uttt) -> bool:
    return state.status >> _FORCED_SHIFT == FREE


@inline
def _send(open_cells: Any, target: Any, forced: Bits, their_high: Bits) -> Any:
    """The legal moves and forced board of a player who is sent to the cells `target`."""
    low, high = open_cells[0] & target[0], open_cells[1] & target[1]
    is_free = (low | high) == ZERO
    playing = ~line_mask(their_high >> WON_SHIFT)
    return (
        select(is_free, open_cells[0], low) & playing,
        select(is_free, open_cells[1], high) & playing,
        select(is_free, u64(FREE) << _FORCED_SHIFT, forced),
    )


@game.play.register(Uttt)
def _play(state: Uttt, move: Bits) -> Uttt:
    facts = facts_of(move)
    mark, board = facts.cell, facts.board
    low, high = state.mine_low | mark[0], state.mine_high | mark[1]
    won = line_mask(select(move < u64(64), low, high) >> facts.board_start)
    high |= facts.board_bit & won
    open_low = state.open_low & ~(mark[0] | board[0] & won)
    open_high = state.open_high & ~(mark[1] | board[1] & won)
    legal_low, legal_high, forced = _send(
        (open_low, open_high), facts.target, facts.forced_status, high
    )
    status = (state.status ^ ONE) & (ONE | _MAJORITY_WINS) | forced
    return Uttt(
        state.theirs_low,
        state.theirs_high,
        low,
        high,
        open_low,
        open_high,
        legal_low,
        legal_high,
        status,
    )


@game.legal_moves.register(Uttt)
def _legal_moves(state: Uttt) -> Any:
    return state.legal_low, state.legal_high


@game.mover.register(Uttt)
def _mover(state: Uttt) -> Bits:
    return state.status & ONE


@game.result.register(Uttt)
def _result(state: Uttt) -> Index:
    mine, theirs = state.mine_high >> WON_SHIFT, state.theirs_high >> WON_SHIFT
    if line_mask(theirs):  # Only the player who moved last can have a line.
        return -1
    if counts_boards(state):
        return np.sign(i64(popcount(mine)) - i64(popcount(theirs)))
    return 0


@inline
def cells_of_boards(boards: Bits) -> Any:
    return BOARD_CELLS[boards, 0], BOARD_CELLS[boards, 1]


@inline
def drawn_boards(state: Uttt) -> Bits:
    """The boards with no open cell that nobody won."""
    closed = ZERO
    for board in range(9):
        closed |= u64(board_bits(state.open_low, state.open_high, board) == ZERO) << u64(board)
    return closed & ~((state.mine_high | state.theirs_high) >> WON_SHIFT)


@game.planes.register(Uttt)
def _planes(state: Uttt) -> Any:
    return (
        (state.mine_low, state.mine_high & HIGH_CELLS),
        (state.theirs_low, state.theirs_high & HIGH_CELLS),
        (state.legal_low, state.legal_high),
        cells_of_boards(state.mine_high >> WON_SHIFT),
        cells_of_boards(state.theirs_high >> WON_SHIFT),
        cells_of_boards(drawn_boards(state)),
    )


@game.swap_sides.register(Uttt)
def _swap_sides(state: Uttt) -> Uttt:
    return Uttt(*(state[2:4] + state[:2] + state[4:]))


@inline
def _gather(owners: Array, player: Index) -> Any:
    """One player's marks and won boards, from the owner of each cell in action order."""
    low = high = ZERO
    for action in range(81):
        if owners[action] == player:
            low |= MOVE_FACTS[MOVES[action], 0]
            high |= MOVE_FACTS[MOVES[action], 1]
    for board in range(9):
        high |= line_mask(board_bits(low, high, board)) & ONE << WON_SHIFT + u64(board)
    return low, high


@kernel
def set_up(owners: Array, player: int, forced: int, majority_wins: bool, out: Array) -> None:
    """Store the state with these owners of the cells (-1 for empty) and this player to move."""
    mine, theirs = _gather(owners, player), _gather(owners, 1 - player)
    unwon = cells_of_boards(~((mine[1] | theirs[1]) >> WON_SHIFT) & NINE_BITS)
    open_cells = unwon[0] & ~(mine[0] | theirs[0]), unwon[1] & ~(mine[1] | theirs[1])
    target = cells_of_boards((ONE << u64(forced)) & NINE_BITS)
    low, high, status = _send(open_cells, target, u64(forced) << _FORCED_SHIFT, theirs[1])
    status |= u64(player) | select(majority_wins, _MAJORITY_WINS, ZERO)
    game.store(Uttt(*(mine + theirs + open_cells + (low, high, status))), out, 0)


def stored_forced_board(words: Array) -> int:
    """The forced board of a stored state, or FREE."""
    return int(Uttt(*words).status >> _FORCED_SHIFT)


MOVES = np.array(
    [move_number(r // 3 * 3 + c // 3, r % 3 * 3 + c % 3) for r, c in np.ndindex(9, 9)], np.uint64
)
RULES = game.Rules(Uttt, moves=MOVES.tolist(), cells=81, plane_count=6, in_lanes=True)
