"""Self-play and training for a user's own torch module."""

import json
import shutil

import numpy as np
import pytest
from support import SAMPLES, command, local_cluster, match, needs, python, random_game
from test_model_search import net

import baselines
import uttt_env
from baselines.learn.data.self_play import value_targets
from baselines.learn.zero.teacher import SearchTeacher
from uttt_env.games.description import GAMES

TINY = {"minutes": 0.001, "simulations": 2, "games_per_round": 16, "ratings": 1, "progress": False}


def test_self_play_gives_the_arrays_of_a_data_set_with_the_searchs_own_targets(tmp_path):
    agent = uttt_env.make_agent("gumbel:6", model=net, batch_size=4)
    options = {"game": "othello", "games": 10, "seed": 3, "progress": False}
    data = baselines.self_play(agent, **options)
    np.testing.assert_equal(
        data, baselines.load_dataset(baselines.make_dataset(agent, tmp_path, **options))
    )
    moves = data["actions"][data["games"] == 0].tolist()
    positions = uttt_env.PositionBatch(
        uttt_env.position("othello", moves[:ply]) for ply in range(30)
    )
    found = agent.search_batch(positions, range(30))
    np.testing.assert_allclose(data["policies"][:30], found.policies, atol=1e-3)
    np.testing.assert_allclose(data["root_values"][:30], 2 * found.root_values - 1, atol=1e-6)
    assert found.actions[6:].tolist() == moves[6:30]


def test_value_targets_blend_towards_the_result_as_far_as_an_exploring_move():
    values, results = np.array([[0.2, -0.4, 0.6, 0.0]]), np.array([[1, -1, 1, -1]], np.int8)
    kept, always = np.array([[True, True, True, False]]), np.ones((1, 4), bool)

    def targets(was_best, trace_decay, values=values):
        return value_targets(values, results, was_best, kept, trace_decay)[kept]

    assert targets(always, 1) == pytest.approx([1, -1, 1])
    assert targets(always, 0) == pytest.approx([0.2, -0.4, 0.6])
    assert targets(always, 0.5) == pytest.approx([0.4, -0.6, 0.8])
    assert targets(np.array([[True, False, True, True]]), 0.5) == pytest.approx([0.3, -0.4, 0.8])
    assert targets(always, 0.5, values * np.nan) == pytest.approx([1, -1, 1])


def test_a_tree_searchs_policy_target_is_its_visits_unless_a_win_is_proven():
    played = next(game for seed in range(9) if (game := random_game("uttt", seed))[-1].winner == 0)
    found = uttt_env.make_agent("puct:300", model=net).search_batch(
        uttt_env.PositionBatch([played[9], played[-2]]), [0, 0]
    )
    assert found.policies[0] == pytest.approx(found.visits[0] / 300)
    assert (
        played[-1].winner
        == played[-2].to_move
        == played[-2].play(found.policies[1].argmax()).winner
    )
    assert found.policies[1].max() == 1


def test_a_lucky_playout_is_no_proof():
    """Early in a game nothing can be proven, though a move with one visit often has a mean of 1."""
    start = uttt_env.PositionBatch.start("uttt", 8)
    found = uttt_env.make_agent("mcts:100,solve=true").search_batch(start, range(8))
    assert (found.values == 1).any()
    assert found.policies == pytest.approx(found.visits / found.visits.sum(axis=1, keepdims=True))


