"""A user's agent gets in by the same door as the built-in ones."""

import json
import multiprocessing
import os
import random
import sys
import threading
import warnings

import gymnasium
import numpy as np
import pytest
from support import (
    IDS,
    WIPE_OUT,
    always_a1,
    command,
    first_legal,
    match,
    not_on_windows,
    random_game,
)

import baselines
import baselines.notebook
import uttt_env
from uttt_env import PositionBatch, make_agent, position


class Greedy(uttt_env.Agent):
    """Takes the most discs."""

    def act(self, position, seed=0):
        return max(
            position.legal_actions(), key=lambda a: position.play(a).counts()[position.to_move]
        )


class GreedySearch(baselines.SearchAgent):
    """The same, for many games at once, with the share of the discs as each move's value."""

    def __init__(self, batch_size=64):
        self.batch_size, self.sizes, self.threads, self.closed = batch_size, [], set(), 0

    def search_batch(self, positions, seeds):
        self.sizes.append(len(positions))
        self.threads.add(threading.get_ident())
        masks = positions.action_masks()
        rows, actions = masks.nonzero()
        counts = positions[rows].play(actions).counts()
        values = np.full(masks.shape, np.nan)
        values[masks] = counts[np.arange(len(rows)), positions.to_move[rows]] / counts.sum(axis=1)
        return baselines.SearchBatch(positions, np.nanargmax(values, axis=1), values=values)

    def close(self):
        self.closed += 1


def moves_of(result):
    return [record.moves for record in result.records]


@pytest.mark.parametrize("opponent", ["random", "mcts:300", first_legal])
def test_a_batch_agent_plays_as_its_plain_twin_in_batches_of_its_size(opponent):
    agent, options = GreedySearch(48), {"game": "othello", "games": 60, "workers": 2}
    assert moves_of(match(agent, opponent, **options)) == moves_of(
        match(Greedy(), opponent, **options)
    )
    assert (max(agent.sizes), agent.threads, agent.closed) == (48, {threading.get_ident()}, 1)


def test_a_rating_fills_the_batches_and_does_not_depend_on_their_size():
    agents = GreedySearch(200), GreedySearch(7)
    one, other = (baselines.rate(agent, game="othello", progress=False) for agent in agents)
    assert one == other
    assert [(max(agent.sizes), agent.closed) for agent in agents] == [(200, 1), (7, 1)]


def test_a_search_agent_serves_reviews_heat_maps_data_sets_and_environments(tmp_path):
    agent, record = (
        GreedySearch(8),
        uttt_env.GameRecord.from_position(random_game("othello", 0)[-1]),
    )
    findings = baselines.review(record, agent, exact=False)
    assert findings.values[:2] == pytest.approx([0.8, 0.5])
    assert all(mistake.better == Greedy().act(mistake.position) for mistake in findings.mistakes)
    findings.save(tmp_path / "review.json")
    assert json.loads((tmp_path / "review.json").read_text()) == findings.to_dict()
    assert findings.to_dict()["mistakes"][0]["ply"] == findings.mistakes[0].ply
    assert "Plays d3 (0.80)" in baselines.notebook.heat_map(position("othello"), agent).svg()

    folder = baselines.make_dataset(
        agent, tmp_path / "data", game="othello", games=9, progress=False
    )
    assert baselines.load_dataset(folder)["policies"][0, [19, 26, 37, 44]].tolist() == [0.25] * 4
    assert max(agent.sizes) == 8

    env = gymnasium.make(
        IDS["othello"], opponent=agent, seat=0, position=position("othello", "f5 d6")
    )
    env.reset(seed=0)
    env.step(18)
    assert env.position.moves == [37, 43, 18, Greedy().act(position("othello", "f5 d6 c3"))]


