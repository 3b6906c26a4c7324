"""Ultimate Tic-Tac-Toe in C++, for exported players."""

from pathlib import Path

import numpy as np

from baselines.games.profile import CppGame
from baselines.games.uttt.endgame import COMPLETING
from uttt_env.kernels.uttt import HAS_LINE


def cpp_game(majority_wins: bool) -> CppGame:
    move_at = np.arange(81).reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)  # [board, cell]
    board_of, cell_of = np.divmod(np.argsort(move_at, axis=None), 9)
    return CppGame(
        folder=Path(__file__).parent,
        constants={"MAJORITY_WINS": majority_wins},
        tables={
            "move_at": move_at,
            "board_of": board_of,
            "cell_of": cell_of,
            "has_line": HAS_LINE != 0,
            "completing": COMPLETING,
        },
        bot_seconds=0.085,
        title="Ultimate Tic-Tac-Toe",
        codingame_rules=None if majority_wins else "uttt-codingame",
    )
