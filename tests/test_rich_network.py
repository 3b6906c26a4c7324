"""The network of `expert-v2`: its inputs, its cache, its files, and its help to the solver."""

import copy
import pickle

import numpy as np
import pytest
import reference
import safetensors.numpy
from support import match, needs, outputs_of, random_game

import baselines
import uttt_env
from baselines.agents import expert
from baselines.games import endings_of
from baselines.network import solver_guide
from baselines.network.inputs import encoder_for
from baselines.network.weights import load_weights, shipped_weights
from baselines.search import solver
from uttt_env import PositionBatch, make_agent
from uttt_env.games.description import find_game
from uttt_env.games.position_batch import states_of

CORNERS = {0, 7, 56, 63}


def inputs_of(positions):
    encoder = encoder_for(find_game(positions[0].game), True)
    return encoder.encode(states_of(PositionBatch(positions)))[0]


def further_inputs(at):
    return inputs_of([at])[0, encoder_for(find_game(at.game), False).size - 1 : -1]


def one_hot(count, size):
    return [place == min(count, size - 1) for place in range(size)]


def weights_of(game):
    return shipped_weights(find_game(game), "expert-v2")


def othello_options(state, player):
    """A side's quiet, confining and risky moves, and the replies after each of the others."""
    quiet, confining, risky, replies_left = set(), set(), set(), []
    for action in state.placements(player):
        after = copy.deepcopy(state)
        after.to_move = player
        after.play(action)
        empty = {divmod(a, 8) for a in range(64)} - set(after.discs)
        changed = [s for s in after.discs if after.discs[s] != state.discs.get(s)]
        exposed = [s for s in changed if any(np.abs(np.subtract(s, e)).max() == 1 for e in empty)]
        replies = after.placements(1 - player)
        if len(exposed) <= 1:
            quiet.add(action)
        if len(replies) <= len(state.placements(1 - player)):
            confining.add(action)
        if CORNERS & set(replies):
            risky.add(action)
        else:
            replies_left.append(len(replies))
    return quiet, confining, risky, replies_left


def test_othello_inputs_agree_with_the_slow_rules():
    for at in random_game("othello", 5)[:-1:4]:
        state = reference.new("othello", at.moves)
        sides = [othello_options(state, player) for player in (at.to_move, 1 - at.to_move)]
        expected = [a in side[plane] for plane in range(3) for side in sides for a in range(64)]
        expected += [on for side in sides for on in one_hot(min(side[3], default=64), 16)]
        expected += [on for side in sides for on in one_hot(len(side[0] - side[2]), 6)]
        expected += [on for side in sides for on in one_hot(len(side[3]), 10)]
        assert further_inputs(at).tolist() == expected


def marks_to_win(cells, player):
    lines = ([cells[c] for c in line] for line in reference.TRIPLES)
    return min((line.count(None) for line in lines if 1 - player not in line), default=99)


def test_uttt_inputs_agree_with_the_slow_rules():
    for at in [each for seed in range(3) for each in random_game("uttt", seed)[:-1]]:
        state, found = reference.new("uttt", at.moves), further_inputs(at)
        planes, counts, boards = found[:126].reshape(2, 7, 9), found[180:], state.boards()
        for side, player in enumerate((at.to_move, 1 - at.to_move)):
            safe = [
                b
                for b in range(9)
                if boards[b] is None and marks_to_win(state.cells[b], 1 - player) > 1
            ]
            needed = [
                99 if boards[b] == 1 - player else marks_to_win(state.cells[b], player)
                for b in range(9)
            ]
            for b in range(9):
                safe_cells = sum(state.cells[b][c] is None for c in safe)
                expected = [boards[b] is None and safe_cells == count for count in range(3)]
                assert planes[side, :3, b].tolist() == expected
                assert planes[side, 5, b] == (needed[b] == 2)
            totals = [sum(needed[b] for b in line) for line in reference.TRIPLES]
            assert counts[10 * side :][:10].tolist() == one_hot(min(totals), 10)
            assert counts[20 + 9 * side :][:9].tolist() == one_hot(sum(t < 99 for t in totals), 9)


def test_a_pattern_is_its_squares_as_a_number_in_base_3():
    encoder = encoder_for(find_game("othello"), True)
    for at in random_game("othello", 1)[:-1:5]:
        planes = at.observation().reshape(64, 3).astype(int)
        diagonal = (planes[:, 0] + 2 * planes[:, 1])[::9]
        rows = inputs_of([at])[0] @ encoder.pattern_steps.astype(int)
        assert rows[6 * 8] == diagonal @ 3 ** np.arange(8)
        assert (encoder.pattern_starts + rows).max() < encoder.pattern_rows


@pytest.mark.parametrize("symmetry", range(1, 8))
def test_the_inputs_commute_with_the_symmetries(game, symmetry):
    positions = random_game(game, 0)[:-1]
    mirrored = inputs_of([at.transformed(symmetry) for at in positions])
    images = encoder_for(find_game(game), True).images[:, symmetry]
    np.testing.assert_equal(mirrored[:, images], inputs_of(positions))


