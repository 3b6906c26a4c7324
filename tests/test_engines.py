import os
import shlex
import sys
import threading
from types import SimpleNamespace

import gymnasium
import psutil
import pytest
from support import IDS, UTTT, command, first_legal, match, needs_program, random_game, wait_until

import baselines
import uttt_env
from baselines.engines.agent import split_command
from baselines.engines.gtp import GtpAgent
from baselines.engines.process import Process
from baselines.engines.serve import serve

BOT = """
import os, sys, time
open(sys.argv[2], "a").write(f"{os.getpid()}\\n")
if sys.argv[1] == "banner":
    print("=====", "= My bot =", "=-=-=-", "=> ready", "???", "=== 1.0", sep="\\n", flush=True)
def answer(move):
    if sys.argv[1] == "chatty":
        print("thinking\\n" * 20_000 + "." * 10_000 + "= a1")
    if sys.argv[1] == "colours":
        sys.exit("\\x1b[31mred")
    {"hang": lambda: time.sleep(999), "crash": lambda: sys.exit("boom")}.get(sys.argv[1], int)()
    print(move, flush=True)
for line in sys.stdin:
    if line.startswith("genmove"):
        answer({"illegal": "= a1\\n", "nonsense": "= what\\n"}.get(sys.argv[1], "= resign\\n"))
    elif line[0].isalpha():
        print("=\\n", flush=True)
    else:
        moves = [input() for _ in range(int(input()))]
        answer({"illegal": "4 4", "nonsense": "what"}.get(sys.argv[1], moves[0] + " hello"))
"""


@pytest.fixture
def bot(tmp_path):
    """Makes the command of a scripted engine, and checks that none outlives the test."""
    (script := tmp_path / "my bot.py").write_text(BOT)
    (started := tmp_path / "pids").touch()
    yield lambda behaviour: shlex.join([sys.executable, "-S", str(script), behaviour, str(started)])
    for pid in started.read_text().split():
        assert not psutil.pid_exists(int(pid))


def moves_of(result):
    return [record.moves for record in result.records]


def test_a_codingame_bot_plays_whole_games(bot):
    options = {"game": "uttt-codingame", "games": 4}
    expected = match(first_legal, "random", **options)
    assert moves_of(match(f"codingame:{bot('first')}", "random", **options)) == moves_of(expected)


@pytest.mark.parametrize("workers", [2, 8])
def test_all_the_workers_of_a_match_share_one_limit_on_engines(bot, workers, monkeypatch):
    started, alive = [], []

    class Counted(Process):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            started.append(self)
            alive.append(sum(process.close.alive for process in started))

    monkeypatch.setattr("baselines.engines.agent.Process", Counted)
    match(first_legal, f"codingame:{bot('first')}", game="tic-tac-toe", games=80, workers=workers)
    assert len(alive) >= 80 and 1 < max(alive) <= 32


def test_on_windows_a_program_needs_no_extension(tmp_path, monkeypatch):
    (tmp_path / "bot.exe").touch()
    monkeypatch.setattr("baselines.engines.agent.sys", SimpleNamespace(platform="win32"))
    assert GtpAgent("./bot", cwd=str(tmp_path)).named_files() == [tmp_path / "bot.exe"]


def test_an_engine_as_a_teacher(bot, tmp_path):
    baselines.make_dataset(f"codingame:{bot('first')}", tmp_path / "data", games=3, progress=False)
    data = baselines.load_dataset(tmp_path / "data")
    assert (data["actions"] == data["masks"].argmax(axis=1)).all() and data["games"].max() == 2


def test_an_engine_as_an_environments_opponent(bot):
    env = gymnasium.make_vec(IDS["uttt"], 2, opponent=f"codingame:{bot('first')}", seat=0)
    env.reset(seed=0)
    env.step([40, 0])
    assert [env.position(row).moves for row in (0, 1)] == [[40, 30], [0, 1]]
    env.close()
    with pytest.raises(ValueError, match="at most 32"):
        gymnasium.make_vec(IDS["uttt"], 33, opponent=f"codingame:{bot('first')}")


@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
@pytest.mark.parametrize(("protocol", "game"), [("gtp", "othello"), ("codingame", "uttt")])
@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [
        ("hang", "timed out"),
        ("crash", "crashed: exit status 1, boom"),
        ("illegal", "illegal move"),
        ("nonsense", "answered 'what'"),
    ],
)
def test_a_failing_engine_forfeits_with_its_reason(bot, protocol, game, behaviour, reason):
    result = match(
        f"{protocol}:{bot(behaviour)},timeout={1 if behaviour == 'hang' else 30}s",
        "random",
        game=game,
        games=2,
    )
    assert (result.forfeits, result.losses) == (2, 2)
    assert reason in result.records[0].reason