@pytest.mark.parametrize("spec", ["mcts:50", "mc:5", "minimax:2", "hybrid:0.3", "zero:20"])
def test_a_batch_of_searches_is_each_search_alone(spec, game):
    agent, positions = make_agent(spec), random_game(game, 2)[:-1:6]
    found = agent.search_batch(PositionBatch(positions), range(len(positions)))
    for seed, (at, together) in enumerate(zip(positions, found, strict=True)):
        alone = agent.search(at, seed)
        assert (together.action, found.root_values[seed]) == (agent.act(at, seed), alone.value)
        np.testing.assert_equal(together.visits, alone.visits)
    assert found.policies.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"actions": [0]}, "illegal action"),
        ({"actions": [19, 19]}, r"shape \(1,\)"),
        ({"values": np.full((1, 65), -0.5)}, r"\(v \+ 1\) / 2"),
        ({"visits": np.full((1, 65), 0.25)}, "whole numbers"),
        ({"root_values": [1.5]}, "from 0 to 1"),
        ({"policies": np.zeros((1, 65))}, "some on a legal move"),
    ],
)
def test_a_search_that_reports_nonsense_is_refused(fields, cause):
    with pytest.raises(uttt_env.InputError, match=cause):
        baselines.SearchBatch(PositionBatch.start("othello", 1), **{"actions": [19]} | fields)


@pytest.mark.parametrize("agent", ["random", "mcts:5", first_legal])
def test_bad_arguments_of_act_batch(agent):
    start = position("othello")
    for positions, seeds, cause in [
        (PositionBatch([start, position("othello", WIPE_OUT)]), [0, 0], "over in row 1"),
        (PositionBatch([start]), [0, 1], "one for each position"),
        (PositionBatch([start]), np.array([-1]), "from 0 up"),
        ([start], [0], "Expected a PositionBatch"),
    ]:
        with pytest.raises(uttt_env.InputError, match=cause):
            make_agent(agent).act_batch(positions, seeds)


def test_a_plain_agent_is_asked_for_nothing_but_act_and_its_name(tmp_path):
    class Released(Greedy):
        def __getattribute__(self, name):
            assert name in ("act", "__class__", "_Agent__origin"), name
            return super().__getattribute__(name)

    options = {"game": "othello", "games": 2}
    assert match(Released(), "random", **options, out=tmp_path / "log").first == "Released"
    baselines.make_dataset(Released(), tmp_path / "data", **options, progress=False)
    with gymnasium.make(IDS["othello"], opponent=Released(), seat=1) as env:
        env.reset()


def test_a_batch_agents_failure_names_the_position():
    class Fragile(uttt_env.BatchAgent):
        def act_batch(self, positions, seeds):
            assert (positions.cells()[:, 0, 0] < 0).all(), "a corner"
            return positions.action_masks().argmax(axis=1)

    with pytest.raises(uttt_env.AgentError, match=r"Fragile failed in position.* a1.*a corner"):
        match(Fragile(), "random", game="othello", games=20)


def test_an_agent_that_exits_is_a_failure(tmp_path):
    class Quitter(uttt_env.Agent):
        def act(self, position, seed=0):
            sys.exit()

    for agent in (Quitter(), lambda observations, masks: sys.exit(0)):
        with pytest.raises(uttt_env.AgentError, match="SystemExit"):
            match(agent, "random", games=2)
    (tmp_path / "quits.py").write_text("import sys\ndef policy(observations, masks): sys.exit()")
    assert not command(
        "match", f"py:{tmp_path}/quits.py:policy", "random", "--json", status=1
    ).stdout


def test_scores_that_rule_out_every_move_get_one_warning():
    with pytest.warns(UserWarning, match="every legal move the score -inf") as caught:
        result = match(lambda _, masks: np.full(masks.shape, -np.inf), "random", games=4)
    assert len(caught) == 1 and moves_of(result) == moves_of(match(first_legal, "random", games=4))


def share_of_d3(policy, **options):
    agent = make_agent(policy, sample=True, **options)
    return np.mean(agent.act_batch(PositionBatch.start("othello", 4000), range(4000)) == 19)


def test_scores_are_read_one_way_for_the_whole_agent():
    def masked(observations, masks):
        return np.where(np.arange(65) == 19, 0.3, 0.01) * masks

    def logits_that_sum_to_one_at_the_start(observations, masks):
        is_start = observations[..., :2].sum(axis=(1, 2, 3)) == 4
        return np.where(is_start[:, None], np.arange(65) == 19, -np.arange(65.0))

    with pytest.raises(uttt_env.InputError, match="scores="):
        share_of_d3(masked)
    with warnings.catch_warnings(action="error"):
        assert share_of_d3(masked, scores="probabilities") == pytest.approx(30 / 33, abs=0.02)
        assert share_of_d3(masked, scores="logits") == pytest.approx(0.308, abs=0.025)
        assert share_of_d3(logits_that_sum_to_one_at_the_start) == pytest.approx(0.475, abs=0.025)
    with pytest.raises(uttt_env.InputError, match="negative"):
        share_of_d3(lambda _, masks: -1.0 * masks, scores="probabilities")


