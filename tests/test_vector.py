import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from support import IDS, first_legal

import uttt_env


def random_legal(rng, masks):
    return (rng.random(masks.shape) * masks).argmax(axis=1)


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_it_matches_gymnasiums_own_vector_of_single_environments(game, mode):
    options = {"opponent": ["random", "mcts:10"], "opening_plies": 2, "random_symmetry": True}
    ours = gymnasium.make_vec(IDS[game], 6, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(IDS[game], 6, "sync", {"autoreset_mode": mode}, **options)
    assert ours.autoreset_mode == ours.metadata["autoreset_mode"] == mode
    assert ours.observation_space == theirs.observation_space
    rng, endings = np.random.default_rng(0), 0
    (observations, infos), (expected, _) = ours.reset(seed=5), theirs.reset(seed=5)
    for _ in range(120):
        assert np.array_equal(observations, expected)
        assert np.array_equal(ours.action_masks(), infos["action_mask"] == 1)
        actions = random_legal(rng, infos["action_mask"])
        observations, *flags, infos = ours.step(actions)
        expected, *expected_flags, expected_infos = theirs.step(actions)
        np.testing.assert_equal(flags, expected_flags)
        np.testing.assert_equal(infos["action_mask"], expected_infos["action_mask"])
        if (done := flags[1]).any():
            endings += done.sum()
            last, expected_last = (each.get("final_info", each) for each in (infos, expected_infos))
            assert list(last["outcome"][done]) == list(expected_last["outcome"][done])
            if mode is AutoresetMode.SAME_STEP:
                np.testing.assert_equal(list(infos["final_obs"]), list(expected_infos["final_obs"]))
            if mode is AutoresetMode.DISABLED:
                observations, infos = ours.reset(options={"reset_mask": done})
                expected, _ = theirs.reset(options={"reset_mask": done})
    assert endings > 12


def test_self_play_agrees_with_the_aec_environment(game):
    vector, twins = uttt_env.SelfPlayVectorEnv(game, 5), [uttt_env.env(game) for _ in range(5)]
    observations, infos = vector.reset(seed=0)
    rng, done, paid = np.random.default_rng(0), np.zeros(5, bool), []
    for twin in twins:
        twin.reset()
    for _ in range(300):
        actions, was_done = random_legal(rng, infos["action_mask"]), done
        movers = [twin.agent_selection for twin in twins]
        observations, rewards, done, _, infos = vector.step(actions)
        for row, twin in enumerate(twins):
            twin.reset() if was_done[row] else twin.step(actions[row])
            seen, _, terminated, _, _ = twin.last()
            assert np.array_equal(observations[row], seen["observation"])
            assert np.array_equal(infos["action_mask"][row], seen["action_mask"] | terminated)
            assert (done[row], rewards[row]) == (terminated, twin.rewards[movers[row]])
            assert f"player_{infos['seat'][row]}" == twin.agent_selection
        paid += list(rewards[done])
    assert 1 in paid


def test_a_policy_opponent_is_called_once_for_each_step():
    sizes = []

    def opponent(observations, masks):
        sizes.append(len(masks))
        return first_legal(observations, masks)

    env = gymnasium.make_vec(IDS["uttt"], 50, opponent=opponent, seat=0)
    env.reset(seed=0)
    env.step(np.arange(50))
    assert sizes == [50]


def test_running_games_keep_their_opponent():
    env = gymnasium.make_vec(IDS["uttt"], 4, opponent=first_legal, seat=0)
    env.reset(seed=0)
    env.set_opponent(lambda observations, masks: np.arange(81) * masks)
    env.reset(options={"reset_mask": np.array([True, False, False, True])})
    env.step(np.full(4, 40))
    assert [env.position(row).moves[1] for row in range(4)] == [50, 30, 30, 50]


@pytest.mark.parametrize(
    "actions",
    [
        [19, 19],
        [[19]] * 3,
        [19.0] * 3,
        [True] * 3,
        [19, 19, 65],
        [19, 19, -1],
        None,
        np.array([19, 19, 2**63], np.uint64),
    ],
)
def test_bad_actions_are_refused_before_any_game_moves(actions):
    env = uttt_env.SelfPlayVectorEnv("othello", 3)
    env.reset(seed=0)
    with pytest.raises(uttt_env.InputError):
        env.step(actions)
    assert [env.position(row).moves for row in range(3)] == [[], [], []]


def test_illegal_actions():
    env = uttt_env.SelfPlayVectorEnv("othello", 2, on_illegal="raise")
    env.reset(seed=0)
    with pytest.raises(uttt_env.IllegalMoveError, match="Game 1: a1"):
        env.step([19, 0])
    assert env.position(0).moves == []

    env = uttt_env.SelfPlayVectorEnv("othello", 2, autoreset_mode="disabled")
    env.reset(seed=0)
    with pytest.warns(uttt_env.IllegalMoveWarning):
        _, rewards, _, _, infos = env.step([19, 0])
    assert (list(rewards), list(infos["outcome"])) == ([0, -1], [None, "forfeit"])
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([18, 19])


def test_results_are_not_overwritten_by_later_steps():
    env = uttt_env.SelfPlayVectorEnv("uttt", 2, observation_format="dict")
    observations, infos = env.reset(seed=0)
    env.step([0, 1])
    assert infos["action_mask"].all() and not observations["observation"][..., :2].any()
    assert not np.shares_memory(observations["action_mask"], infos["action_mask"])
    assert env.observation_space.contains(observations)


def test_gymnasiums_wrappers_work():
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(IDS["uttt"], 4))
    _, infos = env.reset(seed=0)
    while "episode" not in infos:
        _, rewards, _, _, infos = env.step(infos["action_mask"].argmax(axis=1))
    assert np.array_equal(infos["episode"]["r"], rewards)


@pytest.mark.parametrize("option", [{"opponent": "random"}, {"seat": 1}])
def test_self_play_says_that_it_has_no_opponent(option):
    with pytest.raises(TypeError, match="Self-play takes no opponent or seat"):
        uttt_env.SelfPlayVectorEnv("uttt", 2, **option)