def test_a_files_own_moves_can_be_the_targets(tmp_path):
    records = [
        *match("random", "mcts:5", game="othello", games=4).records,
        uttt_env.GameRecord("othello", [19]),
    ]
    uttt_env.write_games(source := tmp_path / "games.pgn", records)
    assert (
        "Left out 1 games"
        in command(
            "dataset", "--source", source, "--game", "othello", "--out", tmp_path / "data"
        ).stderr
    )
    data = baselines.load_dataset(tmp_path / "data")
    assert data["policies"].argmax(axis=1).tolist() == [
        move for r in records[:4] for move in r.moves
    ]
    assert data["values"].tolist() == [
        0 if r.winner is None else 1 if ply % 2 == r.winner else -1
        for r in records[:4]
        for ply in range(len(r.moves))
    ]
    with pytest.raises(uttt_env.InputError, match="needs a teacher"):
        baselines.make_dataset(None, tmp_path / "other")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"resue": 2}, "Did you mean 'reuse'"),
        ({"search": "uct"}, "Did you mean 'puct'"),
        ({"games": 0}, "games must be"),
        ({"loss": "mse"}, "loss must be a function"),
        ({"optimizer": print, "learning_rate": 0.1}, "give the learning rate"),
        ({"trace_decay": 2}, "from 0 to 1"),
        ({"model": "mlp", "hidden": 256}, "built-in"),
    ],
)
def test_bad_settings(tmp_path, options, cause):
    with pytest.raises(uttt_env.InputError, match=cause):
        baselines.train_zero("uttt", tmp_path, **options)


def own_module():
    """Channels first, with batch normalisation, the masks, and the value first in a column."""
    nn = needs("torch").nn

    class Own(nn.Module):
        def __init__(self):
            super().__init__()
            self.trunk = nn.Sequential(
                nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten()
            )
            self.policy, self.value = nn.Linear(144, 65), nn.Linear(144, 1)

        def forward(self, observations, masks):
            features = self.trunk(observations)
            return self.value(features).tanh(), self.policy(features).masked_fill(~masks, -1e4)

    return Own()


