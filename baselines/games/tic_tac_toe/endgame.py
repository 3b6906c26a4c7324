"""Tic-tac-toe for the exact search. A score is +1, 0 or -1 for the mover.

The whole game takes about a thousand nodes, so it needs no move ordering and no other shortcut.
"""

from typing import Any

from baselines.games import hooks
from uttt_env.kernels.bits import ONE, ZERO, popcount
from uttt_env.kernels.game import is_over, result
from uttt_env.kernels.tic_tac_toe import TicTacToe, empty_cells


@hooks.quick_bounds.register(TicTacToe)
def _quick_bounds(state: TicTacToe, summary: Any) -> Any:
    return (result(state), result(state)) if is_over(state) else (-1, 1)


hooks.open_cells.register(TicTacToe)(lambda state: popcount(empty_cells(state)))
hooks.table_thresholds.register(TicTacToe)(lambda state: (ZERO, ZERO))
hooks.table_key.register(TicTacToe)(lambda state: (state.mine, state.theirs, ZERO))
hooks.order_key.register(TicTacToe)(lambda state, summary, move, after, next_summary: ONE)
