"""Python players in processes of their own."""

import json
import re
import signal
import subprocess
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest
from entrants import games_by_players, is_running, note_in, write_player
from support import UTTT, command, first_legal, match, not_on_windows, wait_until

import baselines
import uttt_env
from baselines.contests import output_log, player_process

pytestmark = pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
AMPLE = "20s"  # No sound player needs this, however busy the machine.
# Each way to fail, and the reason that it gets
FAILURES = {
    "while True: pass": r"timed out after [1-9]\.\d+ s \(the limit is 1 s\)",
    "{}['key']": r"raised KeyError: 'key' \(agent\.py, line \d+\)",
    "sys.exit(3)": "raised SystemExit: 3",
    "input()": "raised EOFError",
    "os._exit(7)": "crashed: exit status 7",
    "import ctypes; ctypes.string_at(0)": "crashed: killed by signal 11",
    "b'x' * 150_000_000": r"used too much memory: \d+ MB \(the limit is 64 MB\)",
    "return 'centre'": "returned 'centre', which is not an action",
    "return 99": "illegal move 99",
}


def test_an_isolated_player_plays_the_same_games_in_one_process(tmp_path):
    pids = tmp_path / "pids"
    spec = write_player(tmp_path / "isolated_one.py", f"print('hi')\n{note_in(pids)}")
    options = {"game": "othello", "games": 20, "workers": 1}
    isolated = match(spec, "random", memory="1GB", out=tmp_path / "m.jsonl", **options)
    (pid,) = set(pids.read_text().split())
    assert not is_running(pid)
    assert next((tmp_path / "m-output").iterdir()).read_text().startswith("hi\nhi\n")
    assert isolated.records == match(spec, "random", **options).records


def test_the_log_of_output_keeps_only_its_end(tmp_path):
    for number in range(100):
        output_log.append_output(log := tmp_path / "a.log", b"%d" % number * 30_000)
        assert log.stat().st_size <= output_log.MAX_BYTES
    assert log.read_bytes().startswith(b"[The earlier") and log.read_bytes().endswith(
        b"99" * 30_000
    )


@pytest.mark.slow
def test_each_failure_forfeits_only_its_own_game_with_its_reason(tmp_path):
    """It fails in each of its first games, in a way of its own, and then plays on."""
    start = uttt_env.position()
    openings = [
        start.play(action).play(start.play(action).legal_actions()[0]) for action in range(10)
    ]
    act = "\n".join(
        f"if len(position.moves) == 2 and position.moves[0] == {number}:\n    {failure}"
        for number, failure in enumerate(FAILURES)
    )
    spec = write_player(tmp_path / "agent.py", act)
    result = match(
        spec, "random", games=20, openings=openings, move_time=1, memory="64MB", workers=1
    )
    assert result.forfeits_by_side == (len(FAILURES), 0)
    for record, reason in zip(result.records[::2], FAILURES.values(), strict=False):
        assert re.match(reason, record.reason), record.reason


@pytest.mark.slow
def test_a_player_starts_again_where_processes_are_not_forked(tmp_path, monkeypatch):
    monkeypatch.setattr(player_process, "FORKS", False)
    act = "if len(position.moves) == 4: os._exit(7)\nif len(position.moves) == 9: time.sleep(99)"
    spec = write_player(tmp_path / "agent.py", act)
    crashed, hung = match(spec, "random", games=2, move_time=1, workers=1).records
    assert crashed.reason == "crashed: exit status 7" and hung.reason.startswith("timed out")


@pytest.mark.slow
def test_starting_and_compiling_are_not_on_the_clock(tmp_path):
    top = """
        import functools, numba.core.compiler_lock
        time.sleep(1.3)
        load_weights = functools.cache(lambda: time.sleep(1.3))
        @functools.cache
        def compile_late():
            with numba.core.compiler_lock.global_compiler_lock:
                time.sleep(1.3)
    """
    act = "load_weights()\nif len(position.moves) > 10: compile_late()"
    spec = write_player(tmp_path / "agent.py", act, top)
    result = match(spec, "random", games=2, move_time=1, workers=1)
    assert result.forfeits == 0
    assert sum(record.seconds[record.index % 2] for record in result.records) < 1


@pytest.mark.slow
def test_a_chance_time_out_does_not_stop_a_log_from_resuming(tmp_path):
    (busy := tmp_path / "busy").touch()
    act = f"if len(position.moves) in (4, 5) and os.path.exists({str(busy)!r}): time.sleep(99)"
    spec = write_player(tmp_path / "agent.py", act)
    options = {"games": 2, "move_time": 0.5, "workers": 1, "out": tmp_path / "m.jsonl"}
    unlucky = match(spec, "random", **options)
    busy.unlink()
    assert unlucky.forfeits == 2 and match(spec, "random", **options).records == unlucky.records
    write_player(tmp_path / "agent.py")
    with pytest.raises(uttt_env.InputError, match="has changed"):
        match(spec, "random", **options)


