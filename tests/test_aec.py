import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pettingzoo
import pytest
from support import WIPE_OUT, random_game

import uttt_env

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)
    from pettingzoo import test as conformance


def started(game="uttt", **options):
    env = uttt_env.env(game, **options)
    env.reset(seed=0)
    return env


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_conformance(game):
    def make(**options):
        return pettingzoo.make("aec", f"uttt_env/{game}-v0", **options)

    conformance.api_test(make(), num_cycles=300)
    conformance.seed_test(make)
    conformance.render_test(make)


def test_a_game_follows_the_rules_and_pays_at_the_end(game):
    for seed in range(10):
        env, positions, paid = started(game), random_game(game, seed), {}
        moves = iter(positions[-1].moves)
        for ply, agent in enumerate(env.agent_iter()):
            seen, reward, terminated, truncated, info = env.last()
            assert (truncated, info, list(seen)) == (False, {}, ["observation", "action_mask"])
            if terminated:
                paid[agent] = reward
            else:
                assert (agent, reward, env.position) == (f"player_{ply % 2}", 0, positions[ply])
                assert np.array_equal(seen["observation"], positions[ply].observation())
                assert np.array_equal(seen["action_mask"], positions[ply].action_mask())
            env.step(None if terminated else next(moves))
        expected = {0: 1, 1: -1, None: 0}[positions[-1].winner]
        assert paid == {"player_0": expected, "player_1": -expected}


def test_the_waiting_agent_sees_its_own_side_and_no_moves():
    env = started()
    env.step("e5")
    seen = env.observe("player_0")
    assert seen["observation"][4, 4].tolist() == [1, 0, 0, 0, 0, 0]
    assert not seen["action_mask"].any()
    assert env.state_space.contains(env.state())
    assert env.state()[4, 4].tolist() == [1, 0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_plays_on_alone(duplicate):
    env = started("othello", render_mode="ansi")
    env.step("f5")
    twin = duplicate(env)
    twin.step("d6")
    assert (env.position.moves, twin.position.moves) == ([37], [37, 43])
    assert "last d6" in twin.render()


def test_starting_from_a_position():
    env, start = uttt_env.env("othello"), uttt_env.position("othello", "f5")
    env.reset(options={"position": start, "unknown": 1})
    assert (env.position, env.agent_selection) == (start, "player_1")
    for bad, cause in [
        (uttt_env.position("uttt"), "from uttt"),
        (uttt_env.position("othello", WIPE_OUT), "over"),
        ("f5", "Position"),
    ]:
        with pytest.raises(ValueError, match=cause):
            env.reset(options={"position": bad})
    assert env.position == start


def test_an_illegal_move_forfeits_with_a_warning():
    env = started("othello")
    with pytest.warns(uttt_env.IllegalMoveWarning):
        env.step(0)
    assert env.rewards == {"player_0": -1, "player_1": 1}
    assert all(env.terminations.values()) and not any(env.truncations.values())


def test_raising_leaves_the_game_as_it_was():
    env = started("othello", on_illegal="raise")
    for action in (0, 65, -1, None, 1.5):
        with pytest.raises(ValueError):
            env.step(action)
    env.step(19)
    assert env.position.moves == [19]


def test_use_before_reset():
    env = uttt_env.env()
    for use in (env.last, lambda: env.step(0), lambda: env.observe("player_0"), env.render):
        with pytest.raises(gymnasium.error.ResetNeeded):
            use()


def test_masked_sampling_draws_as_gymnasium_does():
    ours, theirs = started().action_space("player_0"), gymnasium.spaces.Discrete(81, seed=3)
    ours.seed(3)
    for at in random_game("uttt", 0):
        assert ours.sample(at.action_mask()) == theirs.sample(at.action_mask())
    assert ours == theirs


def test_human_mode_prints(capsys):
    started(render_mode="human").step(40)
    assert "last e5" in capsys.readouterr().out
