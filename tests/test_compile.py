"""`uttt compile`. The tests that remove files do so only in a cache of their own."""

import json
import shutil
import zlib

import pytest
from support import WINDOWS, command, python
from typer.testing import CliRunner

from baselines.cli import app, warm_up
from uttt_env.kernels import cache
from uttt_env.kernels.jit import kernel

KEY, CODE = "0123456789abcdef01234567", zlib.compress(b"machine code", 1)


@pytest.fixture
def compile_into(tmp_path, monkeypatch):
    """Run the command on an empty cache, with some other work in place of the games."""
    monkeypatch.setenv("UTTT_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("UTTT_THREADS", "1")  # Other processes would compile the real games.
    monkeypatch.setattr(cache, "unsaved_kernels", {})

    def run(*flags, work=lambda: None):
        monkeypatch.setattr(warm_up, "parts_of", lambda game: [("work", work)])
        result = CliRunner().invoke(app, ["compile", "--json", *flags], catch_exceptions=False)
        return json.loads(result.stdout)

    return run


def compile_one_of_ours():
    from uttt_env.kernels.episodes import gather_turns

    signature = "(u1[:, ::1], u8[:, ::1], i8[::1], u8[::1], u1[::1])"
    kernel(gather_turns.py_func).compile(signature)


def test_only_our_own_stale_files_are_removed(compile_into, tmp_path):
    assert compile_into(work=compile_one_of_ours)["added"] == 1
    (current,) = tmp_path.iterdir()
    shutil.copy(current, tmp_path / f"{current.name[:-24]}{KEY}")  # for another CPU
    for name in (f"mine.shift-00000000-{KEY}", f"uttt_env.kernels.a-{KEY}.bak", "uttt_env.txt"):
        (tmp_path / name).write_bytes(CODE)
    (tmp_path / f"uttt_env.notes-{KEY}").write_text("not a kernel")
    (tmp_path / f"uttt_env.folder-{KEY}").mkdir()
    (tmp_path / f"uttt_env.folder-{KEY}/uttt_env.kernels.b-{KEY}").write_bytes(CODE)
    if not WINDOWS:
        (tmp_path / f"uttt_env.link-{KEY}").symlink_to(current)
    kept = set(tmp_path.rglob("*"))
    for name in (f"uttt_env.kernels.a.Uttt-{KEY}", f"baselines.search.b-00000000-{KEY}"):
        (tmp_path / name).write_bytes(CODE)

    assert compile_into("--keep-stale")["removed"] == 0
    assert len(set(tmp_path.rglob("*")) - kept) == 2
    report = compile_into("--game", "othello")
    assert set(tmp_path.rglob("*")) == kept
    assert (report["games"], report["files"], report["removed"]) == (["othello"], 2, 2)


def test_a_kernel_that_cannot_be_stored_is_an_error(compile_into, monkeypatch):
    def full_disk(path, content):
        raise OSError("No space left on device")

    monkeypatch.setattr(cache, "write_atomically", full_disk)
    with pytest.raises(OSError, match="gather_turns could not be stored: No space"):
        compile_into(work=compile_one_of_ours)


def test_an_unknown_game_or_a_cache_that_cannot_be_written(compile_into, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="Did you mean 'othello'"):
        compile_into("--game", "otello")
    (tmp_path / "file").touch()
    monkeypatch.setenv("UTTT_CACHE_DIR", str(tmp_path / "file/cache"))
    with pytest.raises(OSError, match=r"Cannot write to the cache .*Set UTTT_CACHE_DIR"):
        compile_into()


EVERY_KERNEL_IS_USED = """
import importlib, pathlib
import baselines, uttt_env
from baselines.cli import warm_up
from uttt_env.kernels.cache import KernelCache
from uttt_env.kernels.jit import game_kernel

for game in ("uttt", "othello"):
    for _, use in warm_up.parts_of(game):
        use()
for package in (uttt_env, baselines):
    root = pathlib.Path(package.__file__).parent
    for path in root.rglob("*.py"):
        if "from uttt_env.kernels.jit import" in path.read_text():
            name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
            for key, value in vars(importlib.import_module(name)).items():
                if isinstance(value, game_kernel):
                    print(name, key, any(each.signatures for each in value.values()))
                elif isinstance(getattr(value, "_cache", None), KernelCache):
                    print(name, key, bool(value.signatures))
"""
LATER_WORK = """
import logging, sys
import gymnasium, numpy as np
import baselines, uttt_env
from baselines.games import profile_of
from uttt_env.envs import GYMNASIUM_IDS
logging.basicConfig(stream=sys.stdout, format="%(message)s")
logging.getLogger("uttt_env.compile").setLevel(logging.INFO)

def network(observations, masks):
    return np.ones(masks.shape), np.zeros(len(masks))

for game in GYMNASIUM_IDS:
    quiet = {"game": game, "games": 4, "progress": False}
    learned = ["zero:0", "zero:time=1ms", "zero:5"] if profile_of(game).weights else []
    for spec in ("hybrid", "mcts:time=1ms,solve=true", *learned):
        result = baselines.evaluate(spec, "mcts-classic:20", **quiet)
    baselines.review(result.records[0], spec)
    baselines.self_play(uttt_env.make_agent("gumbel:4,noise=true", model=network), **quiet)
    baselines.evaluate(lambda _, masks: masks * 0.5, "minimax:2", **quiet)
    env = gymnasium.make(GYMNASIUM_IDS[game], opponent="mc:2", random_symmetry=True)
    env.step(env.reset(seed=0)[1]["action_mask"].argmax())
    uttt_env.SelfPlayVectorEnv(game, 3, opening_plies=2).reset(seed=0)
"""


@pytest.mark.slow
def test_no_kernel_is_left_out():
    lines = python(EVERY_KERNEL_IS_USED).splitlines()
    assert len(lines) > 30
    assert [line for line in lines if line.endswith("False")] == []


@pytest.mark.slow
def test_later_work_compiles_nothing():
    """This uses the tests' shared cache, since filling an empty one takes minutes."""
    assert command("compile", "--keep-stale").stdout.startswith("Ready: uttt, uttt-codingame, oth")
    assert python(LATER_WORK) == ""
