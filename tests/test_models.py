import pickle

import gymnasium
import numpy as np
import pytest
from support import IDS, first_legal, match, needs, python

import uttt_env

WEIGHTS = np.random.default_rng(0).integers(-99, 99, (192, 65)).astype(np.float32)


def linear_policy(observations, masks):
    return observations.reshape(len(masks), -1) @ WEIGHTS


def games_of(side):
    return [record.moves for record in match(side, "random", game="othello", games=10).records]


def write_onnx(path, batch, channels_first=False):
    onnx = needs("onnx")
    shape = [batch, 3, 8, 8] if channels_first else [batch, 8, 8, 3]
    weights = (
        WEIGHTS.reshape(8, 8, 3, 65).transpose(2, 0, 1, 3).reshape(192, 65)
        if channels_first
        else WEIGHTS
    )
    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node("Flatten", ["x"], ["flat"]),
            onnx.helper.make_node("MatMul", ["flat", "w"], ["y"]),
        ],
        "linear",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [batch, 65])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    onnx.save(
        onnx.helper.make_model(
            graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]
        ),
        path,
    )
    return f"onnx:{path}"


@pytest.mark.parametrize(("batch", "channels_first"), [("n", False), (1, False), (4, True)])
def test_onnx(tmp_path, batch, channels_first):
    needs("onnxruntime")
    spec = write_onnx(tmp_path / "a,b.onnx", batch, channels_first)
    assert games_of(pickle.loads(pickle.dumps(uttt_env.make_agent(spec)))) == games_of(
        linear_policy
    )
    assert games_of(f"{spec},sample=true,temperature=500") != games_of(spec)
    with pytest.raises(uttt_env.InputError, match="another game"):
        match(spec, "random", game="uttt")
    (tmp_path / "a,b.onnx").write_bytes(b"not a model")
    with pytest.raises(uttt_env.InputError, match="not a valid ONNX model"):
        uttt_env.make_agent(spec)


@pytest.mark.slow
def test_a_torch_module_plays_without_dropout_and_is_left_as_it_was():
    torch = needs("torch")
    module = torch.nn.Sequential(
        torch.nn.Flatten(), torch.nn.Dropout(0.5), torch.nn.Linear(192, 65, bias=False)
    )
    module[2].weight.data = torch.from_numpy(WEIGHTS.T.copy())

    class WithMasksAndValue(torch.nn.Module):
        def forward(self, observations, masks):
            return masks.float(), None

    assert games_of(module) == games_of(linear_policy)
    assert module[1].training
    assert games_of(WithMasksAndValue()) == games_of(first_legal)
    with pytest.raises(uttt_env.InputError, match="another game"):
        match(module, "random", game="uttt")


def test_python_specs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    (tmp_path / "my_players.py").write_text(
        "import uttt_env\n"
        "def policy(observations, masks): return masks\n"
        "class First(uttt_env.Agent):\n"
        "    def act(self, position, seed=0): return position.legal_actions()[0]\n"
    )
    (tmp_path / "my_typo.py").write_text("def (")
    for spec in (
        "py:my_players:policy",
        "py:my_players:First",
        f"py:{tmp_path}/my_players.py:policy",
    ):
        assert games_of(spec) == games_of(first_legal)
    stored = pickle.dumps(uttt_env.make_agent(f"py:{tmp_path}/my_players.py:First"))
    assert (
        python(f"import pickle; print(pickle.loads({stored!r}))", cwd=tmp_path.parent) == "First\n"
    )
    for spec, cause in [
        ("py:my_players:polcy", "Did you mean 'policy'"),
        ("py:absent:x", "No module"),
        ("py:my_typo:x", "SyntaxError"),
        ("py:my_players", "a module and a name"),
    ]:
        with pytest.raises(uttt_env.InputError, match=cause):
            uttt_env.make_agent(spec)