@pytest.mark.parametrize(("protocol", "game"), [("gtp", "othello"), ("codingame", "uttt")])
@pytest.mark.parametrize("program", ["no-such-engine", "false", "true; touch hacked", "sleep 1.2"])
def test_an_engine_that_cannot_start_is_an_error(protocol, game, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(uttt_env.InputError, match="start"):
        match(f"{protocol}:{program}", "random", game=game, games=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [
        ("chatty", "resigned"),
        ("banner", "resigned"),
        ("colours", r"crashed: exit status 1, \x1b[31mred"),
    ],
)
def test_a_gtp_engine_is_heard_through_its_other_output(bot, behaviour, reason):
    result = match(f"gtp:{bot(behaviour)},timeout=20s", "random", game="othello", games=2)
    assert [record.reason for record in result.records] == [reason, reason]


def test_an_engine_that_floods_times_out_and_leaves_no_thread():
    before = threading.active_count()
    flood = "print('=', '=', sep=chr(10))\nwhile True: print('thinking')"
    agent = GtpAgent(shlex.join([sys.executable, "-Sc", flood]), timeout="200ms")
    with pytest.warns(uttt_env.IllegalMoveWarning):
        result = match(agent, "random", game="othello", games=2, opening_plies=0)
    assert [record.reason for record in result.records] == ["timed out"] * 2
    wait_until(lambda: threading.active_count() <= before, seconds=10)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (r'"C:\Program Files\edax.exe" -l 4', [r"C:\Program Files\edax.exe", "-l", "4"]),
        (r"'C:\My Bots\a.exe'", [r"C:\My Bots\a.exe"]),
        (r"""C:\O'Neil\a.exe --book="D:\b #1" """, [r"C:\O'Neil\a.exe", r"--book=D:\b #1"]),
    ],
)
def test_a_windows_command_loses_its_quotes_and_keeps_its_backslashes(typed, words, monkeypatch):
    monkeypatch.setattr("baselines.engines.agent.sys", SimpleNamespace(platform="win32"))
    assert split_command(typed) == words


def test_grhino_plays_through_forced_passes():
    result = match(
        f"gtp:{needs_program('gtp-rhino')} -l 1 -b 0", "random", game="othello", games=30
    )
    assert result.forfeits == 0 and result.score > 0.9
    passers = {
        (ply + r.index) % 2
        for r in result.records
        for ply, action in enumerate(r.moves)
        if action == 64
    }
    assert passers == {0, 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "game"), [("gtp", "othello"), ("codingame", "uttt-codingame")]
)
def test_our_agents_served_to_our_own_client(protocol, game):
    served = shlex.join([*UTTT, "engine", "py:support:first_legal", "--protocol", protocol])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(os.path.dirname(__file__))
        result = match(f"{protocol}:{served}", "random", game=game, games=2, opening_plies=0)
    assert moves_of(result) == moves_of(
        match(first_legal, "random", game=game, games=2, opening_plies=0)
    )


def test_the_gtp_server_infers_passes_and_survives_bad_commands():
    end = next(e for seed in range(99) if 64 in (e := random_game("othello", seed)[-1]).moves)
    plays = [
        f"play {'bw'[ply % 2]} {end.action_name(a).upper()}"
        for ply, a in enumerate(end.moves)
        if a != 64
    ]
    bad = ["dance", "boardsize 19", "play black a1", "play white f5", "play", "undo", "play red f5"]
    script = "\r\n".join(
        ["7 protocol_version # hello", *bad, "", *plays, "final_score", "quit", "name"]
    )
    answers = (
        command("engine", "random", "--protocol", "gtp", input=script).stdout.strip().split("\n\n")
    )
    assert answers[0] == "=7 2"
    assert [answer[0] for answer in answers[1:]] == ["?"] * len(bad) + ["="] * (len(plays) + 2)
    assert answers[-2].startswith(f"= {'BW'[end.winner]}+")


def test_the_gtp_server_accepts_the_clock_and_serves_any_size_of_othello():
    good = ["time_settings 120 0 0", "time_left W 89.5 0", "boardsize 6", "genmove black"]
    bad = ["time_settings 120", "time_left red 1 0", "time_left b soon 0", "boardsize 8"]
    answers = list(serve("random", "gtp", "othello-6x6", 0, good + bad))
    assert [answer[0] for answer in answers] == list("====????")
    with pytest.raises(uttt_env.InputError, match="plays Othello, not uttt"):
        list(serve("random", "gtp", "uttt", 0, []))
