"""What a model's outputs are taken to mean. A warning that a test does not expect fails it."""

import collections
import dataclasses
import pickle
import sys

import numpy as np
import pytest
from support import SAMPLES, match, needs, random_game
from test_model_search import RULES, net

import baselines
import uttt_env
from uttt_env import InputError, PositionBatch, make_agent, position

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
AT = random_game("uttt", 0)[9]
Named = collections.namedtuple("Named", "moves_left Value ownership pi")
Fields = dataclasses.make_dataclass("Fields", Named._fields)


def giving(arrange):
    """`net`, with its outputs rearranged."""
    return lambda observations, masks: arrange(*net(observations, masks))


def visits(model, spec="puct:40", **options):
    return make_agent(spec, model=model, **options).search(AT).visits.tolist()


def wdl_of(values):
    """Shares whose win minus loss is the value."""
    draws = (1 - abs(values)) / 2
    return np.stack([(1 - draws + values) / 2, draws, (1 - draws - values) / 2], axis=1)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda p, v: {"ownership": -p, "moves_left": abs(v), "POLICY": p, "value": v},
        lambda p, v: Named(abs(v), v, -p, p),
        lambda p, v: Fields(abs(v), v, -p, p),
        lambda p, v: {"moves_left": abs(v), "policy_logits": p, "wdl": np.log(wdl_of(v))},
        lambda p, v: {"logits": p, "wdl": wdl_of(v)},
        lambda p, v: {"logits": p, "wdl": wdl_of(-v), "v": v},
        lambda p, v: {"action_logits": p, "state_value": v},
        lambda p, v: {"policy": p, "critic": v},
        lambda p, v: (p.reshape(-1, 9, 9), v),
        lambda p, v: (p.reshape(-1, 1, 9, 9), v[:, None]),
        lambda p, v: (p.squeeze(), v[:, None].squeeze()),
        lambda p, v: {"logits": v, "values": p},  # An export may have named them by their places.
    ],
)
def test_every_form_of_the_same_network_plays_alike(arrange):
    assert visits(giving(arrange), leaves=1) == visits(giving(arrange)) == visits(net)
    assert make_agent(giving(arrange)).act(AT) == make_agent(net).act(AT)


def test_two_unnamed_candidates_are_refused_until_one_is_chosen():
    model = giving(lambda p, v: (-p, p, -v, v))
    with pytest.raises(InputError, match=r"0 and 1 that could each be its policy.*policy=1"):
        make_agent(model).act(AT)
    with pytest.raises(InputError, match=r"2 and 3 that could each be its value.*value=3"):
        visits(model, policy=1)
    assert visits(model, "puct:40,policy=1,value=3") == visits(net)
    assert make_agent(model, policy=1).act(AT) == make_agent(net).act(AT)
    other_names = giving(lambda p, v: {"x": -p, "Head_A": p, "y": -v, "head_b": v})
    assert visits(other_names, policy="head_a", value="head_b") == visits(net)
    assert "policy=head_a" in str(make_agent("puct:9", model=other_names, policy="head_a"))


@pytest.mark.parametrize(
    ("arrange", "advice"),
    [
        (lambda p, v: {"policy": p, "moves_left": v}, "pass value='moves_left'"),
        (lambda p, v: {"ownership": p, "value": v}, "pass policy='ownership'"),
        (lambda p, v: {"moves": p[:, :64], "value": v}, 'pass policy="none"'),
    ],
)
def test_a_head_that_may_be_missing_is_refused(arrange, advice):
    with pytest.raises(InputError, match=advice):
        visits(giving(arrange))


