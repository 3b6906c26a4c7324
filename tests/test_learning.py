import subprocess

import numpy as np
import pytest
from support import SAMPLES, UTTT, command, first_legal, local_cluster, match, needs, wait_until

import baselines
import uttt_env

OPENING = {"uttt": 4, "uttt-codingame": 4, "othello": 6, "othello-6x6": 4, "tic-tac-toe": 1}


def ownership_of(end):
    """For the first player, from the planes that the last position shows its mover."""
    planes = end.observation()
    mine, theirs = (planes[..., k] for k in ((3, 4) if end.game.startswith("uttt") else (0, 1)))
    return (mine - theirs) * (1 - 2 * end.to_move)


def dataset(teacher, folder, **options):
    return baselines.load_dataset(
        baselines.make_dataset(teacher, folder, progress=False, **options)
    )


@pytest.mark.parametrize("teacher", ["mcts:40", "minimax:1", "zero:0", first_legal])
def test_a_data_set_holds_whole_games(game, teacher, tmp_path):
    data = dataset(teacher, tmp_path, game=game, games=3)
    assert data["policies"].astype(float).sum(axis=1) == pytest.approx(1, abs=0.01)
    assert not data["policies"][data["masks"] == 0].any()
    assert np.abs(data["values"]).max() <= 1
    assert np.isnan(data["root_values"]).all() == (teacher in (first_legal, "zero:0"))
    for number in range(3):
        rows, at = np.flatnonzero(data["games"] == number), uttt_env.position(game)
        for row in rows:
            assert np.array_equal(data["observations"][row], at.observation())
            at = at.play(data["actions"][row])
        assert at.is_over
        signs, counts = 1 - 2 * (np.arange(len(rows)) % 2), at.counts()
        assert data["margins"][rows].tolist() == (signs * (counts[0] - counts[1])).tolist()
        assert np.array_equal(data["ownership"][rows], signs[:, None, None] * ownership_of(at))
        assert data["is_random"][rows].tolist() == [ply < OPENING[game] for ply in range(len(rows))]
        expected = [
            0 if at.winner is None else 1 if ply % 2 == at.winner else -1
            for ply in range(len(rows))
        ]
        assert data["results"][rows].tolist() == expected
    with np.load(tmp_path / "shard-000000.npz") as shard:
        assert np.array_equal(shard["observations"], data["observations"])


def test_a_data_set_resumes_and_keeps_to_its_own_folder(tmp_path):
    whole = dataset("mcts:10", tmp_path / "a", games=150, workers=1)
    (tmp_path / "a/shard-000001.npz").unlink()
    with pytest.warns(UserWarning, match="86 of its 150 games"):
        baselines.load_dataset(tmp_path / "a")
    np.testing.assert_equal(dataset("mcts:10", tmp_path / "a", games=150, workers=3), whole)
    with pytest.raises(ValueError, match=r"other settings.*teacher"):
        dataset("mcts:11", tmp_path / "a", games=150)
    with pytest.raises(ValueError, match="other files"):
        dataset("random", tmp_path)
    (tmp_path / "a/shard-000001.npz").write_bytes(b"PK\3\4")
    with pytest.raises(ValueError, match=r"000001\.npz is damaged"):
        baselines.load_dataset(tmp_path / "a")


def test_a_teacher_examines_the_games_and_positions_of_a_file(tmp_path):
    data = dataset("mcts:20", tmp_path / "a", game="othello", source=SAMPLES / "games.pgn")
    assert data["actions"].tolist() == [
        a for r in uttt_env.read_games(SAMPLES / "games.pgn") for a in r.moves
    ]
    data = dataset("mcts:20", tmp_path / "b", game="othello", source=SAMPLES / "positions.obf")
    assert np.array_equal(
        data["observations"][0],
        next(uttt_env.read_positions(SAMPLES / "positions.obf")).observation(),
    )


@pytest.mark.slow
def test_imitation_learns_and_can_start_self_play(tmp_path):
    needs("torch")
    baselines.make_dataset(
        "minimax:1", tmp_path / "data", game="othello", games=600, progress=False
    )
    student = baselines.train_imitate(
        tmp_path / "data", tmp_path / "fit", epochs=6, hidden=128, progress=False
    )
    assert student.agreement_interval[0] > 0.4  # Guessing gives about 0.2.
    options = {"minutes": 0.001, "init": student.weights, "learning_rate": 1e-6, "progress": False}
    weights = baselines.train_zero("othello", tmp_path / "zero", **options)
    assert match(f"zero:0,weights={weights}", "random", game="othello").score > 0.62


@pytest.mark.slow
def test_a_tiny_run_improves(tmp_path):
    """It runs for a number of games, not of seconds, so a slow machine learns as much."""
    needs("torch")
    baselines.train_zero("uttt", tmp_path, games=2560, simulations=16, keep=5, progress=False)
    first, *_, last = baselines.checkpoints(tmp_path).values()
    assert match(last, first).score_interval[0] > 0.75


def counters_of(folder):
    stored = needs("torch").load(folder / "checkpoint.pt")
    return stored["counters"] | {"seconds": stored["seconds"], "curve": stored["curve"]}


@pytest.mark.slow
def test_a_killed_run_goes_on_from_its_checkpoint(tmp_path):
    needs("torch")
    arguments = [
        "train",
        "zero",
        "--minutes",
        "0.3",
        "--hidden",
        "128",
        "--simulations",
        "8",
        "--out",
        str(tmp_path),
    ]
    with subprocess.Popen([*UTTT, *arguments]) as child:
        wait_until(lambda: (tmp_path / "curve.csv").exists() and counters_of(tmp_path)["curve"])
        child.kill()
    killed = counters_of(tmp_path)
    assert "other settings" in command(*arguments, "--seed", 1, status=2).stderr
    spec = command(*arguments).stdout.split()[-1]
    finished = counters_of(tmp_path)
    assert killed["seconds"] < 18 <= finished["seconds"]
    assert finished["curve"][: len(killed["curve"])] == killed["curve"] != []
    assert match(spec, "random", games=2).forfeits == 0
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "checkpoint.pt").unlink()
    with pytest.raises(ValueError, match="weights but no checkpoint"):
        baselines.train_zero("uttt", tmp_path, minutes=0.3, hidden=128, simulations=8)


@pytest.mark.slow
def test_self_play_runs_on_dask(tmp_path):
    needs("torch")
    with local_cluster() as cluster:
        arguments = [
            "--minutes",
            "0.001",
            "--hidden",
            "128",
            "--simulations",
            "4",
            "--out",
            tmp_path,
        ]
        command(
            "train",
            "zero",
            *arguments,
            "--set",
            "ratings=0",
            "--scheduler",
            cluster.scheduler_address,
        )
        log = cluster.scheduler.transition_log
        assert sum(transition[2] == "memory" for transition in log) >= 6
    assert counters_of(tmp_path)["games"] == 3 * 512
