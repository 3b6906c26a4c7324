"""NBoard's protocol, in both directions."""

import re
import shlex
import sys

import pytest
from support import SAMPLES, UTTT, first_legal, match, random_game

import baselines
import uttt_env
from baselines.engines.serve import serve

# It has rules of its own, insists on the protocol's order, and plays its first legal move.
ENGINE = r"""
import os, re, sys, time
if not os.path.exists("parameters.txt"):
    sys.exit(print("Cannot read parameters.txt") or 1)
print("=========", "=== Mock 1.0 ===", sep="\n")
def flips(square):
    found = []
    for down, right in [(d, r) for d in (-1, 0, 1) for r in (-1, 0, 1) if d or r]:
        row, column, run = square // 8 + down, square % 8 + right, []
        while 0 <= row < 8 and 0 <= column < 8 and board[8 * row + column] not in ("-", me):
            run.append(8 * row + column)
            row, column = row + down, column + right
        if 0 <= row < 8 and 0 <= column < 8 and board[8 * row + column] == me:
            found += run
    return found if board[square] == "-" else []
def play(move):
    global me
    if move == "PA":
        assert not any(map(flips, range(64)))
    else:
        square = "ABCDEFGH".index(move[0]) + 8 * int(move[1]) - 8
        assert flips(square)
        for each in [*flips(square), square]:
            board[each] = me
    me = "*O"[me == "*"]
assert (input(), input()) == ("nboard 2", "set depth 5")
for line in sys.stdin:
    word, _, rest = line.strip().partition(" ")
    if word == "ping":
        print("pong", rest, flush=True)
    elif word == "set":
        *board, me = re.search(r"BO\[8 (.*?)\]", rest)[1].replace(" ", "")
        for colour, move in re.findall(r"\b([BW])\[(..)\]", rest):
            assert colour == "BW"[me == "O"]
            play(move)
    elif word == "move":
        play(rest)
    elif word == "go":
        hoard = b"x" * 10**8 * (sys.argv[1] == "hog")
        time.sleep(99 * (sys.argv[1] in ("hang", "hog")))
        square = next(filter(flips, range(64)))
        print("status thinking", "search A1 0.5 0 1", sep="\n")
        print(f"=== {'abcdefgh'[square % 8]}{square // 8 + 1}{sys.argv[1]}", flush=True)
"""


@pytest.fixture
def engine(tmp_path):
    (tmp_path / "engine.py").write_text(ENGINE)
    (tmp_path / "parameters.txt").touch()
    command = [sys.executable, "-S", str(tmp_path / "engine.py")]
    return lambda tail, cwd=tmp_path: f"nboard:{shlex.join([*command, tail])},depth=5,cwd={cwd}"


def moves_of(result):
    return [record.moves for record in result.records]


@pytest.mark.parametrize(
    ("tail", "options"),
    [
        ("/-1.00/0.1", {"games": 4, "seed": 12}),
        (" -1.00 0.0", {"games": 2, "opening_plies": 0}),
        ("", {"games": 2, "openings": SAMPLES / "positions.obf"}),
    ],
)
def test_an_engine_plays_whole_games(engine, tail, options):
    result = match(engine(tail), "random", game="othello", **options)
    assert moves_of(result) == moves_of(match(first_legal, "random", game="othello", **options))
    if result.games == 4:
        passes = {
            (ply + r.index) % 2 for r in result.records for ply, a in enumerate(r.moves) if a == 64
        }
        assert passes == {0, 1}


def test_an_engine_that_cannot_play(engine):
    with pytest.raises(uttt_env.InputError, match=r"did not start: .*Cannot read parameters"):
        match(engine("", cwd=SAMPLES), "random", game="othello")
    with pytest.raises(uttt_env.InputError, match="8x8 squares, not othello-6x6"):
        match(engine(""), "random", game="othello-6x6")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
@pytest.mark.parametrize(
    ("tail", "limit", "reason"),
    [
        ("hang", {"move_time": "200ms"}, r"timed out after [\d.]+ s \(the limit is 0.2 s\)"),
        ("hog", {"memory": "50MB"}, "used too much memory"),
    ],
)
def test_an_engine_is_held_to_a_contests_limits(engine, tail, limit, reason):
    result = match(engine(tail), engine(tail), game="othello", games=2, **limit)
    assert all(re.match(reason, record.reason) for record in result.records)


def as_ggf(at):
    moves = (
        f"{'BW'[ply % 2]}[{at.action_name(action).upper().replace('SS', '')}//1.5]"
        for ply, action in enumerate(at.moves)
    )
    start = "-" * 27 + "O*------*O" + "-" * 27
    return (
        f"(;GM[Othello]PC[NBoard]PB[a b]PW[c]RE[?]TI[15:00]TY[8]BO[8 {start} *]{''.join(moves)};)"
    )


def answers(agent, *lines):
    return list(serve(agent, "nboard", None, 0, [f"{line}\r\n" for line in lines]))


def test_our_agent_answers_go_and_does_not_play_its_own_move():
    game = f"set game {as_ggf(uttt_env.position('othello', 'f5'))}"
    lines = ["nboard 2", "set depth 6", "dance", game, "go", "go", "move F6/1.5/2", "go", "ping 7"]
    heard = [line.partition("/")[0] for line in answers(first_legal, *lines, "learn", "quit", "go")]
    assert heard == ["set myname first_legal", "=== F4", "=== F4", "=== D3", "pong 7", "learned"]


def test_after_a_bad_move_or_game_no_move_is_given_for_the_wrong_position():
    good = f"set game {as_ggf(uttt_env.position('othello'))}"
    for bad in ("move A1", "set game (;GM[Go];)"):
        heard = answers(first_legal, bad, "go", "hint 1", good, "go")
        assert [line.split()[0] for line in heard] == ["status"] * 3 + ["==="]


def test_hints_are_the_best_moves_and_are_exact_near_the_end():
    positions = random_game("othello", 1)
    *hints, _ = answers("zero:200", f"set game {as_ggf(positions[30])}", "hint 3")
    moves, discs = zip(*(hint.split()[1:3] for hint in hints), strict=True)
    assert answers("zero:200", f"set game {as_ggf(positions[30])}", "go")[0][4:6] == moves[0]
    value = uttt_env.make_agent("zero:200").search(positions[30]).value
    assert len(set(moves)) == 3 and (float(discs[0]) > 0) == (value > 0.5)

    *hints, _ = answers("random", f"set game {as_ggf(late := positions[50])}", "hint 60")
    scores = baselines.solve(late).action_scores
    stated = [(late.parse_action(hint.split()[1]), int(hint.split()[2])) for hint in hints]
    assert dict(stated) == scores and stated[0][1] == max(scores.values())
    assert all(hint.endswith(" 0 100%") for hint in hints)
    assert "no values" in answers(first_legal, "hint 2")[1]


@pytest.mark.slow
def test_our_agent_served_to_our_own_client():
    served = shlex.join([*UTTT, "engine", "py:support:first_legal", "--protocol", "nboard"])
    options = {"game": "othello", "games": 2}
    result = match(f"nboard:{served},cwd={SAMPLES.parent}", "random", **options)
    assert moves_of(result) == moves_of(match(first_legal, "random", **options))
