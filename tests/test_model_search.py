"""`puct` and `gumbel`: the searches around a user's network."""

import functools
import pickle
import sys

import gymnasium
import numpy as np
import plain_search
import pytest
import reference
from support import IDS, match, needs, python, random_game

import baselines
import uttt_env
from uttt_env import PositionBatch, make_agent, position

RULES = ["puct", "gumbel"]


@functools.cache
def weights_for(inputs, outputs):
    """Multiples of 2**-22, so that sums of them are exact whatever their order."""
    return np.random.default_rng(0).integers(-700_000, 700_000, (inputs, outputs)) / 2**22


def net(observations, masks):
    outputs = observations.reshape(len(masks), -1) @ weights_for(
        observations[0].size, masks.shape[1] + 1
    )
    return outputs[:, 1:], np.tanh(outputs[:, 0] / 2)


def positions_of(game):
    """From the start to the last move, so that proofs come into it."""
    played = random_game(game, 1)[:-1]
    return played[:-6:9] + played[-6:]


@pytest.mark.parametrize(
    ("spec", "plain"),
    [
        ("puct:60", plain_search.puct(0.8, 0.1)),
        ("puct:60,c=2,first_play_reduction=0.3", plain_search.puct(2, 0.3)),
        ("gumbel:60", plain_search.gumbel(60)),
        (
            "gumbel:60,considered=3,c_scale=0.4,rescale=false",
            plain_search.gumbel(60, 3, c_scale=0.4, rescale=False),
        ),
    ],
)
def test_the_search_is_the_plain_search(spec, plain, game):
    positions = positions_of(game)
    found = make_agent(spec, model=net).search_batch(
        PositionBatch(positions), range(len(positions))
    )
    for at, search in zip(positions, found, strict=True):
        children = plain_search.search(at, net, 60, plain).children
        assert search.visits[list(children)].tolist() == [
            child.visits for child in children.values()
        ]
        for action, child in children.items():
            assert search.priors[action] == pytest.approx(child.prior, rel=1e-4)
            if child.visits:
                assert search.values[action] == pytest.approx(child.mean, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("game", "simulations"), [("othello", 32), ("uttt", 50)])
def test_gumbel_agrees_with_mctx(game, simulations):
    """In a process of its own, since JAX's threads do not survive other tests' forks."""
    script = f"import test_model_search as tests; tests.compare_with_mctx({game!r}, {simulations})"
    assert python(script, PYTHONPATH=":".join(sys.path)) == "8 positions agree\n"


def compare_with_mctx(game, simulations):
    jax, mctx = needs("jax"), needs("mctx")
    nodes = [random_game(game, seed)[6 + 2 * seed] for seed in range(8)]
    roots = PositionBatch(nodes)

    def judge(batch):
        logits, values = net(batch.observations(), batch.action_masks())
        return np.float32(np.where(batch.action_masks(), logits, -1e9)), np.float32(values)

    def expand(actions, numbers):
        children = PositionBatch([nodes[number] for number in np.asarray(numbers)]).play(
            np.asarray(actions)
        )
        nodes.extend(children)
        return *judge(children), np.arange(len(nodes) - 8, len(nodes), dtype=np.int32)

    logits, values = judge(roots)
    numbers = np.arange(8, dtype=np.int32)

    def recurrent(_, key, actions, embedding):
        like = [
            jax.ShapeDtypeStruct(array.shape, array.dtype) for array in (logits, values, numbers)
        ]
        priors, estimates, children = jax.pure_callback(expand, tuple(like), actions, embedding)
        step = mctx.RecurrentFnOutput(
            reward=0 * estimates, discount=0 * estimates - 1, prior_logits=priors, value=estimates
        )
        return step, children

    root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=numbers)
    theirs = mctx.gumbel_muzero_policy(
        None,
        jax.random.key(0),
        root,
        recurrent,
        simulations,
        ~roots.action_masks(),
        gumbel_scale=0.0,
    )
    ours = make_agent(f"gumbel:{simulations}", model=net).search_batch(roots, range(8))
    np.testing.assert_equal(ours.visits, np.asarray(theirs.search_tree.summary().visit_counts))
    np.testing.assert_equal(ours.actions, np.asarray(theirs.action))
    np.testing.assert_allclose(ours.policies, np.asarray(theirs.action_weights), atol=1e-3)
    print(len(ours), "positions agree")


@pytest.mark.parametrize("rule", RULES)
def test_endings_with_a_pass_are_proven_as_the_solver_has_them(rule):
    games = (random_game("othello", seed) for seed in range(60))
    endings = [played[-7] for played in games if 64 in played[-1].moves[-6:]][:8]
    found = make_agent(f"{rule}:20000", model=net).search_batch(PositionBatch(endings), range(8))
    for at, search, policy in zip(endings, found, found.policies, strict=True):
        results = {
            action: np.sign(score) for action, score in baselines.solve(at).action_scores.items()
        }
        assert results[search.action] == max(results.values()) == 2 * search.value - 1
        assert results[policy.argmax()] == max(results.values())
        assert reference.new("othello", at.moves).legal() == list(results)


