import contextlib
import shutil

import numpy as np
import pytest
from support import SAMPLES, command, match, needs, random_game

import baselines
import uttt_env
from baselines.storage.folder import read_manifest

TINY = {
    "hidden": 8,
    "ladder": ["random", "mcts:2"],
    "ladder_games": 4,
    "snapshot_games": 4,
    "mirror_games": 8,
    "snapshots": 2,
    "snapshot_every": 2,
    "ratings": 0,
    "progress": False,
}
ROLLOUT = 16 * 16  # steps, with those settings


@pytest.fixture(scope="module")
def torch():
    for module in ("tensorboard", "onnxscript", "onnxruntime"):
        needs(module)
    return needs("torch")


def logged(folder, name):
    events = needs("tensorboard.backend.event_processing.event_accumulator")
    scalars = events.EventAccumulator(str(folder / "tensorboard")).Reload().Scalars(name)
    return {scalar.step: scalar.value for scalar in scalars}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"hidden": 100}, "multiple of 8"),
        ({"steps": 0}, "steps must be"),
        ({"minutes": -1}, "minutes must be"),
        ({"ladder": "random"}, "list of agent specs"),
        ({"ladder": ["mtcs"]}, "Did you mean 'mcts'"),
        ({"epoch": 2}, "Did you mean 'epochs'"),
        ({"mirror_games": 60_000, "rollout_steps": 1000}, "rollout_steps"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(settings, cause, tmp_path):
    with pytest.raises(uttt_env.InputError, match=cause):
        baselines.train_league("uttt", tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize("game", ["uttt", "othello"])
def test_a_symmetry_moves_the_logits_and_leaves_the_value(torch, game):
    networks = needs("baselines.learn.networks.symmetric")
    network = baselines.make_network("symmetric", game, hidden=16)
    torch.manual_seed(0)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    position = random_game(game, 0)[20]
    planes = np.array([position.transformed(k).observation() for k in range(8)], np.float32)
    for each in (network, networks.for_play(network)):
        logits, values = (part.detach().numpy() for part in each(torch.from_numpy(planes)))
        assert logits[0].std() > 0.01 and 0 < abs(values[0]) < 1
        assert values == pytest.approx(values[0], abs=1e-5)
        for k in range(8):
            assert logits[k] == pytest.approx(
                uttt_env.Symmetry(game, k).policy(logits[0]), abs=1e-4
            )


@pytest.mark.slow
def test_advantages_change_sign_only_in_mirror_games(torch):
    rewards, ended = torch.zeros(4, 2), torch.zeros(4, 2, dtype=torch.bool)
    rewards[2], ended[2] = 1, True
    values = torch.tensor([0.1, 0.2, 0.3, 0.4, 0.5])[:, None].expand(5, 2)
    advantages_of = needs("baselines.learn.ppo.league").advantages_of
    signs = torch.tensor([1.0, -1.0])
    returns = advantages_of(rewards, values, ended, signs, gae_lambda=1) + values[:-1]
    assert returns.T.numpy() == pytest.approx(np.array([[1, 1, 1, 0.5], [1, -1, 1, -0.5]]))
    returns = advantages_of(rewards, values, ended, signs, gae_lambda=0) + values[:-1]
    assert returns.T.numpy() == pytest.approx(np.array([[0.2, 0.3, 1, 0.5], [-0.2, -0.3, 1, -0.5]]))


@pytest.mark.slow
def test_the_command_learns_and_leaves_its_models(torch, tmp_path):
    arguments = ["train", "league", "--steps", 200_000, "--hidden", 32, "--out", tmp_path]
    done = command(*arguments, "--rung", "random")
    spec = done.stdout.split()[-1]
    assert "arning" not in done.stderr
    assert match(spec, "random", games=200).score > 0.75
    scores = list(logged(tmp_path, "score/random").values())
    assert scores[-1] > scores[0] + 0.1
    assert "other settings" in command(*arguments, status=2).stderr

    positions = uttt_env.PositionBatch(random_game("uttt", 0)[:-1])
    planes = positions.observations().astype(np.float32)
    session = needs("onnxruntime").InferenceSession(tmp_path / "model.onnx")
    module = torch.export.load(tmp_path / "model.pt2").module()
    for count in (1, len(planes)):
        logits, values = session.run(["logits", "values"], {"observations": planes[:count]})
        expected = module(torch.from_numpy(planes[:count]))
        assert (logits.shape, values.shape) == ((count, 81), (count,))
        assert logits == pytest.approx(expected[0].numpy(), abs=1e-4)
        assert values == pytest.approx(expected[1].numpy(), abs=1e-4)

    # Whoever is about to make the last move of a game that it wins should feel better than the
    # loser did a move earlier.
    games = [game for seed in range(200) if (game := random_game("uttt", seed))[-1].winner == 0]
    winners, losers = (
        module(torch.tensor(np.array([game[ply].observation() for game in games])).float())[1]
        for ply in (-2, -3)
    )
    assert winners.mean() > losers.mean() + 0.2


@pytest.mark.slow
def test_an_interrupted_run_resumes(torch, tmp_path):
    def train(out, stop_at=None):
        network, seen = baselines.make_network("mlp", "othello", width=8), []

        def watch(progress):
            seen.append(torch.nn.utils.parameters_to_vector(network.parameters()).detach())
            if progress["rounds"] == stop_at:
                raise KeyboardInterrupt

        options = TINY | {"hidden": 128, "steps": 9 * ROLLOUT, "device": "cpu"}
        with contextlib.suppress(KeyboardInterrupt):
            baselines.train_league("othello", out, model=network, callback=watch, **options)
        return seen

    before, after = train(tmp_path, stop_at=7), train(tmp_path)
    assert (len(before), len(after)) == (7, 2)
    assert 0 < (after[0] - before[-1]).abs().max() < 0.005
    parts = torch.load(tmp_path / "checkpoint.pt")["parts"]
    assert list(parts["snapshots"]["weights"]) == [f"snapshot at {n * ROLLOUT}" for n in (6, 8)]
    assert parts["optimiser"]["state"][0]["step"] == 9
    assert list(logged(tmp_path, "loss/value")) == [n * ROLLOUT for n in range(1, 10)]
    assert list(baselines.checkpoints(tmp_path)) == [9 * ROLLOUT]
    assert torch.equal(train(tmp_path / "again", stop_at=7)[-1], before[-1])

    (tmp_path / "checkpoint.pt").write_bytes(b"cut short")
    with pytest.raises(uttt_env.InputError, match="damaged"):
        train(tmp_path)


@pytest.mark.slow
def test_league_checkpoint_version_1(torch, tmp_path):
    folder = shutil.copytree(SAMPLES / "league-v1", tmp_path / "run")
    stored = torch.load(folder / "checkpoint.pt")
    settings = dict(read_manifest(folder).settings)
    del settings["command"]
    model = baselines.train_league(out=folder, progress=False, **settings)
    biases = torch.export.load(folder / "model.pt2").state_dict["value.bias"]
    assert biases.item() == stored["network"]["value.biases"].item() != 0
    assert match(f"onnx:{model}", "random", game="othello", games=4).forfeits == 0
    baselines.train_league(out=folder, progress=False, ratings=1, **settings | {"steps": 1024})
    assert torch.load(folder / "checkpoint.pt")["parts"]["optimiser"]["state"][0]["step"] == 4
    assert np.genfromtxt(folder / "curve.csv", delimiter=",", names=True)["steps"] == 1024
