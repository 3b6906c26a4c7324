import json
import sys

import pytest
from support import SAMPLES, WIPE_OUT, command, match, random_game

import baselines
import uttt_env
from baselines import cli
from uttt_env.agents import specs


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
        ("match random random --export report.pdf", "must end in"),
        ("match random random --out a.json --export a.json", "would overwrite"),
        ("rate mcts:-1", "simulations must be"),
        ("replay absent.pgn", "No such file"),
        ("analyze --moves e5e5", "Move 2: e5 is illegal"),
        ("analyze --agent random", "does not search"),
        ("engine random --protocol uci", "Unknown protocol"),
        ("train zero --minutes -1 --out x", "minutes must be"),
    ],
)
def test_bad_input_is_one_message_and_status_2(uttt, arguments, cause):
    message = uttt(*arguments.split(), status=2)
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
    assert "1 mcts:50" in uttt("tournament", "random", "mcts:50", "mc:1", "--games", 20)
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


def test_analyze(uttt):
    before_the_end = WIPE_OUT[:-3]
    assert "value\nf4" in uttt("analyze", "--game", "othello", "--moves", before_the_end)
    assert "Largest mistakes" in uttt("analyze", SAMPLES / "games.pgn", "--agent", "mcts:100")
    at = random_game("othello", 0)[50]
    exact = uttt("analyze", "--game", "othello", "--board", at.board_string(), "--exact")
    assert exact.split("margin\n")[1].split()[1] == f"{baselines.solve(at).score:+}"


def test_a_review_finds_the_move_that_threw_the_game():
    record = uttt_env.GameRecord("othello", uttt_env.position("othello", WIPE_OUT).moves, 0)
    findings = baselines.review(record, "mcts:3000,solve=true")
    assert (findings.mistakes[0].ply, findings.values[-2:]) == (7, [1, 1])


def test_agents_lists_every_spec_and_option(uttt):
    listing = uttt("agents")
    for name, entry in specs.registered_agents().items():
        assert f"\n{name}" in listing
        assert all(f"    {option}: " in listing for option in specs.parameters_of(entry.load()))
