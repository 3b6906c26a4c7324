"""CodinGame's two protocols, against bots that are written from CodinGame's own description."""

import io
import json
import shlex
import sys

import pytest
from support import SAMPLES, first_legal, match, random_game

import uttt_env
from baselines.engines.serve import serve

# It keeps its own board, and crashes if the referee offers a cell that it knows to be taken.
UTTT_BOT = """
import sys
taken = set()
while True:
    taken.add(input())
    moves = [input() for _ in range(int(input()))]
    assert not taken & set(moves)
    move = "4 4" if sys.argv[1] == "stubborn" and taken == {"-1 -1"} else moves[0]
    taken.add(move)
    print(move, "hello", flush=True)
"""
OTHELLO_BOT = """
import json, sys
me, size, is_expert = input(), int(input()), False
while True:
    rows = [input() for _ in range(size)]
    heard = input() if is_expert else None
    moves = [input() for _ in range(int(input()))]
    with open(sys.argv[1], "a") as log:
        print(json.dumps([me, rows, heard, moves]), file=log)
    print("" if is_expert else "EXPERT", moves[0].upper(), "MSG a1 is mine", flush=True)
    is_expert = True
"""


def bot(code, argument, tmp_path):
    (script := tmp_path / "bot.py").write_text(code)
    return f"codingame:{shlex.join([sys.executable, '-S', str(script), str(argument)])}"


def moves_of(result):
    return [record.moves for record in result.records]


@pytest.mark.parametrize(("game", "plies"), [("uttt", None), ("uttt", 7), ("tic-tac-toe", 2)])
def test_openings_are_forced_on_two_deterministic_bots(tmp_path, game, plies):
    spec, options = bot(UTTT_BOT, "", tmp_path), {"game": game, "games": 4, "opening_plies": plies}
    assert moves_of(match(spec, spec, **options)) == moves_of(
        match(first_legal, first_legal, **options)
    )


def test_a_bot_that_ignores_the_offer_is_told_so(tmp_path):
    spec = bot(UTTT_BOT, "stubborn", tmp_path)
    with pytest.raises(uttt_env.InputError, match=r"offered only '0 1', it played '4 4'"):
        match(spec, "random", opening_plies=2)
    with pytest.warns(UserWarning, match="ignores the list of moves"):
        result = match(spec, first_legal, games=4)
    assert result.forfeits == 0 and result.records[0].moves[0] == 40
    assert "only start from the empty board" in result.notes[0]


def test_a_log_from_before_openings_were_forced_resumes(tmp_path):
    spec, options = bot(UTTT_BOT, "", tmp_path), {"games": 2, "out": tmp_path / "m.jsonl"}
    begun = match(spec, "random", opening_plies=0, **options)
    assert match(spec, "random", **options).records == begun.records


@pytest.mark.parametrize("game", ["othello", "othello-6x6"])
def test_an_othello_bot_is_shown_each_board_and_never_asked_to_pass(tmp_path, game):
    spec, options = bot(OTHELLO_BOT, log := tmp_path / "log", tmp_path), {"game": game, "games": 4}
    options["seed"] = 42  # The bot has to pass.
    result = match(spec, "random", workers=1, **options)
    assert moves_of(result) == moves_of(match(first_legal, "random", **options))
    expected = []
    for record in result.records:
        seat, heard = record.index % 2, None
        for ply in range(record.opening_plies, len(record.moves)):
            at = record.position(ply)
            if at.to_move != seat:
                heard = heard if heard is None else f"{heard}{at.action_name(record.moves[ply])};"
            elif (moves := list(map(at.action_name, at.legal_actions()))) != ["pass"]:
                rows = ["".join({0: "0", 1: "1", -1: "."}[c] for c in row) for row in at.cells()]
                expected.append([str(seat), rows, heard, moves])
                heard = ""
    assert list(map(json.loads, log.read_text().splitlines())) == expected
    assert any(heard and heard.count(";") > 1 for _, _, heard, _ in expected)


def test_an_othello_bot_starts_from_a_board(tmp_path):
    options = {"game": "othello", "games": 2, "openings": SAMPLES / "positions.obf"}
    result = match(bot(OTHELLO_BOT, tmp_path / "log", tmp_path), "random", **options)
    assert moves_of(result) == moves_of(match(first_legal, "random", **options))


def test_our_agent_as_an_othello_bot_knows_the_moves_though_it_is_told_only_boards():
    positions = next(g for seed in range(99) if 64 in (g := random_game("othello", seed))[-1].moves)
    game = positions[-1].moves

    class Follower(uttt_env.Agent):
        def act(self, position, seed=0):
            assert position.moves == game[: len(position.moves)]
            return game[len(position.moves)]

    for seat in (0, 1):
        turns = [at for at in positions[seat:-1:2] if at.legal_actions() != [64]]
        lines = [str(seat), "8"]
        for at in turns:
            lines += ["".join("01."[owner] for owner in row) for row in at.cells()]
            lines += [str(len(at.legal_actions())), *map(at.action_name, at.legal_actions())]
        answers = serve(Follower(), "codingame", "othello", 0, io.StringIO("\r\n".join(lines)))
        assert list(answers) == [at.action_name(game[len(at.moves)]) for at in turns]


@pytest.mark.parametrize(
    ("game", "text", "cause"),
    [
        (None, "0\n8\n", "'row col', not '0'. Is --game"),
        (None, "-1 -1\n0\n", "number of legal moves"),
        ("othello", "-1 -1\n", "the player's id"),
        ("othello", "0\n6\n", "the size 8"),
        ("othello", "0\n8\n........\n", "a row of 8"),
    ],
)
def test_a_referee_that_talks_nonsense(game, text, cause):
    with pytest.raises(uttt_env.InputError, match=cause):
        list(serve("random", "codingame", game, 0, text.splitlines()))
