"""The checked shell around the kernels: game descriptions, positions and game records."""

from uttt_env.games.description import register_game
from uttt_env.games.othello import Othello
from uttt_env.games.othello_6x6 import Othello6x6
from uttt_env.games.tic_tac_toe import TicTacToe
from uttt_env.games.uttt import Uttt

register_game(Uttt("uttt", majority_wins=False))
register_game(Uttt("uttt-codingame", majority_wins=True))
register_game(Othello("othello"))
register_game(Othello6x6("othello-6x6"))
register_game(TicTacToe("tic-tac-toe"))