@pytest.mark.slow
def test_the_compiled_network_agrees_with_torch(game):
    torch = needs("torch")
    from baselines.learn.networks.integer import Network

    weights, positions = weights_of(game), PositionBatch(random_game(game, 0)[:30])
    network = Network(weights.game, weights.hidden, is_rich=True)
    network.copy_from(weights)
    assert network.weights().digest == weights.digest
    found = make_agent("zero:1", weights=weights).search_batch(positions, [0] * 30)
    with torch.no_grad():
        logits = outputs_of(network, states_of(positions))[0]
        values = outputs_of(network, states_of(positions.play(found.actions)))[1]
    np.testing.assert_allclose(found.priors, (0.7 * logits).softmax(1), atol=0.03)
    np.testing.assert_allclose(found.root_values, (1 - values.tanh()) / 2, atol=0.015)


@pytest.mark.slow
def test_a_rich_network_starts_as_the_plain_one_that_it_copies(game):
    torch = needs("torch")
    from baselines.learn.networks.integer import Network

    weights, outputs = shipped_weights(find_game(game)), []
    for is_rich in (False, True):
        network = Network(weights.game, weights.hidden, is_rich)
        network.copy_from(weights)
        outputs.append(outputs_of(network, states_of(PositionBatch(random_game(game, 0)[:-1]))))
    torch.testing.assert_close(*outputs, atol=1e-3, rtol=1e-4)


def test_the_cache_changes_no_search_even_with_damaged_rows(game, monkeypatch):
    positions, agent = PositionBatch(random_game(game, 2)[8:20]), make_agent("expert-v2:300")

    def values():
        return agent.search_batch(positions, range(len(positions))).values

    first = values()
    cache = agent._caches[game]
    assert cache.any(axis=1).sum() > 1000
    np.testing.assert_equal(values(), first)
    cache[:, 1] = np.roll(cache[:, 1], 1)  # as if two threads had written each row at once
    np.testing.assert_equal(values(), first)
    assert len(pickle.dumps(agent)) < 5000
    agent.close()
    monkeypatch.setattr(expert, "_SEARCHES_IN_THE_CACHE", 0)
    np.testing.assert_equal(values(), first)


def test_its_policy_alone_does_not_search_and_beats_mcts(game):
    search = make_agent("expert-v2:0").search(random_game(game, 0)[10])
    assert not search.visits.any() and search.priors[search.action] == search.priors.max()
    assert match("expert-v2:0", "mcts:100", game=game, games=40).score_interval[0] > 0.7


def test_a_timed_search_ends_early_on_a_forced_move():
    games = (random_game("othello", seed)[:30] for seed in range(100))
    forced = next(at for game in games for at in game if len(at.legal_actions()) == 1)
    assert make_agent("expert-v2:time=2s").search(forced).visits.sum() < 100


@pytest.mark.slow
def test_the_guide_saves_nodes_and_changes_no_score():
    game, never = find_game("othello"), np.zeros(1, np.uint8)
    guide = solver_guide.guide_for(game, endings_of(game).most_cells)
    records = match("zero:0", "zero:0", game="othello", games=12, workers=1).records[::2]
    states, scores, nodes = states_of(PositionBatch(r.position(42) for r in records)), [], []
    for each in (None, guide):
        prover = solver.Prover(game, 1e6, never, each)
        prover.nodes_left = 2**40
        scores.append([prover.score(states[row : row + 1]) for row in range(len(states))])
        nodes.append(2**40 - prover.nodes_left)
    assert scores[0] == scores[1]
    assert nodes[1] < nodes[0]


def test_its_file_is_version_2_and_bad_patterns_are_refused(tmp_path):
    weights, path = weights_of("othello"), tmp_path / "weights.safetensors"
    weights.save(path)
    assert load_weights(path).digest == weights.digest
    with safetensors.safe_open(path, "np") as stored:
        metadata = stored.metadata()
    assert (metadata["version"], metadata["inputs"]) == ("2", "othello-2")
    table = weights.tensors["patterns"]
    for bad, cause in ((table.astype(np.float32), "int8"), (table[:-1], "tensors")):
        path.write_bytes(safetensors.numpy.save(weights.tensors | {"patterns": bad}, metadata))
        with pytest.raises(uttt_env.InputError, match=cause):
            load_weights(path)


def test_export_refuses_it_and_says_what_to_do(tmp_path):
    agent = make_agent("zero", weights=weights_of("othello"))
    with pytest.raises(uttt_env.InputError, match=r"(?s)rich network.*uttt train imitate"):
        baselines.export(agent, tmp_path / "bot.cpp")


def test_pickled_weights_drop_the_tables_of_an_earlier_release():
    shipped, at = shipped_weights(find_game("othello")), uttt_env.position("othello", "f5")
    old = copy.copy(shipped)
    vars(old)["_quantised"] = {"first": None}
    loaded = make_agent("zero:20", weights=pickle.loads(pickle.dumps(old)))
    np.testing.assert_equal(loaded.search(at).values, make_agent("zero:20").search(at).values)
