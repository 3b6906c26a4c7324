"""Openings from files and lists."""

import itertools

import pytest
from support import WIPE_OUT, match, random_game

import uttt_env
from uttt_env import InputError

TEN_PLIES = "f5 d6 c3 d3 c4 f4 c5 b3 c2 e3"
AFTER_F5 = uttt_env.position("othello", "f5").board_string()


def openings_of(source, games=2, **options):
    result = match("random", "random", game="othello", games=games, openings=source, **options)
    return [record.moves[: record.opening_plies] for record in result.records[::2]]


@pytest.mark.parametrize(("result", "plies"), [("0-64", 6), ("1-0", 6), ("32-32", 6), ("*", 10)])
def test_a_game_with_a_result_is_cut_like_a_finished_one(tmp_path, result, plies):
    (path := tmp_path / "a.pgn").write_text(f'[Result "{result}"]\n{TEN_PLIES}')
    assert openings_of(path) == [uttt_env.position("othello", TEN_PLIES).moves[:plies]]


@pytest.mark.parametrize(
    ("text", "game", "fits"),
    [
        (WIPE_OUT, "uttt", "fits othello, not uttt"),
        (f'[Round "1"]\n{WIPE_OUT}', "uttt", "fits othello, not uttt"),
        ("37 43 18 19", "uttt", "fits othello, not uttt"),
        (f"{AFTER_F5};", "uttt", "fits othello, not uttt"),
        ("id,moves\n1,e5 d4", "othello", "fits uttt and uttt-codingame, not othello"),
        ("4 4, 3 5, 0 8", "othello", "fits uttt and uttt-codingame, not othello"),
        ("(;B[f5];)", "uttt", "games of othello, not uttt"),
    ],
)
def test_another_games_moves_are_named(tmp_path, text, game, fits):
    (tmp_path / "book").write_text(text)
    with pytest.raises(InputError, match=fits):
        match("random", "random", game=game, games=2, openings=tmp_path / "book")


def test_a_shuffle_draws_on_the_whole_source_by_the_seed():
    book = [random_game("othello", seed)[10] for seed in range(30)]
    in_order = [position.moves for position in book]
    shuffled = openings_of(book, 60, shuffle_openings=True)
    assert openings_of(book, 60) == in_order != shuffled
    assert sorted(shuffled) == sorted(in_order)
    assert openings_of(iter(book), 10, shuffle_openings=True) == shuffled[:5]
    assert openings_of(book, 10, shuffle_openings=True, seed=1) != shuffled[:5]


def test_an_endless_source_is_read_only_as_far_as_needed():
    book = (random_game("othello", seed)[10] for seed in itertools.count())
    assert len(openings_of(book, 4)) == 2


def test_a_log_of_given_openings_grows_and_knows_them(tmp_path):
    book = [uttt_env.position("othello", moves) for moves in ("f5", "f5d6", "f5f6", "f5f4")]
    options = {"game": "othello", "out": tmp_path / "log.jsonl"}
    for games in (4, 8, 2, 12):
        assert match("random", "random", openings=book, games=games, **options) == match(
            "random", "random", openings=book, games=games, game="othello"
        )
    with pytest.raises(InputError, match="other settings"):
        match("random", "random", openings=book[:2], games=4, **options)
