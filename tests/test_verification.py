"""The test of a model's reading refuses what is misread, and nothing else."""

import copy

import gymnasium
import numpy as np
import pytest
from support import ROOT, match, needs

import baselines
from uttt_env import InputError, make_agent, position
from uttt_env.agents.known_positions import find_positions, known_positions
from uttt_env.agents.verification import ModelTest
from uttt_env.games.description import GAMES, find_game
from uttt_env.games.position_batch import batch_from_states

GAME = "othello-6x6"
AT = position(GAME, position(GAME).playout(3).moves[:14])
CELLS = np.pad(np.zeros((4, 4)), 1, constant_values=0.1)
CELLS[::5, ::5] = 0.6


def judge(observations, masks):
    """A value that knows corners and edges, and even priors."""
    lead = (observations[..., 0] - observations[..., 1]) * CELLS
    return np.zeros(masks.shape), np.tanh(lead.sum(axis=(1, 2)))


def changed(change):
    return lambda observations, masks: change(*judge(observations, masks))


def for_the_first_player(observations, masks):
    """The count of discs shows who is to move, until someone passes."""
    logits, values = judge(observations, masks)
    return logits, values * (-1.0) ** observations[..., :2].sum(axis=(1, 2, 3))


def trained_channels_first(observations, masks):
    return judge(observations.reshape(-1, 3, 6, 6).transpose(0, 2, 3, 1), masks)


def outcomes(v):
    return np.stack([(1 - v) / 2, 0 * v, (1 + v) / 2], axis=1)


def values(model, spec="minimax:1", **options):
    return make_agent(spec, model=model, **options).search(AT).values


@pytest.fixture
def tests_run(monkeypatch):
    runs, run = [], ModelTest.run
    monkeypatch.setattr(ModelTest, "run", lambda *given: runs.append(1) or run(*given))
    return runs


@pytest.mark.parametrize(
    ("model", "option", "right", "default"),
    [
        (changed(lambda p, v: (p, (1 + v) / 2)), "value_range", "0..1", "-1..1"),
        (changed(lambda p, v: (p, -v)), "value_for", "last_mover", "mover"),
        (for_the_first_player, "value_for", "first_player", "mover"),
        (changed(lambda p, v: {"wdl": outcomes(v)}), "outcomes", "loss,draw,win", "win,draw,loss"),
        (trained_channels_first, "layout", "channels_first", "channels_last"),
    ],
)
def test_a_misreading_is_refused_with_the_option_that_mends_it(model, option, right, default):
    for spec in ("puct:8", "gumbel:8", "minimax:1"):
        with pytest.raises(InputError, match=f'misread.*with {option}="{right}". Pass'):
            values(model, spec)
    assert values(model, **{option: right}) == pytest.approx(values(judge), nan_ok=True)
    believed = {"value_for": "mover", option: default}
    assert values(model, **believed) != pytest.approx(values(judge), nan_ok=True)


def test_two_misreadings_at_once():
    with pytest.raises(InputError, match=r'value_for="last_mover", value_range="0..1"'):
        values(changed(lambda p, v: (p, (1 - v) / 2)))


def test_a_policy_is_tested_wherever_it_plays():
    from baselines.notebook import heat_map

    def as_opponent(model):
        env = gymnasium.make("uttt_env/Othello6x6-v0", opponent=model)
        for seed in range(9):
            env.reset(seed=seed)

    for use in (lambda m: match(m, "random", game=GAME), lambda m: heat_map(AT, m), as_opponent):
        with pytest.raises(InputError, match='layout="channels_first"'):
            use(trained_channels_first)


