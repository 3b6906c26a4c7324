import errno
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer
from support import SAMPLES, UTTT, WINDOWS, command, local_cluster, match, wait_until

import baselines
import uttt_env
from baselines import cli
from uttt_env.agents import specs
from uttt_env.threads import core_count


@pytest.fixture
def uttt(monkeypatch, capsys):
    """Runs the command in this process, which is quicker than starting Python each time."""

    def run(*arguments, status=0, typed=()):
        answers = iter(typed)
        monkeypatch.setattr(sys, "argv", ["uttt", *map(str, arguments)])
        monkeypatch.setattr("builtins.input", lambda _: next(answers, "quit"))
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_the_help_lists_every_command_once_under_a_heading(uttt, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    printed = uttt("--help")
    sections = dict(re.findall(r"(?m)^(\w[\w ]*):\n((?:  .*\n)+)", printed))
    del sections["Options"]
    rows = {heading: text.splitlines() for heading, text in sections.items()}
    names = {heading: [row.split()[0] for row in rows[heading]] for heading in rows}
    # A summary that took two lines would show here as one more name.
    listed = [name for group in names.values() for name in group]
    assert sorted(listed) == sorted(typer.main.get_command(cli.app).commands)
    assert "rate" in names["Measure strength"] and max(map(len, names.values())) <= 6
    assert not any(row.endswith("...") for group in rows.values() for row in group)


def test_json_is_one_object_with_the_results_fields():
    printed = json.loads(
        command("match", "mcts:20", "random", "--games", 10, "--seed", 4, "--json").stdout
    )
    result = match("mcts:20", "random", games=10, seed=4)
    for name in ("wins", "draws", "losses", "forfeits", "distinct_games", "score", "los"):
        assert printed[name] == getattr(result, name)
    assert printed["score_interval"] == list(result.score_interval)
    assert [record["moves"] for record in printed["records"]] == [r.moves for r in result.records]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("match mtcs random", "Did you mean 'mcts'"),
        ("match random random --game othelo", "Did you mean 'othello'"),
        ("match random random --games 0", "games must be"),
        ("match random random --export report.docx", "must end in"),
        ("match random random --out a.json --export a.json", "would overwrite"),
        ("rate mcts:-1", "simulations must be"),
        ("match random random --shuffle-openings", "no openings to shuffle"),
        ("convert a.pgn b.sgf", "must end in .pgn, .ggf"),
        ("convert a.pgn absent/b.ggf", "does not exist"),
        ("replay absent.pgn", "No such file"),
        ("analyze --moves e5e5", "Move 2: e5 is illegal"),
        ("analyze --agent random", "does not search"),
        ("engine random --protocol uci", "Unknown protocol"),
        ("train zero --minutes -1 --out x", "minutes must be"),
    ],
)
def test_bad_input_is_one_message_and_status_2(uttt, arguments, cause):
    message = uttt(*arguments.split(), status=2)
    message = message.removeprefix("Compiling for this machine; later runs load the result.\n")
    assert cause in message and message.count("\n") == 1


