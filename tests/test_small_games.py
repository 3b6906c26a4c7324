"""Tic-tac-toe and 6x6 Othello, checked against the truth, and used with every part."""

import copy
import functools
import itertools

import gymnasium
import numpy as np
import pettingzoo
import pytest
import reference
from support import command, match, needs, random_game

import baselines
import uttt_env
from baselines.evaluation.rating.ladder import Ladder, shipped_ladder
from baselines.search.solver import exact_results
from uttt_env import InputError, NotationError, PositionBatch, make_agent, position

IDS = {"tic-tac-toe": "uttt_env/TicTacToe-v0", "othello-6x6": "uttt_env/Othello6x6-v0"}
both_games = pytest.mark.parametrize("game", IDS)


@functools.cache
def all_of_tic_tac_toe():
    """Every position that can occur, with its result for the mover by a plain search."""
    results = {}

    def visit(at, plain):
        if at not in results:
            assert at.legal_actions() == plain.legal()
            children = []
            for action in plain.legal():
                child = copy.copy(plain)
                child.cells = list(plain.cells)
                child.play(action)
                children.append(-visit(at.play(action), child))
            results[at] = max(children, default=reference.outcome(plain))
        return results[at]

    visit(position("tic-tac-toe"), reference.new("tic-tac-toe"))
    return results


@pytest.mark.slow
def test_exactly_the_5478_boards_of_tic_tac_toe_can_be_read():
    readable = set()
    for board in map("".join, itertools.product("XO-", repeat=9)):
        try:
            readable.add(position("tic-tac-toe", board=board))
        except NotationError:
            continue
    assert readable == set(all_of_tic_tac_toe()) and len(readable) == 5478


def test_boards_as_people_write_them():
    assert position("tic-tac-toe", board="x..\n.o.\n...") == position("tic-tac-toe", "a1 b2")
    with pytest.raises(NotationError, match="9 of X, O and -"):
        position("tic-tac-toe", board="XO")
    start = position("othello-6x6")
    assert start.board_string() == "-" * 14 + "OX----XO" + "-" * 14 + " X"
    assert position("othello-6x6", board=start.board_string().lower()) == start
    with pytest.raises(NotationError, match="65 such characters in place of 37"):
        position("othello-6x6", board=position("othello").board_string())
    with pytest.raises(NotationError, match="a1 is cut off"):
        position("othello-6x6", board="X" + start.board_string()[1:])
    with pytest.raises(NotationError, match="use a1 to f6"):
        start.play("g1")


@both_games
def test_boards_read_back_and_symmetries_commute_with_play(game):
    for seed in range(8):
        for at in random_game(game, seed):
            assert position(game, board=at.board_string()) == at
            turned = uttt_env.Symmetry(game, seed).observation(at.observation())
            assert np.array_equal(at.transformed(seed).observation(), turned)


def test_a_won_game_of_tic_tac_toe_counts_as_one_board():
    ends = [random_game("tic-tac-toe", seed)[-1] for seed in range(30)]
    assert {(end.winner, end.counts()) for end in ends} == {
        (0, (1, 0)),
        (1, (0, 1)),
        (None, (0, 0)),
    }


@pytest.mark.filterwarnings("ignore")
def test_tic_tac_toe_agrees_with_pettingzoos():
    needs("pygame")
    ours, theirs = uttt_env.env("tic-tac-toe"), pettingzoo.make("aec", "classic/tictactoe-v3")
    for seed in range(100):
        ours.reset()
        theirs.reset()
        for action in [*random_game("tic-tac-toe", seed)[-1].moves, None, None]:
            (seen, *outcome, _), (expected, *their_outcome, _) = ours.last(), theirs.last()
            assert outcome == their_outcome
            assert np.array_equal(seen["observation"], expected["observation"])
            if action is not None:
                assert np.array_equal(seen["action_mask"], expected["action_mask"])
            ours.step(action)
            theirs.step(action)
        assert ours.agents == theirs.agents == []


@both_games
@pytest.mark.parametrize("spec", ["zero:10", "expert:10", "expert-v2:10"])
def test_the_built_in_network_is_refused_at_once(game, spec):
    with pytest.raises(InputError, match=f"is not offered for {game}"):
        match(spec, "random", game=game)


@both_games
def test_the_ladder_ends_at_perfect_play_and_follows_from_its_matches(game):
    shipped = shipped_ladder(game)
    top = {"tic-tac-toe": "minimax:9", "othello-6x6": "mcts:10000,exact=26"}[game]
    assert list(shipped.rungs)[-1] == top and shipped.rungs["mcts:1000"].value == 1000
    for played in shipped.matches:  # No one ever won a pair of games against the top rung.
        assert played.first != top or not any(played.pairs[:2])
        assert played.second != top or not any(played.pairs[3:])
    refitted = Ladder.fitted(game, 2, list(shipped.rungs), shipped.ties, shipped.matches)
    assert refitted.elos == pytest.approx(shipped.elos, abs=1)


@pytest.mark.parametrize(
    ("spec", "message"),
    [("mcts:10,exact=33", "at most 32 in othello-6x6"), ("mcts:time=1s,exact=9", "exact or time")],
)
def test_what_exact_cannot_do_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        match(spec, "random", game="othello-6x6")