@pytest.mark.parametrize(
    ("arrange", "options", "cause"),
    [
        (lambda p, v: {"policy": p[:, :64], "other": p, "value": v}, {}, "as its policy"),
        (lambda p, v: {"policy": p, "value": p[:, :2], "other": v}, {}, "as its value"),
        (
            lambda p, v: {"policy": p, "value": v},
            {"value": "z"},
            "no output 'z'.*'policy', 'value'",
        ),
        (lambda p, v: (p, v), {"value_range": "1..0"}, "value_range must be"),
        (lambda p, v: (p, v), {"outcomes": "win,loss"}, "outcomes must be"),
        (lambda p, v: (p, v), {"value_for": "black"}, "first_player"),
        (lambda p, v: (np.exp(p), v), {}, "logits or weights.*scores="),
        (lambda p, v: {"policy": object(), "value": v}, {}, "and a object"),
        (lambda p, v: (object(), v), {}, "Expected scores"),
        (lambda p, v: v, {"spec": "puct:0"}, "no policy to play"),
        (lambda p, v: v + 2, {"spec": "minimax:2,value_range=-1..1"}, "not from -1 to 1.* in pos"),
    ],
)
def test_a_misfit_is_refused(arrange, options, cause):
    with pytest.raises(InputError, match=cause):
        visits(giving(arrange), **options)


def test_actions_beside_a_named_policy():
    def last_move(name):
        return lambda seen, masks: {
            name: 80 - masks[:, ::-1].argmax(1),
            "logits": net(seen, masks)[0],
        }

    assert make_agent(last_move("action")).act(AT) == max(AT.legal_actions())
    with pytest.raises(InputError, match="policy='move'"):
        make_agent(last_move("move")).act(AT)
    assert make_agent(last_move("move"), policy="logits").act(AT) == make_agent(net).act(AT)


@pytest.mark.parametrize("shape", [(64,), (8, 8), (1, 8, 8), (8, 8, 1)])
@pytest.mark.parametrize("spec", [None, "puct:6", "gumbel:4"])
def test_an_othello_policy_needs_no_score_for_the_pass(shape, spec):
    def games(model):
        agent = make_agent(spec, model=model) if spec else make_agent(model, sample=True)
        return [each.moves for each in match(agent, "random", game="othello", games=12).records]

    expected = games(net)
    assert games(giving(lambda p, v: (p[:, :64].reshape(-1, *shape), v))) == expected
    assert any(64 in moves for moves in expected)


def test_a_board_beside_a_whole_policy_is_not_its_rival():
    model, at = giving(lambda p, v: (-p[:, :64].reshape(-1, 8, 8), p, v)), position("othello")
    assert make_agent(model).act(at) == make_agent(net).act(at)


def test_stated_readings_of_a_value():
    expected, sigmoid = visits(net), giving(lambda p, v: (p, (1 + v) / 2))
    assert visits(sigmoid, "puct:40,value_range=0..1") == expected
    assert visits(giving(lambda p, v: (p, 64 * v)), value_range="-64..64") == expected
    assert visits(giving(lambda p, v: (p, -v)), "puct:40,value_for=last_mover") == expected
    backwards = giving(lambda p, v: (np.log(wdl_of(v))[:, ::-1], p))
    assert visits(backwards, "puct:40,outcomes=loss,draw,win,c=0.8") == expected
    with pytest.raises(InputError, match=r'three numbers.*outcomes="win,draw,loss"'):
        visits(backwards)


@pytest.mark.parametrize("rule", RULES)
def test_a_value_alone_searches_with_even_priors(rule):
    expected = visits(giving(lambda p, v: (0 * p, v)), f"{rule}:40")
    assert visits(giving(lambda p, v: v), f"{rule}:40") == expected
    assert visits(net, f"{rule}:40,policy=none") == expected


def plain_negamax(at, depth):
    if at.is_over:
        return 0 if at.winner is None else 2 if at.winner == at.to_move else -2
    if depth == 0:
        return net(at.observation()[None], at.action_mask()[None])[1][0]
    return max(-plain_negamax(at.play(action), depth - 1) for action in at.legal_actions())


