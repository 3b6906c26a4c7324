"""A sample of every version of every stored format. These files must open in all later releases."""

import pickle
import shutil

import numpy as np
import pytest
from support import SAMPLES, match, needs

import baselines
import uttt_env
from baselines.evaluation.rating.ladder import read_ladder


def test_match_log_version_1(tmp_path):
    records = list(uttt_env.read_games(SAMPLES / "match-v1.jsonl"))
    copy = shutil.copy(SAMPLES / "match-v1.jsonl", tmp_path)
    assert match("mcts:100", "random", game="othello", games=4).records == records
    assert match("mcts:100", "random", game="othello", games=4, out=copy).records == records


def test_data_set_version_1():
    data = baselines.load_dataset(SAMPLES / "dataset-v1")
    with np.load(SAMPLES / "dataset-v1/shard-000000.npz") as shard:
        for name in ("observations", "masks", "policies", "actions", "results", "values"):
            assert np.array_equal(data[name], shard[name])
    again = baselines.self_play("mcts:20", games=2, progress=False)
    del again["root_values"]  # The games do not show these.
    np.testing.assert_equal(data, again)


def test_weights_version_1():
    agent = uttt_env.make_agent("zero:0", weights=SAMPLES / "run-v1/weights.safetensors")
    priors = agent.search(uttt_env.position("othello", "f5")).priors
    assert priors[[29, 43, 45]] == pytest.approx([0.2228, 0.2184, 0.5587], abs=1e-4)


def test_weights_version_2():
    agent = uttt_env.make_agent("zero:8", weights=SAMPLES / "weights-v2.safetensors")
    found = agent.search(uttt_env.position("uttt", "e5 d4"))
    assert found.priors[[0, 10, 20]] == pytest.approx([0.5738, 0.0936, 0.0344], abs=1e-4)
    assert found.value == pytest.approx(0.4631, abs=1e-4)


def test_data_set_version_2():
    data = baselines.load_dataset(SAMPLES / "dataset-v2")
    with np.load(SAMPLES / "dataset-v2/shard-000000.npz") as shard:
        np.testing.assert_equal(
            data, {"games": data["games"]} | {n: shard[n] for n in set(data) - {"games"}}
        )


@pytest.mark.slow
def test_run_and_checkpoint_version_1(tmp_path):
    torch, stored = needs("torch"), needs("safetensors.torch")
    folder = shutil.copytree(SAMPLES / "run-v1", tmp_path / "run")
    before = stored.load_file(folder / "checkpoint.safetensors")
    options = {"hidden": 128, "simulations": 4, "progress": False}
    assert list(baselines.checkpoints(folder)) == [1536]
    path = baselines.train_zero("othello", folder, minutes=0.001, **options)
    torch.testing.assert_close(
        stored.load_file(path), stored.load_file(SAMPLES / "run-v1" / path.name)
    )

    seen = []
    with pytest.raises(ZeroDivisionError):
        baselines.train_zero(
            "othello", folder, minutes=9, callback=lambda p: seen.append(p) or 1 / 0, **options
        )
    assert seen[0]["rounds"] == 4 and seen[0]["games"] == 2048
    state = torch.load(folder / "checkpoint.pt")["parts"]["learner"]["optimiser"]["state"]
    assert len(state) == 7 and torch.equal(state[0]["exp_avg"], before["first/exp_avg"])


@pytest.mark.slow
def test_checkpoint_version_2(tmp_path):
    torch, module = needs("torch"), baselines.make_network("mlp", "tic-tac-toe", width=8)
    folder, seen = shutil.copytree(SAMPLES / "run-v2", tmp_path / "run"), []
    options = {"games_per_round": 8, "workers": 1, "ratings": 0, "progress": False}
    baselines.train_zero(
        "tic-tac-toe", folder, model=module, games=24, callback=seen.append, **options
    )
    assert [(each["rounds"], each["games"]) for each in seen] == [(3, 24)]
    assert list(baselines.checkpoints(folder)) == [16, 24]
    assert (
        torch.load(folder / "checkpoint.pt")["parts"]["learner"]["optimiser"]["state"][0]["step"]
        == 3
    )


@pytest.mark.slow
def test_run_version_2_with_checkpoint_version_3(tmp_path):
    needs("torch")
    module, seen = baselines.make_network("mlp", "tic-tac-toe", width=8), []
    folder = shutil.copytree(SAMPLES / "run-v3", tmp_path / "run")
    options = {"games_per_round": 8, "ratings": 0, "progress": False, "callback": seen.append}
    baselines.train_zero("tic-tac-toe", folder, model=module, games=24, **options)
    assert [(each["rounds"], each["games"]) for each in seen] == [(3, 24)]
    assert list(baselines.checkpoints(folder)) == [16, 24]


def test_pickled_positions_and_records_of_the_first_release():
    position, record = pickle.loads((SAMPLES / "position-and-record-v1.pickle").read_bytes())
    assert position == uttt_env.position("othello", "f5 d6") and position.moves == [37, 43]
    assert record == match("mcts:100", "random", game="othello", games=2).records[1]


@pytest.mark.slow
def test_the_names_that_saved_sb3_models_pickle_still_load():
    needs("sb3_contrib")
    assert pickle.loads(b"cbaselines.sb3\nBoardCNN\n.") is needs("baselines.sb3").BoardCNN
    assert pickle.loads(b"cuttt_env.envs.spaces\nActions\n.")(65).n == 65


def test_ladder_version_1():
    """The figures are those that the first release printed for this file."""
    stored = read_ladder(SAMPLES / "ladder-v1.json")
    assert (stored.ladder_version, len(stored.rungs), len(stored.matches)) == (1, 10, 9)
    assert stored.rungs["random"] == (-167, -190, -144)
    assert stored.rungs["mcts:100000"] == (1636, 1558, 1714)
    assert "1,712 or more" in stored.table()


def test_ladder_version_2(tmp_path):
    stored = read_ladder(SAMPLES / "ladder-v2.json")
    assert stored.rungs["mcts:1000"].value == 1000 and "minimax:3" in stored.placed
    stored.save(tmp_path / "again.json")
    assert vars(read_ladder(tmp_path / "again.json")) == vars(stored)
