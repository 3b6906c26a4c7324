import importlib
import json
import multiprocessing
import pickle
import signal
import subprocess
from concurrent.futures import ProcessPoolExecutor

import pytest
from support import UTTT, command, local_cluster, match, needs, not_on_windows, wait_until

import uttt_env
from baselines.evaluation.cluster import dask_executor
from baselines.storage.folder import locked
from baselines.storage.store import OtherPlayerError

LONG_MATCH = ["match", "mcts:300", "mcts:200", "--games", "300", "--json"]


def logged(path, **options):
    return match("mcts:10", "random", **{"games": 20, "out": path} | options)


def games_in(output):
    return [(record["index"], record["moves"]) for record in json.loads(output)["records"]]


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def test_a_log_cut_anywhere_resumes_to_the_same_games(tmp_path):
    path = tmp_path / "match.jsonl"
    whole, content = logged(path), path.read_bytes()
    header = content.index(b"\n")
    for size in (
        0,
        30,
        header,
        header + 1,
        header + 50,
        len(content) // 2,
        len(content) - 1,
        len(content),
    ):
        path.write_bytes(content[:size])
        assert logged(path) == whole
        assert sorted(uttt_env.read_games(path), key=lambda record: record.index) == whole.records


def test_a_line_that_is_there_twice_counts_once(tmp_path):
    path = tmp_path / "match.jsonl"
    whole, lines = logged(path, games=60), path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:27] + lines[1:18]))
    assert logged(path, games=60, workers=2) == whole


def test_the_refusal_of_a_player_can_come_back_from_another_process():
    error = pickle.loads(pickle.dumps(OtherPlayerError("It has changed.", "has changed")))
    assert (str(error), error.reason) == ("It has changed.", "has changed")


def test_a_finished_log_is_not_played_again(tmp_path):
    path = tmp_path / "match.jsonl"
    logged(path, sprt=(0, 100), games=2000)
    content = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n")
    path.write_bytes(content)
    assert logged(path, sprt=(0, 100), games=2000).sprt.decision == "H1"
    assert path.read_bytes() == content


@pytest.mark.parametrize("change", [{"seed": 1}, {"game": "othello"}, {"opening_plies": 2}])
def test_other_settings_are_refused_and_nothing_is_touched(tmp_path, change):
    path = tmp_path / "match.jsonl"
    logged(path)
    path.write_bytes(content := path.read_bytes()[:-9])
    with pytest.raises(ValueError, match=f"other settings.*{next(iter(change))}"):
        logged(path, **change)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _: b"my notes", "not in the format"),
        (lambda log: log.replace(b'"version":2', b'"version":9'), "version 9"),
        (lambda log: log.replace(b'"moves":[', b'"moves":[0,0,', 1), "line 2"),
        (lambda log: log.replace(b'"ending"', b"\0\0", 1), "line 2"),
    ],
)
def test_other_files_are_refused_and_not_touched(tmp_path, spoil, cause):
    path = tmp_path / "match.jsonl"
    logged(path)
    path.write_bytes(content := spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        logged(path)
    assert path.read_bytes() == content


def test_a_log_that_another_run_holds_is_refused(tmp_path):
    with (
        locked(tmp_path / "match.jsonl", is_folder=False),
        pytest.raises(ValueError, match="another run"),
    ):
        logged(tmp_path / "match.jsonl")


@not_on_windows
def test_forked_workers_do_not_keep_the_lock(tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor:
        assert logged(tmp_path / "log", executor=executor) == logged(tmp_path / "log")


def test_another_policy_of_the_same_name_is_refused(tmp_path):
    def play(policy, **options):
        match(uttt_env.make_agent(policy, **options), "random", games=2, out=tmp_path / "log")

    policies = [lambda _, masks: masks * 1.0, lambda _, masks: masks * 2.0]
    play(policies[0])
    for policy, options in [(policies[1], {}), (policies[0], {"sample": True})]:
        with pytest.raises(ValueError, match=r"another version|other settings"):
            play(policy, **options)


@pytest.fixture(scope="module")
def unbroken():
    return games_in(command(*LONG_MATCH).stdout)


@pytest.mark.slow
@not_on_windows
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_a_killed_match_resumes(tmp_path, unbroken, signal_name):
    path, how = tmp_path / "match.jsonl", signal.Signals[signal_name]
    hear_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        [*UTTT, *LONG_MATCH, "--out", path, "--workers", "1"], preexec_fn=hear_ctrl_c
    ) as child:
        wait_until(lambda: count_lines(path) > 1)
        child.send_signal(how)
    assert child.returncode == (130 if how == signal.SIGINT else -9)
    assert count_lines(path) < 301
    assert games_in(command(*LONG_MATCH, "--out", path).stdout) == unbroken
    assert count_lines(path) == 301


@pytest.mark.slow
@not_on_windows
def test_a_full_disk_is_reported_and_the_log_resumes(tmp_path, unbroken):
    resource = needs("resource")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    failure = command(
        *LONG_MATCH, "--out", tmp_path / "log", status=1, preexec_fn=small_disk
    ).stderr
    assert "same command to resume" in failure and "Traceback" not in failure
    assert games_in(command(*LONG_MATCH, "--out", tmp_path / "log").stdout) == unbroken


@pytest.mark.slow
def test_dask_gives_the_same_games_even_if_a_worker_dies(tmp_path, unbroken):
    path = tmp_path / "match.jsonl"
    with local_cluster() as cluster:
        remote = [*LONG_MATCH, "--scheduler", cluster.scheduler_address]
        assert games_in(command(*remote).stdout) == unbroken
        with subprocess.Popen([*UTTT, *remote, "--out", path], stdout=subprocess.PIPE) as child:
            wait_until(lambda: count_lines(path) > 1)
            cluster.workers[0].process.process.kill()
            assert count_lines(path) < 301
            assert games_in(child.communicate(timeout=120)[0]) == unbroken


@pytest.mark.slow
def test_a_job_that_a_dask_worker_cannot_load_fails_and_leaves_the_worker(tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def job(): return 1\n")
    with local_cluster() as cluster, dask_executor(cluster.scheduler_address) as (executor, _):
        monkeypatch.syspath_prepend(tmp_path)
        with pytest.raises(ModuleNotFoundError, match="only_here"):
            executor.submit(importlib.import_module("only_here").job).result(timeout=60)
        assert executor.submit(abs, -2).result(timeout=60) == 2
