import numpy as np
import pytest
import reference
from support import always_a1, random_game

import baselines
import uttt_env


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


def test_best_play_reaches_the_stated_score():
    for seed in range(10):
        at = random_game("othello", seed)[46]
        score = baselines.solve(at).score
        while not at.is_over:
            at, score = at.play(baselines.solve(at).best_action), -score
        assert final_margin(reference.new("othello", at.moves), True) == score


@pytest.mark.parametrize(
    ("game", "cause"), [("othello", "60 empty squares"), ("uttt", "Only Othello")]
)
def test_refusals(game, cause):
    with pytest.raises(ValueError, match=cause):
        baselines.solve(uttt_env.position(game))


def test_endgame_accuracy_tells_perfect_from_poor():
    class Perfect(uttt_env.Agent):
        def act(self, position, seed=0):
            return baselines.solve(position).best_action

    perfect, poor, again, cheat = (
        baselines.endgame_accuracy(agent, positions=40, empties=9, progress=False)
        for agent in (Perfect(), "random", "random", always_a1)
    )
    assert (perfect.kept, perfect.discs_lost, perfect.perfect) == (1, 0, 1)
    assert perfect.kept_interval[0] < 1
    assert poor == again
    assert poor.kept < 0.95 and poor.discs_lost > 2
    assert cheat.forfeits > 10