def test_a_python_spec_passes_options_to_a_class(tmp_path):
    (tmp_path / "my_options.py").write_text(
        "import uttt_env\n"
        "class Nth(uttt_env.Agent):\n"
        "    def __init__(self, depth: int, Scale=1.0, label='', temperature=0.5, **more):\n"
        "        self.given = depth, Scale, label, temperature, more\n"
    )
    spec = f"py:{tmp_path}/my_options.py:Nth,depth=3,scale=2.5,label=7,temperature=1,fast=true"
    agent = pickle.loads(pickle.dumps(uttt_env.make_agent(spec)))
    assert agent.given == (3, 2.5, "7", 1, {"fast": True})
    assert str(agent).startswith("Nth,depth=3,scale=2.5")
    for options, cause in [(",depth=deep", "whole number"), ("", "missing 1 required")]:
        with pytest.raises(uttt_env.InputError, match=cause):
            uttt_env.make_agent(f"py:{tmp_path}/my_options.py:Nth{options}")


def test_onnx_with_the_value_first(tmp_path):
    onnx, _ = needs("onnx"), needs("onnxruntime")
    write_onnx(path := tmp_path / "two.onnx", "n")
    model = onnx.load(path)
    model.graph.node.append(onnx.helper.make_node("ReduceMax", ["y"], ["v"], axes=[1], keepdims=0))
    model.graph.output.insert(
        0, onnx.helper.make_tensor_value_info("v", onnx.TensorProto.FLOAT, ["n"])
    )
    onnx.save(model, path)
    assert games_of(f"onnx:{path},policy=y") == games_of(linear_policy)


def test_a_function_may_return_more_than_its_scores():
    def both(observations, masks):
        return linear_policy(observations, masks), np.zeros(len(masks))

    for policy in (
        both,
        lambda *seen: both(*seen)[::-1],
        lambda *seen: dict(enumerate(both(*seen))),
    ):
        assert games_of(policy) == games_of(linear_policy)


@pytest.fixture(scope="module")
def masked_module():
    """`linear_policy` as a module that takes channels first and the masks, and gives a value."""
    torch = needs("torch")

    class Masked(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.filters = torch.nn.Conv2d(3, 65, 8, bias=False)
            self.filters.weight.data = (
                torch.tensor(WEIGHTS).view(8, 8, 3, 65).permute(3, 2, 0, 1).contiguous()
            )

        def forward(self, observations, masks):
            logits = self.filters(observations).flatten(1).round().masked_fill(~masks, -1e9)
            return logits, logits.mean(1).tanh()

    return Masked().eval()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "form",
    [
        "plain",
        "compiled",
        "parallel",
        "frozen",
        "exported",
        "exported module",
        "dynamic",
        "function",
        "wrapping",
    ],
)
def test_ordinary_forms_of_a_module_play(masked_module, form):
    torch, module = needs("torch"), masked_module
    example = torch.zeros(3, 3, 8, 8), torch.ones(3, 65, dtype=torch.bool)
    free_batch = [{0: torch.export.Dim("batch")}] * 2

    class Wrapper(torch.nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def forward(self, observations, masks):
            return self.inner(observations, masks)

    def with_gradients(observations, masks):
        return module(torch.tensor(observations).permute(0, 3, 1, 2).float(), torch.tensor(masks))

    model = {
        "plain": lambda: module,
        "compiled": lambda: torch.compile(module, backend="eager"),
        "parallel": lambda: torch.nn.DataParallel(module),
        "frozen": lambda: torch.jit.freeze(torch.jit.trace(module, example)),
        "exported": lambda: torch.export.export(module, example),
        "exported module": lambda: torch.export.export(module, example).module(),
        "dynamic": lambda: torch.export.export(module, example, dynamic_shapes=free_batch),
        "wrapping": lambda: Wrapper(
            torch.export.export(module, example, dynamic_shapes=free_batch).module()
        ),
        "function": lambda: with_gradients,
    }[form]()
    assert games_of(model) == games_of(linear_policy)


@pytest.mark.slow
def test_a_layout_can_be_stated_and_a_failure_gives_its_true_cause():
    torch = needs("torch")
    flat = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 65, bias=False))
    flat[1].weight.data = torch.tensor(WEIGHTS).view(8, 8, 3, 65).permute(3, 2, 0, 1).flatten(1)
    assert games_of(uttt_env.make_agent(flat, layout="channels_first")) == games_of(linear_policy)

    class Broken(torch.nn.Module):
        def forward(self, observations):
            return self.trunk(observations)

    with pytest.raises(uttt_env.InputError, match="no attribute 'trunk'") as caught:
        games_of(Broken())
    assert "another game" not in str(caught.value)
    noisy = torch.nn.Sequential(torch.nn.Dropout(), flat)
    with pytest.raises(uttt_env.InputError, match=r"asked twice.*training mode"):
        games_of(torch.export.export(noisy, (torch.zeros(2, 8, 8, 3),)))