@pytest.mark.parametrize(
    "spec", ["puct:80", "gumbel:80", "puct:30,noise=0.3", "gumbel:9,noise=true"]
)
def test_a_tree_is_the_same_alone_and_in_any_batch_and_asks_of_no_finished_game(spec, game):
    sizes = []

    def watched(observations, masks):
        assert masks.any(axis=1).all() and (observations.dtype, masks.dtype) == (np.int8, bool)
        sizes.append(len(masks))
        return net(observations, masks)

    positions, agent = positions_of(game), make_agent(spec, model=watched, scores="logits")
    strict = make_agent(spec, model=net, leaves=1, batch_size=5)
    together = strict.search_batch(PositionBatch(positions), range(len(positions)))
    agent.act(positions[0])  # Its first move tests the model.
    sizes.clear()
    for seed, at in enumerate(positions):
        alone = agent.search_batch(PositionBatch([at]), [seed])
        for name in ("actions", "visits", "values", "policies"):
            np.testing.assert_equal(getattr(alone, name)[0], getattr(together, name)[seed])
    assert len(sizes) < together.visits.sum() / 2 + len(positions) and max(sizes) <= 16


def test_noise_is_off_unless_asked_for_and_has_its_distribution():
    start = PositionBatch([position("othello", "f5")] * 4000)

    def search(spec):
        return make_agent(spec, model=net, batch_size=4000).search_batch(start, range(4000))

    assert all(len(np.unique(search(f"{rule}:8").visits, axis=0)) == 1 for rule in RULES)
    priors = search("puct:0").priors[0]
    assert np.bincount(search("gumbel:0,noise=true").actions, minlength=65) / 4000 == pytest.approx(
        priors, abs=0.025
    )
    dirichlet = ((search("puct:0,noise=0.25,alpha=0.5").priors - 0.75 * priors) / 0.25)[
        :, priors > 0
    ]
    assert dirichlet.mean(axis=0) == pytest.approx([1 / 3] * 3, abs=0.02)
    assert dirichlet.var(axis=0) == pytest.approx([2 / 9 / 2.5] * 3, abs=0.01)


@pytest.mark.parametrize("rule", RULES)
def test_a_time_limit_and_a_large_search(rule):
    assert make_agent(f"{rule}:time=50ms", model=net).search(position("uttt")).visits.sum() > 0
    assert (
        make_agent(f"{rule}:12000", model=net, leaves=64).search(position("uttt")).visits.sum()
        == 12000
    )


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("spoil", "error", "cause"),
    [
        (lambda logits, values: (logits * np.nan, values), uttt_env.InputError, "NaN"),
        (lambda logits, values: (logits - np.inf, values), uttt_env.InputError, "every legal move"),
        (lambda logits, values: (logits, values + 3), uttt_env.InputError, "not from -1 to 1"),
        (lambda logits, values: (logits, values * np.nan), uttt_env.InputError, "value nan"),
        (lambda logits, values: (logits[:, 1:], values), uttt_env.InputError, r"shapes \(1, 64\)"),
        (lambda logits, values: logits, uttt_env.InputError, "and values of shape"),
        (lambda logits, values: sys.exit(), uttt_env.AgentError, "SystemExit"),
    ],
)
def test_a_bad_output_names_its_position(rule, spoil, error, cause):
    culprit = position("othello", "f5 d6").observation()

    def faulty(observations, masks):
        output = net(observations, masks)
        return spoil(*output) if (observations[0] == culprit).all() else output

    with pytest.raises(error, match=cause) as caught:
        make_agent(f"{rule}:200,leaves=1", model=faulty).act(position("othello", "f5"))
    assert "moves='f5 d6'" in str(caught.value)


def test_outputs_may_be_probabilities_in_another_order_and_shape():
    def other(observations, masks):
        logits, values = net(observations.transpose(0, 2, 3, 1), masks)
        return {
            "value": values[:, None],
            "policy": np.exp(logits) / np.exp(logits).sum(1, keepdims=True),
        }

    at, agent = (
        random_game("uttt", 0)[9],
        make_agent("puct:50", model=other, layout="channels_first"),
    )
    np.testing.assert_equal(
        agent.search(at).visits, make_agent("puct:50", model=net).search(at).visits
    )


@pytest.mark.parametrize("rule", RULES)
def test_it_is_an_ordinary_agent(rule, tmp_path):
    spec = f"{rule}:12,model=py:test_model_search:net"
    agent = pickle.loads(pickle.dumps(make_agent(spec)))
    assert str(agent) == spec
    result = match(agent, "random", games=6, out=tmp_path / "log")
    assert result == match(spec, "random", games=6, workers=1, out=tmp_path / "log")
    assert (
        len(baselines.review(result.records[0], agent).values) == len(result.records[0].moves) + 1
    )
    gymnasium.make(IDS["othello"], opponent=agent, seat=1).reset()
    for bad, cause in [
        (rule, "needs a network"),
        (f"{rule}:9,model=mcts:5", "starts with onnx:"),
        (f"{rule}:1e9", "from 0 to 2,000,000"),
    ]:
        with pytest.raises(uttt_env.InputError, match=cause):
            make_agent(bad)


@pytest.mark.slow
def test_a_ppo_model_gains_a_search():
    torch, sb3 = needs("torch"), needs("stable_baselines3")
    env, at = gymnasium.make(IDS["othello"]), position("othello", "f5")
    model = needs("sb3_contrib").MaskablePPO("MlpPolicy", env, seed=0)
    search = make_agent("puct:1", model=model).search(at)
    with torch.no_grad():
        value = model.policy.predict_values(
            model.policy.obs_to_tensor(at.play(search.action).observation())[0]
        )
    assert search.value == pytest.approx((1 - value.item()) / 2, abs=1e-5)
    with pytest.raises(uttt_env.InputError, match="no critic"):
        make_agent("puct:9", model=sb3.DQN("MlpPolicy", env, buffer_size=1))