@pytest.mark.parametrize(("game", "depth"), [("uttt", 1), ("uttt", 3), ("othello", 4)])
def test_minimax_with_a_model_is_plain_negamax_in_batches(game, depth):
    sizes = []

    def value(observations, masks):
        assert masks.any(axis=1).all()
        sizes.append(len(masks))
        return net(observations, masks)[1]

    played = random_game(game, 3)
    positions = [played[1], *played[-7:-1]]
    agent = make_agent(f"minimax:{depth}", model=value, batch_size=50)
    for at, search in zip(
        positions, agent.search_batch(PositionBatch(positions), range(7)), strict=True
    ):
        expected = {a: -plain_negamax(at.play(a), depth - 1) for a in at.legal_actions()}
        assert 2 * search.values[list(expected)] - 1 == pytest.approx(
            np.clip(list(expected.values()), -1, 1), abs=1e-6
        )
        assert expected[search.action] == max(expected.values())
    assert max(sizes) <= 50 and np.mean(sizes) > 4
    assert str(agent) == f"minimax:{depth},model=value"


@pytest.mark.parametrize("spec", ["puct:20", "gumbel:8", "minimax:2", None])
def test_fixed_batch_gives_every_call_the_same_size(spec):
    sizes, logits, values = set(), np.zeros((6, 81)), np.zeros(6)

    def compiled(observations, masks):
        sizes.add(len(masks))
        logits[:], values[:] = net(observations, masks)
        return logits, values

    def games(model, **options):
        agent = make_agent(spec, model=model, **options) if spec else make_agent(model, **options)
        return [record.moves for record in match(agent, "random", games=4).records]

    assert games(compiled, batch_size=6, fixed_batch=True) == games(net)
    assert sizes == {6}


@pytest.mark.parametrize("spec", ["puct:40", "gumbel:16", "minimax:2"])
def test_the_cache_spares_calls_and_changes_no_move(spec):
    def play(cache):
        asked = []

        def watched(observations, masks):
            asked.extend(map(bytes, observations))
            return net(observations, masks)

        agent = make_agent(spec, model=watched, cache=cache)
        agent.act(position("othello"))  # Its first move tests the model.
        agent.close()
        asked.clear()
        data = baselines.self_play(agent, game="othello", games=3, workers=1, progress=False)
        return data, asked

    (plain, all_asked), (cached, asked), (evicting, _) = play(0), play(100_000), play(7)
    np.testing.assert_equal(cached, plain)
    np.testing.assert_equal(evicting, plain)
    assert set(asked) == set(all_asked) and len(asked) <= len(set(asked)) < len(all_asked)


def test_closing_an_agent_empties_its_cache():
    sign = [1]
    agent = make_agent("puct:40", model=giving(lambda p, v: (p, sign[0] * v)), cache=1000)
    before, sign[0] = agent.search(AT).visits.tolist(), -1
    assert agent.search(AT).visits.tolist() == before
    agent.close()
    assert agent.search(AT).visits.tolist() == visits(giving(lambda p, v: (p, -v))) != before


@pytest.mark.slow
def test_a_step_of_training_empties_the_cache():
    torch, module = needs("torch"), baselines.make_network("mlp", "uttt")
    agent = make_agent("puct:40", model=module, cache=1000)
    before = agent.search(AT).values
    sum(part.sum() for part in module(torch.ones(1, 9, 9, 6))).backward()
    torch.optim.AdamW(module.parameters(), fused=True).step()
    np.testing.assert_equal(
        agent.search(AT).values, make_agent("puct:40", model=module).search(AT).values
    )
    assert not np.array_equal(agent.search(AT).values, before, equal_nan=True)


