"""Reviews of single games, from Python and from the command."""

import json
import shutil
import types

import numpy as np
import pytest
import reference
from support import SAMPLES, WIPE_OUT, match, random_game
from test_cli import uttt  # noqa: F401  (a fixture)

import baselines
import uttt_env
from uttt_env import GameRecord, InputError

JUDGE = "zero:200"


def named_game(game, seed=0):
    return GameRecord.from_position(random_game(game, seed)[-1], players=("Ada", "Bo"))


def test_a_review_finds_the_move_that_threw_the_game():
    record = GameRecord("othello", uttt_env.position("othello", WIPE_OUT).moves, 0)
    findings = baselines.review(record, "mcts:3000,solve=true")
    assert (findings.mistakes[0].ply, findings.values[-2:]) == (7, [1, 1])


def test_a_loss_is_the_difference_of_two_whole_searches_as_its_heat_map_shows(game):
    findings, judge = baselines.review(named_game(game), JUDGE, seed=3), uttt_env.make_agent(JUDGE)
    searched = [m for m in findings.mistakes if m.ply not in findings.solved_plies]
    assert len(searched) > 10
    assert min(findings.searches[m.ply].visits[m.played] for m in searched) <= 2
    for ply, at, played, better, loss in findings.mistakes:
        search = findings.searches[ply]
        assert (search.position, search.action) == (at, better)
        assert loss == pytest.approx(search.values[better] - search.values[played], abs=1e-6)
        assert search.value == np.nanmax(search.values)
    for ply, at, played, better, _ in searched:
        for action in (played, better):
            if not (after := at.play(action)).is_over:
                expected = 1 - judge.search(after, seed=3).value
                assert findings.searches[ply].values[action] == pytest.approx(expected, abs=1e-6)
    worst = findings.mistakes[0]
    for action in (worst.played, worst.better):
        label = f"{findings.searches[worst.ply].values[action]:.2f}"
        assert f">{label}<" in findings.searches[worst.ply].svg()
        assert f"{worst.position.action_name(action)} ({label})" in str(findings)


def test_the_end_of_a_game_is_judged_exactly_whoever_the_judge_is(game):
    def open_cells(at):
        is_open = True if game == "othello" else (at.boards() < 0).repeat(3, 0).repeat(3, 1)
        return ((at.cells() < 0) & is_open).sum()

    record = next(
        record
        for record in (named_game(game, seed) for seed in range(99))
        if open_cells(record.position(len(record.moves) - 3)) <= 6
    )
    findings = baselines.review(record, "mcts:2")
    for ply in range(len(record.moves) - 3, len(record.moves)):
        state = reference.new(game, record.moves[:ply])
        results = reference.negamax(state, 99, reference.outcome)
        assert ply in findings.solved_plies
        assert {a: 2 * findings.searches[ply].values[a] - 1 for a in results} == results
    solved = [m for m in findings.mistakes if m.ply in findings.solved_plies]
    assert {mistake.loss for mistake in solved} <= {0.5, 1}
    assert f"From move {findings.solved_plies[0] + 1} on" in str(findings)
    assert baselines.review(record, "mcts:2", exact=False).solved_plies == []


def test_a_judge_may_choose_a_move_that_it_never_tried_but_must_give_values():
    def has_untried_choice(game):
        found = judge.search_batch(uttt_env.PositionBatch(game[:-1]), [0] * (len(game) - 1))
        return np.isnan(found.root_values).any()

    judge = uttt_env.make_agent("zero:2")
    game = next(filter(has_untried_choice, (random_game("uttt", seed) for seed in range(99))))
    record = GameRecord.from_position(game[-1])
    assert not np.isnan(baselines.review(record, judge, exact=False).values).any()
    with pytest.raises(InputError, match="gives no values"):
        baselines.review(record, "zero:0")


def test_a_review_keeps_to_one_side_and_names_it():
    record = named_game("othello")
    both = baselines.review(record, JUDGE)
    assert "Ada (Black) v Bo (White)" in str(both)
    for side in (1, "1", "Bo", "white"):
        findings = baselines.review(record, JUDGE, side=side)
        assert findings.mistakes == [m for m in both.mistakes if m.position.to_move == 1]
        assert (findings.values, findings.side) == (both.values, 1)
        assert str(findings).startswith("Largest mistakes of Bo (White)")
    assert json.loads(json.dumps(findings.to_dict()))["side"] == 1


@pytest.mark.parametrize(
    ("side", "cause"),
    [(2, "from 0 to 1"), (True, "whole number"), ("Blak", "'Black'"), ("random", "Both players")],
)
def test_a_side_that_is_not_clear_is_refused(side, cause):
    with pytest.raises(InputError, match=cause):
        baselines.review(match("random", "random", game="othello", games=2).records[0], side=side)


def test_a_review_takes_whatever_has_a_record_even_of_an_unfinished_game():
    record = GameRecord.from_position(uttt_env.position("uttt", "e5 d4"))
    findings = baselines.review(types.SimpleNamespace(record=record), JUDGE)
    assert findings == baselines.review(record, JUDGE)
    assert (len(findings.values), list(findings.searches)) == (3, [0, 1, 2])
    assert "no mistake" in str(baselines.review(GameRecord("uttt", []), JUDGE))
    with pytest.raises(InputError, match="Expected a GameRecord"):
        baselines.review("e5 d4")


def test_analyze(uttt):  # noqa: F811
    assert "value\nf4" in uttt("analyze", "--game", "othello", "--moves", WIPE_OUT[:-3])
    record, options = next(uttt_env.read_games(SAMPLES / "games.pgn")), ("--agent", "mcts:100")
    assert "Largest mistakes, by" in uttt("analyze", SAMPLES / "games.pgn", *options)
    screen = uttt("analyze", SAMPLES / "games.pgn", *options, "--side", record.players[1])
    assert screen.strip().endswith(str(baselines.review(record, "mcts:100", side=1)))
    assert "--side is for" in uttt("analyze", "--side", 0, status=2)

    at = random_game("othello", 0)[50]
    position = "--game", "othello", "--board", at.board_string()
    exact = uttt("analyze", *position, "--exact")
    assert exact.split("margin\n")[1].split()[1] == f"{baselines.solve(at).score:+}"
    assert "these values are exact" in uttt("analyze", *position, *options)


def test_replay_names_each_mover_and_judges_one_side(uttt):  # noqa: F811
    record = next(uttt_env.read_games(SAMPLES / "games.pgn"))
    screen = uttt("replay", SAMPLES / "games.pgn", "--agent", JUDGE, "--side", "black")
    lines = [line for line in screen.splitlines() if line.startswith("Move ")]
    assert lines[1].startswith(f"Move 2: {record.players[1]} (White) plays ")
    assert ["score" in line for line in lines] == [ply % 2 == 0 for ply in range(len(record.moves))]
    assert "Exact score" in lines[-1] + lines[-2]
    ply, at, _, better, loss = baselines.review(record, JUDGE, side=0).mistakes[0]
    assert f"it loses {loss:.2f} against {at.action_name(better)} (" in lines[ply]


def test_a_saved_review_steps_through_its_game(uttt, tmp_path):  # noqa: F811
    page, games = tmp_path / "review.html", shutil.copy(SAMPLES / "games.csv", tmp_path)
    uttt("analyze", "--moves", "e5 d4 a1", "--agent", JUDGE, "--export", page)
    assert f"Before move 3, by {JUDGE}" in page.read_text("utf-8")
    assert "would overwrite" in uttt("analyze", games, "--export", games, status=2)
    assert "--export is for" in uttt("analyze", "--export", page, status=2)
