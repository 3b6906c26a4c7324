"""Pools that change, records, start positions, and the League."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from support import IDS, WIPE_OUT, always_a1, first_legal, random_steps

import uttt_env
from uttt_env.games.record import check_record


def last_legal(observations, masks):
    return (masks * np.arange(1, masks.shape[1] + 1)).argmax(axis=1)


def replies_to_e5(envs):
    """Each game's opponent shows in its reply: 30 for `first_legal`, 50 for `last_legal`."""
    infos = envs.step(np.full(envs.num_envs, 40))[-1]
    return [position.moves[1] for position in envs.get_attr("position")], infos["opponent"].tolist()


def test_the_info_names_the_opponent_through_changes_of_the_pool():
    def started():
        envs = gymnasium.make_vec(IDS["uttt"], 12, opponent=[first_legal, last_legal], seat=0)
        return envs, envs.reset(seed=0)[1]["opponent"]

    envs, drawn = started()
    replies = np.array([30, 50])[drawn].tolist()
    assert set(drawn) == {0, 1} and replies_to_e5(envs) == (replies, drawn.tolist())
    for change, new_indices in [
        (lambda envs: envs.set_opponent_weights([0, 1]), [0, 1]),
        (lambda envs: envs.add_opponent("random", 1e9), [0, 1]),
        (lambda envs: envs.drop_opponent(0), [-1, 0]),
        (lambda envs: envs.set_opponent(["random", last_legal, first_legal]), [2, 1]),
        (lambda envs: envs.set_opponent("random"), [-1, -1]),
    ]:
        envs, _ = started()
        change(envs)
        assert replies_to_e5(envs) == (replies, np.array(new_indices)[drawn].tolist())


def test_new_games_follow_the_changed_pool():
    envs = gymnasium.make_vec(IDS["uttt"], 400, opponent=["random", first_legal], seat=0)
    envs.add_opponent(last_legal)
    envs.drop_opponent(0)
    envs.set_opponent_weights(np.array([1, 3]))
    assert envs.opponent == [(first_legal, 1), (last_legal, 3)]
    assert envs.opponent_names == ("first_legal", "last_legal")
    envs.reset(seed=0)
    replies, indices = replies_to_e5(envs)
    assert replies == [(30, 50)[index] for index in indices] and 265 < sum(indices) < 335


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("set_opponent_weights", [[1]], "2 opponents, but got 1"),
        ("set_opponent_weights", [[0, 0]], "above 0"),
        ("set_opponent_weights", [[1, np.nan]], "must be a number"),
        ("set_opponent_weights", [{0: 1, 1: 1}], "list of numbers"),
        ("add_opponent", ["mtcs"], "Did you mean"),
        ("add_opponent", ["random", -1], "A weight"),
        ("drop_opponent", [2], "from 0 to 1"),
        ("drop_opponent", [0], "above 0"),
    ],
)
def test_a_refused_change_leaves_the_pool(method, arguments, cause):
    env = gymnasium.make(IDS["uttt"], opponent={"random": 1, "mcts:5": 0})
    with pytest.raises(uttt_env.InputError, match=cause):
        getattr(env, method)(*arguments)
    assert env.opponent == [("random", 1), ("mcts:5", 0)]


def test_a_dropped_opponent_is_closed_after_its_last_game():
    class Closing(uttt_env.BatchAgent):
        closed = 0

        def act_batch(self, positions, seeds):
            return positions.action_masks().argmax(axis=1)

        def close(self):
            self.closed += 1

    agent = Closing()
    env = gymnasium.make(IDS["uttt"], opponent=agent, seat=0)
    env.reset(seed=0)
    env.opponent = "random"
    env.step(40)
    assert agent.closed == 0
    env.reset()
    assert agent.closed == 1 and env.last_record().players == ("learner", "Closing")


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_finished_games_info_and_record_agree(game, mode):
    pool = {"first_legal": first_legal, "last_legal": last_legal}
    envs = gymnasium.make_vec(
        IDS[game], 6, opponent=list(pool.values()), opening_plies=3, autoreset_mode=mode
    )
    envs.reset(seed=0)
    assert envs.last_record(0) is None
    records = {}
    for _, rewards, ended, _, infos in random_steps(envs, 75):
        ends = infos.get("final_info", infos)
        for row in ended.nonzero()[0]:
            records[row] = record = check_record(envs.last_record(row))
            seat, name = ends["seat"][row], list(pool)[ends["opponent"][row]]
            assert (record.players[seat], record.players[1 - seat]) == ("learner", name)
            assert rewards[row] == {seat: 1, None: 0, 1 - seat: -1}[record.winner]
            assert record.opening_plies == 3
            for ply in range(3, 9):
                if (before := record.position(ply)).to_move != seat:
                    assert record.moves[ply] == pool[name](None, before.action_mask()[None])[0]
        assert all(envs.last_record(row) == record for row, record in records.items())
    assert len(records) == 6


