import numpy as np
import pytest
import safetensors.numpy
from support import match, needs, outputs_of, random_game

import uttt_env
from baselines.network.inputs import encoder_for
from baselines.network.weights import load_weights, shipped_weights
from uttt_env.games.description import find_game
from uttt_env.games.position import words_of


def states_of(positions):
    return np.concatenate([words_of(at) for at in positions])


def encode(positions):
    return encoder_for(find_game(positions[0].game), False).encode(states_of(positions))


@pytest.mark.parametrize("symmetry", range(8))
def test_inputs_commute_with_the_symmetries(game, symmetry):
    positions = [at for seed in range(3) for at in random_game(game, seed)[:-1]]
    inputs, kinds = encode([at.transformed(symmetry) for at in positions])
    encoder = encoder_for(find_game(game), False)
    np.testing.assert_equal(
        (inputs[:, encoder.images[:, symmetry]], kinds[:, encoder.game.symmetries[symmetry]]),
        encode(positions),
    )


@pytest.mark.parametrize("symmetry", range(1, 8))
def test_the_policy_is_the_same_in_a_mirror_image(game, symmetry):
    agent, images = uttt_env.make_agent("zero:0"), find_game(game).symmetries[symmetry]
    for at in random_game(game, 2)[:-1:5]:
        mirrored = agent.search(at.transformed(symmetry)).priors
        np.testing.assert_allclose(mirrored[images], agent.search(at).priors, atol=1e-6)


def test_a_position_is_judged_alike_whatever_was_judged_before(game):
    agent, positions = uttt_env.make_agent("zero:20"), random_game(game, 3)[:-1]
    together = agent.search_batch(uttt_env.PositionBatch(positions), [0] * len(positions))
    np.testing.assert_equal(together.values, [agent.search(at).values for at in positions])


def test_uttt_threats_are_the_cells_that_win_a_board():
    for at in random_game("uttt", 4)[:-1]:
        threats, won = encode([at])[0][0, 3 * 81 : 4 * 81], at.observation()[..., 3].sum()
        for action in at.legal_actions():
            assert threats[action] == (at.play(action).observation()[..., 4].sum() > won)


@pytest.mark.slow
@pytest.mark.parametrize("further_units", [0, 128])
def test_the_compiled_network_agrees_with_torch(game, further_units):
    torch = needs("torch")
    from baselines.learn.networks.integer import Network

    weights = shipped_weights(find_game(game))
    network = Network(weights.game, weights.hidden + further_units)
    network.copy_from(weights)
    for at in random_game(game, 0)[:30]:
        search = uttt_env.make_agent("zero:1").search(at)
        with torch.no_grad():
            logits, values = outputs_of(network, states_of([at, at.play(search.action)]))
        policy = uttt_env.make_agent("zero:0").search(at).priors
        np.testing.assert_allclose(policy, logits[0].softmax(0), atol=0.02)
        np.testing.assert_allclose(search.priors, (0.7 * logits[0]).softmax(0), atol=0.02)
        assert search.value == pytest.approx((1 - values[1].tanh().item()) / 2, abs=0.01)


@pytest.mark.slow
def test_the_sparse_first_layer_has_the_gradient_of_the_dense_one():
    torch = needs("torch")
    from baselines.learn.networks.integer import HIDDEN_LIMIT, _FirstLayer

    rng, inputs = np.random.default_rng(0), encode(random_game("uttt", 0)[:-1])[0]
    table = torch.tensor(rng.normal(0, 0.5, (inputs.shape[1], 16)), requires_grad=True)
    sparse = _FirstLayer.apply(inputs, table)
    dense = (torch.tensor(inputs).double() @ table).clamp(0, HIDDEN_LIMIT) ** 2
    assert dense.min() == 0 and dense.max() == HIDDEN_LIMIT**2
    above = torch.tensor(rng.normal(size=dense.shape))
    torch.testing.assert_close(sparse, dense)
    torch.testing.assert_close(*(torch.autograd.grad(h, table, above) for h in (sparse, dense)))


def test_the_policy_alone_plays_its_likeliest_move_and_does_not_search(game):
    agent = uttt_env.make_agent("zero:0")
    for at in random_game(game, 1)[:-1]:
        search = agent.search(at)
        assert search.priors[search.action] == search.priors.max()
        assert search.priors.sum() == pytest.approx(1, abs=1e-5)
        assert not search.visits.any() and np.isnan(search.values).all()


@pytest.mark.parametrize(
    ("moves", "trap"),
    [("c4 e3 f2 b4 c5 c6 b6 d6 e6 d3 a4", "c3"), ("e6 d6 c7 f3 c3 c4 e3 d3 c5 f4 g3", "c6")],
)
def test_a_wipe_out_that_the_policy_overlooks_is_seen(moves, trap):
    at = uttt_env.position("othello", moves)
    search = uttt_env.make_agent("zero:100").search(at)
    assert search.values[at.parse_action(trap)] == 0 < search.value


def test_the_shipped_networks_beat_mcts(game):
    assert match("zero:100", "mcts:1000", game=game, games=40).score_interval[0] > 0.6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "other"}, "not in the format"),
        ({"version": "3"}, "version 3"),
        ({"inputs": "uttt-9"}, "inputs 'uttt-9'"),
        ({"game": "uttt-codingame"}, "trained for uttt-codingame, not uttt"),
        ({"kind_bias": np.full(1024, np.nan, np.float32)}, "non-finite"),
        ({"kind_bias": np.full(1024, 99, np.float32)}, "beyond"),
        ({"kind_bias": np.zeros(3, np.float32)}, "tensors"),
        ({"cut": 5000}, "truncated"),
        ({"cut": 0}, "truncated"),
    ],
)
def test_bad_weights_are_refused(tmp_path, change, cause):
    tensors, path = shipped_weights(find_game("uttt")).tensors, tmp_path / "weights.safetensors"
    metadata = {"format": "uttt-env weights", "version": "1", "game": "uttt", "inputs": "uttt-1"}
    path.write_bytes(safetensors.numpy.save(tensors, metadata))
    assert load_weights(path).digest == shipped_weights(find_game("uttt")).digest
    changed = [
        {key: change.get(key, value) for key, value in part.items()} for part in (tensors, metadata)
    ]
    path.write_bytes(safetensors.numpy.save(*changed)[: change.get("cut")])
    with pytest.raises(uttt_env.InputError, match=cause):
        match(f"zero:10,weights={path}", "random", games=2)