def test_a_missing_extra_is_one_line(uttt, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install ".[train]"' in uttt("train", "zero", "--out", "x", status=2)


def test_the_measuring_commands(uttt, tmp_path):
    assert "H1 accepted" in uttt(
        "match", "mcts:50", "random", "--sprt", 0, 50, "--export", tmp_path / "a.html"
    )
    assert "H1 accepted" in (tmp_path / "a.html").read_text()
    assert uttt("rate", "mcts:20").strip() == str(baselines.rate("mcts:20", progress=False))
    assert "mcts:50 ranks first" in uttt("tournament", "random", "mcts:50", "mc:1", "--games", 20)
    assert "1,000 to 1,000" in uttt("ladder", "--game", "othello")
    assert (
        json.loads(uttt("endgames", "random", "--positions", 5, "--empties", 6, "--json"))[
            "positions"
        ]
        == 5
    )


def test_playing_with_a_typo_a_hint_and_an_undo(uttt):
    screen = uttt(
        "play",
        "random",
        "--game",
        "othello",
        "--seed",
        0,
        typed=["undo", "z9", "a1", "hint", "F5", "undo"],
    )
    for expected in (
        "no move of yours",
        "'z9' is not a move",
        "a1 is illegal",
        "Try ",
        "random plays",
    ):
        assert expected in screen
    assert screen.count("Black to move, 2-2") == 2


def test_playing_to_the_end(uttt):
    every_move = [uttt_env.position("uttt").action_name(action) for action in range(81)] * 50
    assert "mcts:200 wins. Moves: " in uttt(
        "play", "mcts:200", "--seat", 1, "--seed", 0, typed=every_move
    )


def test_replay(uttt, tmp_path):
    record = list(uttt_env.read_games(SAMPLES / "games.pgn"))[1]
    screen = uttt("replay", SAMPLES / "games.pgn", "--number", 2)
    assert screen.count("a  b  c") == len(record.moves) + 1
    assert screen.strip().endswith(str(record.position()))
    assert "it has 2" in uttt("replay", SAMPLES / "games.pgn", "--number", 3, status=2)
    uttt("replay", SAMPLES / "games.txt", "--gif", tmp_path / "game.gif")
    assert (tmp_path / "game.gif").read_bytes().startswith(b"GIF8")


def test_agents_lists_every_spec_and_option(uttt):
    listing = uttt("agents")
    for name, entry in specs.registered_agents().items():
        assert f"\n{name}" in listing
        assert all(f"    {option}: " in listing for option in specs.parameters_of(entry.load()))


def test_convert_through_every_format(uttt, tmp_path):
    source, expected = (
        SAMPLES / "match-v1.jsonl",
        list(uttt_env.read_games(SAMPLES / "match-v1.jsonl")),
    )
    for suffix in ("csv", "ggf", "tsv", "pgn", "txt"):
        target = tmp_path / f"games.{suffix}"
        assert "Wrote 4 games" in uttt("convert", source, target)
        source = target
    assert [r.moves for r in uttt_env.read_games(source)] == [r.moves for r in expected]
    uttt("convert", source, tmp_path / "ends.obf")
    assert list(uttt_env.read_positions(tmp_path / "ends.obf")) == [r.position() for r in expected]


def test_convert_skips_bad_games_only_if_asked(uttt, tmp_path):
    (source := tmp_path / "a.txt").write_text("f5 d6\nf5 a1\nf5 f6\n")
    assert "line 2" in uttt("convert", source, tmp_path / "b.pgn", status=2)
    assert not (tmp_path / "b.pgn").exists()
    assert "2 games" in uttt("convert", source, tmp_path / "b.pgn", "--skip-bad")


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """A current folder that holds each kind of file that must be kept."""
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    shutil.copy("match-v1.jsonl", "log.json")
    shutil.copy("run-v1/weights.safetensors", "weights.json")
    (tmp_path / "wide.csv").write_bytes((tmp_path / "log.json").read_text().encode("utf-16"))
    (tmp_path / "my book.json").write_text("{}")
    (os.link if WINDOWS else os.symlink)("games.pgn", "link.gif")
    os.link("games.csv", "same.csv")
    return tmp_path


@pytest.mark.parametrize(
    "arguments",
    [
        "replay games.pgn --gif games.pgn",
        "replay games.pgn --gif link.gif",
        "replay games.pgn --gif match-v1.jsonl",
        "replay games.pgn --gif run-v1/checkpoint.safetensors",
        "replay games.pgn --gif dataset-v1/shard-000000.npz",
        "convert games.pgn run-v1/../games.pgn",
        "convert games.pgn run-v1/curve.csv",
        "match random random --export log.json",
        "match random random --export wide.csv",
        "match random random --export weights.json",
        "match random random --export dataset-v1/run.json",
        "match random random --out dataset-v1/shard-000001.npz",
        "match random random --openings games.csv --export same.csv",
        "match random 'gtp:engine --book=\"my book.json\" -l 1' --export 'my book.json'",
        "endgames 'py:mine.py:Agent,book=my book.json,depth=2' --export 'my book.json'",
        "rate random --export run-v1/curve.csv",
        "tournament random random --export run-v1/run.json",
    ],
)
def test_no_output_takes_the_place_of_an_input_or_of_stored_work(uttt, workplace, arguments):
    def contents():
        return {path: path.read_bytes() for path in workplace.rglob("*") if path.is_file()}

    before = contents()
    assert "would overwrite" in uttt(*shlex.split(arguments), status=2)
    assert contents() == before


def test_the_library_keeps_stored_work_too(workplace):
    (record, _) = uttt_env.read_games("games.pgn")
    for write in (
        record.save_gif,
        lambda path: uttt_env.write_games(path, [record]),
        lambda path: uttt_env.write_positions(path, [record.position()]),
    ):
        with pytest.raises(uttt_env.InputError, match="would overwrite a match log"):
            write("log.json")


def test_an_export_replaces_an_earlier_one_even_in_a_runs_folder(uttt, workplace):
    exports = [
        word for name in ("r.json", "r.csv", "r.html") for word in ("--export", f"run-v1/{name}")
    ]
    for games in (2, 4):
        uttt("match", "random", "random", "--games", games, *exports)
    assert json.loads((workplace / "run-v1/r.json").read_text())["games"] == 4
    assert list(uttt_env.read_games("run-v1/r.csv")) == match("random", "random", games=4).records


@pytest.mark.parametrize(
    "arguments",
    [
        "replay games.pgn --gif full.gif",
        "convert games.pgn full.ggf",
        "match random random --games 2 --export full.json",
    ],
)
def test_a_full_disk_names_the_path(uttt, workplace, monkeypatch, arguments):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail)
    path = workplace / arguments.split()[-1]
    assert f"No space left on device: {path}" in uttt(*arguments.split(), status=1)
    assert not path.exists() and not list(workplace.glob(".*.tmp"))


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output_is_one_line():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*UTTT, "agents"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "Error: No space left on device: standard output\n",
    )


