"""The compile cache, other CPUs and other processes. Each test starts Python afresh."""

import multiprocessing
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support import IDS, ROOT, command, python

import uttt_env

PERFT = "import uttt_env; print(uttt_env.position({!r}).perft(3))"


def test_importing_and_asking_for_help_compile_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("UTTT_CACHE_DIR", str(tmp_path))
    loaded = python(
        "import sys, uttt_env, baselines; print({'torch', 'scipy.optimize'} & set(sys.modules))"
    )
    assert loaded == "set()\n"
    assert "match" in command("--help").stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_it_runs_where_nothing_is_writable(tmp_path):
    (tmp_path / "file").touch()
    assert python(PERFT.format("othello"), UTTT_CACHE_DIR=tmp_path / "file/cache") == "56\n"


@pytest.mark.slow
def test_processes_compile_into_one_empty_cache_at_once(tmp_path):
    def run(game):
        return python(PERFT.format(game), UTTT_CACHE_DIR=tmp_path)

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, ["othello", "uttt", "othello"])) == ["56\n", "6336\n", "56\n"]
    written = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    both = PERFT.format("uttt") + ";" + PERFT.format("othello")
    assert python(both, UTTT_CACHE_DIR=tmp_path) == "6336\n56\n"
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == written != {}
    for path in written:
        path.write_bytes(path.read_bytes()[:100])
    assert run("othello") == "56\n"


@pytest.mark.slow
def test_a_change_to_any_kernel_file_is_never_served_stale(tmp_path):
    package = shutil.copytree(ROOT / "uttt_env", tmp_path / "uttt_env")
    options = {"cwd": tmp_path, "UTTT_CACHE_DIR": tmp_path / "cache", "PYTHONDONTWRITEBYTECODE": 1}
    assert python(PERFT.format("othello"), **options) == "56\n"
    source = (package / "kernels/game.py").read_text()
    (package / "kernels/game.py").write_text(
        source.replace("return popcount(low) + popcount(high)", "return ONE")
    )
    assert python(PERFT.format("othello"), **options) == "12\n"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_environments_in_worker_processes(method):
    uttt_env.make_agent("mcts:200000").act(uttt_env.position("othello"))  # Threads have run here.
    workers = gymnasium.make_vec(
        f"uttt_env:{IDS['othello']}", 2, "async", {"context": method}, opponent="mcts:50"
    )
    native = gymnasium.make_vec(IDS["othello"], 2, opponent="mcts:50")
    _, infos = workers.reset(seed=0)
    native.reset(seed=0)
    for _ in range(40):
        actions = infos["action_mask"].argmax(axis=1)
        observations, *_, infos = workers.step(actions)
        assert np.array_equal(observations, native.step(actions)[0])
    workers.close()
    assert not [child for child in multiprocessing.active_children() if "Async" in child.name]


@pytest.mark.slow
def test_an_edit_to_a_function_that_another_file_registers_is_seen(tmp_path):
    shutil.copy(ROOT / "tests/misere.py", tmp_path)
    (tmp_path / "elsewhere").mkdir()
    registration = (
        "from baselines.games.hooks import heuristic\n"
        "from misere import Marks\n"
        "heuristic.register(Marks)(lambda state: {})\n"
    )
    script = (
        "import elsewhere.opinion, uttt_env\n"
        "print(uttt_env.make_agent('minimax:1').search(uttt_env.position('misere')).value)"
    )
    options = {"cwd": tmp_path, "UTTT_CACHE_DIR": tmp_path / "cache", "PYTHONDONTWRITEBYTECODE": 1}
    for opinion, value in [(50, 0.25), (-50, 0.75)]:
        (tmp_path / "elsewhere/opinion.py").write_text(registration.format(opinion))
        assert float(python(script, **options)) == value


@pytest.mark.parametrize(
    "files", [["baselines.py"], ["baselines/__init__.py", "baselines/agents.py"]]
)
def test_a_users_own_baselines_module_hides_only_our_baselines(tmp_path, files):
    for file in files:
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text("raise SystemExit('it must not be run')")
    script = f"""
import gymnasium, uttt_env
gymnasium.make({IDS["uttt"]!r}).reset()
try:
    uttt_env.make_agent("mcts:10")
except uttt_env.InputError as error:
    print(error)"""
    message = python(script, cwd=tmp_path)
    assert str(tmp_path / Path(files[0]).parts[0]) in message and "Rename" in message


@pytest.mark.slow
def test_mypy_accepts_the_documented_uses_and_refuses_a_wrong_one(tmp_path):
    (script := tmp_path / "user.py").write_text(
        "import baselines, uttt_env\n"
        "p = uttt_env.position()\n"
        "print(uttt_env.make_agent('mcts:1000').search(p, seed=0).visits)\n"
        "batch = uttt_env.PositionBatch([p])\n"
        "found = baselines.SearchBatch(batch[:1], [batch[0].legal_actions()[0]])\n"
        "wrong: str = uttt_env.make_agent('random').act(found[0].position)\n"
    )
    command = [sys.executable, "-m", "mypy", str(script)]
    report = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    assert "user.py:6: error" in report and "Found 1 error" in report, report


@pytest.mark.slow
def test_a_reloaded_kernel_is_not_served_stale(tmp_path):
    source = "from uttt_env.kernels.jit import kernel\n@kernel\ndef shift(x): return x + {}\n"
    (tmp_path / "mine.py").write_text(source.format(1))
    script = f"""
import importlib, pathlib, mine
before = mine.shift(0)
pathlib.Path("mine.py").write_text({source.format(200)!r})
print(before, importlib.reload(mine).shift(0))"""
    assert python(script, cwd=tmp_path, UTTT_CACHE_DIR=tmp_path / "cache") == "1 200\n"