@pytest.mark.slow
def test_a_module_is_trained_in_place_resumes_and_plays_without_torch(tmp_path):
    torch, module = needs("torch"), own_module()
    frozen = module.trunk[1].eval()
    before = module.policy.weight.clone()
    path = baselines.train_zero("othello", tmp_path, model=module, **TINY)
    assert (module.policy.weight != before).any()
    assert module.training and not frozen.training and not frozen.running_mean.any()

    again = own_module()
    assert baselines.train_zero("othello", tmp_path, model=again, **TINY) == path
    torch.testing.assert_close(again.state_dict(), module.state_dict())
    with pytest.raises(uttt_env.InputError, match=r"other settings.*model"):
        baselines.train_zero("othello", tmp_path, model="mlp", **TINY)

    script = f"""
import sys, uttt_env
sys.modules["torch"] = None
agent = uttt_env.make_agent("puct:30,model=onnx:{path}")
print(agent.search(uttt_env.position("othello", "f5")).visits.tolist())"""
    search = uttt_env.make_agent("puct:30", model=module).search(uttt_env.position("othello", "f5"))
    assert json.loads(python(script)) == search.visits.tolist()
    events = needs("tensorboard.backend.event_processing.event_accumulator")
    logged = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("elo")
    assert logged[-1].value == pytest.approx(
        np.genfromtxt(tmp_path / "curve.csv", delimiter=",", names=True)["elo"], abs=0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mlp", "resnet", "symmetric"])
def test_the_ready_made_networks_fit_every_game(name):
    needs("torch")
    for game in GAMES:
        agent = uttt_env.make_agent("puct:4", model=baselines.make_network(name, game))
        assert agent.search(uttt_env.position(game)).visits.sum() == 4


@pytest.mark.slow
@pytest.mark.parametrize("search", ["gumbel", "puct"])
def test_a_few_rounds_make_a_ready_made_network_stronger(tmp_path, search):
    needs("torch")
    options = {"games": 1500, "games_per_round": 150, "simulations": 12, "batch_size": 128}
    path = baselines.train_zero(
        "othello-6x6", tmp_path, model="mlp", search=search, ratings=0, progress=False, **options
    )
    assert match(f"onnx:{path}", "random", game="othello-6x6").score_interval[0] > 0.6


@pytest.mark.slow
def test_a_module_imitates_and_resumes_and_its_weights_start_self_play(tmp_path):
    torch, module = needs("torch"), baselines.make_network("mlp", "othello", width=64)
    baselines.make_dataset(
        "minimax:1", tmp_path / "data", game="othello", games=400, progress=False
    )
    options = {"epochs": 6, "batch_size": 128, "progress": False}
    result = baselines.train_imitate(tmp_path / "data", tmp_path / "fit", model=module, **options)
    assert result.agreement_interval[0] > 0.4 and result.weights.name == "model.onnx"
    fresh = baselines.make_network("mlp", "othello", width=64, seed=1)
    assert (
        baselines.train_imitate(tmp_path / "data", tmp_path / "fit", model=fresh, **options)
        == result
    )

    fresh, init = (
        baselines.make_network("mlp", "othello", width=64),
        tmp_path / "fit/model.safetensors",
    )
    baselines.train_zero(
        "othello", tmp_path / "zero", model=fresh, init=init, learning_rate=1e-7, **TINY
    )
    torch.testing.assert_close(fresh.state_dict(), module.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.slow
def test_a_module_that_cannot_learn_is_told_why(tmp_path):
    nn = needs("torch").nn
    unbounded = baselines.make_network("mlp", "othello")
    unbounded.register_forward_hook(lambda _, inputs, output: (output[0], output[1] + 5))
    for model, options, cause in [
        (unbounded, {}, "tanh"),
        (nn.Sequential(nn.Flatten(), nn.Linear(192, 65)), {}, "values of shape"),
        ("mpl", {}, "Did you mean 'mlp'"),
        ("mlp", {"device": "abacus"}, "Cannot train on the device"),
    ]:
        with pytest.raises(uttt_env.InputError, match=cause):
            baselines.train_zero("othello", tmp_path, model=model, **options, **TINY)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_command_trains_a_users_class_with_self_play_on_dask(tmp_path):
    needs("torch")
    (source := tmp_path / "my_network.py").write_text(
        "from baselines.learn.networks.plain import FlatMlp\n"
        "class Net(FlatMlp):\n"
        "    def __init__(self): super().__init__(486, 81, 16)\n"
    )
    arguments = [
        "--model",
        f"py:{source}:Net",
        "--set",
        "games_per_round=4",
        "--set",
        "ratings=0",
    ]
    with local_cluster() as cluster:
        arguments += [
            "--minutes",
            0.001,
            "--simulations",
            2,
            "--scheduler",
            cluster.scheduler_address,
        ]
        spec = command("train", "zero", "--out", tmp_path / "run", *arguments).stdout.split()[-1]
        assert any(transition[2] == "memory" for transition in cluster.scheduler.transition_log)
    assert match(spec.replace(":200", ":2"), "random", games=2).forfeits == 0


@pytest.mark.slow
def test_module_weights_version_1(tmp_path):
    needs("torch")
    module = baselines.make_network("mlp", "othello", width=8)
    init = shutil.copy(SAMPLES / "module-v1.safetensors", tmp_path)
    baselines.train_zero(
        "othello", tmp_path / "run", model=module, init=init, learning_rate=1e-7, **TINY
    )
    assert module.value.bias.item() == pytest.approx(0.25, abs=1e-4)


def test_a_teacher_can_flatten_the_policy_targets():
    search, positions = uttt_env.make_agent("gumbel:6", model=net), random_game("othello", 0)[:20]
    teachers = (
        SearchTeacher(baselines.ZeroSettings(target_exponent=power), search, search)
        for power in (1, 0.5)
    )
    turns = uttt_env.PositionBatch(positions), np.zeros(20, np.uint64)
    plain, flat = (teacher(*turns).policies for teacher in teachers)
    roots = np.sqrt(plain.astype(float))
    assert flat == pytest.approx(roots / roots.sum(axis=1, keepdims=True), abs=0.005)