@pytest.mark.slow
def test_the_solver_and_the_perfect_players_in_every_position_of_tic_tac_toe():
    results = all_of_tic_tac_toe()
    batch = PositionBatch([at for at in results if not at.is_over])
    truth = np.full((len(batch), 9), np.nan)
    for row, at in enumerate(batch):
        for action in at.legal_actions():
            truth[row, action] = (1 - results[at.play(action)]) / 2
    assert np.array_equal(exact_results(batch), truth, equal_nan=True)
    for spec in ("minimax:9", "mcts:3,exact=9"):
        found = make_agent(spec).search_batch(batch, range(len(batch)))
        assert np.array_equal(truth[range(len(batch)), found.actions], np.nanmax(truth, axis=1))
        assert np.array_equal(found.root_values, np.nanmax(truth, axis=1))


@pytest.mark.slow
def test_6x6_endings_against_a_plain_search():
    def final_margin(state, is_over):
        return state.lead() + np.sign(state.lead()) * (36 - len(state.discs))

    for seed in range(12):
        at = random_game("othello-6x6", seed)[:-1][-6:][0]
        expected = reference.negamax(reference.new(at.game, at.moves), 20, final_margin)
        assert baselines.solve(at).action_scores == expected


@pytest.mark.slow
def test_long_6x6_endings_are_solved_alike_in_a_mirror_and_play_out_as_solved():
    """These are long enough for every kind of move ordering."""
    for seed in range(3):
        at = random_game("othello-6x6", seed)[11]
        mover, score = at.to_move, baselines.solve(at).score
        assert baselines.solve(at.transformed(5)).score == score
        while not at.is_over:
            at = at.play(baselines.solve(at).best_action)
        lead = at.counts()[mover] - at.counts()[1 - mover]
        assert lead + np.sign(lead) * (36 - sum(at.counts())) == score


@pytest.mark.slow
def test_exact_takes_over_from_mcts_at_its_number_of_cells():
    batch = PositionBatch([at for seed in range(8) for at in random_game("othello-6x6", seed)[:-1]])
    is_late, seeds = (batch.cells() < 0).sum(axis=(1, 2)) <= 12, np.arange(len(batch))
    plain, exact = (make_agent(s).act_batch(batch, seeds) for s in ("mcts:5", "mcts:5,exact=12"))
    assert np.array_equal(plain[~is_late], exact[~is_late])
    results, rows = exact_results(batch[is_late]), np.arange(is_late.sum())
    best = np.nanmax(results, axis=1)
    assert np.array_equal(results[rows, exact[is_late]], best)
    assert np.array_equal((plain == exact)[is_late], results[rows, plain[is_late]] == best)


@pytest.mark.slow
def test_6x6_playouts_side_by_side_are_those_of_one_at_a_time():
    batch = PositionBatch(random_game("othello-6x6", 0)[:-1])
    agent = make_agent("mcts:60")
    together = agent.search_batch(batch, range(len(batch))).visits
    alone = [agent.search(at, seed).visits for seed, at in enumerate(batch)]
    assert np.array_equal(together, alone)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@both_games
def test_the_environments_conform(game):
    from gymnasium.utils.env_checker import check_env
    from pettingzoo.test import api_test

    api_test(uttt_env.env(game), num_cycles=60)
    check_env(gymnasium.make(IDS[game], opponent="minimax:1"), skip_render_check=True)
    envs, rewards = gymnasium.make_vec(IDS[game], 32, opponent="mcts:200"), []
    _, infos = envs.reset(seed=0)
    for _ in range(40):
        _, reward, is_over, _, infos = envs.step(infos["action_mask"].argmax(axis=1))
        rewards += reward[is_over].tolist()
    assert len(rewards) >= 32 and np.mean(rewards) < -0.6


@pytest.mark.slow
@both_games
def test_a_rung_is_rated_as_itself(game):
    shipped = shipped_ladder(game)
    stored = shipped.matches[0]
    again = match(
        stored.first, stored.second, game=game, games=2 * sum(stored.pairs), seed=stored.seed
    )
    assert list(again.pairs) == stored.pairs
    low, high = baselines.rate("mcts:32", game=game, progress=False).elo_interval
    assert low < shipped.rungs["mcts:32"].value < high <= low + 100


@pytest.mark.slow
def test_perfect_play_is_rated_at_the_top_and_its_draws_count():
    rating = baselines.rate("mcts:300,exact=9", game="tic-tac-toe", progress=False)
    assert rating.elo_interval[0] < shipped_ladder("tic-tac-toe").elos[-1] < rating.elo_interval[1]
    assert "perfect play, the top rung, has 1,004" in str(rating)
    assert {point.rung: point.score for point in rating.curve} == pytest.approx(
        {rung: score for rung, (score, _) in rating.scores.items()}
    )


@pytest.mark.slow
@both_games
def test_the_tools_work(game):
    def even(observations, masks):
        return np.zeros(masks.shape, np.float32), np.zeros(len(masks), np.float32)

    result = match(
        make_agent("puct:200", model=even, scores="logits"), "random", game=game, games=100
    )
    assert result.score_interval[0] > 0.5
    assert baselines.review(result.records[0], side="random").mistakes
    assert baselines.endgame_accuracy("mcts:2,exact=9", game=game, empties=8).kept == 1
    assert game in str(baselines.diagnose("random", game=game, games=10, progress=False))
    assert "mcts:1000" in command("ladder", "--game", game).stdout


@pytest.mark.slow
@both_games
def test_the_notebooks_widgets(game):
    needs("anywidget")
    record = match("random", "random", game=game, games=2).records[0]
    assert baselines.notebook.replay(record).ply == len(record.moves)
    board = baselines.notebook.play("mcts:10", game=game, seed=0)
    assert board.position == position(game)