def test_a_policy_with_no_value_shows_its_layout():
    lines = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
    lines = np.array([np.isin(np.arange(9), line) for line in lines], float)

    def completes_lines(flat, masks):
        mine, theirs = flat.reshape(-1, 2, 9).swapaxes(0, 1) @ lines.T
        return (2.0 * (mine == 2) + (theirs == 2)) @ lines

    at = position("tic-tac-toe", [0, 3, 1, 4])
    with pytest.raises(InputError, match=r'its scores correlate.*layout="channels_first"'):
        make_agent(completes_lines).act(at)
    assert make_agent(completes_lines, layout="flat_channels_first").act(at) == 2


def test_mixed_rows_are_refused_and_chance_is_not():
    def centred(observations, masks):
        planes = observations[..., 0].reshape(len(masks), -1)
        return planes[:, ::-1] - planes[:, ::-1].mean(axis=0)

    def moves_by_the_next_row(observations, masks):
        return (masks * (1 + np.roll(masks, 1, axis=0))).argmax(axis=1)

    for policy in (centred, moves_by_the_next_row):
        with pytest.raises(InputError, match=r"other rows.*noisy=True"):
            match(policy, "random", game=GAME, games=64)
    assert match(make_agent(centred, noisy=True), "random", game=GAME, games=4).games == 4
    rng = np.random.default_rng(0)
    for policy in (
        lambda _, masks: rng.random(masks.shape),
        lambda _, masks: np.random.default_rng(0).normal(size=masks.shape),
        lambda _, masks: rng.normal(size=masks.shape) * (rng.random() < 0.3) - np.arange(37),
        lambda planes, _: planes[..., 0] - planes[..., 0].sum() - 1,  # Each row is only shifted.
    ):
        for _ in range(5):
            assert make_agent(policy, sample=True).act(AT) in AT.legal_actions()


def test_an_inverted_mask_is_refused():
    with pytest.raises(InputError, match="rules out every legal move"):
        make_agent(lambda _, masks: np.where(masks, -1e9, 0)).act(AT)


def test_a_function_need_not_know_every_position_or_take_many():
    table = {AT.observation().tobytes(): -np.arange(37)}
    looks_up = make_agent(lambda planes, _: [table[each.tobytes()] for each in planes], sample=True)
    assert looks_up.act(AT) in AT.legal_actions()
    script = iter(AT.legal_actions())
    assert make_agent(lambda *_: [next(script)]).act(AT) == AT.legal_actions()[0]


def test_the_shipped_positions_are_what_the_code_finds_and_are_right():
    game = find_game("tic-tac-toe")
    np.testing.assert_equal(known_positions(game), find_positions(game))
    known = known_positions(find_game(GAME))
    some = batch_from_states(find_game(GAME), known.decided[:100])
    exact = np.sign([baselines.solve(each).score for each in some])
    assert (exact == known.results[:100]).mean() > 0.9
    assert all(known_positions(each).results.sum() == 0 for each in GAMES.values())


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    needs("torch")
    return needs("benchmarks.model_test")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_no_sound_model_is_refused_and_each_misread_one_is(study):
    nets = study.trained(GAME, 300, (3, 20, 100))
    cases = [*study.untrained(20), (baselines.make_network("resnet", GAME, seed=78), GAME)]
    cases += [(net, GAME) for net in [*nets, *study.in_fewer_bits(nets[-1])]]
    cases += [(each, game) for game in (GAME, "tic-tac-toe") for each in study.heuristics(game)]
    assert not [why for case in cases for s in ("puct:1", None) if (why := study.refusal(*case, s))]
    for option, misread in study.MISREADINGS.items():
        assert f"{option}=" in study.refusal(misread(nets[-1]), GAME, "puct:1")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_module_must_repeat_its_answers_unless_it_is_noisy(study):
    torch, net = needs("torch"), study.Plain(GAME, 0)
    by_batch = copy.deepcopy(net)
    by_batch.trunk[4].p = 0
    some = torch.rand(4, 6, 6, 3).round()
    for module, cause in [
        (torch.jit.trace(copy.deepcopy(net), some, check_trace=False), "asked twice"),
        (torch.jit.trace(by_batch, some, check_trace=False), "other rows|Expected more than 1"),
        (study.Changed(net, lambda p, v: (p.softmax(dim=0), v)), "other rows"),
        (study.Changed(net, lambda p, v: (p, torch.dropout(v, 0.5, True))), "asked twice"),
    ]:
        agent = make_agent("puct:0", model=module)
        with pytest.raises(InputError, match=cause):
            agent.act(AT)
    assert study.refusal(module, GAME, "puct:1", noisy=True) is None
    assert study.refusal(module, GAME, None) is None  # Its policy is sound.


