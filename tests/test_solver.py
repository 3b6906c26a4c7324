import numpy as np
import pytest
import reference
from support import random_game

import baselines
import uttt_env
from baselines.search import solver
from uttt_env.games.position_batch import game_of, states_of

UTTT_GAMES = ["uttt", "uttt-codingame"]


def final_margin(state, is_over):
    return state.lead() + np.sign(state.lead()) * (64 - len(state.discs))


def test_every_move_of_the_ffo_endgames(reference_data):
    records = list(uttt_env.read_games(reference_data / "othello/fforum-1-19.obf"))
    assert len(records) == 19
    for record in records:
        at, published = record.position(), {move: int(score) for move, score in record.tags.items()}
        solution = baselines.solve(at)
        assert {
            at.action_name(a): score for a, score in solution.action_scores.items()
        } == published
        assert (
            solution.score
            == published[at.action_name(solution.best_action)]
            == max(published.values())
        )


@pytest.mark.parametrize("seed", range(14))
def test_against_an_exhaustive_search(seed):
    at = random_game("othello", seed)[-2 - seed % 7]
    exact, solution = (
        reference.negamax(reference.new("othello", at.moves), 99, final_margin),
        baselines.solve(at),
    )
    assert solution.action_scores == exact
    assert solution.score == exact[solution.best_action] == max(exact.values())


def ending(game, seed, most_cells):
    """The first position of a random game with so few open cells, or else its last but one."""
    positions = random_game(game, seed)[:-1]
    cells = solver.open_cells(uttt_env.PositionBatch(positions))
    return positions[min(np.sum(cells > most_cells), len(positions) - 1)]


@pytest.mark.parametrize("game", UTTT_GAMES)
def test_uttt_against_plain_negamax(game):
    for seed in range(12):
        at = ending(game, seed, 6)
        if solver.open_cells(uttt_env.PositionBatch([at]))[0] <= 6:
            exact = reference.negamax(reference.new(game, at.moves), 99, reference.outcome)
            assert baselines.solve(at).action_scores == exact


@pytest.mark.slow
@pytest.mark.parametrize("game", UTTT_GAMES)
def test_uttt_agrees_with_minimax_to_the_end(game):
    """Minimax knows nothing of reach, threats or keys. These endings are large enough for all."""
    endings = uttt_env.PositionBatch(ending(game, seed, 19) for seed in range(40))
    endings = endings[solver.open_cells(endings) <= 19]
    minimax = uttt_env.make_agent("minimax:19")
    values = minimax.search_batch(endings, np.zeros(len(endings), np.uint64)).values
    results = solver.exact_results(endings)
    assert set(results[~np.isnan(results)]) == {0, 0.5, 1}
    np.testing.assert_array_equal(results, values.round(1))


@pytest.mark.parametrize(("game", "cells"), [("othello", 13), ("uttt", 27), ("uttt-codingame", 27)])
def test_the_size_of_the_table_and_pauses_change_no_answer(game, cells):
    for seed in range(8):
        batch = uttt_env.PositionBatch([at := ending(game, seed, cells)])
        prover = solver.Prover(game_of(batch), 0, np.zeros(1, np.uint8))
        prover.deadline = 1e30  # With any deadline, it pauses to look at the clock.
        solution = baselines.solve(at)
        assert (
            prover.score(states_of(batch), guess=1 - seed % 3 if game != "othello" else 8)
            == solution.score
        )
        assert solution.score == max(solution.action_scores.values())
        assert solver.exact_results(batch)[0, at.legal_actions()].tolist() == [
            (np.sign(score) + 1) / 2 for score in solution.action_scores.values()
        ]


def test_best_play_reaches_the_stated_score():
    for seed in range(10):
        at = random_game("othello", seed)[46]
        score = baselines.solve(at).score
        while not at.is_over:
            at, score = at.play(baselines.solve(at).best_action), -score
        assert final_margin(reference.new("othello", at.moves), True) == score


@pytest.mark.parametrize(
    ("game", "cause"), [("othello", "60 empty squares.* 28"), ("uttt", "81 open cells.* 48")]
)
def test_refusals(game, cause):
    with pytest.raises(ValueError, match=cause):
        baselines.solve(uttt_env.position(game))
