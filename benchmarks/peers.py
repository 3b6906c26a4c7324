"""Other projects' searches, set to this project's positions."""

from typing import Any

import pyspiel
import rust_reversi

import uttt_env

_NAMES = {"uttt": "ultimate_tic_tac_toe", "othello": "othello"}


def _board_and_cell(action: int) -> tuple[int, int]:
    row, column = divmod(action, 9)
    return row // 3 * 3 + column // 3, row % 3 * 3 + column % 3


def open_spiel_state(position: uttt_env.Position) -> Any:
    state = pyspiel.load_game(_NAMES[position.game]).new_initial_state()
    for action in position.moves:
        if position.game == "othello":
            state.apply_action(action)
        else:
            player, (board, cell) = state.current_player(), _board_and_cell(action)
            trial = state.child(state.legal_actions()[0])
            is_free = not trial.is_terminal() and trial.current_player() == player
            for part in (board, cell) if is_free else (cell,):
                state.apply_action(part)
    return state


def open_spiel_bot(state: Any, simulations: int, seed: int) -> Any:
    """The C++ bot, with the exploration constant of OpenSpiel's own example."""
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    return pyspiel.MCTSBot(state.get_game(), evaluator, 2.0, simulations, 4000, False, seed, False)


def open_spiel_search(states: list[Any], simulations: int) -> int:
    """Search each state, and count the simulations. The bot stops early where it has no choice."""
    roots = (open_spiel_bot(state, simulations, 0).mcts_search(state) for state in states)
    return sum(root.explore_count for root in roots)


class OpenSpielMcts(uttt_env.Agent):
    """A free move in UTTT is two actions there, and each gets a whole search."""

    def __init__(self, simulations: int) -> None:
        self.simulations = simulations

    def act(self, position: uttt_env.Position, seed: int = 0) -> int:
        state = open_spiel_state(position)
        bot, player = open_spiel_bot(state, self.simulations, seed % 2**31), state.current_player()
        chosen: list[int] = []
        while not chosen or (not state.is_terminal() and state.current_player() == player):
            chosen.append(bot.step(state))
            state.apply_action(chosen[-1])
        if position.game == "othello":
            return chosen[0]
        return next(
            a
            for a in position.legal_actions()
            if list(_board_and_cell(a))[-len(chosen) :] == chosen
        )


def rust_board(position: uttt_env.Position) -> Any:
    board = rust_reversi.Board()
    for action in position.moves:
        board.do_pass() if action == 64 else board.do_move(action)
    return board


def rust_search(boards: list[Any], simulations: int) -> int:
    """Search each board, with an exploration constant of 1 and expansion after 10 visits."""
    for board in boards:
        rust_reversi.MctsSearch(simulations, 1.0, 10).get_move(board)
    return simulations * len(boards)
