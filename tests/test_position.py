import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import WIPE_OUT, random_game

from uttt_env import IllegalMoveError, NotationError, Symmetry, position

GAMES = st.sampled_from(["uttt", "uttt-codingame", "othello"])


@st.composite
def positions(draw):
    return draw(st.sampled_from(random_game(draw(GAMES), draw(st.integers(0, 10**6)))))


def test_names_and_numbers():
    assert position("othello").legal_actions() == [19, 26, 37, 44]
    assert position("uttt", "E5").moves == [40]
    assert position("uttt").play(np.int8(0)) == position("uttt", ["a1"])
    assert (position("othello").action_name(64), position("othello").parse_action("PA")) == (
        "pass",
        64,
    )


@pytest.mark.parametrize(
    "text",
    [
        "f5d6c3",
        "F5 D6 C3",
        "f5,d6, c3\n",
        "1. f5 d6 2. c3",
        "1.F5 2.D6 3.C3",
        "f5-d6-c3",
        "1 f5 2 d6 3 c3 33-31",
    ],
)
def test_ways_to_write_moves(text):
    assert position("othello", text).moves == [37, 43, 18]


def test_forced_passes_may_be_left_out():
    end = next(e for seed in range(99) if 64 in (e := random_game("othello", seed)[-1]).moves)
    assert position("othello", [a for a in end.moves if a != 64]).moves == end.moves


@given(positions())
def test_round_trips(at):
    copies = [
        position(at.game, board=at.board_string()),
        position(at.game, " ".join(map(at.action_name, at.moves))),
        pickle.loads(pickle.dumps(at)),
        eval(repr(at)),
    ]
    for other in copies:
        assert (other, hash(other), other.winner, other.to_move) == (
            at,
            hash(at),
            at.winner,
            at.to_move,
        )


@given(positions(), st.integers(0, 7))
def test_symmetries_move_everything_together(at, number):
    symmetry, image = Symmetry(at.game, number), at.transformed(number)
    assert np.array_equal(image.observation(), symmetry.observation(at.observation()))
    assert np.array_equal(image.action_mask(), symmetry.policy(at.action_mask()))
    assert image.transformed(symmetry.inverse().number) == at
    assert position(at.game, board=at.board_string()).transformed(number) == image
    assert image.winner == at.winner
    for action in at.legal_actions()[:3]:
        assert image.play(symmetry.action(action)) == at.play(action).transformed(number)


def test_the_eight_symmetries_differ_and_leave_the_pass():
    assert len({position("uttt", "b1").transformed(k) for k in range(8)}) == 8
    assert {Symmetry("othello", k).action(64) for k in range(8)} == {64}


def test_positions_are_immutable():
    start = position("uttt")
    start.play("e5")
    start.observation()[:] = 1
    start.moves.append(3)
    with pytest.raises(AttributeError):
        start.to_move = 1
    assert (start.board_string(), start.moves) == ("0" * 90 + "190", [])
    assert start != position("uttt-codingame")


@pytest.mark.parametrize(
    ("game", "board", "cause"),
    [
        ("othello", "XO X", "in place of 65"),
        ("othello", "Z" * 64 + " X", "only X, O"),
        ("othello", "X" * 64 + " -", "side to move"),
        ("othello", "-" * 64 + " X", "centre"),
        ("othello", "X" + "-" * 26 + "OX------XO" + "-" * 27 + " X", "a1 is cut off"),
        ("uttt", "012", "93 digits"),
        ("uttt", "7" * 93, "out of range"),
        ("uttt", "11" + "0" * 88 + "210", "2 X and 0 O"),
        ("uttt", "111222" + "0" * 75 + "1" + "0" * 8 + "130", "both players"),
        ("uttt", "1" + "0" * 80 + "1" + "0" * 8 + "200", "give the boards"),
        ("uttt", "1" + "0" * 89 + "201", "give the result"),
        ("uttt", "1" + "0" * 89 + "250", "forced board 5"),
        ("uttt", "1" + "0" * 89 + "290", "free move"),
        ("uttt", 5, "string"),
    ],
)
def test_bad_boards(game, board, cause):
    with pytest.raises(NotationError, match=cause):
        position(game, board=board)


@pytest.mark.parametrize("move", ["j1", "e", "", 81, -1, 2**70, 1.0, None, True, "pass"])
def test_malformed_moves(move):
    with pytest.raises(NotationError):
        position("uttt").play(move)


def test_illegal_moves_say_which_and_why():
    with pytest.raises(IllegalMoveError, match="Move 2: a1 is illegal: legal moves are f4 d6 f6"):
        position("othello", "f5 a1")
    with pytest.raises(IllegalMoveError, match="game is over"):
        position("othello", WIPE_OUT).play("pass")
    with pytest.raises(ValueError, match="Did you mean 'othello'"):
        position("otello")


@given(GAMES, st.text("abcdefghi0123456789XO- .", max_size=100))
def test_any_text_is_read_or_refused(game, text):
    for keyword in ("moves", "board"):
        try:
            assert position(game, **{keyword: text}).game == game
        except (NotationError, IllegalMoveError) as error:
            assert str(error)


def test_text_shows_the_last_move_playable_cells_and_won_boards():
    at = position("uttt", "e5 d4 b2 d5 b5 d6")
    lines = str(at).splitlines()
    assert str(at).count("*") == len(at.legal_actions())
    assert lines[7].startswith("6  .  .  . |[O]")
    assert lines[2].endswith(". O .")
    assert lines[-1] == "X to move, boards 0-1, last d6"


def test_pictures(game):
    before, after = random_game(game, 0)[30:32]
    assert ElementTree.fromstring(after.svg()).get("aria-label") == str(after).splitlines()[-1]
    assert after.rgb().dtype == np.uint8
    assert after.rgb().shape == before.rgb().shape
    without_history = position(game, board=after.board_string())
    assert (after.rgb()[:300] != without_history.rgb()[:300]).any() or after.moves[-1] > 55
