"""A sample of every version of every stored format. These files must open in all later releases."""

import shutil

import numpy as np
import pytest
from support import SAMPLES, match, needs

import baselines
import uttt_env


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


def test_weights_version_1():
    agent = uttt_env.make_agent("zero:0", weights=SAMPLES / "run-v1/weights.safetensors")
    priors = agent.search(uttt_env.position("othello", "f5")).priors
    assert priors[[29, 43, 45]] == pytest.approx([0.2228, 0.2184, 0.5587], abs=1e-4)


@pytest.mark.slow
def test_run_and_checkpoint_version_1(tmp_path):
    needs("torch")
    from baselines.learn import checkpoint, model
    from baselines.network import weights

    folder = shutil.copytree(SAMPLES / "run-v1", tmp_path / "run")
    stored = weights.load_weights(
        baselines.train_zero(
            "othello", folder, minutes=0.001, hidden=128, simulations=4, progress=False
        )
    )
    learner = model.Learner(model.Network(stored.game, 128), 0.1)
    assert checkpoint.load_checkpoint(folder / "checkpoint.safetensors", learner)["rounds"] == 3
    assert learner.network.weights().digest == stored.digest
    assert len(learner.optimiser.state) == 7
