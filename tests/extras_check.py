"""One real use of each extra. CI runs this file by name, with every package at its minimum."""

from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from support import local_cluster, match, wait_until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import baselines
import uttt_env
from baselines import notebook

GAME = "tic-tac-toe"
QUIET = {"ratings": 0, "progress": False}


def logged(folder):
    return EventAccumulator(str(folder / "tensorboard")).Reload().Tags()["scalars"]


def test_the_declared_minimums_are_what_is_installed():
    for requirement in map(Requirement, metadata.requires("uttt-env")):
        if requirement.specifier and '"bench"' not in str(requirement):
            minimum = min(Version(each.version).release for each in requirement.specifier)
            installed = Version(metadata.version(requirement.name)).release
            assert installed[: len(minimum)] == minimum, requirement


def test_self_play_leaves_an_export_that_plays_as_the_module_does(tmp_path):
    module, start = baselines.make_network("mlp", GAME), uttt_env.position(GAME)
    path = baselines.train_zero(GAME, tmp_path, model=module, games=64, **QUIET)
    live, exported = (uttt_env.make_agent("gumbel:8", model=net) for net in (module, path))
    assert exported.search(start).policy == pytest.approx(live.search(start).policy, abs=1e-3)
    assert "positions" in logged(tmp_path)


def test_a_league_leaves_a_player(tmp_path):
    path = baselines.train_league(GAME, tmp_path, steps=20_000, ladder=["random"], **QUIET)
    assert match(f"onnx:{path}", "random", game=GAME, games=200).score > 0.6
    assert (tmp_path / "model.pt2").exists()


def test_ppo_leaves_a_player(tmp_path):
    path = baselines.train_ppo(GAME, tmp_path, steps=2000, progress=False)
    assert match(f"sb3:{path}", "random", game=GAME, games=20).games == 20
    assert logged(tmp_path)


def test_a_match_on_dask_is_the_same_match():
    with local_cluster() as cluster, cluster.get_client() as client:
        remote = match("random", "random", game=GAME, games=20, executor=client.get_executor())
    assert list(remote.records) == list(match("random", "random", game=GAME, games=20).records)


def test_the_board_answers_a_click():
    board = notebook.play("random", game=GAME, seat=0)
    wait_until(lambda: board.targets)
    board._handle_custom_msg({"do": "play", "action": 4}, [])
    wait_until(lambda: len(board.position.moves) == 2)


def test_a_figure_is_saved(tmp_path):
    match("random", "random", game=GAME, games=20).save(tmp_path / "figure.png")
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_a_module_becomes_a_bot(tmp_path):
    """The export runs what it has built, and compares that with the module."""
    module = baselines.make_network("resnet", "uttt", channels=8, blocks=1)
    assert "convolve<" in baselines.export(module, tmp_path / "bot.cpp").read_text("utf-8")


def test_a_page_is_built(tmp_path):
    baselines.export("zero", tmp_path / "play.html", game="othello")
    assert "AGFzbQ" in (tmp_path / "play.html").read_text()  # WebAssembly's first bytes, in base64