@pytest.mark.skipif(WINDOWS, reason="a file's name cannot hold an escape code there")
def test_escape_codes_in_names_and_logs_stay_text(uttt, tmp_path, capsys, monkeypatch):
    red, spelled = "\x1b[31m", r"\x1b[31m"
    assert spelled in uttt("replay", tmp_path / f"{red}.pgn", status=2)

    log = tmp_path / f"{red}.jsonl"
    arguments = ["match", "py:support:always_a1", "random", "--game", "othello", "--games", "2"]
    uttt(*arguments, "--out", log)
    header, *games = map(json.loads, log.read_text().splitlines())
    log.write_text(
        "".join(
            json.dumps(line) + "\n"
            for line in [header, *({**game, "reason": red} for game in games)]
        )
    )
    monkeypatch.setattr(sys, "argv", ["uttt", *arguments, "--out", str(log)])
    with pytest.raises(SystemExit):
        cli.main()
    for printed in (*capsys.readouterr(), uttt("replay", log)):
        assert spelled in printed and red not in printed

    log.write_text(json.dumps({**header, "version": red}))
    assert spelled in uttt("replay", log, status=2)


def test_uttt_threads_lowers_the_default_and_never_raises_it(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    for limit, threads in [("", 4), ("3", 3), ("64", 4)]:
        monkeypatch.setenv("UTTT_THREADS", limit)
        assert core_count() == threads


@pytest.mark.slow
def test_a_lost_scheduler_is_one_message_and_the_match_resumes(tmp_path):
    log = tmp_path / "log.jsonl"
    arguments = ["match", "mcts:100", "random", "--games", "6000", "--out", str(log)]
    with local_cluster() as cluster:
        running = subprocess.Popen(
            [*UTTT, *arguments, "--scheduler", cluster.scheduler_address],
            stderr=subprocess.PIPE,
            text=True,
        )
        wait_until(lambda: log.exists() and log.read_text().count("\n") > 2)
    errors = running.communicate(timeout=60)[1]
    assert running.returncode == 1 and "Traceback" not in errors
    assert errors.splitlines()[-1].startswith("Error: Lost the Dask scheduler")
    assert "Resuming" in command(*arguments).stderr