def test_records_follow_the_symmetry_and_say_how_the_game_ended():
    env = gymnasium.make(IDS["othello"], random_symmetry=True, seat=0)
    for seed in range(8):
        action = env.reset(seed=seed)[1]["action_mask"].argmax()
        env.step(action)
        seen = env.position
        with pytest.warns(uttt_env.IllegalMoveWarning):
            env.step(0)
        record = check_record(env.last_record())
        assert (record.ending, record.winner, record.moves[0]) == ("forfeit", 1, action)
        assert record.position() == seen

    envs = uttt_env.SelfPlayVectorEnv("uttt", 2, max_episode_steps=2)
    envs.reset(seed=0)
    truncated = [envs.step([action] * 2)[3].tolist() for action in (40, 30, 0)]
    assert truncated == [[False, False], [True, True], [False, False]]
    assert (envs.last_record(1).moves, envs.last_record(1).ending) == ([40, 30], "unfinished")
    assert envs.position(1).moves == []


def test_each_opponent_that_forfeits_is_named():
    def off_the_board(observations, masks):
        return [99] * len(masks)

    pool = [always_a1, "random", off_the_board]
    envs = gymnasium.make_vec(IDS["othello"], 20, opponent=pool, seat=1)
    with pytest.warns(uttt_env.IllegalMoveWarning) as caught:
        drawn = envs.reset(seed=0)[1]["opponent"]
    assert [str(warning.message) for warning in caught] == [
        "The opponent always_a1 forfeited a game: illegal move a1.",
        "The opponent off_the_board forfeited a game: illegal move 99.",
    ]
    assert np.array_equal(envs.step(envs.action_masks().argmax(axis=1))[1], drawn != 1)


@pytest.mark.parametrize("form", [list, iter, uttt_env.PositionBatch, "file"])
def test_start_positions_are_drawn_for_each_episode(form, tmp_path):
    starts = [uttt_env.position("othello", moves) for moves in ("f5d6", "c4c3d3", "e6")]
    uttt_env.write_positions(tmp_path / "starts.obf", starts)
    source = tmp_path / "starts.obf" if form == "file" else form(starts)
    envs = uttt_env.SelfPlayVectorEnv(
        "othello", 2, position=source, max_episode_steps=1, autoreset_mode="same_step"
    )
    envs.reset(seed=0)
    drawn = [starts.index(envs.position(0)) for _ in random_steps(envs, 150)]
    assert all(30 < drawn.count(number) < 70 for number in range(3))
    assert envs.last_record(0).position(envs.last_record(0).opening_plies) == starts[drawn[-2]]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([], "from 1 to"),
        ([uttt_env.position("othello"), uttt_env.position("uttt")], "entry 2: .* from uttt"),
        ([uttt_env.position("othello", WIPE_OUT)], "entry 1: The game is over"),
        (["f5"], "Expected a Position"),
        ("f5", "does not exist"),
        (5, "a list of them or a file"),
    ],
)
def test_bad_start_positions(source, cause):
    with pytest.raises(uttt_env.InputError, match=cause):
        gymnasium.make(IDS["othello"], position=source)


def test_channels_first_and_its_symmetries(game):
    env = gymnasium.make(IDS[game], observation_format="channels_first", opening_plies=9)
    observation, _ = env.reset(seed=0)
    assert observation.dtype == np.float32 and env.observation_space.contains(observation)
    assert observation.flags.c_contiguous
    for number in range(8):
        image = uttt_env.Symmetry(game, number).observation(observation[None])
        expected = env.position.transformed(number).observation().transpose(2, 0, 1)
        assert np.array_equal(image[0], expected)


def report(league, index, *outcomes):
    league.record([{"opponent": index, "outcome": outcome} for outcome in outcomes])


def test_a_league_turns_to_hard_opponents():
    env = gymnasium.make(IDS["uttt"], opponent=["random", "mcts:5"])
    league = uttt_env.League(env)
    report(league, 0, *["win"] * 6, "draw", "forfeit")
    report(league, 1, "loss", "loss")
    report(league, -1, "win")
    league.reweigh()
    assert league.games.tolist() == [8, 2]
    assert league.scores == pytest.approx([7.5 / 10, 1 / 4])  # with two drawn games to start
    assert env.opponent_weights == pytest.approx([0.9 * 0.1 + 0.05, 0.9 * 0.9 + 0.05])
    assert repr(league).splitlines()[2].split() == ["mcts:5", "2", "0.25", "0.86"]
    report(league, 1, *["win"] * 1000)
    assert league.scores[1] > 0.999


