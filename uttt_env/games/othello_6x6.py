"""The description of Othello on 6x6 squares: how it differs from the full board."""

from uttt_env.games.description import FileHabits
from uttt_env.games.othello import Othello
from uttt_env.kernels import othello_6x6


class Othello6x6(Othello):
    rules = othello_6x6.RULES
    side = block = 6
    max_plies = 64  # 32 discs, each after at most one pass
    pass_action = 36
    habits = FileHabits(board_pattern=r"(?:\s*+[-.*XOxo]){37}", board_terminator=";")
