"""A game that the package has never heard of works with its environments, searches and harness."""

import pytest
import tic_tac_toe  # noqa: F401
from support import match

import uttt_env

NAME = "tic-tac-toe"


def test_the_known_numbers_of_games():
    counts = [1, 9, 72, 504, 3024, 15120, 54720, 148176, 200448, 127872]
    assert [uttt_env.position(NAME).perft(depth) for depth in range(10)] == counts


@pytest.mark.filterwarnings("ignore")
def test_the_environments():
    from pettingzoo.test import api_test

    api_test(uttt_env.env(NAME), num_cycles=50)
    env = uttt_env.SelfPlayVectorEnv(NAME, 2)
    env.reset(seed=0)
    rewards = [env.step([action, action])[1][0] for action in (0, 3, 1, 4, 2)]
    assert rewards == [0, 0, 0, 0, 1]
    assert str(env.position(1)).endswith("X wins, last c1")


def test_mcts_blocks_a_line():
    assert uttt_env.make_agent("mcts:500").act(uttt_env.position(NAME, board="XX--O----")) == 2


def test_perfect_play_is_a_draw():
    assert match("mcts:20000,solve=true", "minimax:9", game=NAME, games=18).draws == 18
    assert match("mcts:1000", "random", game=NAME, games=40).score > 0.8
