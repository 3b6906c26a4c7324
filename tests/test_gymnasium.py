import copy
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import IDS, always_a1, first_legal

import uttt_env


def episode(env, seed=None):
    """Play the first legal move to the end. Return the last step."""
    _, info = env.reset(seed=seed)
    while True:
        assert np.array_equal(env.action_masks(), info["action_mask"] == 1)
        observation, reward, terminated, truncated, info = env.step(info["action_mask"].argmax())
        assert not truncated
        if terminated:
            return observation, reward, info
        assert reward == 0


@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
@pytest.mark.parametrize("form", ["box", "channels_first", "dict", "torchrl", "tianshou", "rllib"])
def test_the_checker_passes(game, form):
    check_env(gymnasium.make(IDS[game], observation_format=form), skip_render_check=form != "box")


def test_results_reach_the_learner_from_either_seat(game):
    seen = set()
    env = gymnasium.make(IDS[game])
    for seed in range(80):
        observation, reward, info = episode(env, seed)
        end, seat = env.position, info["seat"]
        expected = (
            (0, "draw")
            if end.winner is None
            else (1, "win")
            if end.winner == seat
            else (-1, "loss")
        )
        assert (reward, info["outcome"]) == expected
        assert np.array_equal(observation[..., 0], end.observation()[..., int(end.to_move != seat)])
        seen.add((seat, reward))
    assert seen >= {(0, 1), (0, -1), (1, 1), (1, -1)}


def test_one_seed_fixes_everything():
    def games(seed):
        env = gymnasium.make(
            IDS["uttt"], opponent=["mcts:20", "random"], opening_plies=3, random_symmetry=True
        )
        return [
            (episode(env, None if i else seed)[2]["seat"], env.position.moves) for i in range(4)
        ]

    assert games(1) == games(1) != games(2)
    assert len({tuple(moves) for _, moves in games(1)}) == 4


def test_a_symmetry_moves_what_the_learner_sees_and_does():
    env, starts = (
        gymnasium.make(
            IDS["uttt"], position=uttt_env.position("uttt", "b1"), seat=1, random_symmetry=True
        ),
        set(),
    )
    for seed in range(60):
        observation, info = env.reset(seed=seed)
        starts.add(env.position)
        assert np.array_equal(observation, env.position.observation())
        assert np.array_equal(info["action_mask"], env.position.action_mask())
        action = env.position.legal_actions()[1]
        env.step(action)
        assert env.position.moves[1] == action
    assert len(starts) == 8


class Counting(uttt_env.Agent):
    def __init__(self):
        self.games = 0

    def act(self, position, seed=0):
        self.games += not position.moves
        return position.legal_actions()[0]


def test_a_pool_is_drawn_by_weight_and_can_be_changed():
    often, seldom, later = Counting(), Counting(), Counting()
    env = gymnasium.make(IDS["uttt"], seat=1)
    env.set_opponent({often: 3, seldom: 1})
    for i in range(400):
        env.reset(seed=None if i else 0)
    assert often.games + seldom.games == 400
    assert 265 < often.games < 335
    env.set_opponent(later)
    env.reset()
    assert later.games == 1


def test_illegal_moves():
    env = gymnasium.make(IDS["othello"], seat=0)
    env.reset(seed=0)
    with pytest.warns(uttt_env.IllegalMoveWarning):
        _, reward, terminated, _, info = env.step(np.array(0))
    assert (reward, terminated, info["outcome"]) == (-1, True, "forfeit")
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(19)

    env = gymnasium.make(IDS["othello"], seat=0, on_illegal="raise")
    env.reset(seed=0)
    with pytest.raises(uttt_env.IllegalMoveError, match="a1"):
        env.step(0)
    assert env.position.moves == []


def test_a_game_that_ends_before_the_learner_moves_is_reported_by_the_first_step():
    env = gymnasium.make(IDS["othello"], seat=1, opponent=always_a1)
    with pytest.warns(uttt_env.IllegalMoveWarning, match="opponent"):
        env.reset(seed=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert env.step(5)[1:3] == (1, True)


def test_a_broken_opponent_can_be_made_to_raise():
    with pytest.raises(uttt_env.IllegalMoveError, match="opponent"):
        gymnasium.make(IDS["othello"], seat=1, opponent=always_a1, on_illegal="raise").reset()


def test_a_copy_plays_on_alike():
    env = gymnasium.make(IDS["uttt"], opponent=[("mcts:10", 1), (first_legal, 1)], seat=0)
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    assert np.array_equal(env.step(40)[0], twin.step(40)[0])
    assert episode(env)[2]["outcome"] == episode(twin)[2]["outcome"]
    assert env.position == twin.position


@pytest.mark.parametrize(
    "options",
    [
        {"seat": 2},
        {"opponent": "mtcs"},
        {"opponent": []},
        {"opponent": {"random": -1}},
        {"opponent": None},
        {"opening_plies": -1},
        {"observation_format": "flat"},
        {"on_illegal": "ignore"},
        {"position": "e5"},
    ],
)
def test_bad_options(options):
    with pytest.raises(uttt_env.InputError):
        gymnasium.make(IDS["uttt"], **options)
