import numpy as np
import pytest
import reference
from support import match, random_game

import baselines
import uttt_env
from baselines.search import solver, tree
from baselines.search.expert import shared_tree
from uttt_env import PositionBatch, make_agent, position


def search(spec, positions):
    return make_agent(spec).search_batch(positions, np.arange(len(positions), dtype=np.uint64))


def endings(game, cells, count):
    """The first position with so few open cells in each of some close games."""
    found = []
    for record in match("zero:0", "zero:0", game=game, games=2 * count, workers=1).records[::2]:
        positions = PositionBatch(record.position(ply) for ply in range(len(record.moves)))
        found += list(positions[solver.open_cells(positions) <= cells][:1])
    return PositionBatch(found)


@pytest.mark.parametrize("name", ["expert", "expert-v2"])
@pytest.mark.parametrize("threads", [1, 3])
def test_what_it_proves_is_true_and_its_move_keeps_the_result(game, threads, name):
    positions = endings(game, 14 if game == "othello" else 30, 12)
    found, exact = (
        search(f"{name}:8000,threads={threads}", positions),
        solver.exact_results(positions),
    )
    is_proven = np.isin(found.values, (0, 0.5, 1))
    assert is_proven.sum() >= len(positions)
    assert (found.values[is_proven] == exact[is_proven]).all()
    assert (exact[np.arange(len(positions)), found.actions] == np.nanmax(exact, axis=1)).all()


def test_it_solves_what_zero_cannot(game):
    positions = endings(game, 12 if game == "othello" else 26, 12)
    proofs = [
        np.isin(search(spec, positions).root_values, (0, 0.5, 1)).sum()
        for spec in ("zero:1000", "expert:1000")
    ]
    assert proofs[0] < proofs[1]


@pytest.mark.parametrize("seed", range(8))
def test_it_plays_for_the_best_disc_margin(seed):
    def margin(state, is_over):
        return state.lead() + np.sign(state.lead()) * (64 - len(state.discs))

    at = random_game("othello", seed)[-7]
    exact = reference.negamax(reference.new("othello", at.moves), 99, margin)
    found = make_agent("expert:100").search(at)
    assert exact[found.action] == max(exact.values())
    assert found.value == (1 + np.sign(max(exact.values()))) / 2 == np.nanmax(found.values)


def test_a_best_move_in_each_of_the_ffo_endgames(reference_data):
    expert = make_agent("expert:30000")
    for record in uttt_env.read_games(reference_data / "othello/fforum-1-19.obf"):
        at, published = record.position(), {move: int(score) for move, score in record.tags.items()}
        assert published[at.action_name(expert.act(at))] == max(published.values())


@pytest.mark.parametrize("simulations", [1, 20, 150])
def test_a_margin_search_that_runs_out_leaves_true_values(simulations):
    positions = endings("othello", 11, 20)
    found, exact = search(f"expert:{simulations}", positions), solver.exact_results(positions)
    is_proven = np.isin(found.values, (0, 0.5, 1))
    assert (found.values[is_proven] == exact[is_proven]).all()
    assert not np.isnan(found.root_values).any()


@pytest.mark.parametrize("name", ["expert", "expert-v2"])
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_every_simulation_is_counted_once_and_the_search_repeats(game, threads, name):
    at, agent = random_game(game, 0)[8], make_agent(f"{name}:3000,threads={threads}")
    first, second = agent.search(at, seed=1), agent.search(at, seed=1)
    assert first.visits.sum() == 3000
    np.testing.assert_equal((first.visits, first.values), (second.visits, second.values))


def test_threads_leave_a_sound_tree_as_its_pool_grows(monkeypatch):
    trees, reset = [], shared_tree.SharedTree.reset
    monkeypatch.setattr(shared_tree, "_NODES_A_SIMULATION", 0)
    monkeypatch.setattr(shared_tree, "_LONGEST_RUN", 200)
    monkeypatch.setattr(
        shared_tree.SharedTree, "reset", lambda *given: trees.append(given[0]) or reset(*given)
    )
    start = position("othello")
    make_agent("expert:6000,threads=3").act(start)
    nodes, seen, waiting = trees[0].tree.nodes, set(), [(0, start)]
    assert len(nodes) > 2 * 3 * 200 * 65
    while waiting:
        index, at = waiting.pop()
        first = int(nodes["first"][index])
        children = range(first, first + int(nodes["children"][index]))
        assert seen.isdisjoint(children)
        seen.update(children)
        assert sorted(nodes["move"][children]) == list(at.legal_actions())
        assert nodes["visits"][children].sum() == nodes["visits"][index] - 1
        waiting += [
            (child, at.play(int(nodes["move"][child])))
            for child in children
            if nodes["visits"][child] and nodes["proof"][child] == tree.UNPROVEN
        ]


def test_a_search_does_not_depend_on_the_one_before(game):
    positions = endings(game, 16 if game == "othello" else 34, 6)
    together = search("expert:300", positions)
    for row, at in enumerate(positions):
        np.testing.assert_equal(
            make_agent("expert:300").search(at, row).values, together.values[row]
        )


@pytest.mark.parametrize("name", ["expert", "expert-v2"])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_timed_search_plays_whole_games(game, threads, name):
    result = match(f"{name}:time=3ms,threads={threads}", "random", game=game, games=2, workers=1)
    assert result.losses == 0


def test_it_judges_a_review(game):
    record = match("random", "random", game=game, games=2).records[0]
    assert baselines.review(record, "expert:50").mistakes


@pytest.mark.parametrize(
    "spec", ["expert:0", "expert:threads=0", "expert:threads=65", "expert:10,time=1s"]
)
def test_bad_options_are_refused(spec):
    with pytest.raises(uttt_env.InputError):
        make_agent(spec)


def test_threads_share_out_the_visits_much_as_one_thread_does():
    """If every share ran to its end, refuted or not, 7% of the visits would go elsewhere."""
    games = [position("othello").playout(seed) for seed in range(60)]
    positions = PositionBatch(position("othello", game.moves[:20]) for game in games)
    alone, shared = (search(f"expert:2000,threads={n}", positions).visits for n in (1, 2))
    assert np.abs(alone - shared).sum() / 2 / alone.sum() < 0.055