def test_puct_draws_its_move_from_the_visits_at_a_temperature():
    roots = PositionBatch([position("othello", "f5")] * 2000)
    for temperature in (1, 0.5):
        agent = make_agent(f"puct:12,temperature={temperature}", model=net, batch_size=2000)
        found = agent.search_batch(roots, range(2000))
        weights = found.visits[0] ** (1 / temperature)
        shares = np.bincount(found.actions, minlength=65) / 2000
        assert shares == pytest.approx(weights / weights.sum(), abs=0.03)


class Reusing(baselines.SearchAgent):
    """Plays the first legal move, answers in the same memory, and spoils what it is given."""

    batch_size, found = 8, None

    def search_batch(self, positions, seeds):
        fresh = baselines.SearchBatch(positions, positions.action_masks().argmax(axis=1))
        seeds[:] = 0
        if self.found is not None:
            self.found.actions[:], self.found.policies[:] = 0, 0
        self.found = fresh
        return fresh


@pytest.mark.parametrize("workers", [1, 3])
def test_nothing_that_an_agent_returns_or_is_given_is_relied_on(workers):
    actions, scores = np.zeros(8, np.int64), np.zeros((8, 81))

    def reusing_actions(observations, masks):
        return masks.argmax(axis=1, out=actions[: len(masks)])

    def reusing_scores(observations, masks):
        scores[: len(masks)] = net(observations, masks)[0]
        observations[:], masks[:] = 0, False
        return scores[: len(masks)]

    def play(agent):
        data = baselines.self_play(agent, games=20, workers=workers, progress=False)
        result = match(agent, "mcts:3", games=40, workers=workers)
        return data["actions"], data["policies"], [record.moves for record in result.records]

    expected = play(lambda observations, masks: masks.argmax(axis=1))
    np.testing.assert_equal(play(make_agent(reusing_actions, batch_size=8)), expected)
    np.testing.assert_equal(play(Reusing()), expected)
    np.testing.assert_equal(
        play(make_agent(reusing_scores, batch_size=8, sample=True)),
        play(make_agent(net, sample=True)),
    )


def test_a_network_may_spoil_what_it_is_given():
    def spoiling(observations, masks):
        output = net(observations, masks)
        observations[:], masks[:] = 0, False
        return output

    assert visits(spoiling, noise=0.25) == visits(net, noise=0.25)


def test_agents_around_models_that_version_0_2_pickled():
    search, policy = pickle.loads((SAMPLES / "model-agents-v2.pickle").read_bytes())
    assert str(search) == "puct:40,scores=logits,model=py:test_model_search:net"
    assert search.search(AT).visits.tolist() == visits(net)
    expected = make_agent(net, sample=True)
    assert [policy.act(AT, seed) for seed in range(9)] == [expected.act(AT, s) for s in range(9)]


def test_agents_around_models_that_version_0_3_pickled():
    search, minimax, policy = pickle.loads((SAMPLES / "model-agents-v3.pickle").read_bytes())
    assert str(search) == "puct:40,layout=flat,value=1,model=py:test_model_search:net"
    assert search.search(AT).visits.tolist() == visits(net)
    assert minimax.act(AT) == make_agent("minimax:2", model=net).act(AT)
    expected = make_agent(net, sample=True)
    assert [policy.act(AT, seed) for seed in range(9)] == [expected.act(AT, s) for s in range(9)]
    assert policy.reader.fixed_size
    assert pickle.loads(pickle.dumps(policy)).act(AT) == expected.act(AT)


def test_annotations_that_only_type_checkers_can_read(tmp_path):
    """From Python 3.14 on they need no quotes."""
    quote = '"' * (sys.version_info < (3, 14))
    (tmp_path / "typed_player.py").write_text(
        "import uttt_env\n"
        "class Typed(uttt_env.Agent):\n"
        f"    def __init__(self, depth: {quote}Depth{quote} = 1, label: str = ''):\n"
        "        self.given = depth, label\n"
    )
    agent = uttt_env.make_agent(f"py:{tmp_path}/typed_player.py:Typed,depth=3,label=7")
    assert agent.given == (3, "7")