@pytest.mark.slow
def test_it_runs_once_for_an_agent_for_snapshots_and_for_a_trainer(tests_run, tmp_path):
    needs("torch")
    net = baselines.make_network("mlp", "tic-tac-toe")
    agent, at = make_agent("puct:4", model=net, cache=9), position("tic-tac-toe")
    for _ in range(3):
        next(net.parameters()).data += 0.01
        agent.act(at), baselines.snapshot(net, sample=True).act(at)
    assert len(tests_run) == 2
    options = {"games": 48, "games_per_round": 16, "ratings": 2, "workers": 1, "progress": False}
    baselines.train_zero("tic-tac-toe", tmp_path, model=net, **options)
    assert len(tests_run) == 3


@pytest.mark.slow
def test_a_trainer_keeps_a_stated_reading_in_its_export(study, tmp_path):
    torch, game = needs("torch"), "othello-6x6"
    plain = study.Plain(game, 0, width=16)
    backwards = lambda p, v: (p[:, :36].reshape(-1, 6, 6), torch.cat([-v, 0 * v, v], dim=1))  # noqa: E731
    net = study.Changed(plain, backwards, is_channels_first=True)
    options = {"layout": "channels_first", "outcomes": "loss,draw,win", "value_for": "last_mover"}
    quick = {"games": 16, "ratings": 0, "workers": 1, "progress": False}
    with pytest.raises(InputError, match="outcomes="):
        baselines.train_zero(game, tmp_path, model=net, **quick)
    path = baselines.train_zero(game, tmp_path, model=net, **quick, **options)
    assert path.suffix == ".onnx"
    assert values(f"onnx:{path}") == pytest.approx(values(net, **options), abs=1e-4, nan_ok=True)


@pytest.mark.slow
def test_init_finds_the_weights_in_a_larger_checkpoint(tmp_path):
    torch, weights = needs("torch"), needs("baselines.learn.networks.weights")
    saved = torch.nn.Linear(3, 2)
    state, path = saved.state_dict(), tmp_path / "checkpoint.pt"
    optimiser = torch.optim.Adam(saved.parameters()).state_dict()
    for checkpoint in (
        {"epoch": 3, "model": state, "optimizer": optimiser},
        {"state_dict": {f"net.{name}": each for name, each in state.items()}},
    ):
        torch.save(checkpoint, path)
        weights.load_module_weights(fresh := torch.nn.Linear(3, 2), path)
        assert torch.equal(fresh.weight, saved.weight)
    torch.save({"model": state, "ema": state}, path)
    with pytest.raises(InputError, match="'model' and 'ema'"):
        weights.load_module_weights(fresh, path)


@pytest.mark.slow
def test_a_critic_needs_the_statistics_of_its_rewards(tmp_path):
    wrappers, sb3 = needs("stable_baselines3.common.vec_env"), needs("baselines.sb3")
    env = wrappers.VecNormalize(sb3.BoardVecEnv(GAME, 4), norm_obs=False)
    needs("sb3_contrib").MaskablePPO("MlpPolicy", env, n_steps=16).learn(64).save(
        tmp_path / "m.zip"
    )
    assert make_agent(f"sb3:{tmp_path}/m.zip").act(AT) in AT.legal_actions()
    with pytest.raises(InputError, match=r"values are not its own.*vec_normalize"):
        make_agent("puct:4", model=f"sb3:{tmp_path}/m.zip")