class Edge(uttt_env.Agent):
    def __init__(self, pick, from_ply=0):
        self.pick, self.from_ply, self.calls = pick, from_ply, 0

    def act(self, position, seed=0):
        self.calls += 1
        return (self.pick if len(position.moves) >= self.from_ply else min)(
            position.legal_actions()
        )


def logged(agent, path, games=40):
    return match("random", agent, game="othello", games=games, out=path)


@pytest.mark.parametrize("changed", [Edge(max), Edge(max, from_ply=48)])
def test_a_log_is_refused_to_an_agent_that_now_plays_otherwise(tmp_path, changed):
    whole = logged(Edge(min), path := tmp_path / "log")
    path.write_bytes(torn := path.read_bytes()[:-900])
    with pytest.raises(uttt_env.InputError, match="another version of Edge"):
        logged(changed, path)
    assert path.read_bytes() == torn
    assert logged(Edge(min), path) == whole


@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
def test_a_log_of_forfeits_is_refused_to_the_mended_agent(tmp_path):
    behaviour = [always_a1]

    def policy(observations, masks):
        return behaviour[0](observations, masks)

    assert logged(policy, tmp_path / "log") == logged(policy, tmp_path / "log")
    behaviour[0] = first_legal
    with pytest.raises(uttt_env.InputError, match="another version"):
        logged(policy, tmp_path / "log")


def test_rounding_refuses_no_log(tmp_path):
    weights = np.random.default_rng(0).normal(size=(192, 65))

    def rounding(observations, masks):
        return observations.reshape(len(masks), -1) @ (
            weights + 1e-4 * np.sin(len(masks) * weights)
        )

    assert logged(rounding, tmp_path / "log").score == logged(rounding, tmp_path / "log").score


@pytest.mark.parametrize("agent", [Edge(random.Random(0).choice), "mcts:time=0.1ms"])
def test_a_known_agent_resumes_though_it_does_not_repeat_its_moves(tmp_path, agent):
    assert logged(agent, tmp_path / "log", games=4) == logged(agent, tmp_path / "log", games=4)


def test_a_data_set_is_refused_to_a_teacher_that_now_plays_otherwise(tmp_path):
    class Teacher(Edge):
        def __init__(self):
            super().__init__(pick)

    pick = min
    baselines.make_dataset(Teacher, tmp_path, games=5, progress=False)
    baselines.make_dataset(Teacher, tmp_path, games=5, progress=False)
    pick = max
    with pytest.raises(uttt_env.InputError, match="another version of Teacher"):
        baselines.make_dataset(Teacher, tmp_path, games=5, progress=False)


@not_on_windows
def test_records_hold_no_file_and_can_be_read_after_a_fork():
    open_files = len(os.listdir("/dev/fd"))
    records = match("random", "random", games=6000).records
    assert len(os.listdir("/dev/fd")) <= open_files
    expected = list(records)
    context = multiprocessing.get_context("fork")
    readers = [
        context.Process(target=lambda: os._exit(list(records) != expected)) for _ in range(2)
    ]
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    assert [reader.exitcode for reader in readers] == [0, 0]


def test_a_slow_policys_first_games_are_logged_before_the_rest_are_played(tmp_path):
    asked = []

    def policy(observations, masks):
        asked.append(len(masks))
        if sum(asked) > 3000:
            raise KeyboardInterrupt
        return first_legal(observations, masks)

    with pytest.raises(KeyboardInterrupt):
        match(policy, "random", game="othello", out=tmp_path / "log", workers=1)
    assert len(list(uttt_env.read_games(tmp_path / "log"))) >= 8 and max(asked) > 100


def test_a_value_is_not_taken_for_the_action_when_the_scores_are_misshapen():
    with pytest.raises(uttt_env.InputError, match=r"shapes \(1, 63\) and \(1,\)"):
        make_agent(lambda _, masks: (masks[:, :63], np.zeros(1))).act(position("othello"))
    assert (
        make_agent(lambda _, masks: (np.zeros(1), masks.argmax(1))).act(position("othello")) == 19
    )
