"""A game that the package has never heard of works with its environments, searches and harness."""

import misere  # noqa: F401
import pytest
from support import match

import baselines
import uttt_env

NAME = "misere"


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
    assert rewards == [0, 0, 0, 0, -1]
    assert str(env.position(1)).endswith("O wins, last c1")


def test_mcts_avoids_a_line():
    assert uttt_env.make_agent("mcts:50").act(uttt_env.position(NAME, board="XX-OOXO--")) != 2


def test_perfect_play_is_a_draw():
    assert match("minimax:9", "minimax:9", game=NAME, games=10, opening_plies=0).draws == 10
    assert match("mcts:1000", "random", game=NAME, games=40).score > 0.7


def test_what_needs_a_profile_says_that_there_is_none():
    with pytest.raises(uttt_env.InputError, match="no solver for misere"):
        baselines.solve(uttt_env.position(NAME))
    with pytest.raises(uttt_env.InputError, match="No ladder is calibrated for misere"):
        baselines.rate("random", game=NAME)