@pytest.mark.slow
def test_a_class_from_a_folder(tmp_path):
    entries, out = tmp_path / "entries", tmp_path / "out"
    for name, index in (("ann", 0), ("bob", -1)):
        top = f"import utils\nassert open('name.txt').read() == utils.NAME == {name!r}"
        write_player(entries / name / "agent.py", "return legal[utils.INDEX]", top)
        (entries / name / "utils.py").write_text(f"NAME, INDEX = {name!r}, {index}")
        (entries / name / "name.txt").write_text(name)
    write_player(entries / "random.py", "print('x' * 9999); return random.choice(legal)")
    write_player(entries / "raises.py", "if len(position.moves) > 8: 1 / 0")
    (entries / "typo.py").write_text("def (")
    arguments = ["tournament", entries, "anchor=mc:1", "gone=gtp:false", "--game", "othello"]
    arguments += ["--games", 4, "--out", out]

    first = command(*arguments, "--export", tmp_path / "first.json")
    assert first.stderr.count("FORFEITED") == first.stdout.count("FORFEITED") == 1
    assert re.search("NOT LOADED: typo: .*SyntaxError", first.stdout)
    assert re.search("NOT LOADED: gone: .*did not start", first.stdout)
    table = json.loads((tmp_path / "first.json").read_text())
    forfeits = {row["name"]: row["forfeits"] for row in table["standings"]}
    assert forfeits == {"ann": 0, "bob": 0, "random": 0, "raises": 16, "anchor": 0}
    assert (out / "output/random.log").stat().st_size <= output_log.MAX_BYTES
    assert "ZeroDivisionError" in (out / "output/raises.log").read_text()
    for record in uttt_env.read_games(out / "ann-v-bob.jsonl"):
        for ply in range(record.opening_plies, len(record.moves)):
            index = 0 if record.players[ply % 2] == "ann" else -1
            assert record.moves[ply] == record.position(ply).legal_actions()[index]

    (entries / "bob/debug.txt").write_text("A file that it might have written itself")
    write_player(entries / "raises.py")
    second = command(*arguments)
    assert "raises has changed (raises.py)" in second.stderr and "WARNING" not in second.stdout
    assert all("raises" in path.name for path in (out / "set-aside/1").iterdir())


@pytest.mark.slow
def test_objects_are_copied_to_their_processes(tmp_path):
    class Local(uttt_env.Agent):
        def act(self, position, seed=0):
            return position.legal_actions()[-1]

    players, options = {"a": Local(), "b": first_legal}, {"games": 4, "progress": False}
    with ProcessPoolExecutor(1) as executor:
        isolated = baselines.tournament(
            players, move_time=AMPLE, executor=executor, workers=1, **options
        )
    assert games_by_players(isolated) == games_by_players(baselines.tournament(players, **options))
    players["a"].lock = threading.Lock()
    with pytest.raises(uttt_env.InputError, match="cannot be copied"):
        match(players["a"], "random", move_time=1)
    with pytest.raises(uttt_env.InputError, match=r"Cannot load py:absent:x: Cannot import absent"):
        match("py:absent:x", "random", memory="1GB")


@pytest.mark.slow
def test_a_rating_is_the_same_in_isolation():
    options = {"game": "othello", "max_games": 8, "workers": 1, "progress": False}
    isolated = baselines.rate("random", move_time=AMPLE, memory="1GB", **options)
    assert isolated.elo == baselines.rate("random", **options).elo


@pytest.mark.slow
@not_on_windows
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_no_process_is_left_behind(tmp_path, signal_name):
    stop = signal.Signals[signal_name]
    (pids := tmp_path / "pids").touch()
    act = f"""
        import subprocess
        helper = subprocess.Popen(["sleep", "999"], start_new_session=True)
        {note_in(pids, "os.getppid(), os.getpid(), helper.pid")}
        while True: pass
    """
    spec = write_player(tmp_path / "agent.py", act)
    with subprocess.Popen(
        [*UTTT, "match", spec, "random", "--memory", "1GB"],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as contest:
        wait_until(pids.read_text)
        contest.send_signal(stop)
    assert contest.returncode == (130 if stop == signal.SIGINT else -stop)
    wait_until(lambda: not any(map(is_running, pids.read_text().split())), seconds=10)


@pytest.mark.slow
@pytest.mark.parametrize("keeps", ["", "self.last = position"])
def test_each_game_has_its_own_thinking_time(tmp_path, keeps):
    """It thinks only as player 0, also in a batch with games in which it is player 1."""
    spec = write_player(tmp_path / "agent.py", f"{keeps}\ntime.sleep(0.1 * (1 - position.to_move))")
    options = {"game": "tic-tac-toe", "games": 2, "opening_plies": 0, "workers": 1}
    first, second = match(spec, "random", move_time=AMPLE, **options).records
    assert first.seconds[0] >= 0.3 > second.seconds[1]
