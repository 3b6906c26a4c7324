import json
import random

import numpy as np
import pytest
import reference
from support import WIPE_OUT, needs, random_game

from uttt_env import position


def test_othello_perft():
    counts = [1, 4, 12, 56, 244, 1396, 8200, 55092, 390216, 3005288, 24571056, 212258216]
    assert [position("othello").perft(depth) for depth in range(12)] == counts


def test_the_small_games_perft():
    counts = [1, 4, 12, 56, 244, 1364, 7604, 47740, 308716, 2114912]
    assert [position("othello-6x6").perft(depth) for depth in range(10)] == counts
    counts = [1, 9, 72, 504, 3024, 15120, 54720, 148176, 200448, 127872]
    assert [position("tic-tac-toe").perft(depth) for depth in range(10)] == counts


def test_uttt_perft():
    counts = [1, 81, 720, 6336, 55080, 473256, 4020960, 33782544, 281067408]
    assert [position("uttt").perft(depth) for depth in range(9)] == counts


def test_published_uttt_positions(reference_data):
    lines = (reference_data / "uttt/perft_positions.jsonl").read_text().splitlines()
    assert len(lines) == 12
    for case in map(json.loads, lines):
        marks, state = case["cells"], reference.Uttt(majority=False)
        starter = (
            "x" if marks.lower().count("x") + ("X" not in marks) > marks.lower().count("o") else "o"
        )
        owners = [None if mark == "." else int(mark.lower() != starter) for mark in marks]
        state.cells = [owners[i : i + 9] for i in range(0, 81, 9)]
        boards = [{None: 0, 0: 1, 1: 2, "drawn": 3}[board] for board in state.boards()]
        sent = next((i % 9 for i, mark in enumerate(marks) if mark.isupper()), None)
        digits = [0 if owner is None else owner + 1 for owner in owners] + boards
        digits += [
            1 + owners.count(0) - owners.count(1),
            9 if sent is None or boards[sent] else sent,
            0,
        ]
        start = position("uttt", board="".join(map(str, digits)))
        assert [start.perft(depth) for depth in range(len(case["perft"]))] == case["perft"]


@pytest.mark.parametrize("game", reference.STARTS)
def test_random_games_agree_with_the_plain_rules(game):
    winners = set()
    for seed in range(60):
        plain = reference.new(game)
        for at in random_game(game, seed):
            if at.moves:
                plain.play(at.moves[-1])
            assert (at.legal_actions(), at.to_move) == (plain.legal(), plain.to_move)
            assert np.array_equal(at.observation(), plain.observation())
        assert at.winner == plain.winner()
        winners.add(at.winner)
    assert winners == {0, 1, None}


@pytest.mark.parametrize("game", ["uttt", "uttt-codingame"])
def test_uttt_board_strings_agree_with_the_plain_rules(game):
    digit, results = {None: "0", 0: "1", 1: "2", "drawn": "3"}, set()
    for seed in range(20):
        plain = reference.new(game)
        for at in random_game(game, seed)[1:]:
            plain.play(at.moves[-1])
            boards, text = plain.boards(), at.board_string()
            cells = [owner for board in plain.cells for owner in board]
            assert text[:91] == "".join(digit[each] for each in [*cells, *boards, plain.to_move])
            assert int(text[91]) == (plain.sent_to if boards[plain.sent_to] is None else 9)
            assert (text[92] == "0") == bool(plain.legal())
        assert text[92] == digit["drawn" if plain.winner() is None else plain.winner()]
        results.add(text[92])
    assert results == {"1", "2", "3"}


def test_othello_agrees_with_open_spiel():
    rules = needs("pyspiel").load_game("othello")
    for seed in range(200):
        theirs = rules.new_initial_state()
        for at in random_game("othello", seed):
            if at.moves:
                theirs.apply_action(at.moves[-1])
            assert at.legal_actions() == theirs.legal_actions()
        assert theirs.returns()[0] == {0: 1, 1: -1, None: 0}[at.winner]


def test_uttt_agrees_with_open_spiel():
    rules, rng = needs("pyspiel").load_game("ultimate_tic_tac_toe"), random.Random(0)
    for _ in range(200):
        theirs, at = rules.new_initial_state(), position("uttt")
        while not at.is_over:
            places = {reference.Uttt.locate(action): action for action in at.legal_actions()}
            board, cell = rng.choice(sorted(places))
            if at.board_string()[91] == "9":  # There, a free move first chooses the board.
                assert theirs.legal_actions() == sorted({b for b, _ in places})
                theirs.apply_action(board)
            assert theirs.legal_actions() == sorted(c for b, c in places if b == board)
            theirs.apply_action(cell)
            at = at.play(places[board, cell])
        assert theirs.is_terminal()
        assert theirs.returns()[0] == {0: 1, 1: -1, None: 0}[at.winner]


def test_othello_ends_at_once_when_neither_side_can_place():
    end = position("othello", WIPE_OUT)
    assert (end.is_over, end.winner, end.legal_actions(), end.perft(1)) == (True, 0, [], 0)


def test_equal_discs_are_a_draw():
    end = position("othello", board="X" * 32 + "O" * 32 + " X")
    assert (end.is_over, end.winner) == (True, None)


def test_the_highest_bit_is_an_ordinary_square():
    before = position("othello", board="X" * 62 + "O- X")
    assert before.legal_actions() == [63]
    assert before.play("h8").board_string() == "X" * 64 + " O"


@pytest.mark.parametrize("level", ["small", "large"])
def test_a_win_on_the_last_empty_cell_is_a_win(level):
    for seed in range(500):
        end = random_game("uttt", seed)[-1]
        digits = end.board_string()
        if level == "large" and "0" not in digits[81:90] and end.winner is not None:
            break
        if level == "small" and any(
            "0" not in digits[9 * b : 9 * b + 9] and digits[81 + b] in "12" for b in range(9)
        ):
            break
    else:
        pytest.fail("no such game was found")
    assert np.array_equal(end.observation(), reference.new("uttt", end.moves).observation())
    assert end.winner == reference.new("uttt", end.moves).winner()