@pytest.mark.slow
def test_each_part_of_a_module_is_told_of_the_mode_that_it_goes_back_to():
    torch = needs("torch")

    class Merging(torch.nn.Linear):
        def train(self, mode=True):
            self.is_merged = not mode
            return super().train(mode)

    module = torch.nn.Sequential(torch.nn.Flatten(), Merging(192, 9), Merging(9, 65)).train()
    module[2].eval()
    games_of(module)
    assert [(part.training, part.is_merged) for part in module[1:]] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_a_softmax_in_bfloat16_is_read_as_probabilities():
    torch = needs("torch")
    layer = torch.nn.Linear(192, 65)
    layer.weight.data[:], layer.bias.data[:], layer.bias.data[19] = 0, 0, 8
    module = torch.nn.Sequential(torch.nn.Flatten(), layer, torch.nn.Softmax(1)).bfloat16()
    start = uttt_env.PositionBatch.start("othello", 500)
    assert (uttt_env.make_agent(module, sample=True).act_batch(start, range(500)) == 19).sum() > 490


def own_moves(model, normalise=lambda observations: observations):
    return lambda seen, masks: model.predict(
        normalise(seen), action_masks=masks, deterministic=True
    )[0]


@pytest.mark.slow
def test_an_sb3_model_plays_through_its_vec_normalize(tmp_path):
    maskable, wrappers = needs("sb3_contrib").MaskablePPO, needs("stable_baselines3.common.vec_env")
    env = wrappers.VecNormalize(needs("baselines.sb3").BoardVecEnv("othello", 16))
    model = maskable("MlpPolicy", env, n_steps=16, n_epochs=1, seed=0).learn(512)
    expected = games_of(own_moves(model, env.normalize_obs))
    assert games_of(model) == expected != games_of(own_moves(model))
    model.save(tmp_path / "model.zip")
    env.save(tmp_path / "statistics.pkl")
    assert games_of(f"sb3:{tmp_path}/model.zip,vec_normalize={tmp_path}/statistics.pkl") == expected
    for bare in (f"sb3:{tmp_path}/model.zip", maskable.load(tmp_path / "model.zip")):
        with pytest.raises(uttt_env.InputError, match="vec_normalize="):
            uttt_env.make_agent(bare)


@pytest.mark.slow
def test_ars_plays_and_a_recurrent_policy_is_refused(tmp_path):
    torch, contrib = needs("torch"), needs("sb3_contrib")
    env = gymnasium.make(IDS["othello"])
    model = contrib.ARS("LinearPolicy", env)
    model.policy.action_net[0].weight.data = torch.tensor(WEIGHTS.T.copy())
    model.save(tmp_path / "ars.zip")
    assert games_of(model) == games_of(f"sb3:{tmp_path}/ars.zip") == games_of(linear_policy)
    with pytest.raises(uttt_env.InputError, match="recurrent"):
        uttt_env.make_agent(contrib.RecurrentPPO("MlpLstmPolicy", env))