def test_a_league_climbs_a_ladder():
    env = gymnasium.make(IDS["uttt"], opponent=["random", "mcts:5", "mcts:50"])
    league = uttt_env.League(env, "ladder", memory=20)
    assert env.opponent_weights == (1, 0, 0)
    report(league, 0, *["win"] * 9)
    assert league.weights.tolist() == [1, 0, 0]
    report(league, 0, "win")
    report(league, 1, *["win", "loss"] * 10)
    assert league.weights == pytest.approx([0.05, 0.95, 0])
    report(league, 1, *["win"] * 20)
    report(league, 2, *["win"] * 20)
    assert league.weights.argmax() == 2


def test_a_league_keeps_scores_with_their_members():
    env = gymnasium.make(IDS["uttt"], opponent=["random", "mcts:1"])
    league = uttt_env.League(env, "ladder", max_added=2)
    league.add("mcts:2")
    league.add("mcts:3")
    report(league, 3, "win")
    league.drop(0)
    league.add("mcts:4")
    assert league.names == env.opponent_names == ("mcts:1", "mcts:3", "mcts:4")
    assert league.games.tolist() == [0, 1, 0]

    twin = uttt_env.League(gymnasium.make(IDS["uttt"], opponent=list(league.names)), "ladder")
    twin.load_state_dict(league.state_dict())
    assert repr(twin) == repr(league) == repr(pickle.loads(pickle.dumps(league)))
    env.set_opponent(["random"] * 3)
    with pytest.raises(uttt_env.InputError, match="behind the league's back"):
        league.reweigh()
    with pytest.raises(uttt_env.InputError, match="The state is of"):
        uttt_env.League(env).load_state_dict(league.state_dict())
    with pytest.raises(uttt_env.InputError, match="with opponents"):
        uttt_env.League(uttt_env.SelfPlayVectorEnv("uttt", 2))


@pytest.mark.parametrize("kind", ["next_step", "same_step", "sync", "list"])
def test_a_league_reads_every_form_of_info(kind):
    options = {"autoreset_mode": "next_step" if kind == "next_step" else "same_step"}
    options = {"vectorization_mode": "sync"} if kind == "sync" else options
    envs = gymnasium.make_vec(IDS["uttt"], 4, opponent=["random", "mcts:20"], **options)
    envs = gymnasium.wrappers.vector.DictInfoToList(envs) if kind == "list" else envs
    league, points = uttt_env.League(envs), {"random": [], "mcts:20": []}
    envs.reset(seed=0)
    for _, rewards, ended, _, infos in random_steps(envs, 120):
        league.record(infos)
        for row in ended.nonzero()[0]:
            (name,) = set(envs.unwrapped.call("last_record")[row].players) - {"learner"}
            points[name].append((rewards[row] + 1) / 2)
    assert all(points.values())
    assert league.scores == pytest.approx([(sum(p) + 1) / (len(p) + 2) for p in points.values()])
    league.reweigh()
    assert envs.unwrapped.get_attr("opponent_weights")[3] == tuple(league.weights)


def test_a_copy_of_a_vector_environment_has_its_own_pools():
    envs = gymnasium.make_vec(IDS["uttt"], 2, opponent=first_legal, seat=0)
    twin = copy.deepcopy(envs)
    twin.set_attr("opponent", [first_legal, last_legal])
    envs.reset(seed=0), twin.reset(seed=0)
    assert (replies_to_e5(envs)[0], replies_to_e5(twin)[0]) == ([30, 30], [30, 50])
    with pytest.raises(uttt_env.InputError, match="different pools"):
        twin.opponent_names  # noqa: B018


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"games": [3]}, "games for 1 of 2 members"),
        ({"scores": [0.5] * 3}, "scores for 3 of 2 members"),
        ({"scores": None}, "needs a list of scores"),
        ({"games": [1, -1]}, "games must be"),
        ({"games": [5, 5], "scores": [0.5, float("nan")]}, "score must be"),
    ],
)
def test_a_league_refuses_a_state_that_does_not_fit_and_keeps_its_own(change, cause):
    league = uttt_env.League(gymnasium.make(IDS["uttt"], opponent=["random", "mcts:2"]))
    state = league.state_dict()
    with pytest.raises(uttt_env.InputError, match=cause):
        league.load_state_dict(state | change)
    assert league.state_dict() == state
